"""The relations between columns that hold throughout the data, which a realistic row must keep.

A combination that merely happens to be absent is no relation, for those are what the search is after. So a relation
must rule out far more than chance could have left empty.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mlbehave.data.columns import Floats, Mask
from mlbehave.search.space import Space

#: Two quantities go together if their ranks correlate by so many standard errors.
LEAST_DEVIATIONS, MOST_PAIRS = 5, 100
#: A category limits another column if that rules out this share of its values, and so many rows that chance would give.
LEAST_SHARE, LEAST_ROWS, MOST_CATEGORIES, MOST_LIMITS = 0.2, 12, 100, 2000
#: A sum of standardised quantities with at most this deviation is constant, but for rounding.
FLAT, SLACK = 1e-3, 1e-9


class Relation(Protocol):
    """Something that every row of the data meets. `places` are its columns in the matrix."""

    @property
    def places(self) -> list[int]: ...

    def holds(self, values: Floats) -> Mask: ...


@dataclass(frozen=True)
class LinearBounds:
    """Bounds on weighted sums of some quantities, such as `tenure - age` at most -18. A missing value meets them."""

    places: list[int]
    weights: Floats
    highest: Floats
    #: If given, each quantity counts by its rank among these sorted values.
    scales: list[Floats] | None = None

    @classmethod
    def around(cls, real: Floats, places: list[int], weights: Floats, scales: list[Floats] | None = None) -> Relation:
        sums = cls(places, weights, np.empty(0), scales).sums(real)
        return cls(places, weights, np.nanmax(sums, axis=0) + SLACK * (1 + np.nanmax(np.abs(sums), axis=0)), scales)

    def sums(self, values: Floats) -> Floats:
        own = values[:, self.places]
        return np.asarray((own if self.scales is None else _ranked(own, self.scales)) @ self.weights)

    def holds(self, values: Floats) -> Mask:
        return np.asarray(~(self.sums(values) > self.highest).any(axis=1))


@dataclass(frozen=True)
class Limit:
    """Where the first column holds `value`, the second lies between two ends, or is missing if it `may_be_missing`."""

    places: list[int]
    value: float
    ends: tuple[float, float]
    may_be_missing: bool

    def holds(self, values: Floats) -> Mask:
        first, second = values[:, self.places].T
        return np.asarray(~_is(first, self.value) | self.allows(second))

    def allows(self, values: Floats) -> Mask:
        return np.where(np.isnan(values), self.may_be_missing, (values >= self.ends[0]) & (values <= self.ends[1]))


def relations_in(space: Space, real: Floats) -> list[Relation]:
    """Return the relations that hold in all these rows of the data."""
    is_graded = [each.is_quantity and len(np.unique(real[:, n])) > 3 for n, each in enumerate(space.domains)]
    graded = np.flatnonzero(is_graded).tolist()
    limits = sorted(_limits(space, real, graded), key=lambda each: -each[0])[:MOST_LIMITS]
    return [*_outlines(real, graded), *_constant_sums(space, real), *(each for _, each in limits)]


def _outlines(real: Floats, graded: list[int]) -> Iterator[Relation]:
    """Yield the convex hull of each pair of quantities that go together: of their values, and of their ranks."""
    if len(graded) < 2:
        return
    scales = [np.sort(each[~np.isnan(each)]) for each in real[:, graded].T]
    ranks = _ranked(real[:, graded], scales)
    strength = np.triu(np.abs(np.corrcoef(np.nan_to_num(ranks, nan=0.5), rowvar=False)), 1) * len(real) ** 0.5
    for pair in np.argsort(-strength, axis=None)[: min(MOST_PAIRS, (strength > LEAST_DEVIATIONS).sum())]:
        own = list(np.unravel_index(pair, strength.shape))
        places = [graded[n] for n in own]
        yield LinearBounds.around(real, places, _normals(real[:, places]))
        yield LinearBounds.around(real, places, _normals(ranks[:, own]), [scales[n] for n in own])


def _normals(points: Floats) -> Floats:
    """Return the outward direction of each side of the points' convex hull, as a column."""
    from scipy.spatial import ConvexHull

    points = points[~np.isnan(points).any(axis=1)]
    spread = np.ptp(points, axis=0) + SLACK
    # "QJ" lets all the points lie on one line.
    return np.asarray((ConvexHull((points - points[0]) / spread, qhull_options="QJ").equations[:, :2] / spread).T)


def _constant_sums(space: Space, real: Floats) -> Iterator[Relation]:
    """Yield each weighted sum that is the same in every row, as parts less their total are."""
    is_usable = np.array([each.is_quantity for each in space.domains]) & (real.std(axis=0) > 0)
    if not 2 <= len(places := np.flatnonzero(is_usable)) <= len(real) / 10:
        return
    variances, directions = np.linalg.eigh(np.corrcoef(real[:, places], rowvar=False))
    for direction in directions.T[variances < FLAT**2]:
        own = places[is_in := np.abs(direction) > FLAT]
        weights = direction[is_in] / real[:, own].std(axis=0)
        yield LinearBounds.around(real, own.tolist(), np.column_stack([weights, -weights]))


def _limits(space: Space, real: Floats, graded: list[int]) -> Iterator[tuple[float, Limit]]:
    """Yield what each category, and each missing value, rules out in other columns, with how many rows that is."""
    for place, column in enumerate(real.T):
        values, counts = np.unique(column[np.isnan(column)] if place in graded else column, return_counts=True)
        for value in values[np.argsort(-counts)][: min(MOST_CATEGORIES, (counts > LEAST_ROWS).sum())]:
            own = real[_is(column, value)]
            low, high, has_missing = np.fmin.reduce(own), np.fmax.reduce(own), np.isnan(own).any(axis=0)
            for other, domain in enumerate(space.domains):
                # Categories have no order, so only the one value that goes with it is a limit.
                ends = (low[other], high[other]) if domain.is_quantity or not low[other] < high[other] else domain.ends
                limit = Limit([place, other], value, ends, has_missing[other])
                if other != place and (ends != domain.ends or has_missing[other] != domain.has_missing):
                    share = 1 - limit.allows(real[:, other]).mean()
                    is_fixed = not low[other] < high[other]
                    if share * len(own) >= LEAST_ROWS and (is_fixed or share >= LEAST_SHARE):
                        yield share * len(own), limit


def _is(column: Floats, value: float) -> Mask:
    return np.isnan(column) if np.isnan(value) else column == value


def _ranked(values: Floats, scales: list[Floats]) -> Floats:
    """Return each column's values as shares of the way through its sorted scale."""
    pairs = zip(values.T, scales, strict=True)
    return np.column_stack([np.interp(each, scale, np.linspace(0, 1, len(scale))) for each, scale in pairs])
