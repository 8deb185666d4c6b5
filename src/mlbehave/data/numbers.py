"""Numbers written as text, and the words that may stand for a missing value among them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlbehave import sensitive, words
from mlbehave.data import columns
from mlbehave.errors import CannotJudge

#: A column with more different words than this holds no numbers with gaps.
MOST_WORDS = 20
#: What people and spreadsheets write among numbers for no value. It is only ever offered, never assumed.
LIKELY_MISSING = re.compile(r"[-–—?.*\s]*|#.*[!?]|unknown|missing|none|null|n\.?/?a\.?", re.IGNORECASE)


class MaybeMissing(CannotJudge):
    """Its advice is the whole `missing` setting: the words that are set already, and then those in doubt."""

    def __init__(self, problem: str, column: pd.Series, doubtful: Sequence[str], otherwise: str) -> None:
        self._problem, self._column, self._doubtful, self._otherwise = problem, column, doubtful, otherwise
        known = column.attrs.get("missing", ())
        listed = ", ".join(sensitive.quoted(each, sensitive.ANY_COLUMN) for each in dict.fromkeys([*known, *doubtful]))
        super().__init__(f"{problem} For no value, write missing = [{listed}] in this data's settings. {otherwise}")

    def with_words(self, others: Iterable[str]) -> "MaybeMissing":
        """The same error, with the doubtful words of other columns too."""
        if not (more := [word for word in dict.fromkeys(others) if word not in self._doubtful]):
            return self
        problem = f"{self._problem} Other columns hold {sensitive.listed(more, sensitive.ANY_COLUMN)}."
        return MaybeMissing(problem, self._column, [*self._doubtful, *more], self._otherwise)


NOT_A_NUMBER = "NaN", "nan", "NAN"
NO_VALUE = ("NA", "N/A", "n/a", *NOT_A_NUMBER, "NULL", "null", "Null", "None", "#N/A", "<NA>")
_GROUP_MARKS = " \u00a0\u202f'’"
_CURRENCY = "[$€£¥₹]"
_OTHER_MARK = {".": ",", ",": "."}


def style(decimal: str) -> str:
    point, group = re.escape(decimal), f"[{_OTHER_MARK[decimal]}{_GROUP_MARKS}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    return rf"^[-+]?({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?$|^[-+]?(?i:inf|infinity)$"


_STYLES = {mark: re.compile(style(mark)) for mark in ".,"}


def fits(texts: Any, decimal: str) -> Any:
    return pc.match_substring_regex(texts, style(decimal))


def value_of(text: str, decimal: str = ".") -> float | None:
    """One cell as a number in either style, or None. `decimal` settles what both can read."""
    text = re.sub(r"^\((.*)\)$", r"-\1", re.sub(rf"\s?{_CURRENCY}\s?", "", text.strip().replace("−", "-")))
    for mark in decimal, _OTHER_MARK[decimal]:
        if _STYLES[mark].match(text):
            return float(re.sub(f"[{_OTHER_MARK[mark]}{_GROUP_MARKS}]", "", text).replace(",", "."))
    return None


def is_a_word(text: str) -> bool:
    """Whether it is no number in any style."""
    return (
        text.strip() not in NO_VALUE
        and re.search(r"(?i)inf", text) is None
        and bool(re.search(r"[a-df-zA-DF-Z]", text))
    )


def is_every(flags: Any) -> bool:
    return bool(pc.all(flags, min_count=0).as_py())


def bare(texts: Any, missing: Sequence[str] = NOT_A_NUMBER) -> Any:
    """Without spaces at the ends or a currency sign that all share, and with null for what means no value."""
    texts = pc.replace_substring(pc.utf8_trim_whitespace(texts), "−", "-")
    signs = pc.unique(pc.struct_field(pc.extract_regex(texts, f"(?P<sign>{_CURRENCY})"), "sign")).drop_null()
    if len(signs) == 1:
        texts = pc.replace_substring_regex(texts, f"[ \u00a0]?{_CURRENCY}[ \u00a0]?", "", max_replacements=1)
    if pc.any(pc.starts_with(texts, "(")).as_py():  # An accountant's minus.
        texts = pc.replace_substring_regex(texts, r"^\((.*)\)$", r"-\1")
    return pc.if_else(pc.is_in(texts, pa.array(["", *missing], texts.type)), None, texts)


def has_codes(texts: Any) -> bool:
    """Whether reading them as numbers would lose something: a leading zero, or digits that a float cannot hold."""
    return bool(pc.any(pc.match_substring_regex(texts, r"^(0\d|[-+]?\d{16,}$)")).as_py())


def cast(texts: Any) -> Any:
    """Plainly written numbers, as whole numbers where they all are."""
    with suppress(pa.ArrowInvalid):
        pc.cast(texts[:50], pa.int64())  # A refusal is slow on a long column.
        return pc.cast(texts, pa.int64())
    return pc.cast(texts, pa.float64())


def parse(texts: Any, name: object, decimal: str | None) -> Any:
    """`bare` texts as numbers, or None if one is no number. `decimal` settles what both styles can read."""
    styles = [mark for mark in ".," if is_every(fits(texts, mark))]
    if not styles:
        return None
    doubtful = texts.filter(pc.match_substring_regex(texts, "[.,]")) if len(styles) == 2 else []
    if len(doubtful) and decimal is None:
        raise CannotJudge(
            f"In the column {words.quoted(name)}, {sensitive.marked(words.plain(doubtful[0].as_py()), name)} "
            "could hold a decimal mark "
            'or a thousands mark. Add decimal = "." or decimal = "," to this data\'s settings.'
        )
    mark = decimal if decimal in styles else styles[0]
    digits = pc.replace_substring_regex(texts, rf"^\+|[{_OTHER_MARK[mark]}{_GROUP_MARKS}]", "")
    return cast(pc.replace_substring(digits, ",", "."))


def spread(per_category: Any, column: pd.Series) -> pd.Series:
    codes = column.cat.codes.to_numpy()
    values = per_category.take(pa.array(codes, mask=codes < 0)).to_numpy(zero_copy_only=False)
    return pd.Series(values, column.index, name=column.name)


def texts_of(column: pd.Series) -> Any:
    return pa.array(column.cat.categories.astype(str), pa.large_string())


def as_numbers(column: pd.Series, decimal: str | None = ".", missing: Sequence[str] = NOT_A_NUMBER) -> pd.Series:
    if columns.is_number(column):
        return column
    if columns.is_flag(column):
        return column.astype(float)
    if not columns.is_text(column):
        raise CannotJudge(
            f"The column {words.quoted(column.name)} should hold numbers, but it holds {kind_of(column)}."
        )
    column = columns.with_source(column.cat.remove_unused_categories(), column.attrs)
    parsed = parse(bare(texts_of(column), missing), column.name, decimal)
    if parsed is None:
        rows = _are_words(column, decimal or ".", missing)
        found = column[rows].unique().tolist()
        problem = f"The column {words.quoted(column.name)} should hold numbers, but {_first_of(column, rows)}."
        if str(found[0]).endswith("%"):
            raise CannotJudge(f"{problem} Write it without the %, in the model's own unit: 0.1 or 10.")
        if len(found) > MOST_WORDS or sum(any(map(str.isdigit, str(word))) for word in found) > 1:
            raise CannotJudge(f"{problem} Write it and the others like it as plain numbers.")
        raise MaybeMissing(problem, column, found, "Otherwise write it as a plain number.")
    return spread(parsed, column)


def _are_words(column: pd.Series, decimal: str, missing: Sequence[str] = NOT_A_NUMBER) -> columns.Mask:
    is_number = fits(bare(texts_of(column), missing), decimal).fill_null(True).to_numpy(zero_copy_only=False)
    return columns.by_category(column, ~is_number, False)


def _first_of(column: pd.Series, rows: columns.Mask) -> str:
    row = int(rows.argmax())
    return f"row {column.index[row] + 1:,} holds {sensitive.quoted(column.iloc[row], column.name)}"


def first_word(column: pd.Series) -> str:
    return _first_of(column, _are_words(column, "."))


def are_numbers(column: pd.Series) -> bool:
    return not columns.is_text(column) or not _are_words(column, ".").any()


def is_mostly_numbers(column: pd.Series) -> bool:
    """Text only because of a few words."""
    return columns.is_text(column) and 0 < int(_are_words(column, ".").sum()) <= column.count() / 2


def as_texts(column: pd.Series) -> pd.Series:
    """Categories as text. A whole number that a blank cell has turned into 3.0 is 3 again."""
    if columns.is_text(column) and pd.api.types.is_string_dtype(column.cat.categories):
        return column
    codes, values = pd.factorize(column)
    texts = [str(int(v)) if isinstance(v, float | np.floating) and float(v).is_integer() else str(v) for v in values]
    return columns.text_column(codes, texts, column)


def in_form(column: pd.Series, form: columns.Form | None) -> pd.Series:
    if form == "text":
        return as_texts(column)
    return as_numbers(column) if form == "number" or (form == "code" and columns.is_text(column)) else column


def kind_of(column: pd.Series) -> str:
    kinds = (columns.is_text, "text"), (columns.is_flag, "true or false"), (columns.is_date, "dates")
    return "numbers" if columns.is_number(column) else next((n for test, n in kinds if test(column)), "other things")
