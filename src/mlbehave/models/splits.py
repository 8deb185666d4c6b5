"""Where a tree model parts the values of an input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlbehave.data.columns import Floats, Positions

#: For a model's inputs, pairs of a row and a threshold that the row can meet in some tree.
Reach = Callable[[pd.DataFrame], tuple[Positions, Floats]]


@dataclass(frozen=True)
class Splits:
    """For each split in order: the last value on its lower side and the first on its upper, in the model's float type.

    The model gives a row one answer from `upper[n]` to `lower[n + 1]`, whatever else the row holds.
    """

    lower: Floats
    upper: Floats
    reach: Reach | None = None

    @classmethod
    def at(cls, thresholds: npt.ArrayLike, kind: Any, tie_is_lower: bool, reach: Reach | None = None) -> "Splits":
        exact = np.asarray(thresholds, float)
        lower = np.unique(last_below(exact[np.abs(exact) < np.finfo(kind).max], kind, tie_is_lower))
        return cls(lower.astype(float), np.nextafter(lower, kind(np.inf)).astype(float), reach)

    @classmethod
    def joined(cls, parts: Sequence["Splits"]) -> "Splits":
        if len(parts) == 1:
            return parts[0]
        pairs = np.unique(np.concatenate([np.c_[each.lower, each.upper] for each in parts]), axis=0)
        return cls(pairs[:, 0], pairs[:, 1])

    def around(self, value: float, kind: Any) -> "Splits":
        """With an interval for one value alone, such as the one that stands for a gap."""
        return Splits.joined([self, Splits.at([value], kind, True), Splits.at([value], kind, False)])


def last_below(thresholds: Floats, kind: Any, tie_is_lower: bool) -> Floats:
    """The greatest number of that type on the lower side of each threshold."""
    near = thresholds.astype(kind)
    is_lower = near <= thresholds if tie_is_lower else near < thresholds
    return np.where(is_lower, near, np.nextafter(near, kind(-np.inf)))
