"""Choosing the values that a sweep visits."""

from typing import Any

import numpy as np
import numpy.typing as npt

from mlbehave.data.columns import Floats


def intervals(lower: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """The first and last value of each interval from `low` to `high`. `lower` holds the last value below each split."""
    inside = lower[(lower >= low) & (lower < high)]
    return np.r_[low, np.nextafter(inside, np.inf)], np.r_[inside, high]


def points_between(lower: Floats, low: float, high: float) -> Floats:
    """`low`, `high`, and one value in each other interval between the splits."""
    starts, ends = intervals(lower, low, high)
    return np.concatenate([[low], _roundest(starts[1:-1], ends[1:-1]), [high]])


def even_steps(low: float, high: float, count: int) -> Floats:
    """About `count` evenly spaced values from `low` to `high`, with no more digits than they need."""
    points, slack = np.linspace(low, high, count)[1:-1], (high - low) / count / 10
    return np.unique(np.r_[low, _roundest(points - slack, points + slack).clip(low, high), high])


def thinned(values: npt.NDArray[Any], most: int) -> npt.NDArray[Any]:
    """At most so many of them, evenly spaced by their place."""
    return values if len(values) <= most else values[np.linspace(0, len(values) - 1, most).astype(np.intp)]


def _roundest(starts: Floats, ends: Floats) -> Floats:
    """The number with the fewest digits in each interval, so that a failure can be read and typed again."""
    middles = starts / 2 + ends / 2
    points, waiting = middles.clip(starts, ends), np.arange(len(starts))
    coarsest = int(np.log10(np.abs(np.r_[starts, ends, 1]).max())) + 1
    for digits in range(-coarsest, 20):
        for near in middles, starts, ends:  # The middle of -1 and just below 0 rounds to 0, which is outside.
            tried = near[waiting].round(digits) + 0.0
            fits = (tried >= starts[waiting]) & (tried <= ends[waiting])
            points[waiting[fits]], waiting = tried[fits], waiting[~fits]
        if not len(waiting):
            break
    return points
