"""Drafting a feature file from what a model does: floors for quality, and rules about protected columns and leaks."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from mlbehave import words
from mlbehave.checks.leakage import LEAST_ROWS_OF_A_VALUE
from mlbehave.errors import CannotJudge
from mlbehave.tools import trends
from mlbehave.tools.study import Column, Draft, Study, digits_for, plain_step, plain_values, rounded
from mlbehave.tools.trends import pockets

LEAST_MARGIN, SLICE_SHARE, LEAST_ROWS_OF_A_SLICE, MOST_COLUMNS = 0.01, 0.05, 30, 12
#: With more rows than this, chance moves a metric by less than the least margin.
MOST_ROWS_FOR_CONFIDENCE = 100_000


def floors(study: Study) -> Iterator[Draft]:
    """Each stands at the metric's 99% bound, or further out."""
    of_the_label = f"AUC of {words.quoted(study.labels[study.sides[0]])}" if len(study.labels) == 2 else "macro AUC"
    shares = (
        ["AUC"] if study.is_number else ["accuracy", "balanced accuracy", *[of_the_label] * study.has_probabilities]
    )
    errors = ["MAE", "RMSE"] if study.is_number else ["log loss"] * study.has_probabilities
    steps, today = [], []
    for metric in [*shares, *errors] if study.setup.withheld else ():
        if not (value := value_of(study, metric)):
            continue
        side, key = ("at least", "lower_bound") if metric in shares else ("at most", "upper_bound")
        surely = f"Then the {metric} should be {side} 0.5 with 99% confidence"
        far = study.measured(key, surely) if len(study.setup.rows.positions) <= MOST_ROWS_FOR_CONFIDENCE else value
        if far is None and len(study.setup.rows.positions) >= LEAST_ROWS_OF_A_SLICE:
            far = value * (0.9 if metric in shares else 1.25)  # Related rows or a heavy tail allow no bound.
        if far is not None:
            if metric in shares:
                bound = max(0.01, math.floor(100 * min(far, value - LEAST_MARGIN)) / 100)
            else:
                bound = rounded(max(far, value * (1 + 2 * LEAST_MARGIN)), math.ceil, 3)
            steps.append(f"Then the {metric} should be {side} {words.exact(bound)}")
            today.append(f"the {metric} is {words.number(value, 3)}")
    if steps:
        yield Draft("It is about as good as today", tuple(steps), f"Today {words.listed(today, show=str)}.")


def against_a_guess(study: Study, metric: str) -> list[Draft]:
    """A number that scores two labels has no error, and is judged by how it ranks."""
    drafts = (
        Draft("It beats a guess", (f"Then the {each} should be better than a constant guess's",))
        for each in (metric, "AUC")
    )
    return [replace(each, holds=True) for each in islice(filter(None, map(study.tried, drafts)), 1)]


def value_of(study: Study, metric: str) -> float | None:
    return study.measured("value", f"Then the {metric} should be at least 0")


def weak_slices(study: Study) -> list[Draft]:
    """Weak is half as many mistakes again as over all rows, and at least 10 in 100 more. The draft has its verdict."""
    metric = "MAE" if study.is_number else "accuracy"
    if not study.setup.withheld or not (value := value_of(study, metric)):
        return []
    bound = rounded(1.5 * value, math.ceil) if study.is_number else round(value - max(0.1, (1 - value) / 2), 2)
    # A table can be too wide to search in full, or hold a column that cannot be searched.
    inputs = ", ".join(each.quoted for each in study.inputs(MOST_COLUMNS))
    drafts = (_slice_rule(study, slices, metric, value, bound) for slices in ("slice", f"slice by {inputs}"))
    return list(islice(filter(None, drafts), 1))


def _slice_rule(study: Study, slices: str, metric: str, overall: float, bound: float) -> Draft | None:
    """A slice that chance could explain is no surprise, so the bound moves beyond it."""
    size = max(LEAST_ROWS_OF_A_SLICE, int(rounded(SLICE_SHARE * len(study.setup.rows.positions), math.floor, 1)))
    rule = f"an {metric} {'above' if study.is_number else 'below'} {words.exact(bound)}"
    step = f"Then no {slices} of at least {size:,} rows should have {rule}"
    if not (found := study.judged([step])):
        return None
    evidence = found[0]
    if evidence.measured.get("could_be_chance"):
        further = evidence.measured["value"] + (evidence.measured["value"] - overall) / 4
        return _slice_rule(
            study, slices, metric, overall, rounded(further, math.ceil if study.is_number else math.floor)
        )
    remark, finding = (
        f"Over all rows the {metric} is {words.number(overall, 3)}.",
        evidence.summary * (not evidence.holds),
    )
    return Draft("No slice is served much worse than the rest", (step,), remark, holds=evidence.holds, finding=finding)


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


MOST_INPUTS = 12
SURPRISE = "@surprise"
NOTICE = (
    "This draft describes what the model does today. A person must decide what it should do.",
    "Keep the scenarios that are requirements, move their numbers, and delete the rest.",
)


def drafted(study: Study) -> list[Draft]:
    """Each was tried on all the rows. Those that fail come first."""
    inputs = study.inputs(MOST_INPUTS)
    odd = [*(pockets(study, inputs) if study.has_scores else ()), *dependences(study, inputs)]
    guess = against_a_guess(study, "MAE" if study.is_number else "accuracy")
    found = [each for each in _tried(study, odd) if not each.holds]
    found += _tried(study, [*leaks(study, inputs), *guess])
    found += weak_slices(study)
    return sorted([*found, *usual(study, found)], key=lambda each: each.holds)


def usual(study: Study, found: Sequence[Draft] = ()) -> Iterator[Draft]:
    """What holds today. A column that looks protected gets no direction, which would read as a wish."""
    inputs = study.inputs(MOST_INPUTS)
    moving = list(trends.directions(study, [each for each in inputs if not each.looks_protected] * study.has_scores))
    spoken_for = {name for each in (*moving, *found) for name in each.about}
    still = trends.indifferences(study, [each for each in inputs if each.name not in spoken_for])
    return (each for each in _tried(study, [*moving, *still, *floors(study)]) if each.holds)


def _tried(study: Study, drafts: Iterable[Draft]) -> Iterator[Draft]:
    return filter(None, map(study.tried, drafts))


def as_feature(
    title: str, description: Sequence[str], background: Sequence[str], scenarios: Iterable[Sequence[str]]
) -> str:
    lines = [f"Feature: {words.printable(title)}", *(f"  {line}" for line in description)]
    lines += ["", "  Background:", *_as_steps(background)] * bool(background)
    return "\n".join([*lines, *(line for each in scenarios for line in ("", *each))]) + "\n"


def as_givens(names: Mapping[str, str | None]) -> list[str]:
    """From each role, such as model, to its name."""
    return [f"Given the {role} {words.quoted(name)}" for role, name in names.items() if name]


def as_scenario(draft: Draft) -> list[str]:
    remark = [f"    {words.printable(draft.remark)}", ""] * bool(draft.remark)
    heading = [f"  {SURPRISE}"] * (not draft.holds) + [f"  Scenario: {words.printable(draft.title)}"]
    return [*heading, *remark, *_as_steps(draft.steps)]


def _as_steps(steps: Sequence[str]) -> Iterator[str]:
    last = ""
    for step in steps:
        kind, _, sentence = step.partition(" ")
        if kind == "|":
            yield f"      {step}"
            continue
        yield f"    {'And' if kind == last else kind} {sentence}"
        last = kind
