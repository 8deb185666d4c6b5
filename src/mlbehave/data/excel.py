"""Excel workbooks. A sheet is read as its CSV file would be, so titles, empty rows and totals are skipped."""

import csv
import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from mlbehave import names, words
from mlbehave.data import decoding, tidying
from mlbehave.data.layout import Layout
from mlbehave.data.text_files import CsvTable
from mlbehave.errors import CannotJudge
from mlbehave.settings import DataSettings

#: A sheet may span this many cells, or this many for each byte of its file if that is more.
MAX_CELLS, MAX_CELLS_PER_BYTE = 5_000_000, 5
_RANGE = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*><[^/]')
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>/]*)><f(?:[^<]*</f|[^>]*/)>(?:<v>([^<]*))?')


class SheetTable(CsvTable):
    """One sheet of a workbook, converted to CSV in memory."""

    def __init__(self, settings: DataSettings) -> None:
        self.part, rows = _read_sheet(settings)
        self._point_columns = {n for row in rows for n, cell in enumerate(row) if type(cell) is float and cell % 1}
        lines = io.StringIO()
        csv.writer(lines).writerows([] if row == [""] else map(_csv_value, row) for row in rows)
        self._csv = pa.py_buffer(f"sep=,\n{lines.getvalue()}".encode())
        super().__init__(settings)

    def _text(self) -> Any:
        return self._csv

    def _decimal_mark(self, layout: Layout) -> str | None:
        # Only cells of text can show it, and as with semicolons none is assumed.
        texts = [[cell for n, cell in enumerate(row) if n not in self._point_columns] for row in layout.sample]
        return tidying.decimal_mark(texts, ";")


