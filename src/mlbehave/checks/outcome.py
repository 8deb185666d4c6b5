"""Each row's worst showing over its variants, which stream past so that memory does not grow with their number."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import islice

import numpy as np

from mlbehave.checks.judging import Trial, Values, allowance, comparing_labels, comparing_numbers
from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.grammar.terms import Comparison

BEFORE_THE_CHANGE = -1


@dataclass(frozen=True)
class Outcome:
    """`variant` gave the value. In a sweep, `start` is the earlier variant that gave the reference."""

    counted: Mask
    broken: Mask
    gap: Floats
    value: Values
    reference: Values | None
    variant: Positions
    start: Positions

    def or_worse(self, other: "Outcome") -> "Outcome":
        is_worse = np.where(other.broken == self.broken, other.gap > self.gap, other.broken)
        take = other.counted & (is_worse | ~self.counted)
        pairs = ((getattr(self, each.name), getattr(other, each.name)) for each in fields(self))
        return Outcome(*(None if mine is None else np.where(take, theirs, mine) for mine, theirs in pairs))  # type: ignore[arg-type]

    def negated(self) -> "Outcome":
        """The outcome of the opposite rule, which the rows break that meet this one."""
        return replace(self, broken=self.counted & ~self.broken, gap=-self.gap)

    @classmethod
    def joined(cls, parts: list["Outcome"]) -> "Outcome":
        sides = ([getattr(part, each.name) for part in parts] for each in fields(cls))
        return cls(*(None if side[0] is None else np.concatenate(side) for side in sides))  # type: ignore[arg-type]

    def worst_first(self, among: Mask) -> Positions:
        rows = np.flatnonzero(among)
        return rows[np.argsort(-self.gap[rows], kind="stable")]


def worst_of_variants(
    trial: Trial, variants: Iterable[tuple[Values, Values | None, Mask]], at_most: bool = False
) -> Outcome:
    """Each row's worst variant. A variant is its values, what they are compared with, and the rows that count.

    Under `for at most`, it counts against the model when a row meets the rule, so the worst variant is one that does.
    """
    outcomes = (
        Outcome(
            counted,
            *trial.judge(values, reference),
            values,
            reference,
            _each(n, values),
            _each(BEFORE_THE_CHANGE, values),
        )
        for n, (values, reference, counted) in enumerate(variants)
    )
    return _worst(map(Outcome.negated, outcomes)).negated() if at_most else _worst(outcomes)


def worst_of_sweeps(trial: Trial, variants: Iterable[tuple[Values, Mask]], length: int) -> Outcome:
    """Compares every lower point of a sweep with every higher one. Several sweeps of that `length` may follow."""
    numbered = enumerate(variants)
    return _worst(outcome for first in numbered for outcome in _sweep(trial, first, islice(numbered, length - 1)))


def _sweep(
    trial: Trial, first: tuple[int, tuple[Values, Mask]], rest: Iterable[tuple[int, tuple[Values, Mask]]]
) -> Iterator[Outcome]:
    rule = trial.rule
    assert isinstance(rule, Comparison)
    begin, (opening, counted) = first
    must_move = rule.relation in ("above", "below")
    steady = Comparison("not below" if rule.relation == "above" else "not above") if must_move else rule
    amount = steady.amount
    judge = comparing_labels if trial.scale == "label" else comparing_numbers(steady, trial.rounding)
    # A later value need only be held against the earlier one that sets the tightest floor, and the tightest ceiling.
    sides = {"not below": [1], "not above": [-1], "equal": [1, -1]}[steady.relation]
    tightest = dict.fromkeys(sides, (opening, _each(begin, opening)))
    values, point = opening, _each(begin, opening)
    for turn, (latest, exists) in rest:
        # A row that has had its last point stays where it is.
        values, point = np.where(exists, latest, values), np.where(exists, turn, point)
        for side, (reference, start) in tightest.items():
            broken, gap = judge(values, reference)
            yield Outcome(counted & broken if must_move else counted, broken, gap, values, reference, point, start)
            # Of equals the later, so that the two values of a failure lie close around it.
            is_tighter = side * values - allowance(amount, values) >= side * reference - allowance(amount, reference)
            tightest[side] = np.where(is_tighter, values, reference), np.where(is_tighter, point, start)
    if must_move:
        broken, gap = trial.judge(values, opening)
        yield Outcome(counted, broken, gap, values, opening, point, _each(begin, values))


def _worst(outcomes: Iterator[Outcome]) -> Outcome:
    worst = next(outcomes)
    for outcome in outcomes:
        worst = worst.or_worse(outcome)
    return replace(worst, broken=worst.broken & worst.counted)


def _each(number: int, like: Values) -> Positions:
    return np.broadcast_to(np.intp(number), len(like))
