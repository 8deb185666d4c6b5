"""Noticing a service that hands out its answers to the wrong rows."""

import numpy as np
import pandas as pd

from mlbehave.data.columns import Positions


def second_order(count: int, rows_a_request: int) -> tuple[Positions, list[int]]:
    """Return a shuffled order of all rows, and where each request starts in it.

    One row goes alone and no request holds over half of them, so each row has other company than the first time.
    """
    size = min(rows_a_request, count // 2)
    return np.random.default_rng(0).permutation(count), [0, *range(1, count, size)]


def agree(first: pd.Series | pd.DataFrame, second: pd.Series | pd.DataFrame) -> bool:
    """Compare two sets of answers loosely, since float32 sums differ with the size of a batch."""
    one, other = pd.DataFrame(first), pd.DataFrame(second)
    if set(one.columns) != set(other.columns):
        return False
    for name in one.columns:
        ours, theirs = one[name].to_numpy(), other[name].to_numpy()
        if ours.dtype.kind in "iuf" and theirs.dtype.kind in "iuf":
            finite = ours[np.isfinite(ours)] if np.isfinite(ours).any() else np.zeros(1)
            size = np.abs(finite).max()
            allowed = np.minimum(1e-3 * np.abs(np.nan_to_num(ours)) + 1e-4 * size, 1e-3 * np.ptp(finite) + 1e-5 * size)
            if not np.isclose(ours, theirs, rtol=0, atol=allowed, equal_nan=True).all():
                return False
        elif list(map(str, ours)) != list(map(str, theirs)):
            return False
    return True
