"""Moving dates. Those that are held as text keep their spelling, since a model may parse no other."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data import columns, dates
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Amount, Quantity
from mlbehave.perturbations.rows import ChangedRows

#: Each unit as months, days and seconds. Months and days go by the calendar, and leave the time of day alone.
_UNITS = {
    "year": (12, 0, 0), "quarter": (3, 0, 0), "month": (1, 0, 0), "week": (0, 7, 0), "day": (0, 1, 0),
    "hour": (0, 0, 3600), "minute": (0, 0, 60), "second": (0, 0, 1),
}  # fmt: skip
_FIELD = re.compile(r"(\d+)(st|nd|rd|th)?|[a-z]+", re.IGNORECASE)
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?(?:([.,\d]*\s*)([ap])(?=\.?m))?", re.IGNORECASE)
_WEEKDAYS = "mon", "tue", "wed", "thu", "fri", "sat", "sun"


def dates_in(rows: ChangedRows, column: str, amount: Amount) -> pd.Series | None:
    """Return the column if it holds dates. One that holds them as numbers, such as 20240131, takes no unit."""
    current = rows.current(column)
    is_in_time = isinstance(amount.size, Quantity) and amount.size.unit in _UNITS
    if is_in_time and columns.is_number(current) and re.search(r"(?i)(?<![a-z])(date|timestamp)$", column):
        raise CannotJudge(
            f"{words.quoted(column)} holds numbers, and it is not known how they count time. "
            "Give a plain number, in the column's own unit."
        )
    if dates.holds_dates(current):
        return current
    # A filter may have removed the rows that hold a word.
    current = current.cat.remove_unused_categories() if columns.is_text(current) else current
    return current if dates.holds_dates(current) else None


def move(rows: ChangedRows, current: pd.Series, amount: Amount, sign: int) -> ChangedRows:
    """Move a column of dates later, or earlier if `sign` is -1. A month after January 31 is the end of February."""
    size, name = amount.size, words.quoted(current.name)
    if not isinstance(size, Quantity) or size.unit not in _UNITS:
        raise CannotJudge(f"{name} holds dates. Give the unit, as in `by 7 days`, or weeks, months or years.")
    if size % 1:
        raise CannotJudge(f"A date moves by a whole number of {size.unit}s. Use a smaller unit.")
    months, days, seconds = (sign * int(size) * each for each in _UNITS[size.unit])
    try:
        if columns.is_date(current):
            new = _moved(current, months, days, seconds)
        else:
            texts = _moved_texts(current, rows.source.table.day_first, months, days, seconds)
            new = columns.text_column(current.cat.codes.to_numpy(), texts, current)
    except (OverflowError, ValueError, NotImplementedError) as error:
        raise CannotJudge(f"That moves {name} beyond the dates that can be held. Give a smaller amount.") from error
    return rows.edited(str(current.name), new, ("move", months, days, seconds))


def _moved(moments: pd.Series, months: int, days: int, seconds: int = 0) -> pd.Series:
    if seconds:
        return pd.Series(moments + pd.Timedelta(seconds=seconds)).astype(moments.dtype)
    local = moments.dt.tz_localize(None) + pd.DateOffset(months=months, days=days)
    if not local.dropna().dt.year.between(1000, 9999).all():
        raise OverflowError
    in_summer_time = np.ones(len(local), bool)
    zoned = local.dt.tz_localize(moments.dt.tz, ambiguous=in_summer_time, nonexistent="shift_forward")
    return pd.Series(zoned).astype(moments.dtype)


def _moved_texts(column: pd.Series, setting: bool | None, months: int, days: int, seconds: int) -> list[str]:
    """Return each category of a text column of dates, moved. A day is parsed once, however many times it has."""
    old_days, times = zip(*map(dates.day_and_time, column.cat.categories.tolist()), strict=True)
    codes, distinct = pd.factorize(np.array(old_days, object))
    parsed = dates.as_dates(pd.Series(pd.Categorical(distinct, distinct), name=column.name), setting)
    day_first = dates.has_day_first(list(distinct), setting)
    if day_first is None:
        raise CannotJudge(
            f"The dates in {words.quoted(column.name)} could have the day or the month first. "
            "Add day_first = true or day_first = false to this data's settings."
        )
    carries: Sequence[int] = [0] * len(times)
    if seconds:
        is_padded = not any(re.match(r"\D*\d:", each) for each in times)
        moved_times = {each: _moved_time(each, seconds, is_padded, column) for each in set(times)}
        carries, times = zip(*map(moved_times.__getitem__, times), strict=True)
    spelling = _Spelling(list(distinct), day_first)
    new_days = {
        carry: list(map(spelling.respelled, distinct, _moved(parsed, months, days + carry))) for carry in set(carries)
    }
    return [new_days[carry][code] + time for carry, code, time in zip(carries, codes, times, strict=True)]


def _moved_time(time: str, seconds: int, is_padded: bool, column: pd.Series) -> tuple[int, str]:
    """Return how many midnights a time of day passes, and its new text."""
    clock = _CLOCK.search(time)
    if not clock or (seconds % 60 and not clock[3]):
        raise CannotJudge(f"{words.quoted(column.name)} does not tell the time that finely. Use a larger unit.")
    hour = int(clock[1]) % 12 + 12 * (clock[5] in "pP") if clock[5] else int(clock[1])
    carry, rest = divmod(3600 * hour + 60 * int(clock[2]) + int(clock[3] or 0) + seconds, 86_400)
    hour, half = rest // 3600, ""
    if clock[5]:
        hour, half = hour % 12 or 12, clock[4] + ("AP" if clock[5].isupper() else "ap")[hour // 12]
    new = f"{hour:0{1 + is_padded}}:{rest // 60 % 60:02}" + f":{rest % 60:02}" * bool(clock[3]) + half
    return carry, time[: clock.start()] + new + time[clock.end() :]


class _Spelling:
    """How a column writes its days. What one text cannot show, such as a leading zero, the others do."""

    def __init__(self, days: list[str], day_first: bool) -> None:
        self._day_first = day_first
        fields = [(role, found[1] or found[0]) for day in days for role, found in self._fields(day)]
        self._unpadded = {role for role, text in fields if len(text) == 1}
        self._in_full = {role for role, text in fields if len(text) > 3 and text.lower() != "sept"}

    def _fields(self, day: str) -> list[tuple[str, re.Match[str]]]:
        """Return each number and name in a day's text, with what it stands for."""
        found = list(_FIELD.finditer(day))
        digits = [each[1] for each in found if each[1]]
        day_and_month = ["day"] if len(digits) == 2 else ["day", "month"] if self._day_first else ["month", "day"]
        roles = iter(["year", "month", "day"] if len(digits[0]) == 4 else [*day_and_month, "year"])
        return [
            (next(roles) if each[1] else "day_name" if each[0][:3].lower() in _WEEKDAYS else "month_name", each)
            for each in found
        ]

    def respelled(self, day: str, new: pd.Timestamp) -> str:
        """Write a new date in the manner of this day's text."""
        for role, found in reversed(self._fields(day)):
            day = day[: found.start()] + self._field(role, found, new) + day[found.end() :]
        return day

    def _field(self, role: str, old: re.Match[str], new: pd.Timestamp) -> str:
        if role == "year":
            return str(new.year)[-len(old[0]) :]
        if not old[1]:
            name: str = getattr(new, role)()[: None if role in self._in_full else 3]
            return name.upper() if old[0].isupper() else name.lower() if old[0].islower() else name
        number = getattr(new, role)
        if old[2]:
            return f"{number}{'th' if 3 < number < 21 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
        return str(number) if role in self._unpadded else f"{number:02}"