def _read_sheet(settings: DataSettings) -> tuple[str, list[list[Any]]]:
    """Return the name and rows of the sheet that the settings name, or else of the only one that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    file = settings.path.name
    with decoding.archive_errors(settings.path, "cannot be read as a workbook", CalamineError, ElementTree.ParseError):
        decoding.refuse_zip_bomb(settings.path, "Save the sheet as a CSV file.")
        with CalamineWorkbook.from_path(settings.path) as book:
            sheets = {each.name: each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet}
            if settings.sheet is None:
                visible = (name for name, each in sheets.items() if each.visible == SheetVisibleEnum.Visible)
                chosen = [sheet for name in visible if (sheet := _Sheet(book, settings.path, name)).cells.height]
                chosen = [each for each in chosen if each.cells.width > 1] or chosen  # One column is a note.
            elif name := names.Index(list(sheets)).match(settings.sheet):
                chosen = [_Sheet(book, settings.path, name)]
            else:
                raise names.unknown(f"{file} has no sheet", settings.sheet, list(sheets))
            if len(chosen) > 1:
                longest = max(chosen, key=lambda each: each.cells.height)
                raise CannotJudge(
                    f"{file} has the sheets {words.listed(each.name for each in chosen)}. "
                    f"In this data's settings, say which: sheet = {words.quoted(longest.name)}."
                )
            return (chosen[0].name, chosen[0].rows()) if chosen else ("", [])


class _Sheet:
    """A sheet that calamine has loaded.

    Only the XML of an .xlsx file tells its size before it is loaded, its formulas and its formats. For other kinds of
    workbook the XML is empty, and those checks pass.
    """

    def __init__(self, book: Any, path: Path, name: str) -> None:
        self.name, self._path, self._has_merges = name, path, path.suffix.lower() != ".ods"
        self._book, self._styles, self._xml = _xlsx_parts(path, name)
        # Calamine makes room for every cell up to the farthest. The stated range counts empty ones too.
        stated = _RANGE.search(self._xml)
        is_small = stated and int(stated[2]) * _column_number(stated[1]) <= MAX_CELLS
        if not is_small and (filled := _FILLED_CELL.findall(self._xml)):
            self._refuse_if_huge(int(filled[-1][1]), max(map(_column_number, {letters for letters, _ in filled})))
        self.cells = book.get_sheet_by_name(name, load_merged_cells=self._has_merges)
        self._refuse_if_huge(self.cells.total_height + 1, self.cells.total_width + 1)

    def _refuse_if_huge(self, height: int, width: int) -> None:
        if height * width > max(MAX_CELLS, MAX_CELLS_PER_BYTE * self._path.stat().st_size):
            raise CannotJudge(
                f"In {self._path.name}, the sheet {words.quoted(self.name)} spans {words.count(height, 'row')} and "
                f"{words.count(width, 'column')}, nearly all of them empty. Delete the stray cell far from the table, "
                "which Ctrl+End finds, or copy the table to a new file."
            )

    def rows(self) -> list[list[Any]]:
        """Return the cells. One that is merged downwards stands in each of its rows, and #DIV/0! is a word."""
        if formula := next(self._uncalculated_cells(), None):
            raise CannotJudge(
                f"In {self._path.name}, the formula in {formula.decode()} has never been worked out. "
                "Open the file in a spreadsheet program, have it recalculate, and save it."
            )
        rows: list[list[Any]] = self.cells.to_python(skip_empty_area=False, preserve_errors=True)
        for top, left, digits in self._padded_cells():
            if top < len(rows) and left < len(rows[top]) and type(cell := _csv_value(rows[top][left])) is int:
                rows[top][left] = f"{cell:0{digits}}"
        for (top, left), (bottom, _) in self.cells.merged_cell_ranges if self._has_merges else ():
            for row in rows[top + 1 : bottom + 1] if rows and left < len(rows[0]) else ():
                row[left] = rows[top][left]
        return [row[self.cells.start[1] :] for row in rows] if self.cells.start else []

    def _uncalculated_cells(self) -> Iterator[bytes]:
        # A program that writes formulas stores no value for them, or stores 0 and asks to have them worked out.
        by_column = defaultdict(list)
        for letters, row, attributes, value in _FORMULA.findall(self._xml) if b"<f" in self._xml else ():
            if not value and b't="str"' not in attributes:
                yield letters + row
            by_column[letters].append((letters + row, value))
        if re.search(rb'fullCalcOnLoad="(1|true)"', self._book):
            yield from (cells[0][0] for cells in by_column.values() if all(value == b"0" for _, value in cells))

    def _padded_cells(self) -> Iterator[tuple[int, int, int]]:
        """Yield the row and column, from 0, and the number of digits of each cell with a format such as 00000."""
        if b'formatCode="00' not in self._styles:
            return
        styles = ElementTree.fromstring(self._styles)
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
        formats = (codes.get(each.get("numFmtId"), "") for each in styles.iterfind("{*}cellXfs/*"))
        digits = {place: len(code) for place, code in enumerate(formats) if re.fullmatch("00+", code)}
        for letters, row, style in re.findall(rb'<c r="([A-Z]+)(\d+)"[^>]* s="(\d+)"', self._xml):
            if int(style) in digits:
                yield int(row) - 1, _column_number(letters) - 1, digits[int(style)]


def _xlsx_parts(path: Path, sheet: str) -> tuple[bytes, bytes, bytes]:
    """Return the XML of the workbook, of its styles and of one sheet. All are empty if this is no .xlsx file."""
    if zipfile.is_zipfile(path):
        with suppress(KeyError), zipfile.ZipFile(path) as archive:
            book, relations = archive.read("xl/workbook.xml"), archive.read("xl/_rels/workbook.xml.rels")
            targets = {each.get("Id"): each.get("Target", "") for each in ElementTree.fromstring(relations)}
            sheets = {each.get("name"): each for each in ElementTree.fromstring(book).iterfind(".//{*}sheet")}
            target = next((targets[value] for key, value in sheets[sheet].items() if key.endswith("}id")), "")
            styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
            return book, styles, archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    return b"", b"", b""


def _column_number(letters: bytes) -> int:
    # A is 1, and AA is 27.
    return int(sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))))


def _csv_value(cell: Any) -> Any:
    if type(cell) is float and cell.is_integer() and abs(cell) < 1e15:
        return int(cell)
    return cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell
