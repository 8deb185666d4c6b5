"""Whether a metric meets a bound, or stands as it should to a rival, in each group."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlbehave import words
from mlbehave.assertions.confidence import Bootstrap
from mlbehave.checks.bounds import as_a_percentage, as_points, check_percent_is_clear
from mlbehave.checks.judging import Rounding, comparing_numbers, number_meeting
from mlbehave.checks.measurement import Measurement
from mlbehave.data.columns import Floats, Mask
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import ANYTHING, Amount, Comparison, Condition, Level, Percentage, Relation, Versus
from mlbehave.metrics.base import SHARE, Metric
from mlbehave.metrics.numbers import ROWS

# A metric is a long sum, and a difference of two is near zero however large they are.
ROUNDING = Rounding(unit=1e-13)


@dataclass(frozen=True)
class Beside:
    """A value for each group that stands beside the metric's. `key` is its name in the results."""

    key: str
    heading: str
    values: Floats
    is_share: bool = False


@dataclass(frozen=True)
class Verdicts:
    """For each group. `finding` is one sentence on them all, or puts a single one in words."""

    fails: Mask
    badness: Floats
    finding: str | Callable[[int], str]
    columns: list[Beside] = field(default_factory=list)
    measured: dict[str, float] = field(default_factory=dict)
    #: The least and the most that would pass: each one number, or one for each group.
    allowed: tuple[Any, Any] = ANYTHING


def _bounds(ends: Mapping[str, Floats], of: str = "") -> list[Beside]:
    keys = {"at least": "lower_bound", "at most": "upper_bound"}
    return [Beside(keys[word], f"{of}surely {word}", values) for word, values in ends.items() if word]


def shown(metric: Metric, value: float, *beside: float) -> str:
    scale = 100 if metric.definition.needs_percent else 1
    return words.beside(value * scale, *(each * scale for each in beside)) + "%" * (scale > 1)


def check_bounds(metric: Metric, condition: Condition) -> None:
    low, high = metric.definition.range
    if condition.test in ("missing", "contains") or any(isinstance(each, str | bool) for each in condition.values):
        raise CannotJudge(f"The {metric.title} is a number. Give it a bound, such as `at least 0.8`.")
    for bound in map(float, condition.values):
        if not low <= bound <= high:
            ends = f"from {words.exact(low)} " * math.isfinite(low) + (
                f"up to {words.exact(high)}" if high < math.inf else "up"
            )
            way_out = as_a_percentage(bound) if high == 1 else ""
            raise CannotJudge(f"The {metric.title} runs {ends}, so it can never be {words.exact(bound)}.{way_out}")
    if metric.definition.needs_percent and not all(isinstance(each, Percentage) for each in condition.values):
        raise CannotJudge(f"Write the bound of the {metric.title} with a %, since 0.5 could mean 50% or 0.5%.")


def check_amount(metric: Metric, amount: Amount | None) -> None:
    if amount is None:
        return
    low, high = metric.definition.range
    if metric.definition.needs_percent and amount.unit == "plain" and amount.size:
        raise CannotJudge(f"For the {metric.title}, write `2 percentage points` or `2% of its value`.")
    if metric.definition.range == SHARE or metric.definition.needs_percent:
        check_percent_is_clear(amount, f"the {metric.title}")
    if not amount.is_relative and amount.size >= high - low:
        way_out = as_points(amount)
        raise CannotJudge(f"The {metric.title} can never move by more than {words.exact(high - low)}.{way_out}")


def against_bound(found: Measurement, rule: Level, confidence: float | None) -> Verdicts:
    metric, condition = found.metric, rule.plain
    check_bounds(metric, condition)
    bounds = [float(each) for each in condition.values]
    judge, values = number_meeting(Level(condition), ROUNDING), found.values
    ends = {"": values}
    if confidence:
        if condition.negated or condition.test == "is":
            raise CannotJudge("A confidence goes with `at least`, `at most`, `above`, `below` or `between`.")
        sides = [-1, 1] if condition.test == "between" else [-1 if condition.test in ("above", "at least") else 1]
        bootstraps = found.bootstraps()
        ends = {_word(side): _sure_bounds(found, bootstraps, side, confidence) for side in sides}
    fails, badness = (np.max(each, axis=0) for each in zip(*(judge(end, None) for end in ends.values()), strict=True))

    def finding(place: int) -> str:
        rows = "" if metric.definition is ROWS else f" on {words.count(found.sizes[place], 'row')}"
        text = f"the {metric.title} is {shown(metric, values[place], *bounds)}{rows}."
        sure = (f"{word} {shown(metric, end[place], *bounds)}" for word, end in ends.items())
        text += with_confidence(confidence, f"it is {' and '.join(sure)}")
        return f"{text} It should be {_in_words(metric, condition)}." if fails[place] else text

    return Verdicts(fails, badness, finding, _bounds(ends), allowed=rule.span)


