"""A sheet of a workbook. It is read as its CSV would be, so titles, empty rows and totals are no matter."""

import csv
import io
from dataclasses import replace
from datetime import datetime, time
from typing import Any

import pyarrow as pa

from mlbehave import names, words
from mlbehave.data.cells import Spelling
from mlbehave.data.text_file import TextTable
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.settings import DataSettings


class SheetTable(TextTable):
    def __init__(self, settings: DataSettings) -> None:
        sheet, rows = _sheet(settings)
        self._with_fractions = {n for row in rows for n, cell in enumerate(row) if type(cell) is float and cell % 1}
        lines = io.StringIO()
        csv.writer(lines).writerows(map(_written, row) for row in rows if len(row) > 1 or row != [""])
        self._csv = pa.py_buffer(f"sep=,\n{lines.getvalue()}".encode())
        super().__init__(settings)
        self.part = sheet

    def _text(self, settings: DataSettings) -> Any:
        return self._csv

    def _spelling_of(self, place: int) -> Spelling:
        """Cells that are numbers have a point here, whatever mark the sheet's texts use."""
        return replace(self._spelling, decimal=".") if place in self._with_fractions else self._spelling


def _sheet(settings: DataSettings) -> tuple[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    file = settings.path.name
    try:
        with CalamineWorkbook.from_path(settings.path) as book:
            sheets = {each.name: each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet}
            if settings.sheet is None:
                visible = (name for name, each in sheets.items() if each.visible == SheetVisibleEnum.Visible)
                chosen = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
            elif name := names.Index(list(sheets)).spelling(settings.sheet):
                chosen = [book.get_sheet_by_name(name)]
            else:
                raise names.unknown(f"{file} has no sheet", settings.sheet, list(sheets))
            if len(chosen) > 1:
                raise CannotJudge(
                    f"{file} has the sheets {words.listed(each.name for each in chosen)}. "
                    f"In this data's settings, say which: sheet = {words.quoted(chosen[0].name)}."
                )
            return (chosen[0].name, chosen[0].to_python()) if chosen else ("", [])
    except (CalamineError, OSError) as error:
        raise CannotJudge(
            f"{file} cannot be read as a workbook. It may be cut short, locked, or another kind of file. "
            f"({in_a_line(error)})"
        ) from error


def _written(cell: Any) -> Any:
    if type(cell) is float and cell.is_integer() and abs(cell) < 1e15:
        return int(cell)
    return cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell
