"""Making an untrained model from a recipe, with only those parameters that a feature file may safely set.

A feature file can neither run code nor leave the project. No library says which of its parameters are paths, and some
take one under a harmless name. So a typed text is refused in any parameter of a library's that is not known to choose
among fixed words.
"""

import copy
import inspect
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.models.boosters import package_of
from mlbehave.models.keras_model import copy_of, is_keras

#: These use files or the network even with a number or a flag. The last three are LightGBM's short names.
_UNSAFE_NAME = re.compile(
    r"(?i)(^|_)(memory|dir|file|filename|path|machines?|host|port|url|callbacks?|snapshot|fs|mlist|forced_splits)(_|$)"
)
_PLAIN_NAME, _PLAIN_TEXT = re.compile(r"[\w -]*"), re.compile(r"[\w +:=-]*")
#: Parameters that choose among fixed words. scikit-learn declares most of its own.
_CHOICES = frozenset([
    "auto_class_weights", "booster", "boosting", "boosting_type", "bootstrap_type", "class_weight", "constant",
    "counter_calc_method", "custom_loss", "custom_metric", "data_sample_strategy", "device", "device_type",
    "eval_metric", "feature_border_type", "feature_selector", "fill_value", "final_ctr_computation_mode", "grow_policy",
    "importance_type", "leaf_estimation_backtracking", "leaf_estimation_method", "logging_level", "loss",
    "loss_function", "metric", "model_shrink_mode", "monotone_constraints_method", "multi_strategy", "nan_mode",
    "normalize_type", "objective", "od_type", "outlier_label", "pos_label", "random_score_type", "refit", "sample_type",
    "sampling_frequency", "sampling_method", "sampling_unit", "score_function", "scoring", "task_type", "threshold",
    "tree_method", "updater", "verbose",
])  # fmt: skip
_IN_PLACE_OF_A_PART = "passthrough", "drop"
_KERAS_FIT_OPTIONS = "epochs", "batch_size", "shuffle", "validation_split"


