"""A language model's prompt, with slots such as `{review}` for a row's cells."""

import re
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data import columns, dates
from mlbehave.errors import CannotJudge

#: Braces around a quote, a colon, a comma or a bar are an example of the reply, and no slot.
_MARK = re.compile(r'(\{\{|\}\}|\{(?=[^{}]*\w)[^{}":,|\n]+\})')
#: Fewer digits than a float has, so that 100 plus 10% reads 110 and not 110.00000000000001.
_DIGITS = 15


class Prompt:
    """A text with slots. A pair of doubled braces stands for single ones, and any other braces stay as they are."""

    def __init__(self, text: str) -> None:
        first, *rest = _MARK.split(text)
        #: The name in each slot, and the texts before, between and after the slots.
        self.slots: list[str] = []
        self._texts, open_pairs = [first], 0
        for mark, after in zip(rest[::2], rest[1::2], strict=True):
            if mark == "{{" or (mark == "}}" and open_pairs):
                open_pairs += 1 if mark == "{{" else -1
                self._texts[-1] += mark[0] + after
            elif mark == "}}":  # The end of two nested JSON objects.
                self._texts[-1] += mark + after
            else:
                self.slots.append(mark[1:-1].strip())
                self._texts.append(after)

    def filled(self, rows: pd.DataFrame) -> list[str]:
        """Return the text for each row. A cell is only ever copied, so braces in it mean nothing."""
        parts = [[self._texts[0]] * len(rows)]
        for name, after in zip(self.slots, self._texts[1:], strict=True):
            # A malformed request may lack a column.
            parts += [_as_texts(rows[name]) if name in rows else [""] * len(rows), [after] * len(rows)]
        return list(map("".join, zip(*parts, strict=True)))


def _as_texts(column: pd.Series) -> list[str]:
    """Write a column's cells as a person would. A missing value is the empty text."""
    column = dates.in_iso(column) if columns.is_date(column) else column
    cells = column.to_numpy(None if column.dtype.kind == "f" else object)
    if any(isinstance(cell, np.ndarray) and cell.ndim > 1 for cell in cells[:1]):
        raise CannotJudge(f"Its `prompt` can hold only text, but {words.quoted(column.name)} holds images.")
    return ["" if absent else as_text(cell) for cell, absent in zip(cells, columns.is_missing(column), strict=True)]


def as_text(value: Any) -> str:
    """Write a value with no exponent, and 3.0 as 3."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        digits = None if value.is_integer() else _DIGITS
        return np.format_float_positional(value + 0, digits, fractional=False, trim="-")
    return str(value)
