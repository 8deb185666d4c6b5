"""Finding the rows of a text table that are no data, such as notes, repeated headers and totals.

Totals are known by their sums, in any language. A row of data can equal a sum by accident, as 3 does below 1 and 2,
so each match is weighed by the odds against that.
"""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlbehave.data import numbers
from mlbehave.data.columns import Floats
from mlbehave.data.table import EMPTY_ROW
from mlbehave.errors import CannotJudge

MAX_NOTE_ROWS = 12
_NUMBER_WITH_MARK = re.compile(r"[-+]?\d[\d.,]*[.,]\d+")

#: The odds against chance from which a row is an error, and from which it is left out.
DOUBTFUL, CERTAIN = 100, 10_000
#: How much an unusual label raises the odds.
ODD_LABEL = 20
MAX_SUMMARY_ROWS, ROWS_AT_EACH_END = 4, 50
#: Rounded cells do not add up to their rounded sum exactly.
TOLERANCE = 1e-3
#: How far a total may be out of date and still be asked about.
LOOSE_TOLERANCE = 0.25
#: These settle a table that is too small for its sums to tell.
_TOTAL_LABEL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def is_tidy(cells: Any, headings: Sequence[str], decimal: str | None, file: str) -> bool:
    """Whether an Arrow table has no row to drop. Its columns need not be text."""
    if _without_repeated_headers(_without_empty_rows(cells, headings), headings) is not cells:
        return False
    return data_rows(cells, decimal, file) == slice(0, len(cells))


def tidied(cells: Any, headings: Sequence[str], decimal: str | None, file: str) -> tuple[Any, dict[str, int]]:
    """Drop the rows that are no data from an Arrow table of text, and count them by reason."""
    above_notes = _without_notes(cells)
    filled = _without_empty_rows(above_notes, headings)
    below_header = _without_repeated_headers(filled, headings)
    data = below_header[data_rows(below_header, decimal, file)]
    return data, {
        "of notes below the table": len(cells) - len(above_notes),
        EMPTY_ROW: len(above_notes) - len(filled),
        "with the header again": len(filled) - len(below_header),
        "of totals": len(below_header) - len(data),
    }


def decimal_mark(rows: list[list[str]], separator: str) -> str | None:
    """Infer a file's decimal mark from its unambiguous numbers, for columns such as 1,234 that read both ways."""
    clear, has_points = set(), False
    for column in zip(*rows, strict=True):
        marked = list(filter(_NUMBER_WITH_MARK.fullmatch, map(str.strip, column)))
        styles = [mark for mark in ".," if marked and all(map(numbers.PATTERNS[mark].match, marked))]
        if len(styles) == 1:
            clear.update(styles)
        has_points |= len(styles) == 2 and "." in marked[0]
    if len(clear) == 1:
        return clear.pop()
    # Semicolons go with decimal commas too often to assume a point.
    return "." if separator == "," or (has_points and not clear and separator != ";") else None


@np.errstate(all="ignore")
def data_rows(cells: Any, decimal: str | None, file: str) -> slice:
    """Return all rows but a first one of totals, or last ones of totals and averages. A doubtful row is an error."""
    count = cells.num_rows
    if count < 3 or not (search := _TotalsSearch(cells, decimal or ".")).may_have_totals():
        return slice(0, count)
    if search.has_subtotals():
        raise CannotJudge(f"{file} has rows of subtotals among its data. Remove them, and any grand total.")
    ends = range(count - 1, max(1, count - 1 - MAX_SUMMARY_ROWS), -1)
    for body in [*(slice(0, end) for end in ends), slice(1, count)]:
        matches = {row: search.match(row, body) for row in (*range(body.start), *range(body.stop, count))}
        odds, row = max((odds, row) for row, (odds, _) in matches.items())
        odds /= 1 if body.stop == count - 1 else DOUBTFUL  # Other places are rarer, and give chance more tries.
        if odds >= CERTAIN and all(all_match for _, all_match in matches.values()):
            return body
        if odds >= DOUBTFUL:
            raise _doubtful_row_error(file, row, "a sum or an average of other rows")
    if search.ends_near_a_sum():
        raise _doubtful_row_error(file, count - 1, "nearly the sum of the other rows")
    return slice(0, count)


def _without_notes(cells: Any) -> Any:
    """Drop last rows such as "Source: CRM", which fill one cell each and follow an empty row."""
    end, has_notes = cells.num_rows, False
    last = cells.slice(max(0, end - MAX_NOTE_ROWS)).to_pylist() if cells.num_columns > 1 else []
    for back, row in enumerate(reversed(last)):
        filled = [cell.strip() for cell in row.values() if cell.strip()]
        if len(filled) > 1 or (filled and " " not in filled[0]):
            break
        has_notes |= bool(filled)
        end = cells.num_rows - back if has_notes and not filled else end
    return cells.slice(0, end)


