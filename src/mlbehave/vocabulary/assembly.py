"""From a claim to its assertion: one about each row or about a statistic, with the endings where they belong."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mlbehave.assertions.base import Assertion
from mlbehave.assertions.every_label import ForEveryLabel, lacks_a_label
from mlbehave.assertions.independence import Independence
from mlbehave.assertions.reasons import ReasonAssertion
from mlbehave.assertions.rows import RowAssertion
from mlbehave.assertions.statistics import StatisticAssertion
from mlbehave.errors import CannotJudge
from mlbehave.expressions.aggregates import Average
from mlbehave.expressions.base import NO_WHEN, Expression, Test
from mlbehave.expressions.comparisons import Comparison
from mlbehave.expressions.contexts import Before, Context
from mlbehave.expressions.formulas import Formula, SameInEveryRow
from mlbehave.expressions.groups import GroupKey, Groups
from mlbehave.expressions.metrics import ModelMetric
from mlbehave.expressions.model_values import as_number
from mlbehave.expressions.predicates import Meets, Predicate
from mlbehave.expressions.reasons import HasReason
from mlbehave.expressions.row_tests import Where
from mlbehave.expressions.scales import demands_a_difference
from mlbehave.expressions.subsets import Overall, Subset, restricted, unrestricted, where_of
from mlbehave.expressions.values import Column, TrueAnswer
from mlbehave.grammar.terms import HowMany, Misfit, Names, NotKnown, Tags
from mlbehave.vocabulary.claims import Claim
from mlbehave.vocabulary.endings import NO_ROW, Endings
from mlbehave.vocabulary.operands import Node
from mlbehave.vocabulary.predicates import check_sign_is_meant
from mlbehave.vocabulary.rows import Rows
from mlbehave.vocabulary.rules import Negated


def assertion_of(claim: Claim, names: Names) -> Assertion:
    """Return a claim's assertion. For a multi-label model, `tagged as "spam"` becomes `include "spam"`."""

    def included(each: Node) -> Node:
        is_about_labels = isinstance(each, Meets) and not each.left.columns and isinstance(each.condition.values, Tags)
        if isinstance(each, Meets) and is_about_labels and names.is_multilabel:
            return replace(each, condition=replace(each.condition, operator="contains"))
        return each

    return _assertion_of(claim, names).transformed(included)


def _assertion_of(claim: Claim, names: Names) -> Assertion:
    subject, rule, endings = _with_the_negation_in_place(claim)
    if endings.is_between:
        raise NotKnown  # That is a spread.
    predicate = rule(subject)
    if names.lacks_a_change and not endings.varied and any(isinstance(each, Before) for each in predicate.walk()):
        raise Misfit(NO_WHEN)
    if endings.is_permission and not _is_a_limit(predicate, claim.endings):
        raise NotKnown
    if not predicate.left.is_statistic:
        rows = _about_rows(predicate, endings)
        return Independence(rows, endings.varied) if endings.varied else rows
    if not subject.is_statistic:  # As after `should average`.
        subject, rule = predicate.left, lambda each: replace(predicate, left=each)

    def assertion(statistic: Node, **fields: Any) -> Assertion:
        settled = _with_rows_of_each_side(rule(statistic), statistic != subject, bool(where_of(subject)))
        check_sign_is_meant(settled)
        return StatisticAssertion(settled, **fields)

    return about_statistic(subject, endings, names, assertion)


def _with_the_negation_in_place(claim: Claim) -> Claim:
    """Move the `no` of "no row should ..." to the rule, and the `not` of "not ... in more than 5%" to the share."""
    subject, rule, endings = claim
    how_many = endings.how_many
    if how_many == NO_ROW:
        every_row = None if endings.groups or endings.every_label else HowMany()
        return Claim(subject, Negated(rule), replace(endings, how_many=every_row))
    if not (isinstance(rule, Negated) and how_many and how_many.is_exclusive):
        return claim
    if how_many.kind == "at most" or (how_many.count is None and how_many.share >= 0.5):
        raise Misfit(
            f"With `not`, `{how_many}` can mean two things. Write `for at least` or `for at most`, "
            "which count the rows that do what the words after `should` say."
        )
    return Claim(subject, rule.rule, replace(endings, how_many=replace(how_many, kind="at most", is_exclusive=False)))


def _is_a_limit(predicate: Predicate[Any], endings: Endings) -> bool:
    if endings.how_many and endings.how_many.kind == "at most":
        return True
    if isinstance(predicate, Comparison):
        return predicate.relation == "not above" or bool(
            predicate.amount and not demands_a_difference(predicate.relation)
        )
    return isinstance(predicate, Meets) and predicate.wanted and predicate.condition.operator == "at most"


def as_filter(test: Test) -> Where:
    if any(isinstance(each, Before) for each in test.walk()):
        raise Misfit("Rows are picked before any change. To count those that move, write `the share of rows where`.")
    return Where(test)


