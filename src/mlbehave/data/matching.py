"""The same column in two tables, which may have been saved in different ways."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from mlbehave.data import columns, dates, numbers
from mlbehave.data.columns import Mask, Positions


def kind(column: pd.Series) -> str:
    if column.isna().all():
        return "no values"
    return "dates" if dates.holds_dates(column) else numbers.kind_of(column)


def comparable(
    first: pd.Series, second: pd.Series, day_first: tuple[bool | None, bool | None]
) -> tuple[pd.Series, pd.Series]:
    """Both as numbers, or both as text."""
    pair = first, second
    if all(map(dates.holds_dates, pair)):
        by_day = dates.compare_by_day(pair, day_first)
        ticks = (pd.Series(dates.as_ticks(*each, by_day), dtype=float) for each in zip(pair, day_first, strict=True))
        first, second = (each.mask(columns.gaps(column)) for each, column in zip(ticks, pair, strict=True))
        return first, second
    if all(columns.is_number(each) or columns.is_flag(each) for each in pair):
        if first.dtype.kind in "iu" and second.dtype.kind in "iu":
            return first, second
        if all(map(columns.is_flag, pair)):
            return numbers.as_texts(first), numbers.as_texts(second)
        coarser = np.float32 if np.float32 in (first.dtype, second.dtype) else np.float64
        return first.astype(coarser) + 0, second.astype(coarser) + 0
    texts = (each.map(str, na_action="ignore") if kind(each) == "other things" else each for each in pair)
    first, second = map(numbers.as_texts, texts)
    return first, second


def _plain(column: pd.Series) -> pd.Series:
    """Spaces around a text do not make it another row."""
    return columns.ordinary(column).astype("string").str.strip() if columns.is_text(column) else column


def shared_rows(pairs: Iterable[tuple[pd.Series, pd.Series]], lengths: tuple[int, int]) -> tuple[Mask, Positions]:
    """Which of the first table's rows are in the second, going by these columns, and for those a row there."""
    ours, theirs = np.arange(lengths[0]), np.arange(lengths[1])
    key = np.zeros(sum(lengths), np.int64)
    for first, second in pairs:
        both = [_plain(first.take(ours)), _plain(second.take(theirs))]
        codes, values = pd.factorize(pd.concat(both, ignore_index=True))
        key = pd.factorize(key * (len(values) + 1) + codes + 1)[0]
        # Rows that can no longer match drop out, which after a column or two is nearly all.
        in_ours, in_theirs = (np.bincount(part, minlength=len(key)) > 0 for part in np.split(key, [len(ours)]))
        still = in_ours[key] & in_theirs[key]
        ours, theirs, key = ours[still[: len(ours)]], theirs[still[len(ours) :]], key[still]
        if not len(ours):
            break
    partner = np.zeros(key.max(initial=0) + 1, np.intp)
    partner[key[len(ours) :][::-1]] = theirs[::-1]
    return np.isin(np.arange(lengths[0]), ours), partner[key[: len(ours)]]