def _without_empty_rows(cells: Any, headings: Sequence[str]) -> Any:
    # Columns to the right of the header hold only stray cells.
    width = max((place + 1 for place, heading in enumerate(headings) if heading), default=0)
    return _without_rows(cells, map(_is_blank, cells.columns[: width if width > 1 else None]))


def _is_blank(column: Any) -> Any:
    if pa.types.is_floating(column.type):
        return column.is_null()
    column = column.cast(pa.string())
    return pc.or_(pc.equal(column, ""), pc.ascii_is_space(column))


def _without_repeated_headers(cells: Any, headings: Sequence[str]) -> Any:
    # Files that were joined end to end each bring their header.
    if any(map(pa.types.is_floating, cells.schema.types)):
        return cells
    pairs = zip(cells.columns, headings, strict=True)
    return _without_rows(cells, (pc.is_in(column, pa.array([name, f"\ufeff{name}"])) for column, name in pairs))


def _without_rows(cells: Any, masks: Iterable[Any]) -> Any:
    """Drop the rows that are in every mask, or return the same table if none is. One column keeps all its rows."""
    in_all = pa.scalar(cells.num_columns > 1)
    for mask in masks:
        if not pc.any(in_all := pc.and_(in_all, mask)).as_py():
            return cells
    return cells.filter(pc.invert(in_all))


def _doubtful_row_error(file: str, row: int, holds: str) -> CannotJudge:
    return CannotJudge(
        f"In {file}, row {row + 1:,} of the data holds {holds}. "
        "Remove it if it is a row of totals, or move it to the middle if it is data."
    )


class _TotalsSearch:
    """Looks for totals in the rows at a table's ends. Whole columns are parsed only if these give cause."""

    def __init__(self, cells: Any, decimal: str) -> None:
        self._cells, self._decimal, count = cells, decimal, cells.num_rows
        self._rows = sorted({*range(min(count, ROWS_AT_EACH_END)), *range(max(0, count - ROWS_AT_EACH_END), count)})
        ends = pa.concat_tables([cells[:ROWS_AT_EACH_END], cells[max(ROWS_AT_EACH_END, count - ROWS_AT_EACH_END) :]])
        self._texts = [["" if cell is None else str(cell).strip() for cell in each.to_pylist()] for each in ends]
        values = enumerate(_as_floats(each, decimal) for each in ends.columns)
        #: The columns that hold mostly numbers, by their place.
        self._numbers = {n: each for n, each in values if 2 * np.isfinite(each).sum() > sum(map(bool, self._texts[n]))}

    @cached_property
    def _columns(self) -> list[Floats]:
        return [_as_floats(self._cells.column(place), self._decimal) for place in self._numbers]

    def may_have_totals(self) -> bool:
        # In a long table, a total has an unusual label or towers above its neighbours, unless its parts cancel.
        if len(self._rows) == self._cells.num_rows or self._label_odds(self._rows[-1]) > 1:
            return True
        sizes = (np.nan_to_num(np.abs(each)) for each in self._numbers.values())
        if any(each.max() > 3 * each[1:-MAX_SUMMARY_ROWS].max() for each in sizes):
            return True
        signed = (_as_floats(self._cells[n], self._decimal) for n, each in self._numbers.items() if (each < 0).any())
        return any(math.isclose(2 * each[-1], np.nansum(each), rel_tol=TOLERANCE) for each in signed)

    def _label_odds(self, row: int) -> float:
        """Weigh a row's texts: zero if all are those of other rows, and above 1 if one stands out."""
        at = self._rows.index(row)
        split = [(texts[at], texts[:at] + texts[at + 1 :]) for texts in self._texts]
        label, others = next((pair for pair in split if pair[0]), split[0])
        if _TOTAL_LABEL.fullmatch(label) and label not in others:
            return CERTAIN
        for place, (cell, others) in enumerate(split):
            if not cell:
                is_odd = 3 * others.count("") < len(others)
            elif place in self._numbers:
                is_odd = bool(np.isnan(self._numbers[place][at])) and cell not in numbers.NO_VALUE
            else:
                is_odd = cell not in others and 3 * len(set(others)) <= 2 * len(others)
            if is_odd:
                return ODD_LABEL
        known = [cell in others for place, (cell, others) in enumerate(split) if cell and place not in self._numbers]
        return 0 if known and all(known) else 1

    def match(self, row: int, body: slice) -> tuple[float, bool]:
        """Return the odds that the row sums up the body, and whether each of its numbers is a sum or an average."""
        label = self._label_odds(row)
        pairs = [(each[row], each[body][np.isfinite(each[body])]) for each in self._columns if np.isfinite(each[row])]
        found = [(_sum_odds(*pair), _average_odds(*pair)) for pair in pairs if len(pair[1])]
        misses = sum(not any(each) for each in found)
        # Columns with equal odds are likely to be multiples of each other, and count once.
        sums, averages = ({each[kind] for each in found} - {0} for kind in (0, 1))
        if sums:
            return label * math.prod(sums) / (1 + misses) ** 2, not misses
        if averages and not misses and label > 1:
            return label * math.prod(averages) / DOUBTFUL, True
        is_label_alone = label == CERTAIN and sum(bool(each[self._rows.index(row)]) for each in self._texts) == 1
        return CERTAIN if is_label_alone and len(self._texts) > 2 else 0, not misses

    def ends_near_a_sum(self) -> bool:
        """Whether the last row looks like a total that was rounded, or worked out before some rows changed."""
        if self._label_odds(self._rows[-1]) <= 1:
            return False
        towering = (each for each in self._columns if each[-1] > 3 * np.nan_to_num(np.abs(each[:-1])).max())
        return any(math.isclose(each[-1], np.nansum(each[:-1]), rel_tol=LOOSE_TOLERANCE) for each in towering)

    def has_subtotals(self) -> bool:
        needed = 1 if self._label_odds(self._rows[-1]) == CERTAIN else DOUBTFUL * len(self._columns)
        for column in self._columns:
            values = np.nan_to_num(column, posinf=0, neginf=0)
            ends_in_a_grand_total = math.isclose(2 * values[-1], values[:-1].sum(), rel_tol=TOLERANCE)
            if _subtotal_odds(values[:-1] if ends_in_a_grand_total else values) >= needed:
                return True
        return False


