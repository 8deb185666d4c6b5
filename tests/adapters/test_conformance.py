"""One suite for every adapter: whatever its own library answers, or refuses to, so does mlbehave."""

import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from zoo import ROWS

from mlbehave.checks.golden import recorded
from mlbehave.project.records import path_of

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_own_answers(project, model, rows, ending="parquet", steps=""):
    """The file has its columns in another order and case, one more, and one index for every row."""
    project.model(model.path, **model.settings)
    shuffled = rows.assign(own=model.predict(rows), extra="x").iloc[:, ::-1].rename(columns=str.upper)
    project.data(shuffled.set_axis([0] * len(rows)), ending=ending)
    scenario = project.judge(f'{steps}Then the prediction should match "own"').is_("passed").scenario
    if model.probabilities:
        ours = np.column_stack([scenario.probabilities(str(label)) for label in model.labels])
        assert ours == pytest.approx(model.probabilities(rows)[scenario.setup.rows.positions], abs=model.near)


@pytest.mark.parametrize(("ending", "batch_size"), [("parquet", 1000), ("csv", 50)])
def test_in_any_batch(project, model, ending, batch_size):
    project.configure(batch_size=batch_size)
    assert_own_answers(project, model, ROWS, ending)


def test_a_row_alone(project, model):
    """Its file knows of no other category."""
    for row in 0, 7, 11:
        assert_own_answers(project, model, ROWS[row : row + 1], "csv")


def test_a_change_reaches_it(project, model):
    project.model(model.path, **model.settings)
    project.data(ROWS)
    before, after = model.predict(ROWS), model.predict(ROWS.assign(a=ROWS.a * -30, b=0))
    changed = (
        ~np.isclose(before, after, rtol=4 * np.finfo(before.dtype).eps, atol=0)
        if before.dtype.kind == "f"
        else before != after
    )
    judged = project.judge(
        'When "a" is multiplied by -30 / And "b" is set to 0 / Then the prediction should not change'
    )
    assert judged.broken[0] == changed.sum() > 0


@pytest.mark.parametrize(("column", "value"), [("a", np.nan), ("plan", None), ("plan", "gold"), ("zone", 40)])
def test_missing_values_and_unseen_categories(project, model, column, value):
    rows = ROWS.assign(**{column: ROWS[column].mask(ROWS.index % 5 == 3, value)})
    try:
        is_taken = not any(pd.isna(ask(rows)).any() for ask in (model.predict, model.probabilities) if ask)
    except Exception:
        is_taken = False
    if is_taken and (column, value) not in model.refused:
        assert_own_answers(project, model, rows, "csv")
    else:
        project.model(model.path, **model.settings)
        project.data(rows, ending="csv")
        named = "a missing value" if pd.isna(value) else str(value)
        project.judge("Then the prediction should not be missing").is_("error", named, f'in "{column}", as in row 4')


def test_a_malformed_request_never_breaks_the_adapter(project, model):
    """Some models give NaN or infinity for a missing value or an extreme, which is theirs to answer for."""
    project.model(model.path, **model.settings)
    project.data(ROWS)
    faults = "When each input in turn is absent, null, of the wrong type or extreme"
    evidence = project.judge(f"{faults} / Then the model should answer or refuse cleanly").evidence
    assert evidence.measured["refused"] > 0
    assert [line for each in evidence.listings for line in each.lines if "NaN" not in line[-1]] == []


def test_it_matches_its_own_golden_set(project, model):
    project.model(model.path, **model.settings)
    project.data(ROWS, ending="csv")
    project.configure(golden_sets={"g": {"model": "m", "data": "d"}})
    loaded = project.judge("Then there should be at least 1 row").scenario.setup.project
    recorded(loaded, settings := loaded.settings.golden_sets["g"]).write(path_of(settings, loaded.settings))
    project.judge('Then the predictions should match the golden set "g"').is_("passed")


def test_it_survives_the_way_to_a_worker(project, model):
    project.model(model.path, **model.settings)
    project.data(ROWS)
    inputs = project.judge("Then there should be one prediction for each row").scenario.setup.model.inputs
    batch, there = inputs.batch(np.arange(len(ROWS)), {}), pickle.loads(cloudpickle.dumps(inputs.predictor))
    assert there.predict_batch(batch, "predict").equals(inputs.predictor.predict_batch(batch, "predict"))
