"""How much a rule demands, so that two wordings of it can be compared.

Demands are named. A float demands more the higher it is, and a frozenset the more it holds. Anything else
says what the rule is about, and cannot be weighed. A name that only one of two rules has is not compared.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from mlbehave import names
from mlbehave.grammar.terms import (
    ANYTHING,
    Comparison,
    Condition,
    Groups,
    HowMany,
    Level,
    Relation,
    Scope,
    Span,
    Versus,
)

Demands = Mapping[str, object]
Direction = Literal["same", "tightened", "loosened", "changed"]
_AS_IF_HIGHER_IS_BETTER: dict[str, Relation] = {"not worse": "not below", "better": "above", "equal": "equal"}
_EVERY_ROW = frozenset({"average", "share"})
_OPPOSITE: dict[Direction, Direction] = {"tightened": "loosened", "loosened": "tightened"}


@dataclass(frozen=True)
class Fewer:
    """Turns a demand round."""

    demand: object


def compared(before: Demands, after: Demands) -> Direction:
    """A rule that gives way in any part is loosened, whatever it gains in another."""
    moves = {_move(before[name], after[name]) for name in before.keys() & after.keys()}
    order: tuple[Direction, ...] = ("changed", "loosened", "tightened")
    return next((each for each in order if each in moves), "same")


def _move(before: object, after: object) -> Direction:
    if before == after:
        return "same"
    if isinstance(before, Fewer) and isinstance(after, Fewer):
        move = _move(before.demand, after.demand)
        return _OPPOSITE.get(move, move)
    if isinstance(before, float) and isinstance(after, float):
        return "tightened" if after > before else "loosened"
    if isinstance(before, frozenset) and isinstance(after, frozenset) and (before < after or after < before):
        return "tightened" if after > before else "loosened"
    return "changed"


def floor(bound: float | None) -> float:
    return -math.inf if bound is None else float(bound)


def ceiling(bound: float | None) -> float:
    return -math.inf if bound is None else -float(bound)


def of_rule(rule: Level | Comparison | Versus) -> Demands:
    if isinstance(rule, Versus):
        return {**of_rule(Comparison(_AS_IF_HIGHER_IS_BETTER[rule.claim], rule.amount)), "against": rule.rival}
    if isinstance(rule, Comparison):
        span = _of_span(rule.span, rule.relation)
        # No amount is an amount of 0, in any unit.
        return {
            "form": "comparison",
            **span,
            "against": rule.other,
            **({"unit": rule.is_relative} if rule.amount else {}),
        }
    plain = rule.plain
    if rule.span != ANYTHING:
        return {"form": "level", **_of_span(rule.span, plain.test)}
    if plain.test != "is":
        return {"form": plain}
    values = frozenset(map(names.identity, plain.values))
    return {"form": "values", "values": values if plain.negated else Fewer(values)}


def _of_span(span: Span, test: str) -> Demands:
    low, high = floor(span[0]), ceiling(span[1])
    return {
        "floor": math.nextafter(low, math.inf) if test == "above" else low,
        "ceiling": math.nextafter(high, math.inf) if test == "below" else high,
    }


def of_row_rule(rule: Level | Comparison, how_many: HowMany | None, groups: Groups | None) -> Demands:
    how_many, own = how_many or HowMany(), of_rule(rule)
    if how_many.kind == "at most":  # What few rows may do is harder to keep to, the more it takes in.
        own = {name: Fewer(each) for name, each in own.items()}
        return {**own, "at most": ceiling(how_many.share), "way": "at most", **of_groups(groups)}
    # An average follows from a rule for every row, and cannot be weighed against any other share.
    parts = _EVERY_ROW if how_many == HowMany() else {"average" if how_many.kind == "average" else "share"}
    return {**own, "at least": floor(how_many.share), "way": frozenset(parts), **of_groups(groups)}


def is_of_every_row(demands: Demands) -> bool:
    return demands.get("way") == _EVERY_ROW


def of_filter(about: object, condition: Condition) -> Demands:
    """The narrower it is, the less is checked."""
    return {"about": about, **{name: Fewer(each) for name, each in of_rule(Level(condition)).items()}}


def of_groups(groups: Groups | None) -> Demands:
    keys = groups.keys if groups else ()
    cuts = frozenset((replace(key, splits=()), split) for key in keys for split in (None, *key.splits))
    if groups is None:
        return {"groups": cuts}
    return {
        "groups": cuts,
        "least rows": ceiling(groups.least_rows),
        "counted by": Fewer(frozenset({groups.least_label} - {None})),
    }


def of_scope(scope: Scope) -> Demands:
    return {**of_groups(scope.groups), "confidence": floor(scope.confidence), "all rows": float(not scope.known_only)}
