"""The columns that a rule looks through: all of the data's, or the model's inputs."""

from collections.abc import Collection, Sequence

import pandas as pd

from mlbehave import words
from mlbehave.changes.rows import ChangedRows
from mlbehave.checks.hotspot import Suspect
from mlbehave.data import columns, dates
from mlbehave.errors import CannotJudge
from mlbehave.scenario.setup import Setup


def readable_columns(
    setup: Setup, rows: ChangedRows, named: Sequence[str] = (), without: Collection[str] = ()
) -> tuple[list[Suspect], list[str]]:
    """Those named, or else all but the answers, true or logged. With a note on any that cannot be read."""
    forms = setup.feed().forms if setup.live_model else {}
    answers = {*setup.answer_columns, *without}
    suspects, unreadable = [], []
    for name in map(setup.column, named) if named else sorted(set(setup.table.names) - answers):
        try:
            column = columns.at(setup.table.column(name), rows.positions)
            column = dates.as_dates(column, setup.table.day_first) if dates.holds_dates(column) else column
            suspects.append((column.rename(setup.title(name)), forms.get(name) in ("code", "text")))
        except CannotJudge:
            if named:
                raise
            unreadable.append(name)
    if not suspects:
        raise CannotJudge("There is no column to look through besides the answers.")
    note = f"Passed over, since the settings must say how to read them: {words.listed(unreadable)}."
    return suspects, [note] if unreadable else []


def model_inputs(setup: Setup) -> pd.DataFrame:
    """What the model itself gets for the scenario's rows, with text as categories."""
    setup.check_not_logged("do not tell what the model reads")
    feed, positions = setup.feed(), setup.rows.positions
    if not feed.predictor.prepare:
        held = {
            setup.title(name): columns.at(setup.table.column(name, form), positions)
            for name, form in feed.forms.items()
        }
        return pd.DataFrame({name: column.array for name, column in held.items()})
    batches = feed.batches(positions, setup.project.settings.batch_size)
    prepared = pd.concat(map(feed.predictor.prepared, batches), ignore_index=True).rename(columns=str)
    return prepared.apply(columns.as_stored) if len(prepared.columns) else prepared
