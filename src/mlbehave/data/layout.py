"""Where the table stands in a text file or a sheet: its separator, and its header among titles, units and values."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from mlbehave.data import dates, numbers
from mlbehave.data.numbers import LIKELY_MISSING
from mlbehave.errors import CannotJudge

Cells = Sequence[str]
#: The kinds of cell among which a word stands out as a column name.
TYPED = "number", "date", "flag"
ROWS_COMPARED = 20
_DASHES = re.compile(r"[-–—=+:\s]*")
_UNIT_OR_TYPE = re.compile(
    r"\S{0,3}|[(\[].*[)\]]|\S+/\S+|(year|month|week|day|hour|minute|second)s|(int|float)\d*|integer|double|numeric",
    re.IGNORECASE,
)

SEPARATORS = ",;\t|"
_is_number = re.compile(r"\s*-?\d+([.,]\d+)?\s*").fullmatch
SAMPLE_BYTES, SAMPLE_ROWS = 1 << 20, 200


@dataclass(frozen=True)
class Layout:
    """How a text table is laid out, as detected from its first rows."""

    separator: str
    headings: tuple[str, ...]
    #: The offset of the first row of data, in bytes.
    body_starts: int
    #: Whether a space follows each separator.
    spaced: bool
    #: The first full rows below the header.
    sample: list[list[str]]
    rows_of_units: int


def find_layout(start: str, header_row: int | None, file: str) -> Layout:
    """Detect the separator and the header from the start of a file's text. `header_row` counts from 1."""
    declared = re.match(r'"?sep=(.)"?\r?\n', start)  # Excel's own first line.
    skipped, first_line = declared.end() if declared else 0, header_row or 1
    skipped += sum(map(len, islice(io.StringIO(start[skipped:], newline=""), first_line - 1)))
    read = partial(_split_rows, start, skipped=skipped, first_line=first_line)
    rows_by_separator = {mark: read(mark) for mark in (declared[1] if declared else SEPARATORS)}
    separator = max(rows_by_separator, key=lambda mark: _separator_score(rows_by_separator[mark]))
    rows = rows_by_separator[separator]
    if not rows:
        raise CannotJudge(f"{file} is empty.")
    header = rows[0] if header_row else _first_full_row(rows)
    if header is None:  # One column, whose own values hold the commas.
        separator, rows = "\x1f", read("\x1f")
        header = rows[0]
    header = _real_header(rows, rows.index(header), is_given=header_row is not None)
    rest = [cell for cell in header.cells[1:] if cell]
    spaced = bool(rest) and all(cell.startswith(" ") for cell in rest)
    headings = tuple(cell.strip().strip('"') if spaced else cell.strip() for cell in header.cells)
    below = rows[1:] if header is rows[0] else _split_rows(start, separator, header.end, header.line + 1)
    if not header_row and _candidate([header, *below]).is_data:
        if len(headings) == 1 and len(list(filter(_is_number, rows[-1].cells[0].split()))) > 2:
            raise CannotJudge(f"{file} seems to part its cells by spaces. Save it with commas between them.")
        # The row is not quoted, since it may be a person's data.
        raise CannotJudge(
            f"{file} seems to have no header: row {header.line:,} holds values like those below it. Add a row above "
            f"it that names the columns. If it names them, write header_row = {header.line} in this data's settings."
        )
    units = _count_unit_rows(below, header, file)
    body = [row.cells for row in below[units:]]
    headings = _with_unnamed_column(headings, body)
    sample = [cells for cells in body if len(cells) == len(headings)]
    end = below[units - 1].end if units else header.end
    return Layout(separator, headings, len(start[:end].encode()), spaced, sample, units)


class _Column(NamedTuple):
    """A cell of a possible header with its kind, the kind of nearly all the cells below it or "", and those cells."""

    cell: str
    kind: str
    kind_below: str
    below: list[str]


