"""The explainer of a scikit-learn model: its linear or boosted estimator, with each feature traced to one input."""

import copy
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge
from mlbehave.models.boosters import booster_adapter, package_of
from mlbehave.models.contributions import Explainer, dense, no_reasons
from mlbehave.models.sklearn_inputs import chosen_columns, inputs_of, steps_of, wrapped

#: Wrappers that leave the margin of the estimator inside as it is.
_SHELLS = "SearchCV", "FrozenEstimator", "FixedThresholdClassifier", "TunedThresholdClassifierCV"
_OTHER_LINEAR = "LinearSVC", "LinearSVR", "LinearDiscriminantAnalysis"
#: Steps that make each feature from just the columns that its name holds. `Normalizer` and `KNNImputer` do not.
_NAMED_BY_ORIGIN = (
    "Binarizer", "KBinsDiscretizer", "MaxAbsScaler", "MinMaxScaler", "MissingIndicator", "OneHotEncoder",
    "OrdinalEncoder", "PolynomialFeatures", "PowerTransformer", "QuantileTransformer", "RobustScaler", "SimpleImputer",
    "SplineTransformer", "StandardScaler", "TargetEncoder",
)  # fmt: skip


def explainer_of(estimator: Any) -> Explainer:
    """Return the explainer of an estimator or a pipeline, or raise if it has no sound one."""
    kind, is_sklearn = type(estimator).__name__, package_of(estimator) == "sklearn"
    if adapter := booster_adapter(estimator):
        return adapter.explainer()
    if steps := steps_of(estimator):
        explainer = explainer_of(steps[-1])
        for step in (each for each in steps[-2::-1] if hasattr(each, "transform")):  # A sampler acts only in training.
            if not (width := inputs_of(step)[1]):
                raise _untraceable(step)
            explainer = explainer.behind(step.transform, _origins(step, range(width)), width)
        return explainer
    if is_sklearn and kind.endswith(_SHELLS):
        return explainer_of(wrapped(estimator))
    if kind == "CalibratedClassifierCV":
        cause = "it is calibrated, and the contributions of the models inside do not add up to its answer"
        raise no_reasons(cause, "Write this rule for the model before calibration.")
    is_linear = type(estimator).__module__.startswith("sklearn.linear_model") or (is_sklearn and kind in _OTHER_LINEAR)
    if not (is_linear and hasattr(estimator, "coef_")):
        raise no_reasons(f"a {kind} has no SHAP values of its own")
    terms, margins = partial(_linear_terms, estimator), partial(_linear_margins, estimator)
    return Explainer.of(terms, margins, estimator.n_features_in_, is_linear=True)


def _linear_terms(estimator: Any, features: Any) -> Floats:
    weights, values = np.atleast_2d(dense(estimator.coef_)), np.asarray(dense(features), float)
    terms = np.empty((len(values), len(weights), weights.shape[1] + 1))
    np.multiply(values[:, None, :], weights, out=terms[:, :, :-1])
    terms[:, :, -1] = estimator.intercept_
    return terms


def _linear_margins(estimator: Any, features: Any) -> Any:
    if hasattr(estimator, "decision_function"):
        return estimator.decision_function(features)
    link = getattr(estimator, "link", None)  # Only a TweedieRegressor has a choice.
    is_log = link == "log" or (link == "auto" and estimator.power > 0)
    is_log = is_log or type(estimator).__name__ in ("PoissonRegressor", "GammaRegressor")
    return np.log(estimator.predict(features)) if is_log else estimator.predict(features)


def _origins(step: Any, given: Sequence[int]) -> list[int]:
    """Return the input that each of a step's outputs is made from. `given` has that for each column that it gets."""
    kind = type(step).__name__
    if isinstance(step, str):
        return [] if step == "drop" else list(given)
    if (parts := steps_of(step)) is not None:
        for part in parts:
            given = _origins(part, given)
        return list(given)
    if package_of(step) != "sklearn":
        raise _untraceable(step)
    if kind == "ColumnTransformer":
        return [each for part in step.transformers_ for each in _origins_of_part(step, given, *part)]
    if kind == "FeatureUnion":
        return [each for _, part in step.transformer_list for each in _origins(part, given)]
    if kind == "FunctionTransformer" and (step.func is None or isinstance(step.func, np.ufunc)):
        return list(given)
    if kind in _NAMED_BY_ORIGIN or hasattr(step, "get_support"):
        return _origins_by_name(step, given)
    raise _untraceable(step)


def _origins_of_part(transformer: Any, given: Sequence[int], name: str, part: Any, chosen: Any) -> list[int]:
    """Whatever a part of a ColumnTransformer makes of a single input comes from that input."""
    outputs = transformer.output_indices_[name]
    if not (width := outputs.stop - outputs.start):
        return []
    own = [given[place] for place in chosen_columns(chosen, transformer)]
    return own[:1] * width if len(set(own)) == 1 else _origins(part, own)


def _origins_by_name(step: Any, given: Sequence[int]) -> list[int]:
    """Have the step name its outputs, for columns whose names cannot be mistaken for a category or for each other."""
    nameless = copy.copy(step)
    vars(nameless).pop("feature_names_in_", None)
    outputs = nameless.get_feature_names_out([f"\x02{place}\x03" for place in range(len(given))])
    found = [{given[int(place)] for place in re.findall("\x02(\\d+)\x03", name)} for name in outputs]
    if any(len(each) > 1 for each in found) or not any(found):
        raise _untraceable(step)
    return [min(each, default=given[0]) for each in found]  # A column of ones is made from none, and pushes no row.


def _untraceable(step: Any) -> CannotJudge:
    cause = f"its step {type(step).__name__} may make one feature from several inputs"
    way_out = (
        "Scalers, imputers and encoders can be followed, as can any step that a ColumnTransformer gives one column."
    )
    return no_reasons(cause, way_out)
