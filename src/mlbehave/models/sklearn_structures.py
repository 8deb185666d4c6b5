"""Reading a scikit-learn model for a proof. Only the classes and settings that are listed here are read."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.data.columns import Floats
from mlbehave.models.boosters import booster_adapter, package_of
from mlbehave.models.contributions import dense, is_sparse
from mlbehave.models.sklearn_inputs import chosen_columns, steps_of
from mlbehave.models.structure import (
    LOGARITHM,
    MONOTONE,
    STRAIGHT,
    UNORDERED,
    Feature,
    Forest,
    Structure,
    Unprovable,
    link_of,
    plain_features,
    set_bits,
    several_answers,
)
from mlbehave.models.trees import last_below

_LINES = [
    "LinearRegression",
    "Ridge",
    "RidgeCV",
    "Lasso",
    "LassoCV",
    "ElasticNet",
    "ElasticNetCV",
    "Lars",
    "LarsCV",
    "LassoLars",
    "LassoLarsCV",
    "LassoLarsIC",
    "BayesianRidge",
    "ARDRegression",
    "HuberRegressor",
    "QuantileRegressor",
    "TheilSenRegressor",
    "SGDRegressor",
    "LinearSVR",
]
_LOGISTIC = "LogisticRegression", "LogisticRegressionCV"
_GLMS = "PoissonRegressor", "GammaRegressor", "TweedieRegressor"
_SHELLS = {"GridSearchCV": "best_estimator_", "RandomizedSearchCV": "best_estimator_", "FrozenEstimator": "estimator"}
_SCALERS = "StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"
_FUNCTIONS = {np.log: LOGARITHM, np.log1p: LOGARITHM, np.log2: LOGARITHM, np.log10: LOGARITHM, np.sqrt: MONOTONE}
_WHOLE_IN_FLOAT32 = 2**24


def structure_of(estimator: Any) -> Structure:
    kind = _kind(estimator)
    if adapter := booster_adapter(estimator):
        inner = adapter.structure()
        return inner.behind(partial(_for_booster, adapter.kind), plain_features([False] * len(adapter.forms or ())))
    if kind == "Pipeline":
        *steps, last = steps_of(estimator) or [None]
        found = structure_of(last)
        if steps and (adapter := booster_adapter(last)) and adapter.categories:
            raise Unprovable("a booster gets pandas categories from the steps before it")
        for step in reversed(steps):
            found = found.behind(step.transform, _features_after(step), _calculates(step))
        return found
    if kind in _SHELLS:
        return structure_of(getattr(estimator, _SHELLS[kind]))
    if getattr(estimator, "n_outputs_", 1) > 1 or len(getattr(estimator, "classes_", "ab")) != 2:
        raise several_answers()
    family = kind.removesuffix("Regressor").removesuffix("Classifier")
    if family == "HistGradientBoosting":
        return _of_histograms(estimator)
    if family in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"):
        trees = getattr(estimator, "estimators_", [estimator])
        return _plain(estimator, "identity", 0, forest=_forest(trees, 1 / len(trees)))
    if family == "GradientBoosting":
        return _of_boosting(estimator)
    if kind in (*_LINES, *_LOGISTIC, *_GLMS):
        return _of_line(estimator)
    raise _not_covered(estimator)


def _kind(part: Any) -> str:
    """Return the name of a class of scikit-learn's own. A subclass may do anything, and has none."""
    return type(part).__name__ if package_of(part) == "sklearn" else ""


def _not_covered(part: Any) -> Unprovable:
    return Unprovable(f"proofs do not cover this {type(part).__name__}")


def _for_booster(library: str, table: Any) -> Any:
    if library == "XGBoost" and is_sparse(table):
        raise Unprovable("XGBoost takes the zeros of a sparse table for missing values")
    table = dense(table)
    if library == "LightGBM" and (np.abs(pd.DataFrame(table).select_dtypes("integer")) > _WHOLE_IN_FLOAT32).any(
        axis=None
    ):
        raise Unprovable("LightGBM may round large whole numbers in a pipeline")
    return table


def _as_floats(table: Any) -> Floats:
    return np.asarray(dense(table), float)


def _plain(estimator: Any, link: Any, bias: Any, **parts: Any) -> Structure:
    features = plain_features([False] * estimator.n_features_in_)
    return Structure(features, _as_floats, link, float(np.ravel(bias)[0]), **parts)


def _link(loss: Any) -> Any:
    return link_of(type(loss.link).__name__, identity="IdentityLink", logistic="LogitLink", exp="LogLink")


