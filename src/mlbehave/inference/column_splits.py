"""The values of a swept column at which a model's prediction can change.

Preprocessing is treated as a black box. It is run on one row to see which of an estimator's inputs follow the column,
and on every row to see that they follow the column alone. Bisection then finds the values of the column at which those
inputs cross the estimator's splits.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.errors import CannotJudge
from mlbehave.inference.curves import Curves
from mlbehave.models import answers
from mlbehave.models.trees import FinalEstimator, Splits
from mlbehave.perturbations.tabular import even_steps, intervals, thinned

#: The preprocessing is tried at so many even steps, and at up to so many of the data's values.
EVEN_PROBES, MOST_DATA_PROBES = 1025, 15_000
#: Numbers that are often written for "no value", and so treated apart.
SENTINELS = (0, -1, *(sign * (10**digits - 1) for digits in range(1, 8) for sign in (1, -1)))
#: In rows: of a first look at the preprocessing, of its full check, and of one round of bisection.
ROWS_AT_FIRST, ROWS_CHECKED, ROWS_A_ROUND = 500, 10_000, 4096
#: How many intervals the model's own predictions are compared in, for a quick model and a slow one.
INTERVALS_CHECKED, INTERVALS_CHECKED_IF_SLOW = 2000, 100
MOST_SPLITS = 100_000
#: Stands for NaN, so that two missing values are equal.
_MISSING = float(np.finfo(float).min)

# Each follows the words "the model".
NOT_TREES = "is not made of trees alone"
_MIXED = "combines the column with others"
_REORDERED = "does not keep the order of the column's values"
_NOT_FLAT = "also changes its answer between its splits"
_REFUSED = "does not take every value in between"


@dataclass(frozen=True)
class ColumnSplits:
    """The splits of the model of `curves`, in the units of the swept column."""

    curves: Curves
    splits: Splits
    #: Why the prediction may also change elsewhere. None if it cannot.
    why_inexact: str | None = None
    #: From values of the column to those that the `reach` and `tree_sum` of the splits go by.
    scaled: Callable[[Floats], Floats] = np.asarray
    #: At how many values the preprocessing was tried, if there is any.
    probe_count: int = 0
    #: Whether they say nothing of the fractions between whole numbers.
    only_whole: bool = False


def column_splits(
    curves: Curves, estimators: Sequence[FinalEstimator], data_values: Floats, only_whole: bool
) -> ColumnSplits:
    """Return the model's splits on the swept column. `data_values` are the data's own within the range, sorted."""
    low, high = curves.sweep.points.to_numpy(float)[[0, -1]]
    try:
        parts = [_estimator_splits(curves, estimator, data_values, only_whole) for estimator in estimators]
        doubt = next((each.why_inexact for each in parts if each.why_inexact), None) if parts else NOT_TREES
        splits = Splits.joined([each.splits for each in parts])
        if doubt is None and not _is_flat(curves, *intervals(splits.lower, low, high), only_whole):
            doubt = _NOT_FLAT
    except CannotJudge:  # If it refuses a value that the sweep needs, scoring will name it.
        return ColumnSplits(curves, Splits.joined([]), _REFUSED)
    probe_count = max((each.probe_count for each in parts), default=0)
    return ColumnSplits(curves, splits, doubt, parts[0].scaled if parts else np.asarray, probe_count, only_whole)


def _estimator_splits(curves: Curves, estimator: FinalEstimator, data_values: Floats, whole: bool) -> ColumnSplits:
    if estimator.preprocess or curves.inputs.predictor.prepare:
        return _through_preprocessing(_Features(curves, estimator), data_values, whole)
    column = curves.sweep.column
    parts = [estimator.splits(place) for place, each in enumerate(curves.inputs.input_columns) if each.column == column]
    return ColumnSplits(curves, Splits.joined([each for each in parts if each]), None if all(parts) else NOT_TREES)


def _is_flat(curves: Curves, starts: Floats, ends: Floats, whole: bool) -> bool:
    """Tell whether the model's own predictions are the same at both ends of each interval, for some of the rows."""
    # At a split itself, the last digit of a transformed value may depend on the batch.
    inset = 1e-12 * np.maximum(np.abs(starts), np.abs(ends)) + 1e-9 * (ends - starts)
    starts, ends = (np.ceil(starts), np.floor(ends)) if whole else (starts + inset, ends - inset)
    if not len(wide := np.flatnonzero(starts < ends)):
        return True
    most = INTERVALS_CHECKED_IF_SLOW if curves.is_slow else INTERVALS_CHECKED
    some = np.linspace(0, curves.count - 1, min(curves.count, max(1, most // len(wide)))).astype(np.intp)
    wide = thinned(wide, most)
    chosen, places = np.repeat(some, len(wide)), np.tile(wide, len(some))
    first, last = np.split(curves.predict(np.tile(chosen, 2), np.r_[starts[places], ends[places]]), 2)
    rounding = max(100 * float(np.finfo(first.dtype).eps), 1e-12) if first.dtype.kind == "f" else 0
    return bool(np.abs(first - last).max() <= rounding * np.abs(first).max())


class _Features:
    """What one final estimator gets after its preprocessing, for pairs of a curve and a value of the swept column."""

    def __init__(self, curves: Curves, estimator: FinalEstimator) -> None:
        self.curves, self.estimator, self.is_sparse = curves, estimator, False

    def preprocessed(self, rows: pd.DataFrame) -> Any:
        predictor = self.curves.inputs.predictor
        rows, preprocess = predictor.for_model(rows), self.estimator.preprocess
        return answers.call_user_code(preprocess, rows, "", not predictor.model.is_pure) if preprocess else rows

    def tables(self, curves: Positions, values: Floats) -> Iterator[Any]:
        """Yield the features a batch at a time, as floats. A sparse table stays sparse."""
        for batch, _ in self.curves.batches(curves, values):
            table = self.preprocessed(batch)
            self.is_sparse |= hasattr(table, "tocsr")
            yield _as_floats(table)

    def along(self, values: Floats, places: Positions) -> Floats:
        """Return the features at these indexes, on the first curve."""
        return np.concatenate([_dense(each[:, places]) for each in self.tables(np.zeros(len(values), np.intp), values)])

    def moving(self, probes: Floats) -> Positions:
        """Return the indexes of the features that change along the first curve."""
        tables = self.tables(np.zeros(len(probes), np.intp), probes)
        first = next(self.tables(np.zeros(1, np.intp), probes[:1]))
        changed = [_differing(each, first[np.zeros(each.shape[0], np.intp)]) for each in tables]
        return np.flatnonzero(np.logical_or.reduce(changed))

    def mixed(self, places: Positions, some: Positions, values: Floats, rows: int) -> Positions:
        """Return the features that move otherwise on `some` curves than on the first, where only `places` move.

        Each curve is tried at the last value and at its share of the others, in about so many `rows`.
        """
        each = int(np.clip(rows // len(some), 1, len(values)))
        spaced = np.linspace(0, len(values), each, endpoint=False).astype(np.intp)
        indexes = np.c_[np.add.outer(np.arange(len(some)), spaced) % len(values), np.full(len(some), -1)].ravel()
        chosen, expected, done, found = np.repeat(some, each + 1), self.along(values, places), 0, []
        starts = self.tables(chosen, np.full(len(chosen), values[0]))
        for start, table in zip(starts, self.tables(chosen, values[indexes]), strict=True):
            own = expected[indexes[done : (done := done + table.shape[0])]]
            differs = _differing(table, start)
            differs[places] = ~np.isclose(_dense(table[:, places]), own, 1e-9, 0).all(axis=0)
            differs[places] |= ~np.isclose(_dense(start[:, places]), expected[0], 1e-9, 0).all(axis=0)
            found.append(differs)
        return np.flatnonzero(np.logical_or.reduce(found))


def _through_preprocessing(features: _Features, data_values: Floats, whole: bool) -> ColumnSplits:
    """Return the splits on each feature that follows the column alone, as values of the column."""
    low, high = features.curves.sweep.points.to_numpy(float)[[0, -1]]
    sentinels = [each for each in (*SENTINELS, *features.estimator.sentinels) if low <= each <= high]
    probes = np.r_[even_steps(low, high, EVEN_PROBES), thinned(data_values, MOST_DATA_PROBES), sentinels]
    probes = np.unique(probes.round() if whole else probes)
    moving, every = features.moving(probes), np.arange(features.curves.count)
    mixed = features.mixed(moving, thinned(every, ROWS_AT_FIRST // 10), thinned(probes, 100), ROWS_AT_FIRST)
    places = np.setdiff1d(moving, mixed)
    values = features.along(probes, places)
    found = list(map(features.estimator.splits, places.tolist()))
    if features.is_sparse and features.estimator.skips_zeros:
        found = [each and each.isolating(0, np.float64) for each in found]
    # An estimator that is no tree still gives one prediction in each bin of a binned column.
    usable = [n for n, splits in enumerate(found) if splits or _is_binned(values[:, n])]
    is_ordered = all(_keeps_order(values[~np.isin(probes, sentinels), n]) for n in usable)
    doubt = NOT_TREES if len(usable) < len(found) else _MIXED if len(mixed) else None if is_ordered else _REORDERED
    places, values, found = places[usable], values[:, usable], [found[n] for n in usable]
    lower = _crossings(partial(features.along, places=places), found, probes, values, whole)
    if lower is None:
        return ColumnSplits(features.curves, Splits.joined([]), NOT_TREES)
    sides = np.unique(np.r_[lower, lower + 1 if whole else np.nextafter(lower, np.inf), thinned(probes, 100)])
    if doubt is None and len(features.mixed(places, every, sides, ROWS_CHECKED)):
        doubt = _MIXED
    plain = ColumnSplits(features.curves, Splits(lower), doubt, probe_count=len(probes))
    if len(found) != 1 or found[0] is None or values[0, 0] == _MISSING or (np.diff(values[:, 0]) < 0).any():
        return plain
    quick = replace(found[0].after_transform(lambda rows: _dense(features.preprocessed(rows))), lower=lower)
    return replace(plain, splits=quick, scaled=lambda points: features.along(points, places)[:, 0])


def _is_binned(values: Floats) -> bool:
    return bool(1 + (values[1:] != values[:-1]).sum() <= len(values) // 4)


def _keeps_order(values: Floats) -> bool:
    """Tell whether a feature only rises, only falls, never comes back to a bin, or is the one-hot flag of a bin."""
    runs = values[np.r_[True, values[1:] != values[:-1]]]
    is_rising = runs[1:] > runs[:-1]
    is_rounding = np.isclose(runs[1:], runs[:-1], 1e-12, 0)
    if (is_rising | is_rounding).all() or (~is_rising | is_rounding).all():
        return True
    return _is_binned(values) and (len(runs) == 3 or len(np.unique(runs)) == len(runs))


def _crossings(
    features_at: Callable[[Floats], Floats], splits: list[Splits | None], probes: Floats, values: Floats, whole: bool
) -> Floats | None:
    """Find by bisection the last value of the column before each crossing of a split. None if there are too many.

    `values` are the features at the `probes`. A feature without `splits` crosses one whenever it changes.
    """

    def sides(table: Floats) -> Floats:
        found = table.copy()
        for n, own in enumerate(splits):
            if own:
                found[:, n] = np.where(table[:, n] == _MISSING, -1, np.searchsorted(own.lower, table[:, n]))
        return found

    ranks, cells = _rank(probes, whole), sides(values)
    estimates = [_linear_estimates(own.lower, probes, values[:, n]) for n, own in enumerate(splits) if own]
    new = np.add.outer(_rank(np.concatenate([[], *estimates]), whole), [-1, 0, 1] if whole else [-16, 16]).ravel()
    while True:
        if len(new := np.setdiff1d(new[(new > ranks[0]) & (new < ranks[-1])], ranks)):
            order = np.argsort(ranks := np.r_[ranks, new])
            ranks, cells = ranks[order], np.concatenate([cells, sides(features_at(_from_rank(new, whole)))])[order]
        changes = np.flatnonzero((cells[1:] != cells[:-1]).any(axis=1))
        if len(changes) > MOST_SPLITS:
            return None
        starts, widths = ranks[changes], ranks[changes + 1] - ranks[changes]
        if not (is_open := widths > 1).any():
            return _from_rank(starts, whole)
        ways = int(np.clip(ROWS_A_ROUND // is_open.sum(), 2, 64))
        offsets = np.maximum(widths[is_open, None] // ways, 1) * np.arange(1, ways)
        new = (starts[is_open, None] + offsets)[offsets < widths[is_open, None]]
        kept = np.union1d(changes, changes + 1)
        ranks, cells = ranks[kept], cells[kept]


def _linear_estimates(lower: Floats, probes: Floats, values: Floats) -> Floats:
    """Return where a feature would cross its splits if it were linear, as behind a scaler. That saves most rounds."""
    order = np.argsort(values)
    return np.interp(lower, values[order], probes[order]) if values[order[0]] > _MISSING else np.empty(0)


def _rank(values: Floats, whole: bool) -> Any:
    """Return integers in the order of the values, such that neighbouring floats, or whole numbers, are 1 apart."""
    return values.astype(np.int64) if whole else np.sign(values).astype(np.int64) * np.abs(values).view(np.int64)


def _from_rank(ranks: Any, whole: bool) -> Floats:
    return np.asarray(ranks if whole else np.sign(ranks) * np.abs(ranks).view(float), float)


def _dense(table: Any) -> Any:
    return table.toarray() if hasattr(table, "toarray") else table


def _differing(first: Any, second: Any) -> Mask:
    """Tell which columns of two tables differ. Either both are sparse or neither is."""
    if first.shape != second.shape:
        raise CannotJudge("The preprocessing gives other columns for other rows.")
    return np.asarray((first != second).sum(axis=0)).ravel() > 0


def _as_floats(table: Any) -> Any:
    if hasattr(table, "tocsr"):
        table = table.tocsr().astype(float)
        table.data[np.isnan(table.data)] = _MISSING
        return table
    if not (isinstance(table, np.ndarray) and table.dtype.kind in "biuf" and table.ndim == 2):
        table = np.column_stack([_as_numbers(column) for _, column in pd.DataFrame(table).items()])
    return np.where(np.isnan(table), _MISSING, table.astype(float))


def _as_numbers(column: pd.Series) -> Floats:
    """Any other value becomes its hash, which is enough to tell whether it changes."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    if column.dtype == object:  # Cells may hold lists or images.
        column = column.map(lambda each: each if pd.api.types.is_scalar(each) else hash(pickle.dumps(each)))
    codes, distinct = pd.factorize(column)
    numbers = (each if isinstance(each, int | float | np.number) else hash(str(each)) for each in distinct.tolist())
    return np.array([*numbers, np.nan], float)[codes]
