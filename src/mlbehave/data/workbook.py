"""A sheet of a workbook. It is read as its CSV would be, so titles, empty rows and totals are no matter."""

import csv
import io
from dataclasses import replace
from datetime import datetime, time
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from mlbehave import names, words
from mlbehave.data import packing, tidying
from mlbehave.data.cells import Spelling
from mlbehave.data.layout import Layout
from mlbehave.data.text_file import TextTable
from mlbehave.data.xlsx import SheetXml, refuse_vast_sheet
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.settings import DataSettings


class SheetTable(TextTable):
    def __init__(self, settings: DataSettings) -> None:
        sheet, rows = _sheet(settings)
        self._with_fractions = {n for row in rows for n, cell in enumerate(row) if type(cell) is float and cell % 1}
        lines = io.StringIO()
        csv.writer(lines).writerows([] if row == [""] else map(_written, row) for row in rows)
        self._csv = pa.py_buffer(f"sep=,\n{lines.getvalue()}".encode())
        super().__init__(settings)
        self.part = sheet

    def _text(self) -> Any:
        return self._csv

    def _decimal_mark(self, layout: Layout) -> str | None:
        """Only texts can show it, and as with semicolons none is assumed."""
        texts = [[cell for n, cell in enumerate(row) if n not in self._with_fractions] for row in layout.sample]
        return tidying.decimal_mark(texts, ";")

    def _spelling_of(self, place: int) -> Spelling:
        """Cells that are numbers have a point here, whatever mark the sheet's texts use."""
        return replace(self._spelling, decimal=".") if place in self._with_fractions else self._spelling


def _sheet(settings: DataSettings) -> tuple[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    file = settings.path.name
    try:
        packing.refuse_swelling_archive(settings.path, "Save the sheet as a CSV file.")
        with CalamineWorkbook.from_path(settings.path) as book:
            read = partial(_Sheet, book, settings.path)
            sheets = {each.name: each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet}
            if settings.sheet is None:
                visible = (name for name, each in sheets.items() if each.visible == SheetVisibleEnum.Visible)
                chosen = [sheet for sheet in map(read, visible) if sheet.cells.height]
                chosen = [each for each in chosen if each.cells.width > 1] or chosen  # One column is a note.
            elif name := names.Index(list(sheets)).spelling(settings.sheet):
                chosen = [read(name)]
            else:
                raise names.unknown(f"{file} has no sheet", settings.sheet, list(sheets))
            if len(chosen) > 1:
                longest = max(chosen, key=lambda each: each.cells.height)
                raise CannotJudge(
                    f"{file} has the sheets {words.listed(each.name for each in chosen)}. "
                    f"In this data's settings, say which: sheet = {words.quoted(longest.name)}."
                )
            return (chosen[0].name, chosen[0].rows()) if chosen else ("", [])
    except (CalamineError, ParseError, *packing.DAMAGED) as error:
        raise CannotJudge(
            f"{file} cannot be read as a workbook. It may be cut short, locked, or another kind of file. "
            f"({in_a_line(error)})"
        ) from error


class _Sheet:
    def __init__(self, book: Any, path: Path, name: str) -> None:
        self.name, self._xml, self._has_merges = name, SheetXml(path, name), path.suffix.lower() != ".ods"
        self._xml.refuse_far_cells()
        self.cells = book.get_sheet_by_name(name, load_merged_cells=self._has_merges)
        refuse_vast_sheet(path, name, self.cells.total_height + 1, self.cells.total_width + 1)

    def rows(self) -> list[list[Any]]:
        """A cell that is merged downwards stands in each of its rows. An error such as #DIV/0! is a word."""
        self._xml.refuse_uncalculated_formulas()
        rows: list[list[Any]] = self.cells.to_python(skip_empty_area=False, preserve_errors=True)
        for top, left, digits in self._xml.padded_cells():
            if top < len(rows) and left < len(rows[top]) and type(cell := _written(rows[top][left])) is int:
                rows[top][left] = f"{cell:0{digits}}"
        for (top, left), (bottom, _) in self.cells.merged_cell_ranges if self._has_merges else ():
            for row in rows[top + 1 : bottom + 1] if rows and left < len(rows[0]) else ():
                row[left] = rows[top][left]
        return [row[self.cells.start[1] :] for row in rows] if self.cells.start else []


def _written(cell: Any) -> Any:
    if type(cell) is float and cell.is_integer() and abs(cell) < 1e15:
        return int(cell)
    return cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell
