"""Random conditions and comparisons, whose bounds lie near given numbers. `<a|b>` is two wordings of one thing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

import numpy as np
from oracle import sign

#: What a literal may be for each kind of number, without its ends, since a bound there could never fail.
RANGES = {
    "share": (0, 1),
    "distance": (0, 1),
    "agreement": (-1, 1),
    "gap": (-1, 1),
    "size": (0, np.inf),
    "fraction": (0, np.inf),
}
ORDERS = {
    "<above|over|greater than|more than>": lambda order: order > 0,
    "<below|under|less than|lower than>": lambda order: order < 0,
    "<at least|no less than|greater than or equal to>": lambda order: order >= 0,
    "<at most|no more than|less than or equal to>": lambda order: order <= 0,
}
WHERE, NOT = "<where|when|if>", "<not|never>"


@dataclass(frozen=True)
class Rule:
    """What follows `should`. `holds` takes the subject's numbers, and those of the other side."""

    text: str
    holds: Callable
    #: For a comparison: "up", "down", "not up", "not down", "same" or "band".
    claim: str = ""


def typed(number):
    return np.format_float_positional(round(number, 9) + 0.0, trim="-")


class Rules(Random):
    """Draws the rules for one world."""

    def __init__(self, world, seed):
        super().__init__(seed)
        self.world, self.labels = world, world.labels

    def chance(self, share):
        return self.random() < share

    def near(self, numbers, kind="number"):
        """Return one of the numbers, often an extreme and where it is short the very same, so that ties are tried."""
        number = self.choice([numbers.min(), numbers.max(), self.choice(list(numbers))])
        if abs(number - round(number, 6)) > 1e-12 or self.chance(0.3):
            number = round(number + self.uniform(-0.03, 0.03) * (abs(number) + 0.1), 3)
        low, high = RANGES.get(kind, (-np.inf, np.inf))
        return round(float(np.clip(number, low + 0.001, high - 0.001)), 6)

    def literal(self, number, kind):
        is_percent = kind in ("fraction", "percentage") or (kind == "share" and self.chance(0.5))
        return f"{typed(100 * number)}<%| percent>" if is_percent else typed(number)

    def condition(self, phrase, numbers):
        """Return what follows `be` or `is`, with literals. No missing value meets it."""
        low, high = sorted(self.near(numbers, phrase.kind) for _ in range(2))
        first, second = (self.literal(each, phrase.kind) for each in (low, high))
        word, meets = self.choice(list(ORDERS.items()))
        bound, said = self.choice([(low, first), (high, second)])
        found = [Rule(f"{word} {said}", lambda values: meets(sign(values, bound)))] * 5
        found.append(Rule(f"between {first} and {second}", lambda v: (sign(v, low) >= 0) & (sign(v, high) <= 0)))
        if phrase.kind == "number":
            text, size = self.amount(phrase.kind, numbers, np.array([bound]), None if bound else "plain")
            found.append(Rule(f"within {text} of {said}", lambda v: sign(abs(v - bound), size(bound)) <= 0))
            either = f"<{first} or {second}|one of {first}, {second}>"
            found.append(Rule(either, lambda v: (sign(v, low) == 0) | (sign(v, high) == 0)))
        return self.choice(found)

    def label_condition(self):
        first, second = self.sample(range(len(self.labels)), 2)
        one, other = (f'"{self.labels[each]}"' for each in (first, second))
        if not self.world.ranks or self.chance(0.3):
            return Rule(one, lambda labels: labels == first)
        if self.chance(0.4):
            return Rule(f"<{one} or {other}|one of {one}, {other}>", lambda labels: np.isin(labels, [first, second]))
        word, meets = self.choice(list(ORDERS.items()))
        return Rule(f'{word} "medium"', lambda labels: meets(self.ranked(labels) - 1))

    def ranked(self, labels):
        return np.argsort(self.world.ranks)[labels] if self.world.ranks else labels

    def amount(self, kind, ours, theirs, unit=None):
        """Return the words for an amount, and its size as a function of the other side."""
        gaps = abs(ours - theirs) if len(theirs) in (1, len(ours)) else abs(ours)
        unit = unit or self.choice(["plain", "plain", "relative", "relative", "both"])
        if unit == "both":
            (first, one), (second, other) = (self.amount(kind, ours, theirs, each) for each in ("relative", "plain"))
            word, pick = self.choice([("<larger|greater>", np.maximum), ("<smaller|lower>", np.minimum)])
            return f"{first} or {second}, whichever is {word}", lambda base: pick(one(base), other(base))
        if unit == "relative":
            size = self.near(gaps / np.maximum(abs(theirs if len(theirs) == len(gaps) else theirs[0]), 0.01), "share")
            is_clear = kind in ("number", "size") and self.chance(0.5)
            return f"{typed(100 * size)}%{'' if is_clear else ' of its value'}", lambda base: size * abs(base)
        size = self.near(gaps, "share" if kind in ("share", "distance", "gap", "agreement") else "size")
        in_points = kind in ("fraction", "percentage") or (kind == "share" and self.chance(0.5))
        return f"{typed(100 * size)} <percentage points|pp>" if in_points else typed(size), lambda _: size

    def comparison(self, subject, side, ours, theirs):
        """Return a rule that holds the subject against the words `side`, or with none against itself before."""
        way = self.choice([1, -1])
        moves = "<increase|rise|go up>" if way > 0 else "<decrease|fall|drop|go down>"
        stands, claim = "be <above|higher than>" if way > 0 else "be <below|lower than>", "up" if way > 0 else "down"
        if subject.better and self.chance(0.4):
            word = "better" if way == subject.better else "worse"
            moves, stands = f"<get {word}|become {word}>", f"be {word} than"
        verb, (amount, size) = f"{stands} {side}" if side else moves, self.amount(subject.kind, ours, theirs)
        same = f"<match|equal> {side}" if side else "<not change|stay the same|be unchanged>"
        near = f"be within {amount} of {side}" if side else f"{NOT} <change|move> by more than {amount}"

        def beyond(left, right, size=size):
            return sign(way * (left - right), size(right))

        found = [
            Rule(verb, lambda a, b: way * sign(a, b) > 0, claim),
            Rule(f"{NOT} {verb}", lambda a, b: way * sign(a, b) <= 0, f"not {claim}"),
            Rule(same, lambda a, b: sign(a, b) == 0, "same"),
        ]
        if side:
            level = "at most" if way > 0 else "at least"
            found.append(replace(found[1], text=f"be {level} {side}"))
        if subject.kind == "label":
            return self.choice(found) if self.world.ranks else found[2]
        unit = self.choice(["plain", "relative"])
        ends = sorted((self.amount(subject.kind, ours, theirs, unit) for _ in range(2)), key=lambda each: each[1](1))
        if "points" in ends[1][0]:  # A unit at the end is that of both numbers.
            ends[0] = typed(100 * ends[0][1](1)), ends[0][1]

        def in_band(a, b):
            return (way * sign(a, b) > 0) & (beyond(a, b, ends[0][1]) >= 0) & (beyond(a, b, ends[1][1]) <= 0)

        return self.choice([
            *found,
            Rule(f"{verb} by at least {amount}", lambda a, b: (way * sign(a, b) > 0) & (beyond(a, b) >= 0), claim),
            Rule(f"{verb} by more than {amount}", lambda a, b: beyond(a, b) > 0, claim),
            Rule(f"{NOT} {verb} by more than {amount}", lambda a, b: beyond(a, b) <= 0, f"not {claim}"),
            *[Rule(near, lambda a, b: sign(abs(a - b), size(b)) <= 0, "same")] * 2,
            Rule(f"{verb} by between {ends[0][0]} and {ends[1][0]}", in_band, "band"),
        ])  # fmt: skip
