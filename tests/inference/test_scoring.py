"""The seam between rows and models: batches, columns in use, and nothing done twice."""

import io

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlbehave import Model, model_format
from mlbehave.inference.cache import PredictionCache
from mlbehave.models import formats
from mlbehave.reporting import console

STEADY = "Then the prediction should not change"


@pytest.fixture
def batches(project, asked_once):
    seen = []

    def model(rows):
        seen.append(rows.copy())
        return rows.x + (rows.plan == "a")

    project.data(pd.DataFrame({"x": range(90), "plan": ["a", "b", "c"] * 30, "spare": 0}))
    project.model(model, inputs=["x", "plan"])
    return seen


def test_batches_hold_only_the_inputs(project, batches):
    project.configure(batch_size=40)
    project.judge("Then the prediction should be above 0").is_("passed")
    assert [batch.shape for batch in batches] == [(40, 2), (40, 2), (10, 2)]


def test_only_the_columns_in_use_are_read_and_once(project, batches, monkeypatch):
    read, original = [], pq.ParquetFile.read
    monkeypatch.setattr(pq.ParquetFile, "read", lambda file, names, **how: read.extend(names) or original(file, names))
    for _ in range(2):
        project.judge(f'When "x" is increased by 1 / {STEADY}').is_("failed")
    assert sorted(read) == ["plan", "x"]


def test_the_same_rows_are_never_scored_twice(project, batches):
    for steps in [
        'Given only rows where "x" is below 10 / When "x" is increased by 0.5',
        'When "x" is increased by 0.5',
        'When "x" is increased by 0.5 / And "spare" is increased by 1',
        'When "spare" rises from 1 to 9',
        'When "plan" is set to "a"',
        'Given a sample of 20 rows / When "plan" takes every other value',
        'When "plan" takes every other value / And "spare" rises from 1 to 3',
        'When "plan" is changed from "b" to "c"',
    ]:
        assert project.judge(f"{steps} / {STEADY} / And the prediction should be above -1").verdict != "error"
    scored = pd.concat(batches)
    assert len(scored) == 90 * 4
    assert not scored.duplicated().any()


def test_the_variants_of_a_few_rows_share_a_batch(project, batches):
    project.judge(f'Given only rows where "x" is below 2 / When "x" takes every other value / {STEADY}').is_("failed")
    assert sorted(map(len, batches)) == [2, 2 * 89]


def test_an_adapter_is_loaded_once_and_may_take_categories(project, batches, monkeypatch):
    monkeypatch.setattr(formats, "FORMATS", dict(formats.FORMATS))
    loads = []

    class Codes(Model):
        inputs, takes_categories = ("plan",), True

        def predict(self, rows):
            return np.full(len(rows), isinstance(rows.plan.dtype, pd.CategoricalDtype))

    model_format(".codes")(lambda path: loads.append(path) or Codes())
    project.write("a.codes", "")
    project.configure(models={"a": {"path": "a.codes"}, "b": {"path": "./a.codes"}})
    for name in "aba":
        project.judge(f'Given the model "{name}" / When "plan" is shuffled / Then the prediction should be true').is_(
            "passed"
        )
    assert len(loads) == 1


def test_a_function_gets_plain_text(project, batches):
    project.judge(f'When "plan" is set to the new value "z" / {STEADY}')
    assert all(not isinstance(batch.plan.dtype, pd.CategoricalDtype) for batch in batches)


@given(
    st.lists(st.tuples(st.integers(0, 2), st.sets(st.integers(0, 9) | st.just(500), min_size=1))),
    st.sampled_from([0, 2200, 10_000]),
)
def test_the_cache_returns_what_was_stored(requests, most_bytes):
    cache = PredictionCache(most_bytes)
    for key, rows in requests:
        cache.trim()
        positions = np.array(sorted(rows))
        if len(new := positions[cache.lacks(key, positions)]):
            cache.add(key, new, new * 10.0 + key, 501)
        assert cache.get(key, positions).tolist() == (positions * 10.0 + key).tolist()


def test_few_predictions_under_changes_outlast_their_scenario(monkeypatch):
    monkeypatch.setattr("mlbehave.inference.cache.MOST_BYTES_BETWEEN_SCENARIOS", 12_000)
    cache = PredictionCache()
    for key in "first", "a", "b":
        cache.add(key, np.arange(1000), np.zeros(1000), 1000)
    cache.end_scenario({"first"})
    assert [key in cache for key in ("first", "a", "b")] == [True, False, True]


def test_the_cache_evicts_the_least_used():
    cache, rows = PredictionCache(most_bytes=2500), np.array([0])
    for key in "abc":
        cache.add(key, rows, np.zeros(1), 9)
    cache.get("a", rows)
    cache.trim()
    assert [cache.lacks(key, rows)[0] for key in "abc"] == [False, True, False]


@pytest.mark.parametrize(("is_terminal", "patience", "shown"), [(True, 0, True), (True, 999, False), (False, 0, False)])
def test_the_progress_bar(monkeypatch, is_terminal, patience, shown):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(console, "PATIENCE_SECONDS", patience)
    bar = console.ProgressBar(stream)
    bar(50, 200)
    bar.clear()
    assert ("25%" in stream.getvalue()) == shown
