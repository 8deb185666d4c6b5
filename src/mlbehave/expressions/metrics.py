"""The statistics that are metrics of a model. Each class fetches the kind of prediction that its formulas take."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.data import columns, numbers
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Source, node
from mlbehave.expressions.model_values import Prediction, Score
from mlbehave.expressions.scales import MetricScale
from mlbehave.expressions.statistics import MetricData, Statistic, finite, of_values
from mlbehave.grammar.terms import Scalar, as_typed
from mlbehave.metrics.base import Array, Averaging, Metric, MetricDefinition, Observations
from mlbehave.metrics.classification import SELECTION_RATE, of_one_label, over_labels
from mlbehave.metrics.probabilities import auc, macro_one_vs_rest
from mlbehave.metrics.regression import LIFT_OF_A_QUANTITY
from mlbehave.models.labels import Labels
from mlbehave.project.labels import binary_labels, check_same_labels
from mlbehave.project.models import ProductionModel, ScenarioModel

#: Below this AUC, a production model's score is taken to run the other way.
BACKWARDS_AUC = 0.4
MOST_LABELS_COMPARED, LEAST_ROWS_OF_A_RENAMING = 1000, 3


@node
class ModelMetric(Statistic):
    """A metric of a model's predictions: of one `label`, of an average over labels, or of neither."""

    definition: MetricDefinition
    label: Scalar | None = None
    averaging: Averaging | None = None
    takes_label: ClassVar[bool] = False

    def __str__(self) -> str:
        return f"the {self.named(None if self.label is None else as_typed(self.label))}"

    def named(self, label: str | None) -> str:
        """Return its name with any averaging, and with this label as it is written."""
        return " ".join(filter(None, [self.averaging, self.definition.title, label and f"of {label}"]))

    @property
    def is_macro(self) -> bool:
        """Whether it is an average of each label's own value."""
        return self.averaging in ("macro", "weighted")

    @property
    def models(self) -> list[type[ScenarioModel]]:
        return [ScenarioModel]

    @property
    def declared_scale(self) -> MetricScale | None:
        depends_on_labels = self.definition.multiclass_range and self.label is None and not self.is_macro
        return None if depends_on_labels else MetricScale(self.definition.title, definition=self.definition)

    def validate(self, source: Source) -> None:
        if (self.averaging or self.label is not None) and not self.takes_label:
            title = self.definition.title
            raise CannotJudge(f"The {title} is not taken a label at a time. Leave out `macro` or `of ...`.")
        if self.models:
            _ = source.model.predictor
            source.check_label(self.label)
        if self.definition.needs_y_true:
            source.setup.target_column()
        super().validate(source)

    def label_code(self, source: Source, labels: Labels, selected: int | None = None) -> int:
        """Return the label that the metric is about. `selected` is the one that selected rows get."""
        title, ours = self.definition.title, source.baseline_of
        if ours and ours.data.labels and ours.metric.label is not None:
            if (code := labels.counterpart(ours.data.labels, ours.metric.label)) is None:
                problem, name = "The production model has no label", ours.data.labels.names[ours.metric.label]
                way_out = "Match them up with `labels` in its settings."
                raise names.unknown(problem, name, labels.names, way_out, sensitive.OUTPUT)
            return code
        if self.label is not None:
            return labels.code(self.label)
        if len(labels.values) > 2:
            raise CannotJudge(
                f"There are {len(labels.values)} labels, so say which is meant: "
                f"`the {title} of {labels.quoted(0)}`, or `the macro {title}` for their average."
            )
        return source.model.positive_label(labels, f"the {title}") if selected is None else selected

    def title(self, labels: Labels, label: int | None) -> str:
        """Return what evidence calls the metric: with its label, wherever the value depends on which is meant."""
        is_plain = self.label is None and self.definition.title in ("AUC", "Gini", "KS")
        return self.named(None if label is None or is_plain else words.quoted(labels.names[label]))


class RowCount(ModelMetric):
    """The number of rows, or of those whose true answer is the label."""

    takes_label = True

    @property
    def models(self) -> list[type[ScenarioModel]]:
        return []

    def validate(self, source: Source) -> None:
        super().validate(source)
        if self.label is not None:
            source.setup.has_label(source.setup.table.column(source.setup.target_column()), self.label)

    def observe(self, source: Source) -> MetricData:
        if self.label is None:
            return of_values(np.ones(len(source.rows.positions)), self.definition, self.definition.title)
        has_label = source.setup.has_label(source.y_true, self.label)
        return of_values(has_label * 1.0, self.definition, f"number of {words.quoted(self.label)} rows")


