"""Drafting rules about columns that should not count: those that look protected, and leaks."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from mlbehave import words
from mlbehave.advice.plain_numbers import digits_for, plain_step, plain_values, rounded
from mlbehave.advice.study import Column, Draft, Study
from mlbehave.errors import CannotJudge
from mlbehave.rules.giveaways import LEAST_ROWS_OF_A_VALUE

#: In parts of the scores' spread. Below it, a booster's own noise would be reported.
LEAST_GAP = 0.12


def dependences(study: Study, inputs: list[Column]) -> Iterator[Draft]:
    """Noise flips some decisions with any input. What counts is a move of the same rows in one direction."""
    for column in (each for each in inputs if each.looks_protected):
        with suppress(CannotJudge):
            yield from filter(None, [_dependence(study, column)])


def _dependence(study: Study, column: Column) -> Draft | None:
    values = (
        column.categories or plain_values(column, column.quantile([0.1, 0.5, 0.9]), digits_for(column) - 1).tolist()
    )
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
        sizes = study.setup.values(study.setup.truth_column()).value_counts()
        if not study.is_number and sizes.between(1, LEAST_ROWS_OF_A_VALUE - 1).any():
            step += f" for values with at least {LEAST_ROWS_OF_A_VALUE} rows"
        remark = "An input that all but tells the answer may have been known only afterwards."
        yield Draft("No input gives the answer away", (step,), remark)
    for column in inputs[:3] if len(study.sway) > 3 else ():
        is_unique = column.values.nunique() > 0.95 * len(column.values)
        if is_unique and re.search(r"(?i)(^|[\W_])(id|key|index|row|uuid|number)$|[a-z]I[dD]$", column.name):
            step = f"Then {column.quoted} should not be among the 3 most important columns"
            yield Draft(f"{column.quoted} is only a name for the row", (step,), "A model that leans on it has a leak.")
