"""How well some columns give another away. Every guess is made for rows that it was not learned from."""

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
#: More rows of the common side than these, and than this many times the rare side, leave an AUC as it is.
ENOUGH_ROWS, TIMES_THE_RARE_SIDE = 20_000, 10


@dataclass(frozen=True)
class Feature:
    """A column to predict from: each row's category or range, and its size where the column has an order."""

    name: str
    part: Positions
    count: int
    size: Floats | None
    is_category: bool
    #: The same column as categories, if its numbers may be codes.
    as_codes: "Feature | None" = None

    @classmethod
    def of(cls, column: pd.Series, is_category: bool) -> "Feature":
        is_category = not has_order(column, is_category)
        cuts = candidate_conditions(column, is_category, RANGES, len(column))
        if cuts is None:
            return cls(str(column.name), np.zeros(len(column), np.intp), 1, None, True)
        as_codes = cls.of(column, True) if not is_category and _may_be_codes(column) else None
        return cls(str(column.name), cuts.of_row, cuts.count, _sizes(column), is_category, as_codes)


@dataclass(frozen=True)
class Target:
    """What is to be predicted, as flags or numbers, for these `rows`. They are in a seeded random order."""

    rows: Positions
    values: Array

    @classmethod
    def of(cls, values: Array, order: Positions) -> "Target":
        if values.dtype == bool:
            is_rare = values[order] == (values.mean() < 0.5)
            enough = max(ENOUGH_ROWS, TIMES_THE_RARE_SIDE * int(is_rare.sum()))
            order = order[is_rare | ((~is_rare).cumsum() <= enough)]
            # Sorted by label, so that folds and halves taken in turns share the rare rows evenly.
            order = order[np.argsort(values[order], kind="stable")]
        return cls(order, values[order])

    @property
    def rare_rows(self) -> int:
        return int(min(self.values.sum(), (~self.values).sum()))

    def score(self, guess: Floats) -> float:
        """The AUC for flags, and R2 for numbers."""
        formula = auc if self.values.dtype == bool else r_squared
        return float(formula(self.values, guess, np.ones((1, len(guess))))[0])

    def could_be_chance(self, score: float, tries: int) -> bool:
        """Whether the best AUC of so many tries might be this high, though nothing tells the rows apart."""
        error = math.sqrt((len(self.rows) + 1) / (12 * self.rare_rows * (len(self.rows) - self.rare_rows)))
        return tries * math.erfc((score - 0.5) / error / math.sqrt(2)) > 0.01


def by_one_column(feature: Feature, target: Target) -> float:
    """The better of going by the column's size and looking its values up."""
    if feature.count == 1:
        return 0.5 if target.values.dtype == bool else 0.0
    looked_up = max(
        target.score(_means_in_other_folds(each.part[target.rows], each.count, target.values))
        for each in filter(None, (feature, feature.as_codes))
    )
    return max(looked_up, 0 if feature.size is None else _by_size(target, feature.size[target.rows]))


def by_all_columns(features: Sequence[Feature], target: Target, seed: int) -> float:
    """Boosted trees learn from every other row, and guess the rest; then the other way round."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    guess = np.empty(len(target.rows))
    for seen, unseen in (np.s_[::2], np.s_[1::2]), (np.s_[1::2], np.s_[::2]):
        learner = HistGradientBoostingClassifier(
            max_iter=60,
            learning_rate=0.15,
            min_samples_leaf=int(np.clip(min(len(guess) // 100, target.rare_rows // 2), 2, 20)),
            l2_regularization=0.1,  # Without it, the leaves of a rare value swing wildly.
            categorical_features=[each.is_category and each.count <= MOST_CATEGORIES for each in features],
            early_stopping=False,
            random_state=seed % 2**32,
        )
        table = np.column_stack([_encoded(each, target, seen) for each in features])
        # A column with no value in this half would stop the learner.
        rows = np.where(np.isnan(table[seen]).all(axis=0), 0, table[seen])
        guess[unseen] = learner.fit(rows, target.values[seen]).decision_function(table[unseen])
    return target.score(guess)


def _encoded(feature: Feature, target: Target, seen: slice) -> Floats:
    """Too many categories for the trees become the target's mean in each, going by the rows `seen`."""
    if feature.size is not None and not feature.is_category:
        return feature.size[target.rows]
    part, values = feature.part[target.rows], target.values[seen]
    if feature.count <= MOST_CATEGORIES:
        return part.astype(float)
    sums, rows = (np.bincount(part[seen], weights, feature.count) for weights in (values, None))
    means = _mean(sums, rows, values)[part]
    means[seen] = _means_in_other_folds(part[seen], feature.count, values)
    return means


def _means_in_other_folds(part: Positions, count: int, values: Array) -> Floats:
    cell = part * FOLDS + np.arange(len(part)) % FOLDS
    sums, rows = (np.bincount(cell, weights, count * FOLDS).reshape(-1, FOLDS) for weights in (values, None))
    means = _mean(sums.sum(axis=1, keepdims=True) - sums, rows.sum(axis=1, keepdims=True) - rows, values)
    return means.ravel().take(cell)


def _mean(sums: Array, rows: Array, values: Array) -> Floats:
    """A part with no row gets the overall mean."""
    return np.asarray((sums + 1e-3 * values.mean()) / (rows + 1e-3))


def _may_be_codes(column: pd.Series) -> bool:
    if not columns.is_number(column) or (column.dtype.kind == "f" and (column.dropna() % 1).any()):
        return False
    return bool(RANGES / 2 < column.nunique() <= column.count() / ROWS_OF_A_CODE)


def _sizes(column: pd.Series) -> Floats | None:
    """Codes have a size too, and so have the numbers in a column that a few words have made text."""
    if columns.is_text(column):
        held = pd.to_numeric(column.cat.categories.astype(str).to_series(), errors="coerce")
        return _sizes(pd.Series(columns.by_category(column, held.to_numpy(float), np.nan))) if held.count() else None
    values = (column - column.min()).dt.total_seconds() if columns.is_date(column) else column.astype(float)
    return np.clip(values.to_numpy(float), -1e150, 1e150)  # An infinity is then just the largest.


def _by_size(target: Target, size: Floats) -> float:
    if np.isnan(size).all() or np.nanmin(size) == np.nanmax(size):
        return 0.0
    if target.values.dtype != bool:
        # By rank too, since the logarithm of the answer gives it away as surely as a multiple.
        both = pd.DataFrame({"size": np.nan_to_num(size, nan=float(np.nanmean(size))), "target": target.values})
        return max(float(np.corrcoef(each.to_numpy().T)[0, 1] ** 2) for each in (both, both.rank()))
    ends = (-np.inf, np.inf) if np.isnan(size).any() else (0,)
    return max(0.5 + abs(target.score(np.where(np.isnan(size), end, size)) - 0.5) for end in ends)
