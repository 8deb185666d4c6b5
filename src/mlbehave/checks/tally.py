"""From rows to a verdict: the share or the average, in each group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlbehave.checks.judging import Trial, Values
from mlbehave.checks.outcome import Outcome
from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.data.groups import Grouping
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import HowMany


@dataclass(frozen=True)
class Tally:
    """Arrays with a place for each group, and without groups just one. `offending` has a place for each row."""

    sizes: Positions
    broken: Positions
    judged: Mask
    fails: Mask
    badness: Floats
    offending: Mask
    mean: Floats | None = None
    reference_mean: Floats | None = None

    def worst_first(self) -> Positions:
        groups = np.flatnonzero(self.judged)
        return groups[np.lexsort((-self.badness[groups], ~self.fails[groups]))]


def tally(
    trial: Trial, outcome: Outcome, how_many: HowMany, grouping: Grouping | None, weights: Floats | None
) -> Tally:
    """`weights` bear on an average. A share counts rows."""

    def per_group(rows: Mask) -> Positions:
        return np.array([np.count_nonzero(rows)]) if grouping is None else grouping.sizes(rows)

    def total(values: Values) -> Floats:
        counted = pd.Series(values[outcome.counted], dtype=float)
        if grouping is None:
            return np.array([counted.sum()])
        return counted.groupby(grouping.of_row[outcome.counted]).sum().reindex(range(grouping.count)).to_numpy()

    def mean(values: Values) -> Floats:
        if weights is None:
            return total(values) / np.maximum(sizes, 1)
        if not (mass := total(weights))[judged].all():
            raise CannotJudge("The weights of these rows add up to 0, so they have no average.")
        return total(values * weights) / np.where(judged, mass, 1)

    sizes, broken = per_group(outcome.counted), per_group(outcome.broken)
    if grouping and trial.is_movement:
        grouping = grouping.altered_in(outcome.counted)
    judged = sizes > 0 if grouping is None else grouping.judged(outcome.counted)
    offending, means = outcome.broken, {}
    if how_many.kind == "average":
        means = {
            "mean": mean(outcome.value),
            "reference_mean": None if outcome.reference is None else mean(outcome.reference),
        }
        fails, badness = trial.judge(means["mean"], means["reference_mean"])  # type: ignore[arg-type]
    else:
        sign = 1 if how_many.kind == "at least" else -1
        badness = sign * (how_many.share - (sizes - broken) / np.maximum(sizes, 1))
        fails = badness > 1e-13  # 9 of 10 meets 90%, however it rounds.
        offending = outcome.broken if sign > 0 else outcome.counted & ~outcome.broken
    fails = fails & judged
    offending = offending & (fails[0] if grouping is None else fails[grouping.of_row])
    return Tally(sizes, broken, judged, fails, badness, offending, **means)
