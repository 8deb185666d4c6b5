"""Predicates: the nodes that hold a value or a statistic against a condition, or against another one.

A filter, a rule about rows and a rule about a metric are all made of these.
"""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, words
from mlbehave.data import columns, conditions, dates, numbers
from mlbehave.data.columns import Mask
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Expression, Source
from mlbehave.expressions.comparing import (
    OPPOSITE,
    STATISTIC_ROUNDING,
    Claim,
    Compare,
    Rounding,
    Scale,
    as_relation,
    broken_where,
    compare_labels,
    compare_numbers,
    compare_with_bounds,
    demands_a_difference,
    tolerance,
)
from mlbehave.expressions.contexts import Before, OnSplit, Operand, Production
from mlbehave.expressions.formulas import NEAREST_IN_RANGE, SHARE_OF, Formula
from mlbehave.expressions.outcome import Comparator, SweepRule
from mlbehave.expressions.statistics import Measurement
from mlbehave.expressions.values import Column, Prediction, Values
from mlbehave.grammar import strictness
from mlbehave.grammar.strictness import Demands
from mlbehave.grammar.terms import UNBOUNDED, Amount, Condition, Interval, Misfit, Relation, Scalar, allowed_difference
from mlbehave.metrics.base import Array
from mlbehave.models.labels import Labels
from mlbehave.project.labels import check_outlier_marks

#: The words for each claim that a tie breaks: after a When, and against another value.
_VERBS: dict[Claim, tuple[str, str]] = {
    "above": ("increase", "be above"),
    "below": ("decrease", "be below"),
    "unequal": ("change", "differ from"),
    "better": ("get better", "be better than"),
    "worse": ("get worse", "be worse than"),
}
_WITHOUT_AMOUNT: dict[Claim, str] = {"not above": "be at most", "not below": "be at least", "equal": "match"}


@dataclass(frozen=True)
class Predicate(Expression[Comparator[Operand]]):
    """Something that must hold of `left`."""

    left: Expression[Operand]

    def __str__(self) -> str:
        return f"{self.left} should {self.verb_phrase}"

    @property
    @abstractmethod
    def verb_phrase(self) -> str:
        """The words that follow `should`."""

    @property
    @abstractmethod
    def interval(self) -> Interval:
        """The range that it allows: for the left side, or for that less the right side."""

    @property
    def is_movement(self) -> bool:
        """Whether it holds the left side against itself before the change."""
        return False

    @abstractmethod
    def opposite(self) -> "Predicate[Operand]":
        """Return the predicate that holds wherever this one does not."""

    @abstractmethod
    def demands(self) -> Demands: ...

    @abstractmethod
    def check_scale(self, scale: Scale) -> None:
        """Refuse bounds and tolerances that make no sense on this scale."""

    def validate(self, source: Source) -> None:
        super().validate(source)
        # A run waits for the evaluated scale, which knows the labels too.
        if source.is_dry and (scale := self.left.declared_scale):
            self.check_scale(scale)

    def sides(self, source: Source) -> tuple[Operand, Operand | None]:
        return self.left.evaluate(source), None


