"""Metrics of predicted labels and of clusters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlbehave.metrics.base import FROM_ZERO, METRICS, ONE_ANSWER, Array, Definition, define, mean, sums_by

_TOTAL: dict[str, Any] = {"range": FROM_ZERO, "is_total": True, "is_count": True}
NONE_HAVE_IT, ALL_HAVE_IT = "no row truly has that label", "every row truly has that label"


@define("accuracy", "labels")
def accuracy(truth: Array, guess: Array, weights: Array) -> Array:
    return mean(truth == guess, weights)


@define("error rate", "labels", better=-1)
def error_rate(truth: Array, guess: Array, weights: Array) -> Array:
    return mean(truth != guess, weights)


@define("balanced accuracy", "labels", undefined=ONE_ANSWER)
def balanced_accuracy(truth: Array, guess: Array, weights: Array) -> Array:
    count = truth.max() + 1
    rows = sums_by(truth, weights, count)
    labels_held = (rows > 0).sum(axis=1)
    recalls = np.nansum(sums_by(truth, weights * (truth == guess), count) / rows, axis=1)
    return np.where(labels_held > 1, recalls / labels_held, np.nan)


def _counts(title: str, formula: Callable[[Array, Array, Array, Array], Any], **facts: Any) -> None:
    define(title, "counts", **facts)(formula)


_counts("precision", lambda tp, fp, fn, tn: tp / (tp + fp), undefined="the model never predicts that label")
_counts(
    "recall",
    lambda tp, fp, fn, tn: tp / (tp + fn),
    undefined=NONE_HAVE_IT,
    wording="(recall|sensitivity|true positive rate)",
)
_counts("specificity", lambda tp, fp, fn, tn: tn / (tn + fp), undefined=ALL_HAVE_IT)
_counts("false positive rate", lambda tp, fp, fn, tn: fp / (fp + tn), better=-1, undefined=ALL_HAVE_IT)
_counts("false negative rate", lambda tp, fp, fn, tn: fn / (fn + tp), better=-1, undefined=NONE_HAVE_IT)
_counts("number of true positives", lambda tp, fp, fn, tn: tp, **_TOTAL)
_counts("number of true negatives", lambda tp, fp, fn, tn: tn, **_TOTAL)
_counts("number of false positives", lambda tp, fp, fn, tn: fp, better=-1, **_TOTAL)
_counts("number of false negatives", lambda tp, fp, fn, tn: fn, better=-1, **_TOTAL)
_counts("selection rate", lambda tp, fp, fn, tn: (tp + fp) / (tp + fp + fn + tn), better=0, needs_truth=False)
_counts(
    "lift",
    lambda tp, fp, fn, tn: tp / (tp + fp) / ((tp + fn) / (tp + fp + fn + tn)),
    range=FROM_ZERO,
    undefined="no row is selected, or none truly has that label",
)
SELECTION_RATE, LIFT = METRICS["selection rate"], METRICS["lift"]


def f_score(beta: float) -> Definition:
    def formula(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
        return (1 + beta**2) * tp / ((1 + beta**2) * tp + beta**2 * fn + fp)

    return Definition(f"F{beta:g}", "counts", formula, undefined="no row has that label, truly or as predicted")


def from_counts(formula: Callable[..., Array], count: int, label: int | None) -> Callable[[Array, Array, Array], Array]:
    """For one label, or with none the plain average over the labels that occur, truly or as predicted."""

    def compute(truth: Array, guess: Array, weights: Array) -> Array:
        if label is not None:
            tn, fp, fn, tp = sums_by(2 * (truth == label) + (guess == label), weights, 4).T
            return formula(tp, fp, fn, tn)
        right = truth == guess
        tp, wrong = sums_by(truth, weights * right, count), weights * ~right
        fp, fn = sums_by(guess, wrong, count), sums_by(truth, wrong, count)
        tn, occurs = weights.sum(axis=1, keepdims=True) - tp - fp - fn, tp + fp + fn > 0
        return np.asarray(np.where(occurs, formula(tp, fp, fn, tn), 0).sum(axis=1) / occurs.sum(axis=1))

    return compute


def _costs(title: str, is_total: bool) -> None:
    def formula(costs: Array, truth: Array, guess: Array, weights: Array) -> Array:
        return weights @ costs[truth, guess] if is_total else mean(costs[truth, guess], weights)

    define(title, "labels", better=-1, range=(-np.inf, np.inf), is_total=is_total)(formula)


_costs("average cost", is_total=False)
_costs("total cost", is_total=True)
COSTS = METRICS["average cost"], METRICS["total cost"]


def _sizes(truth: Array, cluster: Array, weights: Array) -> tuple[Array, Array]:
    """The weight of each cluster, and of its most frequent true label."""
    labels = int(truth.max()) + 1
    pairs, of_row = np.unique(cluster.astype(np.int64) * labels + truth, return_inverse=True)
    sums = sums_by(of_row, weights, len(pairs))
    starts = np.unique(pairs // labels, return_index=True)[1]
    return np.add.reduceat(sums, starts, axis=1), np.maximum.reduceat(sums, starts, axis=1)


@define("number of clusters", "clusters", better=0, range=FROM_ZERO, needs_truth=False, is_total=True)
def number_of_clusters(truth: Array, cluster: Array, weights: Array) -> Array:
    return np.asarray(np.count_nonzero(_sizes(truth, cluster, weights)[0], axis=1))


@define("purity", "clusters", is_inflated=True)
def purity(truth: Array, cluster: Array, weights: Array) -> Array:
    sizes, largest = _sizes(truth, cluster, weights)
    return np.asarray(largest.sum(axis=1) / sizes.sum(axis=1))


@define("mean cluster purity", "clusters", is_inflated=True)
def mean_cluster_purity(truth: Array, cluster: Array, weights: Array) -> Array:
    sizes, largest = _sizes(truth, cluster, weights)
    return np.asarray(np.nansum(largest / sizes, axis=1) / np.count_nonzero(sizes, axis=1))


CLUSTER_COUNT = METRICS["number of clusters"]
