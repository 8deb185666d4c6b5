"""From the typed cells of a text file or a step's table to a column of numbers, flags or text."""

from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlbehave import sensitive, words
from mlbehave.data import columns, numbers
from mlbehave.data.columns import Form
from mlbehave.data.numbers import LIKELY_MISSING, MaybeMissing
from mlbehave.settings import DataSettings

MOST_SPELLINGS_OF_FLAGS = 100


@dataclass(frozen=True)
class Spelling:
    """`missing` is None where nobody has said which texts mean no value."""

    missing: tuple[str, ...] | None
    decimal: str | None
    missing_among_numbers: tuple[str, ...] = numbers.NO_VALUE

    @classmethod
    def of(cls, settings: DataSettings, decimal: str | None) -> "Spelling":
        """`missing = []` says that no word means no value, among numbers either."""
        among_numbers = numbers.NOT_A_NUMBER if settings.missing == () else numbers.NO_VALUE
        return cls(settings.missing, settings.decimal or decimal, among_numbers)


def typed(name: str, cells: Any, spelling: Spelling, form: Form | None) -> pd.Series:
    """`cells` is an Arrow array of text, which may be a dictionary."""
    wants_numbers = form in ("number", "code")
    if (
        form != "text"
        and spelling.decimal == "."
        and (plain := _plain_numbers(cells, spelling, wants_numbers)) is not None
    ):
        return plain
    column = _as_written(name, cells, spelling)
    if form == "text":
        return _category_texts(_without_doubt(column, spelling))
    if (flags := _flags(column, spelling)) is not None:
        return numbers.in_form(flags, form)
    if wants_numbers:
        return numbers.as_numbers(column, spelling.decimal, spelling.missing_among_numbers)
    if any(map(numbers.is_a_word, column.cat.categories[:3])):  # Spares a look at many thousands of names.
        return _without_doubt(column, spelling)
    texts = numbers.bare(numbers.texts_of(column), spelling.missing_among_numbers)
    if len(texts) == 0 or (texts.null_count < len(texts) and not numbers.has_codes(texts)):
        parsed = numbers.parse(texts, name, spelling.decimal)
        if parsed is not None:
            return numbers.spread(parsed, column)
    return _without_doubt(column, spelling)


def _plain_numbers(cells: Any, spelling: Spelling, codes_are_numbers: bool) -> pd.Series | None:
    """The quick way for a column that a program wrote."""

    def with_gaps(texts: Any) -> Any:
        gaps = reduce(pc.or_, (pc.equal(texts, each) for each in ("", *(spelling.missing or ()))))
        return pc.if_else(gaps, None, texts) if pc.any(gaps).as_py() else texts

    if pa.types.is_dictionary(cells.type):
        return None
    with suppress(pa.ArrowInvalid):
        pc.cast(with_gaps(cells[:50]), pa.float64())
        cells = with_gaps(cells)
        values = numbers.cast(cells)
        odd = pc.unique(cells.filter(pc.or_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 15))))
        pc.cast(odd, pa.float64())  # As a whole number, 0x1F has passed.
        if codes_are_numbers or not numbers.has_codes(odd):
            return pd.Series(values.to_numpy(zero_copy_only=False), copy=False)
    return None


def _as_written(name: str, cells: Any, spelling: Spelling) -> pd.Series:
    column: pd.Series = (cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()).to_pandas()
    texts, no_value = column.cat.categories, ["", *(spelling.missing or ())]
    gaps = texts[texts.isin(no_value) | texts.str.strip().isin(no_value)]
    column = column.cat.remove_categories(gaps) if len(gaps) else column
    return columns.with_source(column.rename(name), {"missing": spelling.missing})


def _flags(column: pd.Series, spelling: Spelling) -> pd.Series | None:
    if len(column.cat.categories) > MOST_SPELLINGS_OF_FLAGS:
        return None
    texts = column.cat.categories.str.strip()
    flags = texts.str.lower()
    is_flag = flags.isin(["true", "false"])
    if not is_flag.any() or not (is_flag | texts.isin(spelling.missing_among_numbers)).all():
        return None
    return numbers.spread(pa.array(flags == "true", mask=~is_flag), column)


def _category_texts(column: pd.Series) -> pd.Series:
    """As written, but for the .0 that a blank cell gives to a column of whole numbers."""
    texts = column.cat.categories
    if not column.hasnans or not len(texts) or not texts.str.fullmatch(r"-?\d+[.,]0+").all():
        return column
    return columns.text_column(column.cat.codes.to_numpy(), texts.str.replace(r"[.,]0+$", "", regex=True), column)


def _without_doubt(column: pd.Series, spelling: Spelling) -> pd.Series:
    doubtful = sorted(column.cat.categories[column.cat.categories.isin(numbers.NO_VALUE)])
    if doubtful and spelling.missing is None:
        problem = (
            f"The column {words.quoted(column.name)} holds {sensitive.listed(doubtful, column.name)}, "
            "which could be a category or mean no value."
        )
        raise MaybeMissing(problem, column, doubtful, "For a category, write missing = [].")
    return column


def possible_missing_words(cells: Any, spelling: Spelling) -> list[str]:
    """A column's words that the settings leave open: "?" and the like among numbers, or NA and the like among texts."""
    texts = pc.unique(cells.cast(pa.large_string()))
    bare = numbers.bare(texts, [*spelling.missing_among_numbers, *(spelling.missing or ())])
    odd = texts.filter(pc.invert(numbers.fits(bare, spelling.decimal or ".")))
    if len(odd) < len(texts) - bare.null_count and all(LIKELY_MISSING.fullmatch(word.as_py()) for word in odd):
        return list(odd.to_pylist())
    usual = pa.array(numbers.NO_VALUE if spelling.missing is None else (), texts.type)
    return list(texts.filter(pc.is_in(texts, usual)).to_pylist())
