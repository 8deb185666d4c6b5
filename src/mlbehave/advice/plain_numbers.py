"""Numbers as a person would write them in a rule."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlbehave.advice.study import Column
from mlbehave.changes import arithmetic
from mlbehave.data.columns import Floats


def rounded(value: float, way: Callable[[float], float] = round, digits: int = 2) -> float:
    """To so many significant digits."""
    if not value:
        return 0
    unit = 10.0 ** (math.floor(math.log10(abs(value))) + 1 - digits)
    return float(f"{way(round(value / unit, 9)) * unit:.12g}")


def plain_step(value: float, way: Callable[[float], float] = round) -> float:
    """1, 2 or 5 times a power of ten, near a `value` above 0."""
    turn = int(way(round(3 * math.log10(value), 1)))
    return float(f"{(1, 2, 5)[turn % 3]}e{turn // 3}")


def plain_values(column: Column, values: Any, digits: int) -> Floats:
    points = np.unique([rounded(float(each), digits=digits) for each in values])
    return np.unique(points.round()).astype(np.int64) if arithmetic.are_whole(column.ordered) else points


def digits_for(column: Column) -> int:
    """Enough to tell its values apart, also where they lie close together, as years do."""
    low, high = column.quantile([0.1, 0.9])
    return 3 + max(0, int(math.log10(max(abs(low), abs(high)) / (high - low)))) if high > low else 3
