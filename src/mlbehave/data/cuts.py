"""The conditions worth trying on a column, when looking for where something goes wrong."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlbehave.data import columns
from mlbehave.data.columns import Positions
from mlbehave.data.conditions import merged_lookalikes
from mlbehave.language.terms import Condition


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
