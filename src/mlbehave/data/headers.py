"""What the first rows of a table are: column names, a title, units or values. The cells below each one tell."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from mlbehave.data import dates, numbers
from mlbehave.data.missing import LIKELY_MISSING

Cells = Sequence[str]
#: The kinds of cell that are never a name for a column of their own kind, and never mix with words.
TYPED = "number", "date", "flag"
ROWS_COMPARED = 20
_DASHES = re.compile(r"[-–—=+:\s]*")
_UNIT_OR_TYPE = re.compile(
    r"\S{0,3}|[(\[].*[)\]]|\S+/\S+|(year|month|week|day|hour|minute|second)s|(int|float)\d*|integer|double|numeric",
    re.IGNORECASE,
)


def kind_of(cell: str) -> str:
    """Empty for no value. The kind of a code such as AB-1234 is its pattern."""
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


class TopRow:
    """A row, compared with the rows below it."""

    def __init__(self, cells: Cells, below: Sequence[Cells]) -> None:
        self.is_spaced = any(cell.startswith(" ") for cell in cells[1:])
        self.cells = [cell.strip() for cell in cells]
        rows = [[cell.strip() for cell in row] for row in below[:ROWS_COMPARED] if len(row) == len(cells)]
        self._is_repeated = self.cells in rows
        self._columns = [[row[n] for row in rows if row != self.cells] for n in range(len(cells))]
        self._kinds = [kind_of(cell) for cell in self.cells]

    @cached_property
    def _kinds_below(self) -> list[str]:
        """The kind that nearly all of a column's cells have."""
        counts = (Counter(filter(None, map(kind_of, column))) for column in self._columns)
        return [next((kind for kind in each if each[kind] >= 0.9 * each.total()), "") for each in counts]

    @cached_property
    def names(self) -> list[str]:
        """The cells that cannot be values of their columns, such as a word above numbers."""
        found = zip(self.cells, self._kinds, self._kinds_below, self._columns, strict=True)
        return [
            cell for cell, own, below, rest in found if below in TYPED and own not in ("", below) and cell not in rest
        ]

    @cached_property
    def has_values(self) -> bool:
        """Whether a cell is of a kind with those below it, or stands among them. Years and the like are names."""
        ignored = ("", "word", "number") if self._numbers_are_names() else ("", "word")
        return any(
            (own == below and own not in ignored) or (own == "word" and cell in rest)
            for cell, own, below, rest in zip(self.cells, self._kinds, self._kinds_below, self._columns, strict=True)
        )

    def _numbers_are_names(self) -> bool:
        """As in 0, 1, 2 from pandas, a long rising series such as wavelengths, or years above other numbers."""
        places = [n for n, kind in enumerate(self._kinds) if kind == "number"]
        values = [numbers.value_of(self.cells[n].removesuffix("%")) or 0 for n in places]
        is_numbering = values == list(range(len(values))) and not all(self.cells[n] in self._columns[n] for n in places)
        if is_numbering or (len(values) >= 5 and all(a < b for a, b in pairwise(values))):
            return True
        is_year = re.compile(r"(19|20)\d\d").fullmatch
        return all(is_year(self.cells[n]) and not all(map(is_year, self._columns[n][:5])) for n in places)

    @property
    def is_data(self) -> bool:
        """Whether it is a row like the others, so that the table has no header."""
        pairs = zip(self.cells, self._kinds_below, strict=True)
        names_a_text = any(cell.isidentifier() and below in ("sentence", "address") for cell, below in pairs)
        if self.names or names_a_text:
            return len(self.names) == 1 and self._cannot_be_names()
        return self.has_values or self._is_repeated

    def _cannot_be_names(self) -> bool:
        """Whether it has a date above dates, or both a number above numbers and a category of the rows below."""
        found = zip(self.cells, self._kinds, self._kinds_below, self._columns, strict=True)
        kinds = {own for cell, own, below, rest in found if own == below and (own in TYPED or cell in rest)}
        return "date" in kinds or kinds >= {"number", "word"}

    @property
    def names_every_column(self) -> bool:
        """Each by a name of its own. The first may be an index with no name."""
        used = [cell for n, cell in enumerate(self.cells) if cell or (n and any(self._columns[n]))]
        return all(used) and len(set(used)) == len(used)

    @property
    def is_above_categories(self) -> bool:
        """Whether a column of words that repeat has a new word here."""
        found = zip(self.cells, self._kinds_below, self._columns, strict=True)
        return any(kind == "word" and cell not in rest and len(set(rest)) < len(rest) for cell, kind, rest in found)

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
        has_typed_values = any(own == below in TYPED for own, below in zip(self._kinds, self._kinds_below, strict=True))
        plain_words = [name for name in self.names if not re.search(r"\b\d", name)]  # Not "about 40".
        is_telling = len(self.names) > 1 or len(self._columns[0]) >= 3
        return bool(plain_words) and is_telling and not has_typed_values


def is_title(first: Cells, stands_apart: bool, second: TopRow) -> bool:
    """Whether a row as wide as the table is a title, and the row below it the header."""
    if not second.names_every_column or second.has_values or second.is_units:
        return False
    is_prose = len(first) > 1 and all(cell.startswith(" ") for cell in first[1:] if cell) and not second.is_spaced
    if not second.names:
        return stands_apart and (is_prose or second.is_above_categories)
    filled = [cell.strip() for cell in first if cell.strip()]
    is_no_header = len(set(filled)) < sum(map(bool, second.cells)) or any(kind_of(cell) in TYPED for cell in filled)
    is_telling = len(second.names) > 1 or second.is_above_categories
    is_header = is_telling and not all(map(_UNIT_OR_TYPE.fullmatch, second.names))
    return stands_apart or is_prose or is_no_header or is_header


def stacked(rows: Sequence[Cells]) -> tuple[list[str], int] | None:
    """The names in a header that pandas wrote in several rows, and the number of those rows.

    Each level of the names has a row, and a last one names only the index. The levels are joined, as in "price mean".
    """
    top = [[cell.strip() for cell in row] for row in rows[:5]]
    if len(top) < 3 or top[0][0] or len({len(row) for row in top}) > 1:
        return None
    for depth in range(2, len(top)):
        index = [cell for cell in top[depth] if cell]
        width = len(index)
        if not 0 < width < len(top[0]) or top[depth][:width] != index or kind_of(index[0]) in TYPED:
            continue
        if not top[1][0] or len(set(top[0][width:])) < len(top[0][width:]) or TopRow(top[1], rows[depth + 1 :]).names:
            levels = [_filled_rightwards(row[width:]) for row in top[: depth - 1]]
            names = zip(*levels, top[depth - 1][width:], strict=True)
            return [*index, *(" ".join(filter(None, parts)) for parts in names)], depth + 1
    return None


def _filled_rightwards(cells: Cells) -> list[str]:
    """In a sheet, a name that spans several columns is written only in the first."""
    filled = [""]
    for cell in cells:
        filled.append(cell or filled[-1])
    return filled[1:]
