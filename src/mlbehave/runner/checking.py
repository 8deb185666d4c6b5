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
from mlbehave.lint import DryProject, Vetting
from mlbehave.project.project import Project, ResourceCache
from mlbehave.reporting.results import FeatureResult, Results, ScenarioResult, StepResult
from mlbehave.runner.bridge import quoted_texts, table_of
from mlbehave.runner.configuration import SETTINGS_FILES, SHARED_FILES, project_settings, settings_with
from mlbehave.runner.features import selected
from mlbehave.runner.in_process import layout_of, loaded_session, session_in_process
from mlbehave.runner.opened_files import Surroundings
from mlbehave.runner.recorder import Recorder
from mlbehave.runner.session import NOTHING_RAN, Session
from mlbehave.settings import SETTINGS_FILE, Settings
from mlbehave.settings.loading import RUNNER


def checked(root: Path, paths: list[Path], defines: dict[str, str]) -> tuple[list[str], int]:
    """The problems, and how many scenarios were read. With broken settings, the sentences are still checked."""
    problems, project = [], None
    try:
        project = DryProject(project_settings(root, defines))
    except CannotJudge as error:
        problems += str(error).splitlines()
    with session_in_process(root, paths, []) as session:
        try:
            session.read(project or DryProject(Settings(root)))
            found = problems_of(session.scenarios(), session, project)
            problems += [*session.results.problems, *(problem.at(file) for file, problem in found)]
            if session.results.problems:
                problems[-1] += "\nA file whose Gherkin cannot be read is not checked any further until that is mended."
            if not (problems or session.scenarios()):
                problems.append(NOTHING_RAN.replace("ran, so nothing was", "was found, so nothing would be"))
            if "mlbehave" not in str(session.config.runner):
                problems.append(f'{SETTINGS_FILE}:1: Under [tool.behave], set runner = "{RUNNER}".')
        except (Exception, SystemExit) as error:
            problems.append(session.plainly(error))
        return problems, len(session.scenarios())


def problems_of(scenarios: list[Any], session: Session, project: DryProject | None) -> list[tuple[str, Problem]]:
    """Each with its file, in the order of the lines."""
    found = {
        (Path(each.filename).as_posix(), problem)
        for each in scenarios
        for problem in _of_scenario(each, session, project)
    }
    return sorted(found, key=lambda each: (each[0], each[1].line, each[1].message))


def _of_scenario(scenario: Any, session: Session, project: DryProject | None) -> Iterator[Problem]:
    if session.step_registry.is_ordinary(scenario):
        return
    steps = list(scenario.all_steps)
    vetting = Vetting(project, quoted_texts(steps))
    for step in steps:
        if error := session.step_registry.problem(step, scenario):
            yield Problem.of(step.line, error)
        yield from vetting.step(step.line, step.step_type, step.name, table_of(step.table))


_LANGUAGE_LINE = re.compile(r"(?i)\s*#\s*language:\s*(\S+)")
#: Takes what is being done, and how many of how many rows it has scored.
Tell = Callable[[str, int, int], None]


@contextmanager
def workbench(root: Path, defines: dict[str, str]) -> Iterator["Workbench"]:
    cache, opened = ResourceCache(), Surroundings(root)
    for name in (*SETTINGS_FILES, *SHARED_FILES):
        cache.watch(root / name)
    with opened.watching(), loaded_session(root) as session:
        yield Workbench(settings_with(root, session.config.userdata, defines), session, cache, opened)


class Workbench:
    def __init__(self, settings: Settings, session: Session, cache: ResourceCache, opened: Surroundings) -> None:
        self.settings, self.layout = settings, layout_of(session)
        self._session, self._cache, self._opened = session, cache, opened
        self._hooks, self._is_used_up = Path(session.base_dir, session.config.environment_file).absolute(), False
        for path in self.layout.steps, self._hooks:
            cache.watch(path)
        # What is under the cursor runs, whatever the settings would pass over.
        session.config.name, session.config.stop = None, False
        session.config.tag_expression = make_tag_expression("")

    @property
    def is_stale(self) -> bool:
        """Code cannot be unloaded, so a stale one must give way to a new process."""
        return self._is_used_up or self._cache.is_stale or self._opened.have_changed()

    def project(self, progress: Callable[[int, int], None] | None = None) -> Project:
        return Project(self.settings, progress, self._cache)

    def dry_project(self) -> DryProject:
        return DryProject(self.settings, None, self._cache)

    def cursor(self, before: str, after: str = "") -> Cursor:
        language = found[1] if (found := _LANGUAGE_LINE.match(before + after)) else self._session.config.lang
        return cursor_between(before, after, i18n.languages.get(language, i18n.languages["en"]))

    def problems(self, name: str, text: str) -> list[Problem]:
        feature, found = self._read(name, text)
        scenarios = [] if found else feature.walk_scenarios()
        for scenario in scenarios:
            self._session.step_registry.add_missing_then(scenario)
        return found or [each for _, each in problems_of(scenarios, self._session, self.dry_project())]

    def tried(self, name: str, before: str, after: str, tell: Tell) -> Results:
        """The scenario under the cursor, and of an outline every row. With no text `before`, all of them."""
        feature, found = self._read(name, before + after)
        if found:
            raise CannotJudge("\n".join(f"Line {each.line}: {each.message}" for each in found))
        line = self.cursor(before, after).heading_line if before else 0
        session, progress = self._session, _Progress(tell)
        with closing(self.project(progress)) as project:
            feature = selected(feature, [FileLocation(name, line)])
            self._is_used_up = self._may_leave_traces(feature)
            session.try_out(project, feature, lambda: Recorder(session, lambda *_: None, progress, progress))
            session.results.files = list(project.fingerprints.values())
        return session.results

    def _may_leave_traces(self, feature: Any) -> bool:
        """A project's hooks and steps can change anything, the model included, and the next try must not see that."""
        steps = (step for each in feature.walk_scenarios() if not each.should_skip for step in each.all_steps)
        return self._hooks.exists() or any(map(self._session.step_registry.may_run_own_code, steps))

    def _read(self, name: str, text: str) -> tuple[Any, list[Problem]]:
        return self._session.read_feature(Path(name), lambda: text)


class _Progress:
    """Stands in for both the console and its bar."""

    def __init__(self, tell: Tell) -> None:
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

    def clear(self) -> None:
        pass
