"""`rises` on trees behind preprocessing and in ONNX graphs, against the model's own answers at every value."""

from functools import partial

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import preprocessing as steps
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import BaggingRegressor, GradientBoostingRegressor, RandomForestRegressor, VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeRegressor

from mlbehave.assertions import sweeps
from mlbehave.models.sklearn_model import SklearnModel
from mlbehave.models.trees import FinalEstimator, Splits

pytestmark = pytest.mark.filterwarnings("ignore")
RISES, FALLS = 'When "x" rises through its whole range', "Then the prediction should not decrease"
VALUES = np.arange(1, 241) / 4
ROWS = pd.DataFrame({"z": np.repeat([1.0, 2, 3], len(VALUES)), "x": np.tile(VALUES, 3)})
NOISE = np.random.default_rng(0).normal(size=len(ROWS))
#: The data holds only the ends, so none of its values leads to a split.
ENDS = ROWS[ROWS.x.isin(VALUES[[0, -1]])]
forest = partial(RandomForestRegressor, 3, random_state=0)
xgb = partial(xgboost.XGBRegressor, n_estimators=10, n_jobs=1)
lgb = partial(lightgbm.LGBMRegressor, n_estimators=10, min_child_samples=2, verbose=-1, n_jobs=1)


def on_x(step):
    return make_column_transformer((step, ["x"]), remainder="passthrough")


def assert_exact(project, predict, rows=ENDS):
    tried = np.arange(4, 961) / 16 + 1e-3
    tried = np.r_[0.25, tried[:-1], 60]
    curves = predict(rows.loc[rows.index.repeat(len(tried))].assign(x=np.tile(tried, len(rows)))).reshape(len(rows), -1)
    falls = (np.maximum.accumulate(curves, axis=1) - curves).max(axis=1)
    project.data(rows)
    judged = project.judge(f"{RISES} / {FALLS}").is_("failed", "so this is exact")
    assert judged.evidence.measured["worst"] == pytest.approx(falls.max(), rel=1e-5)
    for size in np.unique(falls) * 0.999:
        assert project.judge(f"{RISES} / {FALLS} by more than {size}").broken[0] == (falls > size).sum()


