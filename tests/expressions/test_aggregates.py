"""The aggregates of any value, against NumPy and the exact bounds of the sign test."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"x": RANDOM.lognormal(size=60), "g": RANDOM.choice(["a", "b"], 60), "w": RANDOM.integers(0, 4, 60)}
)


@pytest.fixture
def given(project):
    project.data(ROWS.assign(some=ROWS.x.where(ROWS.w > 0)))
    project.model(lambda rows: 2 * rows.x)
    project.model(lambda rows: rows.x, name="live")
    return project


@pytest.mark.parametrize(
    ("steps", "value"),
    [
        ('Then the median "x" should be above 9', ROWS.x.median()),
        ('Then the median "some" should be above 9', ROWS.x[ROWS.w > 0].median()),
        ('Given rows are weighted by "w" / Then the median "x" should be above 9', ROWS.x.repeat(ROWS.w).median()),
        ('Then the median prediction should be above 9 in every "g"', 2 * ROWS.groupby("g").x.median().min()),
        ('When "x" is increased by 1 / Then the median prediction should not change', 2 * ROWS.x.median() + 2),
        ('Given the production model "live" / Then the median score should match the production model\'s', 2 * ROWS.x.median()),
        ('Then no slice by "g" of at least 9 rows should have a median "x" below 9', ROWS.groupby("g").x.median().min()),
    ],
)  # fmt: skip
def test_it_is_the_middle_value_in_every_sentence(given, steps, value):
    assert given.judge(steps).is_("failed").evidence.measured["value"] == pytest.approx(value)


def test_it_is_compared_between_groups(given):
    judged = given.judge('Then the median "x" should differ by at most 9 between "g" groups').is_("passed")
    assert judged.evidence.measured["gap"] == pytest.approx(np.ptp(ROWS.groupby("g").x.median()))


@pytest.mark.parametrize("rows", [25, 200_000])
def test_its_confidence_bound_is_that_of_the_sign_test(project, rows):
    values = np.sort(np.random.default_rng(1).lognormal(size=rows))
    project.data(pd.DataFrame({"x": values}))
    judged = project.judge('Then the median "x" should be above 0 with 95% confidence').is_("passed")
    rank = np.searchsorted(values, judged.evidence.measured["lower_bound"]) + 1
    assert rank == pytest.approx(stats.binom.ppf(0.05, rows, 0.5), abs=0.1 * rows**0.5)


REPEATED = ROWS.x.repeat(ROWS.w)


@pytest.mark.parametrize(
    ("name", "plain", "weighted"),
    [
        ("total", ROWS.x.sum(), REPEATED.sum()),
        ("highest", ROWS.x.max(), REPEATED.max()),
        ("lowest", ROWS.x.min(), REPEATED.min()),
        ("standard deviation of", np.std(ROWS.x), np.std(REPEATED)),
        ("92.5th percentile of", np.percentile(ROWS.x, 92.5), np.percentile(REPEATED, 92.5, method="averaged_inverted_cdf")),
    ],
)  # fmt: skip
def test_each_aggregate_has_numpys_value(given, name, plain, weighted):
    for steps, value in {
        f'Then the {name} "x" should be above 999': plain,
        f"Then the {name} prediction should be above 999": 2 * plain,
        f'Given rows are weighted by "w" / Then the {name} "x" should be above 999': weighted,
    }.items():
        assert given.judge(steps).is_("failed").evidence.measured["value"] == pytest.approx(value)


def test_a_total_of_flags_or_probabilities_may_pass_1(project):
    project.data(pd.DataFrame({"flag": np.arange(300) < 200}))
    project.model(lambda rows: pd.DataFrame({0: 1 - rows.flag * 0.5, 1: rows.flag * 0.5}))
    project.judge('Then the total "flag" should be 200 / And the total probability should be 100').is_("passed")
    judged = project.judge('Then the total "flag" should be at least 195 with 95% confidence').is_("failed")
    assert judged.evidence.measured["lower_bound"] == pytest.approx(300 * stats.beta.ppf(0.05, 200, 101), abs=0.5)


@pytest.mark.parametrize(
    ("steps", "says"),
    [
        ('Then the highest "x" should be below 99 with 95% confidence', "takes no confidence"),
        ('Then the lowest "x" should be above 0 with 95% confidence', "takes no confidence"),
        ('Then the 99th percentile of "x" should be below 99 with 95% confidence', "needs 299 separate rows"),
        ('Then the 1st percentile of "x" should be above 0 with 95% confidence', 'the 1st percentile of "x" needs 299'),
        ('Then the 101st percentile of "x" should be above 0', "from 0 to 100"),
        ('Then the total "g" should be above 0', "holds text"),
        ('Then no slice by "g" of at least 9 rows should have a total "x" below 9', "grows with the size"),
        ('When "some" is set to 1 / Then the total "some" should not change', "of other rows"),
    ],
)
def test_what_cannot_be_judged(given, steps, says):
    given.judge(steps).is_("error", says)


def test_the_bound_on_a_far_percentile_is_wilkss(given):
    judged = given.judge('Then the 90th percentile of "x" should be below 0 with 95% confidence').is_("failed")
    rank = int(stats.binom.ppf(0.95, len(ROWS), 0.9))
    assert judged.evidence.measured["upper_bound"] in np.sort(ROWS.x)[rank : rank + 2]
