"""Models that are no file: a Python function, or predictions that were logged in columns of the data."""

import importlib
import sys
from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd

from mlbehave.errors import CannotJudge, describe_error
from mlbehave.models.base import Model, Task


class FunctionModel(Model):
    """A Python function that takes a DataFrame and returns predictions."""

    kind = "Python function"

    def __init__(self, function: Callable[[pd.DataFrame], Any]) -> None:
        self.native = function

    def predict(self, rows: pd.DataFrame) -> Any:
        return self.native(rows)


class LoggedModel(Model):
    """Predictions that were made earlier and stand in columns of the data, in place of a model.

    `prediction` names a column. `by_label` gives each label's column of probabilities, or None for the remainder.
    `meanings` gives the labels that a logged 1 and 0 stand for.
    """

    runs_on_cluster = False

    def __init__(
        self, prediction: str | None, task: Task, by_label: Mapping[Any, str | None], meanings: Mapping[int, Any] | None
    ) -> None:
        self._prediction, self._by_label, self._meanings = prediction, by_label, meanings
        numbers = [column for column in by_label.values() if column]
        self.task, self.inputs = task, [*numbers, *filter(None, [prediction])]
        self.forms = ["number" if task == "regression" or each in numbers else None for each in self.inputs]
        if by_label:
            self.labels = list(by_label)
            self.probabilities = self._probabilities if prediction else None

    def predict(self, rows: pd.DataFrame) -> Any:
        if not self._prediction:
            return self._probabilities(rows)
        return rows[self._prediction].map(self._meanings) if self._meanings else rows[self._prediction]

    def _probabilities(self, rows: pd.DataFrame) -> pd.DataFrame:
        rest = 1 - sum(rows[column] for column in self._by_label.values() if column)
        return pd.DataFrame({label: rows[column] if column else rest for label, column in self._by_label.items()})


def import_function(name: str, may_be_estimator: bool = False) -> Callable[..., Any]:
    """Import what the settings name as `module:function`."""
    module, _, attribute = name.partition(":")
    try:
        function: Any = reduce(getattr, attribute.split("."), importlib.import_module(module))
    except (Exception, SystemExit) as error:
        raise CannotJudge(f"The function {name} in the settings cannot be loaded. {describe_error(error)}") from error
    if not (callable(function) or (may_be_estimator and hasattr(function, "fit"))):
        raise CannotJudge(f"The settings name {name} as a function, but it is a {type(function).__name__}.")
    return function  # type: ignore[no-any-return]


def source_of(name: str) -> Path | None:
    """Return the file that defines an imported `module:function`."""
    file = getattr(sys.modules[name.partition(":")[0]], "__file__", None)
    return None if file is None else Path(file)
