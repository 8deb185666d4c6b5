"""All that a model shows of some rows: for recording a golden set, and for holding another model to one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data import columns, numbers
from mlbehave.data.columnar import HeldTable
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Subject
from mlbehave.models import answers
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.golden import Golden, Origin
from mlbehave.project.project import Project
from mlbehave.project.readings import answers_of, read
from mlbehave.project.setup import RowFilter, Setup
from mlbehave.settings import GoldenSettings


def probabilities_of(setup: Setup, rows: ChangedRows) -> pd.DataFrame:
    """A column for each label's name, or none."""
    first = answers_of(setup, False, rows, probabilities=True)[0]
    return pd.DataFrame(first, columns=setup.predictor().labels().names) if first.ndim == 2 else pd.DataFrame()


def features_of(setup: Setup, rows: ChangedRows) -> pd.DataFrame | None:
    """What a service says that it made of the rows, or what a local model's `prepare` did."""
    feed, found = setup.model_inputs(), []
    predictor, shows = feed.predictor, feed.predictor.model.features
    if predictor.settings.url and not shows:  # Its `prepare` runs on this side, and says nothing of the server's work.
        return None
    batches = feed.batches(rows.positions, setup.project.settings.batch_size) if shows or predictor.prepare else ()
    for batch in map(predictor.prepared, batches):
        with predictor.blamed():
            found.append(answers.called(shows, batch, "could not show its features") if shows else batch)
    return _plain(pd.concat(found, ignore_index=True)) if found else None


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    if not table.columns.is_unique:
        raise CannotJudge("Two of the model's features have one name, so they cannot be told apart.")
    return pd.DataFrame({str(name): columns.ordinary(column).array for name, column in table.items()})


def recorded(project: Project, settings: GoldenSettings) -> Golden:
    """It holds only the columns that the model gets, and those that the settings add."""
    model, data, size = project.model(settings.model), project.data(settings.data), settings.rows
    sample = RowFilter("", lambda setup, rows: setup.random.sample(rows, size or len(rows)))
    setup = Setup(project, model=model, data=data, filters=(sample,))
    rows, feed = setup.rows, setup.model_inputs()
    if data.images or any(each.is_image for each in feed.inputs):
        raise CannotJudge("A golden set cannot hold images.")
    kept = dict.fromkeys([*feed.forms, *map(setup.column, settings.columns)])
    if answer := setup.withheld & kept.keys():
        raise CannotJudge(f"{words.listed(answer)} holds the true answer, which is never passed to a model.")
    prediction = read(setup, Subject("prediction"), rows)
    features = features_of(setup, rows)
    hashes = {
        role: each.sha256 or None
        for (role, name), each in project.fingerprints.items()
        if name == (data.name if role == "data" else model.settings.name)
    }
    origin = Origin(
        model.settings.name,
        hashes.get("model"),
        model.settings.prepare,
        hashes.get("prepare"),
        data.name,
        hashes.get("data"),
    )
    return Golden.of(
        origin,
        rows.positions + 1,
        columns.ordinary(prediction.show(prediction.first)),
        input=pd.DataFrame({name: _raw(setup, name) for name in kept}),
        feature=_plain(feed.batch(rows.positions, {})) if features is None else features,
        probability=probabilities_of(setup, rows),
    )


def _raw(setup: Setup, name: str) -> pd.Series:
    """As it looks, unless the model takes it as text and that would lose something, as from 1.50 to 1.5."""
    table, positions = setup.table, setup.rows.positions
    column, taken = (
        columns.at(table.column(name, form), positions) for form in (None, setup.model_inputs().forms.get(name))
    )
    if columns.is_text(taken) and np.any(columns.differs(numbers.as_texts(column), taken)):
        column = taken
    return column if table.is_stored_as_category(name) else columns.ordinary(column)


class _Inputs(HeldTable):
    holds_no_answer = True


def on_the_inputs_of(setup: Setup, golden: Golden, name: str) -> Setup:
    def table() -> HeldTable:
        found = _Inputs(name, golden.part("input"))
        found.title = f"the golden set {words.quoted(name)}"
        return found

    return replace(setup, data=setup.project.once(("golden rows", name), table), cases=None)
