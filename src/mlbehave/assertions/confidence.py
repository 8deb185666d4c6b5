"""One-sided confidence bounds for any metric, or for the difference between two models on the same rows.

The rows, or whole groups of related rows, are given random weights many times over, which is the Bayesian bootstrap.
That alone is too sure of itself where a sample happens to hold no bad row, so one is added: whichever would hurt the
most. For a share of rows, the result is the exact bound of Clopper and Pearson. A number has no worst value, so there
the added row is the worst one seen, stretched by how heavy the tail is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from mlbehave import words
from mlbehave.assertions.resampling import MOST_LABELS, Sample, sample_of, strata
from mlbehave.errors import CannotJudge
from mlbehave.metrics.base import Array, Cases, Metric


@dataclass(frozen=True)
class CutOff:
    """The edge of a selection of the top so many rows. Another sample would put it elsewhere, to select as many."""

    #: The guess of a selected row, and the share of the weight that has it.
    selected: Any
    share: float
    #: What the metric gains as rows at the edge are selected, for each whole share.
    slope: float

    @classmethod
    def of(cls, metric: Metric, cases: Cases, weights: Array) -> "CutOff | None":
        if cases.score is None:
            return None
        selected, other = cases.guess[[cases.score.argmax(), cases.score.argmin()]]
        if selected == other:
            return None
        is_in = cases.guess == selected
        near = int(min(is_in.sum(), (~is_in).sum()) ** (2 / 3))
        edge = np.concatenate(
            [
                rows[np.argpartition(sign * cases.score[rows], near - 1)[:near]]
                for sign, rows in ((1, np.flatnonzero(is_in)), (-1, np.flatnonzero(~is_in)))
            ]
        )
        truth, more = np.r_[cases.truth, cases.truth[edge]], np.r_[weights, weights[edge] * 1e-3]
        inside, outside = (
            metric.value(Cases(truth, np.r_[cases.guess, np.full(len(edge), guess)]), more)
            for guess in (selected, other)
        )
        slope = (inside - outside) * more.sum() / more[len(weights) :].sum()
        return cls(selected, weights @ is_in / weights.sum(), float(np.nan_to_num(slope)))

    def excess(self, cases: Cases, weights: Array) -> Array:
        """For each set of weights, how much of the metric is due to selecting more than the share."""
        return np.asarray(self.slope * (weights @ (cases.guess == self.selected) / weights.sum(axis=1) - self.share))


LEAST_DRAWS, MOST_DRAWS, CELLS_DRAWN, CELLS_AT_ONCE = 1000, 20_000, 2_000_000, 250_000
# The tail is judged by at most this many of the worst units. Past that index, no bound is given.
MOST_IN_THE_TAIL, HEAVIEST_TAIL = 25, 2.5
# Where this share of the numbers are one value, as claims of 0 are, it takes so many others to tell their size.
MOSTLY, LEAST_OTHERS = 0.7, 10


@dataclass(frozen=True)
class Bootstrap:
    """`sides` are one or two sets of guesses for the same rows, which must be in a seeded random order."""

    metric: Metric
    sides: Sequence[Cases]
    weights: Array
    #: Of two sides, the bound is on the first less the second, or with this on that as a share of the second.
    is_relative: bool = False
    #: Each row's group of related rows, numbered from 0.
    related: Array | None = None
    #: Words that say which rows these are, for an error.
    where: str = ""

    def bound(self, side: int, confidence: float, random: np.random.Generator) -> float:
        """A lower bound if `side` is -1, and an upper one if it is 1."""
        return quantile(self.draws(side, confidence, random), side, confidence)

    def draws(self, side: int, confidence: float, random: np.random.Generator) -> Array:
        """Values that the truth might have, erring toward `side`."""
        sample, definition = self._sample, self.metric.definition
        wanted = LEAST_DRAWS if definition.is_own else CELLS_DRAWN // (len(sample.weights) + 100)
        times = max(int(np.clip(wanted, LEAST_DRAWS, MOST_DRAWS)), round(10 / (1 - confidence)))
        shift = self._values(self.sides, self.weights[None]) - self._centre
        if definition.is_inflated:
            shift -= self._inflation(random) * np.array([[side < 0], [side > 0]])[: len(self.sides)]
        if self.metric.kind in ("numbers", "values"):
            self._check_enough_others()
            unseen = side * self._harm_of_an_unseen_unit(side) * random.standard_exponential(times)
        else:
            sample, unseen = self._with_a_bad_row(side), np.zeros(times)
        ways = [self._compared(values + shift) + unseen for values in self._drawn(sample, times, random)]
        return max(ways, key=lambda draws: side * quantile(draws, side, confidence))

    @cached_property
    def _sample(self) -> Sample:
        return sample_of(self.metric, self.sides, self.weights, self.related)

    @cached_property
    def _centre(self) -> Array:
        return self._values(self._sample.sides, self._scaled(self._sample, self._sample.count[None]))

    def _values(self, sides: Sequence[Cases], weights: Array) -> Array:
        return np.array([self.metric.of(cases, weights) for cases in sides])

    def _compared(self, values: Array) -> Array:
        return np.asarray(values[0] if len(values) == 1 else difference(values[0], values[1], self.is_relative))

    def _scaled(self, sample: Sample, counts: Array) -> Array:
        """The rows' weights for each line of `counts`. They keep their sum, so a total is still of this many rows."""
        weights = sample.row_weights(counts)
        weights *= self.weights.sum() / weights.sum(axis=1, keepdims=True)
        return weights

    def _drawn(self, sample: Sample, times: int, random: np.random.Generator) -> list[Array]:
        """Each side's value in each draw: with the cut-off where it is, and if the top is selected, as it would move.

        The truth lies between the two, since other rows than these may have a part in setting the cut-off.
        """
        fixed, moved = [], []
        for size in _batches(times, len(sample.weights)):
            weights = self._scaled(sample, random.standard_gamma(sample.count, (size, len(sample.count))))
            fixed.append(self._values(sample.sides, weights))
            if any(self._cut_offs):
                pairs = zip(self._cut_offs, sample.sides, strict=True)
                excess = [cut.excess(cases, weights) if cut else np.zeros(size) for cut, cases in pairs]
                moved.append(fixed[-1] - excess)
        return [np.hstack(each) for each in (fixed, moved) if each]

    def _inflation(self, random: np.random.Generator) -> Array:
        """How far noise may have lifted each side's draws above the truth."""
        drawn = self._drawn(self._sample, LEAST_DRAWS // 2, random)[0]
        # It lifts the estimate above the truth, and the draws above the estimate by about half as much again.
        lift = 3 * np.maximum(np.nanmean(drawn, axis=1, keepdims=True) - self._centre, 0)
        if self.metric.definition.is_a_peak and len(self.sides) == 1:
            # The draws stay near this sample's peak. The highest of all peaks of noise is a deviation further out.
            return np.asarray(lift + np.nanstd(drawn))
        return np.asarray(lift)

    @cached_property
    def _cut_offs(self) -> list[CutOff | None]:
        return [CutOff.of(self.metric, cases, self.weights) for cases in self.sides]

    def _check_enough_others(self) -> None:
        numbers = self.sides[0].truth if self.metric.kind == "numbers" else self.sides[0].guess
        others = np.count_nonzero(numbers != np.median(numbers))
        if others < LEAST_OTHERS and others <= (1 - MOSTLY) * len(numbers):
            raise CannotJudge(
                f"The {self.metric.title}{self.where} rests on rows of which {others} of {words.number(len(numbers))} "
                f"differ from the usual value. Other data could hold far more extreme ones, so a bound needs "
                f"{LEAST_OTHERS} such rows. Use more rows, or leave out the confidence."
            )

    def _harm_of_an_unseen_unit(self, side: int) -> float:
        """How far toward `side` the worst unit of a sample some times as large would move the value."""
        sample, harms = self._sample, []
        units = np.argsort(sample.count, kind="stable")[:500]  # Those that were sure to be kept come first.
        for batch in np.split(units, np.cumsum(list(_batches(len(units), len(sample.weights))))[:-1]):
            counts = sample.count + (batch[:, None] == np.arange(len(sample.count)))
            harms.append(self._compared(self._values(sample.sides, self._scaled(sample, counts))))
        harm = np.nan_to_num(side * (np.concatenate(harms) - self._compared(self._centre)))
        # Only units like the worst make its tail. A row that is not selected is no small case of one that is.
        kinds = [np.isin(units, sample.unit_of_row[rows]) for rows in strata(self.metric, sample.sides)]
        alike = harm[min((each for each in kinds if each[harm.argmax()]), key=np.count_nonzero)]
        index = tail_index(alike - np.quantile(alike, 0.25), min(int(len(alike) ** 0.5) + 2, MOST_IN_THE_TAIL))
        if index > HEAVIEST_TAIL:
            raise CannotJudge(
                f"A few extreme rows decide the {self.metric.title}{self.where}, and other data could hold far more "
                "extreme ones, so no bound can be trusted. Use more rows, or leave out the confidence."
            )
        return float(max(harm.max(), 0) * np.exp(2 * index))

    def _with_a_bad_row(self, side: int) -> Sample:
        sample, candidates = self._sample, self._bad_rows()
        weights, units = self._weights_of_new_units(candidates[0].truth), len(sample.count)
        tried = sample.with_rows(candidates, weights, 0)
        counts = tried.count + np.eye(len(weights), len(tried.count), units)
        harms = side * self._compared(self._values(tried.sides, self._scaled(tried, counts)))
        worst = np.nan_to_num(harms, nan=-np.inf).argmax(keepdims=True)
        # Turning over the answer of the surest row is far worse than a real row is likely to be, so it counts half.
        count = 0.5 if self.metric.kind in ("scores", "probabilities") else 1
        return sample.with_rows([cases.take(worst) for cases in candidates], weights[worst], count)

    def _weights_of_new_units(self, truths: Array) -> Array:
        """The weight of the unit that a typical row is in. Where labels count apart, it is that of the one label."""

        def typical(weights: Array) -> float:
            totals = weights if self.related is None else np.bincount(self.related, weights)
            return float((totals**2).sum() / totals.sum())

        is_by_label = self.related is not None and (self.metric.label is not None or self.metric.is_macro)
        own = {label: self.sides[0].truth == label for label in np.unique(truths) if is_by_label}
        sizes = {label: typical(self.weights * rows) for label, rows in own.items() if rows.any()}
        overall = typical(self.weights)
        return np.array([sizes.get(label, overall) for label in truths])

    def _bad_rows(self) -> list[Cases]:
        """Any labels at all, or else the most extreme scores that were seen, with any true label."""
        metric, sample = self.metric, self._sample
        first = sample.sides[0]
        held = np.bincount(first.truth, sample.count[sample.unit_of_row], metric.label_count)
        rarest = np.argsort(np.where(held > 0, held, np.inf), kind="stable")[:MOST_LABELS]
        labels = np.unique([*rarest, metric.label or 0])
        if metric.kind in ("labels", "clusters"):
            guesses = labels if metric.kind == "labels" else np.unique(first.guess)[:MOST_LABELS]
            truth, *made_up = np.array(list(product(labels, *[guesses] * len(sample.sides)))).T
            return [Cases(truth, guess) for guess in made_up]
        scores = [cases.guess.reshape(len(cases.guess), -1) for cases in sample.sides]
        measures = [*scores[0].T[:MOST_LABELS], *(scores[0] - scores[-1]).T[:MOST_LABELS]]
        rows = np.unique([end(measure) for measure in measures for end in (np.argmin, np.argmax)])
        return [Cases(np.repeat(labels, len(rows)), cases.guess[np.tile(rows, len(labels))]) for cases in sample.sides]


def tail_index(values: Array, most: int) -> float:
    """Hill's estimate from the `most` largest values: near 0 for a light tail, and over 1 for one with no mean."""
    top = np.sort(values[values > 1e-9 * values.max()])[::-1][: most + 1]
    steps = np.sort(np.arange(1, len(top)) * -np.diff(np.log(top)))[:-1]
    # The widest step is put at what the others lead one to expect. It may only part two kinds of row.
    return float((steps.sum() + steps[-1] + steps.mean()) / (len(steps) + 1)) if len(steps) else 0.0


def difference(ours: Any, theirs: Any, is_relative: bool) -> Any:
    with np.errstate(all="ignore"):
        return np.where(ours == theirs, 0, (ours - theirs) / np.abs(theirs)) if is_relative else ours - theirs


def quantile(draws: Array, side: int, confidence: float) -> float:
    """A draw in which the metric is undefined counts against the rule."""
    return side * float(
        np.quantile(np.nan_to_num(side * draws, nan=np.inf, posinf=np.inf), confidence, method="higher")
    )


def _batches(count: int, rows: int) -> Iterator[int]:
    """The sizes of batches of `count` sets of weights, so that each batch is small enough to be quick."""
    size = max(1, CELLS_AT_ONCE // rows)
    return (min(size, count - start) for start in range(0, count, size))