def _sure_bounds(found: Measurement, bootstraps: list[Bootstrap], side: int, confidence: float) -> Floats:
    bounds = [each.bound(side, confidence, found.random(n)) for n, each in enumerate(bootstraps)]
    low, high = found.metric.definition.range
    return np.clip(bounds, low, found.values) if side < 0 else np.clip(bounds, found.values, high)


def _word(side: int) -> str:
    return "at least" if side < 0 else "at most"


def with_confidence(confidence: float | None, claim: str) -> str:
    return f" With {words.exact(100 * confidence)}% confidence {claim}." if confidence else ""


def _in_words(metric: Metric, condition: Condition) -> str:
    if not metric.definition.needs_percent:
        return str(condition)
    bounds = " and ".join(f"{words.exact(100 * float(bound))}%" for bound in condition.values)
    return f"{'not ' * condition.negated}{condition.test} {bounds}".removeprefix("is ")


@dataclass(frozen=True)
class Rivalry:
    """`bound` gives a group's bound on our value less the rival's, on one side, absolute or relative."""

    title: str
    values: Floats
    bound: Callable[[int, int, float, bool], float]


def relation_of(metric: Metric, rule: Versus) -> Relation:
    if rule.claim == "equal":
        return "equal"
    if not metric.definition.better:
        raise CannotJudge(
            f"For the {metric.title}, neither higher nor lower is better. "
            "Write `should match ... within` or `should not change by more than`."
        )
    if rule.claim == "better":
        return "above" if metric.definition.better > 0 else "below"
    return "not below" if metric.definition.better > 0 else "not above"


def against_rival(found: Measurement, rival: Rivalry, rule: Versus, confidence: float | None) -> Verdicts:
    metric, ours, theirs = found.metric, found.values, rival.values
    relation, is_relative = relation_of(metric, rule), bool(rule.amount and rule.amount.is_relative)
    comparison = Comparison(relation, rule.amount)
    judge, unit = comparing_numbers(comparison, ROUNDING), np.abs(theirs) if is_relative else 1
    leads = {"": ours - theirs}
    if confidence:
        sides = [-1, 1] if relation == "equal" else [-metric.definition.better]
        leads = {
            _word(side): unit * np.array([rival.bound(n, side, confidence, is_relative) for n in range(len(ours))])
            for side in sides
        }
    judged = (judge(theirs + lead if word else ours, theirs) for word, lead in leads.items())
    fails, badness = (np.max(each, axis=0) for each in zip(*judged, strict=True))
    fails |= ~np.isfinite(list(leads.values())).all(axis=0)

    def signed(value: float) -> str:
        limit = [math.copysign(rule.amount.size, value)] if rule.amount and not is_relative else []
        return f"{'+' * bool(value >= 0)}{shown(metric, value, *limit)}"

    def finding(place: int) -> str:
        pair = ours[place], theirs[place]
        lead = signed(pair[0] - pair[1])
        if is_relative and pair[1]:
            lead += f", {words.percent(abs((pair[0] - pair[1]) / pair[1]))} of its value"
        sure = " and ".join(f"{word} {signed(each[place])}" for word, each in leads.items())
        return (
            f"the {metric.title} is {shown(metric, *pair)} against {shown(metric, *pair[::-1])} {rival.title} "
            f"({lead}), on {words.count(found.sizes[place], 'row')}."
        ) + with_confidence(confidence, f"the difference is {sure}")

    beside = [Beside("reference", rival.title, theirs), *_bounds(leads, "difference ")]
    low, high = (theirs + end * unit if math.isfinite(end) else end for end in comparison.span)
    return Verdicts(fails, badness, finding, beside, allowed=(low, high))
