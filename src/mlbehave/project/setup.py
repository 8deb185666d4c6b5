"""What the Given steps have said. Everything else follows from it when asked for, so their order hardly matters."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.data import columns, conditions, images, numbers
from mlbehave.data.cases import Answer, CasesTable, Templates, TemplateTable
from mlbehave.data.columns import Floats, Form, Positions
from mlbehave.data.table import SeededRandom, Table
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Condition, Log, Selection, StepTable, Value
from mlbehave.inference.inputs import ModelInputs
from mlbehave.models.predictor import Predictor
from mlbehave.perturbations.rows import ChangedRows, RowSource
from mlbehave.project.logs import logged_predictor
from mlbehave.project.project import Project, Recipe
from mlbehave.project.records import RecordedValues
from mlbehave.project.trainings import Training
from mlbehave.settings import ModelSettings


@dataclass(frozen=True)
class RowFilter:
    """A filter or a sample. `reason` ends the words "Left out: 12 rows"."""

    reason: str
    keep: Callable[["Setup", Positions], Positions]
    needs_model: bool = False
    column: str | None = None
    is_on_prediction: bool = False


@dataclass(frozen=True)
class Setup:
    project: Project
    #: Every text that the scenario's steps have in quotes.
    mentioned: frozenset[str] = frozenset()
    model: Predictor | None = None
    production: Predictor | None = None
    data: Table | None = None
    training: Table | None = None
    cases: StepTable | Templates | None = None
    typical: bool = False
    truth: str | None = None
    positive: Value | None = None
    threshold: float | None = None
    filters: tuple[RowFilter, ...] = ()
    selection: Selection | None = None
    production_selection: Selection | None = None
    weight: str | None = None
    #: For each column that a step speaks of, whether rows with the same value in it are related.
    related: tuple[tuple[str, bool], ...] = ()
    logs: tuple[Log, ...] = ()
    recipe: Recipe | None = None
    transformation: Recipe | None = None
    #: What the last When that trained has made. The first is the `model`.
    trainings: tuple[Training, ...] = ()
    #: The first of several trainings, while a rule judges another.
    baseline: Training | None = None
    ledger: RecordedValues = field(default_factory=RecordedValues)

    def after(self, training: Training) -> "Setup":
        return replace(self, model=training.predictor, trainings=(training,), baseline=self.trainings[0])

    def unfiltered(self) -> "Setup":
        """Only the model under test, its rows and its true answer."""
        kept = {name: getattr(self, name) for name in ("data", "cases", "typical", "truth", "positive")}
        return Setup(self.project, self.mentioned, None if self.trainings or self.logs else self.model, **kept)

    def without_cases(self) -> "Setup":
        """Where there is data to take their place."""
        return replace(self, cases=None) if self.data else self

    def the_training(self) -> Training:
        if not self.trainings:
            raise CannotJudge("Nothing has been trained. Add `When it is trained` above.")
        return self.trainings[0]

    def predictor(self, production: bool = False) -> Predictor:
        predictor = self._logged(production) or (self.production if production else self.model)
        if len(self.trainings) > 1 and not production:
            raise CannotJudge("It was trained several times, and this step can judge only one. Train it once.")
        if predictor is None and self.recipe and not production:
            self.the_training()
        if predictor is None:
            kind = "production model" if production else "model"
            raise CannotJudge(f'No {kind} is given. Add `Given the {kind} "..."` above.')
        if production and self.has_model and self._is_the_model(predictor):
            raise CannotJudge(
                "The model and the production model are one and the same, so comparing them would check nothing. "
                "Name the candidate as the model."
            )
        return predictor

    def _is_the_model(self, other: Predictor) -> bool:
        return other is self.model if self.trainings else self.predictor().settings.origin == other.settings.origin

    @property
    def has_model(self) -> bool:
        return self.model is not None or self.is_logged()

    @property
    def live_model(self) -> Predictor | None:
        """The model under test, unless logs stand in for it."""
        return None if self.is_logged() or len(self.trainings) > 1 else self.model

    def is_logged(self, production: bool = False) -> bool:
        return bool(self.logs_of(production))

    def check_not_logged(self, shortfall: str, production: bool = False) -> None:
        if self.is_logged(production):
            raise CannotJudge(f"Logged predictions {shortfall}. This rule needs the model itself.")

    def logs_of(self, production: bool) -> tuple[Log, ...]:
        return tuple(log for log in self.logs if log.production == production)

    def _logged(self, production: bool) -> Predictor | None:
        logs = self.logs_of(production)
        given = (self.production if production else None) or self.model
        settings = given.settings if given else ModelSettings("")

        def load() -> Predictor:
            held = {log: self.table.column(self.column(log.column)) for log in logs}
            own = replace(settings, threshold=None) if production and not self.production else settings
            return logged_predictor(held, self.known_truth(), self.positive, own)

        return self.project.once((logs, self.table, self.answer, self.positive, given), load) if logs else None

    def truth_column(self) -> str:
        if self.answer.column is None:
            raise CannotJudge('This needs the true answer. Add `Given the true answer is in "COLUMN"` above.')
        return self.column(self.answer.column)

    def known_truth(self) -> pd.Series | None:
        """The whole column, if the rows have it."""
        name = self.answer.column and self.table.find(self.answer.column, self.project.settings.columns)
        return self.table.column(name) if name else None

    def without_label_names(self, column: str, condition: Condition) -> Condition:
        """The true answer may be asked for by the names of the labels."""
        if condition.test != "is" or column not in self.withheld:
            return condition
        held, label_names = self.table.column(column), dict(self.answer.label_names)
        return replace(
            condition, values=tuple(conditions.unnamed(held, each, label_names) for each in condition.values)
        )

    def weights(self, positions: Positions) -> Floats | None:
        if self.weight is None:
            return None
        column = numbers.as_numbers(columns.at(self.table.column(self.column(self.weight)), positions))
        weights = column.to_numpy(float)
        if len(unfit := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
            raise CannotJudge(
                f"A weight is a number from 0 up, but in row {positions[unfit[0]] + 1:,} "
                f"{words.quoted(self.weight)} is {sensitive.marked(words.plain(weights[unfit[0]]), column.name)}. "
                "Mend it, or filter such rows out."
            )
        return weights

    def left_out(self, more: Mapping[str, int]) -> dict[str, int]:
        counts = Counter(self.table.skipped)
        counts.update(self.narrowed[1])
        counts.update(more)
        return dict(+counts)

    def names_in_use(self) -> dict[str, str]:
        models: dict[str, Predictor | Recipe | None] = {"model": self.model, "production model": self.production}
        tables = {"data": self.data, "training data": self.training}
        models |= {"recipe": self.recipe, "transformation": self.transformation}
        return {role: each.settings.name for role, each in models.items() if each} | {
            role: each.name for role, each in tables.items() if each
        }

    @property
    def answer(self) -> Answer:
        settings = each.settings if (each := self.model or self.recipe) else None
        column = self.truth or (settings.target if settings else None)
        return Answer(column, tuple(settings.labels.items()) if settings else ())

    @cached_property
    def table(self) -> Table:
        if self.cases is None:
            if self.data is None:
                raise CannotJudge('There are no rows. Add `Given the data "..."` or `Given these cases:` above.')
            return self.data
        if isinstance(self.cases, Templates):
            return self.project.once(self.cases, partial(TemplateTable, self.cases))
        if self.typical and self.data is None:
            raise CannotJudge('Typical values come from the data. Add `Given the data "..."` above.')
        cases, aliases = self.cases, self.project.settings.columns
        table = self.project.once(
            (cases, self.data, self.typical, self.answer),
            lambda: self.project.with_gallery(
                CasesTable(cases, self.data, self.typical, aliases, self.answer), self.data
            ),
        )
        inputs = [name for each in (self.model, self.production) if each for name in each.inputs or ()]
        table.refuse_stray_columns([*self.mentioned, *inputs, self.answer.column or ""])
        return table

    def column(self, typed: str) -> str:
        return self.table.name_of(typed, self.project.settings.columns)

    def holds_images(self, column: str) -> bool:
        return column in self.table.images or images.holds_paths(self.table.column(column))

    def values(self, typed: str) -> pd.Series:
        """A column in the Given rows."""
        return columns.at(self.table.column(self.column(typed)), self.rows.positions)

    @property
    def answer_columns(self) -> set[str]:
        """The true answer and any logged ones."""
        return {*self.withheld, *(self.column(log.column) for log in self.logs)}

    def title(self, column: str) -> str:
        """What the business calls a column."""
        return self.table.title_of(column, self.project.settings.columns)

    @cached_property
    def withheld(self) -> frozenset[str]:
        """The true answer, by each name that a step or either model's settings give it."""
        aliases = self.project.settings.columns
        targets = {
            self.truth,
            *(each.settings.target for each in (self.model, self.production, self.recipe) if each),
        } - {None}
        found = {target: self.table.find(str(target), aliases) for target in targets}
        for target, column in found.items():
            # Data need not hold the answer, but a misspelt name would hand it to the model.
            if (
                column is None
                and not (self.cases or self.table.holds_no_answer)
                and (target == self.truth or names.mistyped(target, self.table.names))
            ):
                raise names.unknown(f"For the true answer, {self.table.title} has no column", target, self.table.names)
        return frozenset(filter(None, found.values()))

    def model_inputs(self, production: bool = False) -> ModelInputs:
        return self.project.model_inputs(self.predictor(production), self.table, self.withheld)

    @cached_property
    def source(self) -> RowSource:
        label_names = {column: dict(self.answer.label_names) for column in self.withheld}
        # Through a copy, since a cycle would keep the rows in memory until the garbage is next collected.
        copy = replace(self)
        return RowSource(self.table, self.data, self.random, copy._form, label_names, copy._check_category)

    def _check_category(self, column: str, text: str) -> None:
        if self.live_model:
            self.model_inputs().categories.check_typed(column, text)

    def _form(self, column: str) -> Form | None:
        return self.model_inputs().forms.get(column) if self.live_model else None

    @property
    def random(self) -> SeededRandom:
        return SeededRandom(self.table, self.project.settings.seed)

    @cached_property
    def narrowed(self) -> tuple[Positions, dict[str, int]]:
        """The rows that are left, and how many went for each reason."""
        length = self.table.length
        positions = self.project.once(("all rows", length), lambda: np.arange(length))
        left_out: dict[str, int] = {}
        for place, narrowing in enumerate(self.filters):
            kept = narrowing.keep(self.as_seen_from(place), positions)
            left_out[narrowing.reason] = left_out.get(narrowing.reason, 0) + len(positions) - len(kept)
            positions = kept
        return positions, left_out

    def as_seen_from(self, place: int) -> "Setup":
        """For the filter at this place, which cannot go by a ranking of the rows that it is yet to choose."""
        if self.selection is None and self.production_selection is None:
            return self
        own, production = (
            None if each and each.is_by_rank and each.filters_before > place else each
            for each in (self.selection, self.production_selection)
        )
        return replace(self, selection=own, production_selection=production, filters=self.filters[:place])

    @cached_property
    def rows(self) -> ChangedRows:
        return ChangedRows(self.source, self.narrowed[0])
