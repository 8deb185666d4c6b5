"""The arrays of a metric over all the labels of a multi-label model. Each set of labels is coded as one label."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mlbehave.data.columns import Mask
from mlbehave.expressions.base import Source
from mlbehave.expressions.model_values import Prediction
from mlbehave.expressions.statistics import MetricData
from mlbehave.expressions.values import label_sets_of
from mlbehave.metrics.base import Array, Formula, Metric, MetricDefinition, Observations
from mlbehave.metrics.probabilities import macro_over_label_sets
from mlbehave.models.label_sets import LabelSets
from mlbehave.project.targets import true_sets


def sets_beside_true_ones(source: Source, definition: MetricDefinition, bind: Callable[[Mask], Formula]) -> MetricData:
    """Return the predicted and the true sets. `bind` makes the formula, from which labels each set has."""
    predictions, sets = Prediction().evaluate(source), _shared_sets(source)
    assert predictions.labels
    y_pred, y_true = sets.translated(predictions.labels, predictions.first), true_sets(source.setup, source.rows, sets)
    return MetricData(
        Metric(definition.title, definition, "labels", bind(sets.members), len(sets.values)),
        Observations(y_true, y_pred),
        lambda: {"true answer": sets.show(y_true), "prediction": sets.show(y_pred)},
        sets,
    )


def probabilities_beside_true_sets(source: Source, definition: MetricDefinition, title: str) -> MetricData:
    """Return every label's probability and the true sets, for the plain average of each label's own metric."""
    y_proba, sets = next(source.model.predict(source.rows, probabilities=True)), _shared_sets(source)
    y_proba = y_proba[:, sets.places_in(label_sets_of(source.model, source.rows))]
    y_true = true_sets(source.setup, source.rows, sets)
    has = sets.members

    def row_error(y_true: Array, y_proba: Array) -> Array:
        return np.asarray(np.abs(has[y_true] - y_proba).mean(axis=1))

    formula = macro_over_label_sets(definition.formula, has)
    definition = replace(
        definition,
        formula=formula,
        row_error=row_error,
        binned_lower_bound=None,
        constants=lambda y_true, weights: [np.average(has[y_true], axis=0, weights=weights)],
    )
    return MetricData(
        Metric(title, definition, "probabilities", formula, len(sets.values), is_macro=True),
        Observations(y_true, y_proba),
        lambda: {"true answer": sets.show(y_true), "likely labels": sets.show(sets.encode_rows(y_proba > 0.5))},
        sets,
    )


def _shared_sets(source: Source) -> LabelSets:
    """Return the sets in whose codes the metric is taken. A baseline takes those of the model under test."""
    ours = source.baseline_of and source.baseline_of.data.labels
    return ours if isinstance(ours, LabelSets) else label_sets_of(source.setup.model, source.rows)
