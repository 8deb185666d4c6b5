"""Metrics of predicted numbers."""

import math
from typing import Any

import numpy as np

from mlbehave.metrics.base import (
    ANY_NUMBER,
    FROM_ZERO,
    METRICS,
    ONE_ANSWER,
    Array,
    Centred,
    Mergeable,
    MetricDefinition,
    WeightedSums,
    define,
    mean_of,
)

_ERROR: dict[str, Any] = {"better": -1, "range": FROM_ZERO}

_MSE = mean_of(lambda y_true, y_pred: (y_pred - y_true) ** 2)
_RMSE = Mergeable(_MSE.sums, lambda squares, weight: np.sqrt(np.abs(squares) / weight))
define("MAE", "numbers", "(MAE|mean absolute error)", **_ERROR)(mean_of(lambda y_true, y_pred: np.abs(y_pred - y_true)))
define("MSE", "numbers", "(MSE|mean (squared|square) error)", **_ERROR)(_MSE)
define("RMSE", "numbers", "(RMSE|root mean (squared|square) error)", **_ERROR)(_RMSE)


def _relative_error(y_true: Array, y_pred: Array) -> Array:
    return np.asarray(np.abs(y_pred - y_true) / np.abs(y_true))


_MAPE = Mergeable(
    WeightedSums(lambda y_true, y_pred: [np.where(y_true == 0, 0, _relative_error(y_true, y_pred)), y_true == 0]),
    lambda errors, zeros, weight: np.where(zeros > 0, np.nan, errors / weight),
)
define(
    "MAPE",
    "numbers",
    "(MAPE|mean absolute percentage error)",
    undefined="a true answer is 0",
    row_error=_relative_error,
    needs_percent=True,
    **_ERROR,
)(_MAPE)


@define("R2", "numbers", "(R2|R²|R squared|coefficient of determination)", range=(-math.inf, 1.0), undefined=ONE_ANSWER)
@Centred
def r_squared(y_true: Array, _: Array) -> Mergeable:
    centre = float(np.median(y_true))

    def terms(y_true: Array, y_pred: Array) -> list[Array]:
        centred = y_true - centre
        return [(y_pred - y_true) ** 2, centred, centred**2]

    def finish(errors: Array, total: Array, squares: Array, weight: Array) -> Array:
        variance = squares - total**2 / weight
        return np.where(variance > 1e-12 * squares, 1 - errors / variance, np.nan)

    return Mergeable(WeightedSums(terms), finish)


define(
    "actual-to-expected ratio",
    "numbers",
    "actual to expected [ratio]",
    better=0,
    range=ANY_NUMBER,
    undefined="the predictions add up to 0",
)(Mergeable(WeightedSums(lambda y_true, y_pred: [y_true, y_pred]), lambda actual, expected, weight: actual / expected))


@define("number of rows", "numbers", better=0, range=FROM_ZERO, needs_y_true=False, is_total=True, is_count=True)
def number_of_rows(y_true: Array, is_counted: Array, weights: Array) -> Array:
    return np.asarray((weights > 0) @ is_counted)


ROW_COUNT = METRICS["number of rows"]

# The prediction is 1 for a selected row. Against an average below 0, the rows that lose most would lift the most.
LIFT_OF_A_QUANTITY = MetricDefinition(
    "lift",
    "numbers",
    Mergeable(
        WeightedSums(lambda y_true, selected: [y_true * selected, selected, y_true]),
        lambda gain, selected, total, weight: np.where(total > 0, gain / selected / (total / weight), np.nan),
    ),
    range=ANY_NUMBER,
    undefined="no row is selected, or the true answers add up to 0 or less",
    way_out='Add `Given only rows where the prediction is "selected"`, and bound `the average "COLUMN"` instead.',
    row_error=lambda y_true, selected: np.abs(y_true) * (1 - selected),
)
