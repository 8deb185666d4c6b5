"""Planning a rule about rows: which values a sweep visits, and whether a booster is asked a tree at a time.

Trees are summed only for a movement. A sum in another order differs in its last digits, which could decide a tie with
a bound or another model.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from mlbehave import words
from mlbehave.data import columns
from mlbehave.data.columns import Floats, Positions
from mlbehave.expressions.base import Source
from mlbehave.expressions.predicates import Comparison, Predicate
from mlbehave.expressions.values import Values
from mlbehave.inference.column_splits import ColumnSplits, column_splits
from mlbehave.inference.curves import Curves, Grid, refined_grid
from mlbehave.models.base import Model
from mlbehave.models.trees import FinalEstimator, Splits, TreeSum
from mlbehave.perturbations import tabular
from mlbehave.perturbations.rows import ChangedRows, check_size
from mlbehave.perturbations.tabular import points_between
from mlbehave.project.models import ScenarioModel
from mlbehave.project.setup import Setup

#: Beyond this many, it pays to find out which splits each row can meet.
MOST_POINTS_FOR_EVERY_ROW = 400
CELLS_AT_ONCE, ROWS_AT_FIRST = 2_000_000, 50
#: From this many rows, it pays to ask a booster a tree at a time.
LEAST_ROWS_OF_A_SUM, LEAST_ROWS_OF_A_MOVE, CELLS_OF_A_SUM = 1500, 300_000, 8_000_000


@dataclass(frozen=True)
class Plan:
    """The rows to judge, with every value that a sweep needs. `note` says how those were chosen."""

    rows: ChangedRows
    note: str = ""
    #: For a deep forest: from some rows, to pairs of a row and the first point beyond a split that it can meet.
    reach: Callable[[ChangedRows], tuple[Positions, Positions]] | None = None
    trees: TreeSum | None = None

    @property
    def sample(self) -> ChangedRows:
        """What shows the type and size of the answers: all the rows, or only the ends of a sweep in partitions."""
        if not (self.rows.sweep and (self.reach or self.trees)):
            return self.rows
        return tabular.with_sweep_points(self.rows, self.rows.sweep.points.to_numpy(float)[[0, -1]], is_exact=False)

    def partitions(self) -> Iterator[ChangedRows] | None:
        """Return the rows in parts that fit in memory, or None if they are judged at once."""
        if self.trees is None:
            return self._as_far_as_they_reach() if self.reach else None
        every = np.arange(len(self.rows.positions))
        size = max(1, CELLS_OF_A_SUM // max(self.rows.variant_count, len(self.trees.thresholds)))
        return (self.rows.subset(every[start : start + size]).with_trees(self.trees) for start in every[::size])

    def _as_far_as_they_reach(self) -> Iterator[ChangedRows]:
        """Yield a few rows at a time, each with only the values at which its own answer can change."""
        assert self.reach is not None
        rows, size, start = self.rows, ROWS_AT_FIRST, 0
        while start < len(rows.positions):
            part = rows.subset(np.arange(start, min(start + size, len(rows.positions))))
            own = _schedule(part, *self.reach(part))
            check_size(len(own), len(rows.positions), is_sweep=True)
            yield part.scheduled(own)
            start, size = start + size, max(1, CELLS_AT_ONCE // len(own))


def _schedule(rows: ChangedRows, places: Positions, beyond: Positions) -> Positions:
    """Return the place of each variant's value for each row: both ends, and the first beyond each split it meets."""
    assert rows.sweep is not None
    count, every = len(rows.sweep.points), np.arange(len(rows.positions))
    keys = np.sort(np.r_[places * count + np.minimum(beyond, count - 1), every * count, (every + 1) * count - 1])
    places, chosen = np.divmod(keys[np.r_[True, keys[1:] != keys[:-1]]], count)
    turns = np.arange(len(places)) - np.searchsorted(places, every)[places]
    schedule = np.full((turns.max() + 1, len(every)), -1, np.int32)
    schedule[turns, places] = chosen
    return schedule