def untrained(recipe: Any, parameters: Mapping[str, Any], fit: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return a new model, and the options for its `fit`. A parameter goes to the recipe, the model or `fit`."""
    remaining, options = dict(parameters), dict(fit)
    if inspect.isclass(recipe) or not hasattr(recipe, "fit"):
        own = dict(inspect.signature(recipe).parameters)
        takes_any = not inspect.isclass(recipe) and any(each.kind == each.VAR_KEYWORD for each in own.values())
        spelled = {name: names.Index(list(own)).match(name) or name * takes_any for name in parameters}
        given = {spelling: remaining.pop(name) for name, spelling in spelled.items() if spelling}
        for name, value in given.items():
            _check_name(name, value)
        model = recipe(**given)
        is_shared = is_keras(model) and model is (model := recipe(**given))
        known = [name.rpartition("__")[2] for name in parameters_of(model)]
        for name in given.keys() - {*own, *known}:  # The function takes any name, and may drop it.
            if names.typo_of(name, known):
                raise names.unknown("has no parameter", name, known)
    else:
        model, own, is_shared = recipe, {}, True
    if not hasattr(model, "fit"):
        raise CannotJudge(f"gave a {type(model).__name__}, which has no `fit`.")
    if _is_trained(model):
        raise CannotJudge("gave a model that is trained already. It must give an untrained one.")
    model = copy.deepcopy(model) if not is_keras(model) else copy_of(model) if is_shared else model
    for name, value in remaining.items():
        if option := names.Index([*options, *_KERAS_FIT_OPTIONS * is_keras(model)]).match(name):
            _check_name(option, value)
            options[option] = value
        elif is_keras(model) and names.normalize(name) == "learningrate":
            model.optimizer.learning_rate = value
        else:
            _check_name(spelling := _full_name(model, name, [*own, *options]), value)
            model.set_params(**{spelling: value})
    if texts := [value for value in parameters.values() if isinstance(value, str)]:
        _check_texts(model, parameters_of(model), options, texts)
    return model, options


def check_as_typed(parameters: Mapping[str, Any]) -> None:
    """Refuse unsafe parameters as a step typed them, before any of a recipe runs."""
    for name, value in parameters.items():
        if _is_unsafe(name) or (isinstance(value, str) and not _PLAIN_TEXT.fullmatch(value)):
            raise CannotJudge(
                f"A step may not set {words.quoted(name)} to {words.quoted(value)}, since that could name a file or "
                "code. Set it in the recipe."
            )


def last_step(model: Any) -> Any:
    """Return the last step of any pipelines, or else the model."""
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def parameters_of(model: Any) -> dict[str, Any]:
    """Return all of a model's parameters, including those of CatBoost, which lists only the ones that are set."""
    found = dict(model.get_params()) if hasattr(model, "get_params") else {}
    for prefix, part in [("", model), *((f"{name}__", each) for name, each in found.items())]:
        if package_of(part) == "catboost":
            found = {f"{prefix}{name}": None for name in inspect.signature(type(part)).parameters} | found
    return found


def _full_name(model: Any, wanted: str, others: list[str]) -> str:
    """Return the full name of a parameter. In a pipeline, the short name will do if only one part has it."""
    known = list(parameters_of(model))
    fits = [name for name in known if names.normalize(wanted) in map(names.normalize, (name, name.rpartition("__")[2]))]
    if wanted in fits or len(fits) == 1:
        return wanted if wanted in fits else fits[0]
    if fits:
        raise CannotJudge(f"has several parameters {words.quoted(wanted)}. Write {words.listed(fits, 'or')}.")
    raise names.unknown("has no parameter", wanted, sorted({*others, *(name.rpartition("__")[2] for name in known)}))


def _is_trained(model: Any) -> bool:
    """A Keras model may start from weights that it has, as in fine-tuning."""
    last = last_step(model)
    if hasattr(last, "is_fitted"):
        return bool(last.is_fitted())
    if hasattr(last, "__sklearn_is_fitted__"):
        return bool(last.__sklearn_is_fitted__())
    return hasattr(last, "get_params") and any(re.fullmatch(r"[a-z].*[^_]_", name) for name in vars(last))


def _check_name(name: str, value: Any) -> None:
    """Refuse the real name of a parameter if it is unsafe. LightGBM would read `a=b` in a name as a setting."""
    if _is_unsafe(name.rpartition("__")[2]) or not _PLAIN_NAME.fullmatch(name):
        raise _refusal(name, value, "that could name a file or code")


def _check_texts(model: Any, settings: Mapping[str, Any], options: Mapping[str, Any], typed: Collection[Any]) -> None:
    """Refuse typed texts that ended up in an unsafe parameter, among the model's `settings` or its `fit` options."""
    for part, parameters in (model, settings), (None, options):
        for name, text in parameters.items():
            if isinstance(text, str) and text in typed:
                _check_name(name, text)
                path, _, own = name.rpartition("__")
                if not _takes_a_word(settings.get(path) if path and part is not None else part, own, text):
                    raise _refusal(name, text, "a text there could name a file or code")


def _is_unsafe(name: str) -> bool:
    return _UNSAFE_NAME.search(name.replace(" ", "_")) is not None


def _takes_a_word(part: Any, name: str, text: str) -> bool:
    if _is_the_projects_own(part, name):
        return True
    if name in _CHOICES:
        return " " not in text  # For LightGBM, another setting starts after a space.
    if name == "input":  # A vectorizer would open each text of the data as a file.
        return text == "content"
    if isinstance(allowed := getattr(part, "_parameter_constraints", {}).get(name), list):
        return not any(each is str or each is object for each in allowed)
    return text in _IN_PLACE_OF_A_PART and any(hasattr(part, each) for each in ("steps", "transform", "estimators"))


def _is_the_projects_own(part: Any, name: str) -> bool:
    """What its own estimator makes of a word is up to the project, as with the recipe's function."""
    start = type(part).__init__
    return (
        inspect.isfunction(start)
        and name in inspect.signature(start).parameters
        and {"site-packages", "dist-packages"}.isdisjoint(Path(start.__code__.co_filename).parts)
    )


def _refusal(name: str, value: Any, cause: str) -> CannotJudge:
    setting = f"{words.quoted(name)} set to {words.quoted(value)}"
    return CannotJudge(f"may not have {setting} by a step, since {cause}. Set it in the recipe.")
