"""The numbers behind the pictures of a rule about rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from mlbehave import words
from mlbehave.assertions.evidence import Picture, Series
from mlbehave.checks.group_pictures import MOST_GROUPS, by_group, rounded
from mlbehave.checks.judging import BLOCK, Trial, Values
from mlbehave.checks.outcome import Outcome
from mlbehave.checks.tally import Tally
from mlbehave.checks.wording import Verbs
from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.data.groups import Grouping
from mlbehave.grammar.terms import Comparison, HowMany

BINS, LEAST_ROWS, WORST_CURVES, USUAL_CURVES, MOST_POINTS = 40, 10, 3, 5, 120


@dataclass(frozen=True)
class Course:
    """A sweep. `answers_at` gives some rows' answers at some of its points, a variant at a time."""

    column: str
    points: Floats
    positions: Positions
    answers_at: Callable[[Positions, Floats], Iterator[Values]]


def spread(trial: Trial, said: Verbs, outcome: Outcome, judged: Mask, how_many: HowMany, tally: Tally) -> list[Picture]:
    """How far the rows moved, or where they stand, against what the rule allows."""
    rule = trial.rule

    def blocks() -> Iterator[tuple[Floats, Mask]]:
        for block in (slice(start, start + BLOCK) for start in range(0, len(judged), BLOCK)):
            values = _offsets(
                trial, outcome.value[block], None if outcome.reference is None else outcome.reference[block]
            )
            if (shown := judged[block] & np.isfinite(values)).any():
                yield (values, outcome.broken[block]) if shown.all() else (values[shown], outcome.broken[block][shown])

    lows, highs, sizes = np.reshape([(each.min(), each.max(), len(each)) for each, _ in blocks()], (-1, 3)).T
    if (count := int(sizes.sum())) < LEAST_ROWS:
        return []
    low, high = float(lows.min()), float(highs.max())
    if not trial.rounding.tie(max(abs(low), abs(high), trial.scale == "probability")) < high - low < math.inf:
        return []
    counts = np.zeros(2 * BINS, np.intp)
    for values, broken in blocks():
        bins = np.minimum(((values - low) * (BINS / (high - low))).astype(np.intp), BINS - 1)
        counts += np.bincount(2 * bins + broken, minlength=2 * BINS)
    met, broke = counts.reshape(BINS, 2).T
    series = [Series("good", said.met, met.tolist()), Series("bad", said.broke, broke.tolist())]
    if how_many.kind == "at most":
        series = [Series("good", said.broke, broke.tolist()), Series("bad", said.met, met.tolist())]
    elif tally.mean is not None:
        series = [Series("all", "rows", (met + broke).tolist())]
        if len(tally.mean) == 1:
            series.append(Series("average", "average", rounded(_offsets(trial, tally.mean, tally.reference_mean))))
    if how_many.kind != "at most":
        series.append(Series("allowed", "allowed", rounded(rule.span)))
    title = _title(trial)
    is_relative = isinstance(rule, Comparison) and rule.is_relative
    caption = f"The {title} in {words.count(count, 'row')}."
    return [
        Picture("spread", caption, series, [low, high], axes=[title, "rows, on a log scale"], in_percent=is_relative)
    ]


def groups(trial: Trial, said: Verbs, how_many: HowMany, tally: Tally, grouping: Grouping) -> list[Picture]:
    order = tally.worst_first()
    shown = np.sort(order) if len(order) <= MOST_GROUPS else order[:MOST_GROUPS]
    if tally.mean is not None:
        values, span = _offsets(trial, tally.mean, tally.reference_mean), trial.rule.span
        title, in_percent = f"average {_title(trial)}", isinstance(trial.rule, Comparison) and trial.rule.is_relative
    else:
        values, span = tally.broken / np.maximum(tally.sizes, 1), (0, 1 - how_many.share)
        title, in_percent = f"share of rows in which it {said.broke}", True
        if how_many.kind == "at most":
            values, span, title = 1 - values, (0, how_many.share), f"share of rows in which it {said.met}"
        if not values[shown].any():
            return []
    names = [grouping.name(int(group)) for group in shown]
    return [by_group(title, names, len(order), values[shown], tally.fails[shown], span, in_percent)]


def curves(trial: Trial, outcome: Outcome, judged: Mask, course: Course) -> list[Picture]:
    """The worst rows, and a few others from the lowest answer to the highest."""
    worst = outcome.worst_first(outcome.broken & judged)[:WORST_CURVES]
    others = np.setdiff1d(np.flatnonzero(judged)[:: 1 + len(judged) // 1000], worst)
    others = others[np.argsort(outcome.value[others], kind="stable")]
    usual = others[(np.linspace(0.1, 0.9, USUAL_CURVES) * len(others)).astype(int)] if len(others) else others
    rows = np.union1d(worst, usual)
    count, wrong_way = len(course.points), np.r_[outcome.variant[worst], outcome.start[worst]]
    # Half by their place and half by their value, since splits crowd where the data does.
    evenly = np.linspace(0, 1, MOST_POINTS // 2)
    by_value = np.searchsorted(course.points, course.points[0] * (1 - evenly) + course.points[-1] * evenly)
    kept = np.r_[(evenly * (count - 1)).astype(int), by_value.clip(max=count - 1), wrong_way[wrong_way >= 0] % count]
    points = course.points[np.unique(kept) if count > MOST_POINTS else ...]
    # With several sweeps a row, each is shown in the one that went worst.
    sweeps = np.array(list(course.answers_at(rows, points))).reshape(-1, len(points), len(rows))
    lines = sweeps[outcome.variant[rows] // count, :, np.arange(len(rows))]
    series = [
        Series(
            "bad" if row in worst else "broke" if outcome.broken[row] else "other",
            f"row {number:,}",
            rounded(line),
        )
        for row, number, line in zip(rows, course.positions[rows] + 1, lines, strict=True)
    ]
    if not isinstance(trial.rule, Comparison):
        series.append(Series("allowed", "allowed", rounded(trial.rule.span)))
    which = ". The red ones break the rule, the darkest worst" * bool(len(worst))
    caption = f"The {trial.title} as {words.quoted(course.column)} rises, for {words.count(len(rows), 'row')}{which}."
    return [Picture("curves", caption, series, points.tolist(), axes=[course.column, trial.title])]


def _offsets(trial: Trial, values: Values, reference: Values | None) -> Floats:
    if reference is None or not isinstance(trial.rule, Comparison):
        return values.astype(float, copy=False)
    with np.errstate(all="ignore"):
        moves: Floats = np.subtract(values, reference, dtype=float)
        return moves / np.abs(reference) if trial.rule.is_relative else moves


def _title(trial: Trial) -> str:
    if not isinstance(trial.rule, Comparison):
        return trial.title
    return f"change in the {trial.title}" if trial.is_movement else f"{trial.title} less {trial.other_title}"
