"""Rules about a function that turns rows into other columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.assertions.evidence import Evidence
from mlbehave.checks.tables import as_recorded, compare_tables
from mlbehave.data import columns, dates
from mlbehave.data.columnar import with_named_index
from mlbehave.data.feature_names import FeatureNames
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.grammar.terms import Amount, StepTable
from mlbehave.grammar.tokens import unquoted
from mlbehave.project.setup import Setup
from mlbehave.rules.recorded import recorded_or_taken

MOST_ROWS = 10_000
# What code raises by accident, as when a column is misnamed. That is no refusal of the values.
_SLIPS = (KeyError, AttributeError, NameError, ImportError, IndexError, TypeError, SystemExit)
Rows = Callable[..., pd.DataFrame]


def judge_result(setup: Setup, rows: Rows, expected: StepTable | None, amount: Amount | None) -> Evidence:
    """With no `expected` table, against the recorded one."""
    given = _inputs(setup, rows)
    try:
        result = _as_table(_transform(setup, given))
    except _Raised as error:
        if isinstance(error.__cause__, _SLIPS) or setup.ledger.taken is not None:
            raise CannotJudge(f"The transformation stopped on {error}") from error.__cause__
        return Evidence(False, f"It refused these rows. {error}", rows_counted=len(given), layer="data")
    if expected is None:
        _check_size(result, "recorded")
        wanted = recorded_or_taken(setup, "result", as_recorded(result))
        if not (isinstance(wanted, dict) and all(isinstance(each, list) for each in wanted.values())):
            raise CannotJudge("The recorded result is no table. Record it again.")
    else:
        cells = [[unquoted(cell) if cell else None for cell in row] for row in expected.rows]
        wanted = {unquoted(name): [row[n] for row in cells] for n, name in enumerate(expected.headings)}
        if len(wanted) < len(expected.headings):
            raise CannotJudge("Two columns of this table have one name. Remove one.")
    evidence = compare_tables(result, wanted, amount, expected is None, FeatureNames([*result, *wanted], setup.table))
    typed = setup.table.typed_columns
    is_from_data = not typed or (setup.typical and any(setup.column(name) not in typed for name in given.columns))
    for listing in evidence.listings if is_from_data else ():
        listing.column = ""  # The result may hand on any column of the data.
    evidence.layer, evidence.rows_left_out = "data", setup.left_out({})
    return evidence


def judge_refusal(setup: Setup, rows: Rows, message: str | None) -> Evidence:
    """Each row is tried alone, or one bad row would cover for the rest."""
    given, taken, refusals = _inputs(setup, rows), [], []
    _check_size(given, "tried one by one")
    for place, row in enumerate(setup.rows.positions + 1):
        try:
            _transform(setup, given.iloc[[place]].reset_index(drop=True))
            taken.append(f"Row {row:,} was accepted.")
        except _Raised as error:
            said = f"{type(error.__cause__).__name__}: {error.__cause__}"
            is_slip = isinstance(error.__cause__, _SLIPS) and message != type(error.__cause__).__name__
            if message is not None and message.casefold() in said.casefold() and not is_slip:
                refusals.append(error)
            elif is_slip:
                raise CannotJudge(
                    f"The transformation stopped on {error}\nThat looks like a slip, and not like a refusal. If it is "
                    f'meant, write `refused with "{type(error.__cause__).__name__}"`.'
                ) from error.__cause__
            elif message is None:
                refusals.append(error)
            else:
                taken.append(f"Row {row:,} was refused in other words. {error}")
    count = words.count(len(given), "row")
    summary = (
        f"{len(taken):,} of {count} did not get that refusal."
        if taken
        else f"It refused {count}{', each by itself' * (len(given) > 1)}."
    )
    example = f"row {setup.rows.positions[0] + 1:,}: {refusals[0]}" if not taken else None
    measured, left_out = {"rows_broken": len(taken)}, setup.left_out({})
    return Evidence(not taken, summary, measured, len(given), left_out, example, taken[:3], layer="data")


class _Raised(Exception):
    """The transformation did."""


def _check_size(table: pd.DataFrame, what: str) -> None:
    if len(table) > MOST_ROWS:
        raise CannotJudge(f"At most {MOST_ROWS:,} rows can be {what}, and these are {len(table):,}. Take a sample.")


def _inputs(setup: Setup, rows: Rows) -> pd.DataFrame:
    if setup.transformation is None:
        raise CannotJudge('No transformation is given. Add `Given the transformation "..."` above.')
    settings = setup.transformation.settings
    given = rows(*settings.inputs or ()).reset_index(drop=True)
    spelling = {setup.column(str(name)): name for name in given.columns}
    for name in (spelling[each] for each in map(setup.column, settings.dates) if each in spelling):
        column = given[name].astype("string").astype("category") if not columns.is_date(given[name]) else given[name]
        given[name] = dates.as_dates(column, setup.table.day_first, instants=True)
    return given


def _transform(setup: Setup, rows: pd.DataFrame) -> Any:
    assert setup.transformation is not None
    try:
        return setup.transformation.make(rows.copy())
    except (Exception, SystemExit) as error:
        raise _Raised(in_a_line(error)) from error


def _as_table(result: Any) -> pd.DataFrame:
    result = result.toarray() if hasattr(result, "toarray") else result
    if not isinstance(result, dict) and np.ndim(result) not in (1, 2):
        raise CannotJudge(f"The transformation must give a table or a column, but gave a {type(result).__name__}.")
    if np.ndim(result) == 1:
        result = pd.Series(result)
        result = result.to_frame("result" if result.name is None else result.name)
    table = with_named_index(pd.DataFrame(result)).reset_index(drop=True).rename(columns=str)
    if not table.columns.is_unique:
        raise CannotJudge("The transformation gave two columns with one name.")
    return table
