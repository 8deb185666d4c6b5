"""Noticing a service that hands out its answers to the wrong rows."""

import numpy as np
import pandas as pd

from mlbehave.data.columns import Positions

ROWS_OF_EACH_REQUEST, LEAST_ROWS, MOST_LABELS = 2, 24, 8


def to_ask_again(answers: pd.Series | pd.DataFrame, rows_a_request: int) -> Positions:
    """Some rows of each request, and some with each answer, since a mix-up hides among rows that share one.

    Their number is odd: two rows the wrong way round would look right if asked again the other way round.
    """
    random, count = np.random.default_rng(0), len(answers)
    starts = np.arange(0, count, rows_a_request)
    starts = np.repeat(starts, min(ROWS_OF_EACH_REQUEST, max(1, rows_a_request // 50)))
    first = pd.DataFrame(answers).iloc[:, 0]
    codes = pd.factorize(first.astype(str) if first.dtype == object else first, use_na_sentinel=False)[0]
    rarest = np.argsort(np.bincount(codes), kind="stable")[:MOST_LABELS]
    chosen = np.concatenate(
        [
            starts + random.integers(np.minimum(rows_a_request, count - starts)),
            random.integers(count, size=LEAST_ROWS),
            *(random.choice(np.flatnonzero(codes == code), 2) for code in rarest),
        ]
    )
    return random.permutation(np.r_[chosen, chosen[: 1 - len(chosen) % 2]])


def agree(first: pd.Series | pd.DataFrame, second: pd.Series | pd.DataFrame) -> bool:
    """Loosely, since float32 sums differ with the size of a batch."""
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
