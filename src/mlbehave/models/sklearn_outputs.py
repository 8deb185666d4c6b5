"""Inspecting a fitted scikit-learn estimator: whether it gives several outputs or labels a row, or ranks."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge
from mlbehave.models.boosters import booster_adapter, package_of
from mlbehave.models.several import SEVERAL_TARGETS, are_flags
from mlbehave.models.sklearn_inputs import final_estimator


class Answers(NamedTuple):
    """What an estimator gives for a row, in the terms of `Model`. The default is one number or one label."""

    outputs: Sequence[str | None] | None = None
    is_multilabel: bool = False
    #: The names of a multi-label model's labels, where it has any.
    labels: list[Any] | None = None
    is_ranker: bool = False


def answers_of(estimator: Any) -> Answers:
    """Return what an estimator gives for a row, as far as its attributes tell."""
    last = final_estimator(estimator)
    kind = type(last).__name__
    with suppress(CannotJudge):  # Inside a pipeline, it still has its own predict to go by.
        if booster := booster_adapter(last):
            labels = booster.labels if booster.is_multilabel else None
            return Answers(booster.outputs, booster.is_multilabel, labels, booster.is_ranker)
    if package_of(last) != "sklearn":
        return Answers()
    if kind in ("TransformedTargetRegressor", "BaggingRegressor"):
        return answers_of(last.estimators_[0] if kind == "BaggingRegressor" else last.regressor_)
    if hasattr(last, "classes_"):
        return _of_classifier(last)
    is_regressor = last.__sklearn_tags__().estimator_type == "regressor"
    return Answers([None] * count) if is_regressor and (count := _target_count(last)) > 1 else Answers()


def _of_classifier(classifier: Any) -> Answers:
    """Most have a list of classes for each target. Those that are only 0 and 1 say whether a label is on."""
    classes = classifier.classes_
    binarizer = getattr(classifier, "label_binarizer_", getattr(classifier, "_label_binarizer", None))
    if getattr(binarizer, "y_type_", "") == "multilabel-indicator":
        return Answers(is_multilabel=True)
    if not np.ndim(classes[0]):
        return Answers()
    if not all(map(are_flags, classes)):
        raise CannotJudge(SEVERAL_TARGETS)
    return Answers(is_multilabel=True)


def _target_count(regressor: Any) -> int:
    kind, fitted = type(regressor).__name__, vars(regressor)
    if kind in ("MultiOutputRegressor", "RegressorChain"):
        return len(regressor.estimators_)
    if kind == "RANSACRegressor":
        return _target_count(regressor.estimator_)
    if "n_outputs_" in fitted:
        return int(regressor.n_outputs_)
    if np.ndim(fitted.get("coef_")) == 2:
        return len(regressor.coef_)
    # Neighbours and Gaussian processes keep their targets, and kernel ridge a weight for each.
    targets = regressor.dual_coef_ if kind == "KernelRidge" else fitted.get("_y", fitted.get("y_train_"))
    return int(np.shape(targets)[1]) if np.ndim(targets) == 2 else 1


def label_probabilities(estimator: Any, found: Any) -> Floats:
    """Return a multi-label model's `predict_proba` as one table. Some give a table for each label, of its classes."""
    if not isinstance(found, list):
        return np.asarray(found)
    # A label that was never on in training has no column for that.
    return np.column_stack([each @ (own == 1) for each, own in zip(found, estimator.classes_, strict=True)])
