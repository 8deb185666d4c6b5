"""Evidence as lines of plain text, for the console and for JUnit."""

from mlbehave import words
from mlbehave.checks.evidence import Evidence, Listing
from mlbehave.reports.results import ScenarioResult, StepResult

LINES_OF_A_LISTING = 12


def step_lines(step: StepResult) -> list[str]:
    lines = [line for evidence in step.evidence for line in evidence_lines(evidence)]
    return [*lines, *(step.message or "").splitlines(), *rows_line(step)]


def rows_line(step: StepResult) -> list[str]:
    if not step.failing_rows_file:
        return []
    rows = [each for evidence in step.evidence for each in evidence.listings if each.kind == "worst rows"][-1:]
    counts = (
        f"{'The' if 'worst' in each.noun else 'All'} {len(each.lines) + each.more:,} {each.noun}"
        for each in rows
        if len(each.lines) > 1
    )
    return [f"{next(counts, 'In a file')}: {step.failing_rows_file}"]


def waiver_lines(scenario: ScenarioResult) -> list[str]:
    if scenario.waiver is None or scenario.verdict == "not run":
        return []
    until = scenario.waiver.until
    said = {
        "accepted": f"This failure is accepted until {until}. After that day it stops the run.",
        "failed": f"This failure was accepted only until {until}.",
        "error": "A waiver covers a failure, never an error.",
        "passed": f"It passes, so the tag @accepted-until-{until} can go.",
    }
    return [said[scenario.standing]]


def evidence_lines(evidence: Evidence) -> list[str]:
    """A pass is kept short: it lists only values, which are the measurement itself."""
    lines = [evidence.summary, *evidence.notes, *left_out_line(evidence), *shown_example(evidence)]
    for listing in evidence.listings:
        if listing.kind == "values" or not evidence.holds:
            lines += [f"  {line}" for line in _listing_lines(listing)]
    return [words.printable(line) for line in lines]


def left_out_line(evidence: Evidence) -> list[str]:
    reasons = [f"{words.count(count, 'row')} {reason}" for reason, count in evidence.rows_left_out.items()]
    return [f"Left out: {', '.join(reasons)}."] if reasons else []


def shown_example(evidence: Evidence) -> list[str]:
    has_rows = any(listing.kind == "worst rows" for listing in evidence.listings)
    return [f"For example, {evidence.example}"] if evidence.example and not has_rows else []


def _listing_lines(listing: Listing) -> list[str]:
    lines = aligned([listing.headings, *listing.lines[:LINES_OF_A_LISTING]], "   ")
    more = listing.more + len(listing.lines[LINES_OF_A_LISTING:])
    return [*lines, f"and {more:,} more"] if more and listing.kind != "worst rows" else lines


def aligned(rows: list[list[str]], between: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [between.join(map(str.ljust, row, widths)).rstrip() for row in rows]
