"""Words that may mean no value, and the error that asks about them."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from mlbehave import sensitive
from mlbehave.errors import CannotJudge

#: A column with more different words than this holds no numbers with gaps.
MOST_WORDS = 20
#: What people and spreadsheets write among numbers for no value. It is only ever offered, never assumed.
LIKELY_MISSING = re.compile(r"[-–—?.*\s]*|#.*[!?]|unknown|missing|none|null|n\.?/?a\.?", re.IGNORECASE)


class MaybeMissing(CannotJudge):
    """Its advice is the whole `missing` setting: the words that are set already, and then those in doubt."""

    def __init__(self, problem: str, column: pd.Series, doubtful: Sequence[str], otherwise: str) -> None:
        self._problem, self._column, self._doubtful, self._otherwise = problem, column, doubtful, otherwise
        known = column.attrs.get("missing", ())
        listed = ", ".join(sensitive.quoted(each, sensitive.ANY_COLUMN) for each in dict.fromkeys([*known, *doubtful]))
        super().__init__(f"{problem} For no value, write missing = [{listed}] in this data's settings. {otherwise}")

    def with_words(self, others: Iterable[str]) -> "MaybeMissing":
        """The same error, with the doubtful words of other columns too."""
        if not (more := [word for word in dict.fromkeys(others) if word not in self._doubtful]):
            return self
        problem = f"{self._problem} Other columns hold {sensitive.listed(more, sensitive.ANY_COLUMN)}."
        return MaybeMissing(problem, self._column, [*self._doubtful, *more], self._otherwise)
