"""Finding several answers for each row in a service's reply: named outputs, or the labels of a multi-label model."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import Refused
from mlbehave.models.service_replies import (
    as_labels,
    as_table,
    expected_order,
    field_of,
    is_by_index,
    only_field,
    values_in,
)
from mlbehave.settings import ModelSettings


def outputs_in(reply: Any, field: str | None, outputs: Sequence[str], count: int, is_one_row: bool) -> list[Any]:
    """Return a list of each row's outputs. They are fields of the reply, or else the items of a row's list in order."""
    found = reply if field is None else field_of(reply, field)
    if field is None and isinstance(found, dict) and not any(_has(found, name) for name in outputs):
        found = only_field(found)
    if any(_has(found, name) for name in outputs):
        columns = [values_in(found, name, count, is_one_row) for name in outputs]
        return [list(map(_single, row)) for row in zip(*columns, strict=True)]
    table = as_table(values_in(found, "", count, is_one_row))
    if not is_by_index(table):
        raise CannotJudge(
            f"Its reply holds ‹{words.listed(table.columns)}›, and none of the `outputs` in its settings."
        )
    if table.shape[1] != len(outputs):
        given = words.count(table.shape[1], "value")
        raise CannotJudge(f"It gives {given} a row, but its settings have {words.count(len(outputs), 'output')}.")
    return [list(map(_single, row)) for row in table.to_numpy(object).tolist()]


def _has(value: Any, field: str) -> bool:
    """Tell whether an object has this field, judging a list by its first item."""
    with suppress(CannotJudge):
        first = value[0] if isinstance(value, list) and value else value
        if isinstance(first, dict):
            field_of(first, field)
            return True
    return False


def _single(value: Any) -> Any:
    """A tensor of one column has a list of one value for each row."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if isinstance(value, list | dict):
        raise CannotJudge("One of its `outputs` holds several values a row. Each must be a number or a text.")
    return value


def with_flags_for_names(values: list[Any], settings: ModelSettings) -> list[Any]:
    """Where each row lists the names of its labels, return true or false for every label instead."""
    lists = [[row] if isinstance(row, str) else row for row in values]
    if not all(isinstance(row, list) and all(isinstance(name, str) for name in row) for row in lists):
        return values
    labels, given = expected_order(None, settings), list(dict.fromkeys(name for row in lists for name in row))
    label_of = dict(zip(given, as_labels(given, settings), strict=True))
    if unknown := [name for name, label in label_of.items() if label not in labels]:
        raise Refused(f"It gave ‹{words.plain(unknown[0])}›, which is none of the `labels` in its settings.")
    return [[label in found for label in labels] for found in ({label_of[name] for name in row} for row in lists)]


def label_table(table: pd.DataFrame, settings: ModelSettings, may_decide: bool) -> pd.DataFrame:
    """Return a column for each label. With `may_decide`, flags and whole numbers are decisions, not probabilities."""
    kinds = {kind.kind for kind in table.dtypes}
    is_decided = may_decide and kinds <= set("biu") and np.isin(table.to_numpy(), (0, 1)).all()
    if not kinds or not (is_decided or kinds <= set("iuf")):
        raise Refused(f"It must give a probability{', or true or false,' * may_decide} for each label.")
    keys = table.columns.tolist()
    labels = expected_order(len(keys), settings) if is_by_index(table) else as_labels(keys, settings)
    return table.astype(bool if is_decided else float).set_axis(labels, axis=1)
