"""An MLflow folder answers as `mlflow.pyfunc.load_model` does."""

import mlflow
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import xgboost
from mlflow.models import Model, ModelSignature, infer_signature
from mlflow.types import ColSpec, Schema, TensorSpec
from sklearn.linear_model import LinearRegression

ROWS = pd.DataFrame({"visits": np.arange(1, 21), "spend": np.linspace(0, 1, 20)})
MATCHES = 'Then the prediction should match "own" within 0.00001'
LOADER = """
import pickle

class Capped:
    def __init__(self, inner):
        self.inner = inner

    def predict(self, rows, params=None):
        return self.inner.predict(rows).clip(0, 5)

def _load_pyfunc(path):
    with open(path, "rb") as file:
        return Capped(pickle.load(file))
"""


def judged_against_pyfunc(project):
    project.data(ROWS.assign(own=mlflow.pyfunc.load_model(str(project.root / "m")).predict(ROWS)))
    project.model("m", inputs=list(ROWS))
    return project.judge(MATCHES)


def test_a_loader_of_its_own_is_used(project):
    model, folder = LinearRegression().fit(ROWS, ROWS.visits), str(project.root / "m")
    mlflow.sklearn.save_model(model, folder, serialization_format="cloudpickle", pip_requirements=[])
    project.write("m/code/capped_loader.py", LOADER)
    described = Model.load(folder)
    described.flavors["python_function"].update(loader_module="capped_loader", code="code", data="model.pkl")
    described.save(f"{folder}/MLmodel")
    judged_against_pyfunc(project).is_("passed")
    project.judge("Then the prediction should be at most 5").is_("passed")


def test_the_signatures_parameters_reach_xgboost(project):
    model = xgboost.XGBRegressor(n_estimators=3, objective="count:poisson").fit(ROWS, ROWS.visits)
    signature = infer_signature(ROWS, params={"output_margin": True})
    mlflow.xgboost.save_model(model, str(project.root / "m"), signature=signature, pip_requirements=[])
    judged_against_pyfunc(project).is_("passed")


def function(project, predict, specs):
    class Function(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return predict(model_input)

    signature = ModelSignature(Schema(specs))
    mlflow.pyfunc.save_model(str(project.root / "m"), python_model=Function(), signature=signature, pip_requirements=[])
    project.model("m", inputs=["visits"])
    project.data(ROWS)
    return project


@pytest.mark.parametrize(
    ("predict", "spec"),
    [
        (lambda given: given["visits"], ColSpec("integer", "visits")),
        (lambda given: given[:, 0], TensorSpec(np.dtype("int32"), (-1, 1))),
        (lambda given: given["counts"][:, 0], TensorSpec(np.dtype("int32"), (-1, 1), "counts")),
        (lambda given: given["visits"], TensorSpec(np.dtype("int32"), (-1,), "visits")),
    ],
)
def test_a_whole_number_input_gets_nothing_else(project, predict, spec):
    function(project, predict, [spec]).judge('Then the prediction should match "visits"').is_("passed")
    for change in "is increased by 1%", "is missing", "is set to 5000000000":
        project.judge(f'When "visits" {change} / Then the prediction should not change').is_("error", 'in "visits"')


@pytest.mark.parametrize("table", [pd.DataFrame, np.array])
def test_several_labels_a_row_are_refused(project, table):
    function(project, lambda given: table([[0.9, 0.8, 0.1]] * len(given)), [ColSpec("long", "visits")])
    project.judge("Then the prediction should not be 1").is_("error", "several")


@pytest.mark.filterwarnings("ignore")
def test_a_glm_inside_keeps_its_exposure(project):
    results = smf.poisson("visits ~ spend", ROWS, exposure=ROWS.visits % 3 + 1).fit(disp=0)
    mlflow.statsmodels.save_model(results, str(project.root / "m"), pip_requirements=[])
    project.data(ROWS.assign(years=2, own=results.predict(ROWS, exposure=2)))
    project.model("m")
    project.judge('Then the prediction should match "own"').is_("error", "fitted with an exposure")
    project.model("m", exposure="years")
    project.judge('Then the prediction should match "own"').is_("passed")
