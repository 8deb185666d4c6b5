"""Row order, column order, batch size, scenario order and the file's format never change a result."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from harness import TestProject
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

random = np.random.default_rng(2)
ROWS = pd.DataFrame(
    {
        "age": random.integers(20, 26, 57),
        "income": random.lognormal(4, 0.5, 57).round(),
        "plan": random.choice(["free", "plus", "team"], 57),
    }
)
ROWS = pd.concat([ROWS, ROWS[:3]], ignore_index=True)
SCORE = ROWS.income / 30 + (ROWS.plan == "team") - (ROWS.age - 23) ** 2 / 4
MODELS = {
    "trees": CatBoostClassifier(20, cat_features=["plan"], verbose=False, allow_writing_files=False).fit(
        ROWS, SCORE > 1.5
    ),
    "line": make_pipeline(
        make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough"), LinearRegression()
    ).fit(ROWS, SCORE),
}
SCENARIOS = (
    [
        f'Given the model "{model}" / {steps.format(subject)}'
        for model, subject in [("trees", "the probability"), ("line", "the prediction")]
        for steps in [
            'When "income" is increased by 10% / Then {} should increase by at least 0.01 for at least 50% of rows',
            'Given only rows where "age" is above 22 / When "income" is increased by 10% / Then {} should increase',
            'When "income" gets 30% noise / Then {} should not change by more than 0.02',
            'When "plan" is shuffled / Then {} should not decrease on average in every "plan"',
            'Given only rows where "age" is below 24 / When "plan" is shuffled / Then {} should not decrease',
            'Given a sample of 20 rows / When "age" is set to 23 / Then {} should increase',
            'When "plan" takes every other value / Then {} should not change by more than 0.03',
            'When "age" rises through its whole range / Then {} should not decrease by more than 0.01',
            "Given these cases, otherwise typical: / | income | / | 50 | / Then {} should be above 0.5",
        ]
    ]
    + [
        f'Given the model "trees" / And the true answer is in "good" / {steps}'
        for steps in [
            "Then the AUC should be at least 0.7 with 90% confidence",
            'When "income" gets 30% noise / Then the F1 should not get worse with 90% confidence',
            "And the model selects the top 7 rows / Then the lift should be above 1",
            'Then the average "good" should rise with every quartile of the probability',
            'Then "plan" should not be the most important column',
            "Then no single column should predict the true answer with an AUC above 0.9",
        ]
    ]
    + ['Given the model "words" / When "income" is multiplied by 2 / Then the prediction should not change']
)


def results(project, rows=ROWS, scenarios=SCENARIOS, ending="parquet", batch_size=1000):
    project.data(rows.assign(good=(rows.age + rows.income) % 3 > 0), ending=ending)
    project.configure(batch_size=batch_size)
    found = {}
    for steps in scenarios:
        evidence = project.judge(steps).evidence
        measured = {name: round(value, 10) for name, value in evidence.measured.items()}
        found[steps] = evidence.holds, evidence.summary, evidence.notes, evidence.rows_counted, measured
    return found


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = TestProject(tmp_path_factory.mktemp("properties").resolve())
    for name, model in MODELS.items():
        project.model(model, name)
    project.model(lambda rows: np.select([rows.income > 90, rows.income > 50], ["high", "fair"], "low"), "words")
    return project


@pytest.fixture(scope="module")
def expected(project):
    return results(project)


@settings(max_examples=8)
@given(order=st.permutations(range(len(ROWS))), columns=st.permutations(list(ROWS.columns)))
def test_row_and_column_order(project, expected, order, columns):
    assert results(project, ROWS.iloc[order][columns]) == expected


@pytest.mark.slow
@settings(max_examples=6)
@given(st.integers(3, 130))
def test_batch_size(project, expected, size):
    assert results(project, batch_size=size) == expected


@settings(max_examples=8)
@given(order=st.permutations(SCENARIOS), count=st.integers(1, len(SCENARIOS)))
def test_scenario_order_and_selection(project, expected, order, count):
    assert results(project, scenarios=order[:count]).items() <= expected.items()


def test_csv_and_parquet(project, expected):
    assert results(project, ending="csv") == expected
