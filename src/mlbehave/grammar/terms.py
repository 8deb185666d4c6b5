"""What phrases mean, as plain values. `str()` of each gives its words back."""

import math
from dataclasses import dataclass, is_dataclass, replace
from typing import Literal

from mlbehave import words

Value = str | int | float | bool
Test = Literal["is", "above", "below", "at least", "at most", "between", "missing", "contains"]
Period = Literal["day", "week", "month", "quarter", "year"]
QUANTILES = {"quartile": 4, "quintile": 5, "decile": 10}
Relation = Literal["above", "below", "not above", "not below", "equal"]
#: The least and the most that a rule allows.
Span = tuple[float, float]
ANYTHING = -math.inf, math.inf
_OPPOSITE: dict[Test, Test] = {"above": "at most", "at most": "above", "below": "at least", "at least": "below"}


class Percentage(float):
    """A number that was written with a % sign, in hundredths."""


class ColumnName(str):
    """A text that stood where a sentence takes a column."""


def columns_named(term: object) -> set[str]:
    if isinstance(term, ColumnName):
        return {term}
    parts = vars(term).values() if is_dataclass(term) else term if isinstance(term, tuple) else ()
    return {name for part in parts for name in columns_named(part)}


@dataclass(frozen=True)
class Condition:
    test: Test
    values: tuple[Value, ...] = ()
    negated: bool = False

    @property
    def is_ordered(self) -> bool:
        return self.test in ("above", "below", "at least", "at most", "between")

    def __str__(self) -> str:
        """What follows "is" or "be"."""
        values = words.listed(self.values, "and" if self.test == "between" else "or")
        start = {"is": "one of" if len(self.values) > 1 else "", "contains": "a text that contains"}.get(self.test)
        return " ".join(filter(None, ["not" * self.negated, self.test if start is None else start, values]))


@dataclass(frozen=True)
class Amount:
    """`points` and `percent` hold hundredths. A bare `percent` is `relative` wherever that is not in doubt."""

    size: float
    unit: Literal["plain", "points", "percent", "relative"] = "plain"

    @property
    def is_relative(self) -> bool:
        return self.unit in ("percent", "relative")


@dataclass(frozen=True)
class Subject:
    """A `score` is the number that a model predicts, or else the probability of the positive label."""

    kind: Literal["prediction", "probability", "score", "column"]
    name: Value | None = None
    production: bool = False


@dataclass(frozen=True)
class Level:
    """`be CONDITION` or `not be CONDITION`."""

    condition: Condition
    wanted: bool = True

    @property
    def plain(self) -> Condition:
        """Without a `not`, wherever there is a word for the opposite."""
        condition = replace(self.condition, negated=self.condition.negated == self.wanted)
        if condition.negated and condition.test in _OPPOSITE:
            return Condition(_OPPOSITE[condition.test], condition.values)
        return condition

    @property
    def span(self) -> Span:
        """Open at both ends for a condition that is no range of numbers."""
        plain = self.plain
        if plain.negated or not plain.is_ordered or any(isinstance(value, str) for value in plain.values):
            return ANYTHING
        low, high = float(plain.values[0]), float(plain.values[-1])
        return -math.inf if plain.test in ("below", "at most") else low, (
            math.inf if plain.test in ("above", "at least") else high
        )


@dataclass(frozen=True)
class Other:
    """A column, or with none the production model's answer."""

    column: str | None = None


@dataclass(frozen=True)
class Comparison:
    """How a value must stand to an `other`, or with none to its own value before the change."""

    relation: Relation
    amount: Amount | None = None
    other: Other | None = None

    @property
    def is_relative(self) -> bool:
        return self.amount is not None and self.amount.is_relative

    @property
    def span(self) -> Span:
        """Of the value less what it is compared with."""
        size = self.amount.size if self.amount else 0
        low = {"above": size, "not below": -size, "equal": -size}.get(self.relation, -math.inf)
        return low, {"below": -size, "not above": size, "equal": size}.get(self.relation, math.inf)


Rule = Level | Comparison


@dataclass(frozen=True)
class HowMany:
    kind: Literal["at least", "at most", "average"] = "at least"
    share: float = 1.0


@dataclass(frozen=True)
class GroupKey:
    """A subject's own values, or its bands, quantiles or periods."""

    subject: Subject
    splits: tuple[Value, ...] = ()
    quantile: str | None = None
    period: Period | None = None


@dataclass(frozen=True)
class Groups:
    keys: tuple[GroupKey, ...]
    #: 0 where the sentence does not say, and so lets no group be left out.
    least_rows: int = 0
    least_label: Value | None = None


@dataclass(frozen=True)
class MetricName:
    """`size` is the beta of an F score, or the k of a top k accuracy. An average is that of its `subject`."""

    key: str
    label: Value | None = None
    is_macro: bool = False
    size: float | None = None
    subject: Subject | None = None
    #: The rows that it is taken on, where the sentence says.
    rows: Literal["training", "test"] | None = None


@dataclass(frozen=True)
class Rival:
    """Data with no `name` is the training data."""

    kind: Literal["before", "production", "constant", "data", "recipe", "first training", "recorded"]
    name: str | None = None


@dataclass(frozen=True)
class Versus:
    claim: Literal["not worse", "better", "equal"]
    rival: Rival
    amount: Amount | None = None


@dataclass(frozen=True)
class Scope:
    groups: Groups | None = None
    confidence: float | None = None
    known_only: bool = False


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
    """A column of predictions, or of the probabilities of a label."""

    column: str
    production: bool = False
    is_probability: bool = False
    label: Value | None = None


@dataclass(frozen=True)
class StepTable:
    """The table under a step, as it was typed."""

    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Traffic:
    """Who makes the timed calls. A `rate` is in calls a second, and lasts for `seconds`."""

    clients: int | None = None
    rate: float | None = None
    seconds: float | None = None
