"""Which rows a model selects: those beyond a cut-off, or the top so many."""

from collections.abc import Iterator

import numpy as np

from mlbehave import words
from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.data.groups import by_period, by_value
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Selection
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.setup import Setup


def competing_rows(setup: Setup, selection: Selection, rows: ChangedRows) -> Setup:
    """Return the setup whose rows are ranked: those that the filters above the selecting step leave."""
    if selection.within and setup.column(selection.within) in rows.changed_columns:
        raise CannotJudge(
            f"The rows compete within each {words.quoted(selection.within)}, so a change to it would move them to "
            "another cut-off. Write the rule about `the score`, or select among all the rows."
        )
    return setup.as_seen_from(selection.filters_before)


def by_cut_off(selection: Selection, scores: Iterator[Floats]) -> Iterator[Mask]:
    return (each >= selection.cut_off if selection.sign > 0 else each <= selection.cut_off for each in scores)


def by_rank(
    pool: Setup, selection: Selection, pool_scores: Floats, rows: Positions, scores: Iterator[Floats]
) -> Iterator[Mask]:
    """Say whether each of `rows` reaches the cut-off that selects so many of the pool before any change.

    Where the cut-off parts rows with equal scores, they are drawn by lot.
    """
    positions, group = pool.rows.positions, _groups(pool, selection)
    sizes = np.bincount(group)
    quota = np.ceil(np.round(sizes * selection.share, 9)) if selection.share else np.full(len(sizes), selection.count)
    if (quota >= sizes).all():
        raise CannotJudge(f"That selects every one of the {words.count(len(positions), 'row')}. Select fewer.")
    by_lot, ranked = pool.random.order("ties", positions), selection.sign * pool_scores
    lots = np.empty(len(positions), np.intp)
    lots[by_lot] = np.arange(len(positions))
    order = by_lot[np.lexsort((-ranked[by_lot], group[by_lot]))]
    edge = np.cumsum(sizes) - sizes + np.minimum(quota, sizes - 1).astype(np.intp)
    last_in, first_out = order[edge - 1], order[edge]
    cut_off = np.where(quota >= sizes, -np.inf, ranked[last_in])
    last_lot = np.where(ranked[first_out] == cut_off, lots[last_in], len(lots))
    places = np.searchsorted(positions, rows)
    own_cut_off, wins_ties = cut_off[group[places]], lots[places] <= last_lot[group[places]]
    for each in scores:
        yield (selection.sign * each > own_cut_off) | ((selection.sign * each == own_cut_off) & wins_ties)


def _groups(pool: Setup, selection: Selection) -> Positions:
    positions = pool.rows.positions
    if selection.within is None:
        return np.zeros(len(positions), np.intp)
    column = pool.values(selection.within)
    period = selection.period
    return (by_period("", column, period, pool.table.day_first) if period else by_value("", column)).of_row
