"""Rules about several trainings: of one recipe again and again, or with a parameter at each of several values."""

from collections.abc import Callable
from dataclasses import replace
from itertools import repeat

import numpy as np

from mlbehave import words
from mlbehave.assertions.evidence import Evidence, Listing
from mlbehave.checks.bounds import check_rule_fits
from mlbehave.checks.group_pictures import by_group
from mlbehave.checks.judging import Values, comparing_numbers
from mlbehave.checks.metric_verdicts import ROUNDING, check_amount, shown
from mlbehave.checks.outcome import worst_of_variants
from mlbehave.checks.row_evidence import evidence_of_rows
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import ANYTHING, Amount, Comparison, Groups, HowMany, MetricName, Scope, Subject
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.readings import Reading, read
from mlbehave.project.setup import Setup
from mlbehave.rules.comparisons import comparison_trial
from mlbehave.rules.levels import instead_of_label
from mlbehave.rules.measured import measure
from mlbehave.rules.surroundings import surroundings


def in_each_training(setup: Setup, judge: Callable[[Setup], Evidence], but_the_first: bool = False) -> Evidence:
    """A rule holds only if it does after every training. The evidence is that of the first to break it."""
    if len(setup.trainings) < 2:
        return judge(setup)
    members = setup.trainings[but_the_first:]
    found = [judge(setup.after(each)) for each in members]
    broken = [n for n, each in enumerate(found) if not each.holds]
    place, count = broken[0] if broken else len(found) - 1, words.count(len(found), "training")
    start = f"It is broken in {len(broken)} of {count}. First" if broken else f"It holds in {count}. Last"
    found[place].summary = f"{start}, {members[place].title}: {found[place].summary}"
    return found[place]


def judge_stability(
    setup: Setup, subject: Subject, rule: Comparison, how_many: HowMany, groups: Groups | None
) -> Evidence:
    """Each later training is a variant of the first."""
    if subject.kind == "column" or subject.production or how_many.kind == "average":
        raise CannotJudge(
            "Trainings are compared by `the prediction` or `the probability`, for every row or a share of them."
        )
    first, *later = (setup.after(each) for each in setup.trainings)
    rows, before = setup.rows, read(first, subject, setup.rows)
    trial = comparison_trial(before, rule, before.first)
    check_rule_fits(rule, how_many, before.title, before.scale, instead_of_label(before.labels))
    is_clustering = first.predictor().model.task == "clustering"
    values = (_in_terms_of(before, read(each, subject, rows), is_clustering) for each in later)
    outcome = worst_of_variants(trial, zip(values, repeat(before.first), repeat(np.ones(len(rows.positions), bool))))
    around = replace(surroundings(first, rows, subject, rule, how_many, groups), has_variants=True)
    evidence = evidence_of_rows(trial, outcome, how_many, around)
    evidence.rows_left_out = setup.left_out(evidence.rows_left_out)
    if len(later) > 1:
        evidence.notes.append(f"Each row counts with the worst of {len(later)} trainings against the first.")
    return evidence


def _in_terms_of(before: Reading, after: Reading, is_clustering: bool) -> Values:
    """Clusters are numbered anyhow, so each is taken for the earlier one that it shares most with."""
    if before.scale != "label" or before.labels is None or after.labels is None:
        return after.first
    codes = before.labels.translated(after.labels, after.first)
    if not is_clustering:
        return codes
    from scipy.optimize import linear_sum_assignment

    shared = np.zeros((len(before.labels.values),) * 2, int)
    np.add.at(shared, (codes, before.first), 1)
    return np.asarray(linear_sum_assignment(shared, maximize=True)[1][codes], np.int32)


def judge_growth(
    setup: Setup, change: ChangedRows | None, name: MetricName, sign: int, amount: Amount | None, scope: Scope
) -> Evidence:
    """Each value is held against the best before it, so that small slips cannot add up."""
    if len({each.plan.parameters for each in setup.trainings}) < 2:
        raise CannotJudge('This rule needs several trainings. Add `When it is trained with "..." set to each of 1, 2`.')
    if scope.groups or scope.confidence:
        raise CannotJudge("This rule takes neither groups nor a confidence. For one group, add a filter.")
    measured = [measure(setup.after(each), change, name, scope) for each in setup.trainings]
    metric, values = measured[0].found.metric, np.array([each.found.values[0] for each in measured])
    check_amount(metric, amount)
    titles, best = [each.title for each in setup.trainings], sign * np.maximum.accumulate(sign * values)
    slips, _ = comparing_numbers(Comparison("not below" if sign > 0 else "not above", amount), ROUNDING)(values, best)
    stalls = comparing_numbers(Comparison("above" if sign > 0 else "below"), ROUNDING)(values[-1:], values[:1])[0][0]
    start, end = (
        (int(np.argmax(values == best[slips.argmax()])), int(slips.argmax())) if slips.any() else (0, len(values) - 1)
    )
    fell, higher = ("fell", "higher") if sign > 0 else ("rose", "lower")
    summary = (
        f"The {metric.title} {fell if slips.any() else 'went'} from {shown(metric, values[start], values[end])} "
        f"{titles[start]} to {shown(metric, values[end], values[start])} {titles[end]}."
        f"{f' It does not end {higher}.' * bool(stalls)}"
    )
    slips[-1] |= stalls
    lines = [
        [title.removeprefix("with "), shown(metric, value, *values)]
        for title, value in zip(titles, values, strict=True)
    ]
    evidence = Evidence(
        holds=not slips.any(),
        summary=summary,
        measured={"value": float(values[-1]), "reference": float(values[0])},
        rows_counted=int(measured[0].found.sizes.sum()),
        listings=[Listing.of("values", ["training", metric.title], lines)],
        pictures=[
            by_group(metric.title, titles, len(titles), values, slips, ANYTHING, metric.definition.needs_percent)
        ],
    )
    evidence.pictures[0].caption = f"The {metric.title} after each training."
    return measured[0].completed(evidence)
