"""Drafting rules that the model breaks: a trend that turns round, a protected-looking column that counts, a leak."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlbehave import words
from mlbehave.advice.study import Column, Draft, Study, plain_step, rounded
from mlbehave.changes import arithmetic
from mlbehave.data.columns import Floats, Mask
from mlbehave.errors import CannotJudge

#: In parts of the scores' spread. Below these, a booster's own noise would be reported.
LEAST_TREND, LEAST_DIP, LEAST_GAP = 0.25, 0.3, 0.12
POINTS, FINE_POINTS, LEAST_ROWS_OF_A_GROUP, MOST_POCKETS = 30, 12, 40, 5
#: How much deeper a dip must be for a group than for all rows, before the group is named.
FOR_A_CATEGORY, FOR_A_RANGE = 1.25, 1.6


@dataclass(frozen=True)
class _Group:
    condition: str
    rows: Mask
    handicap: float


@dataclass(frozen=True)
class _Dip:
    """`curve` is the group's mean score at each point, turned so that its trend rises."""

    column: Column
    group: _Group
    side: int
    sign: int
    points: Floats
    curve: Floats

    @property
    def depth(self) -> float:
        return float((np.maximum.accumulate(self.curve) - self.curve).max())


def pockets(study: Study, inputs: list[Column]) -> list[Draft]:
    groups, dips = list(_groups(study, inputs)), list[_Dip]()
    for column in (each for each in inputs if each.categories is None):
        with suppress(CannotJudge):
            dips += filter(None, [_deepest(study, column, [group for name, group in groups if name != column.name])])
    return [_pocket(study, dip) for dip in sorted(dips, key=lambda each: -each.depth)[:MOST_POCKETS]]


def _groups(study: Study, inputs: list[Column]) -> Iterator[tuple[str, _Group]]:
    yield "", _Group("", np.ones(len(study.before), bool), 1)
    for column in inputs:
        for condition, rows in parts_of(column):
            if rows.sum() >= LEAST_ROWS_OF_A_GROUP:
                yield column.name, _Group(condition, rows, FOR_A_RANGE if column.categories is None else FOR_A_CATEGORY)


def parts_of(column: Column) -> Iterator[tuple[str, Mask]]:
    """Each common category, or the lowest and highest third, in the words of a filter."""
    for value in column.categories or ():
        yield f"{column.quoted} is {words.quoted(value)}", np.asarray(column.values == value)
    if column.categories is None:
        low, high = (rounded(float(each)) for each in column.quantile([1 / 3, 2 / 3]))
        yield f"{column.quoted} is at most {words.exact(low)}", np.asarray(column.values <= low)
        yield f"{column.quoted} is at least {words.exact(high)}", np.asarray(column.values >= high)


def _plain(column: Column, values: Any, digits: int) -> Floats:
    points = np.unique([rounded(float(each), digits=digits) for each in values])
    return np.unique(points.round()).astype(np.int64) if arithmetic.are_whole(column.ordered) else points


def _digits(column: Column) -> int:
    """Enough to tell its values apart, also where they lie close together, as years do."""
    low, high = column.quantile([0.1, 0.9])
    return 3 + max(0, int(math.log10(max(abs(low), abs(high)) / (high - low)))) if high > low else 3


def _deepest(study: Study, column: Column, groups: list[_Group]) -> _Dip | None:
    points = _plain(column, column.quantile(np.linspace(0.02, 0.98, POINTS)), _digits(column))
    if len(points) < 3:
        return None
    scores, dips = study.with_each(column, points.tolist()), []
    for side in study.sides:
        overall = scores[:, :, side].mean(axis=1)
        if abs(trend := overall[-1] - overall[0]) >= LEAST_TREND * study.spread:
            sign = int(np.sign(trend))
            curves = (sign * scores[:, group.rows, side].mean(axis=1) for group in groups)
            dips += [
                _Dip(column, group, side, sign, points, curve) for group, curve in zip(groups, curves, strict=True)
            ]
    dip = max(dips, key=lambda each: each.depth / each.group.handicap, default=None)
    return dip if dip and dip.depth / dip.group.handicap >= LEAST_DIP * study.spread else None


