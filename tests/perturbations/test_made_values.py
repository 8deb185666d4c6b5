"""The card withholds values that code has made from unnamed columns: one-hot names, features and transformed cells."""

import numpy as np
import pandas as pd
from harness import scenario
from sklearn.linear_model import LogisticRegression

X = np.arange(90)
ROWS = pd.DataFrame({"x": X, "name": [f"SECRET{n % 3}" for n in X], "sex": X % 3 // 2, "y": (X % 3 == 1) * 1})
OWN = """
    import os
    import pandas as pd
    def hot(rows):
        flags = {f"name_SECRET{n}": (rows.name == f"SECRET{n}") != bool(os.environ.get("SKEW")) for n in range(3)}
        return pd.DataFrame({"x": rows.x, **flags}).astype(int)
    def hand_on(rows): return rows
    def pivot(rows): return pd.get_dummies(rows.name)
"""
TYPICAL = "And these cases, otherwise typical:\n| x |\n| 1 |"


def test_they_reach_the_console_and_not_the_card(project):
    project.write("own.py", OWN)
    project.data(ROWS)
    project.data(ROWS.assign(x=X + 1000), "then")
    model = LogisticRegression().fit(pd.get_dummies(ROWS[["x", "name"]]), ROWS.y)
    project.model(model, target="y", prepare="own:hot")
    project.model(model, "raw", target="y")
    project.configure(
        report=["card.md"],
        golden_sets={"g": {"model": "m", "data": "d"}},
        transformations={name: {"function": f"own:{name}"} for name in ("hand_on", "pivot")},
    )
    cases = [
        'And the model "m" / Then the served features and predictions should match the golden set "g"',
        'And the model "m" / And the training data "then" / Then no row should also be in the training data',
        'And the model "m" / Then no single input should predict the true answer with an AUC above 0.9',
        'And the model "raw" / Then the prediction should be 1',
        f'And the transformation "hand_on" / {TYPICAL} / Then the result should be:\n| name |\n| a |',
        'And the transformation "pivot" / And a sample of 1 row / Then the result should be:\n| name |\n| 1 |',
    ]
    scenarios = (scenario(n, 'Given the data "d"', *each.split(" / ")) for n, each in enumerate(cases))
    project.command("Feature: F\n" + "".join(scenarios))
    project.mlbehave("record").is_(0)
    ran = project.behave(SKEW="1")
    assert all("SECRET" in str(each["steps"]) for each in ran.scenarios.values())
    card = project.read("card.md")
    assert "SECRET" not in card
    assert r"| \[withheld\] -\> \[withheld\] |" in card  # The feature's 0 and 1 are not the labels 0 and 1.


def test_probabilities_that_do_not_sum_to_one_fail(project):
    project.data(ROWS)
    project.model(lambda rows: pd.DataFrame({"a": 0.6, "b": rows.x / 100}))
    project.judge("Then the probabilities should sum to 1").is_("failed", "89 of 90 rows")
