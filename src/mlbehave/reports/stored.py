"""Opening the results of a run by this release or any earlier one."""

import re
from pathlib import Path
from typing import Any

from mlbehave.checks.evidence import Evidence
from mlbehave.reports.results import FORMAT, RESULTS_FILE, VERSION, Results
from mlbehave.sensitive import WITHHELD
from mlbehave.storage import read_json, typed


def read_results(path: str | Path = RESULTS_FILE) -> dict[str, Any]:
    """The results of a run by this release or any earlier one."""
    return read_json(path, FORMAT, VERSION, "the results of an mlbehave run")


def load_results(path: str | Path) -> Results:
    stored = read_results(path)
    results = typed(stored, Results, path)
    as_stored = (scenario for feature in stored.get("features", ()) for scenario in feature.get("scenarios", ()))
    for (_, scenario), old in zip(results.scenarios(), as_stored, strict=True):
        for step, old_step in zip(scenario.steps, old["steps"], strict=True):
            for evidence, old_evidence in zip(step.evidence, old_step.get("evidence", ()), strict=True):
                shown = scenario.shown_columns
                _note_redactions(evidence, _guessed(evidence) if shown is None else _quoted(old_evidence, shown))
    return results


def _quoted(stored: dict[str, Any], shown: list[str]) -> dict[str, str]:
    """Release 0.1.0 stored the pieces of text that give a column away, as `quotes`."""
    return {each["text"]: each["instead"] for each in stored.get("quotes", ()) if each["column"] not in shown}


def _guessed(evidence: Evidence) -> dict[str, str]:
    """Earlier runs stored nothing of the kind, so their sentences must tell."""
    found = (re.search(r"where (.*)(, it is | \(\S+ of )", text) for text in (evidence.summary, *evidence.notes))
    is_search = "slices" in evidence.measured
    texts = [each[1] for each in found if each and (is_search or each.string.startswith("Most often"))]
    for listing in evidence.listings:
        texts += [line[2].partition(", since ")[2] for line in listing.lines if listing.kind == "columns"]
        listing.column = "" if listing.kind in ("slices", "largest moves") else None
    return dict.fromkeys(filter(None, texts), WITHHELD)


def _note_redactions(evidence: Evidence, pieces: dict[str, str]) -> None:
    """Turn what to say for pieces of text into what to say for whole texts."""
    pattern = "|".join(map(re.escape, sorted(pieces, key=len, reverse=True)))

    def note(text: str) -> str:
        if pieces and (shown := re.sub(pattern, lambda found: pieces[found[0]], text)) != text:
            evidence.redactions[text] = shown
        return text

    evidence.reword(note)
