"""Drafting rules about a trend that turns round for some values or some rows."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mlbehave import words
from mlbehave.advice.plain_numbers import digits_for, plain_step, plain_values, rounded
from mlbehave.advice.study import Column, Draft, Study
from mlbehave.data.columns import Floats, Mask
from mlbehave.errors import CannotJudge

#: In parts of the scores' spread. Below these, a booster's own noise would be reported.
LEAST_TREND, LEAST_DIP = 0.25, 0.3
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


def _deepest(study: Study, column: Column, groups: list[_Group]) -> _Dip | None:
    points = plain_values(column, column.quantile(np.linspace(0.02, 0.98, POINTS)), digits_for(column))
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
    fine = plain_values(
        dip.column, np.linspace(dip.points[place - 1], dip.points[place], FINE_POINTS), digits_for(dip.column)
    )
    curve = dip.sign * study.with_each(dip.column, fine.tolist())[:, dip.group.rows, dip.side].mean(axis=1)
    value = fine[int(((curve > level) != (curve[0] > level)).argmax()) or -1]
    return words.exact(plain_values(dip.column, [value], digits_for(dip.column) - 1)[0])
