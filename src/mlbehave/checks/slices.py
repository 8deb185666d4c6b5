"""Judging `no slice of at least N rows should have a METRIC below ...`."""

from dataclasses import replace

import numpy as np

from mlbehave import words
from mlbehave.assertions.details import condition_of
from mlbehave.assertions.evidence import Evidence, Listing
from mlbehave.checks.measurement import LEAST_ROWS_FOR_CONFIDENCE, Measurement
from mlbehave.checks.metric_evidence import add_mistakes
from mlbehave.checks.metric_verdicts import check_bounds, shown
from mlbehave.checks.slice_search import Finding, Search, confidence_bound, could_be_chance
from mlbehave.data.columns import Mask
from mlbehave.data.conditions import meets
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Condition, MetricName, Scope
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.setup import Setup
from mlbehave.rules.inspecting import searchable_columns
from mlbehave.rules.measured import Measured, measure

BY = 'To leave it out, name the columns to search: `no slice by "COLUMN" and "COLUMN" of at least ...`.'


def judge_slices(
    setup: Setup,
    change: ChangedRows | None,
    name: MetricName,
    bad: Condition,
    least_rows: int,
    among: tuple[str, ...],
    scope: Scope,
    label: str | None = None,
) -> Evidence:
    """With a `label`, only rows with that true answer count towards `least_rows`."""
    if scope.groups:
        raise CannotJudge("The search makes its own groups. Leave out `in every`, or add a filter.")
    if least_rows < (least := LEAST_ROWS_FOR_CONFIDENCE if scope.confidence else 1):
        raise CannotJudge(f"That is too few rows to judge. Ask for slices of at least {words.count(least, 'row')}.")
    measured = measure(setup, change, name, scope)
    found, setup = measured.found, measured.request.setup
    check_bounds(found.metric, bad)
    metric, bound = found.metric, float(bad.values[0])
    if metric.definition.is_total:
        raise CannotJudge(f"The {metric.title} grows with the size of a slice. Search for a rate or an average.")
    if bound == metric.definition.range[bad.test == "above"]:
        raise CannotJudge(f"The {metric.title} is never {bad}, so this rule could never fail.")
    overall = found.values[0]
    own = [setup.column(str(name.subject.name))] if name.subject and name.subject.kind == "column" else []
    sized_by = None
    if label is not None:
        sized_by = meets(
            measured.request.truth, setup.without_label_names(setup.truth_column(), Condition("is", (label,)))
        )
    side = -1 if bad.test == "below" else 1
    search = Search(found, bound, side, least_rows, sized_by, _kinds_of_row(found) if scope.confidence else ())
    findings = search.run(searchable_columns(setup, measured.request.rows, BY, among, without=own))
    if not findings:
        size = words.count(least_rows, "row" if label is None else f"{words.quoted(label)} row")
        raise CannotJudge(f"No slice has {size} and a defined {metric.title}, so none can be checked.")
    if findings[0].excess > 0:
        evidence = _broken(measured, search, bad, [each for each in findings if each.excess > 0])
    else:
        evidence = _within_the_bound(search, bad, findings[0], scope.confidence)
    evidence.measured |= {"overall": float(overall), "slices": search.tried}
    evidence.rows_counted = int(found.sizes.sum())
    evidence.notes.insert(0, f"Over all the rows it is {shown(metric, overall, bound)}.")
    return measured.completed(evidence, among)


def _kinds_of_row(found: Measurement) -> list[Mask]:
    """The rows on whose number the sureness of a slice's value may depend."""
    metric, cases = found.metric, found.cases
    if metric.label is None:
        return [found.counted]
    if metric.kind != "labels":
        return [cases.truth != 0, cases.truth == 0]
    return [found.counted, cases.truth == metric.label, cases.truth != metric.label, cases.guess == metric.label]


def _broken(measured: Measured, search: Search, bad: Condition, findings: list[Finding]) -> Evidence:
    found, worst, metric = measured.found, findings[0], measured.found.metric
    evidence = _about(worst, False, f"The {metric.title} is {bad} in a slice: {_described(search, worst)}.")
    lines = [[_where(each), words.number(each.size), shown(metric, each.value, search.bound)] for each in findings]
    evidence.listings.append(Listing("slices", ["where", "rows", metric.title], lines))
    is_overall_within = search.side * (found.values[0] - search.bound) <= 0
    evidence.measured["could_be_chance"] = bool(is_overall_within and could_be_chance(found, worst, search.tried))
    if evidence.measured["could_be_chance"]:
        evidence.notes.append(
            f"Among {words.count(search.tried, 'slice')}, chance alone could make one look this bad. "
            "Larger slices, or fewer columns after `by`, leave less to chance."
        )
    if metric.label is not None and metric.definition.needs_truth and search.sized_by is None:
        evidence.notes += _few_of_the_label(measured, worst)
    add_mistakes(evidence, found, worst.rows, replace(measured.witness, suspects=lambda rows: ()), None)
    return evidence


def _few_of_the_label(measured: Measured, finding: Finding) -> list[str]:
    metric, labels, truth = measured.found.metric, measured.gathered.labels, measured.found.cases.truth[finding.rows]
    count = int(np.count_nonzero(truth == metric.label if metric.kind == "labels" else truth))
    if labels is None or metric.label is None or count >= LEAST_ROWS_FOR_CONFIDENCE:
        return []
    name = words.quoted(labels.names[metric.label])
    return [
        f"The true answer is {name} in only {words.count(count, 'row')} of it. "
        f"To ask for more, write `no slice of at least 30 {name} rows`."
    ]


def _within_the_bound(search: Search, bad: Condition, weakest: Finding, confidence: float | None) -> Evidence:
    metric, slices = search.found.metric, words.count(search.tried, "slice")
    sure = f"{words.exact(100 * confidence)}% confidence" if confidence else ""
    for each in search.weakest_by_size() if confidence else ():
        at_worst = confidence_bound(search.found, each, search.side, confidence or 0)
        if search.side * (at_worst - search.bound) > 0:
            end = shown(metric, at_worst, search.bound)
            summary = f"The {metric.title} may be {bad} in a slice: {_described(search, each)}."
            evidence = _about(each, False, summary)
            evidence.notes.append(
                f"With {sure} it is only known to be {'at least' if search.side < 0 else 'at most'} {end}. "
                "Larger slices would be surer."
            )
            return evidence
    summary = f"In none of {slices} is the {metric.title} {bad}{f', with {sure}' if sure else ''}."
    evidence = _about(weakest, True, summary)
    evidence.notes.append(f"In the weakest found, {_described(search, weakest)}.")
    return evidence


def _about(finding: Finding, holds: bool, summary: str) -> Evidence:
    return Evidence(holds, summary, {"value": finding.value, "rows": finding.size})


def _where(finding: Finding) -> str:
    return " and ".join(condition_of(*part) for part in finding.slice.parts)


def _described(search: Search, finding: Finding) -> str:
    value = shown(search.found.metric, finding.value, search.bound)
    return f"where {_where(finding)}, it is {value} on {words.count(finding.size, 'row')}"
