"""The words for metrics and aggregates, and the function that adds a project's own metric."""

import inspect
import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal, get_args

import numpy as np

from mlbehave import names, words
from mlbehave.errors import CannotJudge, describe_error
from mlbehave.expressions import aggregates, metrics
from mlbehave.expressions.costs import Cost
from mlbehave.expressions.cut_offs import AtOperatingPoint, InTheTop
from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.grammar.phrase_kinds import PHRASE_KINDS, explained
from mlbehave.grammar.templates import PHRASES, Wording, choices, phrase
from mlbehave.grammar.terms import QUANTILES, Misfit
from mlbehave.grammar.tokens import number_of
from mlbehave.metrics.base import METRICS, Array, Averaging, F, Family, define
from mlbehave.metrics.classification import f_score
from mlbehave.metrics.probabilities import top_k_accuracy
from mlbehave.metrics.regression import tweedie_deviance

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


def _f_score(number: float = 1) -> metrics.ModelMetric:
    if number <= 0:
        raise CannotJudge("The number after the F must be above 0, as in F1 or F0.5.")
    return metrics.ConfusionMetric(f_score(number))


def _tweedie_deviance(power: float = 0) -> metrics.ModelMetric:
    if power < 1:
        raise CannotJudge("A Tweedie deviance needs a power from 1 up, as in `the Tweedie deviance with power 1.5`.")
    return metrics.RegressionMetric(tweedie_deviance(power))


def _averaged(averaging: Averaging, metric_name: metrics.ModelMetric) -> metrics.ModelMetric:
    definition = metric_name.definition
    if averaging != "macro" and not (definition.family == "counts" and definition.needs_y_true):
        raise Misfit(
            f"A {averaging} average over labels is for the precision, the recall and their kin, and not for the "
            f'{definition.title}. To weight the rows, write `Given rows are weighted by "COLUMN"`.'
        )
    return replace(metric_name, averaging=averaging)


phrase("metric_name", "F ({number} [[-] (score|measure)]|score|measure)", _f_score)
for _definition in METRICS.values():
    _node = _NODES_BY_TITLE.get(_definition.title) or _NODES_BY_FAMILY[_definition.family]
    phrase("metric_name", _definition.wording or _definition.title, partial(_node, _definition))
phrase("metric", "{metric_name} [of {value}]", lambda metric_name, value=None: replace(metric_name, label=value))
choices("averaging", get_args(Averaging))
explained(
    "metric",
    "{averaging} [averaged] {metric_name}",
    _averaged,
    "weighted F1; micro F1",
    "Over all labels: each by its share of the rows, or with their counts pooled",
)
phrase("metric", "top {count} accuracy", lambda count: metrics.TopKAccuracy(top_k_accuracy(count), k=count))
explained(
    "metric_name",
    "[mean] Tweedie deviance [(with|at) [a] power [of] {power:number}]",
    _tweedie_deviance,
    "Poisson deviance; Gamma deviance; Tweedie deviance with power 1.5",
    "The average error in counts, in sizes, or in amounts that are often 0",
)
PHRASE_KINDS["METRIC"].meanings.update(
    {
        "negative predictive value; false omission rate": "Of the rows that do not get the label, the share that is "
        "right, or wrong",
        "false discovery rate": "1 less the precision",
        "Matthews correlation; Cohen's kappa": "Agreement beyond chance, from -1 to 1",
        "WAPE; sMAPE; median absolute percentage error": "Kin of the MAPE that small true answers sway less",
        "median absolute error; RMSLE": "The middle miss, and the RMSE of logarithms",
        "bias": "The average of the prediction less the true answer",
    }
)
explained(
    "metric",
    "{wanted:metric_name} [of {label:value}] at [a] ({held:metric_name} [of] {level:number}|{level:number} "
    "{held:metric_name})",
    partial(AtOperatingPoint.of, label=None),
    'recall at 1% FPR; precision of "fraud" at a recall of 80%; recall at 90% precision of "fraud"',
    "At the best cut-off that meets it",
)
phrase(
    "metric",
    "{wanted:metric_name} at [a] ({held:metric_name} [of] {level:number}|{level:number} {held:metric_name}) "
    "of {label:value}",
    AtOperatingPoint.of,
)
phrase("top", "top {share:percentage} [of [the] rows]", dict)
phrase("top", "top {count} [rows]", dict)
phrase("top", "top {quantile}", lambda quantile: {"share": 1 / QUANTILES[quantile]})
explained(
    "metric",
    "({metric_name} (in|at|among) [the] {top}|{top} {metric_name})",
    lambda metric_name, top: InTheTop(metric_name, **top),
    "precision in the top 100 rows; lift in the top 10%",
    "As if the model selected those",
)

_AGGREGATES = aggregates.Average, aggregates.Median, aggregates.Total, aggregates.Highest, aggregates.Lowest
choices("aggregate", {each.definition.title: each for each in _AGGREGATES})
explained(
    "metric",
    "{aggregate} {value:aggregated}",
    lambda aggregate, value: aggregate(value),
    'average "income"; median prediction; total prediction; highest probability; lowest "age"',
    "Of any value. The average of a yes-or-no answer is its share of yes",
)
explained(
    "metric",
    "{digits} [st|nd|rd|th] percentile of [the] {value:aggregated}",
    lambda digits, value: aggregates.Percentile(value, number_of(digits)),
    "95th percentile of the prediction",
    "95% of the rows lie below it",
)
explained(
    "metric",
    "standard deviation of [the] {value:aggregated}",
    aggregates.StandardDeviation,
    'standard deviation of "age"',
    "How widely the value is spread",
)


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
    if names.look_up(name, {title: each for title, each in METRICS.items() if each.is_custom}):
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
        own = partial(_NODES_BY_FAMILY[needs], METRICS[name])
        PHRASES["metric_name"].append(Wording(name, own, is_own=True))
        CATALOGUE.reset(CATALOGUE.sentences)
        return function

    return register
