"""Metrics of scores and probabilities."""

from collections.abc import Callable

import numpy as np

from mlbehave.metrics.base import FROM_ZERO, ONE_ANSWER, Array, Definition, define, mean, sums_by

CALIBRATION_BINS = 10


def _by_score(truth: Array, score: Array, weights: Array) -> tuple[Array, Array]:
    """The weight of the rows with and without the label at each different score, from the highest down."""
    if len(weights) == 1 and (weights == 1).all() and score.min() >= 0:
        # Such floats sort as their bits do, and leave one spare for the truth. That is far quicker than `argsort`.
        ordered = np.asarray(score, float).view(np.uint64) << np.uint64(1)
        ordered |= truth != 0
        ordered.sort()
        ordered = ordered[::-1]
        hits = (ordered.astype(np.int8) & 1)[None]
        misses = 1 - hits
        ordered >>= np.uint64(1)
    else:
        order = np.argsort(score)[::-1]
        ordered, weights = score[order], weights[:, order]
        hits = weights * truth[order]
        misses = weights - hits
    is_new = np.r_[True, ordered[1:] != ordered[:-1]]
    del ordered
    if is_new.all():
        return hits, misses
    starts = np.flatnonzero(is_new)
    return np.add.reduceat(hits, starts, axis=1, dtype=float), np.add.reduceat(misses, starts, axis=1, dtype=float)


@define("AUC", "ranking", "([ROC] AUC|area under the [ROC] curve)", undefined=ONE_ANSWER)
def auc(truth: Array, score: Array, weights: Array) -> Array:
    hits, misses = _by_score(truth, score, weights)
    above = hits.cumsum(axis=1, dtype=float)
    pairs = np.einsum("ij,ij->i", misses, above) - np.einsum("ij,ij->i", misses, hits, dtype=float) / 2
    return np.asarray(pairs / (above[:, -1] * misses.sum(axis=1)))


@define("Gini", "ranking", "Gini [coefficient]", range=(-1.0, 1.0), undefined=ONE_ANSWER)
def gini(truth: Array, score: Array, weights: Array) -> Array:
    return np.asarray(2 * auc(truth, score, weights) - 1)


@define("KS", "ranking", "KS [statistic]", undefined=ONE_ANSWER, is_inflated=True, is_a_peak=True)
def kolmogorov_smirnov(truth: Array, score: Array, weights: Array) -> Array:
    """The one-sided statistic, so that a score which runs backwards gets no credit."""
    hits, misses = (each.cumsum(axis=1) for each in _by_score(truth, score, weights))
    return np.asarray((hits / hits[:, -1:] - misses / misses[:, -1:]).max(axis=1))


@define("average precision", "ranking", undefined=ONE_ANSWER, is_inflated=True)
def average_precision(truth: Array, score: Array, weights: Array) -> Array:
    hits, misses = _by_score(truth, score, weights)
    precision = hits.cumsum(axis=1) / (hits + misses).cumsum(axis=1)
    return np.where(misses.any(axis=1), np.nansum(hits * precision, axis=1) / hits.sum(axis=1), np.nan)


def _surprise(chance: Array) -> Array:
    least = np.finfo(chance.dtype).eps
    return np.asarray(-np.log(np.clip(chance, least, 1 - least), dtype=float))


def _joint_log_loss(truth: Array, chances: Array, weights: Array) -> Array:
    return mean(_surprise(chances[np.arange(len(truth)), truth]), weights)


@define("log loss", "chances", "(log loss|logloss)", better=-1, range=FROM_ZERO, joint=_joint_log_loss)
def log_loss(truth: Array, chance: Array, weights: Array) -> Array:
    return _joint_log_loss(truth, np.column_stack([1 - chance, chance]), weights)


def _joint_brier_score(truth: Array, chances: Array, weights: Array) -> Array:
    """Halved for two labels, as is the custom."""
    squares = ((chances - (truth[:, None] == np.arange(chances.shape[1]))) ** 2).sum(axis=1)
    return mean(squares / 2 if chances.shape[1] == 2 else squares, weights)


@define("Brier score", "chances", better=-1, joint=_joint_brier_score, joint_range=(0.0, 2.0))
def brier_score(truth: Array, chance: Array, weights: Array) -> Array:
    return _joint_brier_score(truth, np.column_stack([1 - chance, chance]), weights)


def calibration_bins(chance: Array) -> Array:
    return np.clip((chance * CALIBRATION_BINS).astype(np.intp), 0, CALIBRATION_BINS - 1)


@define("calibration error", "chances", "[expected] calibration error", better=-1, is_inflated=True)
def calibration_error(truth: Array, chance: Array, weights: Array) -> Array:
    gaps = sums_by(calibration_bins(chance), weights * (truth - chance), CALIBRATION_BINS)
    return np.asarray(np.abs(gaps).sum(axis=1) / weights.sum(axis=1))


def top_accuracy(k: int) -> Definition:
    def formula(truth: Array, chances: Array, weights: Array) -> Array:
        own = chances[np.arange(len(truth)), truth][:, None]
        wins_a_tie = np.arange(chances.shape[1]) > truth[:, None]  # As in scikit-learn.
        return mean(((chances > own) | ((chances == own) & wins_a_tie)).sum(axis=1) < k, weights)

    return Definition(f"top {k} accuracy", "chances", formula, joint=formula)


def over_labels(formula: Callable[[Array, Array, Array], Array]) -> Callable[[Array, Array, Array], Array]:
    """The plain average over the labels, each against the rest."""

    def compute(truth: Array, chances: Array, weights: Array) -> Array:
        labels = range(chances.shape[1])
        return np.asarray(
            np.mean([formula((truth == n).view(np.int8), chances[:, n], weights) for n in labels], axis=0)
        )

    return compute
