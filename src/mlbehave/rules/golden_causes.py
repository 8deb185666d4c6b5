"""Why a model's answers differ from a golden set's, where no feature shows it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations

import numpy as np

from mlbehave import words
from mlbehave.changes import arithmetic
from mlbehave.changes.rows import ChangedRows
from mlbehave.checks.skew import Pair
from mlbehave.data import columns
from mlbehave.errors import CannotJudge
from mlbehave.scenario.setup import Setup

FACTORS = 1000, 100, 12, 10, 60, 365, 1_000_000
FLOAT32_SUMS = 1e-5
MOST_TRIALS, ROWS_OF_A_TRIAL, ROWS_TO_CONFIRM = 400, 5, 1000
#: Whether the model gives the recorded answers for these rows.
IsRight = Callable[[ChangedRows], bool]


def cause(setup: Setup, worst: Pair, broken: columns.Mask, are_features_right: bool, is_right: IsRight) -> str:
    """A model that hides its features can still be asked what would set it right."""
    recorded = worst.recorded.to_numpy(float) if worst.gaps is not None else None
    if recorded is not None and (worst.largest or 0) <= FLOAT32_SUMS * max(1, np.abs(recorded).max()):
        return (
            "So small a difference can come from float32, as in ONNX. If it does no harm, allow for it with `within`."
        )
    if are_features_right:
        return "Its features are as recorded, so the cause is in the model or after it."
    order = np.flatnonzero(broken) if worst.gaps is None else np.argsort(-worst.gaps, kind="stable")
    few = np.sort(order[:ROWS_OF_A_TRIAL])
    many = np.union1d(few, np.arange(0, len(broken), max(1, len(broken) // ROWS_TO_CONFIRM)))
    trials = zip(
        range(MOST_TRIALS),
        _mended(setup, setup.rows.narrowed(few)),
        _mended(setup, setup.rows.narrowed(many)),
        strict=False,
    )
    for _, (said, first), (_, second) in trials if broken.sum() >= ROWS_OF_A_TRIAL else ():
        with suppress(CannotJudge):
            if is_right(first) and is_right(second):
                return f"It gives the recorded answers if {said}."
    return "No feature can be named, since its features cannot be seen."


def _mended(setup: Setup, rows: ChangedRows) -> Iterator[tuple[str, ChangedRows]]:
    """The rows as they would have to be sent to a model with one of the usual faults."""
    forms = setup.feed().forms
    held = [name for name, form in forms.items() if form in (None, "number") and columns.is_number(rows.before(name))]
    quoted = {name: words.quoted(setup.title(name)) for name in held}
    for factor in FACTORS:
        for name in held:
            for how, by in ("multiplied", factor), ("divided", 1 / factor):
                yield (
                    f"{quoted[name]} is first {how} by {factor:,}, so it takes that in other units",
                    arithmetic.multiply(rows, name, by),
                )
    for one, other in combinations(held, 2):
        swapped = rows.edited(one, rows.before(other), ("swap", other)).edited(other, rows.before(one), ("swap", one))
        yield f"{quoted[one]} and {quoted[other]} change places, so it has them in another order", swapped
