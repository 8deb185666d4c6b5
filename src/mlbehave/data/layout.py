"""Where the table stands in a text file: its separator, and the header below any title."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from mlbehave.data import numbers

SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"\s*-?\d+([.,]\d+)?\s*")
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


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    end: int
    stands_apart: bool = False

    @cached_property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def find_layout(start: str, header_row: int | None = None) -> Layout | None:
    """None for a file that holds nothing."""
    declared = re.match(r'"?sep=(.)"?\r?\n', start)  # Excel's own first line.
    skipped = declared.end() if declared else 0
    for line in islice(_LINE.finditer(start, skipped), (header_row or 1) - 1):
        skipped = line.end()
    readings = {mark: _rows(start, mark, skipped) for mark in (declared[1] if declared else SEPARATORS)}
    separator = max(readings, key=lambda mark: _evenness(readings[mark]))
    rows = readings[separator]
    if not rows:
        return None
    header = rows[0] if header_row else _header(rows)
    if header is None:  # One column, whose own values hold the commas.
        separator, header = "\x1f", _rows(start, "\x1f", skipped)[0]
    rest = [cell for cell in header.cells[1:] if cell]
    spaced = bool(rest) and all(cell.startswith(" ") for cell in rest)
    headings = tuple(cell.strip().strip('"') if spaced else cell.strip() for cell in header.cells)
    below = _rows(start, separator, header.end)
    headings = _with_unnamed(headings, [row.cells for row in below])
    sample = [row.cells for row in below if len(row.cells) == len(headings)]
    return Layout(separator, headings, len(start[: header.end].encode()), spaced, sample)


def _with_unnamed(headings: tuple[str, ...], rows: list[list[str]]) -> tuple[str, ...]:
    """Where each row has one cell more: a separator at its end, or the row numbers that R writes."""
    if len(headings) < 2 or {len(row) for row in rows} != {len(headings) + 1}:
        return headings
    if not any(row[-1].strip() for row in rows):
        return (*headings, "")
    numbers_of_rows = {row[0] for row in rows if row[0].isdigit()}
    return ("", *headings) if len(numbers_of_rows) == len(rows) > 1 else headings


def _rows(text: str, separator: str, skipped: int) -> list[_Row]:
    rows, end = [], skipped

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text, skipped):
            end = line.end()
            yield line[0]

    try:
        for cells in islice(csv.reader(lines(), delimiter=separator), ROWS_LOOKED_AT):
            rows.append(_Row(cells, end))
    except csv.Error:  # A very long cell: the rows above it are enough to go by.
        pass
    return [_Row(row.cells, row.end, not below.filled) for row, below in pairwise([*rows, *rows[-1:]]) if row.filled]


def _usual_width(rows: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _evenness(rows: list[_Row]) -> tuple[bool, int, int]:
    """The true separator gives a header, and the most rows of its width."""
    header = _header(rows) if rows else None
    width = len(header.cells) if header else 0
    return width > 1, sum(len(row.cells) == width for row in rows), width


def _header(rows: list[_Row]) -> _Row | None:
    """The first row that names most of the columns. A title names fewer, even when it is padded with separators."""
    width = _usual_width(rows)
    used = sum(
        any(cell.strip() for cell in cells)
        for cells in zip(*(r.cells for r in rows if len(r.cells) == width), strict=True)
    )
    for row in rows:
        unnamed_index = not row.cells[0].strip()
        if row.filled + unnamed_index >= used or (len(row.cells) >= width and row.filled > max(2, used / 2)):
            if _is_a_title(row, rows):
                continue
            return row if row is rows[0] or not _is_values(row) else _header_of_ragged(rows, row)
    return rows[0]


def _is_a_title(row: _Row, rows: list[_Row]) -> bool:
    """One as wide as the table is known by an empty row, and then a row with a word above each column of numbers."""
    start = rows.index(row) + 1
    below = [each.cells for each in rows[start : start + 20] if len(each.cells) == len(row.cells)]
    if not row.stands_apart or len(below) < 3 or any(map(_NUMBER.fullmatch, below[0])):
        return False
    tops = [top for top, *cells in zip(*below, strict=True) if all(map(_NUMBER.fullmatch, cells))]
    return bool(tops) and all(map(numbers.is_a_word, tops))


def _is_values(row: _Row) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row.cells[:1] + row.cells[-1:])


def _header_of_ragged(rows: list[_Row], first_values: _Row) -> _Row | None:
    """The first full row holds values, so the header is the shorter row above it."""
    above = rows[rows.index(first_values) - 1]
    if above.filled == 1 and (above.stands_apart or len(above.cells) > 1) and numbers.is_a_word(first_values.cells[0]):
        return first_values  # Below a title, it is a header with years or the like in it.
    return above if len(above.cells) > 1 else None