def _pocket(study: Study, dip: _Dip) -> Draft:
    """It runs for as long as the score stays at least half of the depth below what it had reached."""
    curve, points = dip.curve, dip.points
    bottom = int((np.maximum.accumulate(curve) - curve).argmax())
    top = int(curve[:bottom].argmax())
    level = curve[top] - dip.depth / 2
    first = top + int((curve[top:] <= level).argmax())
    after = next((place for place in range(bottom, len(curve)) if curve[place] > level), None)
    start = _crossing(study, dip, first, level)
    where = f"from {start} up" if after is None else f"between {start} and {_crossing(study, dip, after, level)}"
    subject, name, among = study.subject(dip.side), dip.column.quoted, dip.group.condition
    falls, rises, wrong = ("falls", "rises", "decrease") if dip.sign > 0 else ("rises", "falls", "increase")
    steps = (
        *[f"Given only rows where {among}"] * bool(among),
        f"When {name} rises from {words.exact(points[top])} to {words.exact(points[bottom])}",
        f"Then {subject} should not {wrong} by more than {study.amount(plain_step(dip.depth / 3, math.floor))} "
        "for at least 90% of rows",
    )
    place, depth = f"with {name} {where}{f', where {among}' * bool(among)}", study.amount(rounded(dip.depth))
    title = f"{subject[0].upper()}{subject[1:]} does not {falls[:-1]} {place}"
    remark = f"Over all it {rises} with {name}. Today it {falls} here, by {depth} on average."
    finding = f"{subject[0].upper()}{subject[1:]} {falls} {place}. Elsewhere it {rises}."
    return Draft(title, steps, remark, about=(dip.column.name,), finding=finding)


def _crossing(study: Study, dip: _Dip, place: int, level: float) -> str:
    """The value between two points at which the curve passes the level."""
    fine = _plain(dip.column, np.linspace(dip.points[place - 1], dip.points[place], FINE_POINTS), _digits(dip.column))
    curve = dip.sign * study.with_each(dip.column, fine.tolist())[:, dip.group.rows, dip.side].mean(axis=1)
    value = fine[int(((curve > level) != (curve[0] > level)).argmax()) or -1]
    return words.exact(_plain(dip.column, [value], _digits(dip.column) - 1)[0])


def dependences(study: Study, inputs: list[Column]) -> Iterator[Draft]:
    """Noise flips some decisions with any input. What counts is a move of the same rows in one direction."""
    for column in (each for each in inputs if each.looks_protected):
        with suppress(CannotJudge):
            yield from filter(None, [_dependence(study, column)])


def _dependence(study: Study, column: Column) -> Draft | None:
    values = column.categories or _plain(column, column.quantile([0.1, 0.5, 0.9]), _digits(column) - 1).tolist()
    scores = study.with_each(column, values)
    means = scores.mean(axis=1)
    side = max(study.sides, key=lambda side: np.ptp(means[:, side]))
    low, high = means[:, side].argmin(), means[:, side].argmax()
    if (gap := float(means[high, side] - means[low, side])) < LEAST_GAP * study.spread:
        return None
    old, new = words.quoted(values[high]), words.quoted(values[low])
    change = [f"When {column.quoted} is changed from {old} to {new}"]
    if column.categories is None:
        near = "at least" if values[high] > values[low] else "at most"
        change = [f"Given only rows where {column.quoted} is {near} {old}", f"When {column.quoted} is set to {new}"]
    rules = []
    remark = f"With {new} in place of {old}, {study.mean_of(side)} is {study.amount(rounded(gap))} lower"
    if study.has_scores:
        allowed = study.amount(plain_step(gap / 4, math.floor))
        rules.append(f"Then {study.subject(side)} should not change by more than {allowed} on average")
    if not study.is_number:
        flips = float((scores[low].argmax(axis=1) != scores[high].argmax(axis=1)).mean())
        rules.append("Then the prediction should not change for at least 99% of rows")
        remark += f", and {words.percent(flips)} of decisions flip"
    title, finding = f"It does not depend on {column.quoted}", f"It depends on {column.quoted}. {remark}."
    remark = f"The column's name suggests that it is protected. {remark} today."
    return Draft(title, (*change, *rules), remark, about=(column.name,), finding=finding)


def leaks(study: Study, inputs: list[Column]) -> Iterator[Draft]:
    """These are kept whether they hold or not."""
    if study.setup.withheld:
        measure = "R2" if study.is_number else "AUC"
        step = f"Then no single input should predict the true answer with an {measure} above 0.95"
        remark = "An input that all but tells the answer may have been known only afterwards."
        yield Draft("No input gives the answer away", (step,), remark)
    for column in inputs[:3] if len(study.sway) > 3 else ():
        is_unique = column.values.nunique() > 0.95 * len(column.values)
        if is_unique and re.search(r"(?i)(^|[\W_])(id|key|index|row|uuid|number)$|[a-z]I[dD]$", column.name):
            step = f"Then {column.quoted} should not be among the 3 most important columns"
            yield Draft(f"{column.quoted} is only a name for the row", (step,), "A model that leans on it has a leak.")