@dataclass(frozen=True)
class Meets(Predicate[Operand]):
    """`be CONDITION`, or if not `wanted`, `not be CONDITION`. They differ from `be not` where a value is missing."""

    condition: Condition
    wanted: bool = True

    @property
    def verb_phrase(self) -> str:
        return f"{'not ' * (not self.wanted)}{self.condition.as_typed(is_rule=True)}"

    @property
    def interval(self) -> Interval:
        return self.condition.simplified(self.wanted).interval

    def opposite(self) -> "Meets[Operand]":
        if self.left.is_statistic:  # It is never missing, so `not be above` is the same as `be at most`.
            return replace(self, condition=self.condition.simplified(wanted=False))
        return replace(self, wanted=not self.wanted)

    def demands(self) -> Demands:
        return {"about": self.left, **strictness.of_condition(self.condition.simplified(self.wanted))}

    def check_scale(self, scale: Scale) -> None:
        scale.check_condition(self.condition)

    def validate(self, source: Source) -> None:
        super().validate(source)
        for label in self.condition.values if self.left == Prediction() and self.condition.operator == "is" else ():
            source.check_label(label)

    def evaluate(self, source: Source) -> Comparator[Operand]:
        left = self.left.evaluate(source)
        if isinstance(left, Measurement):
            return self._of_numbers(left, STATISTIC_ROUNDING)
        return self._of_values(left)

    def _of_numbers(self, left: Operand, rounding: Rounding) -> Comparator[Operand]:
        self.check_scale(left.scale)
        compare = compare_with_bounds(self.condition, self.wanted, rounding)
        return Comparator(self, left, None, left.scale, compare, rounding)

    def _of_values(self: "Meets[Values]", left: Values) -> Comparator[Values]:
        condition = left.source.setup.resolved(left.column, self.condition)
        if left.kind == "label" or condition.is_text_search:
            return self._of_texts(left, condition)
        if left.definition:
            self.check_scale(left.scale)
        bounds = tuple(_as_a_bound(left, value) for value in condition.values)
        in_numbers = replace(self, condition=replace(condition, values=bounds))
        return replace(in_numbers._of_numbers(left, Rounding.of(left.first)), decode=left.decode)

    def _of_texts(self: "Meets[Values]", left: Values, condition: Condition) -> Comparator[Values]:
        if left.kind != "label" and self.models:
            raise CannotJudge(f"The {left.title} is a number, and `contain` is for a model that writes text.")
        bound, labels = self, left.labels
        if labels:
            condition = self._with_known_labels(left, labels)
            bound = replace(self, condition=condition)

        def meets(codes: Array) -> Mask:
            return conditions.meets(left.decode(codes), condition, left.source.setup.table.day_first, True)

        # A function may give new labels in a later variant.
        by_label = cache(lambda count: meets(np.arange(count)))
        searches_known_labels = labels and labels.complete and condition.is_text_search
        if labels and searches_known_labels and (by_label(len(labels.names)) == self.wanted).all():
            answers = words.listed(labels.names, "or")
            raise CannotJudge(f"The model can only answer {answers}, so this rule could never fail.")

        def compare(codes: Array, _: Array | None) -> tuple[Mask, Any]:
            return broken_where((by_label(len(labels.names))[codes] if labels else meets(codes)) != self.wanted)

        return Comparator(bound, left, None, replace(left.scale, kind="label"), compare, Rounding(), decode=left.decode)

    def _with_known_labels(self: "Meets[Values]", left: Values, labels: Labels) -> Condition:
        condition = self.condition
        if condition.is_ordered and labels.ranks:
            ranks = np.array(labels.ranks)
            bounds = [ranks[labels.code(each)] for each in condition.values]
            is_met = conditions.compare(ranks, condition.operator, bounds)
            if is_met.all() or not is_met.any():
                raise CannotJudge(f"{'Every' if is_met.any() else 'No'} label is {condition}, so this checks nothing.")
            met = (labels.names[code] for code in np.argsort(ranks) if is_met[code])
            return Condition("is", tuple(met), condition.negated)
        if condition.is_ordered:
            raise CannotJudge(f"A label is not a number, so it is never {condition}. {left.scale.instead_of_label}")
        if condition.operator != "is":
            return condition
        if not labels.complete and any(labels.find(value) is None for value in condition.values):
            self._learn_labels(left, labels)
        for value in (each for each in condition.values if labels.find(each) is None):
            # An answer that a function never gives can be demanded, and fail. Forbidding it would check nothing.
            if labels.refuses(value) or self.wanted == condition.negated:
                way_out = "" if labels.complete else "If it can give that, list its `labels` in the settings."
                raise labels.unknown(value, way_out)
            labels.add(value)
        return replace(condition, values=tuple(labels.names[labels.code(value)] for value in condition.values))

    def _learn_labels(self: "Meets[Values]", left: Values, labels: Labels) -> None:
        """Add the labels that a function gives here or anywhere in the data, and those of the true answer."""
        setup = left.source.setup
        deque(self.left.evaluate(replace(left.source, labels_like=left)).variants, maxlen=0)
        with suppress(CannotJudge):  # The other rows may have been left out because it cannot take them.
            self.left.evaluate(Source(replace(setup.without_cases(), filters=()), labels_like=left))
        labels.add_y_true(setup.whole_y_true())


