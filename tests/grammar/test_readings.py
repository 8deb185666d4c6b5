"""Wordings whose words also fit another phrase."""

import pandas as pd
import pytest

from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.grammar.hints import understand


@pytest.fixture
def labels(project):
    project.data(pd.DataFrame({"x": [1, 2, 3, 4], "kind": list("aabb"), "y": ["no", "yes", "yes", "yes"]}))
    project.model(lambda rows: (rows["x"] > 2).map({False: "no", True: "yes"}), target="y")
    return project


def test_every_predicted_label_is_a_grouping_in_any_wording(labels):
    labels.judge("Then the accuracy must exceed 60% in each predicted label").is_("failed", "1 of 2 groups")
    labels.judge("Then the predicted label must be right in every predicted class").is_("failed", "1 of 2 groups")


def test_a_named_group_has_one_reading_in_any_wording(labels):
    labels.judge('Then the accuracy must be at least the "b" group\'s in each "kind"').is_("failed", "0.5")


def test_a_share_of_a_value_could_be_a_share_of_the_rows(line):
    line.judge("Then 80% of the predictions should be below 4.5").is_(
        "error", "0.8 times the prediction should be below 4.5", "for at least 80% of rows"
    )
    line.judge("Then 0.8 times the prediction should be below 4.5").is_("passed")
    assert line.judge("Then 110% of the prediction must stay below 4.2").is_("failed").broken == (2, 5)


def test_the_ends_of_within_are_the_numbers_that_one_would_write(project):
    project.data(pd.DataFrame({"x": [0.0175, 0.0174]}))
    assert project.judge('Then the column "x" should be within 99.9% of 17.5').broken == (1, 2)


def test_a_value_that_stays_at_0_has_not_increased_by_a_share(project):
    project.data(pd.DataFrame({"x": [-5, 10]}))
    project.model(lambda rows: rows["x"].clip(lower=0))
    rule = 'When "x" is increased by 5% / Then the prediction should increase by between {} and 9%'
    assert project.judge(rule.format("3%")).is_("failed").broken == (1, 2)
    project.judge(rule.format("0%")).is_("passed")


def test_a_list_of_splits_leaves_the_number_that_starts_the_subject(line):
    line.judge('Then in each "x" band split at 3, the 25th percentile of the prediction should be above 3').is_(
        "failed", "1 of 2 groups"
    )


def test_the_error_is_a_value_in_any_wording(line):
    steps = 'Given the true answer is in "y" / Given only rows with a known answer / When "x" is increased by 1'
    line.judge(f"{steps} / Then the error must not increase").is_("failed")


def test_a_list_ends_before_the_true_answer(line):
    rule = 'for rows where "x" is one of 2, 3, the true answer should be above 2'
    assert line.judge(f'Given the true answer is in "y" / Then {rule}').broken == (1, 2)


def test_a_statistic_of_the_data_stays_the_subject(line):
    assert line.judge('Then the lowest "x" should match the highest prediction').evidence.measured["value"] == 1


@pytest.mark.parametrize(
    "rule",
    [
        "the prediction should be one of 1000, 2500.5",
        'the prediction should be 1 in every "x" band split at 1000, 2000',
    ],
)
def test_a_list_is_read_back_without_commas_in_its_numbers(rule):
    assert str(understand(CATALOGUE, "then", rule).tree) == rule


@pytest.mark.parametrize(
    ("typed", "meant"),
    [('the forecast divided by "x"', 'the prediction divided by "x"'), ("the forecast error", "the error")],
)
def test_a_word_after_the_forecast_keeps_its_meaning(typed, meant):
    first, second = (understand(CATALOGUE, "then", f"{each} should be above 1").tree for each in (typed, meant))
    assert first == second


def test_arithmetic_is_read_back_with_both_values():
    rule = "the prediction should be above the true answer minus the production model's prediction"
    assert str(understand(CATALOGUE, "then", rule).tree) == rule


def test_a_label_after_a_metric_is_no_group(labels):
    labels.judge('Then the average "x" must be within 10% of the recall of "yes"').is_("failed", "0.667")


def test_a_unit_at_the_end_of_a_band_is_that_of_both_numbers():
    rules = (f"the prediction should increase by between {low} and 99.9%" for low in ("99.9", "99.9%"))
    assert len({understand(CATALOGUE, "then", each).tree for each in rules}) == 1
