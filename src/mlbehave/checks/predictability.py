"""How well some columns predict another, scored on rows that were held out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlbehave.data import columns
from mlbehave.data.columns import Floats, Positions
from mlbehave.data.slicing import candidate_conditions, has_order
from mlbehave.metrics.base import Array
from mlbehave.metrics.probabilities import auc
from mlbehave.metrics.regression import r_squared

FOLDS, RANGES = 5, 30
#: Whole numbers may be codes, such as postcodes, if each has at least this many rows on average.
ROWS_OF_A_CODE = 3
#: The most that scikit-learn's boosted trees take in one column, with room to spare.
MOST_CATEGORIES = 250
#: The majority class is sampled down to so many rows, or so many times the minority. More would not change an AUC.
ENOUGH_ROWS, TIMES_THE_MINORITY = 20_000, 10


@dataclass(frozen=True)
class Feature:
    """A column to predict from: each row's category or range among `count` bins, and its `numeric` value, if any."""

    bins: Positions
    count: int
    numeric: Floats | None
    is_category: bool
    #: The same column as categories, if its numbers may be codes.
    as_codes: "Feature | None" = None

    @classmethod
    def of(cls, column: pd.Series, is_category: bool) -> "Feature":
        is_category = not has_order(column, is_category)
        cuts = candidate_conditions(column, is_category, RANGES, len(column))
        if cuts is None:
            return cls(np.zeros(len(column), np.intp), 1, None, True)
        as_codes = cls.of(column, True) if not is_category and _may_be_codes(column) else None
        return cls(cuts.of_row, cuts.count, _as_numeric(column), is_category, as_codes)


@dataclass(frozen=True)
class Target:
    """The flags or numbers to predict, for these `rows`, which are in a seeded random order."""

    rows: Positions
    values: Array

    @classmethod
    def of(cls, values: Array, order: Positions) -> "Target":
        if values.dtype == bool:
            is_minority = values[order] == (values.mean() < 0.5)
            enough = max(ENOUGH_ROWS, TIMES_THE_MINORITY * int(is_minority.sum()))
            order = order[is_minority | ((~is_minority).cumsum() <= enough)]
            # Sorted by label, so that folds and halves taken in turns share the rare rows evenly.
            order = order[np.argsort(values[order], kind="stable")]
        return cls(order, values[order])

    @property
    def minority_rows(self) -> int:
        return int(min(self.values.sum(), (~self.values).sum()))

    def score(self, y_pred: Floats) -> float:
        """Return the AUC for flags, and the R2 for numbers."""
        formula = auc if self.values.dtype == bool else r_squared
        return float(formula(self.values, y_pred, np.ones((1, len(y_pred))))[0])

    def could_be_noise(self, score: float, tries: int) -> bool:
        """Say whether the best AUC of so many tries might be this high with no real signal."""
        error = math.sqrt((len(self.rows) + 1) / (12 * self.minority_rows * (len(self.rows) - self.minority_rows)))
        return tries * math.erfc((score - 0.5) / error / math.sqrt(2)) > 0.01


def score_alone(feature: Feature, target: Target) -> float:
    """Return the better score of one feature: as a number, or by the target's mean in each of its bins."""
    if feature.count == 1:
        return 0.5 if target.values.dtype == bool else 0.0
    looked_up = max(
        target.score(_out_of_fold_means(each.bins[target.rows], each.count, target.values))
        for each in filter(None, (feature, feature.as_codes))
    )
    return max(looked_up, 0 if feature.numeric is None else _monotonic_score(target, feature.numeric[target.rows]))