def _of_line(line: Any) -> Structure:
    kind, coefficients = _kind(line), np.ravel(dense(line.coef_))
    if len(coefficients) != line.n_features_in_:
        raise several_answers()
    if getattr(line, "multi_class", None) == "multinomial":
        raise _not_covered(line)
    link = _link(line._base_loss) if kind in _GLMS else "logistic" if kind in _LOGISTIC else "identity"
    return _plain(line, link, line.intercept_, coefficients=coefficients.astype(float), dtype=coefficients.dtype)


def _forest(members: Any, weight: float) -> Forest:
    """A value goes left if, as a float32, it is at most the threshold. A classifier's leaves hold shares."""

    def joined(name: str) -> Any:
        return np.concatenate([getattr(each.tree_, name) for each in members])

    left, thresholds = joined("children_left"), joined("threshold")
    # An infinite threshold parts the missing values from the rest.
    last_lower = np.where(np.isinf(thresholds), thresholds, last_below(thresholds, np.float32, tie_is_lower=True))
    return Forest.of(
        [each.tree_.node_count for each in members],
        left,
        joined("children_right"),
        feature=np.where(left < 0, -1, joined("feature")),
        last_lower=last_lower,
        missing_is_lower=joined("missing_go_to_left").astype(bool),
        value=weight * joined("value")[:, 0, -1],
    )


def _of_boosting(booster: Any) -> Structure:
    if booster.init not in (None, "zero"):
        raise Unprovable("the model starts from the answers of another")
    bias = booster._raw_predict_init(np.zeros((1, booster.n_features_in_), np.float32))
    forest = _forest(booster.estimators_[:, 0], booster.learning_rate)
    return _plain(booster, _link(booster._loss), bias, forest=forest)


def _of_histograms(booster: Any) -> Structure:
    trees = [tree for (tree,) in booster._predictors]
    nodes, sizes = np.concatenate([tree.nodes for tree in trees]), [len(tree.nodes) for tree in trees]
    owners = np.repeat(np.arange(len(trees)), sizes)
    forest = Forest.of(
        sizes,
        nodes["left"].astype(np.intp),
        nodes["right"].astype(np.intp),
        feature=np.where(nodes["is_leaf"], -1, nodes["feature_idx"].astype(np.intp)),
        last_lower=nodes["num_threshold"],
        missing_is_lower=nodes["missing_go_to_left"].astype(bool),
        value=nodes["value"],
        members={
            node: set_bits(trees[owners[node]].raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            for node in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]).tolist()
        },
    )
    found = _plain(booster, _link(booster._loss), booster._baseline_prediction, forest=forest)
    if booster.is_categorical_ is None:
        return found
    features = sorted(plain_features(booster.is_categorical_), key=lambda each: -each.bend)  # Categories come first.
    return replace(found, features=features, transform=partial(booster._preprocess_X, reset=False))


def _calculates(step: Any) -> bool:
    if _kind(step) == "ColumnTransformer":
        return any(_calculates(part) for _, part, _ in step.transformers_ if not isinstance(part, str))
    is_identity = _kind(step) == "FunctionTransformer" and step.func is None
    return not (is_identity or _kind(step) in ("OneHotEncoder", "OrdinalEncoder"))


def _features_after(step: Any) -> list[Feature]:
    """Return what a step gives, by the step's own inputs."""
    kind = _kind(step)
    if kind == "Pipeline":
        first, *others = map(_features_after, steps_of(step) or ())
        for own in others:
            first = [each.behind(first) for each in own]
        return first
    if kind == "ColumnTransformer":
        return _side_by_side(step)
    origins, bend = list(range(getattr(step, "n_features_in_", 0))), float(STRAIGHT)
    if kind in _SCALERS:
        bend = MONOTONE if getattr(step, "clip", False) else STRAIGHT
    elif kind == "FunctionTransformer" and not step.kw_args and (step.func is None or step.func in list(_FUNCTIONS)):
        bend = _FUNCTIONS.get(step.func, STRAIGHT)
    elif kind == "SimpleImputer" and pd.isna(step.missing_values):
        origins = [n for n in origins if step.keep_empty_features or not pd.isna(step.statistics_[n])]
        origins += step.indicator_.features_.tolist() if step.add_indicator else []
    elif kind == "OneHotEncoder":
        origins, bend = np.repeat(origins, step._n_features_outs).tolist(), UNORDERED
    elif kind == "OrdinalEncoder":
        bend = UNORDERED
    else:
        raise _not_covered(step)
    return [Feature(origin, bend, is_imputed=kind == "SimpleImputer") for origin in origins]


def _side_by_side(transformer: Any) -> list[Feature]:
    found: list[Feature] = []
    for name, part, chosen in transformer.transformers_:
        if part != "drop" and (places := chosen_columns(chosen, transformer)):
            start = len(found)
            found += [each._replace(origin=places[each.origin]) for each in _features_after(part)]
            if transformer.output_indices_[name] != slice(start, len(found)):
                raise _not_covered(part)
    return found
