"""Columns as an array of the type that a model declares."""

from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd


def as_tensor(columns: pd.DataFrame, dtype: npt.DTypeLike) -> npt.NDArray[Any]:
    """Cast the columns, and raise where that would invent a missing value, cut off a fraction or overflow."""
    kind = np.dtype(dtype).kind
    if kind != "f" and columns.isna().to_numpy().any():
        raise ValueError("This input takes no missing value.")
    with np.errstate(invalid="ignore"):
        values = columns.to_numpy(dtype)
    if kind in "iub" and (values != columns.to_numpy()).any():
        low, high = (0, 1) if kind == "b" else (np.iinfo(values.dtype).min, np.iinfo(values.dtype).max)
        raise ValueError(f"This input takes only whole numbers from {low:,} to {high:,}.")
    return values
