"""CSV and TSV files, as programs and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from mlbehave import words
from mlbehave.data import tidying
from mlbehave.data.cells import Spelling, possible_missing_words, typed
from mlbehave.data.columns import Form
from mlbehave.data.decoding import not_text, start_of, utf8_of
from mlbehave.data.layout import BYTES_LOOKED_AT, Layout, TopRow, find_layout
from mlbehave.data.numbers import MaybeMissing
from mlbehave.data.table import EMPTY, Table
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.settings import DataSettings

#: Bytes are counted in stretches that fit the processor's cache.
STRETCH = 1 << 17
#: As psql and other database clients end their output: (60 rows)
_ROW_COUNT = re.compile(rb"(?<=\n)\(\d+ [^\d\r\n()]+\)\s*$")
_FEW_TEXTS = pa.dictionary(pa.int32(), pa.string())


def as_written(text: Any, layout: Layout, path: Path) -> Any:
    """Every cell as text."""
    body, ragged = _body(text, layout), []

    def on_ragged_row(row: Any) -> str:
        if row.text.strip(f'{layout.separator} \t"\x1a'):
            ragged.append(row)
            return "error"
        return "skip"

    try:
        cells = _read(body, layout, {}, {"newlines_in_values": True, "invalid_row_handler": on_ragged_row}, {})
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise not_text(path) from error
        problem = in_a_line(error)
        if ragged:
            problem = (
                f"line {_line_of(text, ragged[0].text):,} has {words.count(ragged[0].actual_columns, 'cell')} where "
                f"the header has {len(layout.headings)}. The file may be cut short, or a cell may lack its quotes"
            )
        raise CannotJudge(f"{path.name} cannot be read as a table: {problem}.") from error
    # Arrow lets an open quote swallow the rest of the file.
    last = cells.columns[-1][-1].as_py() if cells.num_rows else ""
    ending = ('"' + last.replace('"', '""')).encode()
    if "\n" in last.strip() and body[-len(ending) :].to_pybytes() == ending:
        raise CannotJudge(f"{path.name} cannot be read as a table: a quote in row {cells.num_rows:,} is never closed.")
    return cells


def as_sampled(text: Any, layout: Layout, spelling: Spelling) -> Any | None:
    """The cells in the types of the first rows, which is several times as fast. None if a later row does not fit."""
    if layout.spaced or spelling.decimal is None or len(layout.headings) < 2:
        return None
    body, no_value = _body(text, layout), {"", *spelling.missing_among_numbers, *(spelling.missing or ())}
    kinds = {n: _kind(cells, no_value, spelling.decimal) for n, cells in enumerate(zip(*layout.sample, strict=True))}
    try:
        cells = _read(body, layout, kinds, {}, {"null_values": list(no_value), "decimal_point": spelling.decimal})
    except pa.ArrowInvalid:
        return None
    # Arrow cut the text at line ends, which is wrong inside quotes.
    return cells if not _count('"', body) or _count("\n", body[:-1]) + 1 == cells.num_rows else None


def _kind(sample: tuple[str, ...], no_value: set[str], decimal: str) -> Any:
    """Whole numbers stay text, since a later one may be a code such as 00501."""
    held = set(sample) - no_value
    plain = re.compile(rf"-?(0|[1-9]\d{{0,14}})({re.escape(decimal)}\d+)?([eE][-+]?\d+)?", re.ASCII)
    if any(decimal in cell for cell in held) and all(map(plain.fullmatch, held)):
        return pa.float64()
    return _FEW_TEXTS if 4 * len(held) < len(sample) else pa.string()


def _read(
    body: Any, layout: Layout, kinds: Mapping[int, Any], parsing: Mapping[str, Any], converting: Mapping[str, Any]
) -> Any:
    types = {str(n): kinds.get(n, pa.string()) for n in range(len(layout.headings))}
    return arrow_csv.read_csv(
        body if len(body) else pa.py_buffer(b"\n"),
        arrow_csv.ReadOptions(column_names=list(types), block_size=1 << 22),
        arrow_csv.ParseOptions(delimiter=layout.separator, **parsing),
        arrow_csv.ConvertOptions(column_types=types, **converting),
    )


def _body(text: Any, layout: Layout) -> Any:
    body = text[layout.body_starts :]
    if footer := _ROW_COUNT.search(body[-100:].to_pybytes()):
        body = body[: len(body) - len(footer[0])]
    # Notes below an empty line, such as "Source: our CRM", are no rows that were cut short.
    note = b'[^\r\n%s"]* [^\r\n%s"]*' % ((re.escape(layout.separator.encode()),) * 2)
    tail = body[-1000:].to_pybytes() if len(layout.headings) > 1 else b""
    if notes := re.search(rb"\n\r?\n(%s[\r\n]*)$" % note, tail):
        body = body[: len(body) - len(notes[1])]
    if not layout.spaced:
        return body
    # Arrow cannot skip spaces after separators, and takes a quote after one for part of the cell.
    plain, lines = io.StringIO(), io.StringIO(body.to_pybytes().decode(errors="surrogateescape"), newline="")
    rows = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    csv.writer(plain, delimiter=layout.separator).writerows([cell.rstrip() for cell in row] for row in rows)
    return pa.py_buffer(plain.getvalue().encode(errors="surrogateescape"))


def _count(letter: str, body: Any) -> int:
    codes = np.frombuffer(body, np.uint8)
    return sum(int(np.count_nonzero(codes[n : n + STRETCH] == ord(letter))) for n in range(0, len(codes), STRETCH))


def _line_of(text: Any, row: str) -> int:
    lines = text.to_pybytes().rstrip().splitlines()
    start = row.encode().splitlines()[0]
    return int(lines.index(start) + 1 if start in lines else len(lines))


class TextTable(Table):
    def __init__(self, settings: DataSettings) -> None:
        self._file, self._settings = settings.path, settings
        text = self._text()
        layout = find_layout(start_of(text, BYTES_LOOKED_AT, self._file), settings.header_row, self._file.name)
        self._layout, self._spelling = layout, Spelling.of(settings, self._decimal_mark(layout))
        cells, skipped = as_sampled(text, layout, self._spelling), dict[str, int]()
        if cells is None or self._needs_tidying(cells):
            cells, skipped = self._tidied(as_written(text, layout, self._file))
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
        return cells[tidying.data_rows(cells, self._spelling.decimal, self._file.name)]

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
            cells = as_written(self._text(), self._layout, self._file).column(place)
            if len(cells) != self.length:
                raise CannotJudge(f"{self._file.name} changed during the run.")
        try:
            return typed(name, cells, self._spelling_of(place), form)
        except MaybeMissing as doubt:
            # Once `missing` is set, no other column's words would be asked about.
            texts = (each for each in self._cells.columns if not pa.types.is_floating(each.type))
            others = [word for each in texts for word in possible_missing_words(each, self._spelling)]
            raise doubt.with_words(others) from None