def _as_floats(column: Any, decimal: str) -> Floats:
    """Parse an Arrow column, with NaN for a cell that is no number."""
    if pa.types.is_floating(column.type):
        return np.asarray(column.to_numpy())
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return np.asarray(column.cast(pa.string()).cast(pa.float64()).to_numpy())
    texts = pc.dictionary_encode(column.cast(pa.large_string()).combine_chunks())
    values = np.array([numbers.value_of(text, decimal) for text in texts.dictionary.to_pylist()], float)
    return np.asarray(values[texts.indices.to_numpy()])


def _sum_odds(total: float, parts: Floats) -> float:
    """Return 0 unless `total` is the sum of the parts, and then about how many other values it could have had."""
    if not total or not np.isfinite(parts.sum()) or not math.isclose(total, parts.sum(), rel_tol=TOLERANCE):
        return 0
    sizes = np.abs(parts)
    resolution = 10.0 ** max(-300, math.ceil(math.log10(sizes.max())) - 12)
    common_divisor = np.gcd.reduce(np.rint(sizes / resolution).astype(np.int64)) * resolution
    step = max(common_divisor, 2 * abs(total - parts.sum()), resolution)
    # A copy of one huge value among small ones is near their sum too, so the largest does not count.
    return max(1.0, round(float((sizes.sum() - sizes.max()) / step)) * float(np.count_nonzero(parts)))


def _average_odds(average: float, parts: Floats) -> float:
    """Return 0 unless `average` is the mean of the parts to its last digit, and then the odds against an accident."""
    step = 10.0 ** -len(f"{average:.6f}".rstrip("0").partition(".")[2])
    return max(1.0, float(parts.std()) / step) if abs(average - parts.mean()) <= 0.51 * step else 0


def _subtotal_odds(values: Floats) -> float:
    """Return 0 unless all the values fall into two or more runs, each of which ends in the sum of its others."""
    odds, end = list[float](), len(values) - 1
    while end >= 0:
        if not (total := values[end]):
            end -= 1
            continue
        start, running = end, 0.0
        while start and abs(running) < abs(total) * (1 - 1e-9) and not _is_rounded(total, running, values[start - 1]):
            start -= 1
            running += values[start]
        odds.append(_sum_odds(total, values[start:end]))
        if not odds[-1]:
            return 0
        end = start - 1
    return math.prod(set(odds)) if len(odds) > 1 else 0


def _is_rounded(total: float, running: float, next_part: float) -> bool:
    """Whether the sum so far is the total but for rounding, and one more part would take it further away."""
    return math.isclose(total, running, rel_tol=TOLERANCE) and abs(total - running) < abs(total - running - next_part)
