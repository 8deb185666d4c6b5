"""The behave formatter that builds the results of a run."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from behave.capture import Captured
from behave.formatter.api import IFormatter
from behave.model import Status
from msgspec import UNSET

from mlbehave import sensitive
from mlbehave.errors import CannotJudge, RuleBroken, describe_error
from mlbehave.release.decision import waiver_of
from mlbehave.reporting.console import step_lines, waiver_lines
from mlbehave.reporting.results import DataFacts, FeatureResult, ModelFacts, Results, ScenarioResult, StepResult
from mlbehave.runner.bridge import started_scenario

if TYPE_CHECKING:
    from mlbehave.project.setup import Setup
    from mlbehave.scenario import Scenario

MOST_LABELS = 20
#: Takes the rows that broke a rule and the scenario's name, and gives the path of any file that it writes.
KeepRows = Callable[[Any, str], str | None]


class Listener(Protocol):
    """What is told of each scenario and step as it runs: the console, or the editor."""

    def scenario(self, feature: FeatureResult, scenario: ScenarioResult) -> None: ...
    def step(self, step: StepResult) -> None: ...
    def waiver(self, scenario: ScenarioResult) -> None: ...


class Recorder(IFormatter):  # type: ignore[misc]
    """Follows behave through a run and fills in the results. It runs first, so other formatters see its messages."""

    def __init__(
        self,
        runner: Any,
        keep_rows: KeepRows = lambda *_: None,
        listener: Listener | None = None,
        clear_progress: Callable[[], None] = lambda: None,
    ) -> None:
        self._runner, self._keep_rows = runner, keep_rows
        self._listener, self._clear_progress = listener, clear_progress
        # By the id of behave's object. Each is held in `_kept_alive`, so that no id is used again.
        self._features: dict[int, FeatureResult] = {}
        self._kept_alive: list[Any] = []
        self._scenarios: dict[int, tuple[FeatureResult, ScenarioResult]] = {}
        self._steps: dict[int, StepResult] = {}
        self._current: Any = None
        self._evidence_seen = 0

    def add_feature(self, feature: Any, path: str) -> None:
        """List a feature's scenarios before they run, so that one which never runs is seen as such."""
        self._features[id(feature)] = FeatureResult(feature.name, path, list(feature.tags), feature.description)
        self._runner.results.features.append(self._features[id(feature)])
        self.list_scenarios(feature)

    def list_scenarios(self, feature: Any) -> None:
        """List the scenarios that the feature has now, after any hook."""
        result = self._features[id(feature)]
        result.scenarios = [self._result_of(each, result) for each in feature.walk_scenarios()]

    def _result_of(self, scenario: Any, feature: FeatureResult) -> ScenarioResult:
        if id(scenario) not in self._scenarios:
            self._kept_alive.append(scenario)
            tags = sorted(scenario.effective_tags)
            result = ScenarioResult(scenario.name.strip(), scenario.line, tags, scenario.description, [])
            result.rule, result.waiver, result.shown_columns = _rule_above(scenario), waiver_of(tags), []
            if result.waiver:
                scenario.run = partial(self._run_waived, scenario, scenario.run)
            self._scenarios[id(scenario)] = feature, result
        self._list_steps(scenario)
        return self._scenarios[id(scenario)][1]

    def _list_steps(self, scenario: Any) -> None:
        background = set(map(id, scenario.background_steps))
        for step in (each for each in scenario.all_steps if id(each) not in self._steps):
            self._kept_alive.append(step)
            table = None if step.table is None else [step.table.headings, *(row.cells for row in step.table)]
            self._steps[id(step)] = StepResult(
                step.keyword, step.step_type, step.name, step.line, table, id(step) in background
            )
        self._scenarios[id(scenario)][1].steps = [self._steps[id(step)] for step in scenario.all_steps]

    def _run_waived(self, scenario: Any, run: Callable[[Any], bool], runner: Any) -> bool:
        """Run a scenario with a waiver. To behave and JUnit its failure is a skip, like pytest's expected failure."""
        has_failed = run(runner)
        self.eof()
        if self._scenarios[id(scenario)][1].standing != "accepted" or scenario.status != Status.failed:
            return has_failed
        for step in scenario.all_steps:
            step.status = Status.skipped if step.status == Status.failed else step.status
        scenario.set_status(Status.skipped)
        return False

    def scenario(self, scenario: Any) -> None:
        self.eof()
        if scenario.should_run(self._runner.config):
            self._current, self._evidence_seen = scenario, 0
            self._clear_progress()
            if self._listener:
                self._listener.scenario(*self._scenarios[id(scenario)])

    def result(self, step: Any) -> None:
        """Record a step that has just run, with its verdict and its evidence."""
        self._clear_progress()
        if id(step) not in self._steps:  # A hook has added it.
            self._list_steps(self._current)
        result, scenario = self._steps[id(step)], self._scenarios[id(self._current)][1]
        if state := started_scenario(self._runner.context):
            result.evidence, self._evidence_seen = state.evidence[self._evidence_seen :], len(state.evidence)
            scenario.uses = state.setup.names_in_use()
            if step.step_type == "then" or step.status.has_failed():
                result.model = scenario.uses.get("model")
                _note_facts(self._runner.results, scenario, state)
                self._runner.note_setup(state.setup)
        # A scenario with none of the library's steps has the meaning that behave gives it.
        is_plain = not state and step.status.has_failed() and self._runner.step_registry.is_plain_behave(self._current)
        self._set_verdict(step, result, may_fail=step.step_type == "then" or is_plain)
        for evidence in result.evidence:
            if hasattr(evidence.failing_rows, "columns") and not evidence.holds:
                result.failing_rows_file = self._keep_rows(evidence.failing_rows, scenario.name)
            evidence.failing_rows = UNSET  # It is not stored.
        if step.status.has_failed():
            step.error_message = "\n".join(step_lines(result))
            step.captured.reset()  # It would repeat the message.
        # After a broken Given or When, nothing further could be judged.
        self._current.continue_after_failed_step = step.step_type == "then" and not (is_plain or self._runner.aborted)
        if self._listener:
            self._listener.step(result)

    def _set_verdict(self, step: Any, result: StepResult, may_fail: bool) -> None:
        error = step.exception
        if step.status == Status.passed:
            result.verdict = "passed"
        elif step.status == Status.failed and may_fail:
            result.verdict = "failed"
            if not isinstance(error, RuleBroken):
                self._note_message(result, str(error) or "The step's assertion did not hold.")
        elif step.status != Status.skipped:
            result.verdict, step.status = "error", Status.error if step.status == Status.failed else step.status
            self._note_message(result, _error_message(step))
            if self._runner.config.verbose and error:
                result.message = f"{result.message}\n{''.join(traceback.format_exception(error))}"
        # Its frames hold whole tables.
        step.exc_traceback = None
        if error is not None:
            error.__traceback__ = error.__cause__ = error.__context__ = None

    def _note_message(self, result: StepResult, message: str) -> None:
        """Store a message that may hold marked values, in full and as the card shows it."""
        state = started_scenario(self._runner.context)
        result.message = sensitive.unmarked(message)
        result.redacted_message = state.redaction.message(message) if state else sensitive.redacted(message)

    def eof(self) -> None:
        """Finish the current scenario, if there is one."""
        scenario, self._current = self._current, None
        if scenario is None:
            return
        self._list_steps(scenario)
        result = self._scenarios[id(scenario)][1]
        result.update_verdict()
        if scenario.status.is_hook_error():
            result.verdict = "error"
        elif result.verdict == "error":
            scenario.set_status(Status.error)  # behave goes by the first step that did not pass.
        self._add_to_junit(scenario, result)
        if self._listener:
            self._listener.waiver(result)

    def _add_to_junit(self, scenario: Any, result: ScenarioResult) -> None:
        """Add the other failures and the evidence to behave's JUnit report, which holds only one step's message."""
        failures = [each for each in result.steps if each.verdict in ("failed", "error")]
        for step, its_result in zip(scenario.all_steps, result.steps, strict=True):
            if its_result.verdict == result.verdict != "passed":  # The step that behave reports.
                if step.error_message:
                    others = [_step_text(each) for each in failures if each is not its_result]
                    step.error_message = "\n\n".join([step.error_message, *others])
                break
        if self._runner.config.junit:
            evidence = "\n".join([*waiver_lines(result), *(_step_text(each) for each in result.steps if each.evidence)])
            scenario.captured.add_captured(Captured(stdout=evidence, name="evidence"))

    def close(self) -> None:
        self.eof()
        self._clear_progress()


