"""What can be told of a scenario without opening its model or judging a row."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names
from mlbehave.checks.bounds import check_rule_fits
from mlbehave.checks.metric_verdicts import check_amount, check_bounds
from mlbehave.data import columns, conditions, dates
from mlbehave.data.conditions import meets
from mlbehave.errors import CannotJudge, Problem
from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.grammar.gherkin import TypedStep
from mlbehave.grammar.hints import understand
from mlbehave.grammar.terms import (
    ColumnName,
    Comparison,
    Condition,
    HowMany,
    Level,
    MetricName,
    Other,
    StepTable,
    Subject,
    Versus,
    columns_named,
)
from mlbehave.measuring.request import definition_of
from mlbehave.metrics.base import Metric
from mlbehave.models.base import Model
from mlbehave.models.labels import Labels
from mlbehave.models.predictor import Predictor
from mlbehave.perturbations import arithmetic, swaps
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.golden import golden_settings
from mlbehave.project.project import Project, Recipe
from mlbehave.project.setup import RowFilter, Setup
from mlbehave.rules.rows import check_sentence
from mlbehave.scenario import GIVEN_AFTER_WHEN, Scenario
from mlbehave.settings import ModelSettings

Check = Callable[[], object]


class _Unopened(Model):
    def predict(self, rows: pd.DataFrame) -> Any:
        raise NotImplementedError


class DryProject(Project):
    """It opens no model, imports none of the project's functions, and hashes nothing."""

    def _load(self, settings: ModelSettings) -> Predictor:
        for path in filter(None, [settings.path, *settings.files]):
            self.fingerprint("model", settings.name, path)
        return Predictor(settings, _Unopened(), None)

    def _load_recipe(self, kind: str, settings: ModelSettings) -> Recipe:
        return Recipe(settings, None, None)

    def _digest(self, path: Path) -> str:
        if not path.exists():
            raise self._no_file(path)
        return ""


class _DryScenario(Scenario):
    def narrow(self, narrowing: RowFilter) -> None:
        pass

    def alter(self, change: Callable[..., ChangedRows], column: str, *details: Any) -> None:
        """One row shows whether the column can take such a change."""
        if change in (arithmetic.shift, arithmetic.multiply, swaps.set_to):
            change(ChangedRows(self.setup.source, np.arange(1)), self.setup.column(column), *details)
        elif change is arithmetic.sweep:
            self.alter(arithmetic.multiply, column, 1)


def set_up_by(project: Project, steps: Iterable[TypedStep]) -> Setup:
    """By those of the Givens that can be carried out. No filter is applied."""
    scenario = _DryScenario(Setup(project))
    for step in (each for each in steps if each.kind == "given" and CATALOGUE.is_built_in("given", each.text)):
        with suppress(CannotJudge):
            scenario.run("given", step.text, step.table)
    return scenario.setup


def known_labels(setup: Setup) -> Labels:
    """Those of the settings and of the true answer."""
    named = dict(setup.answer.label_names)
    with suppress(CannotJudge):
        return Labels.of_truth(setup.known_truth(), named) or Labels(named.values(), named)
    return Labels(named.values(), named)