@dataclass(frozen=True)
class _SweptModel:
    """A model that the rule judges and that gets the swept column."""

    title: str
    curves: Curves
    found: ColumnSplits


def planned(source: Source, predicate: Predicate[Values]) -> Plan:
    """Plan how the rows are scored for this predicate."""
    setup, rows = source.setup, source.rows
    models = [role(setup) for role in predicate.models]
    if rows.sweep is None:
        return Plan(_summed(models[0], rows) if predicate.is_movement else rows)
    column, grid = rows.sweep.column, rows.sweep.points.to_numpy(float)
    start = f"{words.quoted(setup.title(column))} rose from {words.plain(grid[0])} to {words.plain(grid[-1])}"
    data_values = tabular.values_within(rows, column, grid[0], grid[-1])
    data_values = data_values[data_values % 1 == 0] if rows.sweep.only_whole else data_values
    sides = [_swept_model(each, rows, data_values) for each in models if column in each.inputs.column_forms]
    doubts = [f"{each.title} {each.found.why_inexact}" for each in sides if each.found.why_inexact]
    if isinstance(predicate, Comparison) and column in map(setup.column, predicate.right.columns):
        doubts.append("the rule compares with that column itself")
    if sides and not doubts:
        return _exact(setup, rows, sides, predicate.is_movement, start)
    return _on_a_grid(setup, rows, sides, data_values, start, f", since {doubts[0]}" if doubts else "")


def _swept_model(model: ScenarioModel, rows: ChangedRows, data_values: Floats) -> _SweptModel:
    assert rows.sweep is not None
    curves = Curves(model.inputs, rows, model.setup.project.settings.batch_size)
    heads = _heads(model.setup, curves.inputs.predictor.model)
    found = column_splits(curves, heads, data_values, rows.sweep.only_whole)
    if found.why_inexact and not rows.sweep.only_whole and _is_whole(rows):  # It may be made for whole numbers alone.
        found = column_splits(curves, heads, data_values, only_whole=True)
    return _SweptModel(f"the {model.title}", curves, found)


def _heads(setup: Setup, model: Model) -> list[FinalEstimator]:
    return setup.project.cached(
        ("heads", model), lambda: [replace(h, splits=cache(h.splits)) for h in model.final_estimators()]
    )


def _is_whole(rows: ChangedRows) -> bool:
    """Say whether the first grid is of whole numbers, as it is if the data is or if the step asked for them."""
    assert rows.sweep is not None
    return tabular.are_whole(rows.sweep.points.to_numpy(float))


def _points(rows: ChangedRows, sides: list[_SweptModel], only_whole: bool) -> Floats:
    """Return a value in each interval between the splits of these models."""
    assert rows.sweep is not None
    low, high = rows.sweep.points.to_numpy(float)[[0, -1]]
    points = points_between(Splits.joined([each.found.splits for each in sides]).lower, low, high)
    return points[points % 1 == 0] if only_whole else points


def _exact(setup: Setup, rows: ChangedRows, sides: list[_SweptModel], may_sum: bool, start: str) -> Plan:
    only_whole = any(each.found.only_whole for each in sides)
    points, splits = _points(rows, sides, only_whole), Splits.joined([each.found.splits for each in sides])
    count = int(((splits.lower >= points[0]) & (splits.lower < points[-1])).sum())
    start += " in whole numbers" * only_whole
    note = f"{start} through every interval between the model's {words.count(count, 'split')}, so this is exact."
    if not count:
        note = f"{start}. The model has no split there, so nothing could move. This is exact."
    if probe_count := max(each.found.probe_count for each in sides):
        note += f" The steps that prepare the column were followed at {words.count(probe_count, 'value')}."
    if _is_whole(rows) and not tabular.are_whole(points):
        note += " Some intervals hold no whole number. To skip those, add `in whole numbers`."
    reach = trees = None
    if len(rows.varied_columns) == 1 and count:
        if splits.tree_sum and may_sum and len(rows.positions) >= LEAST_ROWS_OF_A_SUM:
            trees = setup.project.cached(splits.tree_sum, splits.tree_sum)
            trees = trees and replace(trees, scaled=sides[0].found.scaled)
        if splits.reach and not trees and len(points) > MOST_POINTS_FOR_EVERY_ROW:
            reach = partial(_reached, sides[0], sides[0].found.scaled(points))
    rows = tabular.with_sweep_points(rows, points, is_exact=True)
    if reach is None:
        check_size(rows.variant_count, len(rows.positions), is_sweep=True)
    return Plan(rows, note, reach, trees)


