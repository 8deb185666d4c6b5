"""Versioned JSON files: results.json and its kin."""

import json
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from mlbehave.checks.evidence import WITHHELD, Evidence, Quote
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.reports.atomic import replacing
from mlbehave.reports.results import FORMAT, RESULTS_FILE, VERSION, Results

T = TypeVar("T")


def write_json(record: object, path: Path) -> None:
    """A number that is not finite becomes null."""
    with replacing(path) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(record, enc_hook=_plain), indent=1) + b"\n")


def _plain(value: Any) -> Any:
    """A project's own evidence may hold NumPy's numbers, or anything else."""
    return value.item() if getattr(value, "ndim", None) == 0 else str(value)


def read_json(path: str | Path, format: str, version: int, content: str) -> dict[str, Any]:
    """`content` says in words what the file should hold."""
    try:
        record = json.loads(Path(path).read_bytes())  # Also as a shell may have saved it, with a BOM or in UTF-16.
    except OSError as error:
        raise CannotJudge(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise CannotJudge(f"{path} cannot be read. {in_a_line(error)}") from error
    if not isinstance(record, dict) or record.get("format") != format:
        raise CannotJudge(f"{path} does not hold {content}.")
    if record.get("version") != version:
        raise CannotJudge(f"{path} is in version {record.get('version')} of the format. Upgrade mlbehave to read it.")
    return record


def typed(record: dict[str, Any], kind: type[T], path: str | Path) -> T:
    try:
        return msgspec.convert(record, kind, strict=False)
    except msgspec.ValidationError as error:
        raise CannotJudge(f"{path} is damaged. {error}.") from error


def read_results(path: str | Path = RESULTS_FILE) -> dict[str, Any]:
    """The results of a run by this release or any earlier one."""
    return read_json(path, FORMAT, VERSION, "the results of an mlbehave run")


def load_results(path: str | Path) -> Results:
    results = typed(read_results(path), Results, path)
    for _, scenario in results.scenarios():
        for step in scenario.steps if scenario.shown_columns is None else ():
            for evidence in step.evidence:
                _mark_quotes(evidence)
    return results


def _mark_quotes(evidence: Evidence) -> None:
    """Where a run did not record which words quote the data, its sentences tell."""
    found = (re.search(r"where (.*)(, it is | \(\S+ of )", text) for text in (evidence.summary, *evidence.notes))
    is_search = "slices" in evidence.measured
    texts = [each[1] for each in found if each and (is_search or each.string.startswith("Most often"))]
    for listing in evidence.listings:
        texts += [line[2].partition(", since ")[2] for line in listing.lines if listing.kind == "columns"]
        listing.column = "" if listing.kind in ("slices", "largest moves") else None
    evidence.quotes = [Quote("", text, WITHHELD) for text in texts if text]