class RegressionMetric(ModelMetric):
    """A metric of predicted numbers, such as the MAE."""

    def observe(self, source: Source) -> MetricData:
        definition, outputs = self.definition, next(source.model.outputs(source.rows, probabilities=False))
        if outputs.ndim == 2 or outputs.dtype.kind != "f":
            raise CannotJudge(
                f"The {definition.title} is for a model that predicts a number, and this one predicts labels. "
                "Try the accuracy, the log loss or the Brier score."
            )
        y_true, y_pred = numbers.as_numbers(source.y_true).to_numpy(float), outputs.astype(float)
        return MetricData(
            Metric(definition.title, definition, "numbers", definition.formula),
            Observations(finite(y_true, "The true answer"), y_pred),
            lambda: {"true answer": pd.Series(y_true), "prediction": pd.Series(y_pred)},
        )


class LabelMetric(ModelMetric):
    """A metric of predicted labels, such as the accuracy."""

    def observe(self, source: Source) -> MetricData:
        (labels, y_pred, selected), ours = self._predicted_labels(source), source.baseline_of
        needs_y_true = self.definition.needs_y_true
        if selected is not None and needs_y_true and source.y_true.nunique() > 2:
            raise CannotJudge(f"For selected rows, the {self.definition.title} needs a true answer of two labels.")
        if ours and ours.data.labels:
            labels, y_pred = ours.data.labels, ours.data.labels.translated(labels, y_pred, strictly=True)
        else:
            _match_with_true_labels(source, labels, y_pred, needs_y_true)
        y_true = _true_codes(source, labels) if needs_y_true else np.zeros(len(y_pred), np.int32)
        return MetricData(
            self.bind(source, labels, selected, Observations(y_true, y_pred)),
            Observations(y_true, y_pred, _selecting_scores(source)),
            lambda: {"true answer": labels.show(y_true), "prediction": labels.show(y_pred)},
            labels,
        )

    def bind(self, source: Source, labels: Labels, selected: int | None, observed: Observations) -> Metric:
        """Return the metric for these labels."""
        formula = self.definition.formula
        if self.definition.is_custom:
            formula = partial(_with_own_labels, formula, labels)
        return Metric(self.definition.title, self.definition, "labels", formula, len(labels.values))

    def _predicted_labels(self, source: Source) -> tuple[Labels, Array, int | None]:
        """Return the labels, each row's code, and the label that selected rows get if rows are selected."""
        predictions = Prediction().evaluate(source)
        if predictions.labels:
            return predictions.labels, predictions.first, predictions.label
        if source.model.spec.logs and not (predictions.first % 1).any():
            labels = Labels()
            return labels, labels.encode(predictions.first.astype(np.int64)), None
        raise CannotJudge(
            f"The {self.definition.title} is for a model that predicts labels, and this one gives a number. "
            f"Try the MAE, or add `Given the {source.model.title} selects scores of at least ...`. "
            "If its numbers are labels, list them in its settings, as in `labels = [0, 1]`."
        )


class ClusterMetric(LabelMetric):
    """A metric of clusters, such as their purity."""

    def observe(self, source: Source) -> MetricData:
        definition, clusters = self.definition, self._predicted_labels(source)[1]
        y_true = columns.ranks(source.y_true)[0] if definition.needs_y_true else np.zeros(len(clusters), np.intp)
        metric = Metric(definition.title, definition, "clusters", definition.formula, int(y_true.max()) + 1)
        return MetricData(metric, Observations(y_true, clusters))


class ConfusionMetric(LabelMetric):
    """A metric of one label's true and false positives and negatives, such as the recall."""

    takes_label = True

    def bind(self, source: Source, labels: Labels, selected: int | None, observed: Observations) -> Metric:
        definition, count = self.definition, len(labels.values)
        if definition is SELECTION_RATE and self.label is None:
            raise CannotJudge(
                f"Say which label is counted, as in `the selection rate of {labels.quoted(-1)}`. "
                "The label 1 may well be the outcome that nobody wants."
            )
        if self.averaging:
            label, formula = None, over_labels(definition.formula, count, self.averaging)
        else:
            label = self.label_code(source, labels, selected)
            formula = of_one_label(definition.formula, label)
        return Metric(self.title(labels, label), definition, "labels", formula, count, label, self.is_macro)


