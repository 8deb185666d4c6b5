"""A column as the values that JSON has."""

from typing import Any

import msgspec
import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data import columns, dates
from mlbehave.models.answers import Refused


def cells_of(column: pd.Series, missing_number: object = None) -> list[Any]:
    """Return the values, with None for a missing one. A whole number that a blank cell turned into 3.0 is 3 again."""
    if column.dtype.kind == "f":
        values = column.to_numpy(float, na_value=np.nan)
        if np.isinf(values).any():
            raise Refused(f"{words.quoted(column.name)} is infinite in some row, which JSON cannot hold.")
        gaps = np.isnan(values)
        is_whole = columns.whole(values) | gaps
        if not is_whole.any():
            return list(values.tolist())
        cells = values.astype(object)
        cells[is_whole] = np.nan_to_num(values[is_whole]).astype(np.int64)
        np.putmask(cells, gaps, _boxed(missing_number))
        return list(cells.tolist())
    column = dates.in_iso(column) if columns.is_date(column) else column
    missing = _boxed(missing_number if column.dtype.kind in "iu" else None)
    return list(np.where(columns.gaps(column), missing, column.to_numpy(object)).tolist())


def _boxed(value: object) -> Any:
    """Wrap a value so that NumPy does not take it for a sequence."""
    return np.fromiter([value], object)


def encoded(request: object) -> bytes:
    return msgspec.json.encode(request, enc_hook=_plain)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
