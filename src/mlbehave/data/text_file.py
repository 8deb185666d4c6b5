"""CSV and TSV files, as programs and spreadsheets save them."""

from typing import Any

import pandas as pd
import pyarrow as pa

from mlbehave.data import splitting, tidying
from mlbehave.data.cells import Spelling, typed
from mlbehave.data.columns import Form
from mlbehave.data.decoding import start_of, utf8_of
from mlbehave.data.layout import BYTES_LOOKED_AT, Layout, find_layout
from mlbehave.data.table import EMPTY, Table
from mlbehave.errors import CannotJudge
from mlbehave.settings import DataSettings


class TextTable(Table):
    def __init__(self, settings: DataSettings) -> None:
        self._file, text = settings.path, self._text(settings)
        layout = find_layout(start_of(text, BYTES_LOOKED_AT, self._file), settings.header_row)
        if layout is None:
            raise CannotJudge(f"{self._file.name} is empty.")
        self._settings, self._layout = settings, layout
        decimal = settings.decimal or self._decimal_mark(layout)
        self._spelling = Spelling(settings.missing, decimal)
        self._cells: Any = splitting.as_sampled(text, layout, self._spelling)
        skipped = {}
        if self._cells is None or tidying.may_be_needed(self._cells):
            written = splitting.as_written(text, layout, self._file)
            table = tidying.without_notes(written)
            filled = tidying.without_empty_rows(table)
            self._cells = tidying.without_totals(filled, decimal, self._file.name)
            skipped = {
                "of notes below the table": written.num_rows - table.num_rows,
                EMPTY: table.num_rows - filled.num_rows,
                "of totals": filled.num_rows - self._cells.num_rows,
            }
        super().__init__(settings.name, layout.headings, self._cells.num_rows)
        self.skipped = skipped

    def _text(self, settings: DataSettings) -> Any:
        return utf8_of(settings.path)

    def _decimal_mark(self, layout: Layout) -> str | None:
        return tidying.decimal_mark(layout.sample, layout.separator)

    def _spelling_of(self, place: int) -> Spelling:
        return self._spelling

    def _read(self, name: str, form: Form | None) -> pd.Series:
        place = self.places[name]
        if pa.types.is_floating(self._cells.column(place).type):
            if form != "text":
                return pd.Series(self._cells.column(place).to_numpy(), copy=False)
            cells = splitting.as_written(self._text(self._settings), self._layout, self._file)
            if cells.num_rows != self.length:
                raise CannotJudge(f"{self._file.name} changed during the run.")
            return typed(name, cells.column(place), self._spelling_of(place), form)
        return typed(name, self._cells.column(place), self._spelling_of(place), form)
