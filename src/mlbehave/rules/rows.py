"""Judging `SUBJECT should RULE [HOW MANY] [GROUPS]`, and refusing to when nothing would be checked."""

from dataclasses import replace
from functools import partial
from itertools import repeat

import numpy as np

from mlbehave import words
from mlbehave.assertions import sweeps
from mlbehave.assertions.evidence import Evidence
from mlbehave.checks import wording
from mlbehave.checks.bounds import check_rule_fits
from mlbehave.checks.judging import is_movement
from mlbehave.checks.outcome import Outcome, worst_of_sweeps, worst_of_variants
from mlbehave.checks.row_evidence import evidence_of_rows
from mlbehave.data.groups import Grouping
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Comparison, Groups, HowMany, Level, Rule, Subject
from mlbehave.inference.probe import has_no_effect, ignores
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.readings import read, unlearned_notes
from mlbehave.project.setup import Setup
from mlbehave.rules import comparisons, coverage
from mlbehave.rules.comparisons import Prepared
from mlbehave.rules.levels import instead_of_label, level_trial
from mlbehave.rules.surroundings import surroundings


def judge_rows(
    setup: Setup, change: ChangedRows | None, subject: Subject, rule: Rule, how_many: HowMany, groups: Groups | None
) -> Evidence:
    rows = change or setup.rows
    check_sentence(change is not None, subject, rule)
    _check_change(change, rule, how_many)
    sweep = sweeps.planned(setup, rows, subject, rule) if rows.sweep else None
    rows = sweep.rows if sweep else sweeps.summed(setup, rows, subject, rule)
    around = surroundings(setup, rows, subject, rule, how_many, groups)
    ready = partial(prepare, setup, subject=subject, rule=rule, how_many=how_many)
    prepared = ready(sweep.ends if sweep and sweep.is_in_parts else rows)
    if sweep and sweep.is_in_parts:
        parts = sweep.in_parts()
        outcome = Outcome.joined(
            [_measure(replace(ready(each), trial=prepared.trial), each, how_many) for each in parts]
        )
    else:
        outcome = _measure(prepared, rows, how_many)
    unaltered = int((~outcome.counted).sum())
    outcome, gaps = _mind_gaps(prepared, outcome, how_many, subject, around.grouping)
    unread = _unread_columns(setup, rows, subject, rule, how_many, outcome) if prepared.trial.is_movement else []
    evidence = evidence_of_rows(prepared.trial, outcome, how_many, around)
    left_out = {
        wording.NOT_ALTERED: len(setup.rows.positions) - len(rows.positions) + unaltered,
        "with no value": gaps if how_many.kind == "average" else 0,
        **evidence.rows_left_out,
    }
    evidence.rows_left_out = setup.left_out(left_out)
    if unread:
        evidence.notes, evidence.pictures = [], []  # That nothing moved is no news.
    evidence.notes += _notes(setup, rows, sweep, unread, 0 if how_many.kind == "average" else gaps)
    evidence.notes += [] if subject.kind == "column" else unlearned_notes(setup, rows.positions, subject.production)
    return coverage.of_rows(evidence, setup, rows, subject, rule, groups)


def prepare(setup: Setup, rows: ChangedRows, subject: Subject, rule: Rule, how_many: HowMany) -> Prepared:
    if is_movement(rule) and not rows.sweep:
        read(setup, subject, rows.unchanged())  # In one go, and not first for the rows that the change passes by.
    reading = read(setup, subject, rows)
    if isinstance(rule, Level):
        prepared = Prepared(level_trial(setup, subject, reading, rule, rows), reading.variants, repeat(None))
    elif rule.other is None:
        prepared = comparisons.with_before(setup, subject, reading, rule, rows)
    elif rule.other.column is None:
        prepared = comparisons.with_production(setup, subject, reading, rule, rows)
    else:
        prepared = comparisons.with_column(setup, subject, reading, rule, rows, rule.other.column)
    title = f"column {words.quoted(reading.title)}" if subject.kind == "column" else reading.title
    check_rule_fits(prepared.trial.rule, how_many, title, prepared.trial.scale, instead_of_label(reading.labels))
    return prepared


def check_sentence(has_change: bool, subject: Subject, rule: Rule) -> None:
    if is_movement(rule):
        if subject.kind == "column":
            raise CannotJudge(
                f"`the column {words.quoted(subject.name)}` is the data, which no model moves. "
                "For the model's answer, write `the prediction` or `the probability of` a label."
            )
        if not has_change:
            raise CannotJudge("This rule compares before and after a change, but no When step comes before it.")


