"""Training-serving skew: where replayed values differ from a golden set's, and what the likely cause is."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, islice, product

import numpy as np
import pandas as pd

from mlbehave import names, words
from mlbehave.data import columns, dates
from mlbehave.data.columns import Floats, Mask
from mlbehave.errors import CannotJudge
from mlbehave.expressions.arrays import Rounding, compare_numbers
from mlbehave.grammar.terms import Amount
from mlbehave.perturbations import tabular
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.records import agree
from mlbehave.project.setup import Setup

LEAST_ROWS_OF_A_PATTERN = 3
UNIT_FACTORS = 1000, 100, 12, 10, 60, 365, 1_000_000
#: The relative error that adding up in float32 can cause.
FLOAT32_ERROR = 1e-5
MOST_TRIALS, ROWS_OF_A_TRIAL, ROWS_TO_CONFIRM = 400, 5, 1000
#: Says whether the model gives the recorded predictions for these rows.
Matcher = Callable[[ChangedRows], bool]


@dataclass(frozen=True, eq=False)
class Pair:
    """A feature, probability or prediction as recorded and as it is now. Only numbers have absolute `differences`."""

    title: str
    recorded: pd.Series
    now: pd.Series
    broken: Mask
    differences: Floats | None = None

    @property
    def largest(self) -> float | None:
        return None if self.differences is None else float(self.differences.max())


def paired(title: str, recorded: pd.Series, now: pd.Series, amount: Amount | None) -> Pair:
    """Compare recorded values with the present ones: numbers within `amount`, and others as equal or not."""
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
    """Return a number for each value, the same for equal values of all columns that use `shared`."""
    places, values = pd.factorize(column.astype(str).mask(column.isna()))
    codes = [shared.setdefault(names.value_key(value), len(shared)) for value in values.tolist()]
    return np.array([*codes, -1])[places]


def describe_skew(pair: Pair, recorded: pd.DataFrame, quoted: Callable[[object], str]) -> str:
    """Return a sentence that holds for all the rows in which a feature differs, or an empty one."""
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
            if abs(ratio) >= 1:
                return f"There it is always {words.number(ratio)} times the recorded value, as if in other units."
            return f"There it is always the recorded value divided by {words.number(1 / ratio)}, as if in other units."
        if np.ptp(old) > 0 and np.allclose(new - old, step, rtol=1e-4, atol=0):
            side = "above" if step > 0 else "below"
            return f"There it is always {words.number(abs(step))} {side} the recorded value."
        if np.all(new % 1 == 0) and np.all(np.abs(new - old) < 1):
            return "There it is always rounded to a whole number."
    if now.astype(str).nunique() == 1 < then.astype(str).nunique():
        return "There it always has the same value, as if a default stood in for it."
    same = (name for name, other in recorded.items() if not paired("", other, pair.now, None).broken.any())
    return next((f"It holds what was recorded as {quoted(name)}." for name in same), "")


def likely_cause(setup: Setup, worst: Pair, broken: Mask, are_features_right: bool, matches: Matcher) -> str:
    """Say why the predictions differ. If the features are hidden, try which correction of the inputs restores them."""
    largest = worst.largest
    if largest is not None and largest <= FLOAT32_ERROR * max(1, np.abs(worst.recorded.to_numpy(float)).max()):
        way_out = "If it does no harm, allow for it with `within`."
        return f"So small a difference can come from float32, as in ONNX. {way_out}"
    if are_features_right:
        return "Its features are as recorded, so the cause is in the model or after it."
    order = np.flatnonzero(broken) if worst.differences is None else np.argsort(-worst.differences, kind="stable")
    few = np.sort(order[:ROWS_OF_A_TRIAL])
    many = np.union1d(few, np.arange(0, len(broken), max(1, len(broken) // ROWS_TO_CONFIRM)))
    trials = zip(*(_corrections(setup, setup.rows.subset(each)) for each in (few, many)), strict=True)
    for (said, on_few), (_, on_many) in islice(trials, MOST_TRIALS) if broken.sum() >= ROWS_OF_A_TRIAL else ():
        with suppress(CannotJudge):
            if matches(on_few) and matches(on_many):
                return f"It gives the recorded answers if {said}."
    return "No feature can be named, since its features cannot be seen."


def _corrections(setup: Setup, rows: ChangedRows) -> Iterator[tuple[str, ChangedRows]]:
    """Yield the rows corrected for each usual cause of skew, a wrong unit or two swapped inputs, and its words."""
    forms = setup.model.inputs.column_forms
    numeric = [
        name for name, form in forms.items() if form in (None, "number") and columns.is_number(rows.before(name))
    ]
    quoted = {name: words.quoted(setup.title(name)) for name in numeric}
    for factor, name in product(UNIT_FACTORS, numeric):
        for how, by in ("multiplied", factor), ("divided", 1 / factor):
            said = f"{quoted[name]} is first {how} by {factor:,}, so it takes that in other units"
            yield said, tabular.multiply(rows, name, by)
    for one, other in combinations(numeric, 2):
        swapped = rows.edited(one, rows.before(other), ("swap", other)).edited(other, rows.before(one), ("swap", one))
        yield f"{quoted[one]} and {quoted[other]} change places, so it has them in another order", swapped
