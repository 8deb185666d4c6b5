"""The splits of scikit-learn's trees, also inside wrappers and pipelines that hand a column on as it is."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.data.columns import Floats, Positions
from mlbehave.models.libraries import own_adapter, package_of
from mlbehave.models.sklearn_inputs import only_fills_gaps, wrapped
from mlbehave.models.splits import Splits, TreeSum, last_below

_ENSEMBLES = ("RandomForest", "ExtraTrees", "GradientBoosting", "AdaBoost")


def splits_of(estimator: Any, place: int, is_sparse: bool = False) -> Splits | None:
    """None unless trees alone read the input. `is_sparse` says how the estimator gets its rows."""
    kind = type(estimator).__name__
    if adapter := own_adapter(estimator):
        splits = adapter.splits(place)
        # XGBoost takes the zeros of a sparse table for gaps.
        return splits.around(0, np.float32) if splits and is_sparse else splits
    if package_of(estimator) != "sklearn":
        return None
    if kind == "Pipeline":
        return _of_pipeline(estimator, place, is_sparse)
    if kind.startswith("HistGradientBoosting"):
        return _of_histogram_booster(estimator, place)
    if kind == "CalibratedClassifierCV":
        parts = [splits_of(each.estimator, place, is_sparse) for each in estimator.calibrated_classifiers_]
        return None if None in parts else Splits.joined([each for each in parts if each])
    if trees := _trees(estimator):
        thresholds = [tree.threshold[tree.feature == place] for tree in trees]
        tree_sum = (
            partial(_sum_of_booster, estimator, thresholds, place) if kind.startswith("GradientBoosting") else None
        )
        return Splits.at(
            np.concatenate(thresholds), np.float32, True, reach=partial(_reach, trees, place), tree_sum=tree_sum
        )
    inner = wrapped(estimator, kind)
    splits = None if inner is None else splits_of(inner, place, is_sparse)
    # Any other wrapper may decide in a way of its own.
    return splits if kind.endswith("SearchCV") or splits is None else replace(splits, tree_sum=None)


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
    rounds = [np.concatenate([tree.nodes for tree in trees]) for trees in booster._predictors]
    thresholds = [each["num_threshold"][(each["is_leaf"] == 0) & (each["feature_idx"] == place)] for each in rounds]
    splits = Splits.at(
        np.concatenate(thresholds), np.float64, True, tree_sum=partial(_sum_of_histograms, booster, thresholds, place)
    )
    return splits.behind(partial(booster._preprocess_X, reset=False))


def _sum_of_histograms(booster: Any, thresholds: list[Floats], place: int) -> TreeSum:
    categories = booster._bin_mapper.make_known_categories_bitsets()

    def share(trees: list[Any], table: Floats) -> Any:
        return _side_by_side([tree.predict(table, *categories, n_threads=1) for tree in trees])

    def margin(turn: int | None, table: Floats) -> Any:
        if turn is not None:
            return share(booster._predictors[turn], table)
        return sum((share(trees, table) for trees in booster._predictors), booster._baseline_prediction.squeeze())

    return TreeSum.of_arrays(thresholds, place, np.float64, margin)


def _sum_of_booster(booster: Any, thresholds: list[Floats], place: int) -> TreeSum:
    width = booster.estimators_.shape[1]

    def margin(turn: int | None, table: Floats) -> Any:
        if turn is None:
            return _side_by_side(list(booster._raw_predict(table).T))
        return booster.learning_rate * _side_by_side(
            [each.tree_.predict(table)[:, 0] for each in booster.estimators_[turn]]
        )

    rounds = [np.concatenate(thresholds[start : start + width]) for start in range(0, len(thresholds), width)]
    return TreeSum.of_arrays(rounds, place, np.float32, margin)


def _side_by_side(margins: list[Floats]) -> Any:
    return margins[0] if len(margins) == 1 else np.column_stack(margins)


def _of_pipeline(pipeline: Any, place: int, is_sparse: bool) -> Splits | None:
    *steps, last = (step for _, step in pipeline.steps if step not in (None, "passthrough"))
    after = _place_after(steps, place)
    is_sparse = is_sparse or any(getattr(step, "sparse_output_", False) for step in steps)
    splits = None if after is None else splits_of(last, after, is_sparse)
    return splits and splits.behind(partial(_transformed, steps))


def _transformed(steps: list[Any], inputs: Any) -> Any:
    inputs = reduce(lambda rows, step: step.transform(rows), steps, inputs)
    return inputs.toarray() if hasattr(inputs, "toarray") else inputs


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


def _reach(trees: list[Any], place: int, inputs: Any) -> tuple[Positions, Floats]:
    """Each row goes down each tree, and both ways wherever that splits on this input."""
    values = np.asarray(inputs, np.float32)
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
