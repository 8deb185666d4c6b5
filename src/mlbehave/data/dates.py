"""Dates written as text. They stay text until a step compares them."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from mlbehave import words
from mlbehave.data import columns
from mlbehave.errors import CannotJudge

_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}"
_YEAR_LAST = r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?\d{2}(?:\d{2})?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMED = rf"(?:[a-z]+,? )?(?:\d{{1,2}}[a-z.]*[- ]{_MONTH}|{_MONTH} \d{{1,2}}[a-z]*),?[- ]\d{{2}}(?:\d{{2}})?"
_DATE = re.compile(
    rf"\s*(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED})(?P<time>,?[T ]\s*\d{{1,2}}:.*)?\s*", re.IGNORECASE
)


def looks_like_date(value: object) -> bool:
    return isinstance(value, str) and _DATE.fullmatch(value) is not None


def holds_dates(column: pd.Series) -> bool:
    if not columns.is_text(column):
        return columns.is_date(column)
    return len(column.cat.categories) > 0 and all(map(looks_like_date, column.cat.categories))


def is_whole_day(text: str) -> bool:
    match = _DATE.fullmatch(text)
    return match is not None and match["time"] is None


def date_of(value: object, like: pd.Series) -> pd.Timestamp:
    """A step's date, in the time zone of the dates that it is compared with."""
    try:
        if looks_like_date(value):
            date = _parsed([str(value)], None)[0]
            return date.tz_localize(like.dt.tz) if date.tz is None else date.tz_convert(like.dt.tz)  # type: ignore[no-any-return]
    except ValueError:
        pass
    raise CannotJudge(
        f"The column {words.quoted(like.name)} holds dates, and {words.quoted(value)} is not a clear one. "
        'Write the year first, as in "2024-03-01".'
    )


def as_dates(column: pd.Series, day_first: bool | None) -> pd.Series:
    if columns.is_date(column):
        return column
    if not holds_dates(column):  # A filter may have removed the rows that hold a word.
        column = column.cat.remove_unused_categories()
    texts = list(column.cat.categories)
    try:
        dates = _parsed(texts, day_first)
    except ValueError as error:
        raise CannotJudge(f"The column {words.quoted(column.name)} should hold dates, but {error}") from error
    return pd.Series(dates.take(column.cat.codes, fill_value=pd.NaT), column.index, name=column.name)


def spelled_like(column: pd.Series, value: Any, day_first: bool | None) -> Any:
    """A step's date as a text column of dates would spell it. Any other value is left alone."""
    if not (looks_like_date(value) and columns.is_text(column) and holds_dates(column)):
        return value
    texts = column.cat.categories
    if value in texts:
        return value
    known = as_dates(pd.Series(texts, dtype="category", name=column.name), day_first)
    date = date_of(value, known)
    if (same := known == date).any():
        return texts[int(same.argmax())]
    for is_day_first in False, True:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            form = guess_datetime_format(texts[0], dayfirst=is_day_first)
            if form and pd.to_datetime(texts, format=form, errors="coerce").tolist() == known.tolist():
                return date.strftime(form)
    raise CannotJudge(
        f"The column {words.quoted(column.name)} spells its dates like {words.quoted(texts[0])}. "
        "Write `the new value` and the date in that spelling."
    )


def as_ticks(column: pd.Series, day_first: bool | None) -> Any:
    """Whole microseconds in UTC, for comparing two columns."""
    moments = pd.to_datetime(as_dates(column, day_first), utc=True).dt.tz_localize(None)
    return moments.to_numpy("datetime64[us]").view("int64")


def from_ticks(ticks: Any) -> pd.Series:
    return pd.Series(ticks.astype("datetime64[us]"))


def _parsed(texts: list[str], day_first: bool | None) -> Any:
    matches = [_DATE.fullmatch(text) for text in texts]
    if None in matches:
        raise ValueError(f"it holds {words.quoted(texts[matches.index(None)])}.")
    year_last = [match for match in matches if match and match[1]]
    day_first = _is_day_first(year_last, day_first)
    # Spelled with the year first, no date depends on how the parser guesses.
    texts = [_with_year_first(match, day_first) for match in matches if match]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            dates = pd.to_datetime(texts, format="mixed", errors="coerce")
        except ValueError:  # Offsets that differ, as they do across summer time.
            dates = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
    if dates.hasnans:
        raise ValueError(f"{words.quoted(matches[dates.isna().argmax()].string)} is in no calendar.")  # type: ignore[union-attr]
    return dates


def _is_day_first(dates: list[re.Match[str]], setting: bool | None) -> bool:
    unequal = [date for date in dates if int(date[1]) != int(date[2])]
    if setting is not None or not unequal:
        return bool(setting)
    first, second = (any(int(date[part]) > 12 for date in unequal) for part in (1, 2))
    if first == second:
        raise ValueError(
            f"{words.quoted(unequal[0].string)} could have the day or the month first. "
            "Add day_first = true or day_first = false to this data's settings."
        )
    return first


def _with_year_first(date: re.Match[str], day_first: bool) -> str:
    if not date[1]:
        return date.string
    day, month = (date[1], date[2]) if day_first else (date[2], date[1])
    year = int(re.findall(r"\d+", date.string)[2])
    if year < 100:
        year += 1900 if year > 68 else 2000  # The POSIX rule.
    return f"{year}-{month:0>2}-{day:0>2}{date['time'] or ''}"


def finest_unit(column: pd.Series) -> str:
    """The NumPy unit that loses nothing of these dates. A zone is written only with a time."""
    moments = column.dropna().dt.tz_localize(None).to_numpy()
    units = ("D", "s", "ms", "us")[column.dt.tz is not None :]
    return next((unit for unit in units if (moments.astype(f"M8[{unit}]") == moments).all()), "ns")


def in_iso(column: pd.Series, at_least: str = "D") -> pd.Series:
    """As texts of one form, to the unit `at_least` or a finer one."""
    unit: Any = min(at_least, finest_unit(column), key=lambda each: -["D", "s", "ms", "us", "ns"].index(each))
    moments = (column.dt.tz_convert(None) if column.dt.tz else column).to_numpy()
    texts = np.datetime_as_string(moments, unit, "UTC" if column.dt.tz else "naive")
    return pd.Series(texts, column.index, object, column.name).mask(column.isna(), None)
