"""`ascending` in a model's settings gives each of its labels a rank."""

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

ROWS = pd.DataFrame({"x": [0, 1, 2]})
RISKS = ["low", "medium", "high"]
RULE = 'Then the prediction should be one of "low", "medium", "high"'


@pytest.mark.parametrize(
    ("model", "settings", "ranks"),
    [
        (DecisionTreeClassifier().fit(ROWS, RISKS), {}, [2, 0, 1]),
        (DecisionTreeClassifier().fit(ROWS, [2, 1, 0]), {"labels": {"low": 2, "medium": 1, "high": 0}}, [2, 1, 0]),
        (lambda rows: rows.x.map(dict(enumerate(RISKS))), {}, [0, 1, 2]),
    ],
)
def test_ranks(project, model, settings, ranks):
    project.data(ROWS)
    project.model(model, ascending=RISKS, **settings)
    assert project.judge(RULE).is_("passed").scenario.setup.model.predictor.labels().ranks == ranks


@pytest.mark.parametrize(
    ("model", "says"),
    [
        (DecisionTreeClassifier().fit(ROWS, ["low", "high", "high"]), 'no label "medium"'),
        (DecisionTreeRegressor().fit(ROWS, [0, 1, 2]), "predicts a number"),
        (lambda rows: ["severe"] * len(rows), "severe"),
        (lambda rows: pd.DataFrame(0.25, rows.index, [*RISKS, "severe"]), "severe"),
    ],
)
def test_an_order_that_does_not_fit(project, model, says):
    project.data(ROWS)
    project.model(model, ascending=RISKS)
    project.judge(RULE).is_("error", "`ascending`", says)
