"""How wrong a model is on the rows that it learned from."""

import numpy as np

from mlbehave.errors import CannotJudge
from mlbehave.models.libraries import package_of
from mlbehave.training.fitting import Fitted, Lesson, as_taken
from mlbehave.training.recipes import last_step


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
