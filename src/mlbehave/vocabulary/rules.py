"""The vocabulary: each way to write a value, statistic, context, rule or grouping, and the node that it builds."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypedDict

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Expression
from mlbehave.expressions.comparing import Claim
from mlbehave.expressions.contexts import Before, ConstantGuess, OnData, OnSplit, OtherTraining, Production, Recorded
from mlbehave.expressions.groups import GroupKey, Groups
from mlbehave.expressions.predicates import Comparison, Meets, Predicate
from mlbehave.expressions.values import Column, Prediction
from mlbehave.grammar.phrase_kinds import explained
from mlbehave.grammar.phrases import unsigned
from mlbehave.grammar.templates import phrase
from mlbehave.grammar.terms import Amount, Condition, HowMany

#: The words after `should`. They build a predicate once they are given their subject.
Rule = Callable[[Expression[Any]], Predicate[Any]]
#: The other side of a comparison, which is built from the subject too.
OtherSide = Callable[[Expression[Any]], Expression[Any]]
LEAST_ROWS = "[with at least {least_rows:count} [{least_label:text}] rows]"

phrase("the_metric", "the [model's] {metric}", lambda metric: metric)
phrase("the_metric", "the training {metric}", lambda metric: OnSplit(metric, "training"))
phrase("the_metric", "the test {metric}", lambda metric: OnSplit(metric, "test"))

# Contexts, as the other side of a comparison.

phrase("other", "the {data_value}", lambda data_value: lambda _: data_value)
phrase("other", "the production model's", lambda: Production)
explained(
    "baseline",
    "the production model's",
    lambda: Production,
    "the production model's",
    "On the same rows, with the same change and its own threshold",
)
explained(
    "baseline",
    "a constant (guess|guess's)",
    lambda: ConstantGuess,
    "a constant guess's",
    "That of the best single answer for these rows, or for each group",
)
explained(
    "baseline",
    "on the (data {name:text}|training data)",
    lambda name=None: partial(OnData, name=name),
    'on the data "last year"; on the training data',
    "The same model on other rows, without the change. Filters and samples apply there too, except one that picks a "
    "period. Not for a count or a total",
)
explained(
    "baseline",
    "[that of] the [training] recipe {name:text}",
    lambda name: partial(OtherTraining, recipe=name),
    'that of the recipe "line"',
    "Another recipe, which learns from the same rows",
)
explained(
    "baseline",
    "(its|the) recorded value",
    lambda: Recorded,
    "its recorded value",
    "What it was when `mlbehave record` last ran",
)

# Rules.


def _meets(condition: Condition, wanted: bool = True) -> Rule:
    return lambda left: Meets(left, condition, wanted)


def _compared(relation: Claim, other: OtherSide = Before, amount: Amount | None = None) -> Rule:
    unsigned(amount)

    def rule(left: Expression[Any]) -> Predicate[Any]:
        right = other(left)
        if isinstance(right, Recorded):
            right = replace(right, has_tolerance=amount is not None)
        return Comparison(left, relation, right, amount)

    return rule


def _matches(other: OtherSide | None = None, column: str = "", amount: Amount | None = None) -> Rule:
    return _compared("equal", other or (lambda _: Column(column)), amount)


phrase("rule", "be {condition}", _meets)
phrase("rule", "not be {condition}", partial(_meets, wanted=False))
phrase("rule", "contain {values:text+}", lambda values: _meets(Condition("contains", values)))
phrase("rule", "not contain {values:text+}", lambda values: _meets(Condition("contains", values), wanted=False))
phrase("rule", "match ({other}|{column}) [within {amount}]", _matches)
phrase("rule", "not be above {other} [by more than {amount}]", partial(_compared, "not above"))
phrase("rule", "not be below {other} [by more than {amount}]", partial(_compared, "not below"))
phrase("rule", "increase [by at least {amount}]", partial(_compared, "above"))
phrase("rule", "decrease [by at least {amount}]", partial(_compared, "below"))
phrase("rule", "not increase [by more than {amount}]", partial(_compared, "not above"))
phrase("rule", "not decrease [by more than {amount}]", partial(_compared, "not below"))
phrase("rule", "not change [by more than {amount}]", partial(_compared, "equal"))

# A statistic is never missing, so `not be above` is the same as `be at most`.
phrase("metric_rule", "be {condition}", lambda condition: _meets(condition.simplified()))
phrase("metric_rule", "not be {condition}", lambda condition: _meets(condition.simplified(wanted=False)))
phrase("metric_rule", "not get worse [by more than {amount}]", partial(_compared, "not worse"))
phrase("metric_rule", "not change [by more than {amount}]", partial(_compared, "equal"))
phrase("metric_rule", "not be worse than {other:baseline} [by more than {amount}]", partial(_compared, "not worse"))
phrase("metric_rule", "be better than {other:baseline} [by at least {amount}]", partial(_compared, "better"))
phrase("metric_rule", "match {other:baseline} [within {amount}]", _matches)

# Groups, and the other endings of a rule about a statistic.


class Endings(TypedDict, total=False):
    """What a sentence about a statistic may end with. The keys are fields of its assertion."""

    groups: Groups
    confidence: float
    known_only: bool


def _confidence(percentage: float) -> Endings:
    if not 0.5 < percentage <= 0.999:
        raise CannotJudge(f"A confidence is above 50% and at most 99.9%, not {words.exact(100 * percentage)}%.")
    return {"confidence": percentage}


def _endings(**parts: Endings) -> dict[str, object]:
    said = {name: value for part in parts.values() for name, value in part.items()}
    if len(said) < len(parts):
        raise CannotJudge('This sentence says one thing twice. For two groupings, write `in every "a" and "b"`.')
    return said


phrase("group", "{value:of_column} [band split at ({splits:split+}|{splits:text+})]", GroupKey)
phrase("group", "predicted label", lambda: GroupKey(Prediction()))
phrase("group", "{quantile} of ({value:of_column}|{value:named_subject})", GroupKey)
phrase("group", "{period} of {value:of_column}", GroupKey)
phrase("groups", f"in every {{keys:group+}} {LEAST_ROWS}", Groups)
phrase("between", f"between {{keys:group+}} groups {LEAST_ROWS}", Groups)
phrase("ending", "{groups}", Endings)
phrase("ending", "with {percentage} confidence", _confidence)
phrase("ending", "among [the] rows with a known answer", lambda: Endings(known_only=True))
phrase("endings", "[{first:ending} [{second:ending} [{third:ending}]]]", _endings)


def _share(kind: Literal["at least", "at most"], percentage: float) -> HowMany:
    said = f"{kind} {words.exact(100 * percentage)}% of rows"
    if not 0 <= percentage <= 1:
        raise CannotJudge(f"A share of rows runs from 0% to 100%, so `{said}` cannot be judged.")
    if (kind, percentage) in (("at least", 0), ("at most", 1)):
        raise CannotJudge(f"`{said}` holds whatever the model does. Give a share that could be missed.")
    return HowMany(kind, percentage)


phrase("how_many", "for at least {percentage} of [the] rows", partial(_share, "at least"))
phrase("how_many", "for at most {percentage} of [the] rows", partial(_share, "at most"))
phrase("how_many", "for (every|all) row", HowMany)
phrase("how_many", "on average", lambda: HowMany("average"))
