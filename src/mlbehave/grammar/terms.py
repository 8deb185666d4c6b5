"""The leaves of the expression tree: literals, conditions and amounts, as plain values."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from mlbehave import words

#: A literal in a sentence.
Scalar = str | int | float | bool
Operator = Literal["is", "above", "below", "at least", "at most", "between", "missing", "contains"]
#: How a value must stand to another.
Relation = Literal["above", "below", "not above", "not below", "equal"]
Period = Literal["day", "week", "month", "quarter", "year"]
Fault = Literal["absent", "null", "of the wrong type", "extreme"]
#: The least and the most that a rule allows.
Interval = tuple[float, float]

QUANTILES = {"quartile": 4, "quintile": 5, "decile": 10}
UNBOUNDED = -math.inf, math.inf
_OPPOSITE: dict[Operator, Operator] = {
    "above": "at most",
    "at most": "above",
    "below": "at least",
    "at least": "below",
}


class Percentage(float):
    """A number that was written with a % sign. 80% is 0.8."""


class ColumnName(str):
    """A text that stood where a sentence takes a column of the data."""


class InputName(ColumnName):
    """The name of a model's input, which may be a column or something that `prepare` makes."""


def as_typed(value: Scalar) -> str:
    """Write a literal so that the parser reads it back."""
    return f"{words.exact(100 * value)}%" if isinstance(value, Percentage) else words.quoted(value)


@dataclass(frozen=True)
class Condition:
    """What follows `is` or `be`, such as `at least 3` or `not one of "a", "b"`."""

    operator: Operator
    values: tuple[Scalar, ...] = ()
    negated: bool = False

    @property
    def is_ordered(self) -> bool:
        return self.operator in ("above", "below", "at least", "at most", "between")

    def simplified(self, wanted: bool = True) -> "Condition":
        """Return this condition, or its opposite if not `wanted`, with `not above` written as `at most`."""
        negated = self.negated == wanted
        if negated and self.operator in _OPPOSITE:
            return Condition(_OPPOSITE[self.operator], self.values)
        return replace(self, negated=negated)

    @property
    def interval(self) -> Interval:
        """The numbers that meet it. It is unbounded for a condition that is no range of numbers."""
        if self.negated or not self.is_ordered or any(isinstance(value, str) for value in self.values):
            return UNBOUNDED
        low = -math.inf if self.operator in ("below", "at most") else float(self.values[0])
        high = math.inf if self.operator in ("above", "at least") else float(self.values[-1])
        return low, high

    def as_typed(self, be: str, contain: str) -> str:
        """Write the condition so that the parser reads it back, after these forms of the two verbs."""
        values = (" and " if self.operator == "between" else ", ").join(map(as_typed, self.values))
        if self.operator == "contains":
            return f"{contain} {values}"
        operator = self.operator if self.operator != "is" else "one of" * (len(self.values) > 1)
        return " ".join(filter(None, [be, "not" * self.negated, operator, values]))

    def __str__(self) -> str:
        values = words.listed(self.values, "and" if self.operator == "between" else "or")
        start = {"is": "one of" if len(self.values) > 1 else "", "contains": "a text that contains"}.get(self.operator)
        return " ".join(filter(None, ["not" * self.negated, self.operator if start is None else start, values]))


@dataclass(frozen=True)
class Amount:
    """The size of a change or a tolerance. 5 points and 5% both have the `size` 0.05.

    A bare `percent` is `relative` wherever that is not in doubt.
    """

    size: float
    unit: Literal["plain", "points", "percent", "relative"] = "plain"

    @property
    def is_relative(self) -> bool:
        return self.unit in ("percent", "relative")

    def __str__(self) -> str:
        if self.unit == "plain":
            return words.exact(self.size)
        units = {"points": " percentage points", "percent": "%", "relative": "% of its value"}
        return f"{words.exact(100 * self.size)}{units[self.unit]}"


def allowed_difference(relation: Relation, amount: Amount | None) -> Interval:
    """Return the range in which a value less the one that it is compared with must lie."""
    size = amount.size if amount else 0
    low = {"above": size, "not below": -size, "equal": -size}.get(relation, -math.inf)
    high = {"below": -size, "not above": size, "equal": size}.get(relation, math.inf)
    return low, high


@dataclass(frozen=True)
class HowMany:
    """The share of rows that must or may meet a rule, or `on average`. The default is every row."""

    kind: Literal["at least", "at most", "average"] = "at least"
    share: float = 1.0

    def __str__(self) -> str:
        return "on average" if self.kind == "average" else f"for {self.kind} {words.exact(100 * self.share)}% of rows"


@dataclass(frozen=True)
class Selection:
    """The rows from a `cut_off` on, or the best `share` or `count` of them. `sign` is -1 if low scores are best."""

    sign: int = 1
    cut_off: float = 0
    share: float | None = None
    count: int | None = None
    within: str | None = None
    period: Period | None = None
    #: How many filters stand above the step, and so decide which rows compete.
    filters_before: int = 0

    @property
    def is_by_rank(self) -> bool:
        return bool(self.share or self.count)


@dataclass(frozen=True)
class Log:
    """A column of logged predictions, or of the logged probabilities of a label."""

    column: str
    is_probability: bool = False
    label: Scalar | None = None


@dataclass(frozen=True)
class StepTable:
    """The table under a step, as it was typed."""

    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Traffic:
    """The load under which predictions are timed. A `rate` is in calls a second, and lasts for `seconds`."""

    clients: int | None = None
    rate: float | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Faults:
    """Which kinds of malformed request to send, for these `columns` or with none for every input."""

    kinds: tuple[Fault, ...]
    columns: tuple[str, ...] = ()
