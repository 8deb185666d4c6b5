"""Answers of a sum of trees, for which only the trees that split between an old value and a new one are asked."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.data.columns import Floats, Positions
from mlbehave.models.answers import Answers, softmax
from mlbehave.models.splits import TreeSum

#: A point may round to either side of a threshold that is this near.
_NEAR = 4 * np.finfo(np.float32).eps
#: How near to the model's own answers the sum must come, in units of the last digit of the largest.
_UNITS_OF_AGREEMENT = 200
#: Nearer to 0 or 1, a probability has too few digits left to be moved.
_LEAST_CHANCE, _ROWS_COMPARED = 1e-6, 32


def _chance(margins: Floats) -> Any:
    return 1 / (1 + np.exp(np.minimum(-margins, 700)))


def _both(margins: Floats) -> Any:
    chance = _chance(margins)
    return np.array([1 - chance, chance]).T


def swept(trees: TreeSum, rows: pd.DataFrame, points: Floats, ends: list[Answers]) -> Iterator[Answers] | None:
    """`ends` are the model's own answers at the first and last point. None unless the sum gives those too."""
    try:
        margins = _margins(trees, rows, points)
    except Exception:  # The model has answered, so it is this way of asking that it does not take.
        return None
    links: list[Callable[[Floats], Any]] = [np.asarray, np.exp, _chance]
    links = links if ends[0].ndim == 1 else [_both] if margins[0].ndim == 1 else [softmax]
    allowed = _UNITS_OF_AGREEMENT * np.finfo(ends[0].dtype).eps * np.abs(ends).max()
    with np.errstate(over="ignore", invalid="ignore"):
        for link in links:
            ours = np.array([link(margins[0]), link(margins[-1])])
            if ours.shape == np.shape(ends) and np.abs(ours - ends).max() <= allowed:
                is_finite = np.isfinite(link(margins.max(axis=0)).astype(ends[0].dtype)).all()
                return (link(each).astype(ends[0].dtype, copy=False) for each in margins) if is_finite else None
    return None


def moved(
    trees: TreeSum, rows: pd.DataFrame, after: pd.Series, before: Answers, own: Callable[[Positions], Answers]
) -> Answers | None:
    """`before` are the answers for `rows`. None unless the sum gives the model's `own` for some of them, as changed."""
    if trees.moves is None or before.dtype != float or (before.ndim == 2 and before.min() < _LEAST_CHANCE):
        return None
    try:
        moves = trees.moves(rows, after)
    except Exception:  # The model itself will say what is wrong with the rows, if anything is.
        return None
    if moves is None:
        return None
    # Rows that stay put would agree with any sum.
    sizes = np.abs(moves).reshape(len(rows), -1).max(axis=1)
    among = [each for each in (np.arange(len(rows)), np.flatnonzero(sizes)) if len(each)]
    spaced = (each[np.linspace(0, len(each) - 1, _ROWS_COMPARED).astype(np.intp)] for each in among)
    some = np.unique(np.concatenate([*spaced, [sizes.argmax()]]))
    with np.errstate(over="ignore", invalid="ignore"):
        link: Any = _with_other_odds if before.ndim == 2 else _scaled if trees.is_logarithm else np.add
        answers: Answers = link(before, moves)
    return answers if np.isfinite(answers).all() and np.allclose(answers[some], own(some), 1e-9, 1e-10) else None


def _scaled(before: Floats, moves: Floats) -> Any:
    return before * np.exp(moves)


def _with_other_odds(before: Floats, moves: Floats) -> Any:
    """Where nothing moves, the divisor is exactly 1."""
    if moves.ndim == 1:
        gain = before[:, 1] * np.expm1(moves)
        return (np.array([before[:, 0], before[:, 1] + gain]) / (1 + gain)).T
    gains = before * np.expm1(moves)
    return (before + gains) / (1 + gains.sum(axis=1, keepdims=True))


def _margins(trees: TreeSum, rows: pd.DataFrame, points: Floats) -> Floats:
    """A row that stays in its leaves moves by exactly 0, so a tie stays a tie."""
    margin, moving = trees.on(rows), [list[int]() for _ in points]
    last_turn = {}
    for tree, thresholds in enumerate(trees.thresholds):
        slack = _NEAR * np.abs(thresholds) + np.finfo(np.float32).tiny
        spans = zip(
            np.searchsorted(points, thresholds - slack), np.searchsorted(points, thresholds + slack), strict=True
        )
        for turn in sorted({turn for low, high in spans for turn in range(max(1, low), min(high + 1, len(points)))}):
            moving[turn].append(tree)
            last_turn[tree] = turn
    first, shares = margin(None, points[0]), dict[int, Floats]()
    margins = np.empty((len(points), *first.shape))
    margins[0] = first
    for turn in range(1, len(points)):
        step = np.zeros_like(margins[0])
        for tree in moving[turn]:
            before = shares.pop(tree) if tree in shares else margin(tree, points[turn - 1])
            step += (after := margin(tree, points[turn])) - before
            if turn < last_turn[tree]:
                shares[tree] = after
        np.add(margins[turn - 1], step, out=margins[turn])
    return margins
