"""Rows of a table of cells that are no data, and the decimal mark of its numbers."""

import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mlbehave.data import numbers

MOST_NOTES = 12
_MARKED = re.compile(r"[-+]?\d[\d.,]*[.,]\d+")


def _headed(cells: Any, headings: Sequence[str]) -> Any:
    """Without the columns to the right of the header, which hold only stray cells."""
    width = max((place + 1 for place, heading in enumerate(headings) if heading), default=0)
    return cells.select(range(width)) if width > 1 else cells


def has_empty_rows(cells: Any, headings: Sequence[str]) -> bool:
    """Whether some row has no cell filled. Columns of floats are tried first, since they are the quickest."""
    cells = _headed(cells, headings)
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
    """The cells without last rows such as "Source: CRM", which fill one cell each and follow an empty row."""
    end, has_notes = cells.num_rows, False
    last = cells.slice(max(0, end - MOST_NOTES)).to_pylist() if cells.num_columns > 1 else []
    for back, row in enumerate(reversed(last)):
        filled = [cell.strip() for cell in row.values() if cell.strip()]
        if len(filled) > 1 or (filled and " " not in filled[0]):
            break
        has_notes |= bool(filled)
        end = cells.num_rows - back if has_notes and not filled else end
    return cells.slice(0, end)


def without_empty_rows(cells: Any, headings: Sequence[str]) -> Any:
    # In a file of one column, a cell written as "" is a missing value.
    if cells.num_columns == 1 or not has_empty_rows(cells, headings):
        return cells
    return cells.filter(pc.invert(reduce(pc.and_, map(_is_blank, _headed(cells, headings).columns))))


def without_repeated_headers(cells: Any, headings: Sequence[str]) -> Any:
    """Files that were joined end to end each bring their header. The table itself is returned if there is none."""
    if cells.num_columns == 1 or any(map(pa.types.is_floating, cells.schema.types)):
        return cells
    is_header = pa.scalar(True)
    for column, heading in zip(cells.columns, headings, strict=True):
        is_header = pc.and_(is_header, pc.is_in(column, pa.array([heading, f"\ufeff{heading}"])))
        if not pc.any(is_header).as_py():
            return cells
    return cells.filter(pc.invert(is_header))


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
