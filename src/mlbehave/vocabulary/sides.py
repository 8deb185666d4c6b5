"""The parts of a comparison: what the subject is held against, and by how much the two may or must differ."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from mlbehave.errors import CannotJudge
from mlbehave.expressions import formulas
from mlbehave.expressions.aggregates import Aggregate, Average, Total
from mlbehave.expressions.contexts import OfColumn, Production
from mlbehave.expressions.formulas import Operator
from mlbehave.expressions.metrics import of_output
from mlbehave.expressions.subsets import Overall, restricted, unrestricted, where_of
from mlbehave.expressions.values import TrueAnswer
from mlbehave.grammar.templates import also, choices, others, phrase, same
from mlbehave.grammar.terms import Amount, ColumnName, Names, NotKnown, Scalar
from mlbehave.vocabulary.operands import Node, Wrapper, applied, output_named, within
from mlbehave.vocabulary.predicates import named_by

#: The other side of a comparison, which is built from the subject.
Side = Callable[[Node], Node | Scalar]


def fixed(node: Node | Scalar) -> Side:
    """Return a side that is the same whatever the subject is."""
    return lambda _: node


TRUTH = fixed(TrueAnswer())


def _context(context: Wrapper) -> Side:
    return partial(within, context)


def _worked_out(operator: Operator, first: Any, second: Any) -> Side:
    return lambda subject: applied(operator, *(each(subject) if callable(each) else each for each in (first, second)))


def _current(measure: Node | None = None) -> Side:
    """Only on the other side of a comparison is `the current model` surely the one in production."""
    return lambda subject: Production(measure or subject)


def _of_a_rival(name: str, names: Names) -> Side:
    if names.is_output(name):
        return partial(of_output, name=output_named(name, names).name)
    if not names.column(name) or names.is_label(name):
        raise NotKnown
    return _context(partial(OfColumn, column=ColumnName(name)))


def _overall(subject: Node) -> Node:
    return within(Overall, unrestricted(subject))


def _same_value(aggregate: type[Aggregate], context: Callable[[Node], Node] | None = None) -> Side:
    """`the production model's average`, or `the lowest` after `the highest prediction`: the value goes unsaid."""

    def side(subject: Node) -> Node:
        plain, test = unrestricted(subject), where_of(subject)
        if not isinstance(plain, Aggregate) or (aggregate is not type(plain) and isinstance(plain, Average | Total)):
            raise NotKnown
        if aggregate is type(plain):
            return context(subject) if context else _overall(subject)
        found = restricted(aggregate(plain.value), test) if test else aggregate(plain.value)
        return context(found) if context else found

    return side


_THAT = "(that|those|it is|the (one|value|rate))"
phrase("same_elsewhere", "{context}", _context)
phrase("same_elsewhere", "that of the output {name:text}", lambda name: partial(of_output, name=name))
others("same_elsewhere", {
    f"({_THAT} [of|for|from|in|by|with|under]|for|in|with|under) {{context}}": _context,
    "that of {name:text} {names}": _of_a_rival,
    "[what] {context} (does|says|predicts|gives|would (say|predict|give|charge|quote))": _context,
    "[that of|for|with] the current model's [{measure:bare_atom}]": _current,
    "{measure:bare_atom} (of|from) the current model": _current,
    "[its] overall [value|rate|level|one|figure]": lambda: _overall,
    "{aggregate}": _same_value,
    "overall {aggregate}": partial(_same_value, context=_overall),
    "(production model's {aggregate}|{aggregate} (of|in) production model)": partial(_same_value, context=Production),
})  # fmt: skip
phrase("other", "{same_elsewhere}", same)
phrase("other", "{node:expression}", fixed)
phrase("other", "{first:percentage} of {second:same_elsewhere}", partial(_worked_out, formulas.SHARE_OF))
phrase("other", "{first:number} times {second:same_elsewhere}", partial(_worked_out, formulas.TIMES))
others("other", {
    "{first:number} times as (high|large|much) as {second:same_elsewhere}": partial(_worked_out, formulas.TIMES),
    "{first:same_elsewhere} {operator} ({second:number}|{second:points})": _worked_out,
    "(its|their) [own] {node:of_column}": fixed,
    "{first:percentage} of {second:number}": partial(_worked_out, formulas.SHARE_OF),
})  # fmt: skip
# A literal too. A text in quotes may name a column, or a category of the subject's `where`.
phrase("any_other", "{other}", same)
phrase("any_other", "{value} {names}", lambda value, names: partial(named_by, value, names=names))


class By(NamedTuple):
    """`by at least 5`, `by less than 5%` or `by between 3% and 9%`. With no `bound`, the step gave only the amount."""

    bound: str | None
    amount: Amount | Node
    limit: Amount | None = None


def _whichever(first: Amount, second: Amount, whichever: Any) -> Amount:
    return replace(first, other=second, whichever=whichever)


def _band(low: Amount, high: Amount) -> By:
    if low.unit == "plain" and high.unit != "plain":  # As in "between 3 and 9%".
        low = replace(high, size=round(low.size / 100, 14))
    if low.is_relative != high.is_relative or low.size > high.size:
        raise CannotJudge("Give both ends in the same unit, and put the lower first, as in `between 3% and 9%`.")
    return By("at least", low, high)


choices("whichever", ["larger", "smaller"])
choices("whichever", {"higher": "larger", "(lower|lesser)": "smaller"}, also)
phrase("tolerance", "{amount}", same)
phrase("tolerance", "{first:amount} or {second:amount} [,] whichever is [the] {whichever}", _whichever)
also("tolerance", "the {whichever} of {first:amount} (and|or) {second:amount}", _whichever)
choices("bound", {"at least": "at least", "at most": "at most", "more than": "above", "less than": "below"})
choices("any_bound", {"above": "above", "below": "below", "not above": "at most", "not below": "at least"})
phrase("any_bound", "{bound}", same)
phrase("by", "by {bound} {amount:tolerance}", By)
phrase("by", "by between {low:amount} and {high:amount}", _band)
others("by", {
    # With no `by`, "fall below 5%" would be a level.
    "(by {bound:any_bound}|[with] {bound}) ({amount:tolerance}|{amount:expression})": By,
    "by {bound:any_bound} {amount:of_column}": By,
    "by {bound:any_bound} {percentage} of (its|their) (original|previous|initial) [value]": (
        lambda bound, percentage: By(bound, Amount(percentage, "relative"))
    ),
    "[by] (between {low:amount} and|{low:amount} to) {high:amount}": _band,
    "by at least {low:amount} (and|but) [by] (at most|not above) {high:amount}": _band,
    "by {amount} (or more|at least)": partial(By, "at least"),
    "by {amount} (or less|at most)": partial(By, "at most"),
    "by [about|around|roughly|approximately] {amount}": partial(By, None),
})  # fmt: skip
# Before its direction, as in "more than 5% above X" and "3% to 9% higher".
others("margin", {
    "{bound:any_bound} {amount:tolerance}": By,
    "(between {low:amount} and|{low:amount} to) {high:amount}": _band,
    "{amount}": partial(By, None),
})  # fmt: skip
