"""A whole rule, in each order of words that people use. Every one comes down to a subject, a rule and endings."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from mlbehave.expressions.aggregates import Average, RowsWhere
from mlbehave.expressions.contexts import Production
from mlbehave.expressions.formulas import Formula
from mlbehave.expressions.groups import GroupKey, Groups
from mlbehave.expressions.model_values import Prediction, as_number
from mlbehave.expressions.score_metrics import TopKAccuracy
from mlbehave.grammar.phrases import between
from mlbehave.grammar.templates import also, choices, others, phrase, same
from mlbehave.grammar.terms import ColumnName, Condition, HowMany, Misfit, NotKnown, Percentage
from mlbehave.metrics.probabilities import top_k_accuracy
from mlbehave.vocabulary.endings import NO_ROW, Endings, share_of_groups
from mlbehave.vocabulary.operands import Node
from mlbehave.vocabulary.row_tests import holds
from mlbehave.vocabulary.rows import ERRORS, Rows, holding
from mlbehave.vocabulary.rules import Negated, Rule, comparing, meeting
from mlbehave.vocabulary.sides import By


class Topic(NamedTuple):
    """What stands before `should`."""

    subject: Node
    endings: Endings = Endings()


class Claim(NamedTuple):
    """A whole rule."""

    subject: Node
    rule: Rule
    endings: Endings = Endings()

    def ending(self, *more: Endings | None) -> "Claim":
        found = self.endings
        for each in filter(None, more):
            found |= each
        return self._replace(endings=found)


def _topic(subject: Node, before: Endings | None = None, after: Endings | None = None) -> Topic:
    if isinstance(subject, Formula) and subject.is_statistic and after and after.rows not in (None, Rows()):
        raise NotKnown  # That `where` belongs to the last statistic.
    return Topic(subject, (before or Endings()) | (after or Endings()))


def _claim(topic: Topic, rule: Rule, endings: Endings, modal: Endings | None = None) -> Claim:
    endings = replace(endings, rows_come_last=endings.rows not in (None, Rows()))
    return Claim(topic.subject, rule, topic.endings).ending(modal, endings)


def _contrasted(topic: Topic, rule: tuple[Rows, Rule], endings: Endings) -> Claim:
    """`should be higher for "a" than for "b"`."""
    if not topic.subject.is_statistic:
        raise Misfit(
            f"`{topic.subject}` is a value of each row. To compare groups, write `{Average(as_number(topic.subject))}`."
        )
    return Claim(rule[0].statistic(topic.subject), rule[1], topic.endings).ending(endings)


def _contrast(rows: Rows, **comparison: Any) -> tuple[Rows, Rule]:
    return rows, comparing(**comparison)


def _of_rows(who: Endings, statement: tuple[Node, Rule], **more: Endings) -> Claim:
    claim = Claim(*statement, who).ending(*more.values())
    if (who.groups or who.every_label) and not claim.subject.is_statistic and claim.endings.how_many in (None, NO_ROW):
        raise NotKnown  # `every "region" should be "north"` is about the column.
    if who.rows == ERRORS and claim.subject == Prediction():
        raise NotKnown  # `the error must not rise` is about the value.
    return claim


def _of_each_value(subject: Node, rule: Rule, so_many: HowMany | None = None, **more: Endings) -> Claim:
    return Claim(subject, rule, Endings(so_many or HowMany())).ending(*more.values())


def _of_a_share(share: float, bound: Any, **rest: Any) -> Claim:
    return _of_each_value(so_many=HowMany(bound, share), **rest)


def _in_the_top(count: int, quantified: Endings, **_: str) -> Claim:
    """`the true answer should be among the top 3 for at least 90% of rows` bounds the top 3 accuracy."""
    how_many = quantified.how_many or HowMany()
    if how_many != HowMany("at least", how_many.share):
        raise NotKnown
    at_least = meeting(Condition("at least", (Percentage(how_many.share),)))
    return Claim(TopKAccuracy(top_k_accuracy(count), k=count), at_least, Endings(rows=quantified.rows))


def _of_the_model(deed: Claim, model: Node | None = None, **more: Endings) -> Claim:
    return deed._replace(subject=Production(deed.subject) if isinstance(model, Production) else deed.subject).ending(
        *more.values()
    )


def _not_doing(deed: Claim) -> Claim:
    """In "should not approve more than 60% of applicants", the `not` is about the share."""
    how_many = deed.endings.how_many
    if how_many in (None, HowMany()):
        return deed._replace(rule=Negated(deed.rule))
    if not (how_many and how_many.is_exclusive):
        raise NotKnown
    kind: Any = "at most" if how_many.kind == "at least" else "at least"
    return deed._replace(endings=replace(deed.endings, how_many=replace(how_many, kind=kind, is_exclusive=False)))


def _share_between(low: float, high: float, rows: Rows, statement: tuple[Node, Rule], endings: Endings) -> Claim:
    if (test := holds(*statement)).predicate.is_movement:  # type: ignore[attr-defined]
        raise NotKnown
    return Claim(RowsWhere(test), meeting(between(low, high)), Endings(rows=rows)).ending(endings)


def _independent(subject: Node, column: ColumnName, endings: Endings, by: By | None = None) -> Claim:
    rule = Negated(comparing("unequal", by=by))
    return Claim(subject, rule, Endings(varied=column)).ending(endings)


def _with_gaps(subject: Node, endings: Endings, so_many: HowMany = NO_ROW) -> Claim:
    return Claim(subject, meeting(Condition("missing")), Endings(so_many)).ending(endings)


def _counted(metric: Node, condition: Condition, endings: Endings) -> Claim:
    return Claim(metric, meeting(condition), endings)


def _groups(keys: tuple[GroupKey, ...], how_many: HowMany | None = None) -> Endings:
    return Endings(how_many, groups=Groups(keys))


phrase("topic", "{subject:any_subject}", Topic)
also("topic", "[{before:opening}] {subject:any_subject} [{after:more_endings} [,]]", _topic)
also("opening", "{more_endings} [,|then]", same)
also("opening", "of {rows} [,]", lambda rows: Endings(rows=rows))
# `may` and `can` state a rule only with a limit, as in "may rise by at most 5%".
choices("modal", {"should": Endings(), "(may|can)": Endings(is_permission=True)}, also)
others("who", {
    "{quantified}": same,
    "{rows}": lambda rows: Endings(rows=rows),
    "{value:text} {names}": lambda value, names: Endings(rows=holding(value, names, is_bare=True)),
    "(everyone|everybody|anyone)": lambda: Endings(HowMany()),
    "(nobody|no one)": lambda: Endings(NO_ROW),
    "every {keys:group+} [group]": _groups,
    "no [single] {keys:group+} [group]": partial(_groups, how_many=NO_ROW),
    "every label": lambda: Endings(every_label=True),
    "no label": lambda: Endings(NO_ROW, every_label=True),
    "{so_many} {keys:group+} groups": lambda **said: Endings(groups=share_of_groups(**said)),
})  # fmt: skip
others("contrast", {
    "be [{by:margin}] {claim:moved} {rows:scope} than {side:same_elsewhere}": _contrast,
    "be {claim:moved} {rows:scope} than {side:same_elsewhere} {by}": _contrast,
    "be {claim:as_much} {rows:scope} as {side:same_elsewhere}": _contrast,
})  # fmt: skip
choices(
    "as_much",
    {"at least as high": "not below", "[at least] as good": "not worse", "at most as high": "not above"},
    also,
)
also("any_contrast", "{contrast}", same)
also("any_contrast", "not {contrast}", lambda contrast: (contrast[0], Negated(contrast[1])))
also("said_of_rows", "[always|still|also|now] {of_rows}", same)
also("said_of_rows", "not {of_rows}", lambda of_rows: (of_rows[0], Negated(of_rows[1])))
also("done", "[always|still|also|now] {deed}", same)
also("done", "not {deed}", _not_doing)

_GAPS, _COLUMN = "(missing [values|data]|empty (values|cells)|gaps)", "{column:changed_column}"
_TRUTH = "(true answer|(correct|right|true) {_:word})"
_WHATEVER = "(regardless of|irrespective of|whatever)"
phrase("claim", "{topic} should {rule} {endings}", _claim)
# It is standard so that it competes with the arithmetic `80% of the prediction`, and the step asks which is meant.
phrase("claim", "{so_many:plain_share} {subject} should {rule} {endings}", _of_each_value)
others("claim", {
    "{topic} [{modal}] {rule} {endings}": _claim,
    "{topic} should {rule:any_contrast} {endings}": _contrasted,
    "({so_many}|every|all of) {subject} [{after:more_endings}] [{modal}] {rule} {endings}": _of_each_value,
    "{share:percentage} of {subject} {bound:or_beyond_it} should {rule} {endings}": _of_a_share,
    f"{_TRUTH} should be (among|in|one of) the top {{count}} [{{word}}|predictions] for {{quantified}}": _in_the_top,
    "[{opening}] {who} [{modal}] {statement:said_of_rows} {endings}": _of_rows,
    "[{opening}] ({model:model_answer}|it|we) [{modal}] {deed:done} {endings}": _of_the_model,
    "between {low:percentage} and {high:percentage} of {rows} should {statement:of_rows} {endings}": _share_between,
    f"{{subject}} should not (depend on|be (affected|influenced) by) {_COLUMN} [{{by}}] {{endings}}": _independent,
    f"{{subject}} should (be the same|not change) {_WHATEVER} {_COLUMN} {{endings}}": _independent,
    f"{{subject}} should be independent of {_COLUMN} {{endings}}": _independent,
    f"{_COLUMN} should not (affect|influence|change|impact) {{subject}} [{{by}}] {{endings}}": _independent,
    f"{_COLUMN} should has no (effect|influence|impact) on {{subject}} {{endings}}": _independent,
    f"{{subject}} should (has|contain) {{so_many:bounded}} {_GAPS} {{endings}}": _with_gaps,
    "there should be {condition} {metric:count_of} {endings}": _counted,
    f"there should be {{so_many:bounded}} {_GAPS} (in|for) {{subject:tested}} {{endings}}": _with_gaps,
})  # fmt: skip
