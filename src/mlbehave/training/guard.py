"""What a step may set in a recipe, given that a feature file can neither run code nor leave the project.

No library says which of its parameters are paths, and some take one under a harmless name. So a typed text is refused
in any parameter of a library's that is not known to choose among fixed words.
"""

import inspect
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from mlbehave import words
from mlbehave.errors import CannotJudge

# These reach out even with a number or a flag. The last three are LightGBM's short names for files.
_REACHES_OUT = re.compile(
    r"(?i)(^|_)(memory|dir|file|filename|path|machines?|host|port|url|callbacks?|snapshot|fs|mlist|forced_splits)(_|$)"
)
_PLAIN_NAME, _PLAIN_TEXT = re.compile(r"[\w -]*"), re.compile(r"[\w +:=-]*")
#: scikit-learn declares most of its own.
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


def check_as_typed(parameters: Mapping[str, Any]) -> None:
    """Before any of a recipe runs."""
    for name, value in parameters.items():
        if _reaches_out(name) or (isinstance(value, str) and not _PLAIN_TEXT.fullmatch(value)):
            raise CannotJudge(
                f"A step may not set {words.quoted(name)} to {words.quoted(value)}, since that could name a file or "
                "code. Set it in the recipe."
            )


def check_spelling(name: str, value: Any) -> None:
    """Of the parameter that a typed name has turned out to mean. LightGBM would read `a=b` in a name as a setting."""
    if _reaches_out(name.rpartition("__")[2]) or not _PLAIN_NAME.fullmatch(name):
        raise _refusal(name, value, "that could name a file or code")


def check_texts(model: Any, settings: Mapping[str, Any], options: Mapping[str, Any], typed: Collection[Any]) -> None:
    """Wherever they have ended up: among the model's `settings`, or the `options` for its `fit`."""
    for part, held in (model, settings), (None, options):
        for name, text in held.items():
            if isinstance(text, str) and text in typed:
                check_spelling(name, text)
                path, _, own = name.rpartition("__")
                if not _takes_a_word(settings.get(path) if path and part is not None else part, own, text):
                    raise _refusal(name, text, "a text there could name a file or code")


def _reaches_out(name: str) -> bool:
    return _REACHES_OUT.search(name.replace(" ", "_")) is not None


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
