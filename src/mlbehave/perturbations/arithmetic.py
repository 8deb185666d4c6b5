"""Changes to a number: shifts, factors, noise and sweeps. They never round, and leave missing values missing."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlbehave import words
from mlbehave.data import columns, dates, numbers
from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Amount
from mlbehave.perturbations.rows import ChangedRows, ColumnVariants

GRID_POINTS = 50


def shift(rows: ChangedRows, column: str, amount: Amount, sign: int) -> ChangedRows:
    """Add an amount to a column, or subtract it if `sign` is -1. A percentage is of each value's magnitude."""
    current = _quantity(rows, column)
    if amount.unit == "points" and len(known := _sorted_known_values(rows, column)) and np.median(np.abs(known)) > 1:
        raise CannotJudge(
            f"{words.quoted(column)} does not run from 0 to 1, so a percentage point is unclear. Write a plain number."
        )
    # By way of the percentage, 100 plus 10% is 110 to the last digit.
    step = np.abs(current) * round(100 * amount.size, 12) / 100 if amount.is_relative else amount.size
    return _with_numbers(rows, column, current + sign * step, ("shift", sign * amount.size, amount.is_relative))


def multiply(rows: ChangedRows, column: str, factor: float) -> ChangedRows:
    return _with_numbers(rows, column, _quantity(rows, column) * factor, ("multiply", factor))


def add_noise(rows: ChangedRows, column: str, share: float) -> ChangedRows:
    """Add Gaussian noise whose deviation is `share` of the column's own."""
    if share < 0:
        raise CannotJudge("Noise has no sign. Leave out the minus.")
    current, known = _quantity(rows, column), _sorted_known_values(rows, column)
    deviation = known.std(ddof=1) if len(known) > 1 else 0
    noise = rows.source.random.normal(f"noise {column}", rows.positions) * share * deviation
    return _with_numbers(rows, column, current + noise, ("noise", share))


def sweep(rows: ChangedRows, column: str, ends: tuple[float, float] | None, only_whole: bool = False) -> ChangedRows:
    """Make a column rise from end to end, through even steps and as many again where the data is dense."""
    _quantity(rows, column)
    known = _sorted_known_values(rows, column)
    if ends is None and (not len(known) or known[0] == known[-1]):
        raise CannotJudge(f"{words.quoted(column)} has no range here. Give one, as in `rises from 20 to 200`.")
    low, high = ends or (known[0], known[-1])
    if only_whole:
        low, high = math.ceil(low), math.floor(high)
    if low >= high:
        raise CannotJudge(f"A column rises from a lower value to a higher one, not from {low} to {high}.")
    grid = np.r_[even_steps(low, high, GRID_POINTS), thinned(known[(known >= low) & (known <= high)], GRID_POINTS)]
    if only_whole or are_whole(np.r_[known, low, high]):
        grid = grid.round()
    points = _in_dtype_of(rows.before(column), np.unique(np.r_[grid, low, high]))
    return rows.with_variants(column, pd.Series(points, name=column), is_sweep=True, only_whole=only_whole)


def with_sweep_points(rows: ChangedRows, points: Floats, is_exact: bool) -> ChangedRows:
    """Return the same sweep through other points."""
    assert rows.sweep is not None
    column = rows.sweep.column
    values = pd.Series(_in_dtype_of(rows.before(column), points), name=column)
    own = rows.original_indices(values, column)
    return replace(
        rows, varied_columns=(*rows.varied_columns[:-1], ColumnVariants(column, values, own, True, is_exact))
    )


def values_within(rows: ChangedRows, column: str, low: float, high: float) -> Floats:
    """Return the data's distinct values of a column in that range, sorted."""
    known = np.unique(rows.source.reference_column(column).to_numpy(float))
    return known[(known >= low) & (known <= high)]


def intervals(lower: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """Return the first and last values of the intervals into which a model's splits cut `low` to `high`.

    `lower` holds the last value below each split.
    """
    inside = lower[(lower >= low) & (lower < high)]
    return np.r_[low, np.nextafter(inside, np.inf)], np.r_[inside, high]


def points_between(lower: Floats, low: float, high: float) -> Floats:
    """Return `low`, `high`, and one value in each other interval between the splits."""
    starts, ends = intervals(lower, low, high)
    return np.concatenate([[low], _roundest(starts[1:-1], ends[1:-1]), [high]])


def even_steps(low: float, high: float, count: int) -> Floats:
    """Return about `count` evenly spaced values from `low` to `high`, with no more digits than they need."""
    points, slack = np.linspace(low, high, count)[1:-1], (high - low) / count / 10
    return np.unique(np.r_[low, _roundest(points - slack, points + slack).clip(low, high), high])


def thinned(values: npt.NDArray[Any], most: int) -> npt.NDArray[Any]:
    """Return at most `most` of the values, evenly spaced by index."""
    return values if len(values) <= most else values[np.linspace(0, len(values) - 1, most).astype(np.intp)]


def are_whole(values: Floats) -> bool:
    return bool(columns.whole_mask(values).all())


def _roundest(starts: Floats, ends: Floats) -> Floats:
    """Return the number with the fewest digits in each interval, so that a failure can be read and typed again."""
    middles = starts / 2 + ends / 2
    points, pending = middles.clip(starts, ends), np.arange(len(starts))
    coarsest = int(np.log10(np.abs(np.r_[starts, ends, 1]).max())) + 1
    for digits in range(-coarsest, 20):
        for near in middles, starts, ends:  # The middle of -1 and just below 0 rounds to 0, which is outside.
            tried = near[pending].round(digits) + 0.0
            fits = (tried >= starts[pending]) & (tried <= ends[pending])
            points[pending[fits]], pending = tried[fits], pending[~fits]
        if not len(pending):
            break
    return points


def _quantity(rows: ChangedRows, column: str) -> Floats:
    """Return a column's current values as floats, or raise if it is no quantity."""
    current = rows.current(column)
    is_category = rows.source.form(column) in ("text", "code")
    if not is_category and numbers.is_mostly_numbers(rows.source.column(column)):
        numbers.as_numbers(rows.source.column(column))  # Its error names the word.
    if is_category or not columns.is_number(current) or rows.source.table.is_stored_as_category(column):
        what = "is a category" if is_category or columns.is_text(current) else f"holds {numbers.kind_of(current)}"
        what = "holds dates" if dates.holds_dates(current) else what
        raise CannotJudge(
            f"{words.quoted(column)} {what}, which cannot be changed by an amount. "
            "Use `is set to`, `is changed from ... to` or `takes every other value`."
        )
    return current.to_numpy(float)


def _sorted_known_values(rows: ChangedRows, column: str) -> Floats:
    known = rows.source.reference_column(column).to_numpy(float)
    return np.sort(known[np.isfinite(known)])


def _in_dtype_of(column: pd.Series, values: Floats) -> Floats:
    # Integers keep their dtype for as long as they stay whole.
    return values.astype(np.int64) if column.dtype.kind in "iu" and are_whole(values) else values


def _with_numbers(rows: ChangedRows, column: str, new: Floats, how: Hashable) -> ChangedRows:
    current = rows.current(column)
    return rows.edited(column, pd.Series(_in_dtype_of(current, new), current.index, name=column, copy=False), how)
