"""What a spreadsheet adds to a table of text cells, and how it writes its numbers."""

import math
import re
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mlbehave import words
from mlbehave.data import numbers
from mlbehave.errors import CannotJudge

MOST_NOTES = 12
_MARKED = re.compile(r"[-+]?\d[\d.,]*[.,]\d+")
_TOTAL = re.compile(r"(?i)\s*(grand )?(totals?|sum):?\s*")


def may_be_needed(cells: Any) -> bool:
    """For a table in which some columns are floats already."""
    if not cells.num_rows or any(_TOTAL.fullmatch(str(column[-1].as_py())) for column in cells.columns):
        return True
    for place in sorted(range(cells.num_columns), key=lambda n: not pa.types.is_floating(cells.schema.types[n])):
        if not pc.any(blanks := _is_blank(cells.column(place))).as_py():
            return False
        cells = cells.filter(blanks)
    return True


def _is_blank(column: Any) -> Any:
    if pa.types.is_floating(column.type):
        return column.is_null()
    column = column.cast(pa.string())
    return pc.or_(pc.equal(column, ""), pc.ascii_is_space(column))


def without_notes(cells: Any) -> Any:
    """Words in a single cell a row, at the end and below an empty row, such as "Source: CRM"."""
    end, has_notes = cells.num_rows, False
    last = cells.slice(max(0, end - MOST_NOTES)).to_pylist() if cells.num_columns > 1 else []
    for back, row in enumerate(reversed(last)):
        filled = [cell.strip() for cell in row.values() if cell.strip()]
        if len(filled) > 1 or (filled and " " not in filled[0]):
            break
        has_notes |= bool(filled)
        end = cells.num_rows - back if has_notes and not filled else end
    return cells.slice(0, end)


def without_empty_rows(cells: Any) -> Any:
    # In a file of one column, a cell written as "" is a missing value.
    if cells.num_columns == 1 or not pc.any(_is_blank(cells.column(0))).as_py():
        return cells
    return cells.filter(pc.invert(reduce(pc.and_, map(_is_blank, cells.columns))))


def without_totals(cells: Any, decimal: str | None, file: str) -> Any:
    """A last row is one of totals if it starts with that word, which no other row has, and holds only sums."""
    filled = [column for column in cells.columns if cells.num_rows > 2 and column[-1].as_py().strip()]
    word = filled[0][-1].as_py() if filled else ""
    if not _TOTAL.fullmatch(word) or pc.sum(pc.equal(filled[0], word)).as_py() > 1:
        return cells
    if word.strip().lower() == "grand total" and pc.any(pc.ends_with(filled[0][:-1], " Total")).as_py():
        raise CannotJudge(f"{file} has rows of subtotals among its data. Remove them, and the grand total.")
    are_sums = [_ends_in_its_sum(column, decimal) for column in filled[1:]]
    if any(are_sums) and not all(are_sums):
        raise CannotJudge(
            f"The last row of {file} starts with {words.quoted(word)} and holds a sum, among other values. "
            "Remove it if it is a row of totals, or move it up if it is data."
        )
    return cells.slice(0, cells.num_rows - 1) if any(are_sums) or (not are_sums and cells.num_columns > 2) else cells


def _ends_in_its_sum(column: Any, decimal: str | None) -> bool:
    values = numbers.parse(numbers.bare(column.combine_chunks()), "", decimal or ".")
    total = None if values is None else values[-1].as_py()
    return total is not None and math.isclose(total, pc.sum(values[:-1], min_count=0).as_py(), rel_tol=1e-3)


def decimal_mark(rows: list[list[str]], separator: str) -> str | None:
    """The mark that the file's clear numbers use, for columns such as 1,234 that read both ways."""
    clear, has_points = set(), False
    for column in zip(*rows, strict=True):
        marked = list(filter(_MARKED.fullmatch, map(str.strip, column)))
        styles = [mark for mark in ".," if marked and all(map(re.compile(numbers.style(mark)).match, marked))]
        clear |= set(styles) if len(styles) == 1 else set()
        has_points |= len(styles) == 2 and "." in marked[0]
    if len(clear) == 1:
        return clear.pop()
    # Semicolons go with decimal commas too often to assume a point.
    return "." if separator == "," or (has_points and not clear and separator != ";") else None
