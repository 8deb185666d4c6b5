"""Metrics of a ranking. Each gives a value for every query.

Rows with equal scores could come in any order, so a metric is its average over those orders, as scikit-learn's NDCG is.
A query with no relevant row has 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlbehave.metrics.base import Array


@dataclass(frozen=True)
class RankedRows:
    """Rows in the order of their queries, and in each from the highest score down."""

    #: Each row's query, numbered from 0 with no gaps.
    queries: Array
    scores: Array
    grades: Array

    @classmethod
    def of(cls, queries: Array, scores: Array, grades: Array) -> "RankedRows":
        order = by_query_and_score(queries, scores)
        return cls(queries[order], scores[order], grades[order])

    @cached_property
    def ranks(self) -> Array:
        sizes = np.bincount(self.queries)
        return np.asarray(np.arange(1, len(self.queries) + 1) - np.repeat(sizes.cumsum() - sizes, sizes))

    @cached_property
    def is_relevant(self) -> Array:
        return self.grades > 0

    def total(self, values: Array) -> Array:
        """Return the sum of the values in each query."""
        return np.bincount(self.queries, values)

    @cached_property
    def _ties(self) -> tuple[Array, Array]:
        """The first row of each run of equal scores in a query, and its length."""
        starts = np.flatnonzero(np.r_[True, self.scores[1:] != self.scores[:-1]] | (self.ranks == 1))
        return starts, np.diff(starts, append=len(self.scores))

    def expected(self, values: Array) -> Array:
        """Return the value that each rank holds on average, over the orders of tied rows."""
        starts, sizes = self._ties
        if len(starts) == len(values):
            return values
        return np.repeat(np.add.reduceat(values, starts, dtype=float) / sizes, sizes)

    def in_its_tie(self) -> tuple[Array, Array, Array, Array]:
        """Return, for each row: its place in its tie from 0, the tie's size, and the relevant rows in and before it."""
        starts, sizes = self._ties
        first, before = np.repeat(starts, sizes), self.is_relevant.cumsum() - self.is_relevant
        every, relevant = np.arange(len(first)), np.add.reduceat(self.is_relevant, starts, dtype=np.intp)
        return (
            every - first,
            *np.repeat([sizes, relevant], sizes, axis=1),
            before[first] - before[every - self.ranks + 1],
        )

    def chances_of_the_first_hit(self) -> Array:
        """Return, for each row, the chance that the first relevant row of its query has its rank."""
        place, size, relevant, before = self.in_its_tie()
        rows = np.flatnonzero((before == 0) & (relevant > 0) & (place <= size - relevant))
        place, size, relevant = place[rows], size[rows], relevant[rows]
        log_factorial = np.r_[0, np.log(np.arange(1, size.max(initial=0) + 1)).cumsum()]

        def log_orders(count: Array) -> Array:
            """Count the ways to fill `place` ranks, in order, from so many rows."""
            return np.asarray(log_factorial[count] - log_factorial[count - place])

        chances = np.zeros(len(self.ranks))
        chances[rows] = np.exp(log_orders(size - relevant) - log_orders(size)) * relevant / (size - place)
        return chances


#: From the rows and the last rank that counts to a value for each query.
QueryFormula = Callable[[RankedRows, float], Array]


def by_query_and_score(queries: Array, scores: Array) -> Array:
    """Return the order of the rows by query, and in each from the highest score down."""
    order, bits = np.argsort(-scores), len(scores).bit_length()
    # Sorting whole numbers that carry their place is several times as quick as a second, stable `argsort`.
    return np.asarray(order[np.sort(queries[order].astype(np.int64) << bits | np.arange(len(order))) & (1 << bits) - 1])


def _ratio(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, 1))


def ndcg(rows: RankedRows, k: float) -> Array:
    discounts = np.r_[0, 1 / np.log2(np.arange(2, min(rows.ranks.max(), k) + 2)), 0].take(rows.ranks, mode="clip")
    ideal = rows.grades[by_query_and_score(rows.queries, rows.grades)]
    return _ratio(rows.total(rows.expected(rows.grades) * discounts), rows.total(ideal * discounts))


def _hits(rows: RankedRows, k: float) -> Array:
    return rows.total(rows.expected(rows.is_relevant) * (rows.ranks <= k))


def precision(rows: RankedRows, k: float) -> Array:
    return _hits(rows, k) / k


def recall(rows: RankedRows, k: float) -> Array:
    return _ratio(_hits(rows, k), rows.total(rows.is_relevant))


def reciprocal_rank(rows: RankedRows, k: float) -> Array:
    return rows.total(rows.chances_of_the_first_hit() * (rows.ranks <= k) / rows.ranks)


def hit_rate(rows: RankedRows, k: float) -> Array:
    return np.minimum(rows.total(rows.chances_of_the_first_hit() * (rows.ranks <= k)), 1)


def average_precision(rows: RankedRows, k: float) -> Array:
    place, size, relevant, before = rows.in_its_tie()
    hits_so_far = before + 1 + place * (relevant - 1) / np.maximum(size - 1, 1)  # If this rank holds a relevant row.
    precisions = relevant / size * hits_so_far / rows.ranks * (rows.ranks <= k)
    return _ratio(rows.total(precisions), rows.total(rows.is_relevant))


def ranks_among(queries: Array, scores: Array) -> Callable[[Array, Array], tuple[Array, Array]]:
    """Return the function that ranks new scores of some rows, by index, among the other rows of their queries.

    It gives the best and the worst place that each could take, which differ where rivals have the same score.
    """
    distinct, places = np.unique(scores, return_inverse=True)
    # Twice a score's place leaves room for new scores in between.
    width = 2 * len(distinct) + 2
    keys, ends = np.sort(queries * width + 2 * places + 1), np.bincount(queries).cumsum()

    def ranks(rows: Array, new: Array) -> tuple[Array, Array]:
        own, old = queries[rows] * width + _counts_below(distinct, new).sum(axis=0), scores[rows]
        not_behind, ahead = ends[queries[rows]] - _counts_below(keys, own)
        return 1 + ahead - (old > new), 1 + not_behind - (old >= new)

    return ranks


def _counts_below(ordered: Array, values: Array) -> Array:
    """Count the ordered values that are below each of these, and in a second line those that are at most each."""
    order, counts = np.argsort(values), np.empty((2, len(values)), np.int64)  # Searching in order is far quicker.
    counts[:, order] = np.searchsorted(ordered, values[order], "left"), np.searchsorted(ordered, values[order], "right")
    return counts
