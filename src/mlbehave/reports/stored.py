"""Opening the results of a run by this release or any earlier one."""

import re
from pathlib import Path
from typing import Any

from mlbehave.checks.evidence import WITHHELD, Evidence, Quote
from mlbehave.reports.results import FORMAT, RESULTS_FILE, VERSION, Results
from mlbehave.storage import read_json, typed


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
