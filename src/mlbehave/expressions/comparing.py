"""Comparing arrays with bounds or with each other, and the scales that say which bounds and tolerances make sense."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np

from mlbehave import words
from mlbehave.data import conditions
from mlbehave.data.columns import Floats, Mask
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Amount, Condition, Percentage, Points, Relation, as_typed
from mlbehave.metrics.base import SHARE, Array, MetricDefinition
from mlbehave.models.labels import Labels

Kind = Literal["number", "probability", "label", "date"]
#: A relation, or one that depends on whether higher is better.
Claim = Relation | Literal["better", "not better", "worse", "not worse"]
_CLAIMS: dict[Claim, Claim] = {
    "above": "not above", "below": "not below", "unequal": "equal", "better": "not better", "worse": "not worse",
}  # fmt: skip
OPPOSITE = _CLAIMS | {negative: positive for positive, negative in _CLAIMS.items()}
#: What each claim means where higher is better, and where lower is.
_BY_SIDE: dict[Claim, tuple[Relation, Relation]] = {
    "better": ("above", "below"),
    "worse": ("below", "above"),
    "not better": ("not above", "not below"),
    "not worse": ("not below", "not above"),
}


def demands_a_difference(claim: Claim) -> bool:
    """Say whether a tie breaks the claim."""
    return claim in _CLAIMS


def as_relation(claim: Claim, higher_is_better: bool = True) -> Relation:
    return _BY_SIDE[claim][not higher_is_better] if claim in _BY_SIDE else cast(Relation, claim)


@dataclass(frozen=True)
class Scale:
    """The scale of a value that each row has. `title` follows "The" in a message."""

    title: str
    kind: Kind
    labels: Labels | None = None

    @property
    def is_a_share(self) -> bool:
        return self.kind == "probability"

    def check_condition(self, condition: Condition) -> None:
        for bound in condition.values if self.kind == "probability" else ():
            if not isinstance(bound, str) and not 0 <= bound <= 1:
                way_out = _as_a_percentage(bound)
                raise CannotJudge(f"A probability runs from 0 to 1, so it can never be {words.exact(bound)}.{way_out}")

    def relation(self, claim: Claim) -> Relation:
        """Return what the claim means for numbers on this scale."""
        if claim in _BY_SIDE:
            raise CannotJudge(
                f"For the {self.title}, neither higher nor lower is better. "
                "Write `should match ... within` or `should not change by more than`."
            )
        return as_relation(claim)

    def check_tolerance(self, amount: Amount | None, relation: Relation = "equal") -> None:
        # Ordered labels have a direction, and move by whole steps.
        is_ordered = self.labels and self.labels.ranks and (amount is None or amount.unit == "plain")
        if self.kind == "label" and not is_ordered and (relation not in ("equal", "unequal") or amount):
            raise self._not_a_number()
        if self.kind != "probability" or amount is None:
            return
        _check_percent_is_clear(amount, "a probability")
        if amount.is_relative:
            if relation in ("not below", "below") and amount.size >= 1 and (amount.size > 1 or relation != "below"):
                raise CannotJudge("A probability can never fall by more than 100% of its value.")
        elif amount.size > 1 or (amount.size == 1 and not demands_a_difference(relation)):
            way_out = _as_points(amount)
            raise CannotJudge(f"A probability runs from 0 to 1, so it can never move by more than 1.{way_out}")

    def check_has_average(self) -> None:
        if self.kind in ("label", "date"):
            raise self._not_a_number()

    @property
    def instead_of_label(self) -> str:
        """What to write where a label was asked to be a number."""
        if self.labels is None or self.title != "prediction":
            return "Use `be`, `be one of` or `match`."
        positive = self.labels.obvious_positive
        label = self.labels.quoted(-1 if positive is None else positive)
        return f"Write `the probability of {label}` in place of `the prediction`."

    def _not_a_number(self) -> CannotJudge:
        problem = f"The {self.title} is not a number, so it has no direction, size or average."
        return CannotJudge(f"{problem} {self.instead_of_label}")


@dataclass(frozen=True, kw_only=True)
class MetricScale(Scale):
    """The scale of a statistic, which has a range and may have a better side."""

    definition: MetricDefinition
    kind: Kind = "number"

    @property
    def is_a_share(self) -> bool:
        definition = self.definition
        return definition.range[1] == 1 or definition.needs_percent or definition.is_fraction

    def format(self, value: float, *others: float) -> str:
        """Write a value with as many digits as tell it from the others."""
        factor = 100 if self.definition.needs_percent else 1
        return words.distinct_number(value * factor, *(each * factor for each in others)) + "%" * (factor > 1)

    def check_condition(self, condition: Condition) -> None:
        low, high = self.definition.range
        if condition.is_about_gaps or any(isinstance(each, str | bool) for each in condition.values):
            raise CannotJudge(f"The {self.title} is a number. Give it a bound, such as `at least 0.8`.")
        for bound in condition.values:
            self._check_unit(bound)
        for bound in map(float, condition.values):
            if not low <= bound <= high:
                start = f"from {words.exact(low)} " if math.isfinite(low) else ""
                end = f"up to {words.exact(high)}" if math.isfinite(high) else "up"
                way_out = _as_a_percentage(bound) if high == 1 else ""
                raise CannotJudge(
                    f"The {self.title} runs {start}{end}, so it can never be {words.exact(bound)}.{way_out}"
                )

    def _check_unit(self, bound: Any) -> None:
        """Refuse a bound that could mean two things, with or without its %."""
        definition, is_percentage = self.definition, isinstance(bound, Percentage)
        if definition.needs_percent and not is_percentage:
            raise CannotJudge(f"Write the bound of the {self.title} with a %, since 0.5 could mean 50% or 0.5%.")
        if definition.is_fraction and not is_percentage and abs(bound) >= 1:
            said = words.exact(bound)
            raise CannotJudge(f"For the {self.title}, {said} is {words.exact(100 * bound)}%. Write it with its %.")
        if definition.instead_of_percent and type(bound) is Percentage and bound:
            step = as_typed(Points(bound)) if self.is_a_share else words.exact(bound)
            raise CannotJudge(
                f"For the {self.title}, {as_typed(bound)} can mean two things. Write `{step}` for that much, "
                f"or for a share use {definition.instead_of_percent}."
            )

    def relation(self, claim: Claim) -> Relation:
        better = self.definition.better
        return as_relation(claim, better > 0) if better else super().relation(claim)

    def check_tolerance(self, amount: Amount | None, relation: Relation = "equal") -> None:
        if amount is None:
            return
        low, high = self.definition.range
        if self.definition.needs_percent and amount.unit == "plain" and amount.size:
            raise CannotJudge(f"For the {self.title}, write `2 percentage points` or `2% of its value`.")
        if self.definition.range == SHARE or self.definition.needs_percent or self.definition.is_fraction:
            _check_percent_is_clear(amount, f"the {self.title}")
        if not amount.is_relative and amount.size >= high - low:
            way_out = _as_points(amount)
            raise CannotJudge(f"The {self.title} can never move by more than {words.exact(high - low)}.{way_out}")


def _check_percent_is_clear(amount: Amount, share: str) -> None:
    if amount.unit == "percent":
        hundredths = words.exact(100 * amount.size)
        raise CannotJudge(
            f"{hundredths}% of {share} can mean two things. Write `{hundredths} percentage points` for a step "
            f"of {words.exact(amount.size)}, or `{hundredths}% of its value`."
        )


def _as_a_percentage(bound: float) -> str:
    return f" For a percentage, write {words.exact(bound)}%." if 1 < bound <= 100 else ""


def _as_points(amount: Amount) -> str:
    return f" Did you mean `{words.exact(amount.size)} percentage points`?" if amount.unit == "plain" else ""


#: From values and what they are compared with, to those that break the rule and how far each went the wrong way.
Compare = Callable[[Array, Array | None], tuple[Mask, Floats]]

UNITS_OF_ROUNDING = 4
#: Rows are compared so many at a time, which keeps the temporary arrays small.
BLOCK = 16_000


@dataclass(frozen=True)
class Rounding:
    """What counts as a tie: a few units of the values' own last digit, and at the least `floor`."""

    unit: float = 0.0
    floor: float = 0.0

    @classmethod
    def of(cls, *arrays: Array) -> "Rounding":
        return cls(max((float(np.finfo(each.dtype).eps) for each in arrays if each.dtype.kind == "f"), default=0.0))

    def with_floor(self, predictions: Array) -> "Rounding":
        """Allow for a sum that lands near zero, and carries the rounding of terms of the usual size."""
        usual = float(np.median(np.abs(predictions), overwrite_input=True))
        return Rounding(self.unit, UNITS_OF_ROUNDING * float(np.finfo(float).eps) * usual)

    def tie(self, size: Any) -> Any:
        return UNITS_OF_ROUNDING * self.unit * size + self.floor


