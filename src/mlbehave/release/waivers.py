"""The tag `@accepted-until-DATE`, which waives a known failure."""

import re
from collections.abc import Iterable
from datetime import date

from mlbehave import names
from mlbehave.errors import CannotJudge
from mlbehave.reports.results import Waiver, today

_TAG = re.compile(r"(?i)accepted[-_]?until[-_:=]?(\d{4})[-_/.](\d\d?)[-_/.](\d\d?)")


def waiver_of(tags: Iterable[str]) -> Waiver | None:
    """Of several, the one that ends first."""
    until = min(filter(None, map(_last_day, tags)), default=None)
    return Waiver(until, has_ended=today() > until) if until else None


def _last_day(tag: str) -> date | None:
    if match := _TAG.fullmatch(tag):
        try:
            return date(*map(int, match.groups()))
        except ValueError as error:
            raise CannotJudge(f"@{tag} names a day that does not exist. Write year, month and day.") from error
    letters = re.sub(r"[\W_]", "", re.split(r"\d", tag)[0]).lower()
    if letters.startswith("accepteduntil") or (len(letters) > 9 and names.nearest(letters, ["accepteduntil"], 0.75)):
        raise CannotJudge(f"@{tag} waives nothing. Write it as @accepted-until-{today().year + 1}-01-31, year first.")
    return None