class HeaderCandidate:
    """A row near the top, compared with the rows below to tell whether it is a header, a title, units or data."""

    def __init__(self, cells: Cells, below: Sequence[Cells]) -> None:
        self.is_spaced = any(cell.startswith(" ") for cell in cells[1:])
        self.cells = [cell.strip() for cell in cells]
        rows = [[cell.strip() for cell in row] for row in below[:ROWS_COMPARED] if len(row) == len(cells)]
        self._is_repeated, self._columns = self.cells in rows, list[_Column]()
        for cell, *rest in zip(self.cells, *(row for row in rows if row != self.cells), strict=True):
            counts = Counter(filter(None, map(_cell_kind, rest)))
            usual = next((kind for kind in counts if counts[kind] >= 0.9 * counts.total()), "")
            self._columns.append(_Column(cell, _cell_kind(cell), usual, rest))
        typed = [each for each in self._columns if each.kind_below in TYPED]
        #: The cells that cannot be values of their columns, such as a word above numbers.
        self.names = [cell for cell, kind, usual, rest in typed if kind not in ("", usual) and cell not in rest]
        #: The kinds of its numbers, dates and flags that stand above their like.
        self._typed_values = {each.kind for each in typed if each.kind == each.kind_below}

    @property
    def has_values(self) -> bool:
        """Whether a cell looks like those below it, or is one of them. Years and the like count as names."""
        ignored = ("", "word", "number") if self._numbers_are_names() else ("", "word")
        return any(
            (kind == usual and kind not in ignored) or (kind == "word" and cell in rest)
            for cell, kind, usual, rest in self._columns
        )

    def _numbers_are_names(self) -> bool:
        # As in 0, 1, 2 from pandas, a long rising series such as wavelengths, or years above other numbers.
        found = [each for each in self._columns if each.kind == "number"]
        values = [numbers.value_of(each.cell.removesuffix("%")) or 0 for each in found]
        is_numbering = values == list(range(len(values))) and not all(each.cell in each.below for each in found)
        if is_numbering or (len(values) >= 5 and all(a < b for a, b in pairwise(values))):
            return True
        is_year = re.compile(r"(19|20)\d\d").fullmatch
        return all(is_year(each.cell) and not all(map(is_year, each.below[:5])) for each in found)

    @property
    def is_data(self) -> bool:
        """Whether it is a row like the others, so that the table has no header."""
        above_texts = (each.cell for each in self._columns if each.kind_below in ("sentence", "address"))
        if not (self.names or any(map(str.isidentifier, above_texts))):
            return self.has_values or self._is_repeated
        # One name is outweighed by a date above dates, or by a number above numbers and a category of the rows below.
        has_category = any(kind == usual == "word" and cell in rest for cell, kind, usual, rest in self._columns)
        is_outweighed = "date" in self._typed_values or ("number" in self._typed_values and has_category)
        return len(self.names) == 1 and is_outweighed

    @property
    def names_every_column(self) -> bool:
        """Whether each column in use gets a distinct name. The first may be an index with no name."""
        used = [each.cell for n, each in enumerate(self._columns) if each.cell or (n and any(each.below))]
        return all(used) and len(set(used)) == len(used)

    @property
    def is_above_categories(self) -> bool:
        """Whether a column of words that repeat has a new word here."""
        of_words = (each for each in self._columns if each.kind_below == "word")
        return any(each.cell not in each.below and len(set(each.below)) < len(each.below) for each in of_words)

    @property
    def is_units(self) -> bool:
        """Whether it holds only dashes, or else words above numbers and nothing above texts."""
        filled = [cell for cell in self.cells if not _DASHES.fullmatch(cell)]
        if not filled:
            return len(self.cells) > 1 or "---" in self.cells[0]
        is_bracketed = all(cell[0] + cell[-1] in ("()", "[]") for cell in filled)
        # One word alone may as well be an answer, such as "refused", in a row that has no others.
        is_clear = len(filled) > 1 or _UNIT_OR_TYPE.fullmatch(filled[0]) is not None
        return filled == self.names and is_clear and (len(filled) < len(self.cells) or is_bracketed)

    @property
    def is_more_header(self) -> bool:
        """Whether it has words wherever the rows below have numbers. A single word must stand above several rows."""
        plain_words = [name for name in self.names if not re.search(r"\b\d", name)]  # Not "about 40".
        is_conclusive = len(self.names) > 1 or len(self._columns[0].below) >= 3
        return bool(plain_words) and is_conclusive and not self._typed_values


@dataclass
class _Row:
    """A row near the top of the file."""

    cells: list[str]
    #: Its number in the file, counted from 1, and the place in the text where it ends.
    line: int
    end: int
    is_above_empty_row: bool = False

    @cached_property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))


def _cell_kind(cell: str) -> str:
    """Classify a cell as a number, date, flag, address, sentence or word, or "" if it is missing.

    The kind of a code such as AB-1234 is its pattern, a-9999.
    """
    if cell.removeprefix("-").replace(".", "", 1).isdecimal():
        return "number"
    if cell in numbers.NO_VALUE or LIKELY_MISSING.fullmatch(cell):
        return ""
    if dates.looks_like_date(cell):
        return "date"
    if numbers.value_of(cell.removesuffix("%")) is not None:
        return "number"
    if cell.lower() in ("true", "false"):
        return "flag"
    if re.search(r"\w@\w|://|\.(png|jpe?g)$", cell):
        return "address"
    if cell.count(" ") >= 4 and not cell.endswith("?"):
        return "sentence"
    return re.sub(r"\d", "9", re.sub(r"[^\W\d]+", "a", cell)) if re.search(r"\d{3}", cell) else "word"


def _is_title(row: _Row, second: HeaderCandidate) -> bool:
    """Whether a row as wide as the table is a title, and the row below it the header."""
    if not second.names_every_column or second.has_values or second.is_units:
        return False
    is_prose = len(row.cells) > 1 and all(cell[0] == " " for cell in row.cells[1:] if cell) and not second.is_spaced
    if not second.names:
        return row.is_above_empty_row and (is_prose or second.is_above_categories)
    filled = [cell.strip() for cell in row.cells if cell.strip()]
    is_no_header = len(set(filled)) < sum(map(bool, second.cells)) or any(_cell_kind(cell) in TYPED for cell in filled)
    is_conclusive = len(second.names) > 1 or second.is_above_categories
    is_header = is_conclusive and not all(map(_UNIT_OR_TYPE.fullmatch, second.names))
    return row.is_above_empty_row or is_prose or is_no_header or is_header


