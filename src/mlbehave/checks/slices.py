"""Searching for rows, picked by one or two conditions, on which a metric is bad beyond what chance explains.

Among thousands of slices some always look bad. So each half of the rows in turn proposes a few, and only the other
half, which had no say in the choice, can confirm them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from mlbehave.checks.confidence import Bootstrap
from mlbehave.checks.evidence import Quote
from mlbehave.checks.hotspot import Suspect, quote_of
from mlbehave.checks.measurement import LEAST_ROWS_FOR_CONFIDENCE, Measurement
from mlbehave.data import columns
from mlbehave.data.columns import Floats, Mask
from mlbehave.data.cuts import Cuts, cuts_of
from mlbehave.metrics.base import Array, Cases, Metric

# Of the risk of a false alarm, what each half spends on its first, second and third proposal.
RISK_SPENT = (0.35, 0.1, 0.05)
COLUMNS_PAIRED, WEIGHED_CLOSELY = 25, 1000
SCORE_STEPS, MOST_KINDS = 12, 200


@dataclass(frozen=True)
class Slice:
    parts: tuple[tuple[Cuts, int], ...]

    def rows(self) -> Mask:
        return np.asarray(np.logical_and.reduce([cuts.rows(place) for cuts, place in self.parts]))

    def quotes(self) -> list[Quote]:
        return [quote_of(*part) for part in self.parts]

    def __str__(self) -> str:
        return " and ".join(quote.text for quote in self.quotes())


@dataclass(frozen=True)
class Finding:
    slice: Slice
    rows: Mask
    value: float
    is_confirmed: bool


class Search:
    """`side` is -1 if a value below `bound` is bad, and 1 if one above it is."""

    def __init__(self, found: Measurement, bound: float, side: int, least_rows: int) -> None:
        self._found, self._bound, self._side, self._least_rows = found, bound, side, least_rows
        self._usable = found.counted
        self._kind, self._kinds = _kinds_of_row(found.metric, found.cases, found.lots())
        self._random = found.random(0, "slices")
        self._tried: dict[tuple[int, ...], int] = {}

    @property
    def tried(self) -> int:
        return sum(self._tried.values())

    def run(self, suspects: Sequence[Suspect], confidence: float) -> list[Finding]:
        """The confirmed slices and then the others that were proposed, the worst first."""
        is_slow, rows = self._found.metric.definition.is_own, int(self._usable.sum())
        steps = 10 if is_slow else int(np.clip(2 * rows // self._least_rows, 10, 50))
        most = 50 if is_slow else 2000
        fine = [cuts_of(column, is_category, steps, most, self._least_rows) for column, is_category in suspects]
        # Whole numbers may be codes, such as a store's, of which a single one is weak.
        codes = [column for column, is_category in suspects if not is_category and _are_whole(column)]
        fine += [cuts_of(column, True, 0, most) for column in codes]
        coarse = {} if is_slow else {str(column.name): cuts_of(column, kind, 10, 30) for column, kind in suspects}
        in_first, findings = self._found.lots() < 0, []
        for half in in_first, ~in_first:
            proposals = self._proposals(list(filter(None, fine)), coarse, half & self._usable)
            for proposal, risk in zip(proposals, RISK_SPENT, strict=False):
                if finding := self._tested(proposal, ~half, 1 - (1 - confidence) * risk):
                    findings.append(finding)
        distinct: list[Finding] = []
        for finding in sorted(findings, key=lambda each: (not each.is_confirmed, -self._weakness(each))):
            if not any((finding.rows & each.rows).sum() > finding.rows.sum() / 2 for each in distinct):
                distinct.append(finding)
        return distinct

    def _weakness(self, finding: Finding) -> float:
        excess = self._side * (finding.value - self._bound)
        return float(excess * np.sqrt(finding.rows.sum()) if excess > 0 else excess)

    def _tested(self, proposal: Slice, witnesses: Mask, confidence: float) -> Finding | None:
        found, rows = self._found, proposal.rows() & self._usable
        value = found.metric.value(found.cases.take(rows), found.weights[rows])
        if np.isnan(value):
            return None
        others = np.flatnonzero(rows & witnesses)
        others = others[np.argsort(found.lots()[others])]
        cases, weights = found.cases.take(others), found.weights[others]
        is_confirmed = self._side * (value - self._bound) > 0 and len(others) >= LEAST_ROWS_FOR_CONFIDENCE
        if is_confirmed := is_confirmed and not np.isnan(found.metric.value(cases, weights)):
            at_best = Bootstrap(found.metric, [cases], weights).bound(-self._side, confidence, self._random)
            is_confirmed = self._side * (at_best - self._bound) > 0
        return Finding(proposal, rows, value, bool(is_confirmed))

    def _proposals(self, fine: list[Cuts], coarse: Mapping[str, Cuts | None], half: Mask) -> list[Slice]:
        kind, weights = self._kind[half], self._found.weights[half]
        if not len(kind):
            return []
        prior = self._prior(kind, weights)
        best = [each for cuts in fine for each in self._best(prior, (cuts,), half, kind, weights)]
        worst_first = dict.fromkeys(each.parts[0][0].column for _, each, _ in sorted(best, key=lambda each: -each[0]))
        paired = filter(None, map(coarse.get, sorted(list(worst_first)[:COLUMNS_PAIRED])))
        best += [each for two in combinations(paired, 2) for each in self._best(prior, two, half, kind, weights)]
        best = sorted(best, key=lambda each: -each[0])[
            : 20 if self._found.metric.definition.is_own else WEIGHED_CLOSELY
        ]
        if not best:
            return []
        # The first ranking went by size alone. This one goes by how sure each value is.
        tallies, unit = np.array([tally for _, _, tally in best]), weights.mean()
        times = 8 if self._found.metric.definition.is_own else 40
        draws = self._random.standard_gamma(np.repeat(tallies / unit, times, axis=0)) * unit
        spread = np.nan_to_num(
            self._found.metric.of(self._kinds, draws).reshape(len(best), times).std(axis=1), nan=np.inf
        )
        sureness = self._excess(tallies) / np.maximum(spread, 1e-12)
        # A second condition must earn its place.
        sureness = np.nan_to_num(sureness, nan=-np.inf) - [len(each.parts) for _, each, _ in best]
        return [best[place][1] for place in np.argsort(-sureness, kind="stable")[: len(RISK_SPENT)]]

    def _excess(self, tallies: Array) -> Floats:
        return np.asarray(self._side * (self._found.metric.of(self._kinds, tallies) - self._bound))

    def _prior(self, kind: Array, weights: Floats) -> Floats:
        """Two ordinary rows of each true label, so that a slice with one such row is not extreme."""
        tally = np.bincount(kind, weights, len(self._kinds.truth))
        label = self._kinds.truth if self._kinds.truth.dtype.kind in "iu" else np.zeros(len(tally), np.intp)
        return np.asarray(2 * weights.mean() * tally / np.maximum(np.bincount(label, tally)[label], 1e-300))

    def _best(
        self, prior: Floats, by: Sequence[Cuts], half: Mask, kind: Array, weights: Floats
    ) -> list[tuple[float, Slice, Floats]]:
        """The few worst slices of one column or a pair, each with its weight of each kind of row."""
        shape = [cuts.count for cuts in by]
        part = by[0].of_row if len(by) == 1 else by[0].of_row * shape[1] + by[1].of_row
        sizes = _summed(by, np.bincount(part[self._usable], minlength=np.prod(shape)).reshape(*shape, 1))[:, 0]
        large = np.flatnonzero(sizes >= self._least_rows)
        self._tried[tuple(map(id, by))] = len(large)
        if not len(large):
            return []
        by_part = np.bincount(part[half] * len(prior) + kind, weights, np.prod(shape) * len(prior))
        tallies = np.maximum(_summed(by, by_part.reshape(*shape, len(prior)))[large], 0) + prior
        excess = np.nan_to_num(self._excess(tallies), nan=-np.inf)
        scores = np.where(excess > 0, excess * np.sqrt(sizes[large]), excess)
        return [
            (float(scores[n]), Slice(tuple(_parts(by, int(large[n])))), tallies[n].copy())
            for n in np.argsort(-scores, kind="stable")[:5]
            if np.isfinite(scores[n])
        ]


def _are_whole(column: pd.Series) -> bool:
    return columns.is_number(column) and not (column.dropna() % 1).any()


def _summed(by: Sequence[Cuts], by_part: Array) -> Array:
    for axis, cuts in enumerate(by):
        by_part = np.moveaxis(cuts.sums(np.moveaxis(by_part, axis, 0)), 0, axis)
    return by_part.reshape(-1, by_part.shape[-1])


def _parts(by: Sequence[Cuts], place: int) -> Iterator[tuple[Cuts, int]]:
    places = np.unravel_index(place, [len(cuts.first) for cuts in by])
    return zip(by, map(int, places), strict=True)


def _kinds_of_row(metric: Metric, cases: Cases, lots: Floats) -> tuple[Array, Cases]:
    """Rows that are much alike to the metric, and one of each kind to stand for them while slices are ranked."""

    def steps(values: Array, count: int) -> Array:
        levels = [*np.arange(1, count) / count, 0.98, 0.995]
        return np.searchsorted(np.quantile(values, np.sort(levels), method="lower"), values)

    mistakes = metric.mistakes(cases)
    if metric.kind in ("labels", "clusters"):
        # With many labels, which wrong one it was hardly matters.
        parts = cases.truth, cases.guess if metric.label_count**2 <= MOST_KINDS else cases.guess == cases.truth
    elif metric.kind in ("scores", "probabilities"):
        parts = cases.truth, steps(cases.guess if metric.kind == "scores" else mistakes, SCORE_STEPS)
    else:
        parts = 2 * steps(cases.truth, 3) + (cases.guess > cases.truth), steps(mistakes, SCORE_STEPS // 2)
    kind = pd.factorize(parts[0].astype(np.int64) * (int(parts[1].max()) + 1) + parts[1], sort=True)[0]
    order = np.lexsort((lots, mistakes, kind)) if metric.kind not in ("labels", "clusters") else np.argsort(kind)
    sizes = np.bincount(kind)
    return kind, cases.take(order[sizes.cumsum() - (sizes + 1) // 2])
