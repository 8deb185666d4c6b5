"""The columns that a rule looks through. One that cannot be searched is an error, and is never passed over."""

from collections.abc import Collection, Sequence

import pandas as pd

from mlbehave import words
from mlbehave.assertions.details import Suspect
from mlbehave.data import columns, dates, numbers
from mlbehave.errors import CannotJudge
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.setup import Setup


def searchable_columns(
    setup: Setup, rows: ChangedRows, way_out: str, named: Sequence[str] = (), without: Collection[str] = ()
) -> list[Suspect]:
    """Those named, or else all but the answers, true or logged. `way_out` says how to do without a column."""
    forms = setup.model_inputs().forms if setup.live_model else {}
    answers = {*setup.answer_columns, *without}
    suspects = []
    for name in dict.fromkeys(map(setup.column, named)) if named else sorted(set(setup.table.names) - answers):
        try:
            column = searchable(columns.at(setup.table.column(name), rows.positions), setup.table.day_first)
        except CannotJudge as error:
            raise CannotJudge(f"{words.quoted(setup.title(name))} cannot be searched. {error} {way_out}") from error
        suspects.append((column.rename(setup.title(name)), forms.get(name) in ("code", "text")))
    if not suspects:
        raise CannotJudge("There is no column to look through besides the answers.")
    return suspects


def searchable(column: pd.Series, day_first: bool | None) -> pd.Series:
    """As numbers, dates, flags or text. A duration is its seconds."""
    if dates.holds_dates(column):
        return dates.as_dates(column, day_first)
    if column.dtype.kind == "m":
        return pd.Series(column.dt.total_seconds())
    if numbers.kind_of(column) == "other things":
        places, values = columns.ranks(column)
        return columns.text_column(places, values.map(str), column)
    return column