class Lift(ConfusionMetric):
    """The lift of a label, or of a quantity in the rows that the model selects."""

    def observe(self, source: Source) -> MetricData:
        if not (source.model.selection and columns.is_number(source.y_true)) or binary_labels(source.setup, "the lift"):
            return super().observe(source)
        predictions, y_true = Prediction().evaluate(source), finite(source.y_true.to_numpy(float), "The true answer")
        return MetricData(
            Metric("lift", LIFT_OF_A_QUANTITY, "numbers", LIFT_OF_A_QUANTITY.formula),
            Observations(y_true, (predictions.first == predictions.label) * 1.0, _selecting_scores(source)),
            lambda: {"true answer": pd.Series(y_true), "prediction": predictions.decode(predictions.first)},
        )


class ScoreMetric(ModelMetric):
    """A metric of probabilities, or of any score that ranks the rows, such as the log loss or the AUC."""

    takes_label = True

    def observe(self, source: Source) -> MetricData:
        if source.model.has_only_margins and self.definition.family == "ranking":
            labels = _model_labels(source)
            if self.is_macro:
                raise CannotJudge("The model gives one score and no probabilities. Leave out `macro`.")
            label = self.label_code(source, labels)
            return self._of_one_label(source, labels, label, next(source.model.margins(source.rows, label)), "score")
        outputs = next(source.model.outputs(source.rows, probabilities=True))
        if outputs.ndim == 1:
            return self._of_a_number(source, outputs)
        labels = _model_labels(source)
        if self.is_macro or (self.definition.multiclass and self.label is None):
            return self._of_all_labels(source, labels, outputs)
        label = self.label_code(source, labels)
        heading = f"probability of {words.quoted(labels.names[label])}"
        return self._of_one_label(source, labels, label, np.ascontiguousarray(outputs[:, label]), heading)

    def _of_one_label(
        self, source: Source, labels: Labels, label: int, scores: Array, heading: str, shown: Array | None = None
    ) -> MetricData:
        ours = source.baseline_of
        if (
            ours and ours.data.labels and ours.metric.label is not None
        ):  # The true answer is in the first model's terms.
            labels, label = ours.data.labels, ours.metric.label
        y_true = labels.encode_column(source.y_true)
        return MetricData(
            Metric(self.title(labels, label), self.definition, "scores", self.definition.formula, 2, label),
            Observations((y_true == label).view(np.int8), scores),
            lambda: {"true answer": labels.show(y_true), heading: pd.Series(scores if shown is None else shown)},
            labels,
        )

    def _of_all_labels(self, source: Source, labels: Labels, y_proba: Array) -> MetricData:
        definition, ours, count = self.definition, source.baseline_of, len(labels.values)
        if ours and ours.data.labels:
            places = [labels.counterpart(ours.data.labels, code) for code in range(len(ours.data.labels.values))]
            if None in places or len(places) != count:
                raise CannotJudge("The two models have different labels, so their probabilities cannot be compared.")
            labels, y_proba = ours.data.labels, y_proba[:, np.array(places)]
        formula = definition.multiclass
        if self.is_macro or formula is None:
            formula = macro_one_vs_rest(definition.formula)
        elif definition.multiclass_range and count > 2:
            definition = replace(definition, range=definition.multiclass_range)
        metric = Metric(self.title(labels, None), definition, "probabilities", formula, count, is_macro=self.is_macro)
        observed = Observations(labels.encode_column(source.y_true), y_proba)

        def details() -> dict[str, pd.Series]:
            own = pd.Series(1 - metric.row_errors(observed))
            return {"true answer": labels.show(observed.y_true), "its probability": own}

        return MetricData(metric, observed, details, labels)

    def _of_a_number(self, source: Source, outputs: Array) -> MetricData:
        """A number can rank the rows of a true answer with two labels, and from 0 to 1 it is a probability."""
        model, title, is_ranking = source.model, self.definition.title, self.definition.family == "ranking"
        if outputs.dtype.kind != "f":
            raise model.predictor.error(f"gives labels and no probabilities, so it has no {title}.")
        binary = binary_labels(source.setup, f"the {title}")
        if binary is None or self.is_macro or isinstance(self, TopKAccuracy):
            raise model.predictor.error(f"gives a number, which has no {title} unless the true answer has two labels.")
        if not is_ranking and not 0 <= outputs.min() <= outputs.max() <= 1:
            raise model.predictor.error(f"gives numbers outside 0 to 1, and the {title} needs probabilities.")
        labels, positive = binary
        label = positive if self.label is None else labels.code(self.label)
        is_reversed = (label != positive) != bool(is_ranking and model.selection and model.selection.sign < 0)
        scores = outputs if not is_reversed else -outputs if is_ranking else 1 - outputs
        if source.role is ProductionModel and is_ranking:
            _check_not_backwards(labels.encode_column(source.y_true) == label, scores)
        if self.definition.multiclass and self.label is None:  # As a classifier's, which it may be compared with.
            return self._of_all_labels(source, labels, np.column_stack([1 - scores, scores][:: 1 if label else -1]))
        return self._of_one_label(source, labels, label, scores, "score", outputs)


