"""The results as the card may show them: without the values of any column that a scenario does not name."""

import copy
import re
from collections.abc import Callable, Collection

from mlbehave import words
from mlbehave.checks.evidence import Evidence
from mlbehave.reports.results import Results
from mlbehave.sensitive import WITHHELD

#: The marks that `errors.in_a_line` puts around another library's words.
_FOREIGN = re.compile("‹.*›")
#: What tells two columns of one name apart.
_COPY_NUMBER = re.compile(r" \(\d+\)$")
_NOT_RECORDED = "The message is in results.json, since it may quote the data."


def redacted(results: Results) -> Results:
    """A copy of the results, in which each text is replaced by the form that the run recorded for the card."""
    results = copy.deepcopy(results)
    doubtful = _doubtful_columns(results)
    as_quoted = [words.quoted(name) for name in doubtful]

    def public(text: str) -> str:
        text = _FOREIGN.sub(WITHHELD, text.partition("Traceback (most recent")[0].strip())
        for name in as_quoted:
            text = text.replace(name, WITHHELD)
        return WITHHELD if text in doubtful else text

    results.problems = list(map(public, results.problems))
    for facts in results.models.values():
        facts.inputs = [name for name in facts.inputs if name not in doubtful]
    for fault in (fault for each in results.strength.values() for fault in each.faults):
        fault.title = public(fault.redacted_title or _without_a_group(fault.title))
    for _, scenario in results.scenarios():
        for step in scenario.steps:
            if step.message:
                as_stored = _NOT_RECORDED if step.verdict == "error" else step.message
                step.message = public(step.redacted_message or as_stored)
            for evidence in step.evidence:
                _redact(evidence, scenario.shown_columns or (), public)
                evidence.covers = {
                    kind: [name for name in columns if name not in doubtful]
                    for kind, columns in evidence.covers.items()
                }
    return results


def _doubtful_columns(results: Results) -> set[str]:
    """Column names that may be a row of data: nothing in their file tells, and no step or model asked for one."""
    asked = {name for _, scenario in results.scenarios() for name in scenario.shown_columns or ()}
    asked |= {name for each in results.models.values() if not each.gets_every_column for name in each.inputs}
    unsure = (each.columns for each in results.data.values() if each.may_lack_header)
    found = {name for columns in unsure if asked.isdisjoint(columns) for name in columns}
    return found | {_COPY_NUMBER.sub("", name) for name in found}


def _redact(evidence: Evidence, shown: Collection[str], public: Callable[[str], str]) -> None:
    evidence.listings = [each for each in evidence.listings if each.column is None or each.column in shown]
    evidence.pictures = [each for each in evidence.pictures if each.column is None or each.column in shown]
    evidence.reword(lambda text: public(evidence.redactions.get(text, text)))


def _without_a_group(title: str) -> str:
    """For a planted fault that was stored with no redacted title."""
    return re.sub(r"(rows where .*? is ).*", rf"\1{WITHHELD}", title)
