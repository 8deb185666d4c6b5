"""Predictions that were made earlier and stand in columns of the data, in place of a model."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mlbehave.data.columns import Form
from mlbehave.models.base import Model, Task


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
