"""Rows that the model has already seen, or that come from no later than those."""

import pandas as pd

from mlbehave import words
from mlbehave.assertions.base import covering
from mlbehave.assertions.details import Detail, add_failing_rows, identifying
from mlbehave.assertions.evidence import Evidence
from mlbehave.assertions.rows import RowAssertion
from mlbehave.data import columns, dates
from mlbehave.data.copies import Copies, identifier_columns, without
from mlbehave.data.feature_names import FeatureNames
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Source
from mlbehave.expressions.predicates import Meets
from mlbehave.expressions.values import Column
from mlbehave.grammar.terms import Condition, HowMany
from mlbehave.project.other_data import (
    check_no_near_copies,
    columns_in_common,
    inputs_are_known,
    on_all_rows_of,
    other_table,
    paired_columns,
)
from mlbehave.project.setup import Setup


def judge_overlap(setup: Setup, allowed: float, named: tuple[str, ...]) -> Evidence:
    """Judge whether at most the `allowed` share of the rows is also in the training data."""
    training, positions = on_all_rows_of(setup, other_table(setup, None, may_be_same=True)), setup.rows.positions
    most = (allowed + 1e-13) * len(positions)
    copies, left_out = _copies(setup, training, named, most)
    if copies.count <= most and not (named or inputs_are_known(setup)):
        check_no_near_copies(copies, most, "List the model's `inputs` in its settings, or add `compared on`.")
    shared, rows = copies.count, words.count(len(positions), "row")
    share, limit = shared / len(positions), f"At most {words.exact(100 * allowed)}%" if allowed else "None"
    titles = FeatureNames([*copies.compared, *left_out], setup.table)
    evidence = Evidence(
        holds=shared <= most,
        summary=f"None of the {rows} is among the {training.table.length:,} of the training data.",
        measured={"rows_shared": shared, "share": share},
        rows_counted=len(positions),
        rows_left_out=setup.left_out({}),
        notes=[f"Compared on {titles.listed(copies.compared)}."],
    )
    if shared:
        evidence.summary = (
            f"The training data holds {shared:,} of {rows} ({words.percent(share, allowed)}). {limit} may be in it."
        )
    if left_out:
        evidence.notes.append(
            f"Left out as an id, or as the name of a split: {titles.listed(left_out)}. "
            "To choose the columns, add `compared on`."
        )
    if not evidence.holds:
        details = identifying(setup, positions[copies.rows])
        details.append(Detail("row of the training data", pd.Series(copies.matching_rows + 1)))
        add_failing_rows(evidence, details)
    return covering(evidence, setup, "data")


def _copies(setup: Setup, training: Setup, named: tuple[str, ...], most: float) -> tuple[Copies, list[str]]:
    """Return the copies, and any id columns that were left out because they would hide one."""
    is_known = inputs_are_known(setup)
    pairs = paired_columns(setup, training, named or (() if is_known else columns_in_common(setup, training)))
    if named or not (labelling := identifier_columns(pairs)):
        return Copies(pairs), []
    copies = Copies(without(pairs, labelling))
    if copies.count <= most or copies.is_beyond_chance:
        return copies, labelling
    if (on_all := Copies(pairs)).count > most or is_known:
        return on_all, []
    raise CannotJudge(
        f"Apart from {words.listed(labelling)}, which a copy need not keep, the columns are too coarse to tell a copy "
        'from a row that is alike by chance. Say what makes a row the same, as in `compared on "customer id"`.'
    )


def judge_time_order(source: Source, typed: str) -> Evidence:
    """Judge whether every date in a column is later than the latest in the training data."""
    setup = source.setup
    training = on_all_rows_of(setup, other_table(setup, None, may_be_same=True))
    column = training.values(typed)
    if column.isna().all() or not (columns.is_number(column) or columns.is_text(column) or columns.is_date(column)):
        raise CannotJudge(f"In the training data, {words.quoted(typed)} holds no dates.")
    if columns.is_number(column):
        last = column.max().item()
    else:
        last = dates.latest(column, setup.values(typed), (training.table.day_first, setup.table.day_first))
    evidence = RowAssertion(Meets(Column(typed), Condition("above", (last,))), HowMany()).judge(source)
    evidence.summary = evidence.summary.replace("above", "later than", 1).replace(" 00:00:00", "")
    evidence.notes.insert(0, "That is the latest in the training data.")
    return evidence