def _check_change(change: ChangedRows | None, rule: Rule, how_many: HowMany) -> None:
    if change is None:
        return
    change.check_altered()
    if how_many.kind == "average":
        change.check_one_variant("so there is no one average. Use a share, such as `for at least 90% of rows`.")
    is_direction = isinstance(rule, Comparison) and rule.other is None and rule.relation in ("above", "below")
    if how_many.kind == "at most" and change.sweep and is_direction:
        way = "increase" if rule.relation == "above" else "decrease"  # type: ignore[union-attr]
        raise CannotJudge(
            f"After `rises`, `should {way}` is about the whole range, so a row that does so on only a part of it would "
            f"not be counted. Write `should not {way} for at least {words.exact(100 * (1 - how_many.share))}% of rows`."
        )


def _measure(prepared: Prepared, rows: ChangedRows, how_many: HowMany) -> Outcome:
    trial, variants = prepared.trial, range(rows.variant_count)
    if trial.is_movement and rows.sweep:
        answers = zip(prepared.values, map(rows.exists, variants), strict=True)
        outcome = worst_of_sweeps(trial, answers, rows.sweep.turns)
    else:
        counted = map(rows.altered if trial.is_movement else rows.exists, variants)
        each = zip(prepared.values, prepared.references, counted, strict=False)
        outcome = worst_of_variants(trial, each, how_many.kind == "at most")
    if rows.sweep is None or rows.sweep.schedule is None:
        return outcome
    every = np.arange(len(rows.positions))
    start = np.where(outcome.start < 0, outcome.start, rows.sweep.point_at(outcome.start, every))
    return replace(outcome, variant=rows.sweep.point_at(outcome.variant, every), start=start)


def _mind_gaps(
    prepared: Prepared, outcome: Outcome, how_many: HowMany, subject: Subject, grouping: Grouping | None
) -> tuple[Outcome, int]:
    """A column of the data may lack values, and a rule that met only those has checked nothing."""
    rule = prepared.trial.rule
    if isinstance(rule, Level) and rule.condition.test == "missing":
        if how_many.kind == "average":
            raise CannotJudge("A value is missing or it is not, so there is no average. Use `for at most 5% of rows`.")
        return outcome, 0
    if subject.kind != "column":
        return outcome, 0
    gaps = prepared.trial.show(outcome.value).isna().to_numpy() & outcome.counted
    passes_unseen = how_many.kind != "at least" or not outcome.broken.any()
    if passes_unseen and np.array_equal(gaps, outcome.counted):
        raise CannotJudge(
            f"{words.quoted(prepared.trial.title)} has no value in any of these rows, so nothing is checked."
        )
    if grouping and gaps.any() and (how_many.kind != "at least" or not outcome.broken[gaps].any()):
        # A group with nothing but missing values would pass unchecked, so its rows do not count.
        is_unchecked = (grouping.sizes(outcome.counted & ~gaps) == 0)[grouping.of_row]
        outcome = replace(outcome, counted=outcome.counted & ~is_unchecked, broken=outcome.broken & ~is_unchecked)
    if how_many.kind == "average":
        outcome = replace(outcome, counted=outcome.counted & ~gaps, broken=outcome.broken & ~gaps)
    return outcome, int(gaps.sum())


def _unread_columns(
    setup: Setup, rows: ChangedRows, subject: Subject, rule: Rule, how_many: HowMany, outcome: Outcome
) -> list[str]:
    """The changed columns, if the model is known to read none of them."""
    if outcome.gap[outcome.counted].any():
        return []
    changed = rows.moved_columns()
    feed, altered = setup.model_inputs(subject.production), np.flatnonzero(outcome.counted)
    titles = [setup.title(column) for column in changed]
    handed_on = [column for column in changed if not ignores(feed, rows, altered, column)]
    forbidding = ("above", "below") if how_many.kind == "at most" else ("not above", "not below")
    is_direction = isinstance(rule, Comparison) and rule.relation in forbidding
    if is_direction and all(has_no_effect(feed, rows, altered, column) for column in handed_on):
        finding = "gives the same answers for any value of" if handed_on else "does not read"
        raise CannotJudge(
            f"The model {finding} {words.listed(titles, 'or')}, so this rule could never fail. "
            "If that is what you want to show, write `should not change`."
        )
    return [] if handed_on else titles


def _notes(setup: Setup, rows: ChangedRows, sweep: sweeps.Sweep | None, unread: list[str], gaps: int) -> list[str]:
    notes = [wording.unread(unread)] if unread else []
    for spread in (each for each in rows.spreads if not each.is_sweep):
        name, values = words.quoted(setup.title(spread.column)), words.count(len(spread.points), "value")
        ways = f"{name} was changed in up to {spread.turns:,} ways, and each row counts with its worst."
        notes.append(
            f"{name} has {values}, and each row was tried with all but its own." if spread.schedule is None else ways
        )
    if sweep and not unread:
        notes.append(sweep.note)
    if gaps:
        notes.append(f"It has no value in {words.count(gaps, 'row')}.")
    return notes