def _note_facts(results: Results, result: ScenarioResult, scenario: Scenario) -> None:
    """Record the scenario's models and data. It is done at each Then, since a later Given may name another model."""
    setup = scenario.setup
    for table in setup.project.tables.values():
        if table.name not in results.data:
            titles = [table.title_of(name, setup.project.settings.columns) for name in table.names]
            results.data[table.name] = DataFacts(table.length, titles, table.may_lack_header)
    for predictor in setup.predictors:
        settings, model = predictor.settings, predictor.model
        if (
            setup.trainings and predictor is setup.model_spec.predictor
        ):  # It may share its name with the model that will ship.
            continue
        facts = results.models.setdefault(
            settings.name,
            ModelFacts(model.kind, settings.function, settings.prepare, model.task, [], None, settings.threshold),
        )
        facts.labels = facts.labels or predictor.labels().names[:MOST_LABELS]
        facts.gets_every_column = not predictor.reads_named_columns
    result.shown_columns = sorted({*(result.shown_columns or ()), *scenario.redaction.shown_columns})
    with suppress(CannotJudge):  # The rows themselves may be what is wrong.
        if setup.model_spec.predictor and setup.model.live and not setup.trainings:
            _note_inputs(results.models[setup.model_spec.predictor.settings.name], setup)


def _note_inputs(facts: ModelFacts, setup: Setup) -> None:
    if setup.label_column.column:
        facts.target = facts.target or setup.title(setup.label_column.column)
    # A table of cases may hold the expected answer, which is no input.
    if setup.cases is None or not facts.gets_every_column:
        inputs = setup.model.inputs
        titles = setup.project.cached(("titles", inputs), lambda: list(map(setup.title, inputs.column_forms)))
        facts.inputs = list(dict.fromkeys([*facts.inputs, *titles]))


def _step_text(step: StepResult) -> str:
    return "\n  ".join([f"{step.keyword} {step.text} ({step.verdict})", *step_lines(step)])


def _rule_above(scenario: Any) -> list[str]:
    above = scenario.parent
    while above is not None and above.type != "rule":
        above = getattr(above, "parent", None)
    return [] if above is None else [above.name, *above.description]


def _error_message(step: Any) -> str:
    error = step.exception
    if isinstance(error, CannotJudge):
        return f"{error}"  # With its marks.
    if isinstance(error, KeyboardInterrupt):
        return "The run was interrupted."
    if error is None:
        return "The step did not finish."
    return f"The step stopped on {describe_error(error)}\nRun behave with --verbose to see where."
