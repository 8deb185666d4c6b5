"""`rises` on trees, against every value that each library could tell apart."""

import tracemalloc
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    AdaBoostRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

from mlbehave.assertions import sweeps

RISES = 'When "x" rises through its whole range / Then the prediction should'
xgb = partial(xgboost.XGBRegressor, n_estimators=20, max_bin=2000, n_jobs=1)
lgb = partial(
    lightgbm.LGBMRegressor, n_estimators=20, max_bin=2000, min_data_in_bin=1, min_child_samples=1, verbose=-1, n_jobs=1
)
forest = partial(RandomForestRegressor, 5, random_state=0)


def handed_on(final):
    parts = (OneHotEncoder(), ["kind"]), (SimpleImputer(), ["x"])
    return make_pipeline(make_column_transformer(*parts, remainder="passthrough"), final)


TREES = {
    "CatBoost": partial(
        CatBoostRegressor,
        60,
        learning_rate=0.5,
        border_count=2000,
        cat_features=["kind"],
        verbose=False,
        allow_writing_files=False,
        thread_count=1,
    ),
    "tree": DecisionTreeRegressor,
    "forest": forest,
    "extra trees": partial(ExtraTreesRegressor, 3, random_state=0),
    "booster": partial(GradientBoostingRegressor, n_estimators=20, max_depth=6, learning_rate=0.5, random_state=0),
    "histogram booster": partial(
        HistGradientBoostingRegressor, max_iter=20, min_samples_leaf=1, learning_rate=0.5, categorical_features=["kind"]
    ),
    "AdaBoost": lambda: AdaBoostRegressor(DecisionTreeRegressor(), n_estimators=3, random_state=0),
    "XGBoost": xgb,
    "LightGBM": lgb,
    "search": lambda: GridSearchCV(forest(), {}, cv=2),
    "pipeline": lambda: handed_on(forest()),
    "pipeline to LightGBM": lambda: handed_on(lgb()),
}


def trained(kind, values, answer):
    """On every value of x, with each of a few other rows."""
    x = np.tile(values, 6)
    rows = pd.DataFrame(
        {"z": np.repeat([0.5, 1.5, 2.5], len(x) // 3), "x": x, "kind": np.repeat([1, 2] * 3, len(values))}
    )
    return TREES[kind]().fit(rows, answer(rows)), rows


@pytest.mark.parametrize("kind", TREES)
def test_a_dip_two_thousandths_of_the_range_wide(project, kind):
    values = np.r_[np.linspace(0, 1000, 101), 612.9, 613.1, 614, 614.9, 615.1]
    model, rows = trained(kind, values, lambda rows: rows.x / 1000 - 5 * rows.x.between(613, 615))
    project.model(model)
    project.data(rows[rows.x.isin([0, 1000])])
    judged = project.judge(f"{RISES} not decrease by more than 2").is_("failed", "so this is exact")
    assert judged.broken == (12, 12)
    low, high = map(float, judged.evidence.listings[0].lines[0][1].split(" -> "))
    row = rows.loc[rows.x.isin([0, 1000])].iloc[[int(judged.evidence.failing_rows.row[0]) - 1]]
    assert low < high < 615.1
    assert (model.predict(row.assign(x=low)) - model.predict(row.assign(x=high)))[0] == pytest.approx(
        judged.evidence.measured["worst"]
    )


def every_value(low, high, values):
    """Each midpoint and value of the training data, the floats next to those, and a fine grid."""
    marks = np.unique(np.r_[values, np.add.outer(values, values).ravel() / 2])
    beside = [
        np.nextafter(marks.astype(kind), kind(end)) for kind in (np.float32, np.float64) for end in (-np.inf, np.inf)
    ]
    found = np.unique(np.r_[marks, np.concatenate(beside), np.linspace(low, high, 2001)])
    return found[(found >= low) & (found <= high)]


@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize(
    "values",
    [np.arange(-6, 7), 0.1 * np.arange(12), 2.0**24 + np.arange(0, 24, 2), 1 + np.arange(12) * 2.0**-21],
    ids=["whole", "tenths", "next float32", "close"],
)
@pytest.mark.parametrize("kind", sorted(TREES.keys() - {"extra trees"}))
def test_no_interval_is_missed(project, monkeypatch, kind, values, by_row):
    monkeypatch.setattr(sweeps, "MOST_POINTS_FOR_EVERY_ROW", 0 if by_row else 10**6)
    monkeypatch.setattr(sweeps, "ROWS_AT_FIRST", 2)
    model, rows = trained(kind, values, lambda rows: np.random.default_rng(0).normal(size=len(rows)))
    rows = rows[:: len(values)].assign(x=values[0])
    rows = rows.assign(z=rows.z.mask(rows.index == 0)) if kind in ("forest", "XGBoost", "LightGBM") else rows
    project.model(model)
    project.data(rows)
    for low, high in (
        (values[0], values[-1]),
        (values[2], values[3]),
        (values[4] / 2 + values[5] / 2, values[9] / 2 + values[10] / 2),
    ):
        tried = every_value(low, high, values)
        curves = model.predict(rows.loc[rows.index.repeat(len(tried))].assign(x=np.tile(tried, len(rows)))).reshape(
            len(rows), -1
        )
        falls, steps = (
            (np.maximum.accumulate(curves, axis=1) - curves).max(axis=1),
            f'When "x" rises from {float(low)!r} to {float(high)!r}',
        )
        judged = project.judge(
            f"{steps} / Then the prediction should not decrease / And the prediction should be below 99"
        )
        moves, level = judged.scenario.evidence
        assert (moves.measured["rows_broken"], max(moves.measured["worst"], 0)) == (
            (falls > 1e-6).sum(),
            pytest.approx(falls.max()),
        )
        assert level.measured["highest"] == pytest.approx(curves.max())


@pytest.mark.parametrize("model", [xgb(missing=0), lgb(zero_as_missing=True)], ids=["XGBoost", "LightGBM"])
def test_a_zero_that_stands_for_missing(project, model):
    rows = pd.DataFrame({"x": np.arange(-20.0, 31)})
    project.model(model.fit(rows, np.where(rows.x == 0, -90, rows.x)))
    project.data(rows[rows.x.isin([-20, 30])])
    project.judge(f"{RISES} not decrease by more than 30").is_("failed", "-> 0 ")


def test_each_rows_own_splits_give_what_all_the_splits_give(project, monkeypatch):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"x": random.lognormal(size=400), "z": random.normal(size=400), "kind": random.integers(0, 3, 400)}
    )
    project.model(
        handed_on(RandomForestClassifier(7, random_state=0)).fit(rows, rows.x + rows.z + random.normal(size=400) > 2)
    )
    project.data(rows[:70])
    rules = (
        "probability should increase",
        "prediction should not change",
        'probability should be below 0.9 in every "kind"',
    )
    steps = 'When "z" is increased by 0.5 / And "x" rises through its whole range / ' + " / ".join(
        f"Then the {each}" for each in rules
    )
    found = []
    for most in 0, 10**6:
        monkeypatch.setattr(sweeps, "MOST_POINTS_FOR_EVERY_ROW", most)
        found.append([(each.summary, each.measured) for each in project.judge(steps).is_("failed").scenario.evidence])
    assert found[0] == found[1]


