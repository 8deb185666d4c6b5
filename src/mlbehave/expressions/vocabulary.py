"""The vocabulary: each way to write a value, statistic, context, rule or grouping, and the node that it builds."""

import inspect
import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NoReturn, TypedDict

import numpy as np

from mlbehave import names, words
from mlbehave.errors import CannotJudge, describe_error
from mlbehave.expressions import metrics
from mlbehave.expressions.base import Expression
from mlbehave.expressions.comparing import Claim
from mlbehave.expressions.contexts import Before, ConstantGuess, OnData, OnSplit, OtherTraining, Production, Recorded
from mlbehave.expressions.costs import Cost
from mlbehave.expressions.groups import GroupKey, Groups
from mlbehave.expressions.predicates import Comparison, Meets, Predicate
from mlbehave.expressions.statistics import Average, Median
from mlbehave.expressions.values import Column, Prediction, Probability, Score, as_number
from mlbehave.grammar.parser import phrase
from mlbehave.grammar.phrases import explained, unsigned
from mlbehave.grammar.terms import Amount, Condition
from mlbehave.metrics.base import METRICS, Array, F, Family, MetricDefinition, define
from mlbehave.metrics.classification import f_score
from mlbehave.metrics.probabilities import top_k_accuracy

#: The words after `should`. They build a predicate once they are given their subject.
Rule = Callable[[Expression[Any]], Predicate[Any]]
#: The other side of a comparison, which is built from the subject too.
OtherSide = Callable[[Expression[Any]], Expression[Any]]
LEAST_ROWS = "[with at least {least_rows:count} [{least_label:text}] rows]"

# Values. Each is written without its "the", and can then be a subject, a filter, a grouping or an aggregate.

explained("model_value", "prediction", Prediction, "the prediction", "What the model answers: a number or a label")
explained(
    "model_value",
    "probability [of {label:value}]",
    Probability,
    'the probability of "approved"; the probability',
    "How likely the model holds that label to be, or with none the positive label",
)
explained("model_value", "score", Score, "the score", "The number that the model predicts, or else the probability")
explained(
    "data_value",
    "column {name:column}",
    Column,
    'the column "age"',
    "The data itself. It needs no model, and takes no movement rule",
)


def _bare_name(text: str) -> NoReturn:
    name = words.quoted(text)
    raise CannotJudge(
        f"{name} could be the model's answer or a column of the data. Write `the prediction` or "
        f"`the probability of {name}` for the model, or `the column {name}` for the data."
    )


phrase("named_subject", "the {model_value}", lambda model_value: model_value)
explained(
    "named_subject",
    "the production model's [{model_value}]",
    lambda model_value=None: Production(model_value or Prediction()),
    "the production model's prediction; the production model's probability; the production model's score",
    "The answer of the model that is in use today",
)
phrase("named_subject", "the {data_value}", lambda data_value: data_value)
phrase("subject", "{named_subject}", lambda named_subject: named_subject)
phrase("subject", "{text}", _bare_name)
phrase("of_column", "{name:column}", Column)
phrase("aggregated", "({value:of_column}|{value:model_value}|{value:data_value})", as_number)

# Statistics. Each metric in the registry adds its own name.

_NODES_BY_FAMILY: dict[Family, type[metrics.ModelMetric]] = {
    "labels": metrics.LabelMetric,
    "counts": metrics.ConfusionMetric,
    "ranking": metrics.ScoreMetric,
    "probabilities": metrics.ScoreMetric,
    "numbers": metrics.RegressionMetric,
    "clusters": metrics.ClusterMetric,
}
_NODES_BY_TITLE: dict[str, type[metrics.ModelMetric]] = {
    "lift": metrics.Lift,
    "actual-to-expected ratio": metrics.ActualToExpected,
    "number of rows": metrics.RowCount,
    "average cost": Cost,
    "total cost": Cost,
}


def _add_metric(definition: MetricDefinition) -> None:
    node = _NODES_BY_TITLE.get(definition.title) or _NODES_BY_FAMILY[definition.family]
    phrase("metric_name", definition.wording or definition.title, partial(node, definition))


def _f_score(number: float) -> metrics.ModelMetric:
    if number <= 0:
        raise CannotJudge("The number after the F must be above 0, as in F1 or F0.5.")
    return metrics.ConfusionMetric(f_score(number))


phrase("metric_name", "F {number} [score]", _f_score)
for _definition in METRICS.values():
    _add_metric(_definition)
phrase("metric", "{metric_name} [of {value}]", lambda metric_name, value=None: replace(metric_name, label=value))
phrase("metric", "macro [averaged] {metric_name}", lambda metric_name: replace(metric_name, is_macro=True))
phrase("metric", "top {count} accuracy", lambda count: metrics.TopKAccuracy(top_k_accuracy(count), k=count))
explained(
    "metric",
    "average {value:aggregated}",
    Average,
    'average "income"; average prediction; average probability',
    "The mean. That of a yes-or-no answer is its share of yes",
)
explained("metric", "median {value:aggregated}", Median, 'median "income"; median prediction', "The middle value")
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


def metric(
    name: str,
    needs: Literal["labels", "probabilities", "numbers"],
    better: Literal["higher", "lower"] | None,
    lowest: float = -math.inf,
    highest: float = math.inf,
) -> Callable[[F], F]:
    """Add a project's own metric, from a function of `(y_true, y_pred, sample_weight)` as in scikit-learn."""
    families, sides = ("labels", "probabilities", "numbers"), {"higher": 1, "lower": -1, None: 0}
    if needs not in families or better not in sides:
        raise CannotJudge(f"A metric needs {words.listed(families, 'or')}, and `better` is higher, lower or None.")
    if names.look_up(name, METRICS):
        raise CannotJudge(f"There is already a metric named {words.quoted(name)}.")

    def register(function: F) -> F:
        if "sample_weight" not in inspect.signature(function).parameters:
            raise CannotJudge(f"The function of the metric {words.quoted(name)} must take `sample_weight`.")

        def once(y_true: Array, y_pred: Array, weights: Array) -> float:
            rows = weights > 0
            try:
                with warnings.catch_warnings(action="ignore"):
                    return float(function(y_true[rows], y_pred[rows], sample_weight=weights[rows]))
            except ZeroDivisionError:
                return math.nan
            except Exception as error:
                raise CannotJudge(f"The {name} could not be worked out. {describe_error(error)}") from error

        undefined = "its function gave no number"
        define(name, needs, better=sides[better], range=(lowest, highest), is_custom=True, undefined=undefined)(
            lambda y_true, y_pred, weights: np.array([once(y_true, y_pred, each) for each in weights])
        )
        _add_metric(METRICS[name])
        return function

    return register