# A statistic is a long sum, and a difference of two is near zero however large they are.
STATISTIC_ROUNDING = Rounding(unit=1e-13)


def tolerance(amount: Amount | None, reference: Any) -> Any:
    """Return the amount in the values' own unit."""
    if amount is None:
        return 0
    if amount.other:
        pick = np.maximum if amount.whichever == "larger" else np.minimum
        return pick(*(tolerance(each, reference) for each in amount.parts))
    return amount.size * np.abs(reference) if amount.is_relative else amount.size


def compare_numbers(
    relation: Relation, amount: Amount | None, rounding: Rounding, limit: Amount | None = None
) -> Compare:
    """Return the function that holds numbers against others. With a `limit`, they differ by `amount` up to that."""
    is_exclusive = bool(amount and amount.is_exclusive)

    def compare(values: Array, reference: Array | None) -> tuple[Mask, Floats]:
        assert reference is not None
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            difference = np.subtract(values, reference, dtype=np.result_type(values, reference, np.int64))
            if relation in ("equal", "unequal"):
                move = np.abs(difference)
            else:
                move = difference if relation in ("above", "not above") else -difference
            allowed = tolerance(amount, reference)
            tie = rounding.tie(np.minimum(np.abs(values), np.abs(reference)) + allowed)
            if limit:
                violation = np.maximum(allowed - move, move - tolerance(limit, reference))
                broken = ~(violation <= tie)
            elif demands_a_difference(relation):
                violation = -move
                broken = ~(move > allowed + tie if is_exclusive else (move > tie) & (move >= allowed - tie))
            else:
                violation = move
                broken = move >= allowed - tie if is_exclusive else move > allowed + tie
                broken |= np.isnan(values) != np.isnan(reference)
            if amount and amount.is_relative:
                violation = violation / np.abs(reference)
        return broken, np.where(np.isnan(violation), 0.0, violation)

    return _in_blocks(compare)


