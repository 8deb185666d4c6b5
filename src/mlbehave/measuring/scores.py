"""Metrics of probabilities, or of a number that ranks the rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.measuring.request import Gathered, Request
from mlbehave.metrics.base import Array, Cases, Metric
from mlbehave.metrics.probabilities import auc, over_labels
from mlbehave.models.labels import Labels
from mlbehave.project import readings
from mlbehave.project.labels import check_same_labels
from mlbehave.project.positive import labels_of_scores

BACKWARDS_AUC = 0.4


def of_scores(request: Request) -> Gathered:
    name, definition = request.name, request.definition
    model = request.setup.predictor(request.production).model
    if model.scores and not model.probabilities and definition.family == "ranking":
        return _of_decision_scores(request)
    answers = request.answers(probabilities=True)
    if answers.ndim == 1:
        return _of_a_number(request, answers)
    labels = _labels_of_the_model(request)
    if name.key == "top accuracy" and (name.size or 1) >= len(labels.values):
        raise CannotJudge(
            f"There are only {len(labels.values)} labels, so the true one is always in the top {name.size}."
        )
    if name.is_macro or (definition.joint and name.label is None):
        return _of_all_labels(request, labels, answers)
    label = request.label(labels)
    chances = np.ascontiguousarray(answers[:, label])
    return _of_one_label(
        request, labels, label, chances, {f"probability of {words.quoted(labels.names[label])}": chances}
    )


def _labels_of_the_model(request: Request) -> Labels:
    labels = request.setup.predictor(request.production).labels()
    if not request.like:  # A rival's are matched with those of the model under test.
        check_same_labels(request.setup, labels, request.production)
    return labels


def _of_decision_scores(request: Request) -> Gathered:
    """A classifier's margins rank the rows as its probabilities would."""
    labels = _labels_of_the_model(request)
    if request.name.is_macro:
        raise CannotJudge("The model gives one score and no probabilities. Leave out `macro`.")
    label = request.label(labels)
    setup, production = request.setup, request.production
    margins = next(setup.project.scorer.answers(setup.model_inputs(production), "scores", request.rows))
    scores = margins if label else -margins
    return _of_one_label(request, labels, label, scores, {"score": scores})


def _of_all_labels(request: Request, labels: Labels, chances: Array) -> Gathered:
    definition, like, count = request.definition, request.like, len(labels.values)
    if like and like.labels:
        places = [labels.counterpart(like.labels, code) for code in range(len(like.labels.values))]
        if None in places or len(places) != count:
            raise CannotJudge("The two models have different labels, so their probabilities cannot be compared.")
        labels, chances = like.labels, chances[:, np.array(places)]
    formula = over_labels(definition.formula) if request.name.is_macro or not definition.joint else definition.joint
    if definition.joint_range and formula is definition.joint and count > 2:
        definition = replace(definition, range=definition.joint_range)
    metric = Metric(
        request.title(labels, None), definition, "probabilities", formula, count, is_macro=request.name.is_macro
    )
    cases = Cases(labels.written_in(request.truth), chances)
    return Gathered(
        metric,
        cases,
        lambda: {"true answer": labels.show(cases.truth), "its probability": pd.Series(1 - metric.mistakes(cases))},
        labels,
    )


def _of_a_number(request: Request, answers: Array) -> Gathered:
    """It can rank the rows of a true answer with two labels, and from 0 to 1 it is a probability."""
    setup, name, definition = request.setup, request.name, request.definition
    predictor, title = setup.predictor(request.production), definition.title
    if answers.dtype.kind != "f":
        raise predictor.error(f"gives labels and no probabilities, so it has no {title}.")
    setup.truth_column()
    two = labels_of_scores(setup, f"the {title}")
    if two is None or name.is_macro or name.key == "top accuracy":
        raise predictor.error(f"gives a number, which has no {title} unless the true answer has two labels.")
    (labels, positive), is_ranking = two, definition.family == "ranking"
    if not is_ranking and not 0 <= answers.min() <= answers.max() <= 1:
        raise predictor.error(f"gives numbers outside 0 to 1, and the {title} needs probabilities.")
    label = positive if name.label is None else labels.code(name.label)
    selection = readings.selection_of(setup, request.production)
    is_reversed = (label != positive) != bool(is_ranking and selection and selection.sign < 0)
    scores = answers if not is_reversed else -answers if is_ranking else 1 - answers
    if request.production and is_ranking and _runs_backwards(labels.written_in(request.truth) == label, scores):
        raise CannotJudge(
            "The production model's score seems to run the other way, and would be easy to beat. Say so, as in "
            "`Given the production model selects the bottom 10% of rows`."
        )
    if definition.joint and name.label is None:  # In the same shape as a classifier's, which it may be compared with.
        return _of_all_labels(request, labels, np.column_stack([1 - scores, scores][:: 1 if label else -1]))
    return _of_one_label(request, labels, label, scores, {"score": answers})


def _runs_backwards(has_label: Array, scores: Array) -> bool:
    with np.errstate(all="ignore"):
        return bool(auc(has_label, scores, np.ones((1, len(scores))))[0] < BACKWARDS_AUC)


def _of_one_label(request: Request, labels: Labels, label: int, scores: Array, said: dict[str, Array]) -> Gathered:
    definition, like = request.definition, request.like
    if like and like.labels and like.metric.label is not None:  # The true answer is in the first model's terms.
        labels, label = like.labels, like.metric.label
    truth = labels.written_in(request.truth)
    return Gathered(
        Metric(request.title(labels, label), definition, "scores", definition.formula, 2, label),
        Cases((truth == label).view(np.int8), scores),
        lambda: {"true answer": labels.show(truth), **{title: pd.Series(each) for title, each in said.items()}},
        labels,
    )
