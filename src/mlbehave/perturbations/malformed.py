"""Requests with one input spoiled."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from mlbehave.data import columns, dates

Fault = Literal["absent", "null", "of the wrong type", "extreme"]
_EXTREME_NUMBERS = {"1e308": 1e308, "-1e308": -1e308, "1e30": 1e30, "-1e30": -1e30, "0": 0.0}
_EXTREME_WHOLE = {"the greatest 64-bit number": 2**63 - 1, "the least 64-bit number": -(2**63), "0": 0}
_EXTREME_TEXTS = {"an empty text": "", "100,000 letters": "x" * 100_000, "rare letters": "ß\u202e漢😀\u0000"}
_EXTREME_DATES = {"the year 1": np.datetime64("0001-01-01", "s"), "the year 9999": np.datetime64("9999-12-31", "s")}


@dataclass(frozen=True)
class Faults:
    """With no `columns`, every input gets them."""

    kinds: tuple[Fault, ...]
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Spoiled:
    fault: Fault
    #: What stood in the input's place, in words.
    value: str
    row: pd.DataFrame


def spoiled(row: pd.DataFrame, name: Any, kinds: tuple[Fault, ...]) -> Iterator[Spoiled]:
    """`row` is a table of one row, which the model answers."""
    column = row[name]
    for kind in kinds:
        if kind == "absent":
            yield Spoiled(kind, "", row.drop(columns=name))
        for value, cells in _values(column, kind).items():
            changed = row.copy()
            changed[name] = pd.Series(cells, row.index, dtype=object if isinstance(cells[0], list) else None)
            yield Spoiled(kind, value, changed)


def _values(column: pd.Series, kind: Fault) -> dict[str, list[Any]]:
    is_text = isinstance(column.iloc[0], str) or columns.is_text(column)
    found: dict[str, Any] = {}
    if kind == "null":
        found = {"": np.nan if columns.is_number(column) else None}
    elif kind == "of the wrong type":
        found = {**({"12345.6": 12345.6} if is_text else {'"abc"': "abc"}), "a list": [1, 2]}
    elif kind == "extreme" and columns.is_number(column):
        found = {**(_EXTREME_NUMBERS if column.dtype.kind == "f" else _EXTREME_WHOLE)}
    elif kind == "extreme" and is_text and dates.looks_like_date(first := column.iloc[0]) and first[:4].isdigit():
        found = {said: str(day)[:10] + first[10:] for said, day in _EXTREME_DATES.items()}
    elif kind == "extreme" and (is_text or columns.is_date(column)):
        found = {**(_EXTREME_TEXTS if is_text else _EXTREME_DATES)}
    return {value: [cell] for value, cell in found.items()}
