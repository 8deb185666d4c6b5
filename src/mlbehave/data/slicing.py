"""The conditions worth trying on a column, and the slices of rows that one or two of them pick."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlbehave.data import columns
from mlbehave.data.columns import Mask, Positions
from mlbehave.data.conditions import merged_lookalikes
from mlbehave.grammar.terms import Condition


@dataclass(frozen=True)
class Cuts:
    """Each row falls in one of `count` parts. Condition n holds in those from `first[n]` to before `last[n]`."""

    column: str
    of_row: npt.NDArray[np.signedinteger[Any]]
    count: int
    first: Positions
    last: Positions
    condition: Callable[[int], Condition]

    def sums(self, by_part: Any) -> Any:
        """From a sum for each part, along the first axis, to one for each condition."""
        running = np.concatenate([np.zeros_like(by_part[:1]), by_part.cumsum(axis=0)])
        return running[self.last] - running[self.first]

    def rows(self, place: int) -> columns.Mask:
        return np.asarray((self.of_row >= self.first[place]) & (self.of_row < self.last[place]))


def has_order(column: pd.Series, is_category: bool) -> bool:
    return (columns.is_number(column) and not is_category) or columns.is_date(column)


def cuts_of(column: pd.Series, is_category: bool, ranges: int, categories: int) -> Cuts | None:
    """About `ranges` steps of a quantity, or the most frequent `categories`.

    None if no condition would tell one row from another.
    """
    if has_order(column, is_category):
        cuts = _of_quantity(column, ranges)
    elif columns.is_number(column) or columns.is_text(column) or columns.is_flag(column):
        cuts = _of_category(column, categories)
    else:
        return None
    sizes = cuts.sums(np.bincount(cuts.of_row, minlength=cuts.count))
    kept, condition = np.flatnonzero((sizes > 0) & (sizes < len(column))), cuts.condition
    cuts = replace(cuts, first=cuts.first[kept], last=cuts.last[kept], condition=lambda n: condition(int(kept[n])))
    return cuts if len(kept) else None


def _of_category(column: pd.Series, most: int) -> Cuts:
    places, held = columns.ranks(merged_lookalikes(column))
    sizes = np.bincount(places + 1, minlength=len(held) + 1)  # No value comes first.
    frequent = np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))]
    parts = np.full(len(sizes), len(frequent))
    parts[frequent] = first = np.arange(len(frequent))

    def condition(place: int) -> Condition:
        return Condition("is", tuple(held[[frequent[place] - 1]].tolist())) if frequent[place] else Condition("missing")

    return Cuts(str(column.name), parts[places + 1], len(frequent) + 1, first, first + 1, condition)


def _of_quantity(column: pd.Series, ranges: int) -> Cuts:
    """The parts are: below the first edge, at it, between it and the next, and so on. No value comes last."""
    is_date = columns.is_date(column)
    values = (column.dt.tz_localize(None).dt.normalize() - _EPOCH).dt.days.to_numpy() if is_date else column.to_numpy()
    edges = _round_edges(np.sort(values[np.isfinite(values)]), ranges, is_date)
    cuts = np.array(edges, values.dtype if values.dtype.kind == "f" else float)
    below = np.searchsorted(cuts, values)
    of_row = 2 * below + (np.append(cuts, [np.nan])[below] == values)
    no_value = 2 * len(edges) + 1
    of_row[np.isnan(values)] = no_value
    low, high = np.triu_indices(len(edges) + 1, k=-1)
    first, last = np.maximum(2 * low - 1, 0), np.minimum(2 * high + 2, no_value)
    bounds: list[Any] = [(_EPOCH + pd.Timedelta(days=day)).date().isoformat() for day in edges] if is_date else edges

    def condition(place: int) -> Condition:
        if place == len(low):
            return Condition("missing")
        start, end = [None, *bounds][low[place]], [*bounds, None][high[place]]
        if start is not None and end is not None:
            return Condition("is", (start,)) if start == end else Condition("between", (start, end))
        if start is not None:
            return Condition("at least", (start,))
        return Condition("missing", negated=True) if end is None else Condition("at most", (end,))

    return Cuts(str(column.name), of_row, no_value + 1, np.r_[first, no_value], np.r_[last, no_value + 1], condition)


_EPOCH = pd.Timestamp(0)


def _round_edges(ordered: Any, ranges: int, are_whole: bool) -> list[float]:
    if not len(ordered):
        return []
    edges = ordered[np.linspace(0, len(ordered) - 1, ranges + 1).astype(int)].tolist()
    spread = (edges[-2] - edges[1]) or (edges[-1] - edges[0]) or 1
    decimals = 0 if are_whole else 2 - math.floor(math.log10(spread))
    # The greatest value is an edge where few rows have it, as with a flag that is seldom 1.
    inner = edges[1:-1] if len(set(edges)) > 2 else edges
    return sorted({round(edge, decimals) for edge in inner})


#: In a pair, a range ends at a decile, or at any value of a column that has no more than FEW_VALUES.
DECILES, FEW_VALUES = 10, 12


class SlicedColumn:
    """A column as its distinct values, in order, and each row's rank among them. A missing value ranks last."""

    def __init__(self, column: pd.Series, is_category: bool, least_rows: int) -> None:
        self.name, self.is_ordered, self._least_rows = str(column.name), has_order(column, is_category), least_rows
        if self.is_ordered:
            values = (column.dt.tz_localize(None) if columns.is_date(column) else column).to_numpy()
            held, ranks = np.unique(values, return_inverse=True)
            self._held = held[~pd.isna(held)]
        else:
            ranks, index = columns.ranks(merged_lookalikes(column))
            self._held = index.to_numpy()
        self.count = len(self._held)
        self.ranks = np.where(columns.is_missing(column), self.count, ranks).astype(np.int32)
        self._sizes = np.bincount(self.ranks, minlength=self.count + 1)

    @cached_property
    def values(self) -> Cuts:
        """Each value that enough rows have, and `missing`."""
        frequent = np.flatnonzero(self._sizes >= self._least_rows)
        part = np.full(self.count + 1, len(frequent), _smallest_type(len(frequent)))
        part[frequent] = first = np.arange(len(frequent))

        def condition(place: int) -> Condition:
            return self._condition(frequent[place], frequent[place] + 1)

        return Cuts(self.name, part[self.ranks], len(frequent) + 1, first, first + 1, condition)

    @cached_property
    def alone(self) -> list[Cuts]:
        """The values, the ranges between deciles, and ranges of every size that start at each quarter of their size."""
        if not (self.is_ordered and self.count):
            return [self.values]
        ends, step = self._sizes[:-1].cumsum(), math.ceil(self._least_rows / 4)
        (first, last), steps = ([each] for each in self._between_deciles()), 4
        while steps * step < ends[-1]:
            latest = ends[-1] - steps * step
            starts = np.append(np.arange(0, latest, steps // 4 * step), latest)
            first.append(np.searchsorted(ends, starts, "right"))
            last.append(np.searchsorted(ends, starts + steps * step) + 1)
            steps += steps // 4
        distinct = _distinct(np.concatenate(first) * (self.count + 1) + np.concatenate(last))
        return [self.values, self.ranges(*np.divmod(distinct, self.count + 1))]

    @cached_property
    def in_pairs(self) -> list[Cuts]:
        """The values, and the ranges between deciles. A column that is the same in all rows adds nothing."""
        if np.count_nonzero(self._sizes) < 2:
            return []
        ranges = [self.ranges(*self._between_deciles())] if self.is_ordered else []
        return [each for each in (self.values, *ranges) if len(each.first)]

    def ranges(self, first: Positions, last: Positions) -> Cuts:
        """Range n holds the ranks from `first[n]` to before `last[n]`."""
        edges = _distinct(np.r_[0, first, last, self.count])
        part = np.repeat(np.arange(len(edges), dtype=_smallest_type(len(edges))), np.diff(edges, append=self.count + 1))
        return Cuts(
            self.name,
            part[self.ranks],
            len(edges),
            np.searchsorted(edges, first),
            np.searchsorted(edges, last),
            lambda place: self._condition(first[place], last[place]),
        )

    def _between_deciles(self) -> tuple[Positions, Positions]:
        edges = np.arange(self.count + 1)
        if self.count > FEW_VALUES:
            ends = self._sizes[:-1].cumsum()
            at = np.searchsorted(ends, ends[-1] * np.arange(1, DECILES + 1) / DECILES)
            # A frequent value has an edge on both sides, or it would swallow those just below it.
            edges = np.unique(np.r_[0, at + 1, at[self._sizes[at] * 2 * DECILES >= ends[-1]]])
        low, high = np.triu_indices(len(edges), k=1)
        is_range = edges[high] - edges[low] > 1
        return edges[low][is_range], edges[high][is_range]

    def _condition(self, first: int, last: int) -> Condition:
        if first == self.count:
            return Condition("missing")
        if last == first + 1:
            return Condition("is", (self._value(first),))
        if first == 0 and last == self.count:
            return Condition("missing", negated=True)
        if first == 0:
            return Condition("at most", (self._end(last - 1, last),))
        if last == self.count:
            return Condition("at least", (self._end(first, first - 1),))
        return Condition("between", (self._end(first, first - 1), self._end(last - 1, last)))

    def _value(self, rank: int) -> Any:
        value = self._held[rank]
        if self._held.dtype.kind == "M":
            are_days = (self._held == self._held.astype("datetime64[D]")).all()
            return pd.Timestamp(value).date().isoformat() if are_days else pd.Timestamp(value).isoformat(" ")
        if self._held.dtype.kind == "f":
            return float(str(value))  # A float32 keeps its own few digits.
        return value.item() if isinstance(value, np.generic) else value

    def _end(self, inside: int, outside: int) -> Any:
        """The value at one end of a range, in as few digits as pick the same rows."""
        value, beyond = self._value(inside), self._value(outside)
        if not isinstance(value, float):
            return value
        shorter = (float(f"{each:.{digits}g}") for digits in range(1, 18) for each in (value, (value + beyond) / 2))
        return next(each for each in shorter if each != beyond and min(value, beyond) <= each <= max(value, beyond))


def _distinct(numbers: Positions) -> Positions:
    """As `np.unique`, which is several times slower on many whole numbers."""
    return np.sort(pd.unique(numbers))


def _smallest_type(count: int) -> Any:
    """The parts of every column are held at once, so their size adds up."""
    return np.min_scalar_type(-count - 1)


@dataclass(frozen=True)
class Slice:
    """One condition of each of one or two sets."""

    parts: tuple[tuple[Cuts, int], ...]

    def rows(self) -> Mask:
        return np.asarray(np.logical_and.reduce([cuts.rows(place) for cuts, place in self.parts]))


@dataclass(frozen=True)
class Slices:
    """Every combination of the conditions of one or two columns. They share cells, of which each row is in one."""

    by: tuple[Cuts, ...]

    @property
    def _is_sparse(self) -> bool:
        """Two columns can have far more combinations of values than there are rows."""
        are_values = all((cuts.last - cuts.first == 1).all() for cuts in self.by)
        return math.prod(cuts.count for cuts in self.by) > len(self.by[0].of_row) and len(self.by) > 1 and are_values

    @property
    def size(self) -> int:
        """About how many cells or slices there are."""
        if self._is_sparse:
            return len(self.by[0].of_row)
        return math.prod(max(cuts.count, len(cuts.first)) for cuts in self.by)

    def cells(self) -> "Cells":
        of_row = self.by[0].of_row.astype(np.intp)
        if len(self.by) > 1:
            of_row = of_row * self.by[1].count + self.by[1].of_row
        if not self._is_sparse:
            return Cells(self.by, of_row)
        held, of_row = np.unique(of_row, return_inverse=True)
        parts = np.divmod(held, self.by[1].count)
        kept = np.flatnonzero(np.isin(parts[0], self.by[0].first) & np.isin(parts[1], self.by[1].first))
        places = np.ravel_multi_index(
            [np.searchsorted(cuts.first, part[kept]) for cuts, part in zip(self.by, parts, strict=True)],
            [len(cuts.first) for cuts in self.by],
        )
        return Cells((replace(self.by[0], of_row=of_row, count=len(held), first=kept, last=kept + 1),), of_row, places)

    def at(self, place: int) -> Slice:
        places = np.unravel_index(place, [len(cuts.first) for cuts in self.by])
        return Slice(tuple(zip(self.by, map(int, places), strict=True)))


@dataclass(frozen=True)
class Cells:
    """The cell of each row, in a grid with one or two axes. A slice is a block of that grid."""

    axes: tuple[Cuts, ...]
    of_row: Positions
    #: Where empty cells are left out, the place of each block among the `Slices`.
    places: Positions | None = None

    @property
    def count(self) -> int:
        return math.prod(axis.count for axis in self.axes)

    def sums(self, by_cell: Any) -> Any:
        """From a line of sums for each cell to one for each block."""
        totals = by_cell.reshape(*(axis.count for axis in self.axes), -1)
        for number, axis in enumerate(self.axes):
            totals = axis.sums(totals.swapaxes(0, number)).swapaxes(0, number)
        return totals.reshape(-1, totals.shape[-1])

    def sizes(self, among: Mask | None = None) -> Positions:
        by_cell = np.bincount(self.of_row if among is None else self.of_row[among], minlength=self.count)
        return np.asarray(self.sums(by_cell)[:, 0])

    def place(self, block: int) -> int:
        return int(block if self.places is None else self.places[block])

    def members(self, blocks: Positions) -> Iterator[Positions]:
        """The rows of each of these blocks."""
        order = np.argsort(self.of_row, kind="stable")
        starts = np.r_[0, np.bincount(self.of_row, minlength=self.count).cumsum()]
        *outer, inner = self.axes
        for line, place in zip(*np.divmod(blocks, len(inner.first)), strict=True):
            parts = range(outer[0].first[line], outer[0].last[line]) if outer else [0]
            runs = ((part * inner.count + inner.first[place], part * inner.count + inner.last[place]) for part in parts)
            yield np.concatenate([order[starts[first] : starts[last]] for first, last in runs])
