"""The relations between columns that hold throughout the data, which a realistic row must keep.

A combination that merely happens to be absent is no relation, for those are what the search is after. So a relation
must rule out far more than chance could have left empty. All matrices here have their dates as days.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from mlbehave.data.columns import Floats, Mask
from mlbehave.search.space import Space

#: Two quantities go together if their ranks correlate by so many standard errors. The strongest pairs are kept.
LEAST_DEVIATIONS, MOST_PAIRS, ROWS_OF_A_HULL = 5, 100, 4000
#: A category limits another column if that rules out this share of its values, and so many rows that chance would give.
LEAST_SHARE, LEAST_ROWS = 0.2, 12
#: Each column is held against all others, so a wide table is studied in fewer rows.
MOST_CELLS_COMPARED, LEAST_ROWS_COMPARED = 20_000_000, 1000
#: A sum of standardised quantities with at most this deviation is constant, but for rounding.
FLAT, SLACK = 1e-3, 1e-9
#: A column of numbers with no more values than this is taken for categories.
FEW_VALUES = 3

Scale = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Bounds:
    """Bounds on weighted sums of the columns at `places`, such as `tenure - age` at most -18. A gap meets them."""

    places: list[int]
    weights: Floats
    highest: Floats
    #: What is summed: the values themselves, their logarithms or their ranks.
    scale: Scale
    #: If the one sum is constant, the inverse of the scale.
    unscale: Scale | None = None

    @classmethod
    def around(cls, real: Floats, places: list[int], weights: Floats, scale: Scale, unscale: Scale | None) -> "Bounds":
        sums = scale(real[:, places]) @ weights
        highest = np.nanmax(sums, axis=0) + SLACK * (1 + np.nanmax(np.abs(sums), axis=0))
        return cls(places, weights, highest, scale, unscale)

    def holds(self, values: Floats) -> Mask:
        return np.asarray(~(self.scale(values[:, self.places]) @ self.weights > self.highest).any(axis=1))

    def solved(self, values: Floats, place: int) -> Floats:
        """Return the values of one column that keep a constant sum as it is."""
        assert self.unscale
        own, weights, total = self.scale(values[:, self.places]), self.weights[:, 0], -np.diff(self.highest) / 2
        index = self.places.index(place)
        own[:, index] = 0
        return self.unscale((total - own @ weights) / weights[index])


@dataclass(frozen=True)
class Limits:
    """What each category of the first of the `places` allows in the others, as a city allows only its country."""

    places: list[int]
    key: Scale
    #: The categories in order. The other arrays have a row for each, and a column for each other place.
    keys: Floats
    lowest: Floats
    highest: Floats
    may_be_missing: Mask

    def holds(self, values: Floats) -> Mask:
        keys, others = self.key(values[:, self.places[0]]), values[:, self.places[1:]]
        at = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        is_within = (others >= self.lowest[at]) & (others <= self.highest[at])
        is_allowed = np.where(np.isnan(others), self.may_be_missing[at], is_within)
        return np.asarray((self.keys[at] == keys) & is_allowed.all(axis=1))


Relation = Bounds | Limits


def relations_in(space: Space, real: Floats) -> list[Relation]:
    """Return the relations that hold in all these rows of the data, which come in a random order."""
    is_quantity = np.array([each.is_quantity for each in space.domains])
    counts = np.array([len(np.unique(each[~np.isnan(each)])) for each in real.T])
    is_ordered = is_quantity | np.isin(np.arange(len(counts)), list(space.days)) | (counts == 2)
    some = real[: max(LEAST_ROWS_COMPARED, MOST_CELLS_COMPARED // len(counts) ** 2)]
    return [
        *_outlines(real, np.flatnonzero(is_ordered & (counts > FEW_VALUES)).tolist()),
        *_constant_sums(real, is_ordered & (counts > 1), np.array, np.array),
        *_constant_sums(real, is_quantity & (counts > FEW_VALUES) & ~(real <= 0).any(axis=0), np.log, np.exp),
        *_limits(some, is_ordered, is_quantity & (counts > FEW_VALUES)),
    ]


def _outlines(real: Floats, graded: list[int]) -> Iterator[Bounds]:
    """Yield the convex hull of each pair of quantities that go together: of their values, and of their ranks."""
    if len(graded) < 2:
        return
    scales = [np.sort(each[~np.isnan(each)]) for each in real[:, graded].T]
    ranks = _ranked(scales, real[:ROWS_OF_A_HULL, graded])
    strength = np.triu(np.abs(np.corrcoef(np.nan_to_num(ranks, nan=0.5), rowvar=False)), 1) * len(ranks) ** 0.5
    for pair in np.argsort(-strength, axis=None)[: min(MOST_PAIRS, (strength > LEAST_DEVIATIONS).sum())]:
        own = list(np.unravel_index(pair, strength.shape))
        places = [graded[n] for n in own]
        sides = np.c_[_normals(real[:ROWS_OF_A_HULL, places]), [[1, -1], [-1, 1]]]
        yield Bounds.around(real, places, sides, np.asarray, None)
        yield Bounds.around(real, places, _normals(ranks[:, own]), partial(_ranked, [scales[n] for n in own]), None)


def _ranked(scales: list[Floats], values: Floats) -> Floats:
    """Return each column's values as shares of the way through its sorted scale."""
    pairs = zip(values.T, scales, strict=True)
    return np.column_stack([np.interp(each, scale, np.linspace(0, 1, len(scale))) for each, scale in pairs])


