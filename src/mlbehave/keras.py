"""A Keras callback that runs scenarios before and after `fit`."""

import random
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import pandas as pd

from mlbehave.api import Paths, Run, as_paths, run_with, settings_for

BEFORE, AFTER = "pre-train", "post-train"


class Checks(keras.callbacks.Callback):  # type: ignore[misc]
    """Runs the scenarios tagged @pre-train when `fit` begins, and those tagged @post-train when it ends.

    `name` stands for the model in `fit`: as a model, and as a recipe that trains a copy of it. `settings` are its
    own, such as `inputs` and `target`. A run that does not pass raises AssertionError. The two runs are kept in
    `before` and `after`.
    """

    def __init__(
        self, name: str, paths: Paths = (), *, data: Mapping[str, pd.DataFrame] | None = None, **settings: Any
    ) -> None:
        super().__init__()
        self._name, self._data, self._settings = name, data, settings
        self._paths = as_paths(paths)
        self.before: Run | None = None
        self.after: Run | None = None

    def on_train_begin(self, logs: Any = None) -> None:
        self.before, self.after = self._run(BEFORE), None
        _check(self.before, BEFORE, AFTER)  # Only raising halts `fit` before its first step.

    def on_train_end(self, logs: Any = None) -> None:
        self.after = self._run(AFTER)
        _check(self.after, AFTER, BEFORE)

    def _run(self, tag: str) -> Run:
        """Run the scenarios with this tag. `fit` shuffles by the global generators, so their state is restored."""
        held, own = {self._name: self.model}, {self._name: self._settings}
        of_a_model = {self._name: {key: value for key, value in self._settings.items() if key != "fit"}}
        states = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            objects = {"models": held, "recipes": held, "data": self._data}
            settings = settings_for(self._paths, {"models": of_a_model, "recipes": own}, objects)
            return run_with(settings, self._paths, [f"@{tag}"], allow_unused=True)
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002


def _check(run: Run, tag: str, other_tag: str) -> None:
    """Raise unless the run passed. A project may use just the other tag, but with neither nothing is checked."""
    tags = {name for feature in run.results["features"] for each in feature["scenarios"] for name in each["tags"]}
    if tag in tags or other_tag not in tags:
        run.check()
