"""Rules about a function that turns rows into other columns."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.assertions.evidence import Evidence, Listing
from mlbehave.data import columns, dates
from mlbehave.data.columnar import with_named_index
from mlbehave.data.feature_names import FeatureNames
from mlbehave.errors import CannotJudge, describe_error
from mlbehave.expressions.comparing import tolerance
from mlbehave.grammar.parser import number_of, unquoted
from mlbehave.grammar.terms import Amount, StepTable
from mlbehave.project import records
from mlbehave.project.setup import Setup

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
        if isinstance(error.__cause__, _SLIPS) or setup.recorded.taken is not None:
            raise CannotJudge(f"The transformation stopped on {error}") from error.__cause__
        return Evidence(False, f"It refused these rows. {error}", rows_counted=len(given), layer="data")
    if expected is None:
        _check_size(result, "recorded")
        wanted = records.recorded_value(setup, "result", as_recorded(result))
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
        raise _Raised(describe_error(error)) from error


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


def as_recorded(table: pd.DataFrame) -> dict[str, list[Any]]:
    def cell(value: Any) -> Any:
        if _is_missing(value):
            return None
        if isinstance(value, float) and np.isfinite(value):
            return records.rounded(value)
        return value if isinstance(value, bool | int | str) else str(value)

    return {str(name): list(map(cell, column.tolist())) for name, column in table.items()}


def compare_tables(
    table: pd.DataFrame,
    wanted: Mapping[str, Sequence[Any]],
    amount: Amount | None,
    is_whole: bool,
    titles: FeatureNames,
) -> Evidence:
    """Rows go by their order. Unless `is_whole`, `wanted` may leave columns out."""
    count, wanted_count = len(table), len(next(iter(wanted.values()), ()))
    if is_whole and list(table.columns) != list(wanted):
        now, then = titles.listed(table.columns), titles.listed(wanted)
        return Evidence(False, f"Its columns are {now}, and were {then}.")
    partners = {name: _partner(name, list(table.columns), len(wanted), titles) for name in wanted}
    if count != wanted_count:
        return Evidence(
            False, f"It has {words.count(count, 'row')}, and should have {wanted_count:,}.", rows_counted=count
        )
    wrong = sorted(
        (row + 1, titles.plain(name), words.quoted(expected), words.quoted(value))
        for name, cells in wanted.items()
        for row, (value, expected) in enumerate(zip(table[partners[name]].tolist(), cells, strict=True))
        if not _fits(value, expected, amount)
    )
    broken, rows = len({each[0] for each in wrong}), words.count(count, "row")
    summary = f"It is as it should be in {rows} of {titles.listed(partners.values())}."
    evidence = Evidence(
        not wrong, f"It differs in {broken:,} of {rows}." if wrong else summary, {"rows_broken": broken}, count
    )
    if wrong:
        lines = [[f"{row:,}", *rest] for row, *rest in wrong]
        evidence.listings = [Listing.of("cells", ["row", "column", "should be", "is"], lines)]
    if unchecked := [name for name in table.columns if name not in partners.values()]:
        evidence.notes = [f"Not compared: {titles.listed(unchecked)}."]
    return evidence


def _partner(name: str, known: list[str], wanted: int, titles: FeatureNames) -> str:
    """A single column needs no name."""
    source = sensitive.ANY_COLUMN if titles.hold_values else None
    found = known[0] if len(known) == wanted == 1 else names.Index(known, source).match(name)
    if found is None:
        raise names.unknown("The result has no column", name, known, source=source)
    return str(found)


def _is_missing(value: Any) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def _fits(value: Any, expected: Any, amount: Amount | None) -> bool:
    if expected is None or _is_missing(value):
        return expected in (None, "") and (_is_missing(value) or value == "")
    with suppress(CannotJudge, ValueError, TypeError, ArithmeticError):
        if isinstance(value, bool | np.bool_):
            return names.as_bool(expected) == value
        if isinstance(value, Real | Decimal):
            return _is_near(value, _number(expected), amount)
        if isinstance(value, timedelta):
            return bool(pd.Timedelta(expected) == value) and not isinstance(names.value_key(expected), int | float)
        if isinstance(value, date):
            like = pd.Series([pd.Timestamp(value)])
            return bool(dates.date_of(expected, like) == like[0])
    return isinstance(expected, str) and str(value) == expected


def _number(cell: Any) -> float:
    text = str(cell).strip()
    return float(text) if "inf" in text.lower() else number_of(text.removesuffix("%"), hundredths=text.endswith("%"))


def _is_near(value: Any, expected: float, amount: Amount | None) -> bool:
    if value == expected or not np.isfinite(expected):
        return bool(value == expected)
    allowed = tolerance(amount, expected)
    if isinstance(value, int):
        return bool(abs(value - expected) <= allowed)
    return bool(abs(float(value) - expected) <= allowed or records.agree(float(value), expected, amount is not None))