def compare_labels(relation: Relation) -> Compare:
    """Return the function that holds labels to be `equal` or `unequal` to others."""
    return lambda values, reference: broken_where((values != reference) if relation == "equal" else values == reference)


def compare_with_bounds(condition: Condition, wanted: bool, rounding: Rounding) -> Compare:
    """Return the function that holds numbers against a condition, which they must meet if `wanted` and else not."""

    def compare(values: Array, _: Array | None) -> tuple[Mask, Floats]:
        missing = np.isnan(values)
        if condition.is_about_gaps:
            return broken_where((missing != condition.negated) != wanted)
        tie = rounding.tie(np.abs(np.nan_to_num(values, posinf=0, neginf=0)))
        met = (conditions.compare(values, condition.operator, condition.values, tie) != condition.negated) & ~missing
        outside = _distance_outside(values.astype(float), condition)
        return met != wanted, np.where(missing, -np.inf, outside if wanted != condition.negated else -outside)

    return _in_blocks(compare)


def broken_where(broken: Mask) -> tuple[Mask, Floats]:
    """Return the result of a comparison that has no size."""
    return broken, broken.astype(np.float32)


def _distance_outside(values: Floats, condition: Condition) -> Any:
    bounds: Any = condition.values
    if condition.operator == "is":
        return np.min([np.abs(values - bound) for bound in bounds], axis=0)
    if condition.operator == "between":
        return np.maximum(bounds[0] - values, values - bounds[1])
    return bounds[0] - values if condition.operator in ("above", "at least") else values - bounds[0]


def _in_blocks(compare: Compare) -> Compare:
    def whole(values: Array, reference: Array | None) -> tuple[Mask, Floats]:
        if len(values) <= 2 * BLOCK:
            return compare(values, reference)
        broken, violation = np.empty(len(values), bool), np.empty(len(values))
        for start in range(0, len(values), BLOCK):
            block = slice(start, start + BLOCK)
            broken[block], violation[block] = compare(values[block], None if reference is None else reference[block])
        return broken, violation

    return whole
