"""behave's runner, made to fail wherever it would have passed with nothing checked."""

from __future__ import annotations

import os
import sys
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

import behave.exception
import behave.runner
from behave.exception import ConfigError, InvalidFilenameError
from behave.formatter._registry import make_formatters
from behave.reporter.summary import AbstractSummaryReporter

from mlbehave import names, words
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.release.freshness import unread_files
from mlbehave.reports.console import Console
from mlbehave.reports.failing_rows import remove_earlier_files
from mlbehave.reports.junit import write_problems
from mlbehave.reports.progress import ProgressBar
from mlbehave.reports.results import Results
from mlbehave.runner.bridge import keep_project, quoted_texts
from mlbehave.runner.features import misnamed_files, read_features
from mlbehave.runner.guard import GuardedRegistry, add_missing_then
from mlbehave.runner.opened_files import OpenedFiles
from mlbehave.runner.outputs import Outputs
from mlbehave.runner.recorder import Recorder
from mlbehave.runner.startup import import_libraries
from mlbehave.runner.suite import SETTINGS_FILES, absent_paths, command_of, suite_patterns
from mlbehave.settings import load_settings, project_root

if TYPE_CHECKING:
    from mlbehave.scenario.project import Project

_NOTHING_RAN = "No scenario ran, so nothing was checked. Look at the paths, --tags and --name that were given."


class Runner(behave.runner.Runner):  # type: ignore[misc]
    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.step_registry = GuardedRegistry(behave.runner.the_step_registry)
        self._results = Results(command=command_of(config))
        self._root = project_root(Path())
        self._opened = OpenedFiles(self._root)
        self._project: Project | None = None
        self._progress = ProgressBar(sys.stderr)
        # behave puts its own default object here when no format is asked for, so `-f pretty` is still obeyed.
        self._owns_console = config.format[0] is config.default_format == "pretty" and not config.outputs[0].name
        self._console = Console(sys.stdout, config.has_colored_mode() and not os.environ.get("NO_COLOR"))

    def run(self) -> bool:
        """True if the run failed."""
        started, results = time.monotonic(), self._results
        outputs = Outputs(results, self._root)
        try:
            if not self.config.dry_run:
                outputs.begin()
            import_libraries()
            with self.path_manager, self._opened.watching():
                self._run_features()
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            results.problems.append(self._plainly(error))
        if self.config.dry_run:
            self._console.problems(results.problems)
            return bool(results.problems)
        self._note_files()
        try:
            remarks = outputs.finish()
            if self.config.junit:
                write_problems(results.problems, Path(self.config.junit_directory))
        except OSError as error:
            unwritten = f"The results cannot be written to {error.filename}: {error.strerror}."
            self._console.problems([*results.problems, unwritten])
            return True
        self._console.problems(results.problems)
        if self._owns_console and self.config.summary:
            self._console.summary(results, time.monotonic() - started, remarks)
        return results.verdict != "passed"

    def _note_files(self) -> None:
        results = self._results
        if self._project and results.suite:
            known = list(self._project.fingerprints.values())
            results.files = [*known, *self._opened.fingerprints(known)]
            unread = unread_files(results.suite, known, self._root)
            results.features_left_out = [path for path in unread if path.endswith(".feature")]
            results.features_left_out += absent_paths(self.config, self._root)
            results.files = [each for each in results.files if each.path not in results.features_left_out]

    def _run_features(self) -> None:
        from mlbehave.scenario.project import Project

        problems = self._results.problems
        self._project = project = Project(load_settings(self._root, self.config.userdata), self._progress)
        self._results.seed, self._results.required_approvals = (
            project.settings.seed,
            project.settings.required_approvals,
        )
        self.setup_paths()
        self.path_manager.add(str(self._root))
        self.context = behave.runner.Context(self)
        keep_project(self.context, project)
        self.load_hooks()
        self.load_step_definitions()
        locations = [each for each in self.feature_locations() if not self.config.exclude(each)]
        features, found = read_features(locations, self.config.lang, self.step_registry.knows)
        problems += [*misnamed_files(self.config.paths), *found]
        if problems:
            return
        self.features.extend(features)
        for scenario in self._scenarios():
            add_missing_then(scenario)
        if self._owns_console:
            self.config.reporters[:] = [
                each for each in self.config.reporters if not isinstance(each, AbstractSummaryReporter)
            ]
        else:
            self.formatters = make_formatters(self.config, self.config.outputs)
        problems += self._rehearse() if self.config.dry_run else self._perform(project)

    def _rehearse(self) -> list[str]:
        self.run_model()
        scenarios = [each for each in self._scenarios() if each.should_run(self.config)]
        if self.config.steps_catalog:
            return []
        steps = {(step.filename, step.line, step.name): step for each in scenarios for step in each.all_steps}
        found = {str(step.location): self.step_registry.problem(step) for step in steps.values()}
        problems = [f"{location}: {problem}" for location, problem in found.items() if problem]
        if self._owns_console and scenarios and not problems:
            print(f"Read {words.count(len(scenarios), 'scenario')} and knew every sentence. Nothing was run.")
        return problems if scenarios else [_NOTHING_RAN]

    def _perform(self, project: Project) -> list[str]:
        recorder = Recorder(
            self, self._results, self._root, self._console if self._owns_console else None, self._progress
        )
        self.formatters.insert(0, recorder)
        own_code = sorted(Path(self.base_dir, self.config.steps_dir).glob("*.py"))
        for role, path in [
            *(("settings", self._root / name) for name in SETTINGS_FILES),
            *(("steps", path) for path in own_code),
        ]:
            if path.exists():
                project.fingerprint(role, project.shown(path), path)
        for feature in self.features:
            path = Path(feature.filename)
            project.fingerprint("feature", project.shown(path), path)
            recorder.expect(feature, project.shown(path))
        self._results.suite = suite_patterns(self.config, self._root)
        remove_earlier_files(self._root, self._files_in_use(project))
        behave_failed = self.run_model()
        verdicts = {scenario.verdict for _, scenario in self._results.scenarios()}
        if self.aborted:
            return ["The run was interrupted."]
        if self.hook_failures or (behave_failed and verdicts.isdisjoint({"failed", "error"})):
            return ["A hook or a clean-up of the project's own failed."]
        if verdicts <= {"not run"}:
            return [_NOTHING_RAN]
        return [] if "error" in verdicts else [*self._unused_redirects(project), *self._unknown_columns(project)]

    def _unknown_columns(self, project: Project) -> list[str]:
        """In a run of some scenarios, the column may be in data that only others use."""
        results, settings = self._results, project.settings
        held = [name for each in results.data.values() for name in each.columns] + list(settings.columns.values())
        return [
            str(names.unknown("For `show_columns`, no data has the column", name, held))
            for name in settings.show_columns
            if names.fold(name) not in map(names.fold, held) and names.mistyped(name, held)
        ]

    def _unused_redirects(self, project: Project) -> list[str]:
        return [
            f"-D points the {kind} {words.quoted(name)} at another file, but no scenario that ran uses it."
            for kind, name in project.settings.redirected
            if (kind, name) not in project.fingerprints
        ]

    def _files_in_use(self, project: Project) -> set[str]:
        texts = quoted_texts(step for scenario in self._scenarios() for step in scenario.all_steps)
        return {Path(path).name for path in (*texts, *(str(each.path) for each in project.settings.data.values()))}

    def _scenarios(self) -> list[Any]:
        return [scenario for feature in self.features for scenario in feature.walk_scenarios()]

    def _plainly(self, error: BaseException) -> str:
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
