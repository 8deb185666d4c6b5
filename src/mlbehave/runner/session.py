"""behave's runner, made to fail wherever it would have passed with nothing checked. It writes no file."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import behave.exception
import behave.runner
from behave.exception import ConfigError, InvalidFilenameError

from mlbehave import names, words
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.release.freshness import unread_files
from mlbehave.reports.results import Results
from mlbehave.runner.bridge import keep_project
from mlbehave.runner.features import misnamed_files, read_features
from mlbehave.runner.guard import GuardedRegistry, add_missing_then
from mlbehave.runner.recorder import Recorder
from mlbehave.runner.suite import SETTINGS_FILES, absent_paths, command_of, suite_patterns

if TYPE_CHECKING:
    from mlbehave.scenario.project import Project
    from mlbehave.scenario.setup import Setup

NOTHING_RAN = "No scenario ran, so nothing was checked. Look at the paths, tags and names that were given."


class Session(behave.runner.Runner):  # type: ignore[misc]
    formatters: list[Any]

    def __init__(self, config: Any, root: Path) -> None:
        super().__init__(config)
        self.step_registry = GuardedRegistry(behave.runner.the_step_registry)
        self.results, self.root = Results(command=command_of(config)), root
        #: For each Then, its model and rows with no filter. None unless someone wants them.
        self.setups: list[Setup] | None = None

    def note_setup(self, setup: Setup) -> None:
        if self.setups is not None:
            self.setups.append(setup.unfiltered())

    def first_not_to_pass(self, scenarios: list[Any]) -> Any:
        """Runs these again, and reports nothing."""
        chosen, self.formatters, self.config.stop = set(map(id, scenarios)), [], True
        features = list({id(each.feature): each.feature for each in scenarios}.values())
        for feature in features:
            feature.reset()
            for scenario in (each for each in feature.walk_scenarios() if id(each) not in chosen):
                scenario.mark_skipped()
        self.run_model(features)
        if self.aborted:
            raise KeyboardInterrupt
        return next((each for each in scenarios if each.status.has_failed()), None)

    def load_code(self) -> None:
        self.setup_paths()
        self.path_manager.add(str(self.root))
        self.context = behave.runner.Context(self)
        self.load_hooks()
        self.load_step_definitions()

    def read(self, project: Project) -> bool:
        """Loads the steps and the features. False if there are problems."""
        results, settings = self.results, project.settings
        results.seed, results.required_approvals = settings.seed, settings.required_approvals
        self.load_code()
        locations = [each for each in self.feature_locations() if not self.config.exclude(each)]
        features, found = read_features(locations, self.config.lang, self.step_registry.knows)
        results.problems += [*misnamed_files(self.config.paths), *found]
        self._take(project, features)
        return not results.problems

    def _take(self, project: Project, features: list[Any]) -> None:
        keep_project(self.context, project)
        self.features[:] = features
        for scenario in self.scenarios():
            add_missing_then(scenario)

    def try_out(self, project: Project, feature: Any, recorder: Callable[[], Recorder]) -> None:
        """With the code that is loaded already, and results of its own. The feature need not be on disk."""
        self.context, self.results = behave.runner.Context(self), Results()
        self._take(project, [feature])
        self.formatters = [recorder()]
        self.formatters[0].expect(feature, project.shown(Path(feature.filename)))
        self.results.problems += self._run_and_doubt()

    def perform(self, project: Project, recorder: Recorder) -> None:
        self.formatters.insert(0, recorder)
        own_code = sorted(Path(self.base_dir, self.config.steps_dir).glob("*.py"))
        for role, paths in ("settings", [self.root / name for name in SETTINGS_FILES]), ("steps", own_code):
            for path in filter(Path.exists, paths):
                project.fingerprint(role, project.shown(path), path)
        for feature in self.features:
            path = Path(feature.filename)
            project.fingerprint("feature", project.shown(path), path)
            recorder.expect(feature, project.shown(path))
        self.results.suite = suite_patterns(self.config, self.root)
        try:
            self.results.problems += self._run_and_doubt() or self._unused_settings(project)
        finally:
            self.results.files = list(project.fingerprints.values())
            unread = unread_files(self.results.suite, self.results.files, self.root)
            self.results.features_left_out = [path for path in unread if path.endswith(".feature")]
            self.results.features_left_out += absent_paths(self.config, self.root)

    def _run_and_doubt(self) -> list[str]:
        """What went wrong beside the scenarios."""
        behave_failed = self.run_model()
        verdicts = {scenario.verdict for _, scenario in self.results.scenarios()}
        if self.aborted and not self.hook_failures:
            return ["The run was interrupted."]
        if self.hook_failures or (behave_failed and verdicts.isdisjoint({"failed", "error"})):
            return ["A hook or a clean-up of the project's own failed."]
        return [NOTHING_RAN] if verdicts <= {"not run"} else []

    def _unused_settings(self, project: Project) -> list[str]:
        if any(scenario.verdict == "error" for _, scenario in self.results.scenarios()):
            return []
        return [*unused_redirects(project), *self._unknown_columns(project)]

    def _unknown_columns(self, project: Project) -> list[str]:
        """In a run of some scenarios, the column may be in data that only others use."""
        settings = project.settings
        held = [name for each in self.results.data.values() for name in each.columns] + list(settings.columns.values())
        return [
            str(names.unknown("For `show_columns`, no data has the column", name, held))
            for name in settings.show_columns
            if names.fold(name) not in map(names.fold, held) and names.mistyped(name, held)
        ]

    def scenarios(self) -> list[Any]:
        return [scenario for feature in self.features for scenario in feature.walk_scenarios()]

    def plainly(self, error: BaseException) -> str:
        if isinstance(error, KeyboardInterrupt):
            return "The run was interrupted."
        if isinstance(error, CannotJudge):
            return str(error)
        if isinstance(error, ConfigError):
            return f"{error}. A project needs .feature files in features/, and a steps/ folder beside it."
        if isinstance(error, behave.exception.FileNotFoundError | InvalidFilenameError):
            return f"There is no feature file or folder {error.args[0]}."
        if self.config.verbose:
            return "".join(traceback.format_exception(error))
        own = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not Path(frame.filename).is_absolute() and "<" not in frame.filename
        ]
        place = f"{own[-1].filename}:{own[-1].lineno}: " if own else ""
        return f"{place}The run stopped on {in_a_line(error)}\nRun behave with --verbose to see more."


def unused_redirects(project: Project) -> list[str]:
    return [
        f"-D points the {kind} {words.quoted(name)} at another file, but no scenario that ran uses it."
        for kind, name in project.settings.must_be_used
        if (kind, name) not in project.fingerprints
    ]
