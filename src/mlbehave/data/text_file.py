"""CSV and TSV files, as programs and spreadsheets save them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from mlbehave.data import splitting, tidying, totals
from mlbehave.data.cells import Spelling, possible_missing_words, typed
from mlbehave.data.columns import Form
from mlbehave.data.decoding import start_of, utf8_of
from mlbehave.data.headers import TopRow
from mlbehave.data.layout import BYTES_LOOKED_AT, Layout, find_layout
from mlbehave.data.missing import MaybeMissing
from mlbehave.data.table import EMPTY, Table
from mlbehave.errors import CannotJudge
from mlbehave.settings import DataSettings


class TextTable(Table):
    def __init__(self, settings: DataSettings) -> None:
        self._file, self._settings = settings.path, settings
        text = self._text()
        layout = find_layout(start_of(text, BYTES_LOOKED_AT, self._file), settings.header_row, self._file.name)
        self._layout, self._spelling = layout, Spelling.of(settings, self._decimal_mark(layout))
        cells, skipped = splitting.as_sampled(text, layout, self._spelling), dict[str, int]()
        if cells is None or self._needs_tidying(cells):
            cells, skipped = self._tidied(splitting.as_written(text, layout, self._file))
        self._cells: Any = cells
        super().__init__(settings.name, layout.headings, cells.num_rows)
        top = TopRow(layout.headings, layout.sample)
        self.may_lack_header = top.has_values or not top.names
        self.skipped = {"of units or dashes below the header": layout.rows_of_units, **skipped}

    def _needs_tidying(self, cells: Any) -> bool:
        headings = self._layout.headings
        return (
            tidying.has_empty_rows(cells, headings)
            or tidying.without_repeated_headers(cells, headings) is not cells
            or self._without_totals(cells).num_rows < cells.num_rows
        )

    def _tidied(self, cells: Any) -> tuple[Any, dict[str, int]]:
        """Without the rows that are no data, and how many those were, by reason."""
        headings, skipped = self._layout.headings, {}
        steps: dict[str, Callable[[Any], Any]] = {
            "of notes below the table": tidying.without_notes,
            EMPTY: partial(tidying.without_empty_rows, headings=headings),
            "with the header again": partial(tidying.without_repeated_headers, headings=headings),
            "of totals": self._without_totals,
        }
        for reason, step in steps.items():
            before, cells = cells.num_rows, step(cells)
            skipped[reason] = before - cells.num_rows
        return cells, skipped

    def _without_totals(self, cells: Any) -> Any:
        return cells[totals.data_rows(cells, self._spelling.decimal, self._file.name)]

    def _text(self) -> Any:
        text, self.guessed_encoding = utf8_of(self._settings)
        return text

    def _decimal_mark(self, layout: Layout) -> str | None:
        return tidying.decimal_mark(layout.sample, layout.separator)

    def _spelling_of(self, place: int) -> Spelling:
        return self._spelling

    def _read(self, name: str, form: Form | None) -> pd.Series:
        place = self.places[name]
        cells = self._cells.column(place)
        if pa.types.is_floating(cells.type):
            if form != "text":
                return pd.Series(cells.to_numpy(), copy=False)
            cells = splitting.as_written(self._text(), self._layout, self._file).column(place)
            if len(cells) != self.length:
                raise CannotJudge(f"{self._file.name} changed during the run.")
        try:
            return typed(name, cells, self._spelling_of(place), form)
        except MaybeMissing as doubt:
            # Once `missing` is set, no other column's words would be asked about.
            texts = (each for each in self._cells.columns if not pa.types.is_floating(each.type))
            others = [word for each in texts for word in possible_missing_words(each, self._spelling)]
            raise doubt.with_words(others) from None
