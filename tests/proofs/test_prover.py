import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from enumerated import check_verdicts
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from mlbehave.models import sklearn_structures

ANY = "And any possible row"
RISES = f'{ANY} / When "x" is increased by 10% / Then the prediction should not decrease'
ROWS = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (200, 2)), columns=["x", "z"])


class OwnLine(LinearRegression):
    pass


@pytest.mark.parametrize("library", ["sklearn", "catboost"])
def test_verdicts_are_those_of_every_possible_row(project, library):
    check_verdicts(project, library)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(FunctionTransformer(np.log), StandardScaler(), LinearRegression()),
        make_pipeline(FunctionTransformer(np.log1p), StandardScaler(), DecisionTreeRegressor(max_depth=3)),
        PoissonRegressor(),
    ],
)
def test_a_direction_is_proved_behind_monotone_steps(project, model):
    project.data(ROWS)
    project.model(model.fit(ROWS, ROWS.x))
    project.judge(RISES).is_("passed", "It is proved")


@pytest.mark.parametrize("model", [LogisticRegression(), HistGradientBoostingClassifier(monotonic_cst=[1, 0])])
def test_probabilities_points_and_thresholds(project, model):
    project.data(ROWS)
    project.model(model.fit(ROWS, ROWS.x > 5), scale={"points": 600, "odds": 50, "doubling": 20}, threshold=0.3)
    rising = f'{ANY} / When "x" rises through its whole range / Then the'
    project.judge(f"{rising} probability should not decrease").is_("passed", "It is proved")
    project.judge(f"{rising} score should not increase").is_("passed", "It is proved")
    high = f'{ANY} / And only rows where "x" is above 7 / Then the prediction should be "true"'
    project.judge(high).is_("passed", "It is proved")


def test_a_line_that_must_rise(project):
    project.data(ROWS)
    project.model(LinearRegression().fit(ROWS, 2 * ROWS.x + ROWS.z))
    steps = f'{ANY} / When "x" is increased by 10% / Then the prediction should increase by at least'
    project.judge(f"{steps} {0.2 * ROWS.x.min() - 1e-6}").is_("passed", "It is proved")
    project.judge(f"{steps} {0.2 * ROWS.x.min() + 1e-6}").is_("failed")


@pytest.mark.parametrize(
    ("model", "settings", "why"),
    [
        (OwnLine(), {}, "OwnLine"),
        (make_pipeline(PolynomialFeatures(1), LinearRegression()), {}, "PolynomialFeatures"),
        (GradientBoostingRegressor(init=LinearRegression(), n_estimators=2), {}, "answers of another"),
        (LinearRegression(), {"prepare": lambda rows: rows}, "`prepare`"),
    ],
)
def test_what_cannot_be_read_is_an_error(project, model, settings, why):
    project.data(ROWS)
    project.model(model.fit(ROWS, ROWS.x), search_budget=2000, **settings)
    project.judge(RISES).is_("error", "could not be proved", why)


def test_target_statistics_are_an_error(project):
    rows = ROWS.assign(kind=list("abcde") * 40)
    model = CatBoostRegressor(10, cat_features=["kind"], verbose=0, allow_writing_files=False, thread_count=1)
    project.data(rows)
    project.model(model.fit(rows, np.arange(200) % 5), search_budget=2000)
    project.judge(f"{ANY} / Then the prediction should be below 99").is_("error", "target statistics")


def test_a_misread_model_is_not_proved(project, monkeypatch):
    project.data(ROWS)
    project.model(DecisionTreeRegressor(max_depth=3).fit(ROWS, ROWS.x), search_budget=2000)
    monkeypatch.setattr(sklearn_structures, "last_below", lambda borders, *_, **__: borders + 1e-4)
    project.judge(RISES).is_("error", "not those that its trees")


def test_a_window_between_two_borders_is_seen_however_thin(project):
    """The answer falls by 2 only where a step of 2 or more passes both borders, at 1.5 and 3.5."""
    rows = pd.DataFrame({"x": [0.25, 1, 2, 3, 4, 9.5]})
    project.data(rows)
    project.model(DecisionTreeRegressor().fit(rows, [2, 2, 1, 1, 0, 0]), search_budget=2000)
    steps = ANY + ' / When "x" is increased by {} / Then the prediction should not decrease by more than 1.5'
    project.judge(steps.format(2)).is_("passed", "It is proved")
    project.judge(steps.format(2.0000001)).is_("failed")


@pytest.mark.parametrize("largest", [np.inf, 2**60])
def test_a_range_that_floats_cannot_span_is_not_taken_for_its_few_values(project, largest):
    project.data(pd.DataFrame({"x": [0, 2, 7, 9, largest]}))
    grid = pd.DataFrame({"x": np.arange(10)})
    project.model(HistGradientBoostingRegressor(min_samples_leaf=1).fit(grid, 100 * (grid.x == 5)))
    steps = f'{ANY} / And only rows where "x" is below 100 / Then the prediction should be below 50'
    project.judge(steps).is_("error", '"x" holds an infinity, or a whole number')


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_an_imputer_does_not_hide_where_a_logarithm_ends(project, is_nested):
    project.data(pd.DataFrame({"x": np.r_[-3.3, np.linspace(0.1, 2000, 60)]}))
    seen, steps = pd.DataFrame({"x": [-0.99999, -0.9999, 0, 2000]}), [FunctionTransformer(np.log1p), SimpleImputer()]
    model = make_pipeline(*[make_pipeline(*steps)] if is_nested else steps, DecisionTreeRegressor())
    project.model(model.fit(seen, [100, 0, 0, 0]), search_budget=100)
    project.judge(f"{ANY} / Then the prediction should be below 50").is_("error", "an imputer follows")


def test_a_later_step_does_not_turn_a_proof_into_a_search(project):
    project.data(ROWS)
    project.model(OwnLine().fit(ROWS, ROWS.x))
    project.judge(RISES.replace(ANY, f"{ANY} / And any realistic row")).is_("error", "Keep one of the two")
    project.judge(f"And any realistic row / {RISES}").is_("error", "could not be proved")


def test_a_filter_that_a_proof_cannot_read_is_named(project):
    project.data(ROWS)
    project.model(LinearRegression().fit(ROWS, ROWS.x - ROWS.z))
    steps = f'{ANY} / And only rows where "x" is above the column "z" / Then the prediction should be above -1'
    project.judge(steps).is_("error", 'it may depend on `only rows where "x" is above')


def test_a_counterexample_at_a_border_shows_that_it_is_inside(project):
    project.data(ROWS)
    project.model(LinearRegression().fit(ROWS, ROWS.x))
    steps = f'{ANY} / And only rows where "x" is below 5 / Then the prediction should be below 4.99999999999'
    project.judge(steps).is_("failed", '"x" set to 4.99999999999')
