"""Training-serving skew: where replayed values differ from a golden set's, and what the likely cause is."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from mlbehave import names, words
from mlbehave.data import columns, dates
from mlbehave.data.columns import Floats, Mask
from mlbehave.errors import CannotJudge
from mlbehave.expressions.comparing import Rounding, compare_numbers
from mlbehave.grammar.terms import Amount
from mlbehave.perturbations import tabular
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.records import agree
from mlbehave.project.setup import Setup

LEAST_ROWS_OF_A_PATTERN = 3


@dataclass(frozen=True, eq=False)
class Pair:
    """A feature, a probability or the prediction. `differences` are the differences' sizes, where it is a number."""

    title: str
    recorded: pd.Series
    now: pd.Series
    broken: Mask
    differences: Floats | None = None

    @property
    def largest(self) -> float | None:
        return None if self.differences is None else float(self.differences.max())


def paired(title: str, recorded: pd.Series, now: pd.Series, amount: Amount | None) -> Pair:
    if any(map(columns.is_date, (recorded, now))):
        recorded, now = (each if columns.is_date(each) else _as_dates(each) for each in (recorded, now))
    if not all(each.dtype.kind in "iufb" or columns.is_flag(each) or each.isna().all() for each in (recorded, now)):
        shared: dict[object, int] = {}
        return Pair(title, recorded, now, _codes(recorded, shared) != _codes(now, shared))
    then, current = _as_floats(recorded), _as_floats(now)
    with np.errstate(invalid="ignore"):
        broken = compare_numbers("equal", amount, Rounding.of(then, current))(current, then)[0]
        broken &= ~agree(current, then, amount is not None)
        differences = np.where(np.isnan(then) != np.isnan(current), np.inf, np.nan_to_num(np.abs(current - then)))
    return Pair(title, recorded, now, broken, differences)


def _as_floats(column: pd.Series) -> Floats:
    return np.asarray(column.to_numpy(np.float32 if column.dtype == np.float32 else float, na_value=np.nan))


def _as_dates(column: pd.Series) -> pd.Series:
    texts = column.astype("string").astype("category")
    return dates.as_dates(texts, None, instants=True) if dates.holds_dates(texts) else column


def _codes(column: pd.Series, shared: dict[object, int]) -> Floats:
    places, values = pd.factorize(column.astype(str).mask(column.isna()))
    codes = [shared.setdefault(names.value_key(value), len(shared)) for value in values.tolist()]
    return np.array([*codes, -1])[places]


def pattern(pair: Pair, recorded: pd.DataFrame, quoted: Callable[[object], str]) -> str:
    """Words that hold for all the rows in which a feature differs, or none."""
    then, now = pair.recorded[pair.broken], pair.now[pair.broken]
    if now.isna().all() or then.isna().all():
        return "There it has no value." if now.isna().all() else "There the recorded value is missing, and it has one."
    if len(now) < LEAST_ROWS_OF_A_PATTERN:
        return ""
    if pair.differences is None:
        if list(map(names.normalize, then)) == list(map(names.normalize, now)):
            return "It differs only in letter case, spaces or underscores."
    else:
        old, new = (each.to_numpy(float, na_value=np.nan) for each in (then, now))
        with np.errstate(all="ignore"):
            ratio, step = (new / old)[0], (new - old)[0]
        if np.allclose(new, old, rtol=1e-6, atol=0):
            return "It differs only past the sixth digit, as when a number is held as float32."
        if np.ptp(old) > 0 and ratio and np.allclose(new, ratio * old, rtol=1e-5, atol=0):
            how = (
                f"{words.number(ratio)} times the recorded value"
                if abs(ratio) >= 1
                else f"the recorded value divided by {words.number(1 / ratio)}"
            )
            return f"There it is always {how}, as if in other units."
        if np.ptp(old) > 0 and np.allclose(new - old, step, rtol=1e-4, atol=0):
            return (
                f"There it is always {words.number(abs(step))} {'above' if step > 0 else 'below'} the recorded value."
            )
        if np.all(new % 1 == 0) and np.all(np.abs(new - old) < 1):
            return "There it is always rounded to a whole number."
    if now.astype(str).nunique() == 1 < then.astype(str).nunique():
        return "There it always has the same value, as if a default stood in for it."
    twins = (name for name, other in recorded.items() if not paired("", other, pair.now, None).broken.any())
    return next((f"It holds what was recorded as {quoted(name)}." for name in twins), "")


FACTORS = 1000, 100, 12, 10, 60, 365, 1_000_000
FLOAT32_SUMS = 1e-5
MOST_TRIALS, ROWS_OF_A_TRIAL, ROWS_TO_CONFIRM = 400, 5, 1000
#: Whether the model gives the recorded answers for these rows.
IsRight = Callable[[ChangedRows], bool]


def cause(setup: Setup, worst: Pair, broken: columns.Mask, are_features_right: bool, is_right: IsRight) -> str:
    """A model that hides its features can still be asked what would set it right."""
    recorded = worst.recorded.to_numpy(float) if worst.differences is not None else None
    if recorded is not None and (worst.largest or 0) <= FLOAT32_SUMS * max(1, np.abs(recorded).max()):
        return (
            "So small a difference can come from float32, as in ONNX. If it does no harm, allow for it with `within`."
        )
    if are_features_right:
        return "Its features are as recorded, so the cause is in the model or after it."
    order = np.flatnonzero(broken) if worst.differences is None else np.argsort(-worst.differences, kind="stable")
    few = np.sort(order[:ROWS_OF_A_TRIAL])
    many = np.union1d(few, np.arange(0, len(broken), max(1, len(broken) // ROWS_TO_CONFIRM)))
    trials = zip(
        range(MOST_TRIALS),
        _mended(setup, setup.rows.subset(few)),
        _mended(setup, setup.rows.subset(many)),
        strict=False,
    )
    for _, (said, first), (_, second) in trials if broken.sum() >= ROWS_OF_A_TRIAL else ():
        with suppress(CannotJudge):
            if is_right(first) and is_right(second):
                return f"It gives the recorded answers if {said}."
    return "No feature can be named, since its features cannot be seen."


def _mended(setup: Setup, rows: ChangedRows) -> Iterator[tuple[str, ChangedRows]]:
    """The rows as they would have to be sent to a model with one of the usual faults."""
    forms = setup.model.inputs.column_forms
    held = [name for name, form in forms.items() if form in (None, "number") and columns.is_number(rows.before(name))]
    quoted = {name: words.quoted(setup.title(name)) for name in held}
    for factor in FACTORS:
        for name in held:
            for how, by in ("multiplied", factor), ("divided", 1 / factor):
                yield (
                    f"{quoted[name]} is first {how} by {factor:,}, so it takes that in other units",
                    tabular.multiply(rows, name, by),
                )
    for one, other in combinations(held, 2):
        swapped = rows.edited(one, rows.before(other), ("swap", other)).edited(other, rows.before(one), ("swap", one))
        yield f"{quoted[one]} and {quoted[other]} change places, so it has them in another order", swapped
