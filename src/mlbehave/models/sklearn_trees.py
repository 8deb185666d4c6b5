"""The final estimators of a scikit-learn model, through its pipelines and ensembles, and the splits of its trees."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from mlbehave.data.columns import Floats
from mlbehave.models.boosters import booster_adapter, package_of
from mlbehave.models.sklearn_inputs import is_chain, members_of, steps_of, wrapped
from mlbehave.models.trees import FinalEstimator, Nodes, Splits, TreeSum, last_below, splits_in

_FORESTS = ("RandomForest", "ExtraTrees", "GradientBoosting", "AdaBoost", "Bagging", "IsolationForest")


def final_estimators_of(estimator: Any) -> list[FinalEstimator]:
    """Return the estimators that its prediction follows from, each with the preprocessing before it."""
    kind = type(estimator).__name__
    if adapter := booster_adapter(estimator):
        return adapter.final_estimators()
    if (steps := steps_of(estimator)) is not None:
        return _behind_pipeline(estimator, steps)
    if package_of(estimator) != "sklearn":
        return [FinalEstimator()]
    if kind.startswith("HistGradientBoosting"):
        return [FinalEstimator(partial(_histogram_splits, estimator))]
    if trees := _trees(estimator):
        return [FinalEstimator(partial(_forest_splits, estimator, cache(partial(_nodes, estimator, trees))))]
    if is_chain(estimator):
        return [_of_chain(estimator)]
    if members := members_of(estimator):
        return FinalEstimator.joined([final for each in members for final in final_estimators_of(each)])
    return [FinalEstimator()] if (inner := wrapped(estimator)) is None else final_estimators_of(inner)


def _of_chain(chain: Any) -> FinalEstimator:
    """Between the splits of all its members on an input, none changes its answer, and so none that follows it does."""
    first, *others = FinalEstimator.joined([final for each in chain.estimators_ for final in final_estimators_of(each)])
    if others or first.preprocess:  # A member's preprocessing takes the earlier answers too.
        return FinalEstimator()
    return replace(first, splits=lambda place: (own := first.splits(place)) and Splits(own.lower))


def _behind_pipeline(pipeline: Any, steps: list[Any]) -> list[FinalEstimator]:
    finals = final_estimators_of(steps[-1])
    for step in reversed(steps[:-1]):
        if hasattr(step, "transform"):  # A sampler acts only in training.
            finals = [final.after(step.transform) for final in finals]
    markers = (value for name, value in pipeline.get_params().items() if name.endswith("missing_values"))
    sentinels = [each for each in markers if isinstance(each, int | float)]
    return [replace(final, sentinels=(*final.sentinels, *sentinels)) for final in finals]


def _trees(estimator: Any) -> list[Any]:
    if hasattr(estimator, "tree_"):
        return [estimator.tree_]
    start = getattr(estimator, "init_", "zero")  # A booster may start from any other model.
    if not type(estimator).__name__.startswith(_FORESTS) or not (start == "zero" or "Dummy" in type(start).__name__):
        return []
    members = estimator.estimators_
    members = members.ravel() if isinstance(members, np.ndarray) else members
    return [each.tree_ for each in members] if all(hasattr(each, "tree_") for each in members) else []


def _forest_splits(forest: Any, nodes: Callable[[], list[Nodes]], place: int) -> Splits:
    is_a_sum = type(forest).__name__.startswith("GradientBoosting")
    return replace(splits_in(nodes(), place), tree_sum=partial(_sum_of_booster, forest, place) if is_a_sum else None)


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


def _histogram_splits(booster: Any, place: int) -> Splits | None:
    if (is_category := booster.is_categorical_) is not None:  # It moves its categories to the front.
        if is_category[place]:
            return None
        place = int(is_category.sum() + (~is_category[:place]).sum())
    rounds = [np.concatenate([tree.nodes for tree in trees]) for trees in booster._predictors]
    thresholds = [each["num_threshold"][(each["is_leaf"] == 0) & (each["feature_idx"] == place)] for each in rounds]
    tree_sum = partial(_sum_of_histograms, booster, thresholds, place)
    splits = Splits.at(np.concatenate(thresholds), np.float64, tie_is_lower=True, tree_sum=tree_sum)
    return splits.after_transform(partial(booster._preprocess_X, reset=False))


def _sum_of_histograms(booster: Any, thresholds: list[Floats], place: int) -> TreeSum:
    categories = booster._bin_mapper.make_known_categories_bitsets()

    def margin(iteration: int | None, table: Floats) -> Any:
        if iteration is None:
            return sum((margin(n, table) for n in range(len(thresholds))), booster._baseline_prediction)
        trees = booster._predictors[iteration]
        return np.column_stack([tree.predict(table, *categories, n_threads=1) for tree in trees])

    return TreeSum.of_arrays(thresholds, place, np.float64, margin)


def _sum_of_booster(booster: Any, place: int) -> TreeSum:
    rounds = [[each.tree_ for each in members] for members in booster.estimators_]

    def margin(iteration: int | None, table: Floats) -> Any:
        if iteration is None:
            return booster._raw_predict(table)
        return booster.learning_rate * np.hstack([tree.predict(table) for tree in rounds[iteration]])

    thresholds = [np.concatenate([tree.threshold[tree.feature == place] for tree in trees]) for trees in rounds]
    return TreeSum.of_arrays(thresholds, place, np.float32, margin)
