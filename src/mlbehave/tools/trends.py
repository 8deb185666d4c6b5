"""Drafting rules about each input: its direction, the effect of its categories, and where a trend turns round."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mlbehave import words
from mlbehave.data.columns import Floats, Mask
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Amount
from mlbehave.perturbations import arithmetic
from mlbehave.tools.study import Column, Draft, Study, digits_for, plain_step, plain_values, rounded

#: In parts of the scores' spread: the least move worth a rule, and the most that a rule may allow the wrong way.
LEAST_MOVE, MOST_ALLOWED = 0.02, 0.12
NEARLY_ALWAYS, MOSTLY, MOST_UNREAD = 0.95, 0.8, 10


def directions(study: Study, inputs: list[Column]) -> Iterator[Draft]:
    for column in inputs:
        with suppress(CannotJudge):
            yield from filter(None, [(_of_quantity if column.categories is None else _of_category)(study, column)])


def step_of(column: Column) -> float:
    """About half of what lies between its quartiles."""
    low, high = column.quantile([0.25, 0.75])
    step = plain_step((high - low) / 2 or column.ordered.std())
    return max(1, step) if arithmetic.are_whole(column.ordered) else step


def _of_quantity(study: Study, column: Column) -> Draft | None:
    step = step_of(column)
    changed = arithmetic.shift(study.rows, column.name, Amount(step), 1)
    moves = (study.scores(changed) - study.before)[changed.altered(0)]
    return _moving(
        study, column, f"When {column.quoted} is increased by {words.exact(step)}", moves, f"Higher {column.quoted}"
    )


def _of_category(study: Study, column: Column) -> Draft | None:
    if len(values := column.categories or []) < 2:
        return None
    scores = study.with_each(column, values)
    side = max(study.sides, key=lambda side: np.ptp(scores[:, :, side].mean(axis=1)))
    low, high = np.argsort(scores[:, :, side].mean(axis=1))[[0, -1]]
    old, new = words.quoted(values[low]), words.quoted(values[high])
    moves = (scores[high] - study.before)[np.asarray(column.values == values[low])]
    when = f"When {column.quoted} is changed from {old} to {new}"
    return _moving(study, column, when, moves, f"{new} in place of {old} in {column.quoted}")


def _moving(study: Study, column: Column, when: str, moves: Floats, start: str) -> Draft | None:
    """Half the usual move is demanded, so that a model which ignores the column fails."""
    side = max(study.sides, key=lambda side: abs(moves[:, side].mean()))
    mean, subject = float(moves[:, side].mean()), study.subject(side)
    if abs(mean) < LEAST_MOVE * study.spread:
        return None
    against = float(np.quantile(-np.sign(mean) * moves[:, side], NEARLY_ALWAYS))
    is_steady = against <= MOST_ALLOWED * study.spread
    if not is_steady and np.mean(np.sign(mean) * moves[:, side] >= 0) < MOSTLY:
        return None
    allowed = plain_step(max(against, LEAST_MOVE * study.spread), math.ceil)
    right, wrong, verb = ("increase", "decrease", "raises") if mean > 0 else ("decrease", "increase", "lowers")
    steps = (
        when,
        f"Then {subject} should {right} by at least {study.amount(rounded(abs(mean) / 2, math.floor, 1))} on average",
        f"Then {subject} should not {wrong} by more than {study.amount(allowed)} for at least 90% of rows",
    )
    remark = f"Today it moves by {study.amount(rounded(abs(mean)))} on average."
    return Draft(
        f"{start} {verb} {subject}{' on average' * (not is_steady)}",
        steps[: 2 + is_steady],
        remark,
        about=(column.name,),
    )


def indifferences(study: Study, inputs: list[Column]) -> Iterator[Draft]:
    for column in (each for each in inputs if study.sway[each.name] < MOST_ALLOWED / 2 or each.looks_protected):
        with suppress(CannotJudge):
            yield from filter(None, [_hardly_matters(study, column)])
    unread = [each for each in study.columns if each.name not in study.sway]
    if unread := sorted(unread, key=lambda each: not each.looks_protected)[:MOST_UNREAD]:
        forms, is_named = study.setup.model_inputs().forms, study.setup.predictor().reads_named_columns
        for each in (each for each in unread if is_named and each.name in forms):
            steps = f"When {each.quoted} is shuffled", f"Then {_subjects(study)[0]} should not change"
            yield Draft(f"{each.quoted} is an input that moves nothing", steps, about=(each.name,))
        if absent := [each for each in unread if not (is_named and each.name in forms)]:
            listed = words.listed((each.quoted for each in absent), "or", MOST_UNREAD, str)
            about = tuple(each.name for each in absent)
            yield Draft("It does not use the other columns", (f"Then the model should not use {listed}",), about=about)


def _subjects(study: Study) -> list[str]:
    return [study.subject(side) for side in study.sides[:3]] if study.has_probabilities else ["the prediction"]


def _hardly_matters(study: Study, column: Column) -> Draft | None:
    moves = study.shuffled(column).max(axis=1)
    when, title = f"When {column.quoted} is shuffled", f"{column.quoted} hardly matters"
    if not (study.has_probabilities or study.is_number):
        steps = (when, "Then the prediction should not change for at least 95% of rows")
        return Draft(title, steps, about=(column.name,)) if moves.mean() < 0.02 else None
    usual = float(np.quantile(moves, 0.98))
    if usual > 3 * MOST_ALLOWED * study.spread:
        return None
    allowed = study.amount(plain_step(max(usual, LEAST_MOVE * study.spread), math.ceil))
    rules = (
        f"Then {each} should not change by more than {allowed} for at least 90% of rows" for each in _subjects(study)
    )
    return Draft(title, (when, *rules), about=(column.name,))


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
