"""The population stability index: how far a column's values have moved from those of the training data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.checks.evidence import Listing
from mlbehave.data import columns
from mlbehave.data.columns import Floats
from mlbehave.data.groups import quantile_edges

BINS, LEAST_SHARE = 10, 1e-4
#: Of more categories than these, one has a bin to itself only if the smaller table should have so many rows of it.
FEW_CATEGORIES, ROWS_FOR_A_BIN = 50, 100
#: The others share these bins, each around a ratio of a value's share now to its share in training.
RARE_BINS = {"much rarer now": 0.25, "rarer now": 0.5, "about as common": 1, "commoner now": 2, "much commoner now": 4}
#: The bins' names, and their rows in training and now.
Binned = tuple[list[str], Floats, Floats]


@dataclass(frozen=True)
class Drift:
    names: list[str]
    then: Floats
    now: Floats

    @property
    def parts(self) -> Floats:
        least = min(LEAST_SHARE, 0.1 / len(self.then))  # Thousands of bins may all hold less than the usual floor.
        then, now = np.maximum(self.then, least), np.maximum(self.now, least)
        return np.asarray((now - then) * np.log(now / then))

    @property
    def psi(self) -> float:
        return float(self.parts.sum())

    def listing(self, column: str | None) -> Listing:
        worst = np.argsort(-self.parts, kind="stable")[:3]
        lines = [[self.names[n], words.percent(self.then[n]), words.percent(self.now[n])] for n in worst]
        return Listing("largest moves", ["where it is", "in training", "now"], lines, column=column)


def drift(
    training: pd.Series, current: pd.Series, show: Callable[[float], str], is_category: bool, source: str
) -> Drift:
    """Both are numbers, which `show` puts in words, or both are text. Missing values have a bin of their own."""
    is_quantity = columns.is_number(training) and training.count() and not is_category
    known = training.dropna(), current.dropna()
    names, *counts = (
        _by_size(*known, show) if is_quantity else _by_value(*known, partial(sensitive.quoted, source=source))
    )
    shares = (
        np.append(rows, len(column) - column.count()) / len(column)
        for column, rows in zip((training, current), counts, strict=True)
    )
    return Drift([*names, "missing"], *shares)


def _by_value(training: pd.Series, current: pd.Series, show: Callable[[object], str]) -> Binned:
    counts = [column.value_counts(sort=False) for column in (training, current)]
    both = pd.concat([each[each > 0].set_axis(each.index[each > 0].astype(object)) for each in counts], axis=1)
    both = both.fillna(0).sort_index()
    then, now = both.to_numpy(float).T
    if np.count_nonzero(then) <= FEW_CATEGORIES or not len(current):
        own = then > 0
        names = [*map(show, both.index[own]), "a new value"]
        return names, np.append(then[own], 0), np.append(now[own], now[~own].sum())
    sizes = len(training), len(current)
    own = (then + now) / sum(sizes) * min(sizes) >= ROWS_FOR_A_BIN
    names = [*map(show, both.index[own]), *(f"a rare value, {each}" for each in RARE_BINS), "a unique value"]
    rare_then, rare_now = then[~own], now[~own]
    return (
        names,
        np.r_[then[own], _in_rare_bins(rare_then, rare_then - 1, rare_now, sizes)],
        np.r_[now[own], _in_rare_bins(rare_now, rare_then, rare_now - 1, sizes)],
    )


def _in_rare_bins(rows: Floats, others_then: Floats, others_now: Floats, sizes: tuple[int, int]) -> Floats:
    """A bin for each rare value would find drift by chance alone, and one bin for them all would hide any.

    So a row is binned by how the other rows with its value divide between the tables. Without drift, that is alike
    for a row of either table. A row between two bins is shared by them, so that one row cannot tip a whole value over.
    """
    is_unique, half_a_row = others_then + others_now == 0, 0.5 / min(sizes)
    ratio = (np.maximum(others_now, 0) / sizes[1] + half_a_row) / (np.maximum(others_then, 0) / sizes[0] + half_a_row)
    centres = np.log(list(RARE_BINS.values()))
    shared = [(rows * ~is_unique) @ np.interp(np.log(ratio), centres, each) for each in np.eye(len(centres))]
    return np.array([*shared, rows @ is_unique])


def _by_size(training: pd.Series, current: pd.Series, show: Callable[[float], str]) -> Binned:
    """Between deciles. A value that fills half a decile by itself has a bin, or it would hide all below it.

    So do values far beyond each end, which would hide in the first or the last decile.
    """
    known = np.sort(training.to_numpy(float))
    few = np.unique(known)
    edges = few if len(few) <= BINS else np.unique(quantile_edges(known, BINS))
    ties = np.searchsorted(known, edges, "right") - np.searchsorted(known, edges)
    stands_alone = (len(few) <= BINS) | ((ties > 1) & (ties >= len(known) / BINS / 2))
    lowest, highest = _usual_range(known)

    def counts(column: pd.Series) -> Floats:
        values = column.to_numpy(float)
        below = np.searchsorted(edges, values)
        within = 2 * below + (np.append(np.where(stands_alone, edges, np.nan), np.nan)[below] == values)
        bins = np.select([values < lowest, values > highest], [2 * len(edges) + 1, 2 * len(edges) + 2], within)
        return np.bincount(bins, minlength=2 * len(edges) + 3).astype(float)

    names, above = [], ""
    for edge, alone in zip(map(show, edges), stands_alone, strict=True):
        names += [f"{above}{'below' if alone else 'at most'} {edge}", edge]
        above = f"above {edge}, "
    names += [above.removesuffix(", "), f"far out, below {show(lowest)}", f"far out, above {show(highest)}"]
    return names, counts(training), counts(current)


def _usual_range(known: Floats) -> tuple[float, float]:
    """The outer deciles at twice their width. The outermost thousandth is not counted, since it may be stray values."""
    finite = known[np.isfinite(known)]
    if not len(finite):
        return 0.0, 0.0
    skipped = np.array([len(finite) // 1000, len(finite) // BINS])
    (least, low), (most, high) = finite[skipped], finite[-1 - skipped]
    return 2 * least - low, 2 * most - high
