"""Whether each value meets a rule, and by how much it misses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlbehave.data.columns import Floats, Mask
from mlbehave.data.conditions import compare
from mlbehave.grammar.terms import Amount, Comparison, Condition, Level

Values = npt.NDArray[Any]
Scale = Literal["number", "probability", "label", "date"]
#: From values and what they are compared with, to the rows that break the rule and how far each went the wrong way.
Judge = Callable[[Values, Values | None], tuple[Mask, Floats]]
UNITS_OF_ROUNDING, BLOCK = 4, 16_000


@dataclass(frozen=True)
class Rounding:
    """What counts as a tie: a few units of the values' own last digit, and at the least `floor`."""

    unit: float = 0.0
    floor: float = 0.0

    @classmethod
    def of(cls, *answers: Values) -> "Rounding":
        return cls(max((float(np.finfo(each.dtype).eps) for each in answers if each.dtype.kind == "f"), default=0.0))

    def with_floor(self, predictions: Values) -> "Rounding":
        """A sum that lands near zero carries the rounding of terms of the usual size, which differs by batch."""
        usual = float(np.median(np.abs(predictions), overwrite_input=True))
        return Rounding(self.unit, UNITS_OF_ROUNDING * float(np.finfo(float).eps) * usual)

    def tie(self, size: Any) -> Any:
        return UNITS_OF_ROUNDING * self.unit * size + self.floor


def is_movement(rule: Level | Comparison) -> bool:
    """Whether it holds a value against the same one before a change."""
    return isinstance(rule, Comparison) and rule.other is None


def allowance(amount: Amount | None, reference: Any) -> Any:
    if amount is None:
        return 0
    return amount.size * np.abs(reference) if amount.is_relative else amount.size


def comparing_numbers(rule: Comparison, rounding: Rounding) -> Judge:
    def judge(values: Values, reference: Values | None) -> tuple[Mask, Floats]:
        assert reference is not None
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            gap = np.subtract(values, reference, dtype=np.result_type(values, reference, np.int64))
            gap = np.abs(gap) if rule.relation == "equal" else gap if rule.relation in ("below", "not above") else -gap
            allowed = allowance(rule.amount, reference)
            tie = rounding.tie(np.minimum(np.abs(values), np.abs(reference)) + allowed)
            if rule.relation in ("above", "below"):
                broken = ~((-gap > tie) & (-gap >= allowed - tie))
            else:
                broken = (gap > allowed + tie) | (np.isnan(values) != np.isnan(reference))
            if rule.amount and rule.amount.is_relative:
                gap = gap / np.abs(reference)
        return broken, np.where(np.isnan(gap), 0.0, gap)

    return _in_blocks(judge)


def _in_blocks(judge: Judge) -> Judge:
    """Its many steps then stay in the processor's cache, and take no memory."""

    def whole(values: Values, reference: Values | None) -> tuple[Mask, Floats]:
        if len(values) <= 2 * BLOCK:
            return judge(values, reference)
        broken, gap = np.empty(len(values), bool), np.empty(len(values))
        for start in range(0, len(values), BLOCK):
            block = slice(start, start + BLOCK)
            broken[block], gap[block] = judge(values[block], None if reference is None else reference[block])
        return broken, gap

    return whole


def comparing_labels(values: Values, reference: Values | None) -> tuple[Mask, Floats]:
    return _yes_or_no(values != reference)


def number_meeting(rule: Level, rounding: Rounding) -> Judge:
    condition = rule.condition

    def judge(values: Values, _: Values | None) -> tuple[Mask, Floats]:
        gaps = np.isnan(values)
        if condition.test == "missing":
            return _yes_or_no((gaps != condition.negated) != rule.wanted)
        tie = rounding.tie(np.abs(np.nan_to_num(values, posinf=0, neginf=0)))
        met = (compare(values, condition.test, condition.values, tie) != condition.negated) & ~gaps
        outside = np.where(gaps, -np.inf, _distance_outside(values.astype(float), condition))
        return met != rule.wanted, outside if rule.wanted != condition.negated else np.where(gaps, outside, -outside)

    return _in_blocks(judge)


def meeting(rule: Level, meets: Callable[[Values], Mask]) -> Judge:
    return lambda values, _: _yes_or_no(meets(values) != rule.wanted)


def _yes_or_no(broken: Mask) -> tuple[Mask, Floats]:
    return broken, broken.astype(np.float32)


def _distance_outside(values: Floats, condition: Condition) -> Any:
    bounds: Any = condition.values
    if condition.test == "is":
        return np.min([np.abs(values - bound) for bound in bounds], axis=0)
    if condition.test == "between":
        return np.maximum(bounds[0] - values, values - bounds[1])
    return bounds[0] - values if condition.test in ("above", "at least") else values - bounds[0]


@dataclass(frozen=True)
class Trial:
    """A rule made ready for one subject. `title` names the subject, and `show` turns its values into words."""

    rule: Level | Comparison
    title: str
    scale: Scale
    judge: Judge
    show: Callable[[Values], pd.Series]
    rounding: Rounding = Rounding()
    other_title: str = ""

    @property
    def is_movement(self) -> bool:
        return is_movement(self.rule)
