"""The groups that a sentence asks for. They include groups with no row, so that none goes unchecked in silence."""

from contextlib import suppress
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.data import columns, groups
from mlbehave.data.columns import Mask, Positions
from mlbehave.data.conditions import meets
from mlbehave.data.groups import Grouping
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Condition, GroupKey, Groups, Subject
from mlbehave.models.labels import Labels
from mlbehave.project.readings import read
from mlbehave.project.setup import Setup


def grouping(setup: Setup, positions: Positions, asked: Groups | None) -> Grouping | None:
    """The groups of the Given rows, for those of them in `positions`, to which a When step may have narrowed them."""
    if asked is None:
        return None
    found, given = replace(_combined(setup, asked), least=asked.least_rows), setup.rows.positions
    if len(positions) < len(given):
        is_kept = np.isin(given, positions, assume_unique=True)
        found = replace(found.altered_in(is_kept), of_row=found.of_row[is_kept])
    if asked.least_label is None:
        return found
    truth = setup.truth_column()
    condition = setup.without_label_names(truth, Condition("is", (asked.least_label,)))
    of_label = meets(columns.at(setup.table.column(truth), positions), condition)
    return replace(found, sized_by=of_label, noun=f"{words.quoted(asked.least_label)} row")


def _combined(setup: Setup, asked: Groups) -> Grouping:
    """Several keys ask for every combination, unless they are nested or the author wrote the rows as cases."""
    found, *others = parts = [_by_key(setup, key) for key in asked.keys]
    if not others:
        return found
    for part in () if asked.least_rows else parts:
        part.refuse_empty(part.sizes() == 0)
    every_pair = not (asked.least_rows or setup.cases or _are_nested(setup, asked.keys))
    for other in others:
        found = groups.crossed(found, other, every_pair)
    return found


def _are_nested(setup: Setup, keys: tuple[GroupKey, ...]) -> bool:
    """Whether one key settles another throughout the table, as a city does its country."""
    of_columns = [key for key in keys if key.subject.kind == "column"]
    unfiltered = [_in_whole_table(setup, key) for key in of_columns] if len(of_columns) > 1 else []
    codes = [each.of_row for each in unfiltered if each and each.count > 1]
    return any(groups.determines(*pair) for pair in permutations(codes, 2))


def _by_key(setup: Setup, key: GroupKey) -> Grouping:
    if key.subject.kind != "column":
        return _by_answer(setup, key)
    name, given = setup.column(str(key.subject.name)), setup.rows.positions
    # Bands and quantiles are made for the rows at hand.
    is_made_of_given = key.splits or key.quantile or len(given) == setup.table.length
    if is_made_of_given or (whole := _in_whole_table(setup, key)) is None:
        return _by_column(setup, key, setup.values(name))
    wanted = whole.sizes(given) > 0
    return whole.only(given, wanted if wanted.all() else wanted | _not_filtered_out(setup, name, whole))


def _in_whole_table(setup: Setup, key: GroupKey) -> Grouping | None:
    with suppress(CannotJudge):  # A filter may be there to leave out cells that cannot be grouped.
        return _by_column(setup, key, setup.table.column(setup.column(str(key.subject.name))))
    return None


def _not_filtered_out(setup: Setup, name: str, whole: Grouping) -> Mask:
    """The groups that the scenario still asks for: only a filter that picks whole groups says that it wants fewer."""
    rows = np.arange(setup.table.length)
    for narrowing in (each for each in setup.filters if each.column):
        column = setup.column(str(narrowing.column))
        is_about_groups = column == name or (
            column not in setup.answer_columns
            and groups.determines(whole.of_row, columns.ranks(setup.table.column(column))[0])
        )
        rows = narrowing.keep(setup, rows) if is_about_groups else rows
    wanted = whole.sizes(rows) > 0
    wanted[-1] &= not whole.has_missing
    # A period with no row in the whole table is asked for if it lies between two that are.
    is_inside: Mask = np.maximum.accumulate(wanted) & np.maximum.accumulate(wanted[::-1])[::-1]
    return np.asarray(wanted | (is_inside & (whole.sizes() == 0)))


def _by_column(setup: Setup, key: GroupKey, column: pd.Series) -> Grouping:
    name = setup.column(str(key.subject.name))
    title = words.quoted(setup.title(name))
    if key.splits:
        return groups.by_band(title, column, key.splits, setup.table.day_first)
    if key.period:
        return groups.by_period(title, column, key.period, setup.table.day_first)
    if key.quantile:
        return groups.by_quantile(title, column, key.quantile)
    if name in setup.withheld and setup.answer.label_names:
        labels = Labels((label for _, label in setup.answer.label_names), dict(setup.answer.label_names))
        column = labels.show(labels.encode(column)).rename(name)
    return groups.by_value(title, column)


def _by_answer(setup: Setup, key: GroupKey) -> Grouping:
    if key.quantile:
        subject = replace(key.subject, kind="score") if key.subject.kind == "prediction" else key.subject
        reading = read(setup, subject, setup.rows)
        return groups.by_quantile(f"the {reading.title}", pd.Series(reading.first), key.quantile)
    reading = read(setup, Subject("prediction"), setup.rows)
    if reading.scale != "label" or reading.labels is None:
        raise CannotJudge("The model predicts a number, so there are no predicted labels. Group by its deciles.")
    if setup.cases or any(each.is_on_prediction for each in setup.filters):
        return groups.by_value("the prediction", reading.show(reading.first).rename(sensitive.OUTPUT))
    if not reading.labels.complete and setup.predictor().model.task != "clustering":
        reading.labels.learn(setup.known_truth())
    return groups.by_label("the prediction", reading.first.astype(np.intp), reading.labels.names)
