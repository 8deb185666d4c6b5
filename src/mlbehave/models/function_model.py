"""Python functions that the settings name."""

import importlib
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd

from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.models.base import Model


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
