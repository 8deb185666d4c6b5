"""Recorded values: one file for each feature file. docs/results.md describes the format."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.storage import read_json, typed

FOLDER = Path("artifacts/recorded")
FORMAT, VERSION = "mlbehave recorded values", 1


@dataclass
class Records:
    """By scenario, and then by what was measured."""

    format: str = FORMAT
    version: int = VERSION
    scenarios: dict[str, dict[str, Any]] = field(default_factory=dict)


def file_of(feature: str) -> Path:
    """`feature` is a feature file's path from the project's root."""
    path = PurePosixPath(feature)
    if path.is_absolute() or ".." in path.parts:
        raise CannotJudge("A feature file outside the project can have no recorded values.")
    return FOLDER / path.with_suffix(".json")


def read_records(root: Path, feature: str) -> Records:
    path = root / file_of(feature)
    try:
        return typed(read_json(path, FORMAT, VERSION, "recorded values"), Records, path) if path.exists() else Records()
    except CannotJudge as error:
        raise CannotJudge(f"{error}".replace(str(path), file_of(feature).as_posix())) from error


@dataclass(eq=False)
class RecordedValues:
    """One scenario's part of a file. While `mlbehave record` runs, `taken` collects what its steps measure."""

    feature: str = "feature"
    scenario: str = ""
    taken: dict[str, Any] | None = None
    _asked: Counter[str] = field(default_factory=Counter)

    def afresh(self) -> "RecordedValues":
        """For one run of the scenario."""
        return RecordedValues(self.feature, self.scenario, self.taken)

    def key(self, subject: str) -> str:
        """A scenario may measure the same thing again, after another When."""
        self._asked[subject] += 1
        return subject if self._asked[subject] == 1 else f"{subject} ({self._asked[subject]})"

    def lacks(self, what: str) -> CannotJudge:
        return CannotJudge(
            f"There is no recorded value for {what} in the scenario {words.quoted(self.scenario)}. "
            "If it is right as it is now, run `mlbehave record` and commit what that writes."
        )
