"""Changes that put other values in a column, whatever its type."""

import hashlib
import re
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, words
from mlbehave.data import columns, conditions, dates, numbers
from mlbehave.data.columns import Mask
from mlbehave.errors import CannotJudge, NoRowLeft
from mlbehave.grammar.terms import Scalar, StepTable
from mlbehave.grammar.tokens import unquoted
from mlbehave.perturbations.rows import ChangedRows


def set_to(rows: ChangedRows, column: str, value: Scalar | None, is_new: bool = False) -> ChangedRows:
    """Set a column to one value, or to missing for None. With `is_new`, the data need not hold that category."""
    current = rows.current(column)
    if (
        isinstance(names.value_key(value), str)
        and value is not None
        and current.isna().all()
        and columns.is_number(current)
    ):
        current = numbers.as_texts(current)  # A column of empty cells has no type yet.
    converted = None if value is None else _new_value(rows, current, value, is_new)
    return rows.edited(
        column, columns.assigned(current, np.ones(len(current), bool), converted), ("set", converted), afresh=True
    )


def change_from(rows: ChangedRows, column: str, old: Scalar, new: Scalar) -> ChangedRows:
    """Keep only the rows that hold `old`, and set the column to `new` in them."""
    matches = _holds(rows, rows.current(column), old)
    changed = set_to(rows, column, new)
    if not matches.any():
        raise NoRowLeft(f"In none of these rows is {words.quoted(column)} {words.quoted(old)}, so none is altered.")
    return changed.subset(matches)


def from_and_to(table: StepTable) -> list[tuple[str, str]]:
    """Return the pairs in a step's table with the headings `from` and `to`."""
    headings = [names.normalize(heading) for heading in table.headings]
    if sorted(headings) != ["from", "to"]:
        raise CannotJudge("The table's first row must be: | from | to |")
    return [(cells[headings.index("from")], cells[headings.index("to")]) for cells in filter(any, table.rows)]


def replace(rows: ChangedRows, column: str, table: StepTable) -> ChangedRows:
    """Replace values as a step's from/to table says. An empty cell stands for a missing value."""
    current = new = rows.current(column)
    pairs: dict[Any, Any] = {}
    for old, to in from_and_to(table):
        marked_new = re.fullmatch(r"(?i)the new value\s+(.+)", to)
        converted = (
            _new_value(rows, current, unquoted(marked_new[1] if marked_new else to), bool(marked_new)) if to else None
        )
        if pairs.setdefault(_old_value(rows, current, unquoted(old)) if old else None, converted) != converted:
            raise CannotJudge(f"The table replaces {words.quoted(old)} twice. Keep one of those lines.")
        new = columns.assigned(
            new, _holds(rows, current, unquoted(old)) if old else columns.is_missing(current), converted
        )
    return rows.edited(column, new, ("replace", frozenset(pairs.items())))


def shuffle(rows: ChangedRows, column: str) -> ChangedRows:
    """Permute a column's values among the rows."""
    current, random = rows.current(column), rows.source.random
    donors = np.empty(len(current), np.intp)
    donors[random.order(f"takers {column}", rows.positions)] = random.order(f"givers {column}", rows.positions)
    return rows.edited(column, current.take(donors).set_axis(current.index), ("shuffle", _digest(rows.positions)))


def every_other_value(rows: ChangedRows, column: str) -> ChangedRows:
    """Give each row a variant for each other value that the data holds in the column."""
    known = columns.ranks(rows.source.reference_column(column))[1]
    if not len(known):
        raise CannotJudge(f"The column {words.quoted(column)} holds no value at all.")
    return rows.with_variants(column, columns.column_like(known, rows.before(column)), is_sweep=False)


def apply(rows: ChangedRows, column: str, function: Callable[[pd.Series], Any]) -> ChangedRows:
    """Apply a project's own function, which gets the column of all the scenario's rows at once."""
    current = rows.current(column)
    result = function(columns.as_plain_strings(current).copy())
    if np.ndim(result) != 1 or len(result) != len(current):
        raise CannotJudge(
            f"The change to {words.quoted(column)} must give one value for each of {len(current):,} rows."
        )
    if isinstance(result, pd.Series) and result.index.sort_values().equals(current.index):
        result = result.sort_index()
    new = columns.with_table_dtypes(pd.Series(np.asarray(result), current.index, name=column).infer_objects())
    return rows.edited(column, new, _digest(pd.util.hash_pandas_object(new).to_numpy()), afresh=True)


def _digest(content: Any) -> Hashable:
    return hashlib.sha256(content.tobytes()).digest()


def _old_value(rows: ChangedRows, column: pd.Series, value: Scalar) -> Any:
    return conditions.in_column_type(column, rows.source.spelled(str(column.name), value))


def _holds(rows: ChangedRows, column: pd.Series, value: Scalar) -> Mask:
    return np.asarray(column == _old_value(rows, column, value))


def _new_value(rows: ChangedRows, column: pd.Series, value: Scalar, is_new: bool) -> Any:
    """Convert a step's value to the column's type, and refuse a category that is unseen by mistake."""
    name = str(column.name)
    value = value if is_new and columns.is_text(column) else rows.source.spelled(name, value)
    way_out = f"To try an unseen one, write `the new value {words.quoted(value)}`."
    may_be_unseen = is_new or not rows.source.has_data_on(name)
    if not columns.is_text(column):
        converted = conditions.in_column_type(column, value)
        known = rows.source.reference_column(name)
        if rows.source.form(name) == "code" and not may_be_unseen and not (known == converted).any():
            raise conditions.unknown_category(numbers.as_texts(known), value, way_out)
        return converted
    if is_new:
        return str(value)
    if may_be_unseen or (dates.holds_dates(column) and dates.looks_like_date(value)):
        category = conditions.category(column, value)
        if category is None:
            rows.source.check_category(name, str(value))
        return str(value) if category is None else category
    return conditions.in_column_type(column, value, way_out)
