"""Taking out of the results every value of a column that the scenario does not name."""

import copy
import re
from collections.abc import Collection

from mlbehave import words
from mlbehave.checks.evidence import WITHHELD, Evidence
from mlbehave.reports.results import Results, ScenarioResult

_FOREIGN = re.compile("‹.*›")
_VALUE = re.compile(r"""(?<!\w)'.*'|"[^"]*"|(?<![\w.,])(?<![Rr]ow )-?\d(?:[\w.,:/+-]*\w)?""")


def discreet(results: Results) -> Results:
    results = copy.deepcopy(results)
    columns = {name for each in results.data.values() for name in each.columns}
    columns |= {name for each in results.models.values() for name in each.inputs}
    results.problems = [_without_foreign_text(problem) for problem in results.problems]
    for fault in (fault for each in results.strength.values() for fault in each.faults):
        fault.title = re.sub(r"(rows where .*? is ).*", rf"\1{WITHHELD}", fault.title)
    for _, scenario in results.scenarios():
        for step in scenario.steps:
            for evidence in step.evidence:
                _withhold(evidence, scenario.shown_columns or ())
            if step.message and step.verdict == "error":
                step.message = _message(step.message, scenario, columns)
            elif step.message:
                step.message = _without_traceback(step.message)
    return results


def _withhold(evidence: Evidence, shown: Collection[str]) -> None:
    evidence.summary, evidence.example = (
        _FOREIGN.sub(WITHHELD, evidence.summary),
        evidence.example and _FOREIGN.sub(WITHHELD, evidence.example),
    )
    evidence.notes = [_FOREIGN.sub(WITHHELD, each) for each in evidence.notes]
    hidden = {quote.text: quote.instead for quote in evidence.quotes if quote.column not in shown}
    evidence.listings = [each for each in evidence.listings if each.column is None or each.column in shown]
    evidence.pictures = [each for each in evidence.pictures if each.column is None or each.column in shown]
    if not hidden:
        return
    pattern = re.compile("|".join(map(re.escape, sorted(hidden, key=len, reverse=True))))

    def without(text: str) -> str:
        return pattern.sub(lambda found: hidden[found[0]], text)

    evidence.summary, evidence.notes = without(evidence.summary), list(map(without, evidence.notes))
    evidence.example = evidence.example and without(evidence.example)
    for listing in evidence.listings:
        listing.lines = [list(map(without, line)) for line in listing.lines]


def _without_traceback(message: str) -> str:
    return message.partition("Traceback (most recent")[0].strip()


def _without_foreign_text(message: str) -> str:
    return _FOREIGN.sub(WITHHELD, _without_traceback(message))


def _message(message: str, scenario: ScenarioResult, columns: set[str]) -> str:
    """Our own messages name the column of any value that they quote."""
    if scenario.shown_columns is None:
        return "The message is in results.json, since it may quote the data."
    message, named = _without_foreign_text(message), {name for name in map(words.quoted, columns) if name in message}
    if named <= set(map(words.quoted, scenario.shown_columns)):
        return message
    typed = " ".join(step.text for step in scenario.steps)
    harmless = {*named, *re.findall(r'"[^"]+"', typed)}
    return _VALUE.sub(lambda found: found[0] if found[0] in harmless else WITHHELD, message)
