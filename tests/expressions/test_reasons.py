"""Reason codes, against CatBoost's own SHAP values and the terms of linear models worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder, PolynomialFeatures, StandardScaler

from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.grammar.hints import understand
from mlbehave.grammar.strictness import compared
from mlbehave.models import sklearn_contributions

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(3, [1, 2, 3], (200, 3)), columns=["income", "debt_ratio", "age"])
ROWS = X.assign(region=RANDOM.choice(["north", "south", "west"], 200), sex=RANDOM.choice(["f", "m"], 200))
INPUTS = ROWS.drop(columns="sex")
NUMBER = X.income - 0.5 * X.debt_ratio + 0.2 * X.age + (ROWS.region == "north") + RANDOM.normal(0, 0.5, 200)
TWO, THREE = (NUMBER > 2.4).astype(int), np.digitize(NUMBER, [1.8, 3])
QUICK = {"iterations": 15, "depth": 3, "verbose": 0, "allow_writing_files": False, "cat_features": ["region"]}
LINEAR = LogisticRegression().fit(X, TWO)
TERMS = ((X - X.mean()) * LINEAR.coef_[0]).to_numpy()


def towards(upwards, is_up):
    return upwards * np.where(is_up, 1, -1)[:, None]


def top(pushes, names=X.columns):
    return np.where(pushes.max(axis=1) > 0, np.array(names)[pushes.argmax(axis=1)], "no reason")


def check_top(project, model, expected, steps="", rows=ROWS, **settings):
    project.model(model, **settings)
    project.data(rows.assign(expected=expected))
    project.judge(f'{steps}Then the top reason should match the column "expected"').is_("passed")


@pytest.fixture
def linear(project):
    project.model(LINEAR)
    project.data(ROWS)
    return project


@pytest.mark.parametrize(
    ("kind", "y"), [(CatBoostClassifier, TWO), (CatBoostClassifier, THREE), (CatBoostRegressor, NUMBER)]
)
def test_catboost(project, kind, y):
    model = kind(**QUICK).fit(INPUTS, y)
    pushes = model.get_feature_importance(Pool(INPUTS, cat_features=["region"]), type="ShapValues")[..., :-1]
    if y is THREE:
        pushes = pushes[np.arange(200), model.predict(INPUTS).ravel()]
    elif y is TWO:
        pushes = towards(pushes, model.predict(INPUTS) == 1)
    check_top(project, model, top(pushes, INPUTS.columns))
    first = project.judge('When "age" rises from 0 to 6 / Then "income" should not be among the top 1 reasons')
    first.is_("failed", "exact")


@pytest.mark.parametrize("y", [TWO, THREE])
def test_a_pipeline_sums_the_features_of_each_input(project, y):
    rows = ROWS.assign(age=ROWS.age.mask(ROWS.index % 7 == 0))[["sex", *INPUTS.columns]]
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (OneHotEncoder(drop="first"), ["region"]), (numbers, ["age", "income"]), ("passthrough", ["debt_ratio"])
    )
    model = make_pipeline(columns, LogisticRegression()).fit(rows, y)
    features, codes = columns.transform(rows), model.predict(rows)
    terms = (features - features.mean(axis=0)) * model[-1].coef_[codes if y is THREE else 0]
    pushes = np.c_[terms[:, :2].sum(axis=1), terms[:, 2] + terms[:, 4], terms[:, 3], terms[:, 5]]
    pushes = pushes if y is THREE else towards(pushes, codes == 1)
    check_top(project, model, top(pushes, ["region", "age", "income", "debt_ratio"]), rows=rows)
    project.judge('Then "sex" should not be among the top 4 reasons').is_("passed", 'does not read "sex"')


def test_steps_that_choose_or_widen_columns(project):
    rows = ROWS[["region", "sex"]].assign(band=np.where(X.income > 3, "high", "low"))
    pipeline = make_pipeline(OneHotEncoder(), FunctionTransformer(np.sqrt), SelectKBest(k=4), PoissonRegressor())
    model = GridSearchCV(pipeline, {}, cv=2).fit(rows, THREE)
    best = model.best_estimator_
    features, kept = best[:-1].transform(rows).toarray(), np.array([0, 0, 0, 1, 1, 2, 2])[best[2].get_support()]
    terms = (features - features.mean(axis=0)) * best[-1].coef_
    check_top(project, model, top(terms @ np.eye(3)[kept], rows.columns), rows=rows)


@pytest.mark.parametrize(
    ("given", "is_up"),
    [
        ("the decision threshold is 0.9", lambda p: p >= 0.9),
        ("the model selects the top 10% of rows", lambda p: p > np.quantile(p, 0.9)),
        ("the model selects the bottom 10% of rows", lambda p: p > np.quantile(p, 0.1)),
        ("the positive label is 0 / And the model selects the top 10% of rows", lambda p: p > np.quantile(p, 0.1)),
        ('only rows where "age" is above 4', lambda p: p > 0.5),
    ],
)
def test_the_direction_is_that_of_the_decision(project, given, is_up):
    check_top(project, LINEAR, top(towards(TERMS, is_up(LINEAR.predict_proba(X)[:, 1]))), f"Given {given} / ")


def test_a_change_leaves_the_mean_alone(linear):
    moved = X.assign(income=X.income + 1)
    after = top(towards(((moved - X.mean()) * LINEAR.coef_[0]).to_numpy(), LINEAR.predict(moved) == 1))
    before = top(towards(TERMS, LINEAR.predict(X) == 1))
    judged = linear.judge('When "income" is increased by 1 / Then the top reason should not change').is_("failed")
    assert judged.broken == ((after != before).sum(), 200)


@pytest.mark.parametrize(
    ("rule", "wanted"),
    [
        ('"Debt Ratio" should be among the top 2 reasons', True),
        ('"burden" should be one of the 2 main reason codes', True),
        ('the top 2 reasons should include "burden"', True),
        ('"debt_ratio" should not be in the top 2 reasons', False),
        ('none of the first 2 reasons should be "sex" or "burden"', False),
    ],
)
def test_among_the_top(linear, rule, wanted):
    linear.configure(columns={"burden": "debt_ratio"})
    pushes = towards(TERMS, LINEAR.predict(X) == 1)
    is_among = (pushes[:, 1] > 0) & (pushes.argmin(axis=1) != 1)
    judged = linear.judge(f"Then {rule}").is_("failed")
    assert judged.broken == ((is_among != wanted).sum(), 200)
    row = judged.evidence.failing_rows.iloc[0]
    own = pd.Series(pushes[row["row"] - 1], ["income", "burden", "age"]).nlargest(2)
    assert row["top 2 reasons"] == (", ".join(own.index[own > 0]) or "no reason")


def test_it_goes_where_a_value_goes(linear):
    linear.configure(columns={"burden": "debt_ratio"})
    expected = top(towards(TERMS, LINEAR.predict(X) == 1))
    judged = linear.judge(
        'Given only rows where the main reason is "Debt Ratio" / Then the top reason should be "burden"'
    )
    assert judged.is_("passed").broken == (0, (expected == "debt_ratio").sum())
    linear.judge('Then the top reason should be among "income", "age" for at least 99% of rows').is_("failed")
    other = ROWS.assign(luck=X.age[::-1].to_numpy())
    old = LogisticRegression().fit(theirs := other[["luck", "debt_ratio", "income"]], TWO)
    linear.data(other)
    linear.model(old, "old")
    before = top(
        towards(((theirs - theirs.mean()) * old.coef_[0]).to_numpy(), old.predict(theirs) == 1), theirs.columns
    )
    judged = linear.judge('Given the production model "old" / Then the top reason should match the production model\'s')
    assert judged.is_("failed").broken[0] == (before != expected).sum()


def test_ties_and_rows_that_nothing_pushes(project):
    rows = pd.DataFrame({"a": [0.0, 2, 1], "b": [0.0, 2, 1], "c": [0.1, 0.1, 0.1]})
    project.model(LinearRegression().fit(rows, [0, 4, 2]))
    project.data(rows)
    project.judge('Then the top reason should not be "b"').is_("error", 'row 2, "', "push equally")
    for name in "ab":
        assert project.judge(f'Then "{name}" should not be the top reason').broken == (1, 3)
    project.judge('Given only rows where "a" is below 2 / Then the top reason should be "no reason"').is_("passed")


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ('the top reason should be "sex"', 'reads no "sex"'),
        ('the top reason should not be "incme"', 'Did you mean "income"'),
        ('"sex" should be among the top 2 reasons', 'reads no "sex"'),
        ("the top reason should be above 1", "Use `be`"),
        ('"sx" should not be among the top 2 reasons', "no column"),
        ('"age" should not be among the top 3 reasons', "top 2 or fewer"),
        ('"age" should be among the top 4 reasons', "top 2 or fewer"),
    ],
)
def test_rules_that_check_nothing(linear, rule, says):
    linear.judge(f"Then {rule}").is_("error", says)


@pytest.mark.parametrize(
    ("steps", "says"),
    [
        ([PCA(), LogisticRegression()], "PCA may make one feature from several"),
        ([PolynomialFeatures(), LinearRegression()], "PolynomialFeatures"),
        ([Normalizer(), LogisticRegression()], "Normalizer"),
        ([KNNImputer(), LogisticRegression()], "KNNImputer"),
        ([FunctionTransformer(np.fliplr), LogisticRegression()], "FunctionTransformer"),
        ([RandomForestClassifier(2)], "RandomForestClassifier has no SHAP values"),
        ([CalibratedClassifierCV(LogisticRegression(), cv=2)], "calibrated"),
    ],
)
def test_estimators_with_no_sound_reasons(linear, steps, says):
    linear.model(make_pipeline(*steps).fit(X, TWO))
    linear.judge('Then the top reason should be "age"').is_("error", "has no reasons to give", says)


def test_other_models_with_no_sound_reasons(linear, monkeypatch):
    rule = 'Then "sex" should not be among the top 2 reasons'
    linear.judge(f'Given the model\'s predictions are in "age" / {rule}').is_("error", "have no reasons")
    linear.model(lambda rows: rows.age)
    linear.judge(rule).is_("error", "only its answers")
    linear.model(LINEAR, prepare=lambda rows: rows)
    linear.judge(rule).is_("error", "`prepare`")
    linear.model(LINEAR)
    monkeypatch.setattr(sklearn_contributions, "_linear_margins", lambda model, rows: model.decision_function(rows) + 1)
    linear.judge(rule).is_("error", "do not add up")


def test_cases_need_the_data_for_a_linear_model(project):
    project.model(LINEAR)
    steps = "Given these cases: / | income | debt_ratio | age | / | 3 | 30 | 3 | / "
    steps += 'Then the top reason should be "debt_ratio"'
    project.judge(steps).is_("error", "mean of the data")
    project.data(ROWS)
    project.judge(steps).is_("passed")


@pytest.mark.parametrize(("verb", "move"), [("not be", "tightened"), ("be", "loosened")])
def test_a_longer_top_is_stricter_only_where_it_forbids(verb, move):
    steps = (understand(CATALOGUE, "then", f'"sex" should {verb} among the top {n} reasons') for n in (3, 4))
    assert compared(*(each.demands() for each in steps)) == move
