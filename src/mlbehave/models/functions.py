"""Models that are no file: a Python function, or predictions that were logged in columns of the data."""

import importlib
import sys
from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd

from mlbehave.data.columns import Form
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.models.base import Model, Task


class FunctionModel(Model):
    kind = "Python function"

    def __init__(self, function: Callable[[pd.DataFrame], Any]) -> None:
        self.native = function

    def predict(self, rows: pd.DataFrame) -> Any:
        return self.native(rows)


def import_function(name: str, may_be_estimator: bool = False) -> Callable[..., Any]:
    module, _, attribute = name.partition(":")
    try:
        function: Any = reduce(getattr, attribute.split("."), importlib.import_module(module))
    except (Exception, SystemExit) as error:
        raise CannotJudge(f"The function {name} in the settings cannot be loaded. {in_a_line(error)}") from error
    if not (callable(function) or (may_be_estimator and hasattr(function, "fit"))):
        raise CannotJudge(f"The settings name {name} as a function, but it is a {type(function).__name__}.")
    return function  # type: ignore[no-any-return]


def source_of(name: str) -> Path | None:
    file = getattr(sys.modules[name.partition(":")[0]], "__file__", None)
    return None if file is None else Path(file)


class LoggedModel(Model):
    can_travel = False

    def __init__(
        self, answers: str | None, task: Task, chances: Mapping[Any, str | None], meanings: Mapping[int, Any] | None
    ) -> None:
        """`chances` gives each label's column of probabilities. The label with none has what the others leave.

        `meanings` gives the labels that a logged 1 and 0 stand for.
        """
        self._answers, self._chances, self._meanings, self.task = answers, chances, meanings, task
        numbers = [column for column in chances.values() if column]
        self.inputs = [*numbers, *filter(None, [answers])]
        forms: list[Form | None] = [
            "number" if task == "regression" or each in numbers else None for each in self.inputs
        ]
        self.forms = forms
        if chances:
            self.labels = list(chances)
            self.probabilities = self._table if answers else None

    def predict(self, rows: pd.DataFrame) -> Any:
        if not self._answers:
            return self._table(rows)
        return rows[self._answers].map(self._meanings) if self._meanings else rows[self._answers]

    def _table(self, rows: pd.DataFrame) -> pd.DataFrame:
        rest = 1 - sum(rows[column] for column in self._chances.values() if column)
        return pd.DataFrame({label: rows[column] if column else rest for label, column in self._chances.items()})
