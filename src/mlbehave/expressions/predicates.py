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
from mlbehave.data.columns import Mask, Positions
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Expression, Source
from mlbehave.expressions.comparing import (
    STATISTIC_ROUNDING,
    Claim,
    Compare,
    Rounding,
    Scale,
    broken_where,
    compare_labels,
    compare_numbers,
    compare_with_bounds,
)
from mlbehave.expressions.contexts import Before, Context, Operand
from mlbehave.expressions.outcome import Comparator, SweepRule
from mlbehave.expressions.statistics import Measurement
from mlbehave.expressions.values import Column, Prediction, Values
from mlbehave.grammar import strictness
from mlbehave.grammar.strictness import Demands
from mlbehave.grammar.terms import Amount, Condition, Interval, Relation, Scalar, allowed_difference
from mlbehave.metrics.base import Array
from mlbehave.models.labels import Labels
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.filters import RowFilter, check_rows_left
from mlbehave.project.labels import check_outlier_marks
from mlbehave.project.setup import Setup

_MOVEMENTS = {
    "above": "increase",
    "below": "decrease",
    "not above": "not increase",
    "not below": "not decrease",
    "equal": "not change",
    "not worse": "not get worse",
}
_COMPARISONS = {
    "not above": "not be above",
    "not below": "not be below",
    "equal": "match",
    "better": "be better than",
    "not worse": "not be worse than",
}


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
        condition = left.source.setup.without_label_names(left.column or "", self.condition)
        if left.kind == "label" or condition.operator == "contains":
            return self._of_texts(left, condition)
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
        searches_known_labels = labels and labels.complete and condition.operator == "contains"
        if labels and searches_known_labels and (by_label(len(labels.names)) == self.wanted).all():
            answers = words.listed(labels.names, "or")
            raise CannotJudge(f"The model can only answer {answers}, so this rule could never fail.")

        def compare(codes: Array, _: Array | None) -> tuple[Mask, Any]:
            return broken_where((by_label(len(labels.names))[codes] if labels else meets(codes)) != self.wanted)

        return Comparator(bound, left, None, replace(left.scale, kind="label"), compare, Rounding(), decode=left.decode)

    def _with_known_labels(self: "Meets[Values]", left: Values, labels: Labels) -> Condition:
        condition = self.condition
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

    @property
    def is_movement(self) -> bool:
        return isinstance(self.right, Before)

    @property
    def is_relative(self) -> bool:
        return self.amount is not None and self.amount.is_relative

    @property
    def verb_phrase(self) -> str:
        right = self.right.short_form if isinstance(self.right, Context) else self.right
        verb = _MOVEMENTS[self.relation] if self.is_movement else f"{_COMPARISONS[self.relation]} {right}"
        by = "by more than" if verb.startswith("not") else "within" if self.relation == "equal" else "by at least"
        return f"{verb} {by} {self.amount}" if self.amount else verb

    @property
    def interval(self) -> Interval:
        return allowed_difference(self._as_if_higher_is_better, self.amount.size if self.amount else 0)

    @property
    def _as_if_higher_is_better(self) -> Relation:
        return "above" if self.relation == "better" else "not below" if self.relation == "not worse" else self.relation

    def demands(self) -> Demands:
        tolerance = strictness.of_tolerance(self.amount, self._as_if_higher_is_better)
        return {"about": self.left, "against": self.right, **tolerance}

    def check_scale(self, scale: Scale) -> None:
        scale.check_tolerance(self.amount, scale.relation(self.relation))

    def sides(self, source: Source) -> tuple[Operand, Operand]:
        left, right = self.left.evaluate(source), self.right
        if isinstance(left, Measurement):
            self.check_scale(left.scale)  # Before a baseline is trained or recorded.
        if not (isinstance(right, Context) and right.operand == self.left):
            return left, right.evaluate(replace(source, labels_like=None))
        if isinstance(left, Measurement):
            return left, right.baseline(left)
        # A sweep's points are compared with each other.
        return left, left if self.is_movement and source.rows.sweep else right.beside(left)

    def evaluate(self, source: Source) -> Comparator[Operand]:
        left, right = self.sides(source)
        if isinstance(left, Measurement):
            relation = left.scale.relation(self.relation)
            compare = compare_numbers(relation, self.amount, STATISTIC_ROUNDING)
            return Comparator(replace(self, relation=relation), left, right, left.scale, compare, STATISTIC_ROUNDING)
        comparator = self.of_values(left, right) if self.left.models else self._of_columns(left, right)
        self.check_scale(comparator.scale)
        return comparator

    def of_values(self: "Comparison[Values]", left: Values, right: Values) -> Comparator[Values]:
        """Return the comparator for a model's values against those of a model or of the data."""
        labels = left.labels if left.kind == "label" else None
        if self.right.models and right.kind != left.kind:
            raise CannotJudge(f"The model predicts a {left.kind} and the production model a {right.kind}.")
        if labels and right.column:
            check_outlier_marks(left.source.model, labels, right.column)

        def encode_right(values: Values) -> Iterator[Array]:
            if not self.right.models:
                complete = (_without_missing(values.series(each)) for each in values.variants)
                return map(labels.encode_column if labels else _as_numbers, complete)
            if labels and values.labels and values.labels is not labels:
                return map(partial(labels.translated, values.labels), values.variants)
            return values.variants

        rounding = Rounding() if labels else Rounding.of(left.first, *[right.first] * (right.kind != "label"))
        rounding = rounding.with_floor(left.first) if left.kind == "number" else rounding
        compare = (
            compare_labels if labels else compare_numbers(left.scale.relation(self.relation), self.amount, rounding)
        )
        comparator = Comparator(self, left, right, left.scale, compare, rounding, decode=left.decode)
        return replace(comparator, encode_right=encode_right, in_a_sweep=self._in_a_sweep(compare, rounding))

    def _in_a_sweep(self, compare: Compare, rounding: Rounding) -> SweepRule:
        """In a sweep, `increase` means that it never falls and ends higher."""
        relation = self._as_if_higher_is_better
        if relation not in ("above", "below"):
            return SweepRule(relation, self.amount, compare)
        steady: Relation = "not below" if relation == "above" else "not above"
        return SweepRule(steady, None, compare_numbers(steady, None, rounding), compare)

    def _of_columns(self: "Comparison[Values]", left: Values, right: Values) -> Comparator[Values]:
        """Return the comparator for two values of the data, as dates, as texts or as numbers."""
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
        elif relation == "equal" and self.amount is None and not all(map(columns.is_number, pair)):
            shared = Labels()
            convert, decode, scale = shared.encode, shared.show, replace(scale, kind="label")
        else:
            convert, decode, scale = _as_numbers, pd.Series, replace(scale, kind="number")
            rounding = Rounding.of(*map(convert, pair))

        def encode(values: Values) -> Iterator[Array]:
            each = map(values.series, values.variants)
            return map(convert, each if relation == "equal" else map(_without_missing, each))

        is_exact = relation == "equal" and scale.kind != "number"
        compare = compare_labels if is_exact else compare_numbers(relation, self.amount, rounding)
        return Comparator(self, left, right, scale, compare, rounding, encode, encode, decode)


