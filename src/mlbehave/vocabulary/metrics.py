"""The words for metrics and aggregates, and the function that adds a project's own metric."""

import inspect
import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from mlbehave import names, words
from mlbehave.errors import CannotJudge, describe_error
from mlbehave.expressions import aggregates, metrics
from mlbehave.expressions.costs import Cost
from mlbehave.grammar.parser import choices, number_of, phrase
from mlbehave.grammar.phrases import explained
from mlbehave.metrics.base import METRICS, Array, F, Family, MetricDefinition, define
from mlbehave.metrics.classification import f_score
from mlbehave.metrics.probabilities import top_k_accuracy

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
