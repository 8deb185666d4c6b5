"""From a value typed in a step to the value that a column holds."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mlbehave import names, words
from mlbehave.data import columns, dates, numbers
from mlbehave.errors import CannotJudge
from mlbehave.language.terms import Value
from mlbehave.language.tokens import number_of, tokenise


def category(column: pd.Series, value: Value) -> Any | None:
    """The category of a text column that `value` names, if any."""
    known = column.cat.categories
    return (
        value if isinstance(value, str) and value in known else names.Index(known.tolist(), column.name).spelling(value)
    )


def unknown_category(column: pd.Series, value: Value, way_out: str = "") -> CannotJudge:
    problem = f"The column {words.quoted(column.name)} never holds"
    return names.unknown(problem, value, sorted(column.cat.categories), way_out, column.name)


def number(column: pd.Series, value: Value) -> float:
    tokens = tokenise(str(value))
    if isinstance(value, str) and [token.kind for token in tokens] == ["number"]:
        return number_of(tokens[0].value)
    if str(value).lower() in ("true", "false"):
        return int(bool(names.truth(value)))
    if isinstance(value, str):
        raise _wrong_kind(column, value)
    return value


def held(column: pd.Series, value: Value, way_out: str = "") -> Any:
    """`value` in the column's own type. A text must be one of its categories."""
    if columns.is_number(column):
        return number(column, value)
    if columns.is_date(column):
        return dates.date_of(value, column)
    if columns.is_text(column):
        if (known := category(column, value)) is None:
            raise unknown_category(column, value, way_out)
        return known
    if columns.is_flag(column) and names.truth(value) is not None:
        return names.truth(value)
    raise _wrong_kind(column, value)


def unnamed(column: pd.Series, value: Value, label_names: Mapping[str, Value]) -> Value:
    """The label that `value` is the name of, unless the column holds the name itself."""
    label = names.look_up(value, label_names) if isinstance(value, str) else None
    return value if label is None or (columns.is_text(column) and category(column, value) is not None) else label


def _wrong_kind(column: pd.Series, value: Value) -> CannotJudge:
    return CannotJudge(
        f"The column {words.quoted(column.name)} holds {numbers.kind_of(column)}, "
        f"so it cannot hold {words.quoted(value)}."
    )