def _reached(side: _SweptModel, scaled_points: Floats, rows: ChangedRows) -> tuple[Positions, Positions]:
    assert side.found.splits.reach is not None
    every = np.arange(len(rows.positions))
    places, lower = side.found.splits.reach(side.curves.inputs.changed_batch(rows, every, np.zeros_like(every)))
    return places, np.searchsorted(scaled_points, lower, "right")


def _on_a_grid(
    setup: Setup, rows: ChangedRows, sides: list[_SweptModel], data_values: Floats, start: str, cause: str
) -> Plan:
    """Plan a grid, with the splits of any model that is exact and finer steps for any that is not."""
    assert rows.sweep is not None
    whole, grids = _is_whole(rows), list[Grid]()
    for each in (each for each in sides if each.found.why_inexact):
        scored = partial(setup.project.scorer.predict, each.curves.inputs, each.curves.finest_method)
        grids.append(refined_grid(each.curves, np.union1d(data_values, _points(rows, [each], whole)), whole, scored))
    exact = [each for each in sides if not each.found.why_inexact]
    only_whole = rows.sweep.only_whole or any(each.found.only_whole for each in sides)
    parts = [rows.sweep.points.to_numpy(float), _points(rows, exact, only_whole), *(each.points for each in grids)]
    points = np.unique(np.concatenate(parts))
    rows = tabular.with_sweep_points(rows, points, is_exact=True)
    check_size(rows.variant_count, len(rows.positions), is_sweep=True)
    note = f"{start} on a grid of {words.count(len(points), 'point')}{cause}."
    if np.array_equal(points, int(points[0]) + np.arange(len(points))):
        return Plan(rows, f"{note} They are all the whole numbers.")
    if np.isin(data_values, points).all():
        note += " They include every value that the data has there."
    elif grids:
        tried = int(np.isin(data_values, grids[0].values_tried).sum())
        values = f"{words.number(tried)} of the" if tried < len(data_values) else "All the"
        note += (
            f" {values} data's {words.count(len(data_values), 'value')} there were tried on "
            f"{words.count(grids[0].rows_tried, 'row')}, and the worst of them on every row."
        )
    finer = " The grid is finer around its worst steps." * bool(grids)
    return Plan(rows, f"{note}{finer} What lies between the points is not seen.")


def _summed(model: ScenarioModel, rows: ChangedRows) -> ChangedRows:
    """Have a plain change of one input in many rows scored by only the trees that it bears on."""
    if len(rows.positions) < LEAST_ROWS_OF_A_MOVE or rows.varied_columns or model.spec.logs:
        return rows
    setup, inputs = model.setup, model.inputs
    changed = [(place, each) for place, each in enumerate(inputs.input_columns) if each.column in rows.edits]
    if len(changed) != 1 or not inputs.predictor.model.has_margin_changes:
        return rows
    ((place, given),) = changed
    if given.form != "number" or not columns.is_number(rows.current(given.column)):
        return rows
    splits = next((head.splits(place) for head in _heads(setup, inputs.predictor.model)), None)
    trees = splits and splits.tree_sum and setup.project.cached(splits.tree_sum, splits.tree_sum)
    return rows.with_trees(trees) if trees else rows
