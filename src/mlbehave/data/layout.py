"""Where the table stands in a text file: its separator, and the header below any title."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice, pairwise

from mlbehave.data import headers
from mlbehave.data.headers import TopRow
from mlbehave.errors import CannotJudge

SEPARATORS = ",;\t|"
_is_number = re.compile(r"\s*-?\d+([.,]\d+)?\s*").fullmatch
_LINE = re.compile(r"[^\r\n]*(\r\n?|\n)|.+")
BYTES_LOOKED_AT, ROWS_LOOKED_AT = 1 << 20, 200


@dataclass(frozen=True)
class Layout:
    separator: str
    headings: tuple[str, ...]
    #: In bytes.
    body_starts: int
    spaced: bool
    #: The first full rows below the header.
    sample: list[list[str]]
    rows_of_units: int


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    #: Its number in the file, counted from 1, and the place in the text where it ends.
    line: int
    end: int
    #: Whether an empty row follows.
    stands_apart: bool = False

    @cached_property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))


def find_layout(start: str, header_row: int | None, file: str) -> Layout:
    declared = re.match(r'"?sep=(.)"?\r?\n', start)  # Excel's own first line.
    skipped = declared.end() if declared else 0
    for line in islice(_LINE.finditer(start, skipped), (header_row or 1) - 1):
        skipped = line.end()
    read = partial(_rows, start, skipped=skipped, first_line=header_row or 1)
    readings = {mark: read(mark) for mark in (declared[1] if declared else SEPARATORS)}
    separator = max(readings, key=lambda mark: _evenness(readings[mark]))
    rows = readings[separator]
    if not rows:
        raise CannotJudge(f"{file} is empty.")
    header = rows[0] if header_row else _first_full_row(rows)
    if header is None:  # One column, whose own values hold the commas.
        separator, rows = "\x1f", read("\x1f")
        header = rows[0]
    header = _whole_header(rows, rows.index(header), is_given=header_row is not None)
    rest = [cell for cell in header.cells[1:] if cell]
    spaced = bool(rest) and all(cell.startswith(" ") for cell in rest)
    headings = tuple(cell.strip().strip('"') if spaced else cell.strip() for cell in header.cells)
    below = rows[1:] if header is rows[0] else _rows(start, separator, header.end, header.line + 1)
    if not header_row and TopRow(header.cells, [row.cells for row in below]).is_data:
        if len(headings) == 1 and len(list(filter(_is_number, rows[-1].cells[0].split()))) > 2:
            raise CannotJudge(f"{file} seems to part its cells by spaces. Save it with commas between them.")
        # The row is not quoted, since it may be a person's data.
        raise CannotJudge(
            f"{file} seems to have no header: row {header.line:,} holds values like those below it. Add a row above "
            f"it that names the columns. If it names them, write header_row = {header.line} in this data's settings."
        )
    units = _rows_of_units(below, header, file)
    body = [row.cells for row in below[units:]]
    headings = _with_unnamed(headings, body)
    sample = [cells for cells in body if len(cells) == len(headings)]
    end = below[units - 1].end if units else header.end
    return Layout(separator, headings, len(start[:end].encode()), spaced, sample, units)


def _top_row(rows: list[_Row]) -> TopRow:
    return TopRow(rows[0].cells, [row.cells for row in rows[1:]])


def _whole_header(rows: list[_Row], place: int, is_given: bool) -> _Row:
    """The header that starts about there: one that pandas wrote in several rows, or the row below a wide title."""
    for top in range(max(0, place - 1), place + 1):
        if stacked := headers.stacked([row.cells for row in rows[top:]]):
            return replace(rows[top + stacked[1] - 1], cells=stacked[0])
    for row, below in pairwise(rows[place:]):
        if is_given or not headers.is_title(row.cells, row.stands_apart, _top_row(rows[rows.index(below) :])):
            return row
    return rows[-1]


def _rows_of_units(below: list[_Row], header: _Row, file: str) -> int:
    """How many rows below the header hold units or only dashes. Other words above numbers are an error."""
    for place, row in enumerate(below):
        top = _top_row(below[place:])
        if top.is_units:
            continue
        if top.is_more_header:
            raise CannotJudge(
                f"In {file}, row {row.line:,} holds words where the rows below it hold numbers or dates, and so does "
                f"row {header.line:,}. If row {row.line:,} names the columns, write header_row = {row.line} in this "
                "data's settings. If it holds units or more names, remove it. If it is data, move it down."
            )
        return place
    return 0


def _with_unnamed(headings: tuple[str, ...], rows: list[list[str]]) -> tuple[str, ...]:
    """Where each row has one cell more: a separator at its end, or the row numbers that R writes."""
    if len(headings) < 2 or {len(row) for row in rows} != {len(headings) + 1}:
        return headings
    if not any(row[-1].strip() for row in rows):
        return (*headings, "")
    numbers_of_rows = {row[0] for row in rows if row[0].isdigit()}
    return ("", *headings) if len(numbers_of_rows) == len(rows) > 1 else headings


def _rows(text: str, separator: str, skipped: int, first_line: int) -> list[_Row]:
    """The first rows that are not empty, from the place `skipped` on."""
    rows, end = list[_Row](), skipped

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text, skipped):
            end = line.end()
            yield line[0]

    reader, number = csv.reader(lines(), delimiter=separator), first_line
    with suppress(csv.Error):  # A very long cell: the rows above it are enough to go by.
        for cells in islice(reader, ROWS_LOOKED_AT):
            rows.append(_Row(cells, number, end))
            number = first_line + reader.line_num
    are_empty = [not any(map(str.strip, row.cells)) for row in rows]
    found = zip(rows, are_empty, [*are_empty[1:], False], strict=False)
    return [replace(row, stands_apart=True) if is_apart else row for row, is_empty, is_apart in found if not is_empty]


def _usual_width(rows: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _evenness(rows: list[_Row]) -> tuple[bool, int, int]:
    """The true separator gives a header, and the most rows of its width."""
    header = _first_full_row(rows) if rows else None
    width = len(header.cells) if header else 0
    return width > 1, sum(len(row.cells) == width for row in rows), width


def _first_full_row(rows: list[_Row]) -> _Row | None:
    """The first row that names most of the columns. A title names fewer, even when it is padded with separators."""
    width = _usual_width(rows)
    used = sum(
        any(cell.strip() for cell in cells)
        for cells in zip(*(r.cells for r in rows if len(r.cells) == width), strict=True)
    )
    for row in rows:
        unnamed_index = not row.cells[0].strip()
        if row.filled + unnamed_index >= used or (len(row.cells) >= width and row.filled > max(2, used / 2)):
            return row if row is rows[0] or not _is_values(row) else _header_of_ragged(rows, row)
    return rows[0]


def _is_values(row: _Row) -> bool:
    return any(map(_is_number, row.cells[:1] + row.cells[-1:]))


def _header_of_ragged(rows: list[_Row], first_values: _Row) -> _Row | None:
    """The first full row holds values, so the header is the shorter row above it."""
    above = rows[rows.index(first_values) - 1]
    if above.filled == 1 and (above.stands_apart or len(above.cells) > 1):
        return first_values  # Below a title, it is a header with years or the like in it, or there is none.
    return above if len(above.cells) > 1 else None
