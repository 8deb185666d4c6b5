"""Gaps, duplicates, the PSI against other data or production, and the other wordings of inspections."""

import numpy as np
import pandas as pd
import pytest
from wordings import differing

THENS = """
the score should not have drifted from the training data by more than 0.1 PSI
    the score should not drift by more than 0.1 PSI
the PSI of the score should be below 0.1
    the population stability index of the score compared to the training data must not exceed 0.1
    the score PSI should stay under 0.1
the PSI of the score against the data "q1" should be below 0.1
    the PSI of the score should be below 0.1 against the data "q1"
the PSI of every column should be below 0.2; the PSI of every feature should be below 0.2
    no feature should have a PSI above 0.2; each input should have a PSI of at most 0.2
the data should have no missing values; there should be no missing values; the dataset must not contain any nulls
the data should have no missing values in "x"; "x" should have no missing values
there should be no duplicate rows; the data should not contain duplicates; every row should be unique
"id" should be unique; the column "id" should have no duplicates; there should be no duplicate "id"
    no "id" should appear twice; each "id" must be unique
the data should have the column "x"; the data must contain a column called "x"; the data should include an "x" column
the model should not use "sex"; the model must not depend on "sex"; the model should ignore "sex"
    the model should not rely on the column "sex"; "sex" should not be an input; "sex" must not be used by the model
    the model should not take "sex" into account
"x" should be the most important column; "x" should be the most important feature; the main driver should be "x"
"x" should not be among the 3 most important columns; "x" should not be in the top 3 features
    the top 3 factors should not include "x"; "x" should not be one of the three most important drivers
no row should also be in the training data; the test set should not overlap with the training set
    there should be no overlap between the training data and the test data; no test row should appear in the training data
"""
GIVENS = """
the model selects the top 10%; the model flags the top 10% of transactions; the model picks the highest 10% of scores
    the top 10% are flagged; we target the 10% of customers with the highest scores
the model selects the bottom 5 rows in every "day"; the model picks the lowest 5 per "day"
the model selects scores of at least 620; the model flags scores of 620 or more; rows scoring at least 620 are flagged
the model's predictions are in "p"; the model's scores are in the column "p"
"""


def test_other_wordings():
    assert [*differing(THENS, "then"), *differing(GIVENS, "given")] == []


@pytest.mark.parametrize(
    ("rule", "verdict", "says"),
    [
        ("the data should have no missing values", "failed", "missing in 2 of 4 rows"),
        ('"id" should have no missing values', "passed", "none of 4 rows"),
        ("there should be no duplicate rows", "passed", "None of 4 rows"),
        ('there should be no duplicate rows, compared on "x" and "kind"', "failed", "1 of 4 rows"),
        ('"id" should be unique', "passed", '"id"'),
        ('"kind" should be unique', "failed", "2 of 4 rows"),
        ('the data should have the columns "id" and "x"', "passed", 'has "id" and "x"'),
        ('the data should have the columns "id" and "age"', "failed", 'has no "age"'),
        ('the data should not have the column "kind"', "failed", 'has "kind"'),
        ('the data should not have the column "age"', "passed", 'has no "age"'),
        ('the data should not have the column "kinds"', "error", "kind"),
        ("the score should not drift", "error", "0.1 PSI"),
        ("the PSI should be below 0.1", "error", "of what"),
        ('the PSI of the column "x" against the production model should be below 0.1', "error", "own answer"),
    ],
)
def test_the_state_of_the_data(project, rule, verdict, says):
    project.data("id,x,kind\n1,,a\n2,5,a\n3,,a\n4,5,b\n", ending="csv")
    project.judge(f"Then {rule}").is_(verdict, says)


def test_duplicate_rows_are_those_that_pandas_finds(project):
    rows = pd.DataFrame(np.random.default_rng(0).choice([1, 2, 3, np.nan], (200, 3)), columns=list("abc")).assign(d="x")
    project.data(rows)
    found = project.judge("Then there should be no duplicate rows").is_("failed").evidence.failing_rows
    assert found["row"].tolist() == (rows.index[rows.duplicated()] + 1).tolist()


@pytest.mark.parametrize("reference", ["the production model", 'the data "old"'])
def test_the_psi_against_another_reference(project, reference):
    x = np.random.default_rng(0).normal(size=1000)
    project.data(pd.DataFrame({"x": x}))
    project.data(pd.DataFrame({"x": x - 0.4}), "old")
    project.model(lambda rows: rows.x + 0.4)
    project.model(lambda rows: rows.x, "old")
    edges = np.quantile(x, np.arange(1, 10) / 10)
    now, then = (np.bincount(np.searchsorted(edges, each)) / 1000 for each in (x + 0.4, x))
    rule = f'Given the production model "old" / Then the PSI of the score against {reference} should be below'
    measured = project.judge(f"{rule} 0.1").is_("failed", reference).evidence.measured
    assert measured["value"] == pytest.approx(((now - then) * np.log(now / then)).sum())
    project.judge(f"{rule} 0.25").is_("passed")
