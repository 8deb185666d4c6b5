"""The rows that a feature file spells out in a table."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from mlbehave import names, words
from mlbehave.data import columns, dates, numbers, values
from mlbehave.data.cells import Spelling, typed
from mlbehave.data.columns import Form
from mlbehave.data.table import EMPTY, Table
from mlbehave.errors import CannotJudge
from mlbehave.language.terms import StepTable, Value
from mlbehave.language.tokens import unquoted

# Among more values than this, such as people's names, a new one that resembles a known one is no surprise.
MOST_CATEGORIES = 50
MOST_CASES = 100_000


@dataclass(frozen=True)
class Answer:
    """The column of true answers, and the names that its cells may use."""

    column: str | None
    label_names: tuple[tuple[str, Value], ...]


class CasesTable(Table):
    """Columns that the data has too are read as it spells them. With `typical`, it supplies the others."""

    def __init__(
        self, table: StepTable, data: Table | None, typical: bool, aliases: Mapping[str, str], answer: Answer
    ) -> None:
        self._data, self._answer = data, answer
        headings = [self._heading(unquoted(heading), aliases) for heading in table.headings]
        if len(table.rows) > MOST_CASES:
            raise CannotJudge(
                f"A table holds at most {MOST_CASES:,} cases. Move these {len(table.rows):,} to a data file."
            )
        if repeated := [name for name, count in Counter(filter(None, headings)).items() if count > 1]:
            raise CannotJudge(f"In these cases, two columns are named {words.quoted(repeated[0])}. Remove one.")
        self._truth = data.find(answer.column, aliases) if data and answer.column else None
        # An empty line is a case where it could be one: nothing but inputs, and all of them missing.
        are_inputs = typical and data and all(name in data.names and name != self._truth for name in headings)
        rows = [row for row in table.rows if any(row) or are_inputs or len(headings) == 1]
        self._cells = {heading: [unquoted(row[n]) for row in rows] for n, heading in enumerate(headings) if heading}
        self.typed_columns = list(self._cells)
        self._doubtful = {name: {row[n] for row in rows} & set(numbers.NO_VALUE) for n, name in enumerate(headings)}
        # A typical true answer would be made up.
        supplied = data.names if data and typical else []
        self._typical = [name for name in supplied if name not in self._cells and name != self._truth]
        self.day_first = data.day_first if data else None
        super().__init__("", [*self._cells, *self._typical], len(rows))
        self.skipped = {EMPTY: len(table.rows) - len(rows)}

    def _heading(self, heading: str, aliases: Mapping[str, str]) -> str:
        if self._data and (name := self._data.find(heading, aliases)):
            return name
        return names.look_up(heading, aliases) or heading

    def is_stored_as_category(self, name: str) -> bool:
        return self._data is not None and name in self._data.names and self._data.is_stored_as_category(name)

    def is_typed_by_hand(self, name: str) -> bool:
        return self._data is None or name not in self._data.names

    def refuse_stray_columns(self, used: Collection[str]) -> None:
        """A misnamed column would leave the real one typical, and the case untested."""
        if self._data is None or not self._typical:
            return
        known = {*map(names.fold, used), *map(names.fold, self._data.names), "", "id", "case", "row", "#"}
        for heading in self._cells:
            if names.fold(heading) not in known and (meant := self._meant_by(heading, self._data)):
                raise names.unknown(f"In {self._data.title} there is no column", heading, meant)

    def _meant_by(self, heading: str, data: Table) -> list[str]:
        if names.nearest(heading, self._typical, likeness=0.7) or not columns.is_text(self.column(heading)):
            return self._typical
        texts = set(self.column(heading).cat.categories)
        return [name for name in self._typical if data.could_hold(name, texts)]

    def _read(self, name: str, form: Form | None) -> pd.Series:
        like = self._data.column(name, form) if self._data and name in self._data.names else None
        if like is None:
            return self._without_doubt(
                typed(name, pa.array(self._cells[name], pa.string()), Spelling((), "."), form), ()
            )
        if name in self._cells:
            known = like.cat.categories if columns.is_text(like) else ()
            return self._without_doubt(columns.holding(*self._like_the_data(self._cells[name], like)), known)
        is_category = form in ("text", "code")
        value = columns.typical(like, is_category)
        return columns.holding([np.nan if value is None else value] * self.length, like)

    def _without_doubt(self, column: pd.Series, known: Collection[str]) -> pd.Series:
        """`known` holds the data's categories."""
        for text in sorted(self._doubtful[str(column.name)]) if columns.is_text(column) else ():
            if text not in known and text in column.cat.categories:
                raise CannotJudge(
                    f"In these cases, {words.quoted(column.name)} holds {text}, which could be a category or mean no "
                    f"value. Write {words.quoted(text)} in quotes for a category, or leave the cell empty."
                )
        return column

    def _like_the_data(self, cells: list[str], like: pd.Series) -> tuple[object, pd.Series]:
        assert self._data is not None
        no_value = {"", *(self._data.missing or ()), *(() if columns.is_text(like) else numbers.NO_VALUE)}
        given: list[Value | None] = [None if cell.strip() in no_value else cell for cell in cells]
        if like.name == self._truth:
            given = [None if v is None else values.unnamed(like, v, dict(self._answer.label_names)) for v in given]
        if columns.is_number(like):
            texts = pa.array([None if value is None else str(value) for value in given], pa.string())
            return typed(str(like.name), texts, Spelling((), "."), "code"), like
        if not columns.is_text(like):
            return [np.nan if value is None else values.held(like, value) for value in given], like
        index = names.Index(like.cat.categories.tolist(), like.name)
        spelled = {value: dates.spelled_like(like, value, self.day_first) for value in dict.fromkeys(given)}
        known = {value: _category(like, index, spelled[value]) for value in spelled if value is not None}
        new = [text for text in dict.fromkeys(known.values()) if text not in like.cat.categories]
        return [None if value is None else known[value] for value in given], like.cat.add_categories(new)


def _category(column: pd.Series, index: names.Index, value: Value) -> object:
    if (known := index.spelling(value)) is not None:
        return known
    flags = {names.truth(text): text for text in column.cat.categories[:3]}
    if None not in flags and names.truth(value) in flags:
        return flags[names.truth(value)]
    if len(column.cat.categories) <= MOST_CATEGORIES and names.mistyped(value, column.cat.categories):
        way_out = f"To try an unseen one, write: When {words.quoted(column.name)} is set to the new value ..."
        raise values.unknown_category(column, value, way_out)
    return str(value)
