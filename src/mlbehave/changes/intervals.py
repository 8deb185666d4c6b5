"""A value in each interval between a model's splits."""

import numpy as np

from mlbehave.data.columns import Floats


def points_between(lower: Floats, upper: Floats, low: float, high: float) -> Floats:
    """From `low` to `high`. Each split is the last value on its `lower` side, and the first on its `upper`."""
    inside = (upper > low) & (lower < high)
    lower, upper = lower[inside], upper[inside]
    starts, ends = upper[:-1], lower[1:]
    # Splits of models with different float types may overlap, and then both sides of each are tried.
    overlap = starts > ends
    sides = np.r_[lower[:-1][overlap], starts[overlap], ends[overlap], upper[1:][overlap]]
    # An end that lies within a split's rounding may fall on either side of it.
    sides = np.r_[sides, upper[lower < low], lower[upper > high]]
    points = np.r_[_roundest(starts[~overlap], ends[~overlap]), sides]
    return np.unique(np.r_[low, points[(points > low) & (points < high)], high])


def _roundest(starts: Floats, ends: Floats) -> Floats:
    """The number with the fewest digits in each interval, so that a failure can be read and typed again."""
    middles = starts / 2 + ends / 2
    points, waiting = middles.copy(), np.arange(len(starts))
    coarsest = int(np.log10(np.abs(np.r_[starts, ends, 1]).max())) + 1
    for digits in range(-coarsest, 20):
        tried = middles[waiting].round(digits) + 0.0
        fits = (tried >= starts[waiting]) & (tried <= ends[waiting])
        points[waiting[fits]], waiting = tried[fits], waiting[~fits]
    return points