def _about_rows(predicate: Predicate[Any], endings: Endings) -> RowAssertion:
    how_many = endings.how_many or HowMany()
    is_a_change = (
        isinstance(predicate, Comparison)
        and predicate.is_movement
        and predicate.relation == "unequal"
        and not predicate.limit
    )
    if is_a_change and how_many == HowMany("at most", how_many.share):  # The standard wording is `not change`.
        predicate, how_many = predicate.opposite(), HowMany("at least", round(1 - how_many.share, 14))
    groups = _by_true_answer(predicate, endings) if endings.every_label else endings.groups
    for node in predicate.walk():
        if groups and isinstance(node, SameInEveryRow) and not isinstance(node.statistic, Overall):
            raise CannotJudge(
                f"Here {node} could be that of each group, or of all the rows. For all the rows, write "
                f"`{Overall(node.statistic)}`. For one group, add a filter."
            )
        if endings.rows_come_last and isinstance(node, SameInEveryRow) and not isinstance(node.statistic, Subset):
            raise NotKnown  # The `where` belongs to the statistic before it.
    test = endings.rows and endings.rows.test_for(predicate)
    kind = ReasonAssertion if isinstance(predicate, HasReason) else RowAssertion
    where = as_filter(test) if test else None
    if endings.weight and how_many.kind != "average":
        raise Misfit("Weights bear only on an average, since a share counts rows. Add `on average`, or leave them out.")
    return kind(predicate, how_many, where, groups=groups, **_fields(endings))  # type: ignore[arg-type]


def _fields(endings: Endings) -> dict[str, Any]:
    return {"confidence": endings.confidence, "known_only": endings.known_only, "weight": endings.weight}


def _by_true_answer(tree: Expression[Any], endings: Endings) -> Groups:
    """Return what `for every label` means where no metric is of one label."""
    if endings.groups or not any(isinstance(each, TrueAnswer | ModelMetric) for each in tree.walk()):
        raise Misfit("Say which labels: write `in every predicted label`, or `in every true answer`.")
    return Groups((GroupKey(TrueAnswer()),))


def about_statistic(subject: Node, endings: Endings, names: Names, assertion: Callable[..., Assertion]) -> Assertion:
    """Return an assertion about a statistic. `assertion` gets it for the endings' rows, and its own fields."""
    if not subject.is_statistic:
        raise Misfit(
            f"`{subject}` is a value of each row, and this rule needs one number for each group. "
            f"Write `{Average(as_number(subject))}`, or compare each row with itself after a When."
        )
    groups, every_label = endings.groups or endings.groups_of_noun, endings.every_label
    is_average = endings.how_many == HowMany("average") and isinstance(unrestricted(subject), Average)
    if endings.how_many and not is_average and not endings.groups_of_noun:
        raise Misfit(
            f"`{subject}` is one number for all the rows, so `{endings.how_many}` has no meaning. "
            'Leave that out, or name groups, as in `in every "COLUMN"` or `in at least 90% of "COLUMN" groups`.'
        )
    if groups and isinstance(subject, Overall):
        raise Misfit(f"`{subject}` is the same in every group. Leave out `overall`, or the groups.")
    statistic = (endings.rows or Rows()).as_a_scope().statistic(subject)
    needs_a_label = [each for each in statistic.walk() if lacks_a_label(each) and each.definition.better]  # type: ignore[attr-defined]
    # Within the rows of one true answer, a precision or an AUC says nothing.
    if groups and needs_a_label and _is_by_true_answer(groups, names) and not needs_a_label[0].definition.is_total:  # type: ignore[attr-defined]
        if groups.keys[0].value != TrueAnswer():
            raise Misfit(
                f"Among rows that all have one true answer, `{needs_a_label[0]}` is undefined or says nothing. "
                "To check it with each label in turn, end with `for every label`."
            )
        groups, every_label = None, True
    if every_label and not any(map(lacks_a_label, statistic.walk())):
        groups, every_label = _by_true_answer(statistic, replace(endings, groups=groups)), False
    found = assertion(statistic, groups=groups, **_fields(endings))
    if every_label and not isinstance(found, StatisticAssertion) and groups is None:
        raise Misfit("Labels cannot be held against each other. Give a bound, and end with `for every label`.")
    return ForEveryLabel(found) if every_label else found


def _is_by_true_answer(groups: Groups, names: Names) -> bool:
    value = groups.keys[0].value
    is_true_answer = value == TrueAnswer() or (
        isinstance(value, Column) and names.column(value.name) == names.target is not None
    )
    return is_true_answer and groups == Groups((GroupKey(value),))


def _with_rows_of_each_side(predicate: Predicate[Any], has_ending: bool, has_own: bool) -> Predicate[Any]:
    """Settle which rows the other side is of, where only one side says. A `where` among the endings is about both."""
    if not isinstance(predicate, Comparison):
        return predicate
    left, test = predicate.left, where_of(predicate.left)

    def settled(right: Any) -> Any:
        if isinstance(right, Formula) and any(each == left or isinstance(each, Expression) for each in right.operands):
            return replace(right, operands=tuple(each if each == left else settled(each) for each in right.operands))
        if not isinstance(right, Expression) or any(isinstance(each, Overall) for each in (left, right)):
            return right
        is_same = unrestricted(right) == unrestricted(left)
        if where_of(right) and not test and not is_same:
            raise _unclear_rows(left, where_of(right))
        if where_of(right) or not test or isinstance(right, Subset):
            return right
        if has_ending and (has_own or is_same):
            raise NotKnown  # The last `where` belongs to the other side.
        if has_ending:
            return restricted(right, test)
        if not is_same:
            raise _unclear_rows(right, test)
        return Overall(right)

    right = predicate.right
    if (
        isinstance(right, Context)
        and not isinstance(right, Subset)
        and not test
        and unrestricted(right.operand) == left
    ):
        return replace(predicate, left=right.operand)  # One `where` after both models is about both.
    return replace(predicate, right=settled(right))


def _unclear_rows(statistic: Node, test: Any) -> CannotJudge:
    return CannotJudge(
        f"It is not clear whether `{statistic}` is of the same rows as the other side. "
        f"Write `{restricted(statistic, test)}`, or `{Overall(statistic)}`."
    )
