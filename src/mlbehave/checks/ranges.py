"""Ranges of a column that do not end at its deciles, found without measuring every one."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product

import numpy as np

from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.data.cuts import Cuts
from mlbehave.data.slicing import SlicedColumn, Slices

#: An end of a range is tried at so many places on each side of where it is.
PLACES_BESIDE = 4


class Ranges:
    """Every range of an ordered column that has enough rows. Only rows in `sized_by` count for that, if it is given."""

    def __init__(self, column: SlicedColumn, least_rows: int, sized_by: Mask | None) -> None:
        self.column, self._least_rows, self._sized_by = column, least_rows, sized_by

    @cached_property
    def _order(self) -> Positions:
        return np.argsort(self.column.ranks)[: np.count_nonzero(self.column.ranks < self.column.count)]

    def with_the_highest_total(self, scores: Floats, within: Cuts | None) -> Slices | None:
        """The range with the highest total of `scores`, if above 0: of all rows, or within one value of a column."""
        rows, value = self._order, np.zeros(len(self._order), np.int8)
        if within is not None:
            value = within.of_row[rows]
            # The values that too few rows have come last.
            by_value = np.argsort(value, kind="stable")[: np.count_nonzero(value < len(within.first))]
            rows, value = rows[by_value], value[by_value]
        if len(rows) < self._least_rows:
            return None
        # Rows with the same value and rank are a run, which a range holds whole.
        ranks = self.column.ranks[rows]
        edges = np.flatnonzero(np.r_[True, (ranks[1:] != ranks[:-1]) | (value[1:] != value[:-1]), True])
        ranks, value = ranks[edges[:-1]], value[edges[:-1]]
        counts = edges if self._sized_by is None else np.r_[0, self._sized_by[rows].cumsum()][edges]
        latest_start = np.searchsorted(counts, counts[1:] - self._least_rows, "right") - 1
        fits = (latest_start >= 0) & (value[latest_start] == value)
        running = np.r_[0, scores[rows].cumsum()][edges]
        # Each value's totals are put below all earlier ones, so that the lowest so far is always its own.
        lowered = value * (2 * np.ptp(running) or 1.0)
        before, after = running[:-1] - lowered, running[1:] - lowered
        totals = np.where(fits, after - np.minimum.accumulate(before)[latest_start], 0)
        if totals[end := int(totals.argmax())] <= 0:
            return None
        start = int(before[: latest_start[end] + 1].argmin())
        found = self.column.ranges(np.array([ranks[start]]), np.array([ranks[end] + 1]))
        return Slices((found,) if within is None else (found, within))


def ranges_near(column: SlicedColumn, rows: Mask, reach: int) -> Cuts:
    """Ranges whose ends are within `reach` rows of the ends that these rows have in the column."""
    ranks, below = column.ranks[rows], np.append(0, np.bincount(column.ranks)[: column.count].cumsum())
    shifts = np.linspace(-reach, reach, 2 * PLACES_BESIDE + 1)
    firsts, lasts = (_ranks_at(below, below[end] + shifts) for end in (ranks.min(), ranks.max() + 1))
    return column.ranges(*np.transpose([ends for ends in product(firsts, lasts) if ends[0] < ends[1]]))


def _ranks_at(below: Positions, rows: Floats) -> Positions:
    return np.unique(np.searchsorted(below, np.clip(rows, 0, below[-1])))


def reaches(rows: int, least_rows: int) -> Iterator[int]:
    """Halving from a decile of the rows to a small part of the least slice."""
    reach = rows // 10
    while reach > least_rows / 8:
        yield reach
        reach //= 2
