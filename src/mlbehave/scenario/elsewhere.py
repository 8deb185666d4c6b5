"""The same scenario on other data, for a comparison."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data import matching
from mlbehave.data.table import Table
from mlbehave.errors import CannotJudge, NoRowLeft
from mlbehave.scenario.setup import Narrowing, Setup

_KEEP_ALL = Narrowing("", lambda setup, positions: positions)


def other_table(setup: Setup, name: str | None, may_be_same: bool = False) -> Table:
    """With no `name`, the training data."""
    table = setup.training if name is None else setup.project.data(name)
    if table is None:
        raise CannotJudge('No training data is given. Add `Given the training data "..."` above.')
    if (table.path, table.part) == (setup.table.path, setup.table.part) and not may_be_same:
        raise CannotJudge("The two data sets are one and the same, so comparing them would check nothing.")
    return table


def whole(setup: Setup, table: Table) -> Setup:
    """That table need not hold the true answer."""
    truth = setup.truth if setup.truth and table.find(setup.truth, setup.project.settings.columns) else None
    return replace(setup, data=table, cases=None, narrowings=(), whole_change=None, truth=truth)


def on_training_rows(setup: Setup) -> Setup:
    """Those that it learned from in this scenario, or else all of the training data."""
    if not setup.trainings:
        return whole(setup, other_table(setup, None, may_be_same=True))
    plan = setup.trainings[0].plan
    return replace(
        whole(setup, plan.table),
        narrowings=(
            Narrowing("that it did not learn from", lambda *_: np.unique(plan.drawn(setup.project.settings.seed))),
        ),
    )


def check_unseen(setup: Setup) -> None:
    """Rows with few different values repeat by chance, so only rows that are all but unique can show a leak."""
    table = setup.trainings[0].plan.table if setup.trainings else setup.training
    if table is setup.table:
        raise CannotJudge(
            'These are the rows that it learned from. Give both `the training data "..."` and `the data "..."`.'
        )
    if table is None:
        return
    seen, count = on_training_rows(setup), len(setup.rows.positions)
    days = setup.table.day_first, table.day_first
    pairs = [
        matching.comparable(setup.values(name), seen.values(name), days) for name in columns_in_common(setup, seen)
    ]
    shared = int(matching.shared_rows(pairs, (count, len(seen.rows.positions)))[0].sum())
    if shared > count / 2 and pd.concat([ours for ours, _ in pairs], axis=1).duplicated().mean() < 0.05:
        raise CannotJudge(f"It learned from {shared:,} of these {words.count(count, 'row')}, so they are no test.")


def on_other_data(setup: Setup, name: str | None, may_be_same: bool = False) -> tuple[Setup, list[str]]:
    """Like is compared with like, so the filters apply there too. One that finds no row, as for last week, cannot."""
    table = other_table(setup, name, may_be_same)
    other, skipped = whole(setup, table), 0
    for narrowing in setup.narrowings:
        tried = replace(other, narrowings=(*other.narrowings, narrowing))
        try:
            _ = tried.narrowed
        except NoRowLeft:
            tried, skipped = replace(other, narrowings=(*other.narrowings, _KEEP_ALL)), skipped + 1
        other = tried
    if not setup.narrowings:
        return other, []
    if skipped:
        return other, [
            f"{words.count(skipped, 'filter')} would leave nothing of {table.title}, and did not apply there."
        ]
    return other, [f"The filters applied to {table.title} too."]


def columns_in_common(setup: Setup, other: Setup) -> list[str]:
    """Apart from the answers."""
    answers = setup.answer_columns
    if not (common := [name for name in setup.table.names if name not in answers and other.table.find(name)]):
        raise CannotJudge(f"There is no column that both {setup.table.title} and {other.table.title} have.")
    return common
