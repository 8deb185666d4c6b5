"""Training a model, wholly or for some steps, and measuring its training loss."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.errors import CannotJudge
from mlbehave.models.boosters import package_of
from mlbehave.models.keras_model import KerasModel, is_keras
from mlbehave.models.recipes import last_step, parameters_of
from mlbehave.models.sklearn_inputs import starts_with_text

_STEPS = "iterations", "n_estimators", "max_iter"
# Other names for those in CatBoost and LightGBM, where one that is set wins.
_ALSO_STEPS = "num_iterations", "num_iteration", "num_boost_round", "num_round", "num_trees", "n_iter", "n_estimators"
#: CatBoost takes any less for 0, and refuses that.
LEAST_RATE = 2e-7
_RATES = "learning_rate_init", "eta0", "learning_rate"


@dataclass(frozen=True)
class TrainingData:
    """What a model learns from. With no true values it learns unsupervised."""

    inputs: pd.DataFrame
    y_true: pd.Series | None


@dataclass(frozen=True)
class Fitted:
    """A trained model. A Keras model comes with its adapter, which has the labels that its outputs stand for."""

    native: Any
    adapter: KerasModel | None = None
    #: The loss before training, where that cannot be measured later since the first weights are random.
    first_loss: float | None = None
    #: The state of NumPy's global generator before training, from which a model with no seed draws its start.
    generator: Any = None
    #: What its labels 0, 1 and so on stand for, where it could learn no others.
    labels: list[Any] | None = None
    #: Whether any weight that it can learn has changed, where that is known.
    has_moved: bool = True


def fit(model: Any, options: dict[str, Any], data: TrainingData, steps: int | None) -> Fitted:
    """Train the model, wholly or for some `steps`. With 0 steps, it is left where it starts."""
    if is_keras(model):
        return _fit_keras(model, options, data, steps)
    last, (inputs, y_true, labels) = last_step(model), _as_library_takes(model, data)
    for part in model, *parameters_of(model).values():
        if package_of(part) == "catboost" and hasattr(part, "set_params") and not part.is_fitted():
            part.set_params(allow_writing_files=False)
    generator = np.random.get_state()  # noqa: NPY002
    with warnings.catch_warnings():
        if steps is not None:
            warnings.simplefilter("ignore")  # Of course it has not converged.
            last.set_params(**_step_parameters(last, steps))
        model.fit(inputs, *([] if y_true is None else [y_true]), **options)
    return Fitted(model, generator=generator, labels=labels)


@contextmanager
def random_state_before(fitted: Fitted) -> Iterator[None]:
    """Set NumPy's global generator to its state before that training, and restore it afterwards."""
    now = np.random.get_state()  # noqa: NPY002
    np.random.set_state(fitted.generator)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(now)  # noqa: NPY002


def learns_in_steps(model: Any) -> bool:
    """Tell whether it starts somewhere, and moves from there at a learning rate."""
    known = parameters_of(last_step(model))
    if type(last_step(model)).__name__.startswith("AdaBoost") or known.get("solver") == "lbfgs":
        return False  # Their first step is a whole one at any rate.
    return any(name in known for name in _STEPS) and any(name in known for name in _RATES)


def loss_of(fitted: Fitted, data: TrainingData) -> tuple[str, float]:
    """Return the name and value of the training loss: the library's own, where it tells that of the finished model."""
    model, last = fitted.native, last_step(fitted.native)
    targets = _y_true(data)
    if fitted.adapter:
        return "loss", fitted.adapter.loss(data.inputs, targets)
    if package_of(last) == "catboost":
        name = last.get_all_params()["loss_function"]
        return name, float(last.get_evals_result()["learn"][name][last.tree_count_ - 1])
    inputs, taken, _ = _as_library_takes(model, data)
    y_true = np.asarray(taken)
    if not hasattr(model, "classes_"):
        return _regression_loss(last, y_true.astype(float), np.ravel(model.predict(inputs)))
    is_true = y_true[:, None] == np.asarray(model.classes_)
    if hasattr(model, "predict_proba"):
        return "log loss", float(-np.log(np.clip(model.predict_proba(inputs)[is_true], 1e-15, 1)).mean())
    if not hasattr(model, "decision_function"):
        return "error rate", float((np.ravel(model.predict(inputs)) != y_true).mean())
    margins = np.reshape(model.decision_function(inputs), (len(y_true), -1))
    return "hinge loss", float(np.maximum(0, 1 - margins * np.where(is_true[:, -margins.shape[1] :], 1, -1)).mean())


