"""Whether the data is still like the training data: in its columns, and in the spread of their values."""

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.changes.rows import ChangedRows
from mlbehave.checks.drift import Drift, drift
from mlbehave.checks.evidence import Evidence, Listing
from mlbehave.data import columns, matching, numbers
from mlbehave.errors import CannotJudge
from mlbehave.language.terms import Subject
from mlbehave.rules.coverage import covering
from mlbehave.scenario.elsewhere import columns_in_common, on_other_data, other_table, whole
from mlbehave.scenario.readings import read
from mlbehave.scenario.setup import Setup
from mlbehave.scoring.probe import has_no_effect


def judge_schema(setup: Setup) -> Evidence:
    """Whole and decimal numbers are one type, since a blank cell turns one into the other."""
    ours, training = setup.table, whole(setup, other_table(setup, None))
    partners = {name: ours.find(name) for name in training.table.names}
    expected = {*partners.values(), *(setup.column(log.column) for log in setup.logs)}
    lines = [[name, "absent", matching.kind(ours.column(name))] for name in ours.names if name not in expected]
    notes = []
    for name, partner in partners.items():
        if partner is None and name in training.withheld:
            notes.append("The true answer is absent here, which is allowed.")
        elif difference := _difference(training.table.column(name), ours.column(partner) if partner else None):
            lines.append([name, *difference])
    agree = f"All {words.count(len(partners) - len(notes), 'column')} agree."
    return Evidence(
        holds=not lines,
        summary=f"It differs in {words.count(len(lines), 'column')}." if lines else agree,
        measured={"columns_differing": len(lines)},
        rows_counted=ours.length,
        notes=notes,
        listings=[Listing.of("columns", ["column", "in training", "now"], lines)] if lines else [],
        layer="data",
    )


def _difference(then: pd.Series, now: pd.Series | None) -> list[str]:
    kinds = [matching.kind(then), "absent" if now is None else matching.kind(now)]
    if now is not None and kinds == ["numbers", "text"] and numbers.is_mostly_numbers(now):
        kinds[1] += f", since {numbers.first_word(now)}"
    return kinds if kinds[0] != kinds[1] else []


def judge_drift(setup: Setup, change: ChangedRows | None, subject: Subject | None, bound: float) -> Evidence:
    """With no `subject`, of each of the model's inputs, or else of each column."""
    if bound <= 0:
        raise CannotJudge("The PSI is 0 only for the very same values. Give a bound above that, such as 0.2.")
    if change:
        change.check_fit_to_sum_up()
    rows = change or setup.rows
    training, notes = on_other_data(setup, None, may_be_same=change is not None)
    subjects, on_new_columns = ([subject], []) if subject else _columns(setup, training)
    drifts = dict(_drift(setup, rows, training, each) for each in subjects)
    checked = [str(each.name) for each in subjects if each.kind == "column"]
    titles = {words.quoted(title): title for title in (setup.title(setup.column(name)) for name in checked)}
    order = sorted(drifts, key=lambda title: -drifts[title].psi)
    shown = {title: words.beside(round(drifts[title].psi, 12), bound) for title in order}
    worst, over = drifts[order[0]], sum(each.psi > bound for each in drifts.values())
    sizes = f"{words.count(len(rows.positions), 'row')} against {len(training.rows.positions):,} in training"
    evidence = Evidence(
        holds=not over,
        summary=f"The PSI of {order[0]} is {shown[order[0]]}, on {sizes}.",
        measured={"value": worst.psi},
        rows_counted=len(rows.positions),
        rows_left_out=setup.left_out({}),
        notes=notes + on_new_columns,
        listings=[worst.listing(titles.get(order[0]))],
    )
    if not subject:
        evidence.summary = (
            f"{over or 'None'} of {words.count(len(drifts), 'column')} drifted that far. {evidence.summary}"
        )
        evidence.listings.insert(0, Listing.of("values", ["column", "PSI"], list(map(list, shown.items()))))
    return covering(evidence, setup, "data", data=checked)


def _columns(setup: Setup, training: Setup) -> tuple[list[Subject], list[str]]:
    """The model's inputs, or else all columns but the answers. With a note on any that had nothing to drift from."""
    if setup.live_model and setup.live_model.reads_named_columns:
        return [Subject("column", name) for name in setup.feed().forms], []
    common = columns_in_common(setup, training)
    way_out = 'or write a step for each column: `the column "COLUMN" should not ...`'
    gone = [name for name in training.table.names if name not in training.withheld and not setup.table.find(name)]
    if gone:
        raise CannotJudge(
            f"Only the training data has {words.listed(gone)}, so drift cannot be checked in every column. Give a "
            f"model whose settings list its `inputs`, or name such a column as its `target`, {way_out}."
        )
    new = [name for name in setup.table.names if name not in {*common, *setup.answer_columns}]
    titles, places = [setup.title(name) for name in new], np.arange(len(setup.rows.positions))
    for name, title in zip(new, titles, strict=True) if setup.live_model else ():
        if name in setup.feed().forms and not has_no_effect(setup.feed(), setup.rows, places, name):
            raise CannotJudge(
                f"The model reads {words.quoted(title)}, which the training data lacks, so its drift cannot be "
                f"checked. Add it to the training data, {way_out}."
            )
    notes = [f"The training data lacks {words.listed(titles)}, so there is nothing to drift from."] if new else []
    return [Subject("column", name) for name in common], notes


def _drift(setup: Setup, rows: ChangedRows, training: Setup, subject: Subject) -> tuple[str, Drift]:
    now, then = read(setup, subject, rows), read(training, subject, training.rows)
    title = words.quoted(now.title) if subject.kind == "column" else f"the {now.title}"
    pair = then.show(then.first), now.show(now.first)
    kinds = [matching.kind(each) for each in pair]
    are_numbers = all(columns.is_number(each) or columns.is_flag(each) for each in pair)
    if kinds[0] != kinds[1] and "no values" not in kinds and not are_numbers:
        raise CannotJudge(f"In the training data {title} holds {kinds[0]}, and here {kinds[1]}.")
    show = _as_date if kinds[0] == "dates" else words.number
    is_code = subject.kind == "column" and setup.source.form(setup.column(str(subject.name))) == "code"
    pair = matching.comparable(*pair, (training.table.day_first, setup.table.day_first))
    return title, drift(*pair, show, is_code, now.title)


def _as_date(ticks: float) -> str:
    return words.plain(pd.Timestamp(int(ticks), unit="us"))
