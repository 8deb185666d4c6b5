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
class Lesson:
    """What a model learns from. Without `answers` it learns unsupervised."""

    inputs: pd.DataFrame
    answers: pd.Series | None


@dataclass(frozen=True)
class Fitted:
    """A Keras model comes in its adapter, which has the labels that its answers stand for."""

    native: Any
    adapter: KerasModel | None = None
    #: Where its start could not be had again, since its weights are drawn at random.
    first_loss: float | None = None
    #: NumPy's own generator as the training found it, from which a model with no seed draws its start.
    generator: Any = None
    #: What its labels 0, 1 and so on stand for, where it could learn no others.
    labels: list[Any] | None = None
    #: Whether any weight that it can learn has changed, where that is known.
    has_moved: bool = True


def fit(model: Any, options: dict[str, Any], lesson: Lesson, steps: int | None) -> Fitted:
    """With 0 `steps`, a model that learns in steps is left where it starts."""
    if is_keras(model):
        return _fit_keras(model, options, lesson, steps)
    last, (inputs, answers, labels) = last_step(model), as_taken(model, lesson)
    for part in model, *parameters_of(model).values():
        if package_of(part) == "catboost" and hasattr(part, "set_params") and not part.is_fitted():
            part.set_params(allow_writing_files=False)
    generator = np.random.get_state()  # noqa: NPY002
    with warnings.catch_warnings():
        if steps is not None:
            warnings.simplefilter("ignore")  # Of course it has not converged.
            last.set_params(**_cut_short(last, steps))
        model.fit(inputs, *([] if answers is None else [answers]), **options)
    return Fitted(model, generator=generator, labels=labels)


def as_taken(model: Any, lesson: Lesson) -> tuple[Any, pd.Series | None, list[Any] | None]:
    """Copies of the inputs and the answers as its library takes them, and any labels that had to become codes."""
    inputs, answers = lesson.inputs.copy(), None if lesson.answers is None else lesson.answers.copy()
    kind, package = type(model).__name__, package_of(model)
    if starts_with_text(model):
        if inputs.shape[1] != 1:
            raise CannotJudge('reads one text. Say which column that is in its settings: inputs = ["COLUMN"].')
        return inputs.iloc[:, 0], answers, None
    if package in ("xgboost", "lightgbm") or kind.startswith("HistGradientBoosting"):
        inputs = inputs.astype(
            {name: "category" for name, each in inputs.items() if pd.api.types.is_string_dtype(each)}
        )
    if package == "xgboost" and kind.endswith("Classifier") and answers is not None:
        codes, labels = pd.factorize(answers, sort=True)
        return inputs, pd.Series(codes), labels.tolist()
    return inputs, answers, None


@contextmanager
def from_the_start_of(fitted: Fitted) -> Iterator[None]:
    now = np.random.get_state()  # noqa: NPY002
    np.random.set_state(fitted.generator)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(now)  # noqa: NPY002


def learns_in_steps(model: Any) -> bool:
    """Whether it starts somewhere, and moves from there at a learning rate."""
    known = parameters_of(last_step(model))
    if type(last_step(model)).__name__.startswith("AdaBoost") or known.get("solver") == "lbfgs":
        return False  # Their first step is a whole one at any rate.
    return any(name in known for name in _STEPS) and any(name in known for name in _RATES)


def _cut_short(model: Any, steps: int) -> dict[str, Any]:
    """No library trains for no step, so that is one step too small to matter."""
    known = parameters_of(model)
    names = [name for name in (*_ALSO_STEPS, *_STEPS) if known.get(name) is not None] + [
        n for n in _STEPS if n in known
    ]
    if not names:
        raise CannotJudge(f"gives a {type(model).__name__}, which does not learn in steps. Leave out `for ... steps`.")
    found: dict[str, Any] = {names[0]: max(1, steps)}
    if not steps:
        rate = "eta" if known.get("eta") else next(name for name in _RATES if name in known)
        found |= {rate: LEAST_RATE, **({"learning_rate": "constant"} if rate == "eta0" else {})}
    return found


