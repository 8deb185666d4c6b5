"""The same scenario on other data, and the columns of two sets of rows side by side."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data import columns, dates
from mlbehave.data.copies import ColumnPairs, Copies, comparable, identifier_columns, near_copies, normalised, without
from mlbehave.data.table import Table
from mlbehave.errors import CannotJudge
from mlbehave.project.filters import FixedRows
from mlbehave.project.setup import Setup

FEW_REPEATS, SHARE_OF_REPEATS = 2, 0.01


def other_table(setup: Setup, name: str | None, may_be_same: bool = False) -> Table:
    """Return the data of this name, or with none the training data."""
    table = setup.training if name is None else setup.project.data(name)
    if table is None:
        raise CannotJudge('No training data is given. Add `Given the training data "..."` above.')
    if (table.path, table.part) == (setup.table.path, setup.table.part) and not may_be_same:
        raise CannotJudge("The two data sets are one and the same, so comparing them would check nothing.")
    return table


def on_all_rows_of(setup: Setup, table: Table) -> Setup:
    """Return the setup on all rows of another table, which need not hold the true answer."""
    truth = setup.target if setup.target and table.find(setup.target, setup.project.settings.columns) else None
    return replace(setup, data=table, cases=None, filters=(), target=truth)


def on_training_rows(setup: Setup) -> Setup:
    """Return the setup on the rows that the model learned from in this scenario, or else on all the training data."""
    if not setup.trainings:
        return on_all_rows_of(setup, other_table(setup, None, may_be_same=True))
    plan = setup.trainings[0].plan
    learned = FixedRows(np.unique(plan.drawn(setup.project.settings.seed)), "that it did not learn from")
    return replace(on_all_rows_of(setup, plan.table), filters=(learned,))


def check_unseen(setup: Setup) -> None:
    """Refuse test rows that the model has learned from. Real data holds the odd repeated row, which is let pass."""
    table = setup.trainings[0].plan.table if setup.trainings else setup.training
    if table is setup.table:
        raise CannotJudge(
            'These are the rows that it learned from. Give both `the training data "..."` and `the data "..."`.'
        )
    if table is None:
        return
    seen, count = on_training_rows(setup), len(setup.rows.positions)
    # Inputs too coarse to tell a copy from chance leave the other columns to tell.
    for named in [*[()] * inputs_are_known(setup), columns_in_common(setup, seen)]:
        pairs = paired_columns(setup, seen, named)
        for copies in Copies(pairs), Copies(without(pairs, identifier_columns(pairs))):
            if copies.count > _odd_repeats(copies) and copies.is_beyond_chance:
                raise CannotJudge(
                    f"It learned from {words.number(copies.count)} of these {words.count(count, 'row')}, so they are "
                    "no test. Take them out of the data. `Then no row should also be in the training data` lists them."
                )
    if not inputs_are_known(setup):
        check_no_near_copies(copies, 0, "List the model's `inputs` in its settings.")


def _odd_repeats(copies: Copies) -> float:
    return max(FEW_REPEATS, SHARE_OF_REPEATS * len(copies.rows))


def check_no_near_copies(copies: Copies, most: float, way_out: str) -> None:
    """Refuse more than `most` rows that are copies but for one column, which the model may never read."""
    if (found := near_copies(copies, _odd_repeats(copies), list(copies.compared))) and found[1].count > most:
        raise CannotJudge(
            f"Apart from {words.quoted(found[0])}, the training data holds {words.number(found[1].count)} of these "
            f"{words.count(len(copies.rows), 'row')}. They are copies unless the model reads that column. {way_out}"
        )


def inputs_are_known(setup: Setup) -> bool:
    return bool((model := setup.model.live) and (model.inputs or model.prepare))


def paired_columns(setup: Setup, other: Setup, named: Sequence[str]) -> ColumnPairs:
    """Return the `named` columns of two sets of rows, or else the model's inputs, ready to be compared."""
    if named:
        pairs = {setup.title(setup.column(name)): (setup.values(name), other.values(name)) for name in named}
    else:
        ours, theirs = input_table(setup), input_table(other)
        theirs = theirs.set_axis(ours.columns, axis=1) if setup.model.predictor.inputs else theirs
        pairs = {str(name): (ours[name], theirs[name]) for name in ours if name in theirs}
    if not pairs:
        raise CannotJudge("The model's inputs for the data and for the training data have no column in common.")
    day_first = setup.table.day_first, other.table.day_first
    return normalised({name: comparable(*pair, day_first) for name, pair in pairs.items()})


def on_other_data(setup: Setup, name: str | None, may_be_same: bool = False) -> tuple[Setup, list[str]]:
    """Return the setup on other data, and notes on it. The filters apply there too, unless one picks a period."""
    table = other_table(setup, name, may_be_same)
    other, skipped = on_all_rows_of(setup, table), []
    for row_filter in setup.filters:
        tried = replace(other, filters=(*other.filters, row_filter))
        try:
            _ = tried.filtered
        except CannotJudge as error:
            if not (row_filter.column and _tells_the_period(setup, table, row_filter.column)):
                raise CannotJudge(
                    f"The filters apply to {table.title} too, so that like is compared with like. {error} "
                    "Leave that filter out, or compare with other data."
                ) from error
            skipped.append(setup.title(setup.column(row_filter.column)))
            tried = replace(other, filters=(*other.filters, FixedRows()))
        other = tried
    if skipped:
        return other, [
            f"The filter on {words.listed(skipped)} picks another period, and did not apply to {table.title}."
        ]
    return other, [f"The filters applied to {table.title} too."] if setup.filters else []


def _tells_the_period(setup: Setup, other: Table, typed: str) -> bool:
    """Say whether a column holds dates, or values that all come after the other data's, as those of a batch do."""
    ours, name = setup.table.column(setup.column(typed)), other.find(typed, setup.project.settings.columns)
    if dates.holds_dates(ours) or name is None:
        return dates.holds_dates(ours)
    ours, theirs = comparable(ours, other.column(name), (setup.table.day_first, other.day_first))
    if columns.is_number(ours):
        return bool(ours.min() >= theirs.max())
    return not columns.as_plain_strings(ours.dropna()).isin(theirs.dropna().unique()).any()


def columns_in_common(setup: Setup, other: Setup) -> list[str]:
    """Return the columns that both tables have, apart from the answers."""
    answers = setup.answer_columns
    if not (common := [name for name in setup.table.names if name not in answers and other.table.find(name)]):
        raise CannotJudge(f"There is no column that both {setup.table.title} and {other.table.title} have.")
    return common


def input_table(setup: Setup) -> pd.DataFrame:
    """Return what the model itself gets for the scenario's rows, after any `prepare`, with text as categories."""
    setup.model.check_not_logged("do not tell what the model reads")
    inputs, positions = setup.model.inputs, setup.rows.positions
    if not inputs.predictor.prepare:
        held = {
            name: columns.at(setup.table.column(name, form), positions) for name, form in inputs.column_forms.items()
        }
        return pd.DataFrame({setup.title(name): column.array for name, column in held.items()})
    batches = inputs.batches(positions, setup.project.settings.batch_size)
    prepared = pd.concat(map(inputs.predictor.prepared, batches), ignore_index=True).rename(columns=str)
    return prepared.apply(columns.with_table_dtypes) if len(prepared.columns) else prepared
