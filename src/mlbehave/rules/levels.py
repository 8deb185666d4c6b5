"""Making `be CONDITION` ready for a subject."""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from mlbehave import names, words
from mlbehave.checks.judging import Rounding, Trial, Values, meeting, number_meeting
from mlbehave.data import conditions
from mlbehave.data.columns import Mask
from mlbehave.data.conditions import meets
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Condition, Level, Subject, Value
from mlbehave.models.labels import Labels
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.readings import Reading, read
from mlbehave.project.setup import Setup


def level_trial(setup: Setup, subject: Subject, reading: Reading, rule: Level, rows: ChangedRows) -> Trial:
    condition = rule.condition
    if subject.kind == "column":
        condition = setup.without_label_names(setup.column(str(subject.name)), condition)
    if reading.scale != "label" and condition.test == "contains" and subject.kind != "column":
        raise CannotJudge(f"The {reading.title} is a number, and `contain` is for a model that writes text.")
    if reading.scale != "label" and condition.test != "contains":
        like = reading.show(reading.first[:0]).rename(reading.title)
        bounds = tuple(_number(subject, like, value) for value in condition.values)
        rule, rounding = replace(rule, condition=replace(condition, values=bounds)), Rounding.of(reading.first)
        return Trial(rule, reading.title, reading.scale, number_meeting(rule, rounding), reading.show, rounding)

    def met(shown: Values) -> Mask:
        return meets(reading.show(shown), condition, setup.table.day_first, may_be_absent=True)

    if (labels := reading.labels) is None or reading.scale != "label":
        return Trial(rule, reading.title, "label", meeting(rule, met), reading.show)
    condition = _with_known_labels(setup, subject, labels, rule, rows)
    met_by_label = cache(lambda count: met(np.arange(count)))
    if condition.test == "contains" and labels.complete and (met_by_label(len(labels.names)) == rule.wanted).all():
        raise CannotJudge(
            f"The model can only answer {words.listed(labels.names, 'or')}, so this rule could never fail."
        )
    judge = meeting(rule, lambda codes: met_by_label(len(labels.names))[codes])
    return Trial(replace(rule, condition=condition), reading.title, "label", judge, reading.show)


def _number(subject: Subject, like: pd.Series, value: Value) -> float:
    if subject.kind != "column" and not isinstance(names.identity(value), int | float):
        way_out = " If it is a label, set `labels` in the model's settings." if subject.kind == "prediction" else ""
        raise CannotJudge(f"The {like.name} is a number, so it cannot be {words.quoted(value)}.{way_out}")
    return conditions.number(like, value)


def _with_known_labels(setup: Setup, subject: Subject, labels: Labels, rule: Level, rows: ChangedRows) -> Condition:
    condition = rule.condition
    if condition.is_ordered:
        raise CannotJudge(f"A label is not a number, so it is never {condition}. {instead_of_label(labels)}")
    if condition.test != "is":
        return condition
    if not labels.complete and any(labels.find(value) is None for value in condition.values):
        _learn_labels(setup, subject, labels, rows)
    for value in condition.values:
        if labels.find(value) is None:
            # An answer that a function never gives can be demanded, and fail. Forbidding it would check nothing.
            if labels.refuses(value) or rule.wanted == condition.negated:
                raise labels.unknown(
                    value, "" if labels.complete else "If it can give that, list its `labels` in the settings."
                )
            labels.add(value)
    return replace(condition, values=tuple(labels.names[labels.code(value)] for value in condition.values))


def _learn_labels(setup: Setup, subject: Subject, labels: Labels, rows: ChangedRows) -> None:
    """A function's labels are those that it gives here or anywhere in the data, and those of the true answer."""
    deque(read(setup, subject, rows, labels).variants, maxlen=0)
    whole = replace(setup.without_cases(), filters=())
    with suppress(CannotJudge):  # The other rows may have been left out because it cannot take them.
        read(whole, subject, whole.rows, labels)
    labels.learn(setup.known_truth())


def instead_of_label(labels: Labels | None) -> str:
    if labels is None:
        return "Use `be`, `be one of` or `match`."
    label = labels.quoted(-1 if labels.obvious_positive is None else labels.obvious_positive)
    return f"Write `the probability of {label}` in place of `the prediction`."
