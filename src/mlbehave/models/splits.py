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
#: For a tree, or None for the whole model, and a value of the input: what it adds to each row's margin.
Margin = Callable[[int | None, float], Floats]


@dataclass(frozen=True)
class TreeSum:
    """A booster as a sum of trees, or of rounds. Each has its `thresholds` on the input. `on` takes the rows."""

    thresholds: Sequence[Floats]
    on: Callable[[Any], Margin]
    #: From rows and their new values of the input, to how far each margin moves. None if `predict` would be quicker.
    moves: Callable[[Any, Any], Floats | None] | None = None
    #: With `moves`, whether the margin is the logarithm of the predicted number.
    is_logarithm: bool = False

    @classmethod
    def of_arrays(
        cls, thresholds: Sequence[Floats], place: int, kind: Any, margin: Callable[[int | None, Floats], Any]
    ) -> "TreeSum":
        def on(inputs: Any) -> Margin:
            table = np.array(inputs, kind, order="C")

            def at(tree: int | None, value: float) -> Floats:
                table[:, place] = value
                return np.asarray(margin(tree, table), float)

            return at

        return cls(thresholds, on)


@dataclass(frozen=True)
class Splits:
    """For each split in order: the last value on its lower side and the first on its upper, in the model's float type.

    The model gives a row one answer from `upper[n]` to `lower[n + 1]`, whatever else the row holds.
    """

    lower: Floats
    upper: Floats
    reach: Reach | None = None
    tree_sum: Callable[[], TreeSum | None] | None = None

    @classmethod
    def at(cls, thresholds: npt.ArrayLike, kind: Any, tie_is_lower: bool, **more: Any) -> "Splits":
        exact = np.asarray(thresholds, float)
        lower = np.unique(last_below(exact[np.abs(exact) < np.finfo(kind).max], kind, tie_is_lower))
        return cls(lower.astype(float), np.nextafter(lower, kind(np.inf)).astype(float), **more)

    @classmethod
    def joined(cls, parts: Sequence["Splits"]) -> "Splits":
        if len(parts) == 1:
            return parts[0]
        pairs = np.unique(np.concatenate([np.c_[each.lower, each.upper] for each in parts]), axis=0)
        return cls(pairs[:, 0], pairs[:, 1])

    def behind(self, convert: Callable[[Any], Any]) -> "Splits":
        """For a model that converts its rows before these trees get them."""
        reach, tree_sum = self.reach, self.tree_sum

        def converting() -> TreeSum | None:
            trees = tree_sum() if tree_sum else None
            return trees and TreeSum(trees.thresholds, lambda rows: trees.on(convert(rows)))

        return Splits(self.lower, self.upper, reach and (lambda rows: reach(convert(rows))), converting)

    def around(self, value: float, kind: Any) -> "Splits":
        """With an interval for one value alone, such as the one that stands for a gap."""
        return Splits.joined([self, Splits.at([value], kind, True), Splits.at([value], kind, False)])


def last_below(thresholds: Floats, kind: Any, tie_is_lower: bool) -> Floats:
    """The greatest number of that type on the lower side of each threshold."""
    near = thresholds.astype(kind)
    is_lower = near <= thresholds if tie_is_lower else near < thresholds
    return np.where(is_lower, near, np.nextafter(near, kind(-np.inf)))
