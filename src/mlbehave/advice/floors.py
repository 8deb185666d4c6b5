"""Drafting floors for quality, with room for another sample of the same size to meet them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from mlbehave import words
from mlbehave.advice.plain_numbers import rounded
from mlbehave.advice.study import Draft, Study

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
