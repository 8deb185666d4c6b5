"""Setting up a run in which steps take their values down, and do not compare them."""

from pathlib import Path
from typing import Any

from mlbehave.language.catalogue import CATALOGUE
from mlbehave.runner.bridge import ledger_of
from mlbehave.runner.session import NOTHING_RAN
from mlbehave.scenario.project import Project
from mlbehave.scenario.records import Ledger


class Recording:
    def __init__(self) -> None:
        #: By feature file and line, for every scenario that may have a recorded value.
        self.ledgers: dict[str, dict[int, Ledger]] = {}

    def prepare(self, project: Project, scenarios: list[Any]) -> None:
        for scenario in scenarios:
            ledger = ledger_of(scenario, project)
            ledger.taken = {}
            of_its_file = self.ledgers.setdefault(project.shown(Path(scenario.filename)), {})
            if any(map(_may_record, scenario.all_steps)):
                of_its_file[scenario.line] = ledger
            else:
                scenario.mark_skipped()

    def explained(self, problems: list[str]) -> list[str]:
        return [
            "No scenario that was chosen has a recorded value." if each == NOTHING_RAN else each for each in problems
        ]


def _may_record(step: Any) -> bool:
    """A project's own Then may run any other."""
    return step.step_type == "then" and (
        "recorded" in step.name.lower() or not CATALOGUE.is_built_in("then", step.name)
    )
