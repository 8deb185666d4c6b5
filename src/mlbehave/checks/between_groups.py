"""Rules that compare a metric's groups with each other: gaps, ratios and order."""

import numpy as np

from mlbehave import words
from mlbehave.assertions.confidence import LEAST_DRAWS, quantile
from mlbehave.checks.judging import allowance, comparing_numbers
from mlbehave.checks.measurement import Measurement
from mlbehave.checks.metric_verdicts import ROUNDING, Beside, Verdicts, check_amount, shown, with_confidence
from mlbehave.data.columns import Floats, Mask
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Amount, Comparison, Relation
from mlbehave.metrics.base import Array


def _ends(found: Measurement, confidence: float) -> tuple[Array, Array]:
    """Draws of how low and of how high each group could be: a line for each draw, and a column for each group."""
    groups = list(enumerate(found.bootstraps()))

    def drawn(side: int) -> Array:
        draws = [each.draws(side, confidence, found.random(n))[: 2 * LEAST_DRAWS].copy() for n, each in groups]
        shortest = min(map(len, draws))
        return np.column_stack([each[:shortest] for each in draws])

    return drawn(-1), drawn(1)


def _highest_other(highs: Array) -> Array:
    """For each group, the highest among the rest."""
    top = np.sort(highs, axis=-1)[..., -2:]
    return np.where(highs == top[..., 1:], top[..., :1], top[..., 1:])


def _lowest_other(lows: Array) -> Array:
    return -_highest_other(-lows)


def _with_the_worst(fails: Mask, badness: Floats, is_broken: bool) -> Mask:
    """Where only the bound breaks the rule, the group nearest to breaking it stands for that."""
    return np.asarray(fails | (is_broken & (np.arange(len(fails)) == badness.argmax())))


def _span(found: Measurement) -> str:
    metric, values = found.metric, found.values
    low, high = int(values.argmin()), len(values) - 1 - int(values[::-1].argmax())
    return (
        f"The {metric.title} runs from {shown(metric, values[low], values[high])}{found.where(low)} "
        f"to {shown(metric, values[high], values[low])}{found.where(high)}"
    )


def gap(found: Measurement, amount: Amount, confidence: float | None) -> Verdicts:
    """The groups that fail are those that come off worse, or both ends if neither is the worse."""
    metric, values = found.metric, found.values
    check_amount(metric, amount)
    judge = comparing_numbers(Comparison("not below", amount), ROUNDING)
    low, high = judge(values, _highest_other(values)), judge(_lowest_other(values), values)
    fails, badness = {1: low, -1: high, 0: (low[0] | high[0], np.maximum(low[1], high[1]))}[metric.definition.better]
    size = float(np.ptp(values))
    summary, measured = f"{_span(found)}, a gap of {shown(metric, size, amount.size)}.", {"gap": size}
    allowed = allowance(amount, values.max())
    if confidence:
        lows, highs = _ends(found, confidence)
        gaps = _highest_other(highs) - lows
        widest = measured["upper_bound"] = max(size, quantile(gaps.max(axis=1), 1, confidence))
        fails = _with_the_worst(fails, badness, widest > allowed)
        summary += with_confidence(confidence, f"it is at most {shown(metric, widest, allowed)}")
    top = values.min() / (1 - amount.size) if amount.is_relative and amount.size < 1 else values.min() + allowed
    span = (values.min(), top) if metric.definition.better < 0 else (values.max() - allowed, values.max())
    return Verdicts(fails, badness, summary, measured=measured, allowed=span)


def ratio(found: Measurement, share: float, confidence: float | None) -> Verdicts:
    """Each group against the highest, or if `share` is over 1 against the lowest."""
    values, side = found.values, -1 if share <= 1 else 1
    end, other_end = ("highest", "lowest")[::-side]
    base = values.max() if side < 0 else values.min()
    if values.min() < 0 or not base:
        raise CannotJudge(f"{_span(found)}. A ratio to 0 or of a negative number is undefined, and shows nothing fair.")
    ratios = values / base
    badness = side * (ratios - share)
    fails, worst = badness > 1e-12, float(ratios[badness.argmax()])
    summary = f"{_span(found)}. The {other_end} is {words.percent(worst, share)} of the {end}."
    if confidence:
        lows, highs = _ends(found, confidence)
        tops, bottoms = (lows, _highest_other(highs)) if side < 0 else (highs, _lowest_other(lows))
        drawn = tops / np.where(bottoms > 0, bottoms, np.nan)
        sure = quantile(side * (side * drawn).max(axis=1), side, confidence)
        fails = _with_the_worst(fails, badness, side * (sure - share) > 0)
        bound = f"at {'least' if side < 0 else 'most'} {words.percent(sure, share)}" if np.isfinite(sure) else "unknown"
        summary += with_confidence(confidence, f"it is {bound}")
    span = (share * base, np.inf) if side < 0 else (-np.inf, share * base)
    return Verdicts(fails, badness, summary, [Beside("ratio", f"of the {end}", ratios, is_share=True)], allowed=span)


def order(found: Measurement, relation: Relation) -> Verdicts:
    """Each group against the one before it."""
    metric, values = found.metric, found.values
    fails, badness = comparing_numbers(Comparison(relation), ROUNDING)(values[1:], values[:-1])
    place = int(np.lexsort((badness, fails))[-1])
    steps, pair = words.count(len(fails), "step"), (values[place], values[place + 1])
    summary = f"The {metric.title} goes from {shown(metric, values[0])} to {shown(metric, values[-1])} in {steps}."
    if fails.any():
        summary = (
            f"The order is broken in {fails.sum():,} of {steps}. Worst: the {metric.title} goes from "
            f"{shown(metric, *pair)}{found.where(place)} to {shown(metric, *pair[::-1])}{found.where(place + 1)}."
        )
    return Verdicts(np.r_[False, fails], np.r_[-np.inf, badness], summary, measured={"steps_broken": int(fails.sum())})
