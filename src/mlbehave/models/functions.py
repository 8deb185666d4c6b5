"""Models that are no file: a Python function, or predictions that were logged in columns of the data."""

import importlib
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, words
from mlbehave.data import columns, numbers
from mlbehave.errors import CannotJudge, describe_error
from mlbehave.grammar.terms import Log, Scalar
from mlbehave.models.base import Model, Task
from mlbehave.models.labels import Labels
from mlbehave.models.predictor import Predictor
from mlbehave.settings import ModelSettings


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


def logged_predictor(
    logs: Mapping[Log, pd.Series], truth: pd.Series | None, positive: Scalar | None, settings: ModelSettings
) -> Predictor:
    """Make a predictor of logged columns. The label names and threshold of an earlier model's `settings` hold."""
    if truth is not None and any(column.name == truth.name for column in logs.values()):
        raise CannotJudge(f"{words.quoted(truth.name)} holds the true answer, so it cannot hold the predictions too.")
    labels = Labels.from_y_true(truth, settings.labels)
    positive = settings.positive if positive is None else positive
    answers = next((logs[log] for log in reversed(list(logs)) if not log.is_probability), None)
    probabilities = {log.label: column for log, column in logs.items() if log.is_probability}
    if answers is not None and numbers.is_mostly_numbers(answers) and labels is None:
        numbers.as_numbers(answers)  # Its error names the word.
    is_number = answers is not None and columns.is_number(answers)
    meanings = None
    if answers is not None and is_number and not probabilities and labels:
        held = answers.dropna().unique()
        are_labels = len(held) <= len(labels.values) and None not in map(labels.find_value, held.tolist())
        if are_labels and (len(labels.values) == 2 or settings.labels):
            is_number = False
        elif len(labels.values) == 2 and np.isin(held, [0, 1]).all():
            if positive is None and labels.find_exact(1) is not None and labels.find_exact(2) is not None:
                raise CannotJudge(
                    f"The true answers are 1 and 2, but {words.quoted(answers.name)} holds 0 and 1. "
                    'Say which a logged 1 stands for with `Given the positive label is "LABEL"`.'
                )
            yes = labels.positive(positive, "a logged 1")
            is_number, meanings = False, {1: labels.values[yes], 0: labels.values[1 - yes]}
        elif len(labels.values) == 2 and held.min() >= 0 and held.max() <= 1:
            probabilities[None], answers = answers, None
    by_label = _by_label(probabilities, labels or Labels(), positive) if probabilities else {}
    task: Task = "regression" if is_number and not probabilities else "classification"
    model = LoggedModel(None if answers is None else str(answers.name), task, by_label, meanings)
    name = " and ".join(str(column.name) for column in logs.values())
    settings = replace(settings, name=f"logged in {name}", path=None, function=name, inputs=None, prepare=None)
    settings = replace(settings, outputs=(), prediction=None, multilabel=False)
    if task == "regression":
        settings = replace(settings, labels={}, positive=None, threshold=None, ascending=())
    # Logged decisions are what was decided, whatever the threshold would make of the probabilities beside them.
    return Predictor(settings if answers is None else replace(settings, threshold=None), model, None)


def _by_label(
    probabilities: Mapping[Scalar | None, pd.Series], labels: Labels, positive: Scalar | None
) -> dict[Any, str | None]:
    """Return the column of each label's probability. One label may have none, and gets the remainder."""
    if len(labels.values) < 2:  # There is no true answer to learn the labels from.
        for label in (each for each in (*probabilities, positive) if each is not None and labels.find(each) is None):
            labels.add(label)
        if len(labels.values) < 2:
            first = labels.values[0] if labels.values else labels.values[labels.add(True)]
            labels.add(f"not {first}" if names.as_bool(first) is None else not names.as_bool(first))
            positive = first if positive is None else positive
    logged = {
        labels.positive(positive if label is None else label, "that probability"): str(column.name)
        for label, column in probabilities.items()
    }
    if len(unlogged := np.setdiff1d(np.arange(len(labels.values)), list(logged))) > 1:
        raise CannotJudge(
            f"No column holds the probability of {words.listed([labels.names[code] for code in unlogged], 'or')}. "
            'Name one for each, as in `Given the model\'s probabilities of "LABEL" are in "COLUMN"`.'
        )
    return {value: logged.get(code) for code, value in enumerate(labels.values)}
