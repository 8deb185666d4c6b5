"""Judging `no slice of at least N rows should have a METRIC below ...`."""

from dataclasses import replace

from mlbehave import words
from mlbehave.changes.rows import ChangedRows
from mlbehave.checks.evidence import Evidence, Listing
from mlbehave.checks.metric_evidence import add_mistakes
from mlbehave.checks.metric_verdicts import check_bounds, shown
from mlbehave.checks.slices import Search
from mlbehave.errors import CannotJudge
from mlbehave.language.terms import Condition, MetricName, Scope
from mlbehave.rules.inspecting import readable_columns
from mlbehave.rules.measured import measure
from mlbehave.scenario.setup import Setup

USUAL_CONFIDENCE = 0.95


def judge_slices(
    setup: Setup,
    change: ChangedRows | None,
    name: MetricName,
    bad: Condition,
    least_rows: int,
    among: tuple[str, ...],
    scope: Scope,
) -> Evidence:
    if scope.groups:
        raise CannotJudge("The search makes its own groups. Leave out `in every`, or add a filter.")
    measured = measure(setup, change, name, scope)
    found, setup, confidence = measured.found, measured.request.setup, scope.confidence or USUAL_CONFIDENCE
    check_bounds(found.metric, bad)
    metric, bound = found.metric, float(bad.values[0])
    if metric.definition.is_total:
        raise CannotJudge(f"The {metric.title} grows with the size of a slice. Search for a rate or an average.")
    if bound == metric.definition.range[bad.test == "above"]:
        raise CannotJudge(f"The {metric.title} is never {bad}, so this rule could never fail.")
    overall = found.values[0]
    own = [setup.column(str(name.subject.name))] if name.subject and name.subject.kind == "column" else []
    suspects, notes = readable_columns(setup, measured.request.rows, among, without=own)
    search = Search(found, bound, -1 if bad.test == "below" else 1, least_rows)
    findings = search.run(suspects, confidence)
    if not findings:
        raise CannotJudge(
            f"No slice has {words.count(least_rows, 'row')} and a defined {metric.title}, so none can be checked."
        )
    worst, sure = findings[0], f"{words.exact(100 * confidence)}% confidence"
    size = words.count(int(worst.rows.sum()), "row")
    where = f"{worst.slice}, it is {shown(metric, worst.value, bound)} on {size}"
    summary = f"The {metric.title} is {bad} in a slice, with {sure}: where {where}."
    if not worst.is_confirmed:
        summary = f"In none of {words.count(search.tried, 'slice')} is the {metric.title} {bad} with {sure}."
        is_beyond = (worst.value < bound) == (bad.test == "below") and worst.value != bound
        notes.insert(0, f"In the weakest found, where {where}.{' Too few rows bear that out to be sure.' * is_beyond}")
    evidence = Evidence(
        holds=not worst.is_confirmed,
        summary=summary,
        measured={
            "value": worst.value,
            "overall": float(overall),
            "rows": int(worst.rows.sum()),
            "slices": search.tried,
        },
        rows_counted=int(found.sizes.sum()),
        notes=[f"Over all the rows it is {shown(metric, overall, bound)}.", *notes],
        quotes=[quote for each in findings for quote in each.slice.quotes()],
    )
    if worst.is_confirmed:
        confirmed = [each for each in findings if each.is_confirmed]
        lines = [[str(each.slice), f"{each.rows.sum():,}", shown(metric, each.value, bound)] for each in confirmed]
        evidence.listings.append(Listing("slices", ["where", "rows", metric.title], lines))
        add_mistakes(evidence, found, worst.rows, replace(measured.witness, suspects=lambda rows: ()), None)
    return measured.completed(evidence, among)
