"""The words that hold a statistic's groups against each other: by their spread, their ratio or their order."""

from dataclasses import replace
from functools import partial

from mlbehave.assertions.order import ORDERS
from mlbehave.errors import CannotJudge
from mlbehave.expressions.groups import GroupKey, Groups
from mlbehave.grammar.templates import also, choices, phrase, same
from mlbehave.grammar.terms import NotKnown, Scalar
from mlbehave.vocabulary.endings import LEAST_ROWS

#: The groups of an order, and their values from first to last if the step lists them.
Steps = tuple[Groups, tuple[Scalar, ...]]
_GROUP = "[group's] [value|one|rate]"

phrase("at_most", "at most {amount:tolerance}", same)
also("at_most", "(not above|within) {amount:tolerance}", same)
also("at_most", "below {amount:tolerance}", lambda amount: replace(amount, is_exclusive=True))
also("is_at_most", "(be {amount:at_most}|not be above {amount:tolerance})", same)
phrase("differing", "(differ by {amount:at_most}|not differ by more than {amount:tolerance})", same)
also("differing", "not differ [by] above {amount:tolerance}", same)
also("differing", "be [the same [,]] within {amount:tolerance} of (each other|one another)", same)
also("differing", f"be within {{amount:tolerance}} of the (highest|lowest|best) {_GROUP}", same)
also("differing", "(be {amount:at_most}|not be above {amount:tolerance}) apart", same)
also("differing", f"not be above {{amount:tolerance}} below the highest {_GROUP}", same)


def _ratio(share: float, is_of_highest: bool) -> float:
    if not (0 < share <= 1 if is_of_highest else share > 1):
        raise CannotJudge("A share of the highest is above 0% and at most 100%, and one of the lowest is over 100%.")
    return share


_OF_HIGHEST, _OF_LOWEST = partial(_ratio, is_of_highest=True), partial(_ratio, is_of_highest=False)
phrase("ratio", "be at least {share:percentage} of the highest", _OF_HIGHEST)
phrase("ratio", "be at most {share:percentage} of the lowest", _OF_LOWEST)
also("ratio", f"(be at least|not be below) {{share:number}} (of|times) [that of] the highest {_GROUP}", _OF_HIGHEST)
also("ratio", f"(be at most|not be above) {{share:number}} (of|times) [that of] the lowest {_GROUP}", _OF_LOWEST)
also("least_ratio", "(be at least|not be below) {share:number}", _OF_HIGHEST)
also("most_ratio", "(be at most|not be above) {share:number}", _OF_LOWEST)
also("ratio", "(meet|satisfy|pass|follow|respect) the (four fifths|4 / 5 [ths]|80 %) rule", lambda: 0.8)


def _in_steps(key: GroupKey) -> Steps:
    if not key.is_cut:  # `with "age"` hardly means from each year to the next.
        raise NotKnown
    return Groups((key,)), ()


choices("order", {wording: relation for relation, wording in ORDERS.items()})
_MOVES = {"increase": "above", "decrease": "below", "not decrease": "not below", "not increase": "not above"}
choices("order", _MOVES, also)
phrase(
    "steps",
    f"with every {{keys:group+}} [[,] in the order {{listed:item+}}] {LEAST_ROWS}",
    lambda listed=(), **groups: (Groups(**groups), listed),
)
also("steps", "[monotonically|steadily] (with|across|over) {key:group}", _in_steps)
also("steps", "from (each|one) {key:group} to the next", lambda key: (Groups((key,)), ()))