@node
class TopKAccuracy(ScoreMetric):
    """The share of rows whose true label is among the `k` likeliest."""

    k: int = 1

    def _of_all_labels(self, source: Source, labels: Labels, y_proba: Array) -> MetricData:
        if self.k >= (count := len(labels.values)):
            raise CannotJudge(f"There are only {count} labels, so the true one is always in the top {self.k}.")
        return super()._of_all_labels(source, labels, y_proba)


class ActualToExpected(ScoreMetric):
    """The sum of the true answers over that of the probabilities, or of the predicted numbers."""

    def observe(self, source: Source) -> MetricData:
        outputs = next(source.model.outputs(source.rows, probabilities=True))
        if outputs.ndim == 2 or outputs.dtype.kind != "f" or columns.is_text(source.y_true):
            return super().observe(source)
        return RegressionMetric(self.definition).observe(source)


def _selecting_scores(source: Source) -> Array | None:
    """If the top so many rows are selected, return their scores, turned so that the selected are the highest."""
    selection = source.model.selection
    return selection.sign * Score().evaluate(source).first if selection and selection.is_by_rank else None


def _model_labels(source: Source) -> Labels:
    labels = source.model.predictor.labels()
    if not source.baseline_of:  # A baseline's are matched with those of the model under test.
        check_same_labels(source.model, labels)
    return labels


def _match_with_true_labels(source: Source, labels: Labels, y_pred: Array, needs_y_true: bool) -> None:
    """Add the true answer's labels to those of a function, unless the two have different words for them."""
    try:
        check_same_labels(source.model, labels, needs_y_true and _seem_renamed(source, labels, y_pred))
    except CannotJudge:
        if needs_y_true:
            raise
        return
    if not labels.complete and Labels.from_y_true(source.setup.whole_y_true(), {}):
        labels.add_y_true(source.setup.whole_y_true())


def _seem_renamed(source: Source, labels: Labels, y_pred: Array) -> bool:
    """Say whether a true answer that the model lacks mostly gets one label, which is never a true answer."""
    places, held = pd.factorize(source.y_true)
    found = [labels.find(value) for value in held[:MOST_LABELS_COMPARED].tolist()]
    for stray in (place for place, code in enumerate(found) if code is None):
        given = np.bincount(y_pred[places == stray])
        if given.argmax() not in found and given.max() >= max(LEAST_ROWS_OF_A_RENAMING, given.sum() / 2):
            return True
    return False


def _true_codes(source: Source, labels: Labels) -> Array:
    """Encode the true answers. A model of several labels may meet one that it never learned, and is then wrong."""
    own = len(labels.values)
    y_true = labels.encode_column(source.y_true, may_be_new=own > 2 or not labels.complete)
    if labels.complete and (y_true >= own).all():
        raise CannotJudge(
            f"The true answers ({words.listed(labels.names[own:], most=4)}) are none of the model's labels "
            f"({sensitive.listed(labels.names[:own], sensitive.OUTPUT, most=4)}). "
            "Match them up with `labels` in the settings."
        )
    return y_true


def _with_own_labels(
    formula: Callable[..., Array], labels: Labels, y_true: Array, y_pred: Array, weights: Array
) -> Array:
    held = np.array(labels.values)
    return formula(held[y_true], held[y_pred], weights)


def _check_not_backwards(has_label: Array, scores: Array) -> None:
    with np.errstate(all="ignore"):
        if auc(has_label, scores, np.ones((1, len(scores))))[0] < BACKWARDS_AUC:
            raise CannotJudge(
                "The production model's score seems to run the other way, and would be easy to beat. Say so, as in "
                "`Given the production model selects the bottom 10% of rows`."
            )
