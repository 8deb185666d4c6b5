"""A rule in terms of a model's margin: whether any margins within some bounds could break it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mlbehave.data.columns import Floats, Mask
from mlbehave.expressions.arrays import Compare, Rounding, compare_numbers
from mlbehave.expressions.comparisons import Comparison
from mlbehave.expressions.model_values import Score
from mlbehave.expressions.outcome import Comparator
from mlbehave.expressions.predicates import Meets
from mlbehave.expressions.scales import demands_a_difference
from mlbehave.expressions.values import Values
from mlbehave.grammar.terms import Amount, Relation
from mlbehave.models.structure import Structure, Unprovable
from mlbehave.proofs.sums import Part
from mlbehave.settings import Scorecard

#: By how many units of its last digit a link's result, and then a tie, may be off.
UNITS = 8


class Bounds(NamedTuple):
    """The least and the most that a sum can be, rounding included. A change is exactly 0 where no term can move it."""

    low: float
    high: float


@dataclass(frozen=True)
class Answer:
    """How the value that a rule is about follows from the margin."""

    structure: Structure
    unit: float
    is_probability: bool
    #: Whether it is the probability of the first label, and so falls as the margin rises.
    is_turned: bool = False
    card: Scorecard | None = None

    @property
    def sign(self) -> int:
        return -1 if self.is_turned != bool(self.card) else 1

    def at(self, margins: Any, push: Any) -> Floats:
        """Return the values at these margins, as low (-1) or as high (1) as rounding could make them."""
        values = self.structure.linked(np.asarray(margins, float))
        if not self.is_probability:
            return np.asarray(values * (1 + push * UNITS * self.unit * np.sign(values)))
        chances = (1 - values if self.is_turned else values) + (-push if self.card else push) * UNITS * self.unit
        chances = chances.clip(0, 1)
        return np.asarray(self.card.points_of(chances) if self.card else chances)

    def ends(self, bounds: Bounds) -> Floats:
        return self.at(bounds[:: self.sign], np.array([-1, 1]))


class Goal(ABC):
    """What a proof must rule out."""

    #: The sums whose bounds it needs, with the most telling first.
    parts: tuple[Part, ...] = ("after",)
    #: If the rule holds wherever the margin never moves in some directions, those.
    forbidden: tuple[int, ...] = ()
    #: Whether it holds between any two points of a sweep once it does between neighbours.
    is_transitive = False

    @abstractmethod
    def danger(self, bounds: Mapping[Part, Bounds]) -> int:
        """Return 0 if no margins within the bounds break the rule, or else whether to look high (1) or low (-1)."""


@dataclass
class Level(Goal):
    """A number must meet a condition."""

    answer: Answer
    compare: Compare
    limits: Floats

    def danger(self, bounds: Mapping[Part, Bounds]) -> int:
        low, high = self.answer.ends(bounds["after"])
        points = np.sort(np.r_[low, self.limits.clip(low, high), high])
        broken = self.compare(np.r_[points, points[1:] / 2 + points[:-1] / 2], None)[0]
        return (-1 if broken[0] else 1) * self.answer.sign if broken.any() else 0


class Move(Goal):
    """A number may move only so, or must."""

    def __init__(self, answer: Answer, relation: Relation, amount: Amount | None, limit: Amount | None = None) -> None:
        amounts = [each for each in (amount, limit) if each]
        if any(each.other or each.size < 0 or (each.is_relative and answer.card) for each in amounts):
            raise Unprovable("proofs do not cover this kind of amount")
        self.answer, self.relation = answer, relation
        self.compare = compare_numbers(relation, amount, Rounding(), limit)
        is_plain = answer.structure.link == "identity" and not answer.card and not any(e.is_relative for e in amounts)
        self.parts = ("change", "before")
        if not ties_fail(relation, amount):
            signs = {"not above": (1,), "not below": (-1,), "equal": (1, -1)}[relation]
            self.forbidden = tuple(answer.sign * each for each in signs)
            self.is_transitive = not (amount and amount.size)
            # The bounds on a plain sum's change already allow for the rounding of its values.
            self.parts = ("change",) if self.is_transitive or is_plain else self.parts

    def danger(self, bounds: Mapping[Part, Bounds]) -> int:
        change = bounds["change"]
        if self.relation == "unequal" and change.low <= 0 <= change.high:
            return 1
        for sign in self.forbidden or (1, -1):
            step = change.high if sign > 0 else change.low
            if self.forbidden and sign * step <= 0:
                continue
            if self.is_transitive or self._may_break(step, sign * self.answer.sign, bounds.get("before")):
                return sign
        return 0

    def _may_break(self, step: float, push: int, before: Bounds | None) -> bool:
        if before is None:
            return bool(self.compare(np.array([self.answer.sign * step]), np.zeros(1))[0][0])
        # A step's effect is extreme at the ends, at 0 for a relative amount, where it straddles the middle of the
        # logistic curve, or where it straddles one half in a forest's probability that is turned into points.
        margins = np.clip([*before, 0, -step / 2, (1 - step) / 2], *before)
        new, old = self.answer.at(margins + step, push), self.answer.at(margins, -push)
        turns = self.relation == "unequal" and (np.sign(new - old) != np.sign(step) * self.answer.sign).any()
        return bool(turns or not np.isfinite([new, old]).all() or self.compare(new, old)[0].any())


@dataclass
class Label(Goal):
    """A rule about one of two labels. `broken` tells for each label after, and for each before if it looks back."""

    answer: Answer
    threshold: float
    broken: Mask

    def __post_init__(self) -> None:
        if self.broken.ndim == 2:
            self.parts = ("change", "before", "after")
            if not self.broken.diagonal().any():
                self.forbidden = (1,) * int(self.broken[1, 0]) + (-1,) * int(self.broken[0, 1])
                self.is_transitive = True

    def _labels(self, bounds: Bounds) -> Mask:
        low, high = self.answer.ends(bounds)
        return np.array([low <= self.threshold, high >= self.threshold])

    def danger(self, bounds: Mapping[Part, Bounds]) -> int:
        after = self._labels(bounds["after"])
        if self.broken.ndim == 1:
            return (1 if self.broken[1] else -1) if (after & self.broken).any() else 0
        moves = np.array([[True, bounds["change"].low < 0], [bounds["change"].high > 0, True]])
        possible = np.outer(after, self._labels(bounds["before"])) & moves & self.broken
        return (-1 if possible[0, 1] else 1) if possible.any() else 0


def ties_fail(relation: Any, amount: Amount | None) -> bool:
    """Tell whether a value that stays as it is can break a movement rule."""
    is_open = amount and any(
        e.size < 0 or (amount.is_exclusive and (e.is_relative or not e.size)) for e in amount.parts
    )
    return bool(demands_a_difference(relation) or is_open)


def goals_of(comparator: Comparator[Values], structure: Structure, unit: float) -> tuple[Goal, Goal | None]:
    """Return the goal for a rule as it was judged on some rows, and in a sweep any goal for its two ends."""
    predicate, left, sweep = comparator.predicate, comparator.left, comparator.left.source.rows.sweep
    model, in_a_sweep = left.source.model, comparator.in_a_sweep if sweep else None
    answer = Answer(structure, max(unit, comparator.rounding.unit), left.labels is not None)
    if left.kind == "label":
        assert left.labels
        threshold = structure.threshold
        if model.threshold is not None:
            threshold = model.threshold if model.threshold_label(left.labels) else 1 - model.threshold
        codes = next(comparator.encode_left(replace(left, variants=iter([np.arange(2, dtype=np.int32)]))))
        if isinstance(predicate, Meets):
            return Label(answer, threshold, comparator.compare(codes, None)[0]), None

        def of_labels(compare: Compare) -> Goal:
            return Label(answer, threshold, compare(codes.repeat(2), np.tile(codes, 2))[0].reshape(2, 2))

        if in_a_sweep and in_a_sweep.compare_ends:
            return of_labels(in_a_sweep.compare), of_labels(in_a_sweep.compare_ends)
        return of_labels(comparator.compare), None
    # Points rise with one label, and are worked out from the probability of the other.
    card = model.predictor.settings.scale if predicate.left == Score() else None
    answer = replace(answer, is_turned=left.label == (1 if card else 0), card=card)
    if isinstance(predicate, Meets):
        return Level(answer, comparator.compare, np.array(predicate.condition.values, float)), None
    assert isinstance(predicate, Comparison)
    relation: Any = predicate.relation
    whole = Move(answer, relation, predicate.amount, predicate.limit)
    return (Move(answer, in_a_sweep.relation, None), whole) if in_a_sweep and in_a_sweep.compare_ends else (whole, None)
