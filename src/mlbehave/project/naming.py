"""What the words of a step name in a scenario: a column, a label or a category."""

from contextlib import suppress
from functools import cached_property

from mlbehave.data import columns, conditions
from mlbehave.data.table import Table
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Names, Scalar
from mlbehave.project.labels import known_labels
from mlbehave.project.setup import Setup


class ScenarioNames(Names):
    """Looks names up in the scenario's rows. Nothing is read until a word needs it."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    @cached_property
    def _table(self) -> Table | None:
        return self._setup.table if self._setup.data or self._setup.cases else None

    def check_known(self) -> None:
        if self._table is None:
            super().check_known()

    @property
    def target(self) -> str | None:
        return self.column(typed) if (typed := self._setup.label_column.column) else None

    def column(self, typed: str) -> str | None:
        name = self._table and self._table.find(typed, self._setup.project.settings.columns)
        return self._setup.title(name) if name else None

    def is_label(self, typed: Scalar) -> bool:
        known = [each.labels() for each in self._setup.predictors[:1]]
        known += [known_labels(self._setup)] if self._table else []
        return any(each.find(typed) is not None for each in known)

    def columns_holding(self, category: str) -> list[str]:
        found = []
        for name in self._table.names if self._table else ():
            with suppress(CannotJudge):  # A column that no step names need not be readable.
                column = self._setup.table.column(name)
                if columns.is_text(column) and conditions.category(column, category) is not None:
                    found.append(self._setup.title(name))
        return found

    def has_repeats(self, column: str) -> bool:
        return not self._setup.table.column(self._setup.column(column)).is_unique