def _fit_keras(model: Any, options: dict[str, Any], lesson: Lesson, steps: int | None) -> Fitted:
    if not getattr(model, "compiled", False):
        raise CannotJudge("gave a Keras model that is not compiled.")
    if lesson.answers is None:
        raise CannotJudge("needs a true answer to learn from. Give it a `target` in its settings.")
    adapter = KerasModel(model, list(lesson.inputs.columns), lesson.answers)
    inputs, answers = adapter.tensors(lesson.inputs), adapter.targets(lesson.answers)
    first_loss = adapter.loss(lesson.inputs, lesson.answers)
    weights = [np.array(each) for each in model.trainable_weights]
    if steps is None:
        model.fit(inputs, answers, **{"verbose": 0, **options})
    for _ in range(steps or 0):
        model.train_on_batch(inputs, answers)
    has_moved = not all(map(np.array_equal, weights, map(np.array, model.trainable_weights)))
    return Fitted(model, adapter, first_loss, has_moved=has_moved)


def loss_of(fitted: Fitted, lesson: Lesson) -> tuple[str, float]:
    """Its name and its value: the library's own where it tells that of the finished model."""
    model, last = fitted.native, last_step(fitted.native)
    _answers(lesson)
    if fitted.adapter and lesson.answers is not None:
        return "loss", fitted.adapter.loss(lesson.inputs, lesson.answers)
    if package_of(last) == "catboost":
        name = last.get_all_params()["loss_function"]
        return name, float(last.get_evals_result()["learn"][name][last.tree_count_ - 1])
    inputs, taken, _ = as_taken(model, lesson)
    answers = np.asarray(taken)
    if not hasattr(model, "classes_"):
        return _of_numbers(last, answers.astype(float), np.ravel(model.predict(inputs)))
    is_true = answers[:, None] == np.asarray(model.classes_)
    if hasattr(model, "predict_proba"):
        return "log loss", float(-np.log(np.clip(model.predict_proba(inputs)[is_true], 1e-15, 1)).mean())
    if not hasattr(model, "decision_function"):
        return "error rate", float((np.ravel(model.predict(inputs)) != answers).mean())
    margins = np.reshape(model.decision_function(inputs), (len(answers), -1))
    return "hinge loss", float(np.maximum(0, 1 - margins * np.where(is_true[:, -margins.shape[1] :], 1, -1)).mean())


def constant_loss(name: str, fitted: Fitted, lesson: Lesson) -> float:
    """That of the best constant guess, for a model that has no start of its own."""
    answers = _answers(lesson)
    if not hasattr(fitted.native, "classes_"):
        values, last = answers.astype(float), last_step(fitted.native)
        tried = [values.mean(), *np.quantile(values, np.linspace(0, 1, 21))]
        return min(_of_numbers(last, values, np.full(len(values), each))[1] for each in tried)
    shares = np.unique(answers, return_counts=True)[1] / len(answers)
    if name == "log loss":
        return float(-(shares * np.log(shares)).sum())
    return float(1 - shares.max() if name == "error rate" else 2 * np.minimum(shares, 1 - shares).mean())


def _of_numbers(model: object, truth: np.ndarray, guess: np.ndarray) -> tuple[str, float]:
    """Aiming at a median or a quantile can well raise the squared error."""
    aim = str(getattr(model, "loss", None) or getattr(model, "objective", None) or getattr(model, "criterion", ""))
    if "quantile" in aim.lower() or "Quantile" in type(model).__name__:
        level = getattr(model, "quantile", None) or getattr(model, "alpha", None) or 0.9
        return "pinball loss", float(np.maximum(level * (truth - guess), (level - 1) * (truth - guess)).mean())
    if any(word in aim for word in ("absolute", "l1", "mae", "huber")):
        return "absolute error", float(np.abs(truth - guess).mean())
    return "squared error", float(np.square(truth - guess).mean())


def _answers(lesson: Lesson) -> np.ndarray:
    if lesson.answers is None:
        raise CannotJudge("has no true answer, and so no loss. Give it a `target` in its settings.")
    return lesson.answers.to_numpy()
