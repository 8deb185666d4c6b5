"""Drafting floors for quality, with room for another sample of the same size to meet them."""

import math
from collections.abc import Iterator

from mlbehave import words
from mlbehave.advice.study import Draft, Study, rounded

LEAST_MARGIN, STANDARD_ERRORS, SLICE_SHARE, LEAST_ROWS_OF_A_SLICE = 0.01, 2, 0.05, 30


def floors(study: Study) -> Iterator[Draft]:
    count, is_binary = len(study.setup.rows.positions), len(study.labels) == 2
    of_the_label = f"AUC of {words.quoted(study.labels[study.sides[0]])}" if is_binary else "macro AUC"
    shares = [] if study.is_number else ["accuracy", "balanced accuracy", *[of_the_label] * study.has_probabilities]
    errors = ["MAE", "RMSE"] if study.is_number else ["log loss"] * study.has_probabilities
    steps, today = [], []
    for metric in [*shares, *errors] if study.setup.withheld else ():
        if not (value := value_of(study, metric)):
            continue
        if metric in shares:
            margin = max(LEAST_MARGIN, STANDARD_ERRORS * math.sqrt(value * (1 - value) / count))
            bound = f"at least {words.exact(max(0.01, math.floor(100 * (value - margin)) / 100))}"
        else:
            worse = value * (1 + max(0.02, STANDARD_ERRORS / math.sqrt(count)))
            bound = f"at most {words.exact(rounded(worse, math.ceil, 3))}"
        steps.append(f"Then the {metric} should be {bound}")
        today.append(f"the {metric} is {words.number(value, 3)}")
    if steps:
        yield Draft("It is about as good as today", tuple(steps), f"Today {words.listed(today, show=str)}.")


def value_of(study: Study, metric: str) -> float | None:
    return study.measured("value", f"Then the {metric} should be at least 0")


def weak_slices(study: Study) -> Iterator[Draft]:
    """Weak is half as many mistakes again as over all rows, and at least 10 in 100 more."""
    metric, count = "MAE" if study.is_number else "accuracy", len(study.setup.rows.positions)
    if not study.setup.withheld or not (value := value_of(study, metric)):
        return
    size = max(LEAST_ROWS_OF_A_SLICE, int(rounded(SLICE_SHARE * count, math.floor, 1)))
    bound = rounded(1.5 * value, math.ceil) if study.is_number else round(value - max(0.1, (1 - value) / 2), 2)
    rule = f"an {metric} {'above' if study.is_number else 'below'} {words.exact(bound)}"
    step = f"Then no slice of at least {size:,} rows should have {rule}"
    remark = f"Over all rows the {metric} is {words.number(value, 3)}."
    yield Draft("No slice is served much worse than the rest", (step,), remark)
