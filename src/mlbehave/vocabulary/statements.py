"""What is said of rows or of a model, as in `applicants should be approved` and `the model should catch ...`.

Each comes down to a rule about the prediction or about a metric.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from mlbehave.expressions import formulas
from mlbehave.expressions.formulas import Formula
from mlbehave.expressions.label_metrics import ConfusionMetric, LabelMetric
from mlbehave.expressions.metrics import RowCount
from mlbehave.expressions.model_values import Confidence, Prediction
from mlbehave.expressions.predicates import Meets
from mlbehave.expressions.ranking import Rank
from mlbehave.expressions.subsets import Overall
from mlbehave.expressions.values import Column, TrueAnswer
from mlbehave.grammar.lattice import synonyms
from mlbehave.grammar.templates import also, others, same
from mlbehave.grammar.terms import Condition, HowMany, Misfit, Names, NotKnown, Percentage, Scalar, Tags
from mlbehave.metrics.base import METRICS
from mlbehave.metrics.classification import SELECTION_RATE
from mlbehave.metrics.regression import ROW_COUNT
from mlbehave.vocabulary.claims import Claim
from mlbehave.vocabulary.endings import Endings
from mlbehave.vocabulary.operands import Node
from mlbehave.vocabulary.rows import Rows, column_holding
from mlbehave.vocabulary.rules import RIGHT, WRONG, Negated, Rule, comparing, in_the_top, meeting, searching
from mlbehave.vocabulary.sides import TRUTH, By, Side

#: A subject and what is said of it.
Statement = tuple[Node, Rule]
_ACCURACY, _MISSING = LabelMetric(METRICS["accuracy"]), meeting(Condition("missing"))
_SAME, _DIFFERENT = partial(comparing, "equal"), partial(comparing, "unequal")
#: What a label is in one trade or another.
_PLACE = "(prediction|answer|result|label|decision|outcome|queue|team|category|department)"

synonyms({
    "predict": "output|return|say|answer|give|quote|charge",
    "classify": "flag|label|mark|tag|route|send|assign|predict|identify|recognise|recognize|rate|treat|categorise"
    "|categorize|detect|score|put",
    "classified": "flagged|labelled|labeled|marked|tagged|routed|sent|assigned|predicted|identified|recognised"
    "|recognized|rated|treated|categorised|categorized|detected|scored|put",
    "catch": "detect|find|identify|recognise|recognize|capture|spot|pick up|correctly (identify|flag|detect)",
    "caught": "detected|found|identified|captured|spotted",
    "really": "actually|truly|in fact",
})  # fmt: skip


def _predicting(label: Scalar, labels: tuple[Scalar, ...] = ()) -> Rule:
    return meeting(Condition("is", Tags((label, *labels))))


def _of_the_prediction(rule: Rule) -> Statement:
    return Prediction(), rule


# What a model does with a row. These follow `the model should`, and `where the model` in a test.

_LABELS = "{label:a_label} [or {labels:text+}]"
others("model_verb", {
    "(be|has [it|them]) {rule:rightly}": same,
    "predict {rule:complement}": same,
    f"((classify|predict) [it|them] (as|to) {_LABELS}|{{label:decide}} [it|them])": _predicting,
    "(make mistakes|err)": lambda: WRONG,
    f"(predict|has) the same {_PLACE} [as {{side:other}}]": _SAME,
    f"(predict|has) the {{rule:rightly}} {_PLACE}": same,
    "match {side:same_elsewhere}": _SAME,
    f"(change its ({_PLACE}|mind)|(disagree with|differ from) {{side:same_elsewhere}})": _DIFFERENT,
    "be (off|wrong) {by}": partial(_DIFFERENT, TRUTH),
    "{claim:misjudge} [{side:any_other}] [{by}]": partial(comparing, side=TRUTH),
})  # fmt: skip

# What is said of rows. These follow `applicants should`, and `applicants who`.


def _classified(rule: Rule) -> Statement:
    def as_tags(subject: Node) -> Any:
        found = rule(subject)
        if isinstance(found, Meets) and found.condition.operator == "is":
            return replace(found, condition=replace(found.condition, values=Tags(found.condition.values)))
        return found

    return Prediction(), as_tags


def _having(subject: Node, rule: Rule) -> Statement:
    return subject, rule


def _labelled(label: str, names: Names, labels: tuple[Scalar, ...] = ()) -> Statement:
    if not names.is_label(label) and names.column(label):
        raise NotKnown
    if not names.is_label(label) and names.columns_holding(label):  # As in `should be "female"`.
        return column_holding((label,), names), _predicting(label, labels)
    return Prediction(), _predicting(label, labels)


def _clearly(statement: Statement, names: Names) -> Statement:
    """Refuse a bare name that could be taken for the model's answer."""
    if isinstance(subject := statement[0], Column) and names.column(subject.name) == names.target is not None:
        raise Misfit(
            f'"{subject.name}" could be the model\'s answer or the true one. Write `a prediction` or `a true answer`.'
        )
    return statement


