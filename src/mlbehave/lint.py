"""Finding a scenario's mistakes without opening its model. It runs the Given steps, and validates each step's tree."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.assertions.base import Assertion
from mlbehave.errors import CannotJudge, NoRowLeft, Problem
from mlbehave.expressions.base import Source, validate_all
from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.grammar.gherkin import TypedStep
from mlbehave.grammar.hints import parse_step
from mlbehave.grammar.terms import StepTable
from mlbehave.models.base import Model
from mlbehave.models.predictor import Predictor
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.filters import RowFilter
from mlbehave.project.project import Project, Recipe
from mlbehave.project.setup import Setup
from mlbehave.scenario import GIVEN_AFTER_WHEN, Scenario
from mlbehave.settings import ModelSettings


class _UnopenedModel(Model):
    def predict(self, rows: pd.DataFrame) -> Any:
        raise NotImplementedError


class DryProject(Project):
    """A project that opens no model, imports none of its own functions, and hashes no file."""

    is_dry = True

    def _load(self, settings: ModelSettings) -> Predictor:
        for path in filter(None, [settings.path, *settings.files]):
            self.fingerprint("model", settings.name, path)
        return Predictor(settings, _UnopenedModel(), None)

    def _load_recipe(self, kind: str, settings: ModelSettings) -> Recipe:
        return Recipe(settings, None, None)

    def _digest(self, path: Path) -> str:
        if not path.exists():
            raise self._no_file(path)
        return ""


class _DryScenario(Scenario):
    """A scenario that applies no filter, and tries a change on only its first row."""

    def add_filter(self, row_filter: RowFilter) -> None:
        pass

    def perturb(self, change: Callable[..., ChangedRows], column: str, *details: Any) -> None:
        with suppress(NoRowLeft):
            change(_first_row(self.setup), self.setup.column(column), *details)


def set_up_by(project: Project, steps: Iterable[TypedStep]) -> Setup:
    """Return the setup from those of the Given steps that can be carried out. No filter is applied."""
    scenario = _DryScenario(Setup(project))
    for step in (each for each in steps if each.kind == "given" and CATALOGUE.is_built_in("given", each.text)):
        with suppress(CannotJudge):
            scenario.run("given", step.text, step.table)
    return scenario.setup


class Linter:
    """Takes one scenario's steps in their order, and gives each problem with the line of its step."""

    def __init__(self, project: DryProject | None, mentioned: frozenset[str]) -> None:
        #: None once it is not known what the Givens have set up. Then only the wording is checked.
        self._scenario = _DryScenario(Setup(project, mentioned)) if project else None
        #: Each Given's line and tree. They wait for the last Given, since their order hardly matters.
        self._waiting: list[tuple[int, object]] = []
        self._is_judged = self._is_changed = self._is_trained = False

    def step(self, line: int, kind: str, text: str, table: StepTable | None) -> Iterator[Problem]:
        if kind == "given" and self._is_changed and not self._is_judged:
            yield Problem(line, GIVEN_AFTER_WHEN)
            self._scenario = None
        sentence = next((each.sentence for each in CATALOGUE.readings(kind, text)), None)
        trains = kind == "when" and sentence is not None and sentence.topic == "training"
        self._is_trained |= trains
        self._is_changed = self._is_changed if kind == "then" else kind == "when" and not trains
        self._is_judged = kind == "then"
        try:
            tree = parse_step(CATALOGUE, kind, text).tree(table) if sentence else None
            if not (sentence and sentence.is_built_in):
                self._scenario = None if kind == "given" else self._scenario  # It may set up anything.
            elif self._scenario:
                self._waiting = [] if isinstance(tree, Assertion) and tree.has_own_rows else self._waiting
                if kind == "given" or (sentence.dry_run and not self._is_trained):
                    self._scenario.run(kind, text, table)
                self._scenario.begin(kind)
                self._waiting.append((line, tree))
                if kind != "given" and not isinstance(tree, Assertion):
                    _ = self._source(self._scenario.setup).setup.table
        except CannotJudge as error:
            yield Problem.of(line, error)
            self._scenario = None if kind == "given" else self._scenario  # What follows would only echo it.
        if kind != "given" and self._scenario:
            yield from self._validated(self._scenario.setup)

    def _validated(self, setup: Setup) -> Iterator[Problem]:
        waiting, self._waiting = self._waiting, []
        for line, tree in waiting:
            try:
                validate_all(tree, self._source(setup))
            except CannotJudge as error:
                yield Problem.of(line, error)

    def _source(self, setup: Setup) -> Source:
        """Return what a step is validated against, with stand-ins for a training and a change that were not made."""
        if setup.recipe and not setup.model.is_given:
            setup = setup.with_model(Predictor(setup.recipe.settings, _UnopenedModel(), None))
            setup = setup if setup.data or setup.cases else replace(setup, data=setup.training)
        return Source(setup, _first_row(setup) if self._is_changed or self._is_trained else None)


def _first_row(setup: Setup) -> ChangedRows:
    return ChangedRows(setup.row_source, np.arange(1))
