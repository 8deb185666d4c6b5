"""Making an untrained model from a recipe, with the parameters that a step has set."""

import copy
import inspect
import re
from collections.abc import Mapping
from typing import Any

from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.models.keras_model import copy_of, is_keras
from mlbehave.models.libraries import package_of
from mlbehave.training import guard

_OF_KERAS_FIT = "epochs", "batch_size", "shuffle", "validation_split"


def untrained(recipe: Any, parameters: Mapping[str, Any], fit: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The model, and the options for its `fit`. A parameter goes to the recipe's function, the model or `fit`."""
    waiting, options = dict(parameters), dict(fit)
    if inspect.isclass(recipe) or not hasattr(recipe, "fit"):
        own = dict(inspect.signature(recipe).parameters)
        takes_any = not inspect.isclass(recipe) and any(each.kind == each.VAR_KEYWORD for each in own.values())
        spelled = {name: names.Index(list(own)).spelling(name) or name * takes_any for name in parameters}
        given = {spelling: waiting.pop(name) for name, spelling in spelled.items() if spelling}
        for name, value in given.items():
            guard.check_spelling(name, value)
        model = recipe(**given)
        is_shared = is_keras(model) and model is (model := recipe(**given))
        known = [name.rpartition("__")[2] for name in parameters_of(model)]
        for name in given.keys() - {*own, *known}:  # The function takes any name, and may drop it.
            if names.mistyped(name, known):
                raise names.unknown("has no parameter", name, known)
    else:
        model, own, is_shared = recipe, {}, True
    if not hasattr(model, "fit"):
        raise CannotJudge(f"gave a {type(model).__name__}, which has no `fit`.")
    if _is_trained(model):
        raise CannotJudge("gave a model that is trained already. It must give an untrained one.")
    model = copy.deepcopy(model) if not is_keras(model) else copy_of(model) if is_shared else model
    for name, value in waiting.items():
        if option := names.Index([*options, *_OF_KERAS_FIT * is_keras(model)]).spelling(name):
            guard.check_spelling(option, value)
            options[option] = value
        elif is_keras(model) and names.fold(name) == "learningrate":
            model.optimizer.learning_rate = value
        else:
            guard.check_spelling(spelling := _parameter(model, name, [*own, *options]), value)
            model.set_params(**{spelling: value})
    if texts := [value for value in parameters.values() if isinstance(value, str)]:
        guard.check_texts(model, parameters_of(model), options, texts)
    return model, options


def _is_trained(model: Any) -> bool:
    """A Keras model may start from weights that it has, as in fine-tuning."""
    last = last_step(model)
    if hasattr(last, "is_fitted"):
        return bool(last.is_fitted())
    if hasattr(last, "__sklearn_is_fitted__"):
        return bool(last.__sklearn_is_fitted__())
    return hasattr(last, "get_params") and any(re.fullmatch(r"[a-z].*[^_]_", name) for name in vars(last))


def last_step(model: Any) -> Any:
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def parameters_of(model: Any) -> dict[str, Any]:
    """CatBoost lists only those that are set."""
    found = dict(model.get_params()) if hasattr(model, "get_params") else {}
    for prefix, part in [("", model), *((f"{name}__", each) for name, each in found.items())]:
        if package_of(part) == "catboost":
            found = {f"{prefix}{name}": None for name in inspect.signature(type(part)).parameters} | found
    return found


def _parameter(model: Any, wanted: str, others: list[str]) -> str:
    """In a pipeline, the name alone will do if only one part has it."""
    known = list(parameters_of(model))
    fits = [name for name in known if names.fold(wanted) in map(names.fold, (name, name.rpartition("__")[2]))]
    if wanted in fits or len(fits) == 1:
        return wanted if wanted in fits else fits[0]
    if fits:
        raise CannotJudge(f"has several parameters {words.quoted(wanted)}. Write {words.listed(fits, 'or')}.")
    raise names.unknown("has no parameter", wanted, sorted({*others, *(name.rpartition("__")[2] for name in known)}))
