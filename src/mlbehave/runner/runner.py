"""A run from the command line, with its console and the files that it leaves."""

import os
import sys
import time
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from behave.formatter._registry import make_formatters
from behave.reporter.summary import AbstractSummaryReporter

from mlbehave import words
from mlbehave.reports.console import Console
from mlbehave.reports.failing_rows import remove_earlier_files, write_failing_rows
from mlbehave.reports.junit import write_problems
from mlbehave.reports.progress import ProgressBar
from mlbehave.reports.results import RESULTS_FILE
from mlbehave.runner.bridge import quoted_texts
from mlbehave.runner.opened_files import OpenedFiles
from mlbehave.runner.outputs import Outputs
from mlbehave.runner.recorder import Recorder
from mlbehave.runner.session import NOTHING_RAN, Session
from mlbehave.runner.startup import import_libraries
from mlbehave.settings import Settings, load_settings, project_root


class Runner(Session):
    def __init__(self, config: Any) -> None:
        super().__init__(config, project_root(Path()))
        self._progress = ProgressBar(sys.stderr)
        # behave puts its own default object here when no format is asked for, so `-f pretty` is still obeyed.
        self._owns_console = config.format[0] is config.default_format == "pretty" and not config.outputs[0].name
        self._console = Console(sys.stdout, config.has_colored_mode() and not os.environ.get("NO_COLOR"))

    def run(self) -> bool:
        """True if the run failed."""
        started, results = time.monotonic(), self.results
        outputs, opened = Outputs(results, self.root), OpenedFiles(self.root)
        try:
            if not self.config.dry_run:
                outputs.begin()
            import_libraries()
            with self.path_manager, opened.watching():
                self._run_features()
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            results.problems.append(self.plainly(error))
        if self.config.dry_run:
            self._console.problems(results.problems)
            return bool(results.problems)
        others = opened.fingerprints(results.files) if results.suite else ()
        results.files += [each for each in others if each.path not in results.features_left_out]
        try:
            remarks = [f"The evidence is in {RESULTS_FILE.as_posix()}.", *outputs.finish()]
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

    def _run_features(self) -> None:
        from mlbehave.scenario.project import Project

        project = Project(load_settings(self.root, self.config.userdata), self._progress)
        if not self.read(project):
            return
        if self._owns_console:
            reporters = self.config.reporters
            reporters[:] = [each for each in reporters if not isinstance(each, AbstractSummaryReporter)]
        else:
            self.formatters = make_formatters(self.config, self.config.outputs)
        if self.config.dry_run:
            self.results.problems += self._rehearse()
            return
        remove_earlier_files(self.root, self._files_in_use(project.settings))
        keep_rows = partial(write_failing_rows, root=self.root, copies=Counter())
        recorder = Recorder(self, keep_rows, self._console if self._owns_console else None, self._progress)
        with closing(project):
            self.perform(project, recorder)

    def _rehearse(self) -> list[str]:
        self.run_model()
        scenarios = [each for each in self.scenarios() if each.should_run(self.config)]
        if self.config.steps_catalog:
            return []
        steps = {(step.filename, step.line, step.name): step for each in scenarios for step in each.all_steps}
        found = {str(step.location): self.step_registry.problem(step) for step in steps.values()}
        problems = [f"{location}: {problem}" for location, problem in found.items() if problem]
        if self._owns_console and scenarios and not problems:
            print(f"Read {words.count(len(scenarios), 'scenario')} and knew every sentence. Nothing was run.")
        return problems if scenarios else [NOTHING_RAN]

    def _files_in_use(self, settings: Settings) -> set[str]:
        texts = quoted_texts(step for scenario in self.scenarios() for step in scenario.all_steps)
        return {Path(path).name for path in (*texts, *(str(each.path) for each in settings.data.values()))}
