"""What calamine does not tell of a sheet in an .xlsx file: its size before it is loaded, its formulas and formats."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from mlbehave import words
from mlbehave.errors import CannotJudge

#: A sheet may span this many cells, or this many for each byte of its file if that is more.
MOST_CELLS, MOST_CELLS_A_BYTE = 5_000_000, 5
_RANGE = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*><[^/]')
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>/]*)><f(?:[^<]*</f|[^>]*/)>(?:<v>([^<]*))?')


class SheetXml:
    """One sheet's XML. It is empty for the other kinds of workbook."""

    def __init__(self, path: Path, sheet: str) -> None:
        self._path, self._sheet, self._book, self._styles, self._xml = path, sheet, b"", b"", b""
        if not zipfile.is_zipfile(path):
            return
        with zipfile.ZipFile(path) as archive:
            parts = set(archive.namelist())
            if {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= parts:
                self._book = archive.read("xl/workbook.xml")
                self._styles = archive.read("xl/styles.xml") if "xl/styles.xml" in parts else b""
                part = self._part(archive.read("xl/_rels/workbook.xml.rels"))
                self._xml = archive.read(part) if part in parts else b""

    def _part(self, relations: bytes) -> str:
        targets = {each.get("Id"): each.get("Target", "") for each in ElementTree.fromstring(relations)}
        for sheet in ElementTree.fromstring(self._book).iterfind(".//{*}sheet"):
            if sheet.get("name") == self._sheet:
                target = next((targets.get(value, "") for key, value in sheet.items() if key.endswith("}id")), "")
                return target[1:] if target.startswith("/") else f"xl/{target}"
        return ""

    def refuse_far_cells(self) -> None:
        """Calamine makes room for every cell up to the farthest. The stated range counts empty ones too."""
        stated = _RANGE.search(self._xml)
        if stated and int(stated[2]) * _column_number(stated[1]) <= MOST_CELLS:
            return
        if cells := _FILLED_CELL.findall(self._xml):
            width = max(map(_column_number, {letters for letters, _ in cells}))
            refuse_vast_sheet(self._path, self._sheet, int(cells[-1][1]), width)

    def refuse_uncalculated_formulas(self) -> None:
        """A program that writes formulas stores no value for them, or stores 0 and asks to have them worked out."""
        by_column = defaultdict(list)
        for letters, row, attributes, value in _FORMULA.findall(self._xml) if b"<f" in self._xml else ():
            if not value and b't="str"' not in attributes:
                raise self._uncalculated(letters + row)
            by_column[letters].append((row, value))
        if re.search(rb'fullCalcOnLoad="(1|true)"', self._book):
            for letters, cells in by_column.items():
                if all(value == b"0" for _, value in cells):
                    raise self._uncalculated(letters + cells[0][0])

    def _uncalculated(self, cell: bytes) -> CannotJudge:
        return CannotJudge(
            f"In {self._path.name}, the formula in {cell.decode()} has never been worked out. "
            "Open the file in a spreadsheet program, have it recalculate, and save it."
        )

    def padded_cells(self) -> Iterator[tuple[int, int, int]]:
        """The row and column, from 0, and the digits of each cell with a format such as 00000."""
        if b'formatCode="00' not in self._styles:
            return
        styles = ElementTree.fromstring(self._styles)
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
        formats = (codes.get(each.get("numFmtId"), "") for each in styles.iterfind("{*}cellXfs/*"))
        digits = {place: len(code) for place, code in enumerate(formats) if re.fullmatch("00+", code)}
        for letters, row, style in re.findall(rb'<c r="([A-Z]+)(\d+)"[^>]* s="(\d+)"', self._xml):
            if int(style) in digits:
                yield int(row) - 1, _column_number(letters) - 1, digits[int(style)]


def refuse_vast_sheet(path: Path, sheet: str, height: int, width: int) -> None:
    if height * width > max(MOST_CELLS, MOST_CELLS_A_BYTE * path.stat().st_size):
        raise CannotJudge(
            f"In {path.name}, the sheet {words.quoted(sheet)} spans {words.count(height, 'row')} and "
            f"{words.count(width, 'column')}, nearly all of them empty. Delete the stray cell far from the table, "
            "which Ctrl+End finds, or copy the table to a new file."
        )


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return int(sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))))