def test_the_splits_of_both_models_and_of_all_a_calibration_s_members(project):
    rows = pd.DataFrame({"x": np.tile(np.r_[0:1001:10, 613, 614, 615], 4).astype(float)})
    project.data(rows[:101:100])
    project.model(CalibratedClassifierCV(RandomForestClassifier(3, bootstrap=False), cv=2).fit(rows, rows.x > 300))
    project.model(RandomForestClassifier(3, bootstrap=False).fit(rows, (rows.x > 300) & (rows.x != 614)), name="old")
    project.judge(f'Given the production model "old" / {RISES} match the production model\'s').is_(
        "failed", "exact", "-> 614"
    )


def test_a_column_that_only_the_production_forest_reads(project, monkeypatch):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["z", "x", "w"])
    project.model(forest().fit(rows[["w"]], rows.w))
    project.model(forest().fit(rows, rows.sum(axis=1)), name="old")
    project.data(rows[:60])
    found = []
    for most in 0, 10**6:
        monkeypatch.setattr(sweeps, "MOST_POINTS_FOR_EVERY_ROW", most)
        found.append(
            project.judge(
                f'Given the production model "old" / {RISES} match the production model\'s within 2'
            ).evidence.measured
        )
    assert found[0] == found[1]


def test_in_whole_numbers(project):
    rows = pd.DataFrame({"x": [0, 1, 2, 3, 0, 1, 3], "z": [0, 0, 0, 0, 1, 1, 1]})
    model = forest(bootstrap=False).fit(rows[:4], [0, 0, 10, 0])
    model.estimators_ = [model.estimators_[0], DecisionTreeRegressor().fit(rows[4:].to_numpy(), [0, 0, 10])]
    project.model(model)
    project.data(rows[2:4])
    project.judge(f"{RISES} not decrease").is_("failed", "add `in whole numbers`")
    project.judge(f"{RISES} not decrease".replace("range", "range in whole numbers")).is_("passed", "exact")


def test_memory_does_not_grow_with_rows_times_intervals(project):
    rows = pd.DataFrame({"x": np.random.default_rng(0).normal(size=20_000)})
    project.data(rows)

    def peak(leaves):
        project.model(DecisionTreeRegressor(max_leaf_nodes=leaves).fit(rows, rows.x))
        tracemalloc.start()
        project.judge(f"{RISES} not decrease").is_("passed", f"{leaves - 1} splits")
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(390) < 1.2 * peak(60)