@dataclass(frozen=True)
class Comparison(Predicate[Operand]):
    """How `left` must stand to `right`, which is often the same node in another context."""

    relation: Claim
    right: Expression[Operand]
    amount: Amount | None = None
    #: For `by between`: the most by which they may differ. `amount` is then the least.
    limit: Amount | None = None

    @property
    def is_movement(self) -> bool:
        return self.right == Before(self.left)

    @property
    def is_relative(self) -> bool:
        return self.amount is not None and self.amount.is_relative

    @property
    def is_range(self) -> bool:
        """Whether it says `between`, with ends that are not both literals."""
        return isinstance(self.right, Formula) and self.right.operator is NEAREST_IN_RANGE

    @property
    def verb_phrase(self) -> str:
        relation, amount, right = self.relation, self.amount, self.right.worded_beside(self.left)
        is_positive, is_exclusive = demands_a_difference(relation), bool(amount and amount.is_exclusive)
        if self.is_range:
            return f"{'not ' * is_positive}be between {right}"
        if not self.is_movement and amount is None and relation in _WITHOUT_AMOUNT:
            return f"{_WITHOUT_AMOUNT[relation]} {right}"
        if not self.is_movement and relation == "equal" and not is_exclusive:
            return f"be within {amount} of {right}"
        moves, stands = _VERBS[relation if is_positive else OPPOSITE[relation]]
        verb = f"{'not ' * (not is_positive)}{moves if self.is_movement else f'{stands} {right}'}"
        if amount is None:
            return verb
        if self.limit:
            return f"{verb} by between {amount} and {self.limit}"
        if is_positive != is_exclusive:
            return f"{verb} by at least {amount}" if is_positive else f"{verb} by {amount} or more"
        return f"{verb} by more than {amount}"

    def opposite(self) -> "Comparison[Operand]":
        if self.limit:
            raise Misfit("With `not`, say which side is forbidden, as in `should not increase by more than 9%`.")
        amount = self.amount and replace(self.amount, is_exclusive=not self.amount.is_exclusive)
        return replace(self, relation=OPPOSITE[self.relation], amount=amount)

    @property
    def interval(self) -> Interval:
        """It is unbounded where no one range of differences says what is allowed."""
        if self.amount and self.amount.other:
            return UNBOUNDED
        return self.allowed(1.0)

    def allowed(self, reference: Any) -> tuple[Any, Any]:
        """Return the least and the most by which the left side may exceed these values of the right."""
        relation, size = as_relation(self.relation), tolerance(self.amount, reference)
        if self.limit is None or relation == "unequal":
            return allowed_difference(relation, size)
        most = tolerance(self.limit, reference)
        return (size, most) if relation == "above" else (-most, -size)

    def demands(self) -> Demands:
        own = strictness.of_tolerance(self.amount, as_relation(self.relation), self.limit)
        right: Any = self.right
        if isinstance(right, Formula) and right.operator is SHARE_OF and self.amount is None:
            share, right = right.operands  # A larger share of the other side raises the bound.
            signs = {"above": 1.0, "not below": 1.0, "below": -1.0, "not above": -1.0}
            own = {**own, "share": signs[self.relation] * float(share) if self.relation in signs else str(share)}  # type: ignore[arg-type]
            right = "a share of", right
        return {"about": self.left, "against": right, **own}

    def check_scale(self, scale: Scale) -> None:
        amounts = [part for each in (self.amount, self.limit) if each for part in each.parts]
        for amount in amounts or [None]:  # type: ignore[list-item]
            scale.check_tolerance(amount, scale.relation(self.relation))

    def validate(self, source: Source) -> None:
        left, right = (
            each.operand if isinstance(each, OnSplit) and each.split == "test" else each
            for each in (self.left, self.right)
        )
        if left == right and not isinstance(left, Column):
            raise CannotJudge(f"`{self.left}` is compared with itself, which checks nothing. Name another.")
        if self.is_movement and source.change is None and source.setup.first_training:
            source = source.on(source.rows)  # Several trainings stand in for a change.
        super().validate(source)

    def sides(self, source: Source) -> tuple[Operand, Operand]:
        left = self.left.evaluate(source)
        if isinstance(left, Measurement):
            self.check_scale(left.scale)  # Before a baseline is trained or recorded.
        if self.is_movement and source.rows.sweep:  # A sweep's points are compared with each other.
            return left, left
        return left, self.right.beside(source, self.left, left)

    def evaluate(self, source: Source) -> Comparator[Operand]:
        left, right = self.sides(source)
        if isinstance(left, Measurement):
            relation = left.scale.relation(self.relation)
            compare = compare_numbers(relation, self.amount, STATISTIC_ROUNDING, self.limit)
            return Comparator(replace(self, relation=relation), left, right, left.scale, compare, STATISTIC_ROUNDING)
        comparator = self.of_values(left, right) if self.left.models else self._of_columns(left, right)
        self.check_scale(comparator.scale)
        return comparator

    def of_values(self: "Comparison[Values]", left: Values, right: Values) -> Comparator[Values]:
        """Return the comparator for a model's values against those of a model or of the data."""
        labels, relation = left.labels if left.kind == "label" else None, left.scale.relation(self.relation)
        is_same_value = isinstance(self.right, Production) and self.right.operand == self.left
        if is_same_value and right.kind != left.kind:
            raise CannotJudge(f"The model predicts a {left.kind} and the production model a {right.kind}.")
        if not right.column and (right.kind == "label") != (left.kind == "label"):
            label = left if labels else right
            raise CannotJudge(
                f"The {label.title} is not a number, so the two cannot be compared. {label.scale.instead_of_label}"
            )
        if labels and right.column:
            check_outlier_marks(left.source.model, labels, right.column)

        def encode_right(values: Values) -> Iterator[Array]:
            if not self.right.models:
                return map(labels.encode_column, values.complete()) if labels else values.complete_numbers()
            if labels and values.labels and values.labels is not labels:
                return map(partial(labels.translated, values.labels), values.variants)
            return values.variants

        rounding = Rounding() if labels else Rounding.of(left.first, *[right.first] * (right.kind != "label"))
        rounding = rounding.with_floor(left.first) if left.kind == "number" else rounding
        has_order = labels and (relation not in ("equal", "unequal") or self.amount)
        compare = compare_numbers(relation, self.amount, rounding, self.limit)
        comparator = Comparator(
            replace(self, relation=relation),
            left,
            right,
            left.scale,
            compare_labels(relation) if labels and not has_order else compare,
            rounding,
            encode_right=encode_right,
            decode=left.decode,
        )
        comparator = replace(comparator, in_a_sweep=self._in_a_sweep(relation, comparator.compare, rounding))
        return _by_rank(comparator, labels) if labels and labels.ranks and has_order else comparator

    def _in_a_sweep(self, relation: Relation, compare: Compare, rounding: Rounding) -> SweepRule:
        """In a sweep, `increase` means that it never falls and ends higher."""
        if relation not in ("above", "below"):
            return SweepRule(relation, self.amount, compare)
        steady: Relation = "not below" if relation == "above" else "not above"
        return SweepRule(steady, None, compare_numbers(steady, None, rounding), compare)

    def _of_columns(self: "Comparison[Values]", left: Values, right: Values) -> Comparator[Values]:
        """Return the comparator for a value of the data against another, as dates, as texts or as numbers."""
        if right.kind == "label" and self.right.models:
            raise CannotJudge(f"The {right.title} is not a number. Put it first, as in `the {right.title} should be`.")
        if self.left == self.right or (left.column and left.column == right.column):
            raise CannotJudge("A column compared with itself checks nothing. Name another.")
        pair, day_first = (left.series(), right.series()), left.source.setup.table.day_first
        relation, rounding, scale = left.scale.relation(self.relation), Rounding(), left.scale
        convert: Callable[[pd.Series], Array]
        decode: Callable[[Array], pd.Series]
        if all(map(dates.holds_dates, pair)):
            if self.amount:
                raise CannotJudge("Dates can be compared, but not with an amount between them. Leave the amount out.")
            by_day = dates.compare_by_day(pair, [day_first] * 2)
            convert = partial(dates.as_microseconds, day_first=day_first, by_day=by_day)
            decode, scale = dates.from_microseconds, replace(scale, kind="date")
        elif relation in ("equal", "unequal") and self.amount is None and not all(map(columns.is_number, pair)):
            shared = Labels()
            convert, decode, scale = shared.encode, shared.show, replace(scale, kind="label")
        else:
            convert, decode, scale = _as_numbers, pd.Series, replace(scale, kind="number")
            rounding = Rounding.of(*map(convert, pair))

        def encode(values: Values) -> Iterator[Array]:
            return map(convert, map(values.series, values.variants) if relation == "equal" else values.complete())

        is_exact = relation in ("equal", "unequal") and scale.kind != "number"
        compare = compare_labels(relation) if is_exact else compare_numbers(relation, self.amount, rounding, self.limit)
        return Comparator(self, left, right, scale, compare, rounding, encode, encode, decode)


