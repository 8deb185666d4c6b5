"""What a metric is, and the list of all that a project knows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
import numpy.typing as npt

from mlbehave.grammar.metric_phrases import name_metric

Array = npt.NDArray[Any]
#: What a metric's formula gets:
#:   labels    the true and the predicted label, as codes        counts   tp, fp, fn and tn of one label
#:   ranking   whether a row has the label, and any score        chances  the same with a probability
#:   numbers   the true and the predicted number                 clusters the true label and the cluster, as codes
Family = Literal["labels", "counts", "ranking", "chances", "numbers", "clusters"]
Formula = TypeVar("Formula", bound=Callable[..., Any])
SHARE, FROM_ZERO = (0.0, 1.0), (0.0, math.inf)
NO_WEIGHT, ONE_ANSWER = "the rows have no weight", "all the rows have the same true answer"


@dataclass(frozen=True)
class Definition:
    """`better` is 1 if higher is, -1 if lower is, and 0 if neither. `undefined` ends "It is undefined, because"."""

    title: str
    family: Family
    formula: Callable[..., Any]
    better: int = 1
    range: tuple[float, float] = SHARE
    undefined: str = NO_WEIGHT
    #: What to do when it is undefined over all the rows.
    way_out: str = "Choose other rows."
    #: For all labels at once, where the metric has such a form.
    joint: Callable[[Array, Array, Array], Array] | None = None
    joint_range: tuple[float, float] | None = None
    #: How wrong each row is, where that is not just the distance from the truth.
    mistake: Callable[[Array, Array], Array] | None = None
    needs_truth: bool = True
    needs_percent: bool = False
    #: It grows with the number of rows.
    is_total: bool = False
    #: It counts rows, whatever their weights.
    is_count: bool = False
    #: It takes a maximum or a distance, so noise raises it.
    is_inflated: bool = False
    #: It is taken at the best of all cut-offs, so even noise has a peak.
    is_a_peak: bool = False
    #: A project's own, which is called once for each set of weights and gets labels by name.
    is_own: bool = False


METRICS: dict[str, Definition] = {}


def define(title: str, family: Family, wording: str | None = None, **facts: Any) -> Callable[[Formula], Formula]:
    def register(formula: Formula) -> Formula:
        METRICS[title] = Definition(title, family, formula, **facts)
        name_metric(title, wording or title)
        return formula

    return register


@dataclass(frozen=True)
class Cases:
    """A true answer and a guess for each row. A guess may be a row of probabilities."""

    truth: Array
    guess: Array
    #: Where the guess is whether a row is among the top so many, the score that decided it.
    score: Array | None = None

    def take(self, rows: Array | slice) -> "Cases":
        return Cases(self.truth[rows], self.guess[rows], None if self.score is None else self.score[rows])


@dataclass(frozen=True)
class Metric:
    """A definition made ready for a scenario's labels. `label` is the one that it is about, if any."""

    title: str
    definition: Definition
    kind: Literal["labels", "scores", "probabilities", "numbers", "clusters", "values"]
    formula: Callable[[Array, Array, Array], Array]
    label_count: int = 2
    label: int | None = None
    is_macro: bool = False

    def of(self, cases: Cases, weights: Array) -> Array:
        """A value for each row of `weights`, and NaN where it is undefined."""
        with np.errstate(all="ignore"):
            values = np.asarray(self.formula(cases.truth, cases.guess, weights), float)
        return np.where(np.isfinite(values), values, np.nan)

    def value(self, cases: Cases, weights: Array) -> float:
        return float(self.of(cases, weights[None])[0])

    def mistakes(self, cases: Cases) -> Array:
        """How wrong each row is."""
        truth, guess = cases.truth, cases.guess
        if self.definition.mistake:
            with np.errstate(all="ignore"):
                return self.definition.mistake(truth, guess)
        if self.kind == "probabilities":
            return np.asarray(1 - guess[np.arange(len(truth)), truth])
        if self.kind == "scores":
            return np.asarray(np.where(truth, guess.max() - guess, guess - guess.min()))
        if self.kind in ("numbers", "values"):
            return np.asarray(np.abs(guess - (truth if self.kind == "numbers" else guess.mean())))
        return np.asarray(truth != guess, float)


def mean(values: Array, weights: Array) -> Array:
    return np.asarray(weights @ values / weights.sum(axis=1))


def sums_by(codes: Array, weights: Array, count: int) -> Array:
    """For each set of weights, their sum over the rows of each code."""
    places = codes if len(weights) == 1 else (np.arange(len(weights))[:, None] * count + codes).ravel()
    return np.bincount(places, weights.ravel(), len(weights) * count).reshape(len(weights), count)


def best_constant(metric: Metric, cases: Cases, weights: Array) -> Cases:
    def guessing(value: Any) -> Cases:
        return Cases(cases.truth, np.broadcast_to(value, cases.guess.shape))

    guesses = list(map(guessing, _candidates(metric, cases, weights)))
    values = np.array([metric.value(each, weights) for each in guesses]) * (metric.definition.better or 1)
    return guesses[int(np.nan_to_num(values, nan=-np.inf).argmax())]


def _candidates(metric: Metric, cases: Cases, weights: Array) -> Iterator[Any]:
    truth = cases.truth
    if metric.kind in ("labels", "clusters"):
        yield from range(metric.label_count if metric.kind == "labels" else 1)
    elif metric.kind == "probabilities":
        yield np.bincount(truth, weights, metric.label_count) / weights.sum()
    else:
        yield np.average(truth, weights=weights)
    if metric.kind == "numbers":
        # A weighted median has the least absolute error, and one weighted by 1/truth the least relative error.
        order = np.argsort(truth)
        for each in weights, weights / np.maximum(np.abs(truth), np.finfo(float).eps):
            running = each[order].cumsum()
            yield truth[order][np.searchsorted(running, running[-1] / 2)]