def _normals(points: Floats) -> Floats:
    """Return the outward direction of each side of the points' convex hull, as a column."""
    from scipy.spatial import ConvexHull

    if len(points := points[~np.isnan(points).any(axis=1)]) < LEAST_ROWS:
        return np.eye(2)
    spread = np.ptp(points, axis=0) + SLACK
    # "QJ" lets all the points lie on one line. A curve has a side for each point, of which a few will do.
    sides = ConvexHull((points - points[0]) / spread, qhull_options="QJ").equations[:, :2]
    return np.asarray((sides[np.unique(np.arctan2(*sides.T).round(2), return_index=True)[1]] / spread).T)


def _constant_sums(real: Floats, is_usable: Mask, scale: Scale, unscale: Scale) -> Iterator[Bounds]:
    """Yield each weighted sum that is the same in every row, as parts less their total are."""
    gaps = np.isnan(real)
    if (~gaps[:, is_usable].any(axis=1)).mean() < 0.5:
        is_usable = is_usable & ~gaps.any(axis=0)
    whole = real[~gaps[:, is_usable].any(axis=1)]
    places = np.flatnonzero(is_usable & (whole != whole[0]).any(axis=0))
    if not 2 <= len(places) <= len(whole) / 10:
        return
    scaled = scale(whole[:, places])
    correlations = np.asarray(np.corrcoef(scaled, rowvar=False))
    variances, directions = np.linalg.eigh(correlations)
    for direction in _untangled(directions.T[variances < FLAT**2]):
        own = np.flatnonzero(np.abs(direction) > 3 * FLAT)
        weights = np.linalg.eigh(correlations[np.ix_(own, own)])[1][:, 0] / scaled[:, own].std(axis=0)
        yield Bounds.around(real, places[own].tolist(), np.column_stack([weights, -weights]), scale, unscale)


def _untangled(directions: Floats) -> Floats:
    """Return the reduced row echelon form, in which sums that have nothing to do with each other stand apart."""
    for n in range(len(directions)):
        pivot = np.abs(directions[n]).argmax()
        row = directions[n] / directions[n, pivot]
        directions = directions - np.outer(directions[:, pivot], row)
        directions[n] = row
    return directions


def _limits(real: Floats, is_ordered: Mask, is_graded: Mask) -> Iterator[Limits]:
    """Yield what the categories of each column rule out in the others. Those of a quantity are a gap and a value."""
    gaps, frame = np.isnan(real), pd.DataFrame(real)
    # For each cell, how many rows have less in its column, and how many have no more.
    below, up_to = frame.rank(method="min").to_numpy() - 1, frame.rank(method="max").to_numpy()
    for place, column in enumerate(real.T):
        key: Scale = _whether_missing if is_graded[place] else _with_gaps_last
        order = np.argsort(key(column), kind="stable")
        keys, starts, sizes = np.unique(key(column)[order], return_index=True, return_counts=True)
        if not 1 < len(keys) <= len(real) / 2:  # An identifier decides everything, and that is no relation.
            continue
        low, first = (np.fmin.reduceat(each[order], starts) for each in (real, below))
        high, last = (np.fmax.reduceat(each[order], starts) for each in (real, up_to))
        has_gaps, is_empty = np.logical_or.reduceat(gaps[order], starts), np.isnan(low)
        # Categories have no order, so only the one that goes with it is a limit.
        is_open = ~is_ordered & (low < high)
        inside = np.where(is_open, (~gaps).sum(axis=0), np.nan_to_num(last - first)) + has_gaps * gaps.sum(axis=0)
        share = 1 - inside / len(real)
        ruled_out, is_fixed = share * (sizes[:, None] - 1), is_empty | ((low == high) & ~has_gaps)
        is_limited = (ruled_out >= LEAST_ROWS) & (is_fixed | (share >= LEAST_SHARE))
        # If the category always decides a value, or whether there is one, it does so for its rare categories too.
        is_limited |= is_fixed.all(axis=0) & (ruled_out.sum(axis=0) >= LEAST_ROWS)
        gaps_expected = np.minimum((sizes - 1) @ is_empty, (sizes - 1) @ ~is_empty)
        decides_gaps = (is_empty == has_gaps).all(axis=0) & (gaps_expected >= LEAST_ROWS)
        others = np.flatnonzero((is_limited.any(axis=0) | decides_gaps) & (np.arange(real.shape[1]) != place))
        if len(others):
            is_bound = (is_limited & ~is_open) | (decides_gaps & is_empty)
            lowest, highest = np.where(is_bound, low, -np.inf), np.where(is_bound, high, np.inf)
            allowed = lowest, highest, has_gaps | ~(is_limited | decides_gaps)
            yield Limits([place, *others.tolist()], key, keys, *(each[:, others] for each in allowed))


def _whether_missing(column: Floats) -> Floats:
    return np.isnan(column).astype(float)


def _with_gaps_last(column: Floats) -> Floats:
    return np.where(np.isnan(column), np.inf, column)
