"""`the median VALUE`, against NumPy and the exact bounds of the sign test."""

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
