"""Drafting what holds of each input: a direction, an effect of its categories, or that it hardly matters."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from mlbehave import words
from mlbehave.advice.plain_numbers import plain_step, rounded
from mlbehave.advice.study import Column, Draft, Study
from mlbehave.changes import arithmetic
from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge
from mlbehave.language.terms import Amount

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
        forms, is_named = study.setup.feed().forms, study.setup.predictor().reads_named_columns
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
