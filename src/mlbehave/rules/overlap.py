"""Rows that the model has already seen, or that come from no later than those."""

import pandas as pd

from mlbehave import words
from mlbehave.changes.rows import ChangedRows
from mlbehave.checks.details import Detail, add_failing_rows
from mlbehave.checks.evidence import Evidence
from mlbehave.data import columns, dates, matching
from mlbehave.errors import CannotJudge
from mlbehave.language.terms import Condition, HowMany, Level, Subject
from mlbehave.rules.coverage import covering
from mlbehave.rules.inspecting import model_inputs
from mlbehave.rules.rows import judge_rows
from mlbehave.rules.surroundings import identifying
from mlbehave.scenario.elsewhere import columns_in_common, other_table, whole
from mlbehave.scenario.setup import Setup

Pairs = dict[str, tuple[pd.Series, pd.Series]]


def judge_overlap(setup: Setup, allowed: float, named: tuple[str, ...]) -> Evidence:
    training, positions = whole(setup, other_table(setup, None, may_be_same=True)), setup.rows.positions
    pairs = _pairs(setup, training, named)
    # Where the inputs are not known, an id that never repeats would hide every copy.
    ids = [] if named or (setup.live_model and setup.live_model.inputs) else [n for n in pairs if _is_an_id(*pairs[n])]
    ids = ids if len(ids) < len(pairs) else []
    compared = {name: pair for name, pair in pairs.items() if name not in ids}
    is_shared, partners = matching.shared_rows(compared.values(), (len(positions), training.table.length))
    shared, rows = int(is_shared.sum()), words.count(len(positions), "row")
    share, limit = shared / len(positions), f"At most {words.exact(100 * allowed)}%" if allowed else "None"
    evidence = Evidence(
        holds=share <= allowed + 1e-13,
        summary=f"None of the {rows} is among the {training.table.length:,} of the training data.",
        measured={"rows_shared": shared, "share": share},
        rows_counted=len(positions),
        rows_left_out=setup.left_out({}),
        notes=[f"Compared on {words.listed(compared)}."],
    )
    if shared:
        evidence.summary = (
            f"The training data holds {shared:,} of {rows} ({words.percent(share, allowed)}). {limit} may be in it."
        )
    if ids:
        evidence.notes.append(f"Left out as an id: {words.listed(ids)}. To choose the columns, add `compared on`.")
    if not evidence.holds:
        details = identifying(setup, positions[is_shared], (), setup.rows)
        details.append(Detail("row of the training data", pd.Series(partners + 1)))
        add_failing_rows(evidence, details)
    return covering(evidence, setup, "data")


def _pairs(setup: Setup, training: Setup, named: tuple[str, ...]) -> Pairs:
    model = setup.live_model
    if model and not named and (model.inputs or model.prepare):
        ours, theirs = model_inputs(setup), model_inputs(training)
        theirs = theirs.set_axis(ours.columns, axis=1) if model.inputs else theirs
        pairs = {str(name): (ours[name], theirs[name]) for name in ours if name in theirs}
    else:
        chosen = named or columns_in_common(setup, training)
        pairs = {setup.title(setup.column(name)): (setup.values(name), training.values(name)) for name in chosen}
    if not pairs:
        raise CannotJudge("The model's inputs for the data and for the training data have no column in common.")
    day_first = setup.table.day_first, training.table.day_first
    return {name: matching.comparable(*pair, day_first) for name, pair in pairs.items()}


def _is_an_id(ours: pd.Series, theirs: pd.Series) -> bool:
    """A code, number or time that hardly ever repeats. A measured quantity has decimals."""
    pair = [columns.ordinary(each.dropna()) for each in (ours, theirs)]
    if columns.is_number(ours) and any((each % 1).any() for each in pair):
        return False
    if all(each.is_unique for each in pair):
        return all(map(len, pair))
    return all(each.nunique() >= 0.95 * len(each) for each in pair) and not pair[0].isin(pair[1]).any()


def judge_time_order(setup: Setup, change: ChangedRows | None, typed: str) -> Evidence:
    training = whole(setup, other_table(setup, None, may_be_same=True))
    column = training.values(typed)
    if column.isna().all() or not (columns.is_number(column) or columns.is_text(column) or columns.is_date(column)):
        raise CannotJudge(f"In the training data, {words.quoted(typed)} holds no dates.")
    if columns.is_number(column):
        last = column.max().item()
    else:
        last = dates.as_dates(column, training.table.day_first).max().isoformat(" ")
    evidence = judge_rows(setup, change, Subject("column", typed), Level(Condition("above", (last,))), HowMany(), None)
    evidence.summary = evidence.summary.replace("above", "later than", 1).replace(" 00:00:00", "")
    evidence.notes.insert(0, "That is the latest in the training data.")
    return evidence