def _having_a(subject: Column, names: Names) -> Statement:
    """`should have an "income"` asks for a value, and `should get "approved"` for a label."""
    if names.column(subject.name):
        return _clearly((subject, Negated(_MISSING)), names)
    return _labelled(subject.name, names)


def _having_more(subject: Node, **comparison: Any) -> Statement:
    return subject, comparing(**comparison)


def _containing(subject: Node, values: tuple[str, ...]) -> Statement:
    return subject, searching(values)


def _ranked_high(count: int, names: Names) -> Statement:
    if not names.query_column:
        raise NotKnown
    return Rank(), in_the_top(count)


def _counting(condition: Condition, rows: Rows) -> Statement:
    return replace(rows, label=None).statistic(RowCount(ROW_COUNT, rows.label)), meeting(condition)


def _making_up(condition: Condition, _: object) -> Statement:
    return Formula(formulas.DIVIDED_BY, (RowCount(ROW_COUNT), Overall(RowCount(ROW_COUNT)))), meeting(condition)


others("predicted", {
    f"classified [as|to|to be|into|in|with] {_LABELS} [{_PLACE}]": _predicting,
    "{label:decision}": _predicting,
    f"({{rule:rightly}}|classified (as|to|into|in|with) the {{rule:rightly}} {_PLACE})": same,
    f"classified (the same [way]|(as|to|into|in) the same {_PLACE}) [as {{side:other}}]": _SAME,
    f"classified (differently|(as|to|into|in) a different {_PLACE}) [(than|from) {{side:other}}]": _DIFFERENT,
})  # fmt: skip
others("possession", {
    "[its|their] {subject:tested} [of|that is|which is] {rule:complement}": _having,
    "{rule:complement} {subject:of_column}": _having,
    "{label:text} (prediction|label)": lambda label: (Prediction(), _predicting(label)),
    f"{{rule:rightly}} {_PLACE}": _of_the_prediction,
})  # fmt: skip
others("held", {
    "{statement:possession} {names}": _clearly,
    "{rule:complement} {subject:metric}": _having,
    "{subject:of_column} {names}": _having_a,
    "the same {subject:bare_atom} [as {side:other}]": lambda subject, **side: (subject, _SAME(**side)),
    "{claim:moved} {subject:bare_atom} [(than|from) {side:any_other}] [{by}]": _having_more,
})  # fmt: skip
others("of_rows", {
    "(be|get) {rule:predicted}": _of_the_prediction,
    "(be|go to|end up (in|as)) {label:text} [or {labels:text+}] {names}": _labelled,
    f"go to (the same {_PLACE} [as {{side:other}}])": lambda **side: (Prediction(), _SAME(**side)),
    f"go to a different {_PLACE} [(than|from) {{side:other}}]": lambda **side: (Prediction(), _DIFFERENT(**side)),
    f"go to the {{rule:rightly}} {_PLACE}": _of_the_prediction,
    "(be (classified|priced|quoted|valued|charged) [at]|pay) {rule:complement}": _classified,
    "(be (off|wrong) {by}|be {by:margin} off)": lambda by: (Prediction(), _DIFFERENT(TRUTH, by)),
    f"(really be|be really) {_LABELS}": lambda **labels: (TrueAnswer(), _predicting(**labels)),
    "(be [ranked|shown]|rank|appear) (in|among|within) the (top|first) {count} [results] {names}": _ranked_high,
    "has {statement:held}": same,
    "has {condition} {rows}": _counting,
    "be missing {subject:of_column}": lambda subject: (subject, _MISSING),
    "(contain|say) {values:content+} in {subject:of_column}": _containing,
    "keep (their|its) {subject:bare_atom}": lambda subject: (subject, _SAME()),
    "change [[their|its] {subject:bare_atom}]": lambda subject=None: (subject or Prediction(), _DIFFERENT()),
    "(see|has) (their|its) {subject:bare_atom} {rule:verb}": _having,
    "(make up|account for|represent) {condition} of {_:all_rows}": _making_up,
})  # fmt: skip

# What a model does with many rows.


