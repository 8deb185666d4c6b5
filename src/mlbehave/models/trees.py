"""Decision trees as arrays, and the split points at which a model's answer to one input can change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlbehave.data.columns import Floats, Mask, Positions

#: For a model's inputs, pairs of a row and a split that the row can meet in some tree, given as in `Splits.lower`.
Reach = Callable[[pd.DataFrame], tuple[Positions, Floats]]
#: For a tree, or None for the whole model, and a value of the input: what it adds to each row's margin.
Margin = Callable[[int | None, float], Floats]
Transform = Callable[[Any], Any]


@dataclass(frozen=True)
class TreeSum:
    """A booster as a sum of trees, or of rounds. Each has its `thresholds` on the input. `on` takes the rows."""

    thresholds: Sequence[Floats]
    on: Callable[[Any], Margin]
    #: From rows and their new values of the input, to how far each margin moves. None if `predict` would be quicker.
    moves: Callable[[Any, Any], Floats | None] | None = None
    #: With `moves`, whether the margin is the logarithm of the predicted number.
    is_logarithm: bool = False
    #: From values of a column to those of the input, which preprocessing may have scaled.
    scaled: Callable[[Floats], Floats] = np.asarray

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
    """The splits on one input. Between two of them the model gives a row one answer, whatever else the row holds."""

    #: For each split in order, the greatest float64 on its lower side.
    lower: Floats
    reach: Reach | None = None
    tree_sum: Callable[[], TreeSum | None] | None = None

    @classmethod
    def at(cls, thresholds: npt.ArrayLike, kind: Any, tie_is_lower: bool, **more: Any) -> "Splits":
        """For a model that compares in the float type `kind`."""
        exact = np.asarray(thresholds, float)
        return cls(np.unique(last_below(exact[np.abs(exact) < np.finfo(kind).max], kind, tie_is_lower)), **more)

    @classmethod
    def joined(cls, parts: Sequence["Splits"]) -> "Splits":
        return parts[0] if len(parts) == 1 else cls(np.unique(np.concatenate([[], *(each.lower for each in parts)])))

    def behind(self, convert: Transform) -> "Splits":
        """For a model that converts its rows before these trees get them."""
        reach, tree_sum = self.reach, self.tree_sum

        def converting() -> TreeSum | None:
            trees = tree_sum() if tree_sum else None
            return trees and TreeSum(trees.thresholds, lambda rows: trees.on(convert(rows)))

        return Splits(self.lower, reach and (lambda rows: reach(convert(rows))), tree_sum and converting)

    def around(self, value: float, kind: Any) -> "Splits":
        """With an interval for one value alone, such as the one that stands for a missing value."""
        return Splits.joined([self, Splits.at([value], kind, True), Splits.at([value], kind, False)])


@dataclass(frozen=True)
class Head:
    """An estimator at the end of a model, with the preprocessing before it. An ensemble may have several."""

    #: Its splits on the input at a place. None where any change of that input may change its answer.
    splits: Callable[[int], Splits | None] = lambda place: None
    #: From the model's inputs to the estimator's. None if they are the same.
    preprocess: Transform | None = None
    #: Numbers that the preprocessing takes for a missing value.
    sentinels: tuple[float, ...] = ()
    #: Whether it takes the zeros of a sparse table for missing values, as XGBoost does.
    skips_zeros: bool = False

    def after(self, step: Transform) -> "Head":
        """With one more step of preprocessing, before the others."""
        rest = self.preprocess
        return replace(self, preprocess=step if rest is None else lambda rows: rest(step(rows)))

    @classmethod
    def joined(cls, heads: Sequence["Head"]) -> list["Head"]:
        """The heads of an ensemble's members. Those that share their inputs become one."""
        plain = [each for each in heads if each.preprocess is None]

        def splits(place: int) -> Splits | None:
            parts = [each.splits(place) for each in plain]
            return Splits.joined([each for each in parts if each]) if all(parts) else None

        shared = cls(splits, skips_zeros=any(each.skips_zeros for each in plain))
        return [shared] * bool(plain) + [each for each in heads if each.preprocess]


def last_below(thresholds: Floats, kind: Any, tie_is_lower: bool) -> Floats:
    """The greatest float64 that is on the lower side of each threshold once it is rounded to the type `kind`."""
    near = thresholds.astype(kind)
    is_lower = near <= thresholds if tie_is_lower else near < thresholds
    last = np.where(is_lower, near, np.nextafter(near, kind(-np.inf)))
    if kind == np.float64:
        return np.asarray(last)
    halfway = (last.astype(float) + np.nextafter(last, kind(np.inf))) / 2
    return np.asarray(np.where(halfway.astype(kind) == last, halfway, np.nextafter(halfway, -np.inf)))


class Nodes(NamedTuple):
    """One tree, with its root first. A leaf has a negative `feature`."""

    feature: Positions
    #: The greatest float64 that goes to the lower child.
    last_lower: Floats
    #: For each node, its upper child and its lower child.
    children: Positions
    missing_is_lower: Mask


def splits_in(trees: Sequence[Nodes], place: int) -> Splits:
    lower = np.unique(np.concatenate([tree.last_lower[tree.feature == place] for tree in trees]))
    return Splits(lower[np.isfinite(lower)], partial(_reach, trees, place))


def _reach(trees: Sequence[Nodes], place: int, inputs: Any) -> tuple[Positions, Floats]:
    """Each row goes down each tree, and both ways wherever that splits on this input."""
    values = np.asarray(inputs, float)
    met_rows, met_splits = [np.empty(0, np.intp)], list[Floats]([np.empty(0)])
    for features, last_lower, children, missing_is_lower in trees:
        rows, nodes = np.arange(len(values)), np.zeros(len(values), np.intp)
        while len(rows := rows[(goes_on := features[nodes] >= 0)]):
            nodes = nodes[goes_on]
            held, forks = values[rows, features[nodes]], np.flatnonzero(features[nodes] == place)
            side = np.where(np.isnan(held), missing_is_lower[nodes], held <= last_lower[nodes]).view(np.uint8)
            met_rows.append(rows[forks])
            met_splits.append(last_lower[nodes[forks]])
            rows = np.concatenate([rows, rows[forks]])
            nodes = np.concatenate([children[nodes, side], children[nodes[forks], 1 - side[forks]]])
    return np.concatenate(met_rows), np.concatenate(met_splits)
