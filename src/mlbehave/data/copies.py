"""Comparing two tables: making their columns comparable, and finding the rows of one that are copies of the other's."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from mlbehave.data import columns, dates, numbers
from mlbehave.data.columns import Floats, Positions

#: For each column, its values in the table under test ("ours") and in the other ("theirs"),
#: both as numbers or both as text.
ColumnPairs = Mapping[str, tuple[pd.Series, pd.Series]]
#: Beyond this, float32 cannot even hold every whole number.
LARGEST_FLOAT32 = 2**24
SAMPLE_SIZE, MAX_SPLIT_NAMES = 1000, 10
#: Columns that go together make rows repeat more often than independent ones would, but hardly more often than this.
MAX_REPEAT_RATIO = 1000
#: A column hides copies if it alone tells rows apart this many times as often between the tables as within theirs.
NEAR_COPY_RATIO = 10


class Copies:
    """The rows of our table that are in theirs too, going by the columns `compared`, which are `normalised`."""

    def __init__(self, compared: ColumnPairs) -> None:
        length, their_length = map(len, next(iter(compared.values())))
        ours, theirs, key = np.arange(length), np.arange(their_length), np.zeros(length + their_length, np.int64)
        for first, second in compared.values():
            both = [columns.as_plain_strings(first.take(ours)), columns.as_plain_strings(second.take(theirs))]
            codes, values = pd.factorize(pd.concat(both, ignore_index=True))
            key = pd.factorize(key * (len(values) + 1) + codes + 1)[0]
            # Rows that can no longer match drop out, which after a column or two is nearly all.
            in_ours, in_theirs = (np.bincount(part, minlength=len(key)) > 0 for part in np.split(key, [len(ours)]))
            can_match = in_ours[key] & in_theirs[key]
            ours, theirs, key = ours[can_match[: len(ours)]], theirs[can_match[len(ours) :]], key[can_match]
            if not len(ours):
                break
        partner = np.zeros(key.max(initial=0) + 1, np.intp)
        partner[key[len(ours) :][::-1]] = theirs[::-1]
        self.compared, self.count = compared, len(ours)
        #: A mask of our rows that are copies, and for each of those the position of the first equal row of theirs.
        self.rows, self.matching_rows = np.isin(np.arange(length), ours), partner[key[: len(ours)]]

    @cached_property
    def is_beyond_chance(self) -> bool:
        """Whether there are more copies than coincidence explains, going by how often their own rows repeat."""
        if not self.count:
            return False
        codes = _their_codes(self.compared)
        # Oversampling repeats their rows, which ours can reveal if there are enough of them.
        two_agree = math.prod(
            min(_agreement(codes[name].to_numpy()), _agreement(pd.factorize(ours)[0], more_pairs=3))
            for name, (ours, _) in self.compared.items()
        )
        if_independent = -math.expm1(-len(codes) * two_agree)
        share = np.clip(codes.duplicated(keep=False).mean(), if_independent, MAX_REPEAT_RATIO * if_independent)
        expected = len(self.rows) * share
        return bool(self.count > expected + max(expected * (1 - share), 4 * math.sqrt(expected * (1 - share))))


def near_copies(copies: Copies, least: float, suspects: Sequence[str]) -> tuple[str, Copies] | None:
    """Find a column, such as a fold number, in which alone over `least` more rows differ from one of theirs.

    Return it and the copies without it. Half of the suspects are left out at a time, which mostly clears them all.
    """
    for half in (suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]) if len(suspects) > 1 else ():
        looser = Copies(without(copies.compared, half))
        if (hidden := looser.count - copies.count) <= least:
            continue
        if found := near_copies(copies, least, half):
            return found
        if len(half) == 1 and looser.is_beyond_chance:
            told_apart = _their_codes(copies.compared).drop_duplicates().duplicated(list(looser.compared), keep=False)
            if hidden > NEAR_COPY_RATIO * told_apart.mean() * len(copies.rows):
                return half[0], looser
    return None


def kind(column: pd.Series) -> str:
    """Name what a column holds, in the words of messages. Texts that all look like dates are dates."""
    if column.isna().all():
        return "no values"
    return "dates" if dates.holds_dates(column) else numbers.kind_of(column)


def comparable(
    first: pd.Series, second: pd.Series, day_first: tuple[bool | None, bool | None]
) -> tuple[pd.Series, pd.Series]:
    """Convert the same column of two tables to one type: both to numbers, or both to text."""
    pair = first, second
    if all(map(dates.holds_dates, pair)):
        by_day = dates.compare_by_day(pair, day_first)
        ticks = [pd.Series(dates.as_microseconds(pair[n], day_first[n], by_day), dtype=float) for n in (0, 1)]
        return ticks[0].mask(columns.is_missing(first)), ticks[1].mask(columns.is_missing(second))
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


def normalised(pairs: ColumnPairs) -> ColumnPairs:
    """Remove what saving a file can change: letter case, spaces and zeros around a text, and a number's last digits.

    Rounding a single column of fractions would make unrelated rows equal, so that is done only where a file did it.
    """
    fractions = [name for name, pair in pairs.items() if any(map(_has_fractions, pair))]
    rounded = {name: _rounded_alike(*pairs[name], is_one_of_several=len(fractions) > 1) for name in fractions}
    texts = {name: (_normalised_texts(ours), _normalised_texts(theirs)) for name, (ours, theirs) in pairs.items()}
    return texts | rounded


def identifier_columns(pairs: ColumnPairs) -> list[str]:
    """Return the columns that name a row or its split, such as an id. A copy may differ in them."""
    parts = [name for name, pair in pairs.items() if _names_the_split(*pair)]
    both = [name for name, pair in pairs.items() if name in parts or _is_an_id(*pair)]
    return next((each for each in (both, parts) if len(each) < len(pairs)), [])


def without(pairs: ColumnPairs, names: Collection[str]) -> ColumnPairs:
    return {name: pair for name, pair in pairs.items() if name not in names}


def _their_codes(pairs: ColumnPairs) -> pd.DataFrame:
    return pd.DataFrame({name: pd.factorize(theirs)[0] for name, (_, theirs) in pairs.items()})


def _agreement(codes: Positions, more_pairs: int = 0) -> float:
    """Return the share of all pairs of rows that have the same value, counting `more_pairs` extra ones."""
    sizes = np.bincount(codes + 1)
    return float((sizes @ (sizes - 1) + 2 * more_pairs) / max(1, len(codes) * (len(codes) - 1)))


def _has_fractions(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((np.trunc(values := column.dropna().to_numpy()) != values).any())


def _normalised_texts(column: pd.Series) -> pd.Series:
    if not columns.is_text(column):
        return column
    texts = column.cat.categories.astype(str).str.strip().str.casefold()
    texts = texts.str.replace(r"^0+(\d+)$", r"\1", regex=True).str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    return columns.text_column(column.cat.codes.to_numpy(), texts.where(texts != ""), column)


def _rounded_alike(ours: pd.Series, theirs: pd.Series, is_one_of_several: bool) -> tuple[pd.Series, pd.Series]:
    samples = [each[np.isfinite(each)].to_numpy(float)[:SAMPLE_SIZE] for each in (ours, theirs)]
    if not all(map(len, samples)) or max(np.abs(each).max() for each in samples) > LARGEST_FLOAT32:
        return ours, theirs
    if not (is_one_of_several or any(map(_was_float32, samples))):
        return ours, theirs
    fewer, more = sorted(map(_decimals, samples))
    if is_one_of_several and 2 <= fewer < more:
        ours, theirs = ours.astype(float).round(fewer), theirs.astype(float).round(fewer)
    return ours.astype(np.float32) + 0, theirs.astype(np.float32) + 0


def _was_float32(values: Floats) -> bool:
    """Whether they have all the digits of a float32, or just those that tell it from the next."""
    narrow = values.astype(np.float32)
    has_all_digits = (narrow == values) & (values * 1024 % 1 != 0)
    return bool(has_all_digits.any() or (narrow.astype(str).astype(float) == values).all())


def _decimals(values: Floats) -> int:
    return next((digits for digits in range(7) if (values.round(digits) == values).all()), 7)


def _names_the_split(ours: pd.Series, theirs: pd.Series) -> bool:
    """Whether the column has few values, and none that both tables share."""
    if any(each[:SAMPLE_SIZE].nunique() > MAX_SPLIT_NAMES for each in (ours, theirs)):
        return False
    held = [columns.as_plain_strings(each.drop_duplicates()) for each in (ours, theirs)]
    return len(held[0]) + len(held[1]) < len(ours) + len(theirs) and not held[0].isin(held[1]).any()


def _is_an_id(ours: pd.Series, theirs: pd.Series) -> bool:
    """Whether it is a code, whole number or time that never repeats, or that the tables do not share. No words."""
    if _has_fractions(ours) or _has_fractions(theirs) or not (ours.count() and theirs.count()):
        return False
    if columns.is_text(ours) and ours.cat.categories[:SAMPLE_SIZE].str.contains(r"[^\W\d]\W*\s+[^\W\d]").any():
        return False
    held = [columns.as_plain_strings(each.dropna().drop_duplicates()) for each in (ours, theirs)]
    return (len(held[0]), len(held[1])) == (ours.count(), theirs.count()) or not held[0].isin(held[1]).any()