def _multirow_header(rows: Sequence[Cells]) -> tuple[list[str], int] | None:
    """Return the column names and the height of a header that pandas wrote in several rows, if there is one.

    Each level of the names has a row, and a last one names only the index. The levels are joined, as in "price mean".
    """
    top = [[cell.strip() for cell in row] for row in rows[:5]]
    if len(top) < 3 or top[0][0] or len({len(row) for row in top}) > 1:
        return None
    for depth in range(2, len(top)):
        index = [cell for cell in top[depth] if cell]
        width = len(index)
        if not 0 < width < len(top[0]) or top[depth][:width] != index or _cell_kind(index[0]) in TYPED:
            continue
        repeats_a_name = len(set(top[0][width:])) < len(top[0][width:])
        if not top[1][0] or repeats_a_name or HeaderCandidate(top[1], rows[depth + 1 :]).names:
            # In a sheet, a name that spans several columns is written only in the first.
            levels = [accumulate(row[width:], lambda left, cell: str(cell or left)) for row in top[: depth - 1]]
            names = zip(*levels, top[depth - 1][width:], strict=True)
            return [*index, *(" ".join(filter(None, parts)) for parts in names)], depth + 1
    return None


def _candidate(rows: list[_Row]) -> HeaderCandidate:
    return HeaderCandidate(rows[0].cells, [row.cells for row in rows[1:]])


def _real_header(rows: list[_Row], place: int, is_given: bool) -> _Row:
    """Return the real header near `place`: one that pandas wrote in several rows, or the row below a wide title."""
    for top in range(max(0, place - 1), place + 1):
        if joined := _multirow_header([row.cells for row in rows[top:]]):
            names, height = joined
            return replace(rows[top + height - 1], cells=names)
    while not is_given and place + 1 < len(rows) and _is_title(rows[place], _candidate(rows[place + 1 :])):
        place += 1
    return rows[place]


def _count_unit_rows(below: list[_Row], header: _Row, file: str) -> int:
    """Count the rows below the header that hold units or only dashes. Other words above numbers are an error."""
    for place, row in enumerate(below):
        top = _candidate(below[place:])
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


def _with_unnamed_column(headings: tuple[str, ...], rows: list[list[str]]) -> tuple[str, ...]:
    """Add an empty heading if each row has a cell more: a separator at its end, or the row numbers that R writes."""
    if len(headings) < 2 or {len(row) for row in rows} != {len(headings) + 1}:
        return headings
    if not any(row[-1].strip() for row in rows):
        return (*headings, "")
    numbers_of_rows = {row[0] for row in rows if row[0].isdigit()}
    return ("", *headings) if len(numbers_of_rows) == len(rows) > 1 else headings


def _split_rows(text: str, separator: str, skipped: int, first_line: int) -> list[_Row]:
    """Split the first rows that are not empty, from the offset `skipped` on."""
    file = io.StringIO(text[skipped:], newline="")
    rows, reader, number = [], csv.reader(file, delimiter=separator), first_line
    with suppress(csv.Error):  # A very long cell: the rows above it are enough to go by.
        for cells in islice(reader, SAMPLE_ROWS):
            rows.append(_Row(cells, number, skipped + file.tell()))
            number = first_line + reader.line_num
    for row, below in pairwise(rows):
        row.is_above_empty_row = not below.filled
    return [row for row in rows if row.filled]


def _separator_score(rows: list[_Row]) -> tuple[bool, int, int]:
    """Score a separator by the rows that it gives. The true one gives a header, and the most rows of its width."""
    header = _first_full_row(rows) if rows else None
    width = len(header.cells) if header else 0
    return width > 1, sum(len(row.cells) == width for row in rows), width


def _first_full_row(rows: list[_Row]) -> _Row | None:
    """Return the first row that names most columns, or None for one column. A title names fewer, even if padded."""
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda each: (widths[each], each))
    columns = zip(*(row.cells for row in rows if len(row.cells) == width), strict=True)
    used = sum(any(map(str.strip, column)) for column in columns)
    for place, row in enumerate(rows):
        unnamed_index = not row.cells[0].strip()
        if row.filled + unnamed_index >= used or (len(row.cells) >= width and row.filled > max(2, used / 2)):
            if not (place and (_is_number(row.cells[0]) or _is_number(row.cells[-1]))):
                return row
            above = rows[place - 1]  # This row holds values, so the header is the shorter one above it.
            if above.filled == 1 and (above.is_above_empty_row or len(above.cells) > 1):
                return row  # Below a title, it is a header with years or the like in it, or there is none.
            return above if len(above.cells) > 1 else None
    return rows[0]
