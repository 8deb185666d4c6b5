"""`rises` on a model that has no splits to go by."""

import numpy as np
import pandas as pd
import pytest

from mlbehave.inference import curves
from mlbehave.models.functions import FunctionModel

FALLS = 'When "x" rises through its whole range / Then the prediction should not decrease'
random = np.random.default_rng(0)


@pytest.mark.parametrize(("count", "says"), [(150, "every value that the data has"), (3000, "were tried on 20 rows")])
def test_a_dip_at_one_of_the_datas_values(project, count, says):
    rows = pd.DataFrame({"x": random.random(count)})
    dip = np.sort(rows.x)[count // 3]
    project.data(rows)
    project.model(lambda rows: rows.x - 5 * (rows.x == dip))
    assert project.judge(FALLS).is_("failed", says, "is not seen").broken == (count, count)


def test_the_worst_step_is_refined(project):
    """The even steps see only the edge of this dip."""
    project.data(pd.DataFrame({"x": [0, 49.0, 0.5], "depth": [1, 5, 2]}))
    project.model(lambda rows: -rows.depth * np.exp(-(((rows.x - 20.4) / 0.15) ** 2)))
    assert project.judge(FALLS).is_("failed", "finer").evidence.measured["worst"] == pytest.approx(5, rel=1e-3)


def test_a_dip_that_hides_in_a_steep_rise(project):
    project.data(pd.DataFrame({"x": [0, 49.0, 0.5]}))
    project.model(lambda rows: 10.0 * (rows.x > 20.2) - 3 * rows.x.between(20.4, 20.6))
    project.judge(f"{FALLS} by more than 2").is_("failed")


def test_the_order_of_the_file_does_not_matter(project):
    rows = pd.DataFrame({"x": random.random(1500), "z": random.random(1500)})
    project.model(lambda rows: np.sin(900 * rows.x * rows.z) * rows.z)
    found = []
    for each in rows, rows[::-1]:
        project.data(each)
        found.append(project.judge(f"{FALLS} by more than 1").evidence.measured)
    assert found[0] == found[1]


def test_with_other_variants(project):
    project.data(pd.DataFrame({"x": np.arange(900) / 7, "kind": ["a", "b", "c"] * 300}))
    project.model(lambda rows: rows.x - 5 * ((rows.x == 431 / 7) & (rows.kind == "b")))
    judged = project.judge(f'When "kind" takes every other value / {FALLS.replace("When", "And")}')
    assert judged.is_("failed").broken == (600, 900)


def test_many_values_cost_little_more_than_the_even_steps(project):
    asked = []
    project.data(pd.DataFrame({"x": random.random(5000)}))
    project.model(lambda rows: asked.append(len(rows)) or rows.x**2)
    project.judge(FALLS).is_("passed")
    assert sum(asked) < 5000 * 110 + 2 * curves.EXTRA_PREDICTIONS


def test_a_slow_model_is_asked_little_and_the_evidence_says_so(project, monkeypatch):
    monkeypatch.setattr(FunctionModel, "most_rows", 500)
    asked = []
    project.data(pd.DataFrame({"x": random.random(5000)}))
    project.model(lambda rows: asked.append(len(rows)) or rows.x**2)
    judged = project.judge(f"Given a sample of 10 rows / {FALLS}")
    judged.is_("passed", "of the data's 5,000 values there were tried on 2 rows")
    assert sum(asked) < 10 * 110 + 2 * curves.EXTRA_PREDICTIONS_IF_SLOW
