"""Metrics of predicted numbers, and plain averages and counts."""

import math
from typing import Any

import numpy as np

from mlbehave.metrics.base import FROM_ZERO, METRICS, ONE_ANSWER, Array, Definition, define, mean

ANY_NUMBER = (-math.inf, math.inf)
_ERROR: dict[str, Any] = {"better": -1, "range": FROM_ZERO}


@define("MAE", "numbers", "(MAE|mean absolute error)", **_ERROR)
def mean_absolute_error(truth: Array, guess: Array, weights: Array) -> Array:
    return mean(np.abs(guess - truth), weights)


@define("MSE", "numbers", "(MSE|mean (squared|square) error)", **_ERROR)
def mean_squared_error(truth: Array, guess: Array, weights: Array) -> Array:
    return mean((guess - truth) ** 2, weights)


@define("RMSE", "numbers", "(RMSE|root mean (squared|square) error)", **_ERROR)
def root_mean_squared_error(truth: Array, guess: Array, weights: Array) -> Array:
    return np.sqrt(mean_squared_error(truth, guess, weights))


def _relative_error(truth: Array, guess: Array) -> Array:
    return np.asarray(np.abs(guess - truth) / np.abs(truth))


@define(
    "MAPE",
    "numbers",
    "(MAPE|mean absolute percentage error)",
    undefined="a true answer is 0",
    mistake=_relative_error,
    needs_percent=True,
    **_ERROR,
)
def mean_absolute_percentage_error(truth: Array, guess: Array, weights: Array) -> Array:
    of_zero = truth == 0
    return np.where(weights @ of_zero > 0, np.nan, mean(np.where(of_zero, 0, _relative_error(truth, guess)), weights))


@define(
    "R2",
    "numbers",
    "(R2|R²|R squared|coefficient of determination)",
    range=(-math.inf, 1.0),
    undefined=ONE_ANSWER,
)
def r_squared(truth: Array, guess: Array, weights: Array) -> Array:
    centred = truth - np.median(truth)
    squares = mean(centred**2, weights)
    variance = squares - mean(centred, weights) ** 2
    return np.where(variance > 1e-12 * squares, 1 - mean_squared_error(truth, guess, weights) / variance, np.nan)


@define(
    "actual-to-expected ratio",
    "numbers",
    "actual to expected [ratio]",
    better=0,
    range=ANY_NUMBER,
    undefined="the predictions add up to 0",
)
def actual_to_expected(truth: Array, guess: Array, weights: Array) -> Array:
    return np.asarray((weights @ truth) / (weights @ guess))


@define("number of rows", "numbers", better=0, range=FROM_ZERO, needs_truth=False, is_total=True, is_count=True)
def number_of_rows(truth: Array, guess: Array, weights: Array) -> Array:
    """The guess is 1 for a row that is counted."""
    return np.asarray((weights > 0) @ guess)


ACTUAL_TO_EXPECTED, ROWS = METRICS["actual-to-expected ratio"], METRICS["number of rows"]
AVERAGE = Definition(
    "average", "numbers", lambda _, values, weights: mean(values, weights), 0, ANY_NUMBER, needs_truth=False
)


def _lift(truth: Array, chosen: Array, weights: Array) -> Array:
    """Against an average below 0, the rows that lose most would have the highest ratio."""
    overall = mean(truth, weights)
    return np.where(overall > 0, mean(truth, weights * chosen) / overall, np.nan)


# The guess is 1 for a selected row, and the worst mistakes are the largest answers that were passed over.
LIFT_OF_A_QUANTITY = Definition(
    "lift",
    "numbers",
    _lift,
    range=ANY_NUMBER,
    undefined="no row is selected, or the true answers add up to 0 or less",
    way_out='Add `Given only rows where the prediction is "selected"`, and bound `the average "COLUMN"` instead.',
    mistake=lambda truth, chosen: np.abs(truth) * (1 - chosen),
)
