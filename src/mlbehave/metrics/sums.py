"""Metrics as functions of a few sums over the rows, so that millions of slices can be measured from running totals."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mlbehave.metrics.base import Array, Cases, Metric
from mlbehave.metrics.probabilities import CALIBRATION_BINS, calibration_bins

SCORE_BINS = 32
_AVERAGES = r"accuracy|error rate|average cost|top \d+ accuracy|log loss|Brier score|MAE|MSE|MAPE|average"


@dataclass(frozen=True)
class Sums:
    """Each term gives, for every row, which of `width` sums it adds to, and how much."""

    terms: Sequence[tuple[Array | int, Array]]
    width: int
    formula: Callable[[Array], Array]

    def by_part(self, of_row: Array, count: int) -> Array:
        """The sums of each of `count` parts of the rows."""
        totals = np.zeros((count, self.width))
        for place, amounts in self.terms:
            if isinstance(place, int):
                totals[:, place] += np.bincount(of_row, amounts, count)
            else:
                totals += np.bincount(of_row * self.width + place, amounts, totals.size).reshape(totals.shape)
        return totals

    def values(self, totals: Array) -> Array:
        """The metric for each line of sums, and NaN where it is undefined."""
        with np.errstate(all="ignore"):
            values = self.formula(totals)
        return np.where(np.isfinite(values), values, np.nan)

    def with_gradient(self, rows: Array) -> tuple[Array, Array]:
        """The metric of the rows in this mask, and for every row how much adding it to them would raise that."""
        others, totals = self.by_part(rows.astype(np.intp), 2)
        usual = np.abs(others + totals) * rows.mean()
        nudges = 1e-7 * np.maximum(np.abs(totals), np.where(usual > 0, usual, 1))
        values = self.values(np.vstack([totals, totals + np.diag(nudges)]))
        slopes = np.nan_to_num((values[1:] - values[0]) / nudges)
        return values[0], np.asarray(sum(slopes[place] * amounts for place, amounts in self.terms))


def as_sums(metric: Metric, cases: Cases, weights: Array, side: int) -> Sums | None:
    """None if the metric has no such form. A ranking metric has only a lower bound, which serves if `side` is -1."""
    title, truth, guess = metric.definition.title, cases.truth, cases.guess

    def of(formula: Callable[..., Array], *amounts: Array | float) -> Sums:
        terms = [(place, weights * each) for place, each in enumerate(amounts)]
        return Sums(terms, len(terms), lambda totals: formula(*totals.T))

    if metric.definition.is_own:
        return None
    if re.fullmatch(_AVERAGES, title):
        return of(np.divide, _of_each_row(metric, cases), 1)
    if metric.kind in ("labels", "clusters"):
        return _confusion_cells(metric, cases, weights)
    if title == "RMSE":
        return of(lambda squares, rows: np.sqrt(np.abs(squares) / rows), (guess - truth) ** 2, 1)
    if title == "R2":
        centred = truth - np.median(truth)
        return of(_r_squared, (guess - truth) ** 2, centred, centred**2, 1)
    if title == "lift":
        return of(_lift, truth * guess, guess, truth, 1)
    if title == "actual-to-expected ratio" and guess.ndim == 1:
        return of(np.divide, truth, guess)
    labels = [(truth, guess)] if guess.ndim == 1 else [(truth == n, guess[:, n]) for n in range(guess.shape[1])]
    if title == "calibration error":
        return _calibration_error(labels, weights)
    return _ranking(_LOWER_BOUNDS[title], labels, weights) if title in _LOWER_BOUNDS and side < 0 else None


def _of_each_row(metric: Metric, cases: Cases) -> Array:
    """An average over one row is that row's own term."""
    from scipy.sparse import eye_array

    return metric.of(cases, eye_array(len(cases.truth), format="csr"))


def _confusion_cells(metric: Metric, cases: Cases, weights: Array) -> Sums:
    """Rows that the metric cannot tell apart become one."""
    truth, guess = cases.truth, cases.guess
    if metric.label is not None:
        truth, guess = truth == metric.label, guess == metric.label
    key = truth.astype(np.int64) * (int(guess.max()) + 1) + guess
    _, first, cell = np.unique(key, return_index=True, return_inverse=True)
    cells = cases.take(first)
    return Sums([(cell, weights)], len(first), lambda totals: metric.of(cells, totals))