def finding(title: str, quantified: Endings) -> Claim:
    """`catch at least 80% of the "fraud" cases` bounds the recall of that label, and `miss` the false negative rate."""
    so_many, rows = quantified.how_many or HowMany(), quantified.rows or Rows()
    if rows.label is None:
        raise Misfit('Say which rows it should find, as in `should catch at least 80% of the "fraud" cases`.')
    bound: Any = {"more than": "above", "less than": "below"}.get(so_many.bound, so_many.bound)
    condition = Condition(bound, (Percentage(so_many.share) if so_many.count is None else so_many.count,))
    if so_many.count is not None:
        title = "number of true positives" if title == "recall" else "number of false negatives"
    elif title != "recall" and so_many == HowMany():  # As in "should not miss any".
        condition = Condition("above", (0,))
    return Claim(ConfusionMetric(METRICS[title], rows.label), meeting(condition), Endings(rows=Rows(rows.tests)))


def _so(subject: Node, percentage: float, bound: Any = "at least") -> Claim:
    return Claim(subject, meeting(Condition(bound, (percentage,))))


def _doing(rule: Rule, who: Endings) -> Claim:
    return Claim(Prediction(), rule, who)


def _better(claim: Any, side: Side, metric: Node, by: By | None = None) -> Claim:
    return Claim(metric, comparing(claim, side, by))


def _in_what(**_: object) -> Claim:
    raise Misfit("Say by which metric, as in `the accuracy should not be worse than the production model's`.")


def _more_often(claim: Any, label: Scalar, side: Side, _: object = None) -> Claim:
    return _better(claim, side, ConfusionMetric(SELECTION_RATE, label))


also("more_or_less", "more", lambda: "above")
also("more_or_less", "(fewer|less)", lambda: "below")
_THAN, _ON = "(than|as) {side:same_elsewhere}", "(on|in terms of|in|at)"
others("deed", {
    "{rule:model_verb}": lambda rule: Claim(Prediction(), rule),
    "has {statement:held}": lambda statement: Claim(*statement),
    "be [{bound:any_bound}] {percentage} (accurate|correct|right)": partial(_so, _ACCURACY),
    "be {bound:any_bound} {percentage} (confident|sure|certain)": partial(_so, Confidence()),
    f"classify {{who}} (as|to|into) {_LABELS}": lambda who, **labels: _doing(_predicting(**labels), who),
    "{label:decide} {who}": lambda who, label: _doing(_predicting(label), who),
    "((classify|has) {who} (correctly|right)|correctly classify {who})": partial(_doing, RIGHT),
    "((misclassify|misroute|has wrong) {who}|has {who} wrong)": partial(_doing, WRONG),
    "make {so_many} (errors|mistakes)": lambda so_many: _doing(WRONG, Endings(so_many)),
    "{claim:misjudge} {who} [{by}]": lambda claim, who, by=None: _doing(comparing(claim, TRUTH, by), who),
    "catch {quantified}": partial(finding, "recall"),
    "miss {quantified}": partial(finding, "false negative rate"),
    f"classify {{claim:more_or_less}} {{_:all_rows}} as {{label:a_label}} {_THAN}": _more_often,
    f"{{label:decide}} {{claim:more_or_less}} [{{_:all_rows}}] {_THAN}": _more_often,
    f"be {{claim:beside}} {{side:same_elsewhere}} ([{{by}}] {_ON} {{metric}}|{_ON} {{metric}} {{by}})": _better,
    "be {_:beside} {side:same_elsewhere}": _in_what,
    f"be {{claim:more_or_less}} accurate {_THAN} [{{by}}]": partial(_better, metric=_ACCURACY),
    f"be [at least] as accurate {_THAN}": partial(_better, "not below", metric=_ACCURACY),
})  # fmt: skip
also(
    "claim", "{who:quantified} should be caught {endings}", lambda who, endings: finding("recall", who).ending(endings)
)
also(
    "claim",
    "{who:quantified} should be missed {endings}",
    lambda who, endings: finding("false negative rate", who).ending(endings),
)


def _mistaken(who: Endings, label: Scalar, modal: Endings, endings: Endings, is_never: bool = False) -> Claim:
    """`mistaken for "fraud"` is the same as `predicted "fraud"`, for rows that have another true answer."""
    if who.rows is None or who.rows.label in (None, label):
        raise Misfit('Say which true answer is mistaken for it, as in `at most 5% of "LABEL" rows should be`.')
    rule = Negated(_predicting(label)) if is_never else _predicting(label)
    endings = (
        replace(endings, rows=None)
        if endings.rows and endings.rows.label == who.rows.label and not endings.rows.tests
        else endings
    )
    return Claim(Prediction(), rule, replace(who, rows=replace(who.rows, is_bare=False))).ending(modal, endings)


_MISTAKEN = "be (mistaken for|confused with|misclassified as|(wrongly|incorrectly|falsely) classified [as|to])"
also("claim", f"{{who}} {{modal}} {_MISTAKEN} {{label:a_label}} {{endings}}", _mistaken)
also("claim", f"{{who}} {{modal}} not {_MISTAKEN} {{label:a_label}} {{endings}}", partial(_mistaken, is_never=True))
