"""Where replayed values differ from recorded ones, and whether the difference has a pattern."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlbehave import names, words
from mlbehave.checks.judging import Rounding, comparing_numbers
from mlbehave.checks.tables import agree
from mlbehave.data import columns, dates
from mlbehave.data.columns import Floats, Mask
from mlbehave.language.terms import Amount, Comparison

LEAST_ROWS_OF_A_PATTERN = 3


@dataclass(frozen=True, eq=False)
class Pair:
    """A feature, a probability or the prediction. `gaps` are the differences' sizes, where it is a number."""

    title: str
    recorded: pd.Series
    now: pd.Series
    broken: Mask
    gaps: Floats | None = None

    @property
    def largest(self) -> float | None:
        return None if self.gaps is None else float(self.gaps.max())


def paired(title: str, recorded: pd.Series, now: pd.Series, amount: Amount | None) -> Pair:
    if any(map(columns.is_date, (recorded, now))):
        recorded, now = (each if columns.is_date(each) else _as_dates(each) for each in (recorded, now))
    if not all(each.dtype.kind in "iufb" or columns.is_flag(each) or each.isna().all() for each in (recorded, now)):
        shared: dict[object, int] = {}
        return Pair(title, recorded, now, _codes(recorded, shared) != _codes(now, shared))
    then, current = _as_floats(recorded), _as_floats(now)
    with np.errstate(invalid="ignore"):
        broken = comparing_numbers(Comparison("equal", amount), Rounding.of(then, current))(current, then)[0]
        broken &= ~agree(current, then, amount)
        gaps = np.where(np.isnan(then) != np.isnan(current), np.inf, np.nan_to_num(np.abs(current - then)))
    return Pair(title, recorded, now, broken, gaps)


def _as_floats(column: pd.Series) -> Floats:
    return np.asarray(column.to_numpy(np.float32 if column.dtype == np.float32 else float, na_value=np.nan))


def _as_dates(column: pd.Series) -> pd.Series:
    texts = column.astype("string").astype("category")
    return dates.as_dates(texts, None, instants=True) if dates.holds_dates(texts) else column


def _codes(column: pd.Series, shared: dict[object, int]) -> Floats:
    places, values = pd.factorize(column.astype(str).mask(column.isna()))
    codes = [shared.setdefault(names.identity(value), len(shared)) for value in values.tolist()]
    return np.array([*codes, -1])[places]


def pattern(pair: Pair, recorded: pd.DataFrame, quoted: Callable[[object], str]) -> str:
    """Words that hold for all the rows in which a feature differs, or none."""
    then, now = pair.recorded[pair.broken], pair.now[pair.broken]
    if now.isna().all() or then.isna().all():
        return "There it has no value." if now.isna().all() else "There the recorded value is missing, and it has one."
    if len(now) < LEAST_ROWS_OF_A_PATTERN:
        return ""
    if pair.gaps is None:
        if list(map(names.fold, then)) == list(map(names.fold, now)):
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
