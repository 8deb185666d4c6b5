"""A rule for every group does not pass while a group goes unchecked, unless the scenario leaves that group out."""

import numpy as np
import pandas as pd
import pytest

POSITIVE = "Then the prediction should be above 0"


@pytest.fixture
def shops(project):
    """The east has only low incomes, and is the only region of its country."""
    rows = pd.DataFrame({"region": np.repeat(["north", "south", "east"], 20), "sex": np.tile(["f", "m"], 30)})
    rows["country"] = np.where(rows.region == "east", "B", "A")
    rows["income"] = np.where(rows.region == "east", 10, 40) + np.arange(60) % 20 * 2.0
    rows["date"] = np.tile(["2024-01-10", "2024-02-10", "2024-04-10", "2024-05-10"], 15)
    rows["y"] = rows.income.where(rows.region != "east")
    project.data(rows)
    project.model(lambda rows: rows.income, inputs=["income"], target="y")
    project.rows = rows
    return project


@pytest.mark.parametrize(
    "steps",
    [
        f'Given only rows where "income" is above 50 / {POSITIVE} in every "region"',
        f'Given only rows where the prediction is above 50 / {POSITIVE} in every "region"',
        f'Given only rows with a known answer / {POSITIVE} in every "region"',
        f'Given only rows where "y" is not missing / {POSITIVE} in every "region"',
        'Then the MAE should be below 1 in every "region" among rows with a known answer',
        'Then the column "y" should not be below 0 in every "region"',
        'Then the column "y" should be above 0 on average in every "region"',
    ],
)
def test_an_emptied_group_is_an_error_whose_advice_works(shops, steps):
    shops.judge(steps).is_("error", '"region" is "east"', "with at least 1 row")
    shops.judge(steps.replace('"region"', '"region" with at least 1 row')).is_("passed", 'counts: "region" is "east"')


def test_a_sample_may_not_lose_a_group(shops):
    shops.judge(f'Given a sample of 2 rows / {POSITIVE} in every "region"').is_("error", "No row counts")


@pytest.mark.parametrize("chosen", ['"region" is not "east"', '"country" is "A"'])
def test_a_filter_may_choose_whole_groups(shops, chosen):
    steps = f'Given only rows where {chosen} / And only rows where "income" is above 50 / {POSITIVE} in every "region"'
    shops.judge(steps).is_("passed", "2 groups")


def test_a_month_with_no_row(shops):
    rule = f'{POSITIVE} in every month of "date"'
    shops.judge(rule).is_("error", "2024-03")
    shops.judge(f'Given only rows where "income" is above 0 / {rule}').is_("error", "2024-03")
    shops.judge(f'Given only rows where "date" is at least "2024-02-01" / {rule}').is_("error", "2024-03")
    shops.judge(f'Given only rows where "date" is at least "2024-04-01" / {rule}').is_("passed", "2 groups")
    shops.judge(f'Given only rows where "sex" is "f" / {rule} with at least 1 row').is_("passed", "2 groups")
    shops.judge(f'{POSITIVE} in every quarter of "date"').is_("passed", "2 groups")


def test_every_combination_needs_a_row_unless_the_columns_are_nested(shops):
    shops.judge(f'{POSITIVE} in every "region" and "sex"').is_("passed", "6 groups")
    shops.judge(f'{POSITIVE} in every "country" and "region"').is_("passed", "3 groups")
    shops.data(shops.rows[(shops.rows.region != "east") | (shops.rows.sex == "m")])
    shops.judge(f'{POSITIVE} in every "region" and "sex"').is_("error", '"region" is "east" and "sex" is "f"')


def test_a_label_that_is_never_predicted(shops):
    shops.model(lambda rows: np.where(rows.income > 0, "low", "high"), labels=["low", "high"])
    rule = 'Then the column "income" should be above 0 in every predicted label'
    shops.judge(rule).is_("error", 'the prediction is "high"')
    shops.judge(f'Given only rows where the prediction is "low" / {rule}').is_("passed")


def test_a_movement_rule_leaves_out_groups_with_no_altered_row(shops):
    for change in 'is set to "east"', 'is changed from "north" to "east"':
        steps = f'When "region" {change} / Then the prediction should not change in every "region"'
        shops.judge(steps).is_("passed", "Left out", '"region" is "east"')


def test_an_ordered_category_keeps_its_order(project):
    risk = pd.Categorical(np.repeat(["low", "medium", "high"], 5), ["low", "medium", "high"], ordered=True)
    for losses, verdict in ([1, 2, 3], "passed"), ([2, 3, 1], "failed"):
        project.data(pd.DataFrame({"risk": risk, "loss": np.repeat(losses, 5)}))
        project.judge('Then the average "loss" should rise with every "risk"').is_(verdict)


@pytest.mark.parametrize("texts", [("v1.9", "v1.10"), ("FY99", "FY00"), ("t-3", "t-1"), ("size 0,25", "size 0,5")])
def test_numbers_that_sort_in_two_ways_need_their_order_written(project, texts):
    project.data(pd.DataFrame({"step": texts, "loss": [2, 1]}))
    rule = 'Then the average "loss" should rise with every "step"'
    project.judge(rule).is_("error", "in the order")
    project.judge(f'{rule} in the order "{texts[0]}", "{texts[1]}"').is_("failed")
