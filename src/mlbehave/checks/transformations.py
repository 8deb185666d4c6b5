"""Rules about a transformation, the function that turns rows into features: its result, and what it refuses."""

from collections.abc import Callable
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
from mlbehave.expressions.arrays import tolerance
from mlbehave.grammar.terms import Amount, StepTable
from mlbehave.grammar.tokens import number_of, unquoted
from mlbehave.project import records
from mlbehave.project.setup import Setup

MOST_ROWS = 10_000
#: What code raises by accident, as when a column is misnamed. That is no refusal of the values.
_BUGS = (KeyError, AttributeError, NameError, ImportError, IndexError, TypeError, SystemExit)
Rows = Callable[..., pd.DataFrame]


def judge_result(setup: Setup, rows: Rows, expected: StepTable | None, amount: Amount | None) -> Evidence:
    """Judge whether the transformation gives the `expected` table or, with none, the recorded one."""
    transform, given = _inputs(setup, rows)
    try:
        output = transform(given.copy())
    except (Exception, SystemExit) as error:
        if isinstance(error, _BUGS) or setup.recorded.taken is not None:
            raise CannotJudge(f"The transformation stopped on {describe_error(error)}") from error
        return Evidence(False, f"It refused these rows. {describe_error(error)}", rows_counted=len(given), layer="data")
    result = _as_table(output)
    if expected is None:
        _check_size(result, "recorded")
        now = {name: list(map(_as_recorded, column.tolist())) for name, column in result.items()}
        wanted = records.recorded_value(setup, "result", now)
        if not (isinstance(wanted, dict) and all(isinstance(each, list) for each in wanted.values())):
            raise CannotJudge("The recorded result is no table. Record it again.")
    else:
        cells = [[unquoted(cell) if cell else None for cell in row] for row in expected.rows]
        wanted = {unquoted(name): [row[n] for row in cells] for n, name in enumerate(expected.headings)}
        if len(wanted) < len(expected.headings):
            raise CannotJudge("Two columns of this table have one name. Remove one.")
    evidence = _compare(result, wanted, amount, expected is None, FeatureNames([*result, *wanted], setup.table))
    typed = setup.table.typed_columns
    is_from_data = not typed or (setup.typical and any(setup.column(name) not in typed for name in given.columns))
    for listing in evidence.listings if is_from_data else ():
        listing.column = ""  # The result may hand on any column of the data.
    evidence.layer, evidence.rows_left_out = "data", setup.left_out({})
    return evidence


def judge_refusal(setup: Setup, rows: Rows, message: str | None) -> Evidence:
    """Judge whether the transformation raises an error for each row by itself, with any `message` in it."""
    transform, given = _inputs(setup, rows)
    _check_size(given, "tried one by one")
    problems, refusals = [], []
    for place, row in enumerate(setup.rows.positions + 1):
        try:
            transform(given.iloc[[place]].reset_index(drop=True).copy())
            problems.append(f"Row {row:,} was accepted.")
        except (Exception, SystemExit) as error:
            kind, said = type(error).__name__, describe_error(error)
            if isinstance(error, _BUGS) and message != kind:
                raise CannotJudge(
                    f"The transformation stopped on {said}\nThat looks like a slip, and not like a refusal. If it is "
                    f'meant, write `refused with "{kind}"`.'
                ) from error
            if message is None or message.casefold() in f"{kind}: {error}".casefold():
                refusals.append(f"row {row:,}: {said}")
            else:
                problems.append(f"Row {row:,} was refused in other words. {said}")
    count = words.count(len(given), "row")
    summary = f"It refused {count}, each by itself." if len(given) > 1 else f"It refused {count}."
    evidence = Evidence(not problems, summary, {"rows_broken": len(problems)}, len(given), setup.left_out({}))
    evidence.layer = "data"
    if problems:
        evidence.summary, evidence.notes = f"{len(problems):,} of {count} did not get that refusal.", problems[:3]
    else:
        evidence.example = refusals[0]
    return evidence


def _check_size(table: pd.DataFrame, what: str) -> None:
    if len(table) > MOST_ROWS:
        raise CannotJudge(f"At most {MOST_ROWS:,} rows can be {what}, and these are {len(table):,}. Take a sample.")


def _inputs(setup: Setup, rows: Rows) -> tuple[Callable[[pd.DataFrame], Any], pd.DataFrame]:
    """Return the transformation and its input, with the columns that its settings list as `dates` parsed."""
    if setup.transformation is None:
        raise CannotJudge('No transformation is given. Add `Given the transformation "..."` above.')
    settings = setup.transformation.settings
    given = rows(*settings.inputs or ()).reset_index(drop=True)
    spelling = {setup.column(str(name)): name for name in given.columns}
    for name in (spelling[each] for each in map(setup.column, settings.dates) if each in spelling):
        column = given[name] if columns.is_date(given[name]) else given[name].astype("string").astype("category")
        given[name] = dates.as_dates(column, setup.table.day_first, instants=True)
    return setup.transformation.make, given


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


def _as_recorded(value: Any) -> Any:
    """Return a cell as it is stored in JSON."""
    if _is_missing(value):
        return None
    if isinstance(value, float) and np.isfinite(value):
        return records.rounded(value)
    return value if isinstance(value, bool | int | str) else str(value)


def _compare(
    table: pd.DataFrame, wanted: dict[str, list[Any]], amount: Amount | None, is_whole: bool, titles: FeatureNames
) -> Evidence:
    """Compare a table with the wanted one, row by row. Unless `is_whole`, `wanted` may leave columns out."""
    known, count, wanted_count = list(table.columns), len(table), len(next(iter(wanted.values()), ()))
    if is_whole and known != list(wanted):
        return Evidence(False, f"Its columns are {titles.listed(known)}, and were {titles.listed(wanted)}.")
    source, matches = sensitive.ANY_COLUMN if titles.hold_values else None, {}
    for name in wanted:
        # A single column needs no name.
        matches[name] = known[0] if len(known) == len(wanted) == 1 else names.Index(known, source).match(name)
        if matches[name] is None:
            raise names.unknown("The result has no column", name, known, source=source)
    rows = words.count(count, "row")
    if count != wanted_count:
        return Evidence(False, f"It has {rows}, and should have {wanted_count:,}.", rows_counted=count)
    wrong = sorted(
        (row + 1, titles.plain(name), words.quoted(expected), words.quoted(value))
        for name, cells in wanted.items()
        for row, (value, expected) in enumerate(zip(table[matches[name]].tolist(), cells, strict=True))
        if not _fits(value, expected, amount)
    )
    broken = len({each[0] for each in wrong})
    summary = f"It is as it should be in {rows} of {titles.listed(matches.values())}."
    evidence = Evidence(not wrong, summary, {"rows_broken": broken}, count)
    if wrong:
        evidence.summary = f"It differs in {broken:,} of {rows}."
        lines = [[f"{row:,}", *rest] for row, *rest in wrong]
        evidence.listings = [Listing.of("cells", ["row", "column", "should be", "is"], lines)]
    if unchecked := [name for name in known if name not in matches.values()]:
        evidence.notes = [f"Not compared: {titles.listed(unchecked)}."]
    return evidence


def _is_missing(value: Any) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def _fits(value: Any, expected: Any, amount: Amount | None) -> bool:
    """Say whether a value of the result is what a typed or recorded cell says."""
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
    if isinstance(value, int):  # A float could lose its last digits.
        return bool(abs(value - expected) <= allowed)
    return bool(abs(float(value) - expected) <= allowed or records.agree(float(value), expected, amount is not None))
