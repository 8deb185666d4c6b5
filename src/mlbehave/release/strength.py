"""The stored mutation scores of `mlbehave strength`. Each counts while the files behind it stay the same."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import Fingerprint
from mlbehave.reporting.results import Results, Strength
from mlbehave.storage import as_dataclass, read_json, write_json

FILE = Path("artifacts/strength.json")
FORMAT, VERSION = "mlbehave strength", 1


@dataclass
class ModelStrength:
    """One model's mutation score, and the files that it was measured with."""

    strength: Strength
    files: list[Fingerprint]


@dataclass
class StrengthFile:
    """The content of strength.json."""

    format: str = FORMAT
    version: int = VERSION
    models: dict[str, ModelStrength] = field(default_factory=dict)


def store(strengths: dict[str, Strength], files: list[Fingerprint], root: Path) -> None:
    """Store these models' scores, keeping those of other models."""
    stored = _read(root)
    stored.models |= {name: ModelStrength(each, files) for name, each in strengths.items()}
    write_json(stored, root / FILE)


def add_to_results(results: Results, root: Path) -> None:
    """Add to the results each stored score whose files are unchanged, and whose scenarios passed in this run."""
    used = {(each.role, each.name, each.version_key) for each in results.files}
    passed = {None, *(each.name for _, each in results.scenarios() if each.verdict == "passed")}
    with suppress(CannotJudge):  # `mlbehave strength` says what is wrong with it, and a run does not depend on it.
        results.strength = {
            name: each.strength
            for name, each in _read(root).models.items()
            if all((file.role, file.name, file.version_key) in used for file in each.files)
            and all(fault.noticed_by in passed for fault in each.strength.faults)
        }


def _read(root: Path) -> StrengthFile:
    path = root / FILE
    return (
        as_dataclass(read_json(path, FORMAT, VERSION, "a measured strength"), StrengthFile, path)
        if path.exists()
        else StrengthFile()
    )
