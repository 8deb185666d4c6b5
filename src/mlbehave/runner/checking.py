"""Checking and trying feature files without writing anything, for `mlbehave check` and the editor."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from behave import i18n
from behave.model_type import FileLocation
from behave.tag_expression import make_tag_expression

from mlbehave.errors import CannotJudge, Problem
from mlbehave.grammar.gherkin import Cursor, cursor_between
from mlbehave.lint import DryProject, Linter
from mlbehave.project.project import Project, ResourceCache
from mlbehave.reporting.results import FeatureResult, Results, ScenarioResult, StepResult
from mlbehave.runner.bridge import quoted_texts, table_of
from mlbehave.runner.configuration import SETTINGS_FILES, SHARED_FILES, project_settings, settings_with
from mlbehave.runner.features import select_scenarios
from mlbehave.runner.in_process import layout_of, loaded_session, session_in_process
from mlbehave.runner.opened_files import FileChangeDetector
from mlbehave.runner.recorder import Recorder
from mlbehave.runner.session import NOTHING_RAN, Session
from mlbehave.settings import RUNNER, SETTINGS_FILE, Settings

_LANGUAGE_LINE = re.compile(r"(?i)\s*#\s*language:\s*(\S+)")
#: Takes what is being done, and how many of how many rows it has scored.
ProgressCallback = Callable[[str, int, int], None]


def check_project(root: Path, paths: list[Path], defines: dict[str, str]) -> tuple[list[str], int]:
    """Check a project without scoring a row, and return its problems and its number of scenarios.

    If the settings are broken, the sentences are still checked.
    """
    problems, project = [], None
    try:
        project = DryProject(project_settings(root, defines))
    except CannotJudge as error:
        problems += str(error).splitlines()
    with session_in_process(root, paths, []) as session:
        try:
            session.load_features(project or DryProject(Settings(root)))
            found = _step_problems(session.scenarios(), session, project)
            problems += [*session.results.problems, *(problem.at(file) for file, problem in found)]
            if session.results.problems:
                problems[-1] += "\nA file whose Gherkin cannot be read is not checked any further until that is mended."
            if not (problems or session.scenarios()):
                problems.append(NOTHING_RAN.replace("ran, so nothing was", "was found, so nothing would be"))
            if "mlbehave" not in str(session.config.runner):
                problems.append(f'{SETTINGS_FILE}:1: Under [tool.behave], set runner = "{RUNNER}".')
        except (Exception, SystemExit) as error:
            problems.append(session.explain_error(error))
        return problems, len(session.scenarios())


def _step_problems(scenarios: list[Any], session: Session, project: DryProject | None) -> list[tuple[str, Problem]]:
    """The problems in the scenarios' steps, each with its file, in the order of the lines."""
    found = {
        (Path(each.filename).as_posix(), problem)
        for each in scenarios
        for problem in _scenario_problems(each, session, project)
    }
    return sorted(found, key=lambda each: (each[0], each[1].line, each[1].message))


def _scenario_problems(scenario: Any, session: Session, project: DryProject | None) -> Iterator[Problem]:
    if session.step_registry.is_plain_behave(scenario):
        return
    steps = list(scenario.all_steps)
    linter = Linter(project, quoted_texts(steps))
    for step in steps:
        if error := session.step_registry.problem(step, scenario):
            yield Problem.of(step.line, error)
        yield from linter.step(step.line, step.step_type, step.name, table_of(step.table))


@contextmanager
def open_project(root: Path, defines: dict[str, str]) -> Iterator["OpenProject"]:
    """Load a project, and hold it open for the editor."""
    cache, opened = ResourceCache(), FileChangeDetector(root)
    for name in (*SETTINGS_FILES, *SHARED_FILES):
        cache.watch(root / name)
    with opened.watching(), loaded_session(root) as session:
        yield OpenProject(settings_with(root, session.config.userdata, defines), session, cache, opened)


class OpenProject:
    """A project held open, to check and run text that is not saved yet. It writes no file."""

    def __init__(self, settings: Settings, session: Session, cache: ResourceCache, opened: FileChangeDetector) -> None:
        self.settings, self.layout = settings, layout_of(session)
        self._session, self._cache, self._opened = session, cache, opened
        self._hooks, self._ran_own_code = Path(session.base_dir, session.config.environment_file).absolute(), False
        for path in self.layout.steps, self._hooks:
            cache.watch(path)
        # What is under the cursor runs, whatever the settings would pass over.
        session.config.name, session.config.stop = None, False
        session.config.tag_expression = make_tag_expression("")

    @property
    def is_stale(self) -> bool:
        """Whether the project must be loaded again. Code cannot be unloaded, so that takes a new process."""
        return self._ran_own_code or self._cache.is_stale or self._opened.have_changed()

    def project(self, progress: Callable[[int, int], None] | None = None) -> Project:
        return Project(self.settings, progress, self._cache)

    def dry_project(self) -> DryProject:
        return DryProject(self.settings, None, self._cache)

    def cursor(self, before: str, after: str = "") -> Cursor:
        language = found[1] if (found := _LANGUAGE_LINE.match(before + after)) else self._session.config.lang
        return cursor_between(before, after, i18n.languages.get(language, i18n.languages["en"]))

    def problems(self, name: str, text: str) -> list[Problem]:
        feature, found = self._session.read_feature(Path(name), lambda: text)
        scenarios = [] if found else feature.walk_scenarios()
        for scenario in scenarios:
            self._session.step_registry.add_missing_then(scenario)
        return found or [each for _, each in _step_problems(scenarios, self._session, self.dry_project())]

    def try_scenario(self, name: str, before: str, after: str, tell: ProgressCallback) -> Results:
        """Run the scenario or the whole outline under the cursor, or every scenario if `before` is empty."""
        feature, found = self._session.read_feature(Path(name), lambda: before + after)
        if found:
            raise CannotJudge("\n".join(f"Line {each.line}: {each.message}" for each in found))
        line = self.cursor(before, after).heading_line if before else 0
        session, progress = self._session, _Progress(tell)
        with closing(self.project(progress)) as project:
            feature = select_scenarios(feature, [FileLocation(name, line)])
            self._ran_own_code = self._runs_own_code(feature)
            session.run_unsaved(project, feature, Recorder(session, listener=progress))
            session.results.files = list(project.fingerprints.values())
        return session.results

    def _runs_own_code(self, feature: Any) -> bool:
        """Whether it runs the project's hooks or steps, which can change what the next run would see."""
        steps = (step for each in feature.walk_scenarios() if not each.should_skip for step in each.all_steps)
        return self._hooks.exists() or any(map(self._session.step_registry.may_run_own_code, steps))


class _Progress:
    """Passes a run's progress on to the editor, in place of the console and its progress bar."""

    def __init__(self, tell: ProgressCallback) -> None:
        self._tell, self._doing = tell, ""

    def __call__(self, done: int, total: int) -> None:
        self._tell(self._doing, done, total)

    def scenario(self, feature: FeatureResult, scenario: ScenarioResult) -> None:
        self._doing = scenario.name
        self(0, 0)

    def step(self, step: StepResult) -> None:
        self(0, 0)

    def waiver(self, scenario: ScenarioResult) -> None:
        pass