def _r_squared(errors: Array, total: Array, squares: Array, rows: Array) -> Array:
    spread = squares - total**2 / rows
    return np.where(spread > 1e-12 * squares, 1 - errors / spread, np.nan)


def _lift(gain: Array, chosen: Array, total: Array, rows: Array) -> Array:
    return np.where(total > 0, gain / chosen / (total / rows), np.nan)


def _calibration_error(labels: Sequence[tuple[Array, Array]], weights: Array) -> Sums:
    terms: list[tuple[Array | int, Array]] = [
        (1 + n * CALIBRATION_BINS + calibration_bins(chance), weights * (truth - chance))
        for n, (truth, chance) in enumerate(labels)
    ]
    return Sums(
        [(0, weights), *terms],
        1 + len(labels) * CALIBRATION_BINS,
        lambda totals: np.abs(totals[:, 1:]).sum(axis=1) / totals[:, 0] / len(labels),
    )


def _ranking(bound: Callable[..., Array], labels: Sequence[tuple[Array, Array]], weights: Array) -> Sums:
    """The weight of the rows with and without each label, in bins of its score from the highest down."""
    binned = [_score_bins(score) for _, score in labels]
    starts = np.cumsum([0, *(2 * len(is_tie) for _, is_tie in binned)])
    terms = [
        (start + 2 * bins + (truth == 0), weights)
        for start, (bins, _), (truth, _) in zip(starts, binned, labels, strict=False)
    ]

    def formula(totals: Array) -> Array:
        bounds = []
        for own, (_, is_tie) in zip(np.split(totals, starts[1:-1], axis=1), binned, strict=True):
            hits, misses = own[:, ::2], own[:, 1::2]
            bounds.append(np.where(misses.any(axis=1), bound(hits, misses, is_tie), np.nan))
        return np.asarray(np.mean(bounds, axis=0))

    return Sums(terms, int(starts[-1]), formula)


def _score_bins(score: Array) -> tuple[Array, Array]:
    """Each row's bin, and for each bin whether it holds only one score. A frequent score has a bin to itself."""
    _, rank, counts = np.unique(-score.astype(float), return_inverse=True, return_counts=True)
    share = (counts.cumsum() - counts) * SCORE_BINS // len(score)
    _, bins, scores = np.unique(2 * share + (counts * SCORE_BINS > len(score)), return_inverse=True, return_counts=True)
    return bins[rank], scores == 1


def _least_auc(hits: Array, misses: Array, is_tie: Array) -> Array:
    """Within a bin, the rows without the label are taken to rank first."""
    above = hits.cumsum(axis=1) - hits * np.where(is_tie, 0.5, 1)
    return np.asarray(np.einsum("ij,ij->i", misses, above) / (hits.sum(axis=1) * misses.sum(axis=1)))


def _least_ks(hits: Array, misses: Array, is_tie: Array) -> Array:
    hits, misses = hits.cumsum(axis=1), misses.cumsum(axis=1)
    return np.asarray((hits / hits[:, -1:] - misses / misses[:, -1:]).max(axis=1))


def _least_average_precision(hits: Array, misses: Array, is_tie: Array) -> Array:
    """The precision integrated over each bin's hits, with all of its misses ranked before them."""
    wrong = misses.cumsum(axis=1)
    rows = hits.cumsum(axis=1) + wrong
    lost = wrong * np.where(is_tie, hits / rows, np.log(rows / (rows - hits)))
    return np.asarray(1 - np.where(wrong > 0, lost, 0).sum(axis=1) / hits.sum(axis=1))


_LOWER_BOUNDS: dict[str, Callable[..., Array]] = {
    "AUC": _least_auc,
    "Gini": lambda *bins: 2 * _least_auc(*bins) - 1,
    "KS": _least_ks,
    "average precision": _least_average_precision,
}
