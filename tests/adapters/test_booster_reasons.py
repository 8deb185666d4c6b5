"""The top reason of XGBoost and LightGBM models, against each library's own SHAP values."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(2, 1, (300, 2)), columns=["a", "b"])
X["c"] = pd.Categorical(RANDOM.choice(list("pqrstuvwxyz"), 300))
NUMBER = X.a - X.b + 2 * X.c.isin(list("pqx"))
TARGETS = {"number": NUMBER, "two": (NUMBER > 0.5).astype(int), "three": np.digitize(NUMBER, [0, 1])}
RULE = 'Then the top reason should match the column "expected"'


def booster(package, target, **options):
    kind = "Regressor" if target == "number" else "Classifier"
    if package == "xgboost":
        return getattr(xgboost, f"XGB{kind}")(n_estimators=8, max_depth=3, enable_categorical=True, **options)
    return getattr(lightgbm, f"LGBM{kind}")(n_estimators=8, n_jobs=1, verbose=-1, **options)


def shap_values(model, features, rounds=0):
    if hasattr(model, "get_booster"):
        matrix = xgboost.DMatrix(features, enable_categorical=True)
        found = model.get_booster().predict(matrix, pred_contribs=True, iteration_range=(0, rounds))
    else:
        found = model.predict(features.toarray() if hasattr(features, "toarray") else features, pred_contrib=True)
    return found.reshape(300, -1, features.shape[1] + 1)[:, :, :-1]


def check(project, values, predicted, target, rows=X):
    pushes = values[np.arange(300), predicted] if target == "three" else values[:, 0]
    pushes = pushes * (2 * predicted[:, None] - 1) if target == "two" else pushes
    expected = np.where(pushes.max(axis=1) > 0, rows.columns[pushes.argmax(axis=1)], "no reason")
    project.data(rows.assign(expected=expected), ending="csv")
    project.judge(RULE).is_("passed")
    assert project.judge('Then the top reason should be "a"').is_("failed").broken[0] == (expected != "a").sum()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("package", ["xgboost", "lightgbm"])
def test_a_wrapper_and_its_own_file(project, package, target):
    model = booster(package, target).fit(X, TARGETS[target])
    project.model(model)
    check(project, shap_values(model, X), model.predict(X), target)
    name = "m.json" if package == "xgboost" else "m.txt"
    (model if package == "xgboost" else model.booster_).save_model(project.root / name)
    project.model(name)
    project.judge(RULE).is_("passed")


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("package", ["xgboost", "lightgbm"])
def test_behind_sparse_features(project, package, target):
    columns = make_column_transformer((OneHotEncoder(), ["c"]), remainder="passthrough", sparse_threshold=1)
    model = make_pipeline(columns, booster(package, target)).fit(X, TARGETS[target])
    values = shap_values(model[-1], columns.transform(X))
    project.model(model)
    check(project, np.dstack([values[:, :, -2:], values[:, :, :-2].sum(axis=2)]), model.predict(X), target)


def test_xgboost_stops_at_its_best_round(project):
    model = booster("xgboost", "two", early_stopping_rounds=4)
    model.fit(X, TARGETS["two"], eval_set=[(X, 1 - TARGETS["two"])], verbose=False)
    project.model(model)
    check(project, shap_values(model, X, model.best_iteration + 1), model.predict(X), "two")


def test_a_linear_booster_is_measured_from_the_mean(project):
    rows = X[["a", "b"]]
    model = xgboost.XGBRegressor(booster="gblinear", n_estimators=8).fit(rows, NUMBER)
    project.model(model)
    check(project, ((rows - rows.mean()) * model.coef_).to_numpy()[:, None], None, "number", rows)


def test_linear_trees_have_no_reasons(project):
    project.model(booster("lightgbm", "number", linear_tree=True).fit(X, NUMBER))
    project.data(X)
    project.judge('Then the top reason should be "a"').is_("error", "linear trees")
