"""Metrics of predicted labels and of clusters."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mlbehave import sensitive, words
from mlbehave.data import columns
from mlbehave.errors import CannotJudge
from mlbehave.measuring.costs import cost_matrix
from mlbehave.measuring.request import Gathered, Request
from mlbehave.metrics.base import Array, Cases, Metric
from mlbehave.metrics.labels import SELECTION_RATE, from_counts
from mlbehave.models.labels import Labels
from mlbehave.project.labels import check_same_labels

MOST_COMPARED, LEAST_ROWS_TO_TELL = 1000, 3


def of_clusters(request: Request) -> Gathered:
    definition, clusters = request.definition, _predicted(request)[1]
    truth = columns.ranks(request.truth)[0] if definition.needs_truth else np.zeros(len(clusters), np.intp)
    metric = Metric(definition.title, definition, "clusters", definition.formula, int(truth.max()) + 1)
    return Gathered(metric, Cases(truth, clusters))


def of_labels(request: Request) -> Gathered:
    labels, guess, selected = _predicted(request)
    if selected is not None and request.definition.needs_truth and request.truth.nunique() > 2:
        raise CannotJudge(f"For selected rows, the {request.definition.title} needs a true answer of two labels.")
    if request.like and request.like.labels:
        labels, guess = request.like.labels, request.like.labels.translated(labels, guess, strictly=True)
    else:
        _match_with_the_truth(request, labels, guess)
    truth = np.zeros(len(guess), np.int32)
    if request.definition.needs_truth:
        truth = _true_labels(request, labels)
    return Gathered(
        _metric(request, labels, selected, Cases(truth, guess)),
        Cases(truth, guess, request.selecting_scores()),
        lambda: {"true answer": labels.show(truth), "prediction": labels.show(guess)},
        labels,
    )


def _predicted(request: Request) -> tuple[Labels, Array, int | None]:
    """With the label that selected rows get, if rows are selected."""
    reading = request.predictions()
    if reading.labels:
        return reading.labels, reading.first, reading.label
    if request.setup.is_logged(request.production) and not (reading.first % 1).any():
        labels = Labels()
        return labels, labels.encode(reading.first.astype(np.int64)), None
    raise CannotJudge(
        f"The {request.definition.title} is for a model that predicts labels, and this one gives a number. "
        f"Try the MAE, or add `Given the {'production ' * request.production}model selects scores of at least ...`. "
        "If its numbers are labels, list them in its settings, as in `labels = [0, 1]`."
    )


def _match_with_the_truth(request: Request, labels: Labels, guess: Array) -> None:
    """A function's labels are also those of the true answer, unless the two have different words for them."""
    setup, needs_truth = request.setup, request.definition.needs_truth
    try:
        check_same_labels(setup, labels, request.production, needs_truth and _seem_renamed(request, labels, guess))
    except CannotJudge:
        if needs_truth:
            raise
        return
    if not labels.complete and Labels.of_truth(setup.known_truth(), {}):
        labels.learn(setup.known_truth())


def _seem_renamed(request: Request, labels: Labels, guess: Array) -> bool:
    """Whether a true answer that the model lacks mostly gets one label, which is never a true answer."""
    places, held = columns.factorized(request.truth)
    found = [labels.find(value) for value in held[:MOST_COMPARED].tolist()]
    for stray in (place for place, code in enumerate(found) if code is None):
        given = np.bincount(guess[places == stray])
        if given.argmax() not in found and given.max() >= max(LEAST_ROWS_TO_TELL, given.sum() / 2):
            return True
    return False


def _true_labels(request: Request, labels: Labels) -> Array:
    """A model of several labels may meet one that it never learned, and is then simply wrong."""
    own = len(labels.values)
    truth = labels.written_in(request.truth, may_be_new=own > 2 or not labels.complete)
    if labels.complete and (truth >= own).all():
        raise CannotJudge(
            f"The true answers ({words.listed(labels.names[own:], most=4)}) are none of the model's labels "
            f"({sensitive.listed(labels.names[:own], sensitive.OUTPUT, most=4)}). "
            "Match them up with `labels` in the settings."
        )
    return truth


def _metric(request: Request, labels: Labels, selected: int | None, cases: Cases) -> Metric:
    definition, name, count = request.definition, request.name, len(labels.values)
    if definition.family == "labels":
        formula = definition.formula
        if request.costs is not None:
            formula = partial(formula, cost_matrix(request.costs, request, labels, selected, cases))
        elif definition.is_own:
            formula = partial(_with_values, formula, labels)
        return Metric(definition.title, definition, "labels", formula, count)
    if definition is SELECTION_RATE and name.label is None:
        raise CannotJudge(
            f"Say which label is counted, as in `the selection rate of {labels.quoted(-1)}`. "
            "The label 1 may well be the outcome that nobody wants."
        )
    label = None if name.is_macro else request.label(labels, selected)
    formula = from_counts(definition.formula, count, label)
    return Metric(request.title(labels, label), definition, "labels", formula, count, label, name.is_macro)


def _with_values(formula: Callable[..., Array], labels: Labels, truth: Array, guess: Array, weights: Array) -> Array:
    """A project's own function gets the labels as the model gives them."""
    held = np.array(labels.values)
    return formula(held[truth], held[guess], weights)
