"""Models that give several named outputs, and a column as the rival forecast."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

RANDOM = np.random.default_rng(5)
ROWS = pd.DataFrame({"price": RANDOM.uniform(1, 9, 400), "shop": RANDOM.choice(["a", "b"], 400)})
ROWS["sold"] = RANDOM.gamma(9, (70 - 5 * ROWS.price) / 9)
ROWS["returned"] = 2 * ROWS.price + RANDOM.normal(0, 1, 400)
ROWS["last week"] = ROWS.sold * RANDOM.lognormal(0, 0.6, 400)


def quantiles(rows):
    middle = 70 - 5 * rows["price"]
    return pd.DataFrame({"p10": 0.6 * middle, "p50": middle, "p90": 1.45 * middle})


def two_targets(rows):
    return np.column_stack([70 - 5 * rows["price"], 2 * rows["price"]])


LOW, MIDDLE, HIGH = quantiles(ROWS).to_numpy().T


@pytest.fixture
def forecast(project):
    project.data(ROWS)
    project.model(quantiles, target="sold", prediction="p50")
    return project


@pytest.fixture
def both(project):
    project.data(ROWS)
    project.model(two_targets, outputs=["sold", "returned"], target=["returned", "sold"], prediction="sold")
    return project


@pytest.mark.parametrize(
    ("steps", "met"),
    [
        ('Then the true answer should be between the output "p10" and the output "p90"', ROWS.sold.between(LOW, HIGH)),
        ('Then the output "p90" should be at most 80', HIGH <= 80),
        ('Then the output "P90" should be above the column "last week"', ROWS["last week"] < HIGH),
        ('Then the output "p90" minus the output "p10" should be below 40', HIGH - LOW < 40),
        ('Then the absolute error of the output "p10" should be below 15', abs(LOW - ROWS.sold) < 15),
        (
            'When "price" is increased by 10% / Then the output "p10" should decrease by at least 2',
            ROWS.price >= 20 / 3,
        ),
        ('Then the prediction should be at most 50 where the output "p10" is above 20', (MIDDLE <= 50)[LOW > 20]),
    ],
)
def test_an_output_goes_wherever_a_value_does(forecast, steps, met):
    assert forecast.judge(steps).is_("failed").broken == ((~met).sum(), len(met))


@pytest.mark.parametrize(
    ("statistic", "expected"),
    [
        ('pinball loss of the output "p90" at 0.9', metrics.mean_pinball_loss(ROWS.sold, HIGH, alpha=0.9)),
        ('quantile loss at 10% of the output "p10"', metrics.mean_pinball_loss(ROWS.sold, LOW, alpha=0.1)),
        ('pinball loss of "p90" at the 90th percentile', metrics.mean_pinball_loss(ROWS.sold, HIGH, alpha=0.9)),
        ("pinball loss at 0.5", abs(ROWS.sold - MIDDLE).mean() / 2),
        ('MAE of the output "p90"', abs(ROWS.sold - HIGH).mean()),
        ('MAE of "p10"', abs(ROWS.sold - LOW).mean()),
        ('average absolute error of the output "p10"', abs(ROWS.sold - LOW).mean()),
        ('MAE of the column "last week"', abs(ROWS.sold - ROWS["last week"]).mean()),
        ('average output "p90"', HIGH.mean()),
        ('MAE of the output "p90" where "shop" is "a"', abs(ROWS.sold - HIGH)[ROWS.shop == "a"].mean()),
        ('coverage between "p10" and "p90"', ROWS.sold.between(LOW, HIGH).mean()),
    ],
)
def test_a_statistic_of_an_output(forecast, statistic, expected):
    judged = forecast.judge(f"Then the {statistic} should be below 0.01").is_("failed")
    assert judged.evidence.measured["value"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rule", "reference"),
    [
        ('the MAE should be {} than that of the column "last week"', abs(ROWS.sold - ROWS["last week"]).mean()),
        ('the MAE should be {} than the column "last week"', abs(ROWS.sold - ROWS["last week"]).mean()),
        ('the MAE should be {} than that of the output "p90"', abs(ROWS.sold - HIGH).mean()),
        (
            'the pinball loss of the output "p90" at 0.9 should be {} than that of the column "last week"',
            metrics.mean_pinball_loss(ROWS.sold, ROWS["last week"], alpha=0.9),
        ),
        (
            'the pinball loss of the output "p90" at 0.9 should be {} than a constant guess\'s',
            min(metrics.mean_pinball_loss(ROWS.sold, [each] * 400, alpha=0.9) for each in ROWS.sold.nlargest(50)),
        ),
    ],
)
def test_rivals(forecast, rule, reference):
    judged = forecast.judge(f"Then {rule.format('better')}").is_("passed")
    assert judged.evidence.measured["reference"] == pytest.approx(reference)
    forecast.judge(f"Then {rule.format('worse')}").is_("failed")


def test_a_rival_column_in_groups_with_confidence_and_after_a_change(forecast):
    rule = 'Then the WAPE should be better than that of the column "last week"'
    forecast.judge(f'{rule} in every "shop" with 95% confidence').is_("passed", 'for the column "last week"')
    forecast.judge(f'When "price" is multiplied by 3 / {rule}').is_("failed")


def test_production_is_compared_by_the_same_output(forecast):
    forecast.model(lambda rows: quantiles(rows)[["p90", "p50", "p10"]] * [2, 1, 1], "old", prediction="p50")
    old = 'Given the production model "old" / Then'
    for other in "the production model's", "the production model's MAE":
        judged = forecast.judge(f'{old} the MAE of the output "p90" should be better than {other}').is_("passed")
        assert judged.evidence.measured["reference"] == pytest.approx(abs(ROWS.sold - 2 * HIGH).mean())
    forecast.judge(f'{old} the output "p10" should match the production model\'s').is_("passed")
    forecast.judge(f'{old} the output "p90" should match the production model\'s').is_("failed")


def test_a_sweep_sees_a_dip_in_one_output(project):
    project.data(ROWS.head(30))
    dip = lambda x: np.where(abs(x - ROWS.price[3]) < 1e-9, -1, 0)  # noqa: E731
    project.model(lambda rows: pd.DataFrame({"large": 1000 * rows.price, "small": dip(rows.price) + 5.0}))
    project.judge('When "price" rises through its whole range / Then the output "large" should not decrease').is_(
        "passed"
    )
    project.judge('When "price" rises through its whole range / Then the output "small" should not decrease').is_(
        "failed"
    )


def test_each_output_has_its_own_true_answer(both):
    errors = abs(2 * ROWS.price - ROWS.returned)
    assert both.judge('Then the MAE of the output "returned" should be below 9').evidence.measured[
        "value"
    ] == pytest.approx(errors.mean())
    assert (
        both.judge('Then the output "returned" should be within 1 of the true answer').broken[0] == (errors > 1).sum()
    )
    assert both.judge("Then the prediction should be within 9 of the true answer").broken[0] == sum(
        abs(MIDDLE - ROWS.sold) > 9
    )
    both.judge('Then the true answer should be between the output "returned" and the output "sold"').is_(
        "error", 'could be "returned" or "sold"'
    )


def test_no_target_reaches_the_model_or_is_made_up(both):
    seen = set()
    both.model(lambda rows: seen.update(rows) or two_targets(rows), outputs=["a", "b"], target=["sold", "returned"])
    both.judge('Then the MAE of the output "b" should be below 1').is_("passed")
    assert seen == {"price", "shop", "last week"}
    cases = "Given these cases, otherwise typical: /  | price | /  | 3 |"
    both.judge(f'{cases} / Then the MAE of the output "b" should be below 100').is_("error", '"sold"')


def test_an_output_may_be_a_label(project):
    project.data(ROWS)
    project.model(
        lambda rows: pd.DataFrame({"n": rows.price, "where": np.where(rows.price > 5, "a", "b")}), target="shop"
    )
    right = (np.where(ROWS.price > 5, "a", "b") == ROWS.shop).mean()
    judged = project.judge('Then the accuracy of the output "where" should be above 90%').is_("failed")
    assert judged.evidence.measured["value"] == pytest.approx(right)
    project.judge('Then the output "where" should not be "c"').is_("error", "no label")


@pytest.mark.parametrize(
    ("settings", "step", "says"),
    [
        ({"outputs": ["p10", "p50", "p90"]}, "the prediction should be above 0", "not clear which is meant"),
        ({"outputs": ["p10", "p50", "p90"]}, "the MAE should be below 99", "not clear which is meant"),
        ({}, "the prediction should be above 0", "list them as `outputs`"),
        ({}, 'the output "p99" should be above 0', 'Did you mean "p90"'),
        ({"prediction": "median"}, "the prediction should be above 0", 'no output "median"'),
        ({"outputs": ["p10", "p55", "p90"]}, 'the output "p10" should be above 0', "in its settings lists"),
        ({"prediction": "p50"}, 'the prediction should be at most the output "p50"', "are the same"),
        ({"prediction": "p50"}, 'the MAE should not be worse than that of the output "p50"', "are the same"),
        ({"prediction": "p50"}, 'the MAE should be worse than that of the column "sold"', "holds the true answer"),
        ({"prediction": "p50"}, "the pinball loss at 90 should be below 9", "above 0 and below 1"),
        ({"prediction": "p50"}, "the pinball loss should be below 9", "needs a quantile"),
        ({"prediction": "p50"}, "the probability should be above 0.1", "no probabilities"),
    ],
)
def test_what_cannot_be_judged(forecast, settings, step, says):
    forecast.model(quantiles, target="sold", **settings)
    forecast.judge(f"Then {step}").is_("error", says)


def test_outputs_that_are_no_answers(forecast):
    rule = 'Then the output "p10" should be above 0'
    forecast.model(lambda rows: quantiles(rows).assign(p90=np.where(rows.price > 8, np.nan, 1)))
    forecast.judge(rule).is_("error", "NaN")
    forecast.model(lambda rows: quantiles(rows).to_numpy())
    forecast.judge(rule).is_("error", "with no names")
    forecast.model(lambda rows: rows.price)
    forecast.judge(rule).is_("error")


def test_one_target_is_not_taken_for_that_of_another_output(both):
    both.model(two_targets, outputs=["sold", "returned"], target="sold")
    both.judge('Then the MAE of the output "sold" should be below 99').is_("passed")
    both.judge('Then the MAE of the output "returned" should be below 99').is_("error", "not that of the output")


def test_every_output(forecast):
    forecast.model(lambda rows: quantiles(rows).assign(p90=100 + rows.price), target="sold", prediction="p50")
    dearer = 'When "price" is increased by 1 / Then'
    forecast.judge(f"{dearer} the prediction should decrease").is_("passed")
    for rule in "every output should decrease", "all outputs must fall", "the prediction should fall for each output":
        forecast.judge(f"{dearer} {rule}").is_("failed", 'broken for 1 of 3 outputs. For "p90"')
    forecast.judge(f"{dearer} the outputs should decrease").is_("error", "Say which output")
    forecast.judge("Then no output should be above 99").is_("failed", "1 of 3")
    forecast.judge("Then the MAE should be below 90 for every output").is_("passed", "3 outputs")
    forecast.judge('Then the output "p10" should be above 0 for every output').is_("error", "write the rule about")


@pytest.mark.parametrize(
    ("typed", "read_as"),
    [
        ('"p10" should be below "p90"', 'the output "p10" should be below the output "p90"'),
        ('the "p90" forecast must be positive', 'the output "p90" should be above 0'),
        ('the WAPE should beat "last week"', 'the WAPE should be better than that of the column "last week"'),
        ('the MAE should be lower than that of "p90"', 'the MAE should be below the MAE of the output "p90"'),
        (
            'the 0.9 quantile loss of "p90" must be under 3',
            'the pinball loss at 0.9 of the output "p90" should be below 3',
        ),
    ],
)
def test_other_words(forecast, typed, read_as):
    forecast.model(quantiles, target="sold", prediction="p50", outputs=["p10", "p50", "p90"])
    judged, again = (forecast.judge(f"Then {each}") for each in (typed, read_as))
    assert judged.scenario.wordings == {typed: read_as}
    assert (again.scenario.wordings, again.evidence.summary) == ({}, judged.evidence.summary)


def test_a_table_of_shares_can_be_judged_output_by_output(project):
    project.data(ROWS)
    project.model(lambda rows: pd.DataFrame({"online": rows.price / 100, "shop": 1 - rows.price / 100}))
    project.judge('When "price" is increased by 1 / Then every output should not change').is_("failed", "2 of 2")
    project.judge("Then the prediction should be at most 0.5 for each output").is_("failed", "1 of 2")
    project.judge("Then the average prediction should be above 0 for every output with 90% confidence").is_("passed")


def test_two_models_must_mean_the_same_output_by_the_prediction(both):
    both.model(lambda rows: two_targets(rows), "old", outputs=["sold", "returned"], prediction="returned")
    old = 'Given the production model "old" / Then the MAE'
    both.judge(f"{old} should be better than the production model's").is_("error", "Name the output")
    both.judge(f'{old} of the output "sold" should be better than the production model\'s').is_("failed")


def test_a_where_does_not_take_another_outputs_true_answer(both):
    both.judge('Then the output "returned" should be above 0 where the true answer is below 30').is_("error", "its own")


def test_a_row_whose_ends_cross_is_not_covered(forecast):
    forecast.model(lambda rows: quantiles(rows).assign(p90=np.where(rows.price > 8, 0, 999)), target="sold")
    judged = forecast.judge('Then the true answer should be between the output "p10" and the output "p90"')
    assert judged.broken[0] == ((ROWS.price > 8) | (ROWS.sold < LOW)).sum()
    forecast.model(quantiles, target="sold")
    forecast.judge('Then the true answer should not be between the output "p90" and the output "p10"').is_("error")