@dataclass(frozen=True)
class Where(Expression[Positions], RowFilter):
    """`only rows where ...`: the filter that keeps the rows which meet a predicate, before any change."""

    predicate: Meets[Values]

    def __str__(self) -> str:
        subject = words.quoted(self.column) if self.column else self.predicate.left
        return f"only rows where {subject} {self.predicate.condition.as_typed(is_rule=False)}"

    @property
    def column(self) -> str | None:
        return self.predicate.left.name if isinstance(self.predicate.left, Column) else None

    def demands(self) -> Demands:
        """Return how strict it is. The narrower it is, the less is checked."""
        return {**strictness.reversed_all(self.predicate.demands()), "about": self.predicate.left}

    def evaluate(self, source: Source) -> Positions:
        return self.keep(source.setup, source.rows.positions)

    def keep(self, setup: Setup, positions: Positions) -> Positions:
        if self.column:  # Unlike a rule, it must name categories that occur, and allows for no rounding.
            name, title = setup.column(self.column), words.quoted(self.column)
            column, condition = columns.at(setup.table.column(name), positions), self.predicate.condition
            kept = conditions.meets(column, setup.without_label_names(name, condition), setup.table.day_first)
        else:
            comparator = self.predicate.evaluate(Source(setup, ChangedRows(setup.row_source, positions)))
            values, title = comparator.left, f"the {comparator.left.title}"
            kept = ~comparator.compare(values.first, None)[0]
            column = values.decode(values.first).rename(_noun(self.predicate.left))
        return check_rows_left(positions.compress(kept), title, self.predicate.condition, column)


def _noun(value: Expression[Values]) -> str:
    """Return the first word after "the", as in "probability"."""
    return str(value.operand if isinstance(value, Context) else value).split()[1]


def _as_a_bound(values: Values, bound: Scalar) -> float:
    if not values.column and not isinstance(names.value_key(bound), int | float):
        way_out = " If it is a label, set `labels` in the model's settings." if values.title == "prediction" else ""
        raise CannotJudge(f"The {values.title} is a number, so it cannot be {words.quoted(bound)}.{way_out}")
    return conditions.number(values.decode(values.first[:0]).rename(values.title), bound)


def _as_numbers(column: pd.Series) -> Array:
    return numbers.as_numbers(column).to_numpy()


def _without_missing(column: pd.Series) -> pd.Series:
    if missing := columns.describe_missing(column):
        name = words.quoted(column.name)
        raise CannotJudge(
            f"The column {name} has no value in {missing}. "
            f"Fill it in, or add `Given only rows where {name} is not missing`."
        )
    return column
