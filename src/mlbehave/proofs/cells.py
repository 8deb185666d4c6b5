"""Cutting a column into cells, in each of which every split and every filter gives one answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlbehave.data.columns import Floats, Mask
from mlbehave.models.structure import Unprovable

#: A range with no more whole numbers than this is gone through value by value.
MOST_LISTED = 2000
POINTS_A_ROUND, MOST_POINTS = 4000, 1_000_000


@dataclass(frozen=True)
class Line:
    """The numbers of a range that a type can hold. Each has a rank, and neighbours differ in it by 1."""

    low: float
    high: float
    is_whole: bool
    dtype: Any = np.float64

    @property
    def is_short(self) -> bool:
        return self.is_whole and self.high - self.low < MOST_LISTED

    def ranks(self, values: Any) -> Any:
        """Return the ranks of the numbers that are nearest to these."""
        values = np.clip(np.asarray(values, float), self.low, self.high)
        if self.is_whole:
            if max(-self.low, self.high) > 2**53:
                raise Unprovable("a column's whole numbers are too large")
            return values.round().astype(np.int64)
        sizes = np.abs(values).astype(self.dtype).view(f"i{np.dtype(self.dtype).itemsize}").astype(np.int64)
        return np.where(values < 0, -sizes, sizes)

    def values(self, ranks: Any) -> Floats:
        if self.is_whole:
            return np.asarray(ranks, float)
        sizes: Floats = np.abs(ranks).astype(f"i{np.dtype(self.dtype).itemsize}").view(self.dtype).astype(float)
        return np.where(ranks < 0, -sizes, sizes)

    def around(self, ranks: Any, reach: int) -> Any:
        return np.unique(np.add.outer(ranks, np.arange(-reach, reach + 1)).clip(*self.ranks([self.low, self.high])))

    def cut(self, signature: Callable[[Floats], Floats], marks: Sequence[float], wobble: int = 0) -> Floats:
        """Return sorted numbers, so that between any two neighbours there is no other number or no other signature.

        Between two `marks`, each column of the signature must only rise or only fall. Then what is equal at two numbers
        is equal between them. Rounding may break that order among numbers that are within `wobble` ranks.
        """
        if self.is_short:
            return np.arange(self.low, self.high + 1, dtype=float)
        ranks = self.around(self.ranks([self.low, self.high, 0, *marks]), 2)
        while len(ranks) < MOST_POINTS:
            differs = changes(signature(self.values(ranks)))
            if not (is_open := differs & (ranks[:-1] + 1 < ranks[1:])).any():
                return self.values(self.around(ranks, wobble))
            # Zero is among the ranks, so no difference overflows.
            starts, widths = ranks[:-1][is_open, None], np.diff(ranks)[is_open, None]
            ways = int(np.clip(POINTS_A_ROUND // len(starts), 4, 256))
            between = starts + np.minimum(np.maximum(widths // ways, 1) * np.arange(1, ways), widths)
            is_mark = np.isin(ranks, self.around(self.ranks([0, *marks]), 2))
            ranks = np.union1d(ranks[ends_of_runs(differs) | is_mark], between)
        raise Unprovable("the model has too many splits")


def changes(signatures: Floats) -> Mask:
    """Return whether each row differs from the next."""
    return np.asarray((signatures[1:] != signatures[:-1]).any(axis=1))


def ends_of_runs(differs: Mask) -> Mask:
    """Return which rows are the first or the last of some equal ones, from whether each differs from the next."""
    return np.asarray(np.r_[True, differs] | np.r_[differs, True])
