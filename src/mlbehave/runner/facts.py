"""What the results say of a scenario's models and data."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from mlbehave.errors import CannotJudge
from mlbehave.reports.results import DataFacts, ModelFacts, Results, ScenarioResult

if TYPE_CHECKING:
    from mlbehave.scenario.scenario import Scenario
    from mlbehave.scenario.setup import Setup

MOST_LABELS = 20


def note_facts(results: Results, result: ScenarioResult, scenario: Scenario) -> None:
    """After each Then and each error, since a later Given may name another model."""
    setup = scenario.setup
    for table in setup.project.tables.values():
        if table.name not in results.data:
            titles = [table.title_of(name, setup.project.settings.columns) for name in table.names]
            results.data[table.name] = DataFacts(table.length, titles, table.may_lack_header)
    for predictor in filter(None, (setup.model, setup.production)):
        settings, model = predictor.settings, predictor.model
        if setup.trainings and predictor is setup.model:  # It may share its name with the model that will ship.
            continue
        facts = results.models.setdefault(
            settings.name,
            ModelFacts(model.kind, settings.function, settings.prepare, model.task, [], None, settings.threshold),
        )
        facts.labels = facts.labels or predictor.labels().names[:MOST_LABELS]
        facts.gets_every_column = not predictor.reads_named_columns
    result.shown_columns = sorted({*(result.shown_columns or ()), *scenario.redaction.shown_columns})
    with suppress(CannotJudge):  # The rows themselves may be what is wrong.
        if setup.model and setup.live_model and not setup.trainings:
            _note_inputs(results.models[setup.model.settings.name], setup)


def _note_inputs(facts: ModelFacts, setup: Setup) -> None:
    if setup.answer.column:
        facts.target = facts.target or setup.title(setup.answer.column)
    # A table of cases may hold the expected answer, which is no input.
    if setup.cases is None or not facts.gets_every_column:
        feed = setup.feed()
        titles = setup.project.once(("titles", feed), lambda: list(map(setup.title, feed.forms)))
        facts.inputs = list(dict.fromkeys([*facts.inputs, *titles]))