def constant_loss(name: str, fitted: Fitted, data: TrainingData) -> float:
    """Return the loss of the best constant prediction, for a model that has no start of its own."""
    y_true = _y_true(data).to_numpy()
    if not hasattr(fitted.native, "classes_"):
        values, last = y_true.astype(float), last_step(fitted.native)
        tried = [values.mean(), *np.quantile(values, np.linspace(0, 1, 21))]
        return min(_regression_loss(last, values, np.full(len(values), each))[1] for each in tried)
    shares = np.unique(y_true, return_counts=True)[1] / len(y_true)
    if name == "log loss":
        return float(-(shares * np.log(shares)).sum())
    return float(1 - shares.max() if name == "error rate" else 2 * np.minimum(shares, 1 - shares).mean())


def _as_library_takes(model: Any, data: TrainingData) -> tuple[Any, pd.Series | None, list[Any] | None]:
    """Return copies of the inputs and targets as its library takes them, and any labels that had to become codes."""
    inputs, y_true = data.inputs.copy(), None if data.y_true is None else data.y_true.copy()
    kind, package = type(model).__name__, package_of(model)
    if starts_with_text(model):
        if inputs.shape[1] != 1:
            raise CannotJudge('reads one text. Say which column that is in its settings: inputs = ["COLUMN"].')
        return inputs.iloc[:, 0], y_true, None
    if package in ("xgboost", "lightgbm") or kind.startswith("HistGradientBoosting"):
        texts = [name for name, each in inputs.items() if pd.api.types.is_string_dtype(each)]
        inputs = inputs.astype(dict.fromkeys(texts, "category"))
    if package == "xgboost" and kind.endswith("Classifier") and y_true is not None:
        codes, labels = pd.factorize(y_true, sort=True)
        return inputs, pd.Series(codes), labels.tolist()
    return inputs, y_true, None


def _step_parameters(model: Any, steps: int) -> dict[str, Any]:
    """Return the parameters that limit training to `steps`. No library takes 0, so that is one negligible step."""
    known = parameters_of(model)
    names = [name for name in (*_ALSO_STEPS, *_STEPS) if known.get(name) is not None]
    names += [name for name in _STEPS if name in known]
    if not names:
        raise CannotJudge(f"gives a {type(model).__name__}, which does not learn in steps. Leave out `for ... steps`.")
    found: dict[str, Any] = {names[0]: max(1, steps)}
    if not steps:
        rate = "eta" if known.get("eta") else next(name for name in _RATES if name in known)
        found |= {rate: LEAST_RATE, **({"learning_rate": "constant"} if rate == "eta0" else {})}
    return found


def _fit_keras(model: Any, options: dict[str, Any], data: TrainingData, steps: int | None) -> Fitted:
    if not getattr(model, "compiled", False):
        raise CannotJudge("gave a Keras model that is not compiled.")
    if data.y_true is None:
        raise CannotJudge("needs a true answer to learn from. Give it a `target` in its settings.")
    adapter = KerasModel(model, list(data.inputs.columns), data.y_true)
    inputs, y_true = adapter.tensors(data.inputs), adapter.targets(data.y_true)
    first_loss = adapter.loss(data.inputs, data.y_true)
    weights = [np.array(each) for each in model.trainable_weights]
    if steps is None:
        model.fit(inputs, y_true, **{"verbose": 0, **options})
    for _ in range(steps or 0):
        model.train_on_batch(inputs, y_true)
    has_moved = not all(map(np.array_equal, weights, map(np.array, model.trainable_weights)))
    return Fitted(model, adapter, first_loss, has_moved=has_moved)


def _regression_loss(model: object, y_true: np.ndarray, y_pred: np.ndarray) -> tuple[str, float]:
    """Use the loss that it minimises, since aiming at a median or a quantile can well raise the squared error."""
    settings = (getattr(model, name, None) for name in ("loss", "objective", "criterion"))
    objective = str(next(filter(None, settings), ""))
    if "quantile" in objective.lower() or "Quantile" in type(model).__name__:
        level = getattr(model, "quantile", None) or getattr(model, "alpha", None) or 0.9
        return "pinball loss", float(np.maximum(level * (y_true - y_pred), (level - 1) * (y_true - y_pred)).mean())
    if any(word in objective for word in ("absolute", "l1", "mae", "huber")):
        return "absolute error", float(np.abs(y_true - y_pred).mean())
    return "squared error", float(np.square(y_true - y_pred).mean())


def _y_true(data: TrainingData) -> pd.Series:
    if data.y_true is None:
        raise CannotJudge("has no true answer, and so no loss. Give it a `target` in its settings.")
    return data.y_true