PIPELINES = {
    "scaler": lambda: (steps.StandardScaler(), forest()),
    "two scalers": lambda: (steps.RobustScaler(), steps.MinMaxScaler(clip=True), xgb()),
    "power": lambda: (steps.PowerTransformer(), lgb()),
    "quantiles": lambda: (steps.QuantileTransformer(n_quantiles=50, output_distribution="normal"), forest()),
    "log": lambda: (steps.FunctionTransformer(np.log1p), GradientBoostingRegressor(n_estimators=10)),
    "falling": lambda: (on_x(steps.FunctionTransformer(np.reciprocal)), forest()),
    "bins": lambda: (steps.KBinsDiscretizer(7, encode="ordinal", strategy="uniform"), forest()),
    "one-hot bins, linear": lambda: (on_x(steps.KBinsDiscretizer(30, strategy="uniform")), LinearRegression()),
    "twice": lambda: (make_union(steps.StandardScaler(), steps.FunctionTransformer(np.sqrt)), forest()),
    "CatBoost": lambda: (steps.StandardScaler(), CatBoostRegressor(20, verbose=False, allow_writing_files=False)),
    "a search": lambda: (GridSearchCV(make_pipeline(steps.MaxAbsScaler(), forest()), {}, cv=2),),
    "a vote": lambda: (VotingRegressor([("a", make_pipeline(steps.StandardScaler(), lgb())), ("b", forest())]),),
    "bagging": lambda: (BaggingRegressor(n_estimators=4, max_features=1, random_state=0),),
    "a scaled target": lambda: (TransformedTargetRegressor(forest(), transformer=steps.StandardScaler()),),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline(project, name):
    project.model(model := make_pipeline(*PIPELINES[name]()).fit(ROWS, NOISE))
    assert_exact(project, model.predict)


@pytest.mark.parametrize("name", ["scaler", "two scalers", "log", "falling", "CatBoost"])
def test_the_quick_ways_give_the_same(project, monkeypatch, name):
    monkeypatch.setattr(sweeps, "MOST_POINTS_FOR_EVERY_ROW", 0)
    monkeypatch.setattr(sweeps, "LEAST_ROWS_OF_A_SUM", 1)
    project.model(model := make_pipeline(*PIPELINES[name]()).fit(ROWS, NOISE))
    assert_exact(project, model.predict)


def banded(rows):
    return pd.DataFrame({"band": pd.cut(rows.x, np.arange(0, 61, 3.0)).astype(str).astype("category"), "z": rows.z})


@pytest.mark.parametrize(
    ("prepare", "make"),
    [
        (lambda rows: pd.DataFrame({"log": np.log(rows.x), "z": rows.z}), forest),
        (lambda rows: rows.assign(x=rows.x.clip(5, 50)), lambda: make_pipeline(steps.StandardScaler(), xgb())),
        (banded, partial(lgb, min_data_per_group=1)),
    ],
)
def test_prepare(project, prepare, make):
    project.model(model := make().fit(prepare(ROWS), NOISE), prepare=prepare)
    assert_exact(project, lambda rows: model.predict(prepare(rows)))


def exported(name):
    table = ROWS.to_numpy(np.float32)
    if name in ("LightGBM", "XGBoost"):
        convert = onnxmltools.convert_lightgbm if name == "LightGBM" else onnxmltools.convert_xgboost
        model = (lgb if name == "LightGBM" else xgb)().fit(table, NOISE)
        return convert(model, initial_types=[("X", FloatTensorType([None, 2]))])
    model = forest() if name == "forest" else make_pipeline(*PIPELINES[name]())
    return skl2onnx.to_onnx(model.fit(table, NOISE), table)


@pytest.mark.parametrize("most", [0, 10**6])
@pytest.mark.parametrize("name", ["forest", "scaler", "bins", "LightGBM", "XGBoost"])
def test_onnx(project, monkeypatch, name, most):
    monkeypatch.setattr(sweeps, "MOST_POINTS_FOR_EVERY_ROW", most)
    session = onnxruntime.InferenceSession(project.write("m.onnx", exported(name).SerializeToString()))
    project.model("m.onnx", inputs=["z", "x"])
    assert_exact(project, lambda rows: session.run(None, {"X": rows.to_numpy(np.float32)})[0])


def test_onnx_that_takes_only_whole_numbers(project):
    rows = pd.DataFrame({"x": np.arange(5000)})
    model = make_pipeline(on_x("passthrough"), DecisionTreeRegressor()).fit(rows, rows.x != 2345)
    project.write("m.onnx", skl2onnx.to_onnx(model, rows).SerializeToString())
    project.model("m.onnx")
    project.data(rows[::4999])
    project.judge(f"{RISES} / {FALLS}").is_("failed", "in whole numbers", "so this is exact", "-> 2,345")


@pytest.mark.parametrize(
    ("model", "prepare", "says"),
    [
        (make_pipeline(steps.Normalizer(), forest()), None, "combines the column with others"),
        (forest(), lambda rows: rows.assign(z=rows.x / rows.z), "combines the column with others"),
        (forest(), lambda rows: rows.assign(x=rows.x.mask(rows.z == 3, rows.x * 2)), "combines the column"),
        (forest(), lambda rows: rows.assign(x=np.sin(rows.x)), "does not keep the order"),
        (make_pipeline(steps.StandardScaler(), LinearRegression()), None, "is not made of trees"),
        (GradientBoostingRegressor(n_estimators=2, init=LinearRegression()), None, "is not made of trees"),
        (VotingRegressor([("a", forest()), ("b", LinearRegression())]), None, "is not made of trees"),
        (lgb(linear_tree=True), None, "is not made of trees"),
    ],
)
def test_a_grid_says_why(project, model, prepare, says):
    project.model(model.fit(prepare(ROWS) if prepare else ROWS, NOISE), **{"prepare": prepare} if prepare else {})
    project.data(ENDS)
    judged = project.judge(f"{RISES} / {FALLS} by more than 99").is_("passed", "on a grid", says, "is not seen")
    assert "exact" not in judged.text


def test_one_row_in_thousands_that_is_prepared_in_another_way(project):
    def prepare(rows):
        return rows[["x"]].mask(rows.z == 2, rows.x / 2, axis=0)

    project.model(forest().fit(ROWS[["x"]], NOISE), prepare=prepare)
    project.data(pd.DataFrame({"x": np.resize(VALUES, 3000), "z": np.where(np.arange(3000) == 1234, 2, 1)}))
    project.judge(f"{RISES} / {FALLS} by more than 99").is_("passed", "combines the column with others")


def test_splits_that_the_models_own_answers_belie(project, monkeypatch):
    monkeypatch.setattr(
        SklearnModel, "final_estimators", lambda self: [FinalEstimator(lambda place: Splits(np.array([30.0])))]
    )
    project.model(forest().fit(ROWS, NOISE))
    project.data(ENDS)
    project.judge(f"{RISES} / {FALLS}").is_("failed", "also changes its answer between its splits")


def test_a_number_that_an_imputer_takes_for_missing(project):
    model = make_pipeline(SimpleImputer(missing_values=33.3, strategy="constant", fill_value=1), forest())
    project.model(model.fit(ROWS, ROWS.x))
    project.data(ENDS)
    project.judge(f"{RISES} / {FALLS} by more than 20").is_("failed", "-> 33.3")


@pytest.mark.parametrize("nested", [False, True])
def test_xgboost_takes_the_zeros_of_a_sparse_table_for_missing(project, nested):
    rows = pd.DataFrame({"x": np.arange(280) % 7, "shop": (np.arange(280) % 40).astype(str)})
    encode = make_column_transformer((steps.OneHotEncoder(), ["shop"]), remainder="passthrough")
    project.model(make_pipeline(make_pipeline(encode) if nested else encode, xgb()).fit(rows, 5 * (rows.x != 1)))
    project.data(rows)
    project.judge(f"{RISES} / {FALLS} by more than 4").is_("failed", "so this is exact")


def test_the_whole_number_beside_a_zero_that_stands_for_missing(project):
    rows = pd.DataFrame({"x": np.arange(70) % 7 - 3})
    project.model(xgb(missing=0).fit(rows, rows.x.mask(rows.x == -1, -9)))
    project.data(rows)
    project.judge(f"{RISES} in whole numbers / {FALLS} by more than 4").is_("failed", "exact", "-> -1")


@pytest.mark.parametrize("threshold", [0.5, 0.52, 0.7])
def test_a_threshold_inside_a_pipeline(project, monkeypatch, threshold):
    monkeypatch.setattr(sweeps, "LEAST_ROWS_OF_A_SUM", 1)
    rows = ROWS.assign(z=NOISE)
    trees = CatBoostClassifier(20, depth=3, border_count=20, verbose=False, allow_writing_files=False)
    model = make_pipeline(steps.StandardScaler(), trees).fit(rows, rows.z + np.sin(rows.x / 9) / 2 > 0)
    trees.set_probability_threshold(threshold)
    labels = np.array([model.predict(rows.assign(x=each)) for each in np.r_[VALUES[::4], 60]])
    project.model(model)
    project.data(rows)
    judged = project.judge(f"{RISES} / Then the prediction should not change")
    assert judged.broken[0] == (labels != labels[0]).any(axis=0).sum() > 0
