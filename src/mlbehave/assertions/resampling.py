"""A small stand-in for many rows, which random weights move as much as they would move them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlbehave.metrics.base import Array, Cases, Metric

# In each stratum, about this many of the most telling units are all kept, and at least that many of the rest.
ROWS_KEPT, GROUPS_KEPT, ROWS_KEPT_OF_GROUPS = (100, 500), (40, 200), (1000, 10_000)
MOST_LABELS = 6


@dataclass(frozen=True)
class Sample:
    """Rows in units, which are what is resampled: single rows, or groups of related rows.

    A unit stands for `count` units like it, and in each of those its rows have their `weights`.
    """

    sides: list[Cases]
    weights: Array
    unit_of_row: Array
    count: Array

    def row_weights(self, counts: Array) -> Array:
        """The rows' weights for each line of `counts`, which says how many times each unit occurs."""
        return np.asarray(counts.take(self.unit_of_row, axis=-1) * self.weights)

    def with_rows(self, sides: Sequence[Cases], weights: Array, count: float) -> "Sample":
        """With more rows, each a unit of its own."""
        joined = [
            Cases(np.r_[own.truth, new.truth], np.concatenate([own.guess, new.guess]))
            for own, new in zip(self.sides, sides, strict=True)
        ]
        units = np.r_[self.unit_of_row, len(self.count) + np.arange(len(weights))]
        return Sample(joined, np.r_[self.weights, weights], units, np.r_[self.count, np.full(len(weights), count)])

    def take(self, rows: Array) -> "Sample":
        kept, unit_of_row = np.unique(self.unit_of_row[rows], return_inverse=True)
        return Sample([cases.take(rows) for cases in self.sides], self.weights[rows], unit_of_row, self.count[kept])


def sample_of(metric: Metric, sides: Sequence[Cases], weights: Array, related: Array | None) -> Sample:
    """`related` numbers each row's group from 0, if whole groups are resampled."""
    has_cells = metric.kind in ("labels", "clusters")
    if related is None and has_cells:
        first, cell = _cells(sides, np.zeros(len(weights), np.int64))
        total, squares = np.bincount(cell, weights), np.bincount(cell, weights**2)
        return Sample([each.take(first) for each in sides], squares / total, np.arange(len(first)), total**2 / squares)
    if related is None:
        return _thinned(metric, _of_single_rows(sides, weights), ROWS_KEPT)
    whole = Sample(list(sides), weights, related, np.ones(related.max() + 1))
    if has_cells:
        first, cell = _cells(sides, related)
        whole = replace(whole.take(first), weights=np.bincount(cell, weights))
    return _with_fewer_rows(metric, _thinned(metric, whole, GROUPS_KEPT))


def _of_single_rows(sides: Sequence[Cases], weights: Array) -> Sample:
    return Sample(list(sides), weights, np.arange(len(weights)), np.ones(len(weights)))


def _cells(sides: Sequence[Cases], key: Array) -> tuple[Array, Array]:
    """Rows with the same key and labels are one cell. Returns the first row of each cell, and each row's cell."""
    key = key.astype(np.int64)
    for cases in sides:
        key = (key * (cases.truth.max() + 1) + cases.truth) * (cases.guess.max() + 1) + cases.guess
    _, first, cell = np.unique(key, return_index=True, return_inverse=True)
    return first, cell


def _thinned(metric: Metric, whole: Sample, sizes: tuple[int, int]) -> Sample:
    kept, chances = _kept(metric, whole, sizes)
    return replace(whole, count=1 / chances).take(np.flatnonzero(kept[whole.unit_of_row]))


def _with_fewer_rows(metric: Metric, sample: Sample) -> Sample:
    """Keeps some rows of large groups. That makes the groups differ a little more, which errs on the safe side."""
    if len(sample.weights) <= 2 * ROWS_KEPT_OF_GROUPS[1]:
        return sample
    kept, chances = _kept(metric, _of_single_rows(sample.sides, sample.weights), ROWS_KEPT_OF_GROUPS)
    return replace(sample, weights=sample.weights / chances).take(np.flatnonzero(kept))


def _kept(metric: Metric, whole: Sample, sizes: tuple[int, int]) -> tuple[Array, Array]:
    """Whether each unit is kept, and its chance of that. The more it could sway the metric, the higher the chance."""
    units, (worst, others) = len(whole.count), sizes
    sways, chances = _sways(metric, whole), np.zeros(units)
    place = np.zeros(units, np.intp)
    for stratum, rows in enumerate(strata(metric, whole.sides)):
        unit_of_row = whole.unit_of_row[rows]
        members = np.flatnonzero(np.bincount(unit_of_row, minlength=units))
        ranks = _best_ranks([np.bincount(unit_of_row, sway[rows], units)[members] for sway in sways])
        chance = np.clip(np.maximum(worst / (ranks + 1), others / len(members)), 0, 1)
        is_higher = chance > chances[members]
        chances[members[is_higher]], place[members[is_higher]] = chance[is_higher], stratum * units + ranks[is_higher]
    # At even steps down the ranks, so that those kept are spread as all are.
    order, kept = np.argsort(place), np.empty(units, bool)
    kept[order] = np.diff(np.floor(np.cumsum(chances[order]) + 0.5), prepend=0) > 0
    return kept, chances


def strata(metric: Metric, sides: Sequence[Cases]) -> list[Array]:
    """Kinds of row that a metric may rest on however few they are, such as a rare label or the selected rows."""
    truth = sides[0].truth
    if metric.kind in ("numbers", "values"):
        key, flags = np.zeros(len(truth), np.intp), [each.guess == 1 for each in sides if _are_flags(each.guess)]
    else:
        has_few_labels = metric.label_count <= MOST_LABELS
        key = truth if has_few_labels else (truth == metric.label) * 1
        flags = [
            each.guess == (truth if metric.label is None else metric.label) for each in sides if metric.kind == "labels"
        ]
    for flag in flags:
        key = 2 * key + flag
    return [np.flatnonzero(key == each) for each in np.flatnonzero(np.bincount(key))]


def _are_flags(values: Array) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def _sways(metric: Metric, whole: Sample) -> list[Array]:
    """Measures of how far each row could move the metric."""
    if metric.kind in ("labels", "clusters"):
        return [whole.weights]
    sways = [metric.mistakes(cases) for cases in whole.sides]
    if len(sways) > 1:
        sways.append(np.abs(sways[0] - sways[1]))
    if metric.kind == "numbers":  # R2 and lift rest on the largest answers, however well those are predicted.
        sways.append(np.abs(whole.sides[0].truth - whole.sides[0].truth.mean()))
    return [sway * whole.weights for sway in sways]


def _best_ranks(measures: Sequence[Array]) -> Array:
    """Places from 0, going by the measure in which each stands highest."""
    ranks = [len(measure) - 1 - _ranks(measure) for measure in measures]
    return ranks[0] if len(ranks) == 1 else _ranks(np.min(ranks, axis=0))


def _ranks(values: Array) -> Array:
    """Of values from 0 up. Those sort as their bits do, and with each place in the last bits no `argsort` is needed."""
    places, last_bits = np.arange(len(values)), (1 << len(values).bit_length()) - 1
    ranks = np.empty(len(values), np.intp)
    ranks[np.sort(np.abs(values, dtype=float).view(np.int64) & ~last_bits | places) & last_bits] = places
    return ranks
