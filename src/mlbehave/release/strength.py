"""The strength that was last measured, which counts for as long as the files behind it stay the same."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import Fingerprint
from mlbehave.reporting.results import Results, Strength
from mlbehave.storage import read_json, typed, write_json

FILE = Path("artifacts/strength.json")
FORMAT, VERSION = "mlbehave strength", 1


@dataclass
class Measured:
    strength: Strength
    files: list[Fingerprint]


@dataclass
class Stored:
    format: str = FORMAT
    version: int = VERSION
    models: dict[str, Measured] = field(default_factory=dict)


def _read(root: Path) -> Stored:
    path = root / FILE
    return typed(read_json(path, FORMAT, VERSION, "a measured strength"), Stored, path) if path.exists() else Stored()


def keep(strengths: dict[str, Strength], files: list[Fingerprint], root: Path) -> None:
    """Beside those of other models."""
    stored = _read(root)
    stored.models |= {name: Measured(each, files) for name, each in strengths.items()}
    write_json(stored, root / FILE)


def attach(results: Results, root: Path) -> None:
    """Only where the scenarios that noticed the faults were part of this run."""
    used = {(each.role, each.name, each.mark) for each in results.files}
    passed = {None, *(each.name for _, each in results.scenarios() if each.verdict == "passed")}
    with suppress(CannotJudge):  # `mlbehave strength` says what is wrong with it, and a run does not depend on it.
        results.strength = {
            name: each.strength
            for name, each in _read(root).models.items()
            if all((file.role, file.name, file.mark) in used for file in each.files)
            and all(fault.noticed_by in passed for fault in each.strength.faults)
        }
