"""Options and wrappers that change what a saved model answers."""

import pickle
import tomllib

import catboost
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
import sklearn
import xgboost
from formats import lgb, xgb
from harness import REPOSITORY
from sklearn.ensemble import IsolationForest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from zoo import NUMBERS, QUIET, ROWS, TWO

from mlbehave.models.sklearn_model import NEWEST_SKLEARN, OLDEST_SKLEARN

pytestmark = pytest.mark.filterwarnings("ignore")
MATCH = 'Then the prediction should match "own"'
Y = np.asarray(TWO * 1)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def assert_scores(project, own):
    project.data(NUMBERS.assign(own=own))
    project.judge('Then the score should match "own" within 0.0001').is_("passed")


def test_lightgbm_that_stops_predicting_early(project):
    model = lgb(n_estimators=60, pred_early_stop=True, pred_early_stop_freq=2, pred_early_stop_margin=0.5)
    own = model.fit(NUMBERS, Y).predict_proba(NUMBERS)[:, 1]
    assert np.abs(own - model.booster_.predict(NUMBERS)).max() > 0.1
    project.model(model)
    project.data(NUMBERS.assign(own=own))
    project.judge('Then the probability should match "own"').is_("passed")


@pytest.mark.parametrize("way", ["pickle", "file", "pipeline"])
def test_an_xgboost_classifier_that_gives_margins(project, way):
    model = xgb(objective="binary:logitraw")
    model = (scaled(model) if way == "pipeline" else model).fit(NUMBERS, Y)
    if way == "file":
        model.save_model(project.root / "m.json")
    project.model("m.json" if way == "file" else model)
    project.data(NUMBERS.assign(own=model.predict(NUMBERS)))
    project.judge(MATCH).is_("passed")
    project.judge("Then the probability should be above 0").is_("error", "no probabilities")
    assert_scores(project, model.predict(NUMBERS, output_margin=True))


@pytest.mark.parametrize(
    "model",
    [
        xgb(objective="binary:hinge"),
        xgb(objective="reg:squarederror"),
        xgboost.XGBRegressor(objective="multi:softmax", num_class=2),
    ],
)
def test_other_objectives_of_xgboost(project, model):
    project.model(model.fit(NUMBERS, Y))
    project.data(NUMBERS.assign(own=model.predict(NUMBERS)))
    project.judge(MATCH).is_("passed")


def summed(make, rows, answer):
    return catboost.sum_models([make().fit(rows[start::2], answer[start::2]) for start in (0, 1)], [0.3, 0.7])


def test_a_sum_of_catboost_models(project):
    model = summed(lambda: catboost.CatBoostClassifier(cat_features=["plan"], **QUIET), ROWS, Y)
    project.model(model)
    project.data(ROWS.assign(own=model.predict(ROWS, "Probability")[:, 1]))
    project.judge('Then the probability should match "own"').is_("passed")
    project.judge('When "a" rises through its whole range / Then the probability should not change').is_(
        "failed", "exact"
    )
    project.judge(
        "Given these cases, otherwise typical: / | plan | / | gold | / Then the probability should be above 0"
    ).is_("passed")


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_a_threshold_around_a_frozen_model(project, wrap):
    model = wrap(FixedThresholdClassifier(FrozenEstimator(LogisticRegression().fit(NUMBERS, Y)), threshold=0.2))
    model = model.fit(NUMBERS, Y) if hasattr(model, "steps") else model
    project.model(model)
    project.data(NUMBERS.assign(own=model.predict(NUMBERS)).iloc[:, ::-1])
    project.judge(f"{MATCH} / And the probability should be above 0").is_("passed")


@pytest.mark.parametrize("as_onnx", [False, True])
@pytest.mark.parametrize("make", [LinearSVC, SVC, RidgeClassifier])
def test_the_score_of_a_classifier_without_probabilities(project, make, as_onnx):
    model = make().fit(NUMBERS, Y)
    if as_onnx:
        project.write("m.onnx", skl2onnx.to_onnx(model, NUMBERS.to_numpy(np.float32)).SerializeToString())
    project.model("m.onnx" if as_onnx else model, inputs=list(NUMBERS))
    assert_scores(project, model.decision_function(NUMBERS))


