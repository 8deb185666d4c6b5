"""Answers of a sum of trees, for which only the trees that split between an old value and a new one are asked."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.data.columns import Floats, Positions
from mlbehave.inference.curves import Curves
from mlbehave.models.answers import Answers, softmax
from mlbehave.models.predictor import Method
from mlbehave.models.trees import TreeSum
from mlbehave.perturbations.arithmetic import thinned

#: A point may round to either side of a threshold that is this near.
_NEAR = 4 * np.finfo(np.float32).eps
#: How near to the model's own answers the sum must come, in units of the last digit of the largest.
_UNITS_OF_AGREEMENT = 200
#: Nearer to 0 or 1, a probability has too few digits left to be moved.
_LEAST_CHANCE = 1e-6
_ROWS_COMPARED, _STEPS_COMPARED = 32, 500


def _chance(margins: Floats) -> Any:
    return 1 / (1 + np.exp(np.minimum(-margins, 700)))


def _both(margins: Floats) -> Any:
    chance = _chance(margins)
    return np.array([1 - chance, chance]).T


def sweep_answers(curves: Curves, method: Method) -> Iterator[Answers] | None:
    """The answers at each point of a sweep, from its sum of trees. None unless the model's own confirm them."""
    rows, model = curves.rows, curves.feed.predictor.model
    assert rows.sweep is not None
    every, points = np.arange(len(rows.positions)), rows.sweep.points.to_numpy(float)
    ends = [curves.answers(every, np.full(len(every), each)) for each in points[[0, -1]]]
    if ends[0].dtype.kind != "f":
        return None
    try:
        margins = _margins(rows.trees, curves.feed.changed_batch(rows, every, np.zeros_like(every)), points)
    except Exception:  # The model has answered, so it is this way of asking that it does not take.
        return None
    turns, places = _decisive(margins)
    own = np.concatenate([*ends, curves.answers(places, points[turns])])
    link = _link(np.concatenate([margins[0], margins[-1], margins[turns, places]]), own, margins.max(axis=0))
    if link is None:
        return None
    answers = (link(each).astype(own.dtype, copy=False) for each in margins)
    if method == curves.finest_method:
        return answers
    return _labels(curves, answers, points) if model.probabilities else None


def _decisive(margins: Floats) -> tuple[Positions, Positions]:
    """Pairs of a point and a row: both sides of each step where it is largest, and the extremes of some rows."""
    margins = margins.reshape(*margins.shape[:2], -1)
    later = thinned(np.arange(1, len(margins)), _STEPS_COMPARED)
    steepest = [np.abs(margins[turn] - margins[turn - 1]).argmax() // margins.shape[2] for turn in later]
    ranges = np.ptp(margins, axis=0).max(axis=1)
    some = np.r_[np.argsort(ranges)[-_ROWS_COMPARED:], thinned(np.arange(len(ranges)), _ROWS_COMPARED)]
    extremes = margins[:, some, -1]
    turns = np.r_[later - 1, later, extremes.argmin(axis=0), extremes.argmax(axis=0)]
    return turns, np.r_[steepest, steepest, some, some]


def _link(margins: Floats, own: Answers, highest: Floats) -> Callable[[Floats], Any] | None:
    """The function that turns these margins into the model's `own` answers, and is finite at the `highest` ones."""
    links: list[Callable[[Floats], Any]] = [np.asarray, np.exp, _chance]
    links = links if own.ndim == 1 else [_both] if margins.ndim == 1 else [softmax]
    allowed = _UNITS_OF_AGREEMENT * np.finfo(own.dtype).eps * np.abs(own).max()
    with np.errstate(over="ignore", invalid="ignore"):
        for link in links:
            if (ours := link(margins)).shape == own.shape and np.abs(ours - own).max() <= allowed:
                return link if np.isfinite(link(highest).astype(own.dtype)).all() else None
    return None


def _labels(curves: Curves, probabilities: Iterator[Answers], points: Floats) -> Iterator[Answers] | None:
    """The likeliest labels. None unless `predict` agrees at each point on the row that is least sure of each label.

    A model with a threshold of its own would disagree there, if anywhere.
    """
    predictor, labels, unsure = curves.feed.predictor, [], []
    codes = predictor.met.encode(pd.Series(predictor.model.labels))
    for turn, each in enumerate(probabilities):
        decided = predictor.model.decide(each)
        labels.append(codes[decided])
        for label in np.flatnonzero(np.bincount(decided)):
            unsure.append((turn, np.where(decided == label, each[:, label], np.inf).argmin(), codes[label]))
    turns, places, ours = np.array(unsure).T
    return iter(labels) if np.array_equal(curves.answers(places, points[turns], "predict"), ours) else None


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
    points = trees.scaled(points)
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
