"""Setting up a run in which steps take their values down, and do not compare them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from behave.model import Status

from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.language.catalogue import CATALOGUE
from mlbehave.runner.bridge import ledger_of, quoted_texts
from mlbehave.runner.session import NOTHING_RAN, Session, unused_redirects
from mlbehave.scenario.golden import Golden, golden_settings
from mlbehave.scenario.project import Project
from mlbehave.scenario.records import Ledger
from mlbehave.scenario.replay import recorded
from mlbehave.settings import GoldenSettings


class Recording:
    def __init__(self, only_golden: Sequence[str], is_whole: bool) -> None:
        """Unless `is_whole`, a golden set is recorded only if a chosen scenario names it."""
        self._only_golden, self._is_whole = only_golden, is_whole
        #: By feature file and line, for every scenario that may have a recorded value.
        self.ledgers: dict[str, dict[int, Ledger]] = {}
        self.golden_sets: dict[GoldenSettings, Golden] = {}
        self._if_nothing_ran = ["No scenario that was chosen has a recorded value or a golden set."]

    def prepare(self, project: Project, session: Session) -> None:
        for settings in self._chosen_golden_sets(project, session):
            try:
                self.golden_sets[settings] = recorded(project, settings)
            except CannotJudge as error:
                raise CannotJudge(f"The golden set {words.quoted(settings.name)}: {error}") from error
            self._if_nothing_ran = unused_redirects(project)
        session.followers.append(partial(self._prepare_feature, project))
        for feature in session.features:
            self._prepare_feature(project, feature)

    def _prepare_feature(self, project: Project, feature: Any) -> None:
        for scenario in (each for each in feature.walk_scenarios() if each.status in (Status.untested, Status.skipped)):
            if self._only_golden:
                scenario.mark_skipped()
                continue
            ledger = ledger_of(scenario, project)
            ledger.taken = {}
            of_its_file = self.ledgers.setdefault(project.shown(Path(scenario.filename)), {})
            if any(map(_may_record, scenario.all_steps)):
                of_its_file[scenario.line] = ledger
            else:
                scenario.mark_skipped()

    def _chosen_golden_sets(self, project: Project, session: Session) -> list[GoldenSettings]:
        if self._only_golden:
            return [golden_settings(project.settings, name) for name in self._only_golden]
        steps = (step for each in session.scenarios() if each.should_run(session.config) for step in each.all_steps)
        named = set(map(names.fold, quoted_texts(step for step in steps if "golden" in step.name.lower())))
        return [
            each for name, each in project.settings.golden_sets.items() if self._is_whole or names.fold(name) in named
        ]

    def explained(self, problems: list[str]) -> list[str]:
        return self._if_nothing_ran if problems == [NOTHING_RAN] else problems


def _may_record(step: Any) -> bool:
    """A project's own Then may run any other."""
    return step.step_type == "then" and (
        "recorded value" in " ".join(step.name.lower().split()) or not CATALOGUE.is_built_in("then", step.name)
    )