@dataclass(frozen=True)
class IsRight(Comparison[Values]):
    """`be right` or `be wrong`: a predicted label against the true answer."""

    @property
    def verb_phrase(self) -> str:
        return "be right" if self.relation == "equal" else "be wrong"

    def of_values(self, left: Values, right: Values) -> Comparator[Values]:
        if left.kind != "label":
            raise CannotJudge(
                "The model predicts a number, which is hardly ever exactly right. Say how near it must be, as in "
                "`within 10% of the true answer`."
            )
        return super().of_values(left, right)


def _by_rank(comparator: Comparator[Values], labels: Labels) -> Comparator[Values]:
    """Return the comparator on the places of ordered labels, in place of their codes."""
    ranks = np.array(labels.ranks)

    def ranked(encode: Callable[[Values], Iterator[Array]]) -> Callable[[Values], Iterator[Array]]:
        return lambda values: (ranks[each] for each in encode(values))

    return replace(
        comparator,
        encode_left=ranked(comparator.encode_left),
        encode_right=ranked(comparator.encode_right),
        decode=lambda places: labels.show(np.argsort(ranks)[places]),
    )


def _as_a_bound(values: Values, bound: Scalar) -> float:
    if not values.column and not isinstance(names.value_key(bound), int | float):
        way_out = " If it is a label, set `labels` in the model's settings." if values.title == "prediction" else ""
        raise CannotJudge(f"The {values.title} is a number, so it cannot be {words.quoted(bound)}.{way_out}")
    return conditions.number(values.decode(values.first[:0]).rename(values.title), bound)


def _as_numbers(column: pd.Series) -> Array:
    return numbers.as_numbers(column).to_numpy()
