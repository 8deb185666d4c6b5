"""The splits of scikit-learn's trees, also inside wrappers and pipelines that hand a column on as it is."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.data.columns import Floats, Positions
from mlbehave.models.libraries import own_adapter
from mlbehave.models.sklearn_inputs import only_fills_gaps, wrapped
from mlbehave.models.splits import Splits, last_below

_ENSEMBLES = ("RandomForest", "ExtraTrees", "GradientBoosting", "AdaBoost")


def splits_of(estimator: Any, place: int, before: tuple[Any, ...] = ()) -> Splits | None:
    """None unless trees alone read the input. `before` holds the steps from the model's inputs to this estimator's."""
    kind = type(estimator).__name__
    if adapter := own_adapter(estimator):
        splits = adapter.splits(place)
        # XGBoost takes the zeros of a sparse table for gaps.
        is_sparse = any(getattr(step, "sparse_output_", False) for step in before)
        return splits.around(0, np.float32) if splits and is_sparse else splits
    if not type(estimator).__module__.startswith("sklearn."):
        return None
    if kind == "Pipeline":
        return _of_pipeline(estimator, place, before)
    if kind.startswith("HistGradientBoosting"):
        return _of_histogram_booster(estimator, place)
    if kind == "CalibratedClassifierCV":
        parts = [splits_of(each.estimator, place, before) for each in estimator.calibrated_classifiers_]
        return None if None in parts else Splits.joined([each for each in parts if each])
    if trees := _trees(estimator):
        thresholds = np.concatenate([tree.threshold[tree.feature == place] for tree in trees])
        return Splits.at(thresholds, np.float32, True, partial(_reach, trees, place, before))
    inner = wrapped(estimator, kind)
    return None if inner is None else splits_of(inner, place, before)


def _trees(estimator: Any) -> list[Any]:
    if hasattr(estimator, "tree_"):
        return [estimator.tree_]
    start = getattr(estimator, "init_", "zero")  # A booster may start from any other model.
    if not type(estimator).__name__.startswith(_ENSEMBLES) or not (start == "zero" or "Dummy" in type(start).__name__):
        return []
    members = estimator.estimators_
    members = members.ravel() if isinstance(members, np.ndarray) else members
    return [each.tree_ for each in members] if all(hasattr(each, "tree_") for each in members) else []


def _of_histogram_booster(booster: Any, place: int) -> Splits | None:
    if (is_category := booster.is_categorical_) is not None:  # It moves its categories to the front.
        if is_category[place]:
            return None
        place = int(is_category.sum() + (~is_category[:place]).sum())
    nodes = np.concatenate([tree.nodes for trees in booster._predictors for tree in trees])
    return Splits.at(
        nodes["num_threshold"][(nodes["is_leaf"] == 0) & (nodes["feature_idx"] == place)], np.float64, True
    )


def _of_pipeline(pipeline: Any, place: int, before: tuple[Any, ...]) -> Splits | None:
    *steps, last = (step for _, step in pipeline.steps if step not in (None, "passthrough"))
    after = _place_after(steps, place)
    return None if after is None else splits_of(last, after, (*before, *steps))


def _place_after(steps: list[Any], place: int) -> int | None:
    """Where an input comes out, if that is once and unchanged."""
    for step in steps:
        kind, after = type(step).__name__, None
        if step in (None, "passthrough") or (kind == "FunctionTransformer" and step.func is None):
            after = place
        elif only_fills_gaps(step):
            after = place if pd.isna(step.missing_values) else None
        elif kind == "Pipeline":
            after = _place_after([each for _, each in step.steps], place)
        elif kind == "ColumnTransformer" and not step.transformer_weights:
            found = list(_places_in_parts(step, place))
            after = found[0] if len(found) == 1 else None
        if after is None:
            return None
        place = after
    return place


def _places_in_parts(transformer: Any, place: int) -> Iterator[int | None]:
    for name, part, _ in transformer.transformers_:
        places = list(transformer._transformer_to_input_indices[name])
        for own in (n for n, each in enumerate(places) if each == place and part != "drop"):
            after = _place_after([part], own)
            yield None if after is None else transformer.output_indices_[name].start + after


def _reach(trees: list[Any], place: int, before: tuple[Any, ...], inputs: Any) -> tuple[Positions, Floats]:
    """Each row goes down each tree, and both ways wherever that splits on this input."""
    for step in before:
        inputs = step.transform(inputs)
    values = np.asarray(inputs.toarray() if hasattr(inputs, "toarray") else inputs, np.float32)
    met_rows, met_thresholds = [np.empty(0, np.intp)], [np.empty(0)]
    for tree in trees:
        children, features, thresholds = np.c_[tree.children_right, tree.children_left], tree.feature, tree.threshold
        rows, nodes = np.arange(len(values)), np.zeros(len(values), np.intp)
        while len(rows := rows[(goes_on := features[nodes] >= 0)]):
            nodes = nodes[goes_on]
            held, forks = values[rows, features[nodes]], np.flatnonzero(features[nodes] == place)
            left = np.where(np.isnan(held), tree.missing_go_to_left[nodes], held <= thresholds[nodes])
            met_rows.append(rows[forks])
            met_thresholds.append(thresholds[nodes[forks]])
            rows = np.concatenate([rows, rows[forks]])
            nodes = np.concatenate([children[nodes, left], children[nodes[forks], 1 - left[forks]]])
    return np.concatenate(met_rows), last_below(np.concatenate(met_thresholds), np.float32, True)
