"""A project held open, to check and try text that is not saved yet. It writes no file."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from behave import i18n
from behave.model_type import FileLocation
from behave.tag_expression import make_tag_expression

from mlbehave.advice.vetting import DryProject
from mlbehave.errors import CannotJudge
from mlbehave.fixes import Problem
from mlbehave.language.cursor import Cursor, cursor_between
from mlbehave.reports.results import FeatureResult, Results, ScenarioResult, StepResult
from mlbehave.runner.checking import problems_of
from mlbehave.runner.configuration import SETTINGS_FILES, SHARED_FILES
from mlbehave.runner.features import selected
from mlbehave.runner.in_process import layout_of, loaded_session
from mlbehave.runner.recorder import Recorder
from mlbehave.runner.session import Session
from mlbehave.runner.surroundings import Surroundings
from mlbehave.runner.userdata import settings_with
from mlbehave.scenario.project import Project
from mlbehave.scenario.shelf import Shelf
from mlbehave.settings import Settings

_LANGUAGE_LINE = re.compile(r"(?i)\s*#\s*language:\s*(\S+)")
#: Takes what is being done, and how many of how many rows it has scored.
Tell = Callable[[str, int, int], None]


@contextmanager
def workbench(root: Path, defines: dict[str, str]) -> Iterator["Workbench"]:
    shelf, opened = Shelf(), Surroundings(root)
    for name in (*SETTINGS_FILES, *SHARED_FILES):
        shelf.watch(root / name)
    with opened.watching(), loaded_session(root) as session:
        yield Workbench(settings_with(root, session.config.userdata, defines), session, shelf, opened)


class Workbench:
    def __init__(self, settings: Settings, session: Session, shelf: Shelf, opened: Surroundings) -> None:
        self.settings, self.layout = settings, layout_of(session)
        self._session, self._shelf, self._opened = session, shelf, opened
        self._hooks, self._is_used_up = Path(session.base_dir, session.config.environment_file).absolute(), False
        for path in self.layout.steps, self._hooks:
            shelf.watch(path)
        # What is under the cursor runs, whatever the settings would pass over.
        session.config.name, session.config.stop = None, False
        session.config.tag_expression = make_tag_expression("")

    @property
    def is_stale(self) -> bool:
        """Code cannot be unloaded, so a stale one must give way to a new process."""
        return self._is_used_up or self._shelf.is_stale or self._opened.have_changed()

    def project(self, progress: Callable[[int, int], None] | None = None) -> Project:
        return Project(self.settings, progress, self._shelf)

    def dry_project(self) -> DryProject:
        return DryProject(self.settings, None, self._shelf)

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
