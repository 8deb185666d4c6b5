"""Rules about a training itself: what comes out, its loss and its time."""

import math
import time
from collections import deque
from dataclasses import replace

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.assertions.base import covering
from mlbehave.assertions.details import Detail, add_failing_rows, identifying
from mlbehave.assertions.evidence import Evidence
from mlbehave.checks import latency
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Source
from mlbehave.models.answers import WrongCount
from mlbehave.models.training import constant_loss, learns_in_steps, loss_of, random_state_before
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.models import peek
from mlbehave.project.trainings import fit_uncached, naming_the_recipe, training_data

#: Less than this share of the loss is rounding.
LEAST_FALL = 1e-6
TIMED_TRAININGS, HIGHEST_PERCENTILE = 3, 99
clock = time.perf_counter


def judge_count(source: Source) -> Evidence:
    """Judge whether the model gives one finite prediction for each row."""
    setup, rows = source.setup, _altered_rows(source)
    count = len(rows.positions)
    summary = f"There is one finite prediction for {'the one row' if count == 1 else f'each of {count:,} rows'}."
    evidence = Evidence(True, summary, {}, count, setup.left_out({}))
    try:
        deque(setup.model.all_answers(rows), maxlen=0)
        if setup.model.predictor.finest_method == "probabilities":
            deque(setup.model.predict(rows, probabilities=False), maxlen=0)
        if (invalid := setup.model.invalid_replies(rows)) is not None:
            raise WrongCount(f"The reply is invalid in {int(invalid.sum()):,} of {words.count(count, 'row')}.")
    except WrongCount as error:
        evidence.holds, evidence.summary = False, f"{error}"
    return covering(evidence, setup, "behaviour")


def judge_sums(source: Source) -> Evidence:
    """Judge whether each row's probabilities sum to 1."""
    setup, rows = source.setup, _altered_rows(source)
    if setup.model.is_multilabel:
        raise setup.model.predictor.error(
            "gives any number of labels a row, so their probabilities need not sum to 1. Remove this step."
        )
    first, variants = peek(setup.model.predict(rows, probabilities=True, exclusive=False))
    if first.ndim != 2:
        raise setup.model.no_probabilities(first)
    sums = np.ones(len(first))
    for variant, each in enumerate(variants):
        latest = np.where(rows.exists(variant), each.sum(axis=1, dtype=float), 1)
        sums = np.where(np.abs(latest - 1) > np.abs(sums - 1), latest, sums)
    # Many models work in float32, whatever type they answer in.
    errors, count = np.abs(sums - 1), len(sums)
    broken = np.flatnonzero(errors > 4 * first.shape[1] * np.finfo(np.float32).eps)
    summary = f"The {first.shape[1]} probabilities sum to 1 in {words.count(count, 'row')}."
    evidence = Evidence(not len(broken), summary, {"rows_broken": len(broken)}, count, setup.left_out({}))
    if len(broken):
        broken = broken[np.argsort(-errors[broken], kind="stable")]
        details = identifying(setup, rows.positions[broken], rows.changed_columns)
        evidence.summary = f"They sum to something else in {len(broken):,} of {words.count(count, 'row')}."
        add_failing_rows(evidence, [*details, Detail("sum", pd.Series(sums[broken]))])
    return covering(evidence, setup, "behaviour")


def _altered_rows(source: Source) -> ChangedRows:
    if source.change:
        source.change.check_altered()
    return source.rows


def judge_loss(source: Source) -> Evidence:
    """Judge whether the loss falls from where the model starts, or if it has no start from the best constant."""
    setup, training = source.setup, source.setup.the_training()
    plan, data = training.plan, training_data(setup.project, training.plan)
    fitted, start = training.fitted, None
    if fitted.first_loss is None and learns_in_steps(fitted.native):
        with random_state_before(fitted):
            start = fit_uncached(replace(plan, steps=0), data)
    with naming_the_recipe(plan):
        name, after = loss_of(fitted, data)
        before, when = fitted.first_loss if start is None else loss_of(start, data)[1], "before the first step"
        if before is None:
            before, when = constant_loss(name, fitted, data), "for the best constant guess"
    if not fitted.has_moved:  # The running averages of a layer can still move the loss.
        return Evidence(False, "No weight changed. It did not fall by learning.", {"value": after, "reference": before})
    has_fallen = after < before - LEAST_FALL * abs(before)
    first, last = words.number(before, 3), words.number(after, 3)
    if has_fallen or after > before:
        first, last = words.distinct_number(before, after), words.distinct_number(after, before)
    summary = f"The {name} went from {first} {when} to {last}.{'' if has_fallen else ' It did not fall.'}"
    return Evidence(has_fallen, summary, {"value": after, "reference": before}, len(plan.positions))


def judge_time(source: Source, seconds: float, percentile: float | None) -> Evidence:
    """Time further trainings, the first having warmed up. With `percentile`, there are as many as let one be slower."""
    setup, plan = source.setup, source.setup.the_training().plan
    if seconds <= 0 or not 0 < (percentile or 50) <= HIGHEST_PERCENTILE:
        raise CannotJudge(f"Give a time above 0, and a percentile above 0 and at most {HIGHEST_PERCENTILE}.")
    count = max(TIMED_TRAININGS, math.ceil(round(100 / (100 - percentile), 9))) if percentile else TIMED_TRAININGS
    may_be_slow = latency.slow_calls_allowed(count, percentile)
    times: list[float] = []
    while len(times) < count and sum(each >= seconds for each in times) <= may_be_slow:
        started = clock()
        fit_uncached(plan, training_data(setup.project, plan))
        times.append(clock() - started)
    value = sorted(times)[-1 - may_be_slow]
    slow, took = sum(each >= seconds for each in times), f"{words.distinct_number(value, seconds)} s"
    summary = f"{count - may_be_slow} of {count} trainings took at most {took}."
    if value >= seconds:
        so_far = f"{slow} of the first {words.count(len(times), 'training')}"
        summary = f"{so_far} took {took} or more. {may_be_slow or 'None'} of {count} may be that slow."
    notes = [f"They took from {words.number(min(times), 3)} s to {words.number(max(times), 3)} s."]
    return Evidence(value < seconds, summary, {"value": value}, len(plan.positions), notes=notes, is_timed=True)