@pytest.mark.parametrize(("saved", "can_install"), [("1.3.2", False), ("1.6.1", True), ("2.0.0", False)])
def test_the_advice_on_a_pickle_from_another_scikit_learn(project, saved, can_install):
    stored = pickle.dumps(LogisticRegression().fit(NUMBERS, Y), 0)
    project.write("m.pkl", stored.replace(f"V{sklearn.__version__}\n".encode(), f"V{saved}\n".encode()))
    project.model("m.pkl")
    project.data(NUMBERS)
    judged = project.judge("Then the prediction should be 1").is_("error", saved)
    assert (f"Install scikit-learn {saved}" in judged.text) == can_install


def test_the_advice_knows_which_releases_can_be_installed():
    needs = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    (own,) = (each for each in needs if each.startswith("scikit-learn"))
    assert own.startswith("scikit-learn>={}.{}".format(*OLDEST_SKLEARN))
    assert own.endswith(f",<{NEWEST_SKLEARN[0]}.{NEWEST_SKLEARN[1] + 1}")


class TestOutlierDetector:
    @pytest.fixture(params=["pickle", "pipeline", "onnx"], autouse=True)
    def detector(self, project, request):
        model = IsolationForest(n_estimators=5, contamination=0.1, random_state=0)
        model = (scaled(model) if request.param == "pipeline" else model).fit(NUMBERS)
        self.is_outlier, self.model = pd.Series(model.predict(NUMBERS) == -1), model
        if request.param == "onnx":
            graph = skl2onnx.to_onnx(model, NUMBERS.to_numpy(np.float32), target_opset={"": 17, "ai.onnx.ml": 3})
            self.model = project.write("m.onnx", graph.SerializeToString()).name
            found = onnxruntime.InferenceSession(graph.SerializeToString())
            self.is_outlier = pd.Series(found.run(None, {"X": NUMBERS.to_numpy(np.float32)})[0].ravel() == -1)

    def given(self, project, y_true, **settings):
        project.model(self.model, inputs=list(NUMBERS), target="fraud", **settings)
        project.data(NUMBERS.assign(fraud=y_true))

    @pytest.mark.parametrize(("yes", "no"), [(1, 0), (True, False), (1, -1)])
    def test_its_1_is_not_a_1_that_marks_an_outlier(self, project, yes, no):
        self.given(project, y_true := self.is_outlier.map({True: yes, False: no}))
        only = f'Given only rows where "fraud" is {str(yes).lower()} / '
        for step in "Then the accuracy should be below 0.5", f'{only}Then the prediction should match "fraud"':
            project.judge(step).is_("error", f'labels = {{ "{yes}" = -1, "{no}" = 1 }}'.lower())
        self.given(project, y_true, labels={str(yes).lower(): -1, str(no).lower(): 1})
        judged = project.judge(
            f"Then the number of true positives should be {self.is_outlier.sum()} / And the accuracy should be 1"
        )
        judged.is_("passed")

    def test_a_column_that_is_not_the_true_answer(self, project):
        project.model(self.model, inputs=list(NUMBERS))
        project.data(NUMBERS.assign(fraud=self.is_outlier * 1))
        steps = 'Given only rows where "fraud" is 1 / Then the prediction should match "fraud"'
        project.judge(steps).is_("error", "outlier detector")

    def test_its_1_is_not_the_obvious_positive(self, project):
        self.given(project, self.is_outlier.map({True: -1, False: 1}))
        project.judge("Then the accuracy should be 1").is_("passed")
        project.judge("Then the recall should be 1").is_("error", "-1 for an outlier")
        project.judge('Given the positive label is "-1" / Then the recall should be 1').is_("passed")