def score_together(features: Sequence[Feature], target: Target, seed: int) -> float:
    """Return the AUC of boosted trees on all the features, by two-fold cross-validation."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    y_pred = np.empty(len(target.rows))
    for train, test in (np.s_[::2], np.s_[1::2]), (np.s_[1::2], np.s_[::2]):
        learner = HistGradientBoostingClassifier(
            max_iter=60,
            learning_rate=0.15,
            min_samples_leaf=int(np.clip(min(len(y_pred) // 100, target.minority_rows // 2), 2, 20)),
            l2_regularization=0.1,  # Without it, the leaves of a rare value swing wildly.
            categorical_features=[each.is_category and each.count <= MOST_CATEGORIES for each in features],
            early_stopping=False,
            random_state=seed % 2**32,
        )
        table = np.column_stack([_encoded(each, target, train) for each in features])
        # A column with no value in this half would stop the learner.
        rows = np.where(np.isnan(table[train]).all(axis=0), 0, table[train])
        y_pred[test] = learner.fit(rows, target.values[train]).decision_function(table[test])
    return target.score(y_pred)


def _encoded(feature: Feature, target: Target, train: slice) -> Floats:
    """Return a feature for the trees. Too many categories for them are target-encoded, from the `train` rows."""
    if feature.numeric is not None and not feature.is_category:
        return feature.numeric[target.rows]
    bins, values = feature.bins[target.rows], target.values[train]
    if feature.count <= MOST_CATEGORIES:
        return bins.astype(float)
    sums, rows = (np.bincount(bins[train], weights, feature.count) for weights in (values, None))
    means = _smoothed_mean(sums, rows, values)[bins]
    means[train] = _out_of_fold_means(bins[train], feature.count, values)
    return means


def _out_of_fold_means(bins: Positions, count: int, values: Array) -> Floats:
    cell = bins * FOLDS + np.arange(len(bins)) % FOLDS
    sums, rows = (np.bincount(cell, weights, count * FOLDS).reshape(-1, FOLDS) for weights in (values, None))
    means = _smoothed_mean(sums.sum(axis=1, keepdims=True) - sums, rows.sum(axis=1, keepdims=True) - rows, values)
    return means.ravel().take(cell)


def _smoothed_mean(sums: Array, rows: Array, values: Array) -> Floats:
    """Return the mean in each bin. An empty bin gets the overall mean."""
    return np.asarray((sums + 1e-3 * values.mean()) / (rows + 1e-3))


def _may_be_codes(column: pd.Series) -> bool:
    if not columns.is_number(column) or (column.dtype.kind == "f" and (column.dropna() % 1).any()):
        return False
    return bool(RANGES / 2 < column.nunique() <= column.count() / ROWS_OF_A_CODE)


def _as_numeric(column: pd.Series) -> Floats | None:
    """Return a column as floats. That includes codes, and the numbers in a column that a few words have made text."""
    if columns.is_text(column):
        held = pd.to_numeric(column.cat.categories.astype(str).to_series(), errors="coerce")
        if not held.count():
            return None
        column = pd.Series(columns.by_category(column, held.to_numpy(float), np.nan))
    values = (column - column.min()).dt.total_seconds() if columns.is_date(column) else column.astype(float)
    return np.clip(values.to_numpy(float), -1e150, 1e150)  # An infinity is then just the largest.


def _monotonic_score(target: Target, numeric: Floats) -> float:
    """Score a feature by its value alone: the squared correlation, or the AUC in the better direction."""
    if np.isnan(numeric).all() or np.nanmin(numeric) == np.nanmax(numeric):
        return 0.0
    if target.values.dtype != bool:
        # By rank too, since the logarithm of the answer gives it away as surely as a multiple.
        both = pd.DataFrame({"x": np.nan_to_num(numeric, nan=float(np.nanmean(numeric))), "y": target.values})
        return max(float(np.corrcoef(each.to_numpy().T)[0, 1] ** 2) for each in (both, both.rank()))
    ends = (-np.inf, np.inf) if np.isnan(numeric).any() else (0,)
    return max(0.5 + abs(target.score(np.where(np.isnan(numeric), end, numeric)) - 0.5) for end in ends)
