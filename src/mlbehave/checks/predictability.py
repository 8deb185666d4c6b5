"""How well some columns give another away. Every guess is made for rows that it was not learned from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mlbehave.checks.hotspot import Suspect
from mlbehave.data import columns
from mlbehave.data.columns import Floats, Positions
from mlbehave.data.cuts import cuts_of, has_order
from mlbehave.metrics.base import Array
from mlbehave.metrics.numbers import r_squared
from mlbehave.metrics.probabilities import auc

FOLDS, RANGES, MOST_CATEGORIES = 5, 30, 250


def score_of(target: Array, guess: Floats) -> float:
    """The AUC for a target of flags, and R2 for one of numbers."""
    ones = np.ones((1, len(target)))
    return float((auc(target, guess, ones) if target.dtype == bool else r_squared(target, guess, ones))[0])


def by_one_column(column: pd.Series, is_category: bool, targets: Sequence[Array], folds: Positions) -> list[float]:
    """For each target, the better of going by the column's size and looking its values up."""
    cuts = cuts_of(column, is_category, RANGES, len(column))
    if cuts is None:
        return [0.0] * len(targets)
    size = _sizes(column) if has_order(column, is_category) else None
    cell = cuts.of_row * FOLDS + folds
    rows = np.bincount(cell, minlength=cuts.count * FOLDS).reshape(-1, FOLDS)
    scores = []
    for target in targets:
        sums = np.bincount(cell, target, rows.size).reshape(rows.shape)
        # The mean in the other folds, with a whiff of the overall mean for values that they lack.
        others = (sums.sum(axis=1, keepdims=True) - sums + 1e-3 * target.mean()) / (
            rows.sum(axis=1, keepdims=True) - rows + 1e-3
        )
        scores.append(max(score_of(target, others.ravel()[cell]), 0 if size is None else _by_size(target, size)))
    return scores


def _sizes(column: pd.Series) -> Floats:
    values = (column - column.min()).dt.total_seconds() if columns.is_date(column) else column.astype(float)
    return np.where(np.isfinite(values), values, np.nan)


def _by_size(target: Array, size: Floats) -> float:
    if np.isnan(size).all() or np.nanmin(size) == np.nanmax(size):
        return 0.0
    if target.dtype != bool:
        # By rank too, since the logarithm of the answer gives it away as surely as a multiple.
        both = pd.DataFrame({"size": np.nan_to_num(size, nan=float(np.nanmean(size))), "target": target})
        return max(float(np.corrcoef(each.to_numpy().T)[0, 1] ** 2) for each in (both, both.rank()))
    ends = (-np.inf, np.inf) if np.isnan(size).any() else (0,)
    return max(0.5 + abs(score_of(target, np.where(np.isnan(size), end, size)) - 0.5) for end in ends)


def by_all_columns(inputs: Sequence[Suspect], targets: Sequence[Array], order: Positions, seed: int) -> list[float]:
    """Boosted trees learn from every other row in `order`, and guess the rest; then the other way round."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    encoded = [each for column, is_category in inputs if (each := _encoded(column, is_category))]
    if not encoded:
        return [0.5] * len(targets)
    table = np.column_stack([values for values, _ in encoded])
    scores = []
    for target in targets:
        by_label = order[np.argsort(target[order], kind="stable")]
        guess = np.empty(len(target))
        for seen, unseen in (by_label[::2], by_label[1::2]), (by_label[1::2], by_label[::2]):
            learner = HistGradientBoostingClassifier(
                max_iter=60,
                learning_rate=0.15,
                min_samples_leaf=int(np.clip(len(seen) // 50, 2, 20)),
                categorical_features=[is_category for _, is_category in encoded],
                early_stopping=False,
                random_state=seed % 2**32,
            )
            # A column with no value in this half would stop the learner.
            rows = np.where(np.isnan(table[seen]).all(axis=0), 0, table[seen])
            guess[unseen] = learner.fit(rows, target[seen]).decision_function(table[unseen])
        scores.append(score_of(target, guess))
    return scores


def _encoded(column: pd.Series, is_category: bool) -> tuple[Floats, bool] | None:
    if has_order(column, is_category):
        return _sizes(column), False
    cuts = cuts_of(column, True, 0, MOST_CATEGORIES)
    return None if cuts is None else (cuts.of_row.astype(float), True)
