"""A made-up row in words: the real row that it is like, and the cells in which it differs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.data.columns import Mask
from mlbehave.project.setup import Setup
from mlbehave.search.space import MadeUpRows

ALL_DIGITS, DIGITS_OF_A_FLOAT = 12, 17


def in_words(setup: Setup, row: MadeUpRows) -> str:
    """Return words such as `row 1,078, but with "debt ratio" set to 0.52` for one row."""
    edits = [f"{title} set to {value}" for title, value in _cells(setup, row, row.differs[0], ALL_DIGITS)]
    but = f", but with {words.listed(edits, show=str)}" if edits else " of the data"
    return f"row {row.like[0] + 1:,}{but}"


def listed_cells(setup: Setup, row: MadeUpRows, chosen: Mask, digits: int = ALL_DIGITS) -> str:
    """Return words such as `"debt" 6 and "region" "north"` for some cells of one row."""
    return words.listed(_cells(setup, row, chosen, digits), show=" ".join)


def _cells(setup: Setup, row: MadeUpRows, chosen: Mask, digits: int) -> Iterator[tuple[str, str]]:
    """Yield the title and the value of some cells of one row. The value is marked, so that the card can withhold it."""
    for place in np.flatnonzero(chosen):
        domain = row.space.domains[place]
        value = domain.decoded(row.values[:1, place]).iloc[0]
        value = float(str(value)) if isinstance(value, np.float32) else value  # Its shortest digits.
        shown = "missing" if pd.isna(value) else _number(value, digits) if domain.is_quantity else words.quoted(value)
        yield words.quoted(setup.title(domain.name)), sensitive.marked(shown, domain.name)


def _number(value: float, digits: int) -> str:
    """A number just beside a border takes every digit, or it would read as the border itself."""
    is_at_a_border = digits == ALL_DIGITS and float(f"{value:.{digits}g}") == float(f"{value:.6g}") != value
    return words.plain(value, DIGITS_OF_A_FLOAT if is_at_a_border else digits)
