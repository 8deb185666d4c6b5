"""Feature names that code made from the data's values, as one-hot encoding makes "city_Oslo"."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import compress

import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.data import columns
from mlbehave.data.table import Table
from mlbehave.errors import CannotJudge

_WORD_START = re.compile(r"^|(?<=[\W_])")


class FeatureNames:
    """Writes feature names for messages, marking any data value in them so that the model card can redact it."""

    def __init__(self, features: Iterable[object], table: Table, any_column: bool = True) -> None:
        """Without `any_column`, only the columns that a name starts with are read."""
        known = set(table.names)
        derived = [name for name in map(str, features) if name not in known]
        splits = [(name, found.start()) for name in derived for found in _WORD_START.finditer(name)]
        #: For each name that ends in a value, where that starts and which column holds it.
        self._values: dict[str, tuple[int, str]] = {}
        # A ColumnTransformer puts the name of its step first, as in "encoder__city_Oslo".
        by_prefix = defaultdict(list)
        for name, start in splits:
            by_prefix[names.normalize(name[:start][:-1].rpartition("__")[2])].append((name, start))
        for column in table.names if derived else ():
            prefixed = by_prefix[names.normalize(column)]
            with suppress(CannotJudge):
                if prefixed or any_column:
                    values = table.column(column)
                    # A text counts at the end of any name, and a number or a date only behind the name of its column.
                    found = _ending_in_a_value(values, splits if columns.is_text(values) else prefixed)
                    # The other names of that encoding stand for values too, which these rows may lack.
                    for name, start in [*prefixed, *found] if set(prefixed).intersection(found) else found:
                        self._values[name] = min((start, column), self._values.get(name, (len(name), "")))

    @property
    def hold_values(self) -> bool:
        """Whether any of the names ends in a value of the data."""
        return bool(self._values)

    def plain(self, feature: object) -> str:
        """Write a name without quotes, with any data value in it marked."""
        if (name := str(feature)) not in self._values:
            return words.printable(name)
        start, column = self._values[name]
        return words.printable(name[:start]) + sensitive.marked(name[start:], column)

    def quoted(self, feature: object) -> str:
        return f'"{self.plain(feature)}"' if str(feature) in self._values else words.quoted(feature)

    def listed(self, features: Iterable[object], last: str = "and") -> str:
        return words.listed(features, last, show=self.quoted)


def _ending_in_a_value(column: pd.Series, splits: list[tuple[str, int]]) -> list[tuple[str, int]]:
    if not splits:
        return []
    endings = pd.Series([name[start:] for name, start in splits])
    if columns.is_number(column):
        is_held = pd.to_numeric(endings, errors="coerce").isin(column.dropna())
    else:
        is_held = endings.isin(columns.ranks(column)[1].astype(str))
    return list(compress(splits, is_held))
