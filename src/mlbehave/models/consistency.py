"""Checking that a model or a `prepare` function gives a row the same result in any batch.

Code that scales by its batch's mean, say, would cancel a change that is made to every row.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from mlbehave.data.columns import Positions
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import NotFinite

Result = pd.Series | pd.DataFrame
RowFunction = Callable[[pd.DataFrame], Result]
ROWS_ASKED_AGAIN = 16
#: The part of a column's size by which float32 arithmetic may differ between batches.
ROUNDING = 1e-4
DEPENDS_ON_BATCH = (
    "whose result for a row depends on the order of the rows, on the other rows or on chance. "
    "Use stored statistics and not those of the rows at hand, keep the rows in their order or keep their index, "
    "and fix any seed."
)


def depends_on_batch(function: RowFunction, rows: pd.DataFrame, result: Result) -> bool:
    """Tell whether some rows get another result in a small batch in reverse order, alone, or after a made-up row."""
    result = pd.DataFrame(result)
    for positions in _batches_to_repeat(rows, result) if len(rows) > 1 else ():
        try:
            again = pd.DataFrame(function(rows.iloc[positions].reset_index(drop=True)))
        except NotFinite:
            return True
        except CannotJudge:  # Code that cannot take so few rows says so when a scenario has so few.
            continue
        if again.columns.equals(result.columns) and not same_values(result, again, positions):
            return True
    return any(_changes_the_result(function, pair, result) for pair in _pairs_with_made_up_row(rows))


def same_values(
    first: Result,
    second: Result,
    positions: Positions | slice = slice(None),
    rounding: float = ROUNDING,
    loosely: bool = False,
) -> bool:
    """Tell whether `second` equals the rows of `first` at `positions`, but for `rounding`.

    `loosely` also allows an error relative to each value, for a server whose float32 sums vary with the batch.
    """
    first, second = pd.DataFrame(first), pd.DataFrame(second)
    if not first.columns.equals(second.columns):
        return False
    for (_, whole), (_, actual) in zip(first.items(), second.items(), strict=True):
        expected = whole.iloc[positions].reset_index(drop=True)
        if expected.equals(actual):
            continue
        if expected.dtype.kind in "iufb" and actual.dtype.kind in "iufb":
            every, one, other = (each.to_numpy(float, na_value=np.nan) for each in (whole, expected, actual))
            finite = every[np.isfinite(every)]
            size, span = (np.abs(finite).max(), np.ptp(finite)) if len(finite) else (0, 0)
            allowed = rounding * min(size, 10 * span + size / 100)
            if loosely:
                allowed = rounding * np.minimum(size + 10 * np.abs(np.nan_to_num(one)), 10 * span + size / 10)
            if not np.allclose(one, other, rtol=0, atol=allowed, equal_nan=True):
                return False
        elif _as_texts(expected) != _as_texts(actual):
            return False
    return True


def _batches_to_repeat(rows: pd.DataFrame, result: pd.DataFrame) -> list[Positions]:
    """A batch's statistics show most in rows with missing values, and in those with extreme or rare results."""
    is_missing = rows.isna().to_numpy()
    with_missing = is_missing[:, is_missing.any(axis=0)].argmax(axis=0)[:ROWS_ASKED_AGAIN]
    extreme = [place for _, each in result.iloc[:, :ROWS_ASKED_AGAIN].items() for place in _extremes(each)]
    spaced = np.linspace(0, len(rows) - 1, ROWS_ASKED_AGAIN).astype(np.intp)
    several = np.unique(np.r_[with_missing, extreme, spaced].astype(np.intp))
    alone = np.unique([*with_missing[:1], *extreme[:1]] or [0])
    return [several[::-1], *alone[:, None]]


def _extremes(column: pd.Series) -> list[int]:
    """Return the positions of the greatest and the least number, or of the rarest label."""
    if column.dtype.kind in "iufb" and isinstance(column.dtype, np.dtype):
        return [int(column.to_numpy().argmax()), int(column.to_numpy().argmin())]
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return []
    codes = column.cat.codes.to_numpy() + 1
    return [int(np.bincount(codes)[codes].argmin())]


def _pairs_with_made_up_row(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield the first row below a copy that differs in each constant column, as all are in a batch of one row.

    Such a column has the same statistics in every part of the batch. Numbers and texts are tried apart, since code may
    refuse a new text.
    """
    numbers, texts = {}, {}
    for name, column in rows.items() if len(rows) and rows.columns.is_unique else ():
        first = column.iloc[0]
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
            if first == column.iloc[-1] and np.isfinite(first) and (column == first).all():
                numbers[name] = pd.Series([first // 2 if first >= 2 else first + 1, first], dtype=column.dtype)
        elif _is_constant_text(column):
            # It sorts first, since an encoder numbers or drops categories by their order.
            texts[name] = pd.Series([f"0{first}", first], dtype=column.dtype)
    for made_up in filter(None, (numbers, texts)):
        pair = rows.iloc[[0, 0]].reset_index(drop=True)
        yield pd.DataFrame({**dict(pair.items()), **made_up}, columns=rows.columns)


def _is_constant_text(column: pd.Series) -> bool:
    """Categories do not count, since they bring their other values with them."""
    if isinstance(column.dtype, pd.CategoricalDtype) or not all(isinstance(column.iloc[n], str) for n in (0, -1)):
        return False
    return bool(column.iloc[0] == column.iloc[-1] and column.isin([column.iloc[0]]).all())


def _changes_the_result(function: RowFunction, pair: pd.DataFrame, result: pd.DataFrame) -> bool:
    try:
        both = pd.DataFrame(function(pair)).iloc[::-1].reset_index(drop=True)
    except CannotJudge:  # It need not take a row that nobody asked about.
        return False
    is_alike = both.columns.equals(result.columns) and _are_numbers(both) == _are_numbers(result)
    if not is_alike or same_values(result, both.iloc[:1], slice(1)):
        return False
    # One result shows too little of its own scale to tell what rounding is, and the made-up row shows more.
    return not same_values(both, result.iloc[:1], slice(1), 100 * ROUNDING)


def _are_numbers(table: pd.DataFrame) -> list[bool]:
    return [dtype.kind in "iufb" for dtype in table.dtypes]


def _as_texts(column: pd.Series) -> list[str | None]:
    return [None if is_missing else str(value) for value, is_missing in zip(column, column.isna(), strict=True)]
