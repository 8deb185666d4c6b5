"""Columns, groups and copies that a rule could pass over, each beside sound data of the same shape."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from mlbehave import sensitive
from mlbehave.errors import CannotJudge

TRAINING = 'Given the training data "seen"'
DRIFT = f"{TRAINING} / Then no column should have drifted from the training data by more than 0.2 PSI"
COPIES = f"{TRAINING} / Then no row should also be in the training data"
TEST_MAE = f"{TRAINING} / Then the test MAE should be below 1000"


def people(count, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {"age": random.integers(18, 80, count), "pay": random.normal(50, 9, count), "y": random.random(count)}
    )


def test_drift_in_a_column_that_the_data_lost(project):
    project.data(people(500), "seen")
    project.data(people(500, 1).drop(columns="y"))
    project.judge(DRIFT).is_("error", 'Only the training data has "y"')
    project.model(lambda rows: rows.age, target="y")
    project.judge(DRIFT).is_("passed")
    project.data(people(500, 1).rename(columns={"pay": "salary"}))
    project.judge(DRIFT).is_("error", 'Only the training data has "pay"')
    project.model(lambda rows: rows.age, target="y", inputs=["age"])
    project.judge(DRIFT).is_("passed")


def test_drift_in_a_column_that_the_training_data_lacks(project):
    project.data(people(500), "seen")
    project.data(people(500, 1).assign(visits=range(500)))
    project.model(lambda rows: rows.age + rows.visits, target="y")
    project.judge(DRIFT).is_("error", 'The model reads "visits"')
    project.model(lambda rows: rows.age, target="y")
    project.judge(DRIFT).is_("passed", 'lacks "visits"')


@pytest.mark.parametrize(
    "extra",
    [lambda n: np.arange(n) // 3, lambda n: np.random.default_rng(n).random(n)],
    ids=["renumbered customers", "a draw for the split"],
)
def test_copies_that_differ_in_one_column(project, extra):
    seen, fresh = people(1000), people(300, 1)
    project.data(seen.assign(extra=extra(1000)), "seen")
    project.model(lambda rows: rows.pay, target="y")
    project.data(fresh.assign(extra=extra(300)))
    project.judge(COPIES).is_("passed")
    project.judge(TEST_MAE).is_("passed")
    project.data(pd.concat([fresh[:250], seen[:50]], ignore_index=True).assign(extra=extra(300)))
    for rule in COPIES, TEST_MAE:
        project.judge(rule).is_("error", 'Apart from "extra", the training data holds 50')
    project.judge(COPIES.replace("no row", "at most 20% of rows")).is_("passed")
    project.judge(f'{COPIES}, compared on "age" and "pay"').is_("failed", "holds 50")
    project.model(lambda rows: rows.pay, target="y", inputs=["age", "pay", "extra"])
    project.judge(COPIES).is_("passed")


def test_other_orders_of_the_same_customers_are_no_copies(project):
    orders = people(300).sample(2000, replace=True, random_state=0, ignore_index=True)
    orders["amount"] = np.random.default_rng(0).random(2000)
    project.data(orders[:1500], "seen")
    project.data(orders[1500:])
    project.judge(f'Given the true answer is in "y" / {COPIES}').is_("passed")


@pytest.mark.parametrize(
    ("rule", "verdict", "says"),
    [
        ('at least 1 row in every month of "day"', "failed", "2024-02"),
        ('at most 4 rows in every month of "day"', "passed", "3 groups"),
        ('at least 1 "1" row in every month of "day"', "failed", "2024-02"),
        ('at least 1 row in every "shop" and "y"', "failed", "is 0"),
        ('at least 2 rows in every month of "day" with at least 1 row', "passed", "Left out"),
    ],
)
def test_a_group_with_no_row_has_a_count_of_0(project, rule, verdict, says):
    days = ["2024-01-13"] * 2 + ["2024-03-14"] * 3
    project.data(pd.DataFrame({"day": days, "shop": list("aabbc"), "y": [0, 1, 0, 1, 1]}))
    project.judge(f'Given the true answer is in "y" / Then there should be {rule}').is_(verdict, says)


def test_a_metric_notes_categories_that_the_model_never_learned(project):
    rows = pd.DataFrame({"shop": ["north", "south"] * 200, "y": [0, 1] * 200})
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["shop"]))
    project.model(make_pipeline(encoder, DecisionTreeClassifier()).fit(rows[["shop"]], rows.y), target="y")
    project.data(rows.assign(shop=["island", *rows.shop[1:]]))
    project.judge("Then the accuracy should be above 90%").is_("passed", 'In 1 row, "shop" holds a category')
    assert "never learned" not in project.judge("Then there should be 400 rows").text


def test_a_proxy_of_numbers_that_are_codes(project):
    random = np.random.default_rng(0)
    postcode, by_postcode = random.integers(0, 400, 3000), random.random(400) < 0.5
    rule = 'Then "origin" should not be predictable from the model\'s inputs with an AUC above 0.8'
    project.model(lambda rows: rows.postcode, inputs=["postcode"])
    for origin, verdict in (by_postcode[postcode], "failed"), (random.random(3000) < 0.5, "passed"):
        project.data(pd.DataFrame({"origin": origin, "postcode": 10_000 + postcode}))
        project.judge(rule).is_(verdict)


def test_a_time_in_fractions_past_the_training_range(project):
    rows = people(900).assign(time=1000 + np.arange(900) * 1.25)
    rows["y"] = (rows.time > 1400) * 100 + rows.pay
    project.data(rows[600:])
    rule = 'Then "pay" should be the most important column'
    for answer, verdict in (rows.y, "error"), (rows.pay, "passed"):
        project.model(DecisionTreeRegressor(max_depth=4).fit(rows[["pay", "time"]][:600], answer[:600]), target="y")
        project.judge(rule).is_(verdict)


@pytest.mark.parametrize(
    ("column", "count", "verdict"),
    [
        ("group_id", 40, "error"),
        ("doctor", 40, "error"),
        ("Kunde", 100, "error"),
        ("product group", 40, "passed"),
        ("age group", 100, "passed"),
    ],
)
def test_ids_that_are_words(project, column, count, verdict):
    random, names = np.random.default_rng(0), np.array(["".join(each) for each in product("bcdfg", repeat=3)])
    group = np.arange(2000) % count
    truth, is_wrong = random.random(2000) < 0.5, random.random(2000) < random.beta(0.5, 2, count)[group]
    project.data(pd.DataFrame({column: names[group], "y": truth, "said": truth ^ is_wrong}))
    project.judge(
        'Given the model\'s predictions are in "said" / And the true answer is in "y" / '
        "Then the accuracy should be at least 60% with 95% confidence"
    ).is_(verdict)


@pytest.mark.parametrize(
    "rule",
    [
        'the average "age" should rise with every predicted label',
        'the average "age" should rise with every predicted label in the order "fine"',
        'the average "age" should rise with every predicted label in the order "other"',
        'the average "age" should match on the data "seen" within 1 in every predicted label',
    ],
)
def test_errors_about_groups_mark_what_a_function_wrote(project, rule):
    project.data(people(40).assign(name=["SECRET", "fine"] * 20))
    project.data(people(40).assign(name="fine"), "seen")
    project.model(lambda rows: rows["name"])
    scenario = project.judge('Given the data "d"').scenario
    with pytest.raises(CannotJudge, match="SECRET") as raised:
        scenario.run("then", rule, None)
    assert "SECRET" not in sensitive.redacted(f"{raised.value}")


@pytest.mark.parametrize("rule", ["the MAE", 'the average "y"'])
@pytest.mark.parametrize(("claims", "verdict"), [(0, "error"), (9, "error"), (30, "passed")])
def test_a_bound_needs_enough_rows_that_differ(project, rule, claims, verdict):
    project.data(pd.DataFrame({"y": np.r_[100 + np.arange(claims), np.zeros(200 - claims)] + 0.5}))
    project.model(lambda rows: np.full(len(rows), 5.5), target="y")
    project.judge(f"Then {rule} should be below 1000 with 95% confidence").is_(verdict)
