"""The model gets and gives what the scenario's reader thinks, and a rule on its answers means what it says."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from mlbehave.models.answers import depends_on_batch

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": RANDOM.normal(size=300), "stars": RANDOM.integers(1, 6, 300), "old": RANDOM.normal(size=300)})
ROWS["y"] = (ROWS.x + RANDOM.normal(size=300) > 0) * 1
ROWS["patchy"] = ROWS.stars.where(ROWS.index != 77)
ROWS["kind"] = RANDOM.choice(["a", "b"], 300)


def standardised(rows):
    return (rows - rows.mean()) / rows.std()


class TestBatches:
    @pytest.mark.parametrize(
        "function",
        [
            lambda rows: standardised(rows.x),
            lambda rows: (rows.stars - rows.stars.min()) / (rows.stars.max() - rows.stars.min()),
            lambda rows: rows.patchy.fillna(rows.patchy.median()),
            lambda rows: rows.x.rank(pct=True),
            lambda rows: rows.x > rows.x.quantile(0.99),
            lambda rows: rows.x.clip(upper=rows.x.quantile(0.999)),
            lambda rows: rows.groupby("kind").x.transform("mean"),
            lambda rows: np.sort(rows.x),
            lambda rows: rows.sort_values("kind").x.to_numpy(),
            lambda rows: rows.x + np.random.default_rng().normal(size=len(rows)),
        ],
    )
    def test_code_that_looks_at_other_rows_is_refused(self, project, function):
        project.data(ROWS)
        rule = 'When "x" is multiplied by 2 / Then the prediction should not change'
        project.model(function)
        project.judge(rule).is_("error", "on the other rows")
        project.model(lambda rows: rows.it, prepare=lambda rows: pd.DataFrame({"it": function(rows)}))
        project.judge(rule).is_("error", "on the other rows")

    def test_a_step_of_a_pipeline_too(self, project):
        project.data(ROWS)
        project.model(make_pipeline(FunctionTransformer(standardised), LinearRegression()).fit(ROWS[["x"]], ROWS.y))
        project.judge('When "x" is multiplied by 2 / Then the prediction should not change').is_("error", "other rows")

    @pytest.mark.parametrize(
        "function",
        [
            lambda rows: rows.sort_values("x").x,
            lambda rows: (rows[["x", "old"]].to_numpy(np.float32) @ np.ones((2, 1), np.float32)).squeeze(),
            lambda rows: pd.get_dummies(rows.kind)["a"] + rows.x,
            lambda rows: rows.pop("x"),
        ],
    )
    def test_sound_code_is_not(self, project, function):
        project.data(ROWS)
        project.model(function)
        project.judge('When "x" is increased by 1 / Then the prediction should increase').is_("passed")


class TestIgnoredColumns:
    @pytest.mark.parametrize(
        "change", ['"x" is increased by 1', '"x" rises through its whole range', '"kind" is set to "a"']
    )
    def test_a_direction_is_an_error(self, project, change):
        project.data(ROWS)
        for settings in {}, {"inputs": ["x", "old", "kind"]}:
            project.model(lambda rows: -rows.fillna(0).old, **settings)
            project.judge(f"When {change} / Then the prediction should not decrease").is_("error", "could never fail")
            project.judge(f"When {change} / Then the prediction should not change").is_("passed")

    @pytest.mark.parametrize(
        "function",
        [
            lambda rows: (rows.stars > 50) * 1.0,
            lambda rows: rows.stars.clip(upper=2),
            lambda rows: rows.stars * (rows.x < -2),
        ],
    )
    def test_a_column_that_matters_elsewhere_is_not_ignored(self, project, function):
        project.data(ROWS)
        project.model(function)
        project.judge(
            'Given only rows where "x" is above 0 / And only rows where "stars" is above 2 / '
            'When "stars" is increased by 1 / Then the prediction should not decrease'
        ).is_("passed")

    def test_a_check_on_its_range_is_no_use_of_a_column(self, project):
        def function(rows):
            assert (rows.stars > 0).all()
            return rows.x

        project.data(ROWS)
        project.model(function)
        rule = 'When "stars" is increased by 1 / Then the prediction should not decrease'
        project.judge(rule).is_("error", "could never fail")


class TestProbabilities:
    def test_independent_ones_give_no_one_prediction(self, project):
        project.data(ROWS.assign(y="billing"))
        project.model(lambda rows: pd.DataFrame({"billing": 0.95, "urgent": rows.stars / 6}), target="y")
        project.judge('Then the prediction should not be "urgent"').is_("error", "several labels")
        project.judge("Then the log loss should be below 1").is_("error", "several labels")
        project.judge('Then the probability of "urgent" should be below 0.8').is_("failed")

    def test_rounded_ones_do(self, project):
        project.data(ROWS)
        project.model(lambda rows: pd.DataFrame({"a": 0.34, "b": 0.33, "c": 0.32}, rows.index))
        project.judge('Then the prediction should be "a"').is_("passed")

    def test_no_cell_is_named_for_margins(self, project):
        project.data(ROWS)
        project.model(lambda rows: pd.DataFrame({0: 1 - rows.x / 2, 1: rows.x / 2}))
        assert "cannot take" not in project.judge("Then the probability should be below 1").is_("error", "margins").text


class TestDecisions:
    model = LogisticRegression().fit(ROWS[["x"]], ROWS.y)
    probability = model.predict_proba(ROWS[["x"]])[:, 1]

    def test_a_threshold_stays_with_its_label(self, project):
        project.data(ROWS)
        project.model(self.model, target="y", threshold=0.2)
        judged = project.judge("Given the positive label is 0 / Then the recall should be at least 90%").is_("failed")
        assert judged.evidence.measured["value"] == pytest.approx(
            recall_score(ROWS.y, self.probability >= 0.2, pos_label=0)
        )

    def test_a_threshold_for_no_stated_label(self, project):
        project.data(ROWS)
        project.model(LogisticRegression().fit(ROWS[["x"]], ROWS.kind), threshold=0.2)
        project.judge('Given the positive label is "a" / Then the prediction should be "a"').is_("error", "positive =")

    def test_logged_decisions_outrank_logged_probabilities(self, project):
        project.data(ROWS.assign(probability=self.probability, decided=0))
        project.model(self.model, target="y", threshold=0.4)
        logs = 'Given the model\'s predictions are in "decided" / And the model\'s probabilities are in "probability"'
        project.judge(f"{logs} / Then the prediction should be 0").is_("passed")

    def test_the_top_share_keeps_its_cut_off_under_a_change(self, project):
        project.data(pd.DataFrame({"x": np.arange(200), "day": np.repeat(["a", "b"], 100)}))
        project.model(lambda rows: rows.x * 2.0, inputs=["x"])
        change = 'When "x" is increased by 15 / Then the prediction should not change'
        assert project.judge(f"Given the model selects the top 10% / {change}").broken == (15, 200)
        assert project.judge(f"Given the model selects the bottom 10 rows / {change}").broken == (10, 200)
        assert project.judge(f'Given the model selects the top 10% in every "day" / {change}').broken == (30, 200)
        moved = 'When "day" is set to "b" / Then the prediction should not change'
        project.judge(f'Given the model selects the top 10% in every "day" / {moved}').is_("error", "another cut-off")


class TestForAtMost:
    @pytest.fixture(autouse=True)
    def regions(self, project):
        project.data(pd.DataFrame({"region": np.tile(["north", "south", "east"], 10), "x": np.arange(30.0)}))
        project.model(lambda rows: (rows.region == "east") * 100 - abs(rows.x - 20))

    def test_one_variant_is_enough_to_count(self, project):
        judged = project.judge(
            'When "region" takes every other value / Then the prediction should be above 50 for at most 5% of rows'
        ).is_("failed", "20 of 30 rows", "-> east")
        assert judged.broken == (20, 30)

    def test_a_direction_over_a_range_asks_for_the_other_form(self, project):
        steps = 'When "x" rises through its whole range / Then the prediction should'
        project.judge(f"{steps} decrease for at most 5% of rows").is_("error", "not decrease for at least 95%")
        project.judge(f"{steps} not decrease for at least 95% of rows").is_("failed")


@pytest.mark.parametrize("rows", ["a sample of 1 row", 'only rows where "stars" is 3'])
def test_batch_statistics_cannot_hide_in_a_column_with_one_value(project, rows):
    project.data(ROWS)
    rule = f'Given {rows} / When "stars" is increased by 1 / Then the prediction should not change'
    project.model(lambda rows: rows.stars - rows.stars.mean())
    project.judge(rule).is_("error", "on the other rows")
    project.model(lambda rows: rows.stars - 3)
    project.judge(rule).is_("failed")


def test_a_model_need_not_take_the_made_up_row_beside_a_single_one(project):
    project.model(lambda rows: rows.stars.map({4: 1.0}))
    project.judge("Given these cases:\n| stars |\n| 4 | / Then the prediction should be 1").is_("passed")


def test_a_fall_for_at_most_some_rows_needs_a_column_that_is_read(project):
    project.data(ROWS)
    rule = 'When "x" is increased by 1 / Then the prediction should decrease for at most 5% of rows'
    project.model(lambda rows: rows.old)
    project.judge(rule).is_("error", "could never fail")
    project.model(lambda rows: (rows.x > 50) * 1.0)
    project.judge(rule).is_("passed")


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_a_function_that_reacts_only_to_later_dates_reads_them(project, zone):
    project.data(ROWS.assign(day=pd.date_range("2020-01-01", periods=len(ROWS), tz=zone)))
    rule = 'When "day" is set to "2020-12-01" / Then the prediction should not decrease'
    project.model(lambda rows: (rows.day.dt.year >= 2025) * 1.0)
    project.judge(rule).is_("passed")
    project.model(lambda rows: rows.old)
    project.judge(rule).is_("error", "could never fail")


def test_probabilities_must_exclude_each_other_in_every_variant(project):
    project.data(ROWS)
    project.model(lambda rows: pd.DataFrame({"a": 0.6, "b": np.where(rows.stars == 5, 0.55, 0.4)}))
    project.judge('When "stars" takes every other value / Then the prediction should be "a"').is_("error", "up to 1.15")


def test_float32_rounding_beside_the_made_up_row_is_no_dependence():
    first, second = (RANDOM.normal(size=shape).astype(np.float32) for shape in ((3, 300), 300))

    def network(rows):
        return pd.Series(np.tanh(rows.to_numpy(np.float32) @ first) @ second)

    singles = [ROWS.loc[[n], ["x", "stars", "old"]].reset_index(drop=True) for n in ROWS.index]
    assert not any(depends_on_batch(network, each, network(each)) for each in singles)


@pytest.mark.parametrize(("drop_first", "verdict"), [(True, "error"), (False, "failed")])
def test_an_encoding_by_the_batch_cannot_hide_in_one_category(project, drop_first, verdict):
    def encoded(rows):
        return pd.get_dummies(rows[["kind"]], drop_first=drop_first).reindex(columns=["kind_b"], fill_value=False)

    project.data(ROWS)
    project.model(LinearRegression().fit(encoded(ROWS), ROWS.kind == "b"), prepare=encoded)
    rule = 'Given only rows where "kind" is "a" / When "kind" is set to "b" / Then the prediction should not change'
    project.judge(rule).is_(verdict)
