"""Decision trees as arrays of nodes, and the splits on one input that each row can reach in them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.models.splits import Splits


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