class Vetting:
    """Takes one scenario's steps in their order, and gives each problem with the line of its step."""

    def __init__(self, project: DryProject | None, mentioned: frozenset[str]) -> None:
        self._scenario = _DryScenario(Setup(project, mentioned)) if project else None
        #: Checks that wait for the last Given, since the order of those hardly matters.
        self._waiting: list[tuple[int, Check]] = []
        self._is_judged = self._is_changed = self._is_trained = False

    def step(self, line: int, kind: str, text: str, table: StepTable | None) -> Iterator[Problem]:
        if kind == "given" and self._is_changed and not self._is_judged:
            yield Problem(line, GIVEN_AFTER_WHEN)
            self._scenario = None
        trains = kind == "when" and text.lower().split()[:1] == ["it"]
        self._is_trained |= trains
        self._is_changed = self._is_changed if kind == "then" else kind == "when" and not trains
        self._is_judged = kind == "then"
        try:
            arguments = understand(CATALOGUE, kind, text).arguments(table) if CATALOGUE.readings(kind, text) else {}
            if not CATALOGUE.is_built_in(kind, text):
                self._scenario = self._scenario if kind != "given" else None  # It may set up anything.
            elif self._scenario:
                if kind == "given":
                    self._scenario.run(kind, text, table)
                self._scenario.begin(kind)
                self._waiting += [(line, check) for check in self._checks(kind, text, arguments)]
        except CannotJudge as error:
            yield Problem.of(line, error)
            self._scenario = self._scenario if kind != "given" else None  # What follows would only echo it.
        if kind != "given":
            waiting, self._waiting = self._waiting, []
            for own_line, check in waiting if self._scenario else ():
                try:
                    check()
                except CannotJudge as error:
                    yield Problem.of(own_line, error)

    @property
    def _setup(self) -> Setup:
        assert self._scenario is not None
        return self._scenario.setup

    def _checks(self, kind: str, text: str, arguments: dict[str, Any]) -> Iterator[Check]:
        terms = tuple(value for name, value in arguments.items() if name != "table")
        if kind == "then" and "with_features" in arguments:
            self._waiting.clear()  # Its filters are about the golden set's rows.
            yield lambda: golden_settings(self._setup.project.settings, arguments["name"])
            return
        if kind != "given" and self._setup.training is None:
            yield lambda: self._setup.table
        for name in sorted(columns_named(terms)) if "inputs" not in arguments or kind != "when" else ():
            yield lambda name=name: self._table_for_columns().column(name)  # type: ignore[misc]
        if isinstance(column := arguments.get("column"), ColumnName):
            yield lambda: self._check_values(column, arguments)
            sentence = CATALOGUE.readings(kind, text)[0].sentence
            if (
                kind == "when"
                and sentence.topic == "changes"
                and "percentage" not in arguments
                and not self._is_trained
            ):
                yield lambda: sentence.action(self._scenario, **arguments)
        subject, metric, rule = (arguments.get(name) for name in ("subject", "metric", "rule"))
        if isinstance(subject, Subject):
            yield lambda: self._check_subject(subject, rule, arguments.get("how_many") or HowMany())
        if isinstance(metric, MetricName):
            yield lambda: self._check_metric(metric, rule)

    def _table_for_columns(self) -> Setup:
        setup = self._setup
        return setup if setup.data or setup.cases or not setup.training else Setup(setup.project, data=setup.training)

    def _check_values(self, typed: str, arguments: dict[str, Any]) -> None:
        setup = self._table_for_columns()
        if isinstance(condition := arguments.get("condition"), Condition):
            name = setup.column(typed)
            column = setup.table.column(name)
            some = column.iloc[:1] if columns.is_number(column) else column  # Any number shows whether it fits.
            meets(some, setup.without_label_names(name, condition), setup.table.day_first)
        for value in (arguments[name] for name in ("old", "new") if name in arguments and not setup.cases):
            name = setup.column(typed)
            if not dates.holds_dates(column := setup.table.column(name)):
                conditions.held(column, conditions.unnamed(column, value, dict(setup.answer.label_names)))

    def _check_subject(self, subject: Subject, rule: object, how_many: HowMany) -> None:
        setup = self._setup
        if isinstance(rule, Level | Comparison):
            check_sentence(self._is_changed or self._is_trained, subject, rule)
            if subject.kind == "probability":
                check_rule_fits(rule, how_many, "probability", "probability", "")
        if subject.kind != "column" and not setup.recipe and not setup.logs:
            is_against_production = isinstance(rule, Comparison) and rule.other == Other()
            setup.predictor(subject.production or is_against_production)
            is_label = subject.kind == "prediction" and isinstance(rule, Level) and rule.condition.test == "is"
            asked = rule.condition.values if is_label and isinstance(rule, Level) else (subject.name,)
            for label in asked if not subject.production else ():
                self._check_label(label)

    def _check_metric(self, name: MetricName, rule: object) -> None:
        definition, setup = definition_of(name), self._setup
        metric = Metric(definition.title, definition, "values", definition.formula)
        if isinstance(rule, Level) and not definition.joint_range:
            check_bounds(metric, rule.condition)
        elif isinstance(rule, Versus):
            check_amount(metric, rule.amount)
        if definition.needs_truth and not name.subject:
            setup.truth_column()
            if not (setup.recipe or setup.logs):
                setup.predictor()
        self._check_label(name.label)

    def _check_label(self, label: object) -> None:
        """The model is not asked. Of many labels the true answer may lack some, so then only a slip is found."""
        setup = self._setup
        if not isinstance(label, str) or setup.selection:
            return
        known = known_labels(setup)
        is_all = len(known.names) == 2 or setup.answer.label_names
        if known.find(label) is None and (is_all or names.mistyped(label, known.names)):
            raise known.unknown(label)
