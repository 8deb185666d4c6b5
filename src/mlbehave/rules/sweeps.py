"""Where trees read a changed column as it is: making `rises` exact, and choosing to ask a tree at a time.

Trees are summed only for a movement. A sum in another order differs in its last digits, which could decide a tie with
a bound or another model.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mlbehave import words
from mlbehave.changes import arithmetic
from mlbehave.changes.intervals import points_between
from mlbehave.changes.rows import ChangedRows, check_size
from mlbehave.checks.judging import is_movement
from mlbehave.data import columns
from mlbehave.data.columns import Floats, Positions
from mlbehave.language.terms import Comparison, Rule, Subject
from mlbehave.models.splits import Reach, Splits, TreeSum
from mlbehave.scenario.readings import selection_of
from mlbehave.scenario.setup import Setup
from mlbehave.scoring.feed import Feed

#: Beyond this many, it pays to find out which splits each row can meet.
MOST_POINTS_FOR_EVERY_ROW = 400
CELLS_AT_ONCE, ROWS_AT_FIRST = 2_000_000, 50
#: From this many rows, it pays to ask a booster a tree at a time.
LEAST_ROWS_OF_A_SUM, LEAST_ROWS_OF_A_MOVE, CELLS_OF_A_SUM = 1500, 300_000, 8_000_000


@dataclass(frozen=True)
class Sweep:
    """`rows` has every value that any row needs. `note` says how they were chosen."""

    rows: ChangedRows
    note: str
    #: For a deep forest, which splits a row can meet, and how that forest gets its rows.
    reach: tuple[Reach, Feed] | None = None
    trees: TreeSum | None = None

    @property
    def is_in_parts(self) -> bool:
        return bool(self.reach or self.trees)

    @property
    def ends(self) -> ChangedRows:
        assert self.rows.sweep is not None
        return arithmetic.through(self.rows, self.rows.sweep.points.to_numpy(float)[[0, -1]], is_exact=False)

    def in_parts(self) -> Iterator[ChangedRows]:
        if self.trees is None:
            yield from self._as_far_as_they_reach()
            return
        every = np.arange(len(self.rows.positions))
        size = max(1, CELLS_OF_A_SUM // max(self.rows.variant_count, len(self.trees.thresholds)))
        for start in every[::size]:
            yield self.rows.narrowed(every[start : start + size]).summed(self.trees)

    def _as_far_as_they_reach(self) -> Iterator[ChangedRows]:
        """A few rows at a time, each with only the values at which its own answer can change."""
        assert self.reach is not None
        (reach, feed), rows, size, start = self.reach, self.rows, ROWS_AT_FIRST, 0
        while start < len(rows.positions):
            part = rows.narrowed(np.arange(start, min(start + size, len(rows.positions))))
            places = np.arange(len(part.positions))
            own = _schedule(part, *reach(feed.changed_batch(part, places, np.zeros_like(places))))
            check_size(len(own), len(rows.positions), is_sweep=True)
            yield part.scheduled(own)
            start, size = start + size, max(1, CELLS_AT_ONCE // len(own))


def _schedule(rows: ChangedRows, places: Positions, last_lower: Floats) -> Positions:
    """For each variant and row, the place of its value: both ends, and the first beyond each split that it meets."""
    assert rows.sweep is not None
    points, every = rows.sweep.points.to_numpy(float), np.arange(len(rows.positions))
    beyond = np.minimum(np.searchsorted(points.astype(last_lower.dtype), last_lower, "right"), len(points) - 1)
    keys = np.sort(np.r_[places * len(points) + beyond, every * len(points), (every + 1) * len(points) - 1])
    places, chosen = np.divmod(keys[np.r_[True, keys[1:] != keys[:-1]]], len(points))
    turns = np.arange(len(places)) - np.searchsorted(places, every)[places]
    schedule = np.full((turns.max() + 1, len(every)), -1, np.int32)
    schedule[turns, places] = chosen
    return schedule


def planned(setup: Setup, rows: ChangedRows, subject: Subject, rule: Rule) -> Sweep:
    assert rows.sweep is not None
    column, grid = rows.sweep.column, rows.sweep.points.to_numpy(float)
    start = f"{words.quoted(setup.title(column))} rose from {words.plain(grid[0])} to {words.plain(grid[-1])}"
    other = rule.other if isinstance(rule, Comparison) else None
    sides = [] if subject.kind == "column" else [subject.production, *[True] * bool(other and not other.column)]
    found = [_splits(setup, production, column) for production in sides]
    known = [each for each in found if isinstance(each, Splits)]
    hindrances = [each for each in found if isinstance(each, str)]
    if other and other.column and setup.column(other.column) == column:
        hindrances.append("the rule compares with that column itself")
    if not known:
        is_whole = np.array_equal(grid, int(grid[0]) + np.arange(len(grid)))
        seen = "They are all the whole numbers." if is_whole else "What lies between them is not seen."
        cause = f", since {hindrances[0]}" if hindrances else ""
        return Sweep(rows, f"{start} on a grid of {len(grid)} points{cause}. {seen}")
    splits = Splits.joined(known)
    points = points_between(splits.lower, splits.upper, grid[0], grid[-1])
    count = int(((splits.upper > grid[0]) & (splits.lower < grid[-1])).sum())
    note = f"{start} through every interval between the model's {words.count(count, 'split')}, so this is exact."
    if hindrances:
        points = np.union1d(points, grid)
        note = f"{start} through the model's splits and a grid, since {hindrances[0]}. What lies between is not seen."
    elif not count:
        note = f"{start}. The model has no split there, so nothing could move. This is exact."
    if rows.sweep.only_whole:
        points = points[points % 1 == 0]
    elif arithmetic.are_whole(grid) and not arithmetic.are_whole(points):
        note += " Some of them hold no whole number. To skip those, add `in whole numbers`."
    reach = trees = None
    rows_are_independent = len(rows.spreads) == 1 and not hindrances and not _is_ranked(setup, subject)
    if (
        splits.tree_sum
        and rows_are_independent
        and is_movement(rule)
        and len(rows.positions) >= LEAST_ROWS_OF_A_SUM
        and count
    ):
        trees = setup.project.once(splits.tree_sum, splits.tree_sum)
    if splits.reach and not trees and rows_are_independent and len(points) > MOST_POINTS_FOR_EVERY_ROW:
        reach = splits.reach, setup.feed(next(side for side, each in zip(sides, found, strict=True) if each))
    rows = arithmetic.through(rows, points, is_exact=not hindrances)
    if reach is None:
        check_size(rows.variant_count, len(rows.positions), is_sweep=True)
    return Sweep(rows, note, reach, trees)


def summed(setup: Setup, rows: ChangedRows, subject: Subject, rule: Rule) -> ChangedRows:
    """A plain change of one input in many rows may be scored by the trees that it bears on, too."""
    if (
        len(rows.positions) < LEAST_ROWS_OF_A_MOVE
        or rows.spreads
        or not is_movement(rule)
        or setup.is_logged(subject.production)
    ):
        return rows
    forms = setup.feed(subject.production).forms
    changed = [column for column in rows.edits if column in forms]
    if len(changed) != 1 or forms[changed[0]] != "number" or not columns.is_number(rows.current(changed[0])):
        return rows
    splits = (
        _splits(setup, subject.production, changed[0]) if setup.predictor(subject.production).model.sums_moves else None
    )
    trees = isinstance(splits, Splits) and splits.tree_sum and setup.project.once(splits.tree_sum, splits.tree_sum)
    return rows.summed(trees) if trees else rows


def _splits(setup: Setup, production: bool, column: str) -> Splits | str | None:
    """Or why there are none to go by. None if the model does not get the column."""
    feed, who = setup.feed(production), f"the {'production ' * production}model"
    places = [place for place, each in enumerate(feed.inputs) if each.column == column]
    if not places:
        return None
    if feed.predictor.prepare:
        return f"`prepare` hides the column from {who}"
    model = feed.predictor.model
    splits = setup.project.once(("splits", model, places[0]), lambda: model.splits(places[0]))
    return splits if splits and len(places) == 1 else f"{who} is not made of trees that read the column as it is"


def _is_ranked(setup: Setup, subject: Subject) -> bool:
    """Then a row's answer depends on the others' at the same value."""
    selection = selection_of(setup, subject.production)
    return subject.kind == "prediction" and bool(selection and selection.is_by_rank)
