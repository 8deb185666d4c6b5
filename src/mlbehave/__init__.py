"""Gherkin steps for behave that check how a trained model behaves.

The names here are for a project's own steps, and for running features from Python. Each is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlbehave.reimport import restore_libraries

if TYPE_CHECKING:
    from mlbehave.api import Run, run
    from mlbehave.assertions.evidence import Evidence
    from mlbehave.errors import CannotJudge
    from mlbehave.models.base import Model
    from mlbehave.models.formats import model_format
    from mlbehave.reporting.results import read_results
    from mlbehave.runner.bridge import given, scenario_of, then, when
    from mlbehave.scenario import Scenario
    from mlbehave.vocabulary.metrics import metric

restore_libraries()

__version__ = "0.1.0"
__all__ = [
    "CannotJudge", "Evidence", "Model", "Run", "Scenario",
    "given", "metric", "model_format", "read_results", "run", "scenario_of", "then", "when",
]  # fmt: skip

_HOMES = {
    "Run": "api",
    "run": "api",
    "CannotJudge": "errors",
    "Evidence": "assertions.evidence",
    "Model": "models.base",
    "metric": "vocabulary.metrics",
    "Scenario": "scenario",
    "model_format": "models.formats",
    "read_results": "reporting.results",
    **dict.fromkeys(["given", "when", "then", "scenario_of"], "runner.bridge"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mlbehave' has no attribute {name!r}")
    return getattr(import_module(f"mlbehave.{_HOMES[name]}"), name)
