"""Malformed requests: a valid row with one input left out, null, of the wrong type or extreme."""

from collections.abc import Iterator, Mapping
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
    """Which kinds of fault to try, and in which `columns`. With none named, every input gets them."""

    kinds: tuple[Fault, ...]
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class MalformedRequest:
    """One malformed request."""

    fault: Fault
    #: What stood in the input's place, in words.
    value: str
    row: pd.DataFrame


def malformed_requests(row: pd.DataFrame, name: Any, kinds: tuple[Fault, ...]) -> Iterator[MalformedRequest]:
    """Yield the malformed versions of a valid one-row frame, with each kind of fault in the input `name`."""
    for kind in kinds:
        if kind == "absent":
            yield MalformedRequest(kind, "", row.drop(columns=name))
            continue
        for value, cell in _bad_values(row[name], kind).items():
            changed = row.copy()
            changed[name] = pd.Series([cell], row.index, dtype=object if isinstance(cell, list) else None)
            yield MalformedRequest(kind, value, changed)


def _bad_values(column: pd.Series, kind: Fault) -> Mapping[str, Any]:
    """Return the bad values of this kind for a column, by their description."""
    first = column.iloc[0]
    is_text = isinstance(first, str) or columns.is_text(column)
    if kind == "null":
        return {"": np.nan if columns.is_number(column) else None}
    if kind == "of the wrong type":
        return {**({"12345.6": 12345.6} if is_text else {'"abc"': "abc"}), "a list": [1, 2]}
    if columns.is_number(column):
        return _EXTREME_NUMBERS if column.dtype.kind == "f" else _EXTREME_WHOLE
    if dates.looks_like_date(first) and first[:4].isdigit():
        return {description: str(day)[:10] + first[10:] for description, day in _EXTREME_DATES.items()}
    return _EXTREME_TEXTS if is_text else _EXTREME_DATES if columns.is_date(column) else {}
