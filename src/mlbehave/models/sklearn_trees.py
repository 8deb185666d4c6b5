"""The heads of a scikit-learn model, through its pipelines, wrappers and ensembles, and the splits of its trees."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from mlbehave.data.columns import Floats
from mlbehave.models.boosters import own_adapter, package_of
from mlbehave.models.sklearn_inputs import members_of, steps_of, wrapped
from mlbehave.models.trees import Head, Nodes, Splits, TreeSum, last_below, splits_in

_FORESTS = ("RandomForest", "ExtraTrees", "GradientBoosting", "AdaBoost", "Bagging", "IsolationForest")


def heads_of(estimator: Any) -> list[Head]:
    kind = type(estimator).__name__
    if adapter := own_adapter(estimator):
        return adapter.heads()
    if (steps := steps_of(estimator)) is not None:
        return _of_pipeline(estimator, steps)
    if package_of(estimator) != "sklearn":
        return [Head()]
    if kind.startswith("HistGradientBoosting"):
        return [Head(partial(_of_histogram_booster, estimator))]
    if trees := _trees(estimator):
        return [Head(partial(_of_forest, estimator, trees, cache(partial(_nodes, estimator, trees))))]
    if members := members_of(estimator):
        return Head.joined([head for each in members for head in heads_of(each)])
    return [Head()] if (inner := wrapped(estimator)) is None else heads_of(inner)


def _of_pipeline(pipeline: Any, steps: list[Any]) -> list[Head]:
    heads = heads_of(steps[-1])
    for step in reversed(steps[:-1]):
        if hasattr(step, "transform"):  # A sampler acts only in training.
            heads = [head.after(step.transform) for head in heads]
    settings = [value for name, value in pipeline.get_params().items() if name.endswith("missing_values")]
    return [
        replace(head, sentinels=(*head.sentinels, *(v for v in settings if isinstance(v, int | float))))
        for head in heads
    ]


def _trees(estimator: Any) -> list[Any]:
    if hasattr(estimator, "tree_"):
        return [estimator.tree_]
    start = getattr(estimator, "init_", "zero")  # A booster may start from any other model.
    if not type(estimator).__name__.startswith(_FORESTS) or not (start == "zero" or "Dummy" in type(start).__name__):
        return []
    members = estimator.estimators_
    members = members.ravel() if isinstance(members, np.ndarray) else members
    return [each.tree_ for each in members] if all(hasattr(each, "tree_") for each in members) else []


def _of_forest(forest: Any, trees: list[Any], nodes: Callable[[], list[Nodes]], place: int) -> Splits:
    splits = splits_in(nodes(), place)
    if not type(forest).__name__.startswith("GradientBoosting"):
        return splits
    thresholds = [tree.threshold[tree.feature == place] for tree in trees]
    return replace(splits, tree_sum=partial(_sum_of_booster, forest, thresholds, place))


def _nodes(forest: Any, trees: list[Any]) -> list[Nodes]:
    # In bagging, each tree numbers its own choice of the inputs.
    choices = getattr(forest, "estimators_features_", [np.arange(forest.n_features_in_)] * len(trees))
    return [
        Nodes(
            np.where(tree.feature < 0, -1, inputs[tree.feature.clip(min=0)]),
            last_below(tree.threshold, np.float32, tie_is_lower=True),
            np.c_[tree.children_right, tree.children_left],
            tree.missing_go_to_left.astype(bool),
        )
        for tree, inputs in zip(trees, choices, strict=True)
    ]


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
