"""Whether a table holds what another says that it should, cell by cell."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.assertions.evidence import Evidence, Listing
from mlbehave.checks.judging import allowance
from mlbehave.data import dates
from mlbehave.data.feature_names import FeatureNames
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Amount
from mlbehave.grammar.tokens import number_of

DIGITS_KEPT = 12


def as_recorded(table: pd.DataFrame) -> dict[str, list[Any]]:
    def cell(value: Any) -> Any:
        if _is_gap(value):
            return None
        if isinstance(value, float) and np.isfinite(value):
            return kept(value)
        return value if isinstance(value, bool | int | str) else str(value)

    return {str(name): list(map(cell, column.tolist())) for name, column in table.items()}


def compare_tables(
    table: pd.DataFrame,
    wanted: Mapping[str, Sequence[Any]],
    amount: Amount | None,
    is_whole: bool,
    titles: FeatureNames,
) -> Evidence:
    """Rows go by their order. Unless `is_whole`, `wanted` may leave columns out."""
    count, wanted_count = len(table), len(next(iter(wanted.values()), ()))
    if is_whole and list(table.columns) != list(wanted):
        now, then = titles.listed(table.columns), titles.listed(wanted)
        return Evidence(False, f"Its columns are {now}, and were {then}.")
    partners = {name: _partner(name, list(table.columns), len(wanted), titles) for name in wanted}
    if count != wanted_count:
        return Evidence(
            False, f"It has {words.count(count, 'row')}, and should have {wanted_count:,}.", rows_counted=count
        )
    wrong = sorted(
        (row + 1, titles.plain(name), words.quoted(expected), words.quoted(value))
        for name, cells in wanted.items()
        for row, (value, expected) in enumerate(zip(table[partners[name]].tolist(), cells, strict=True))
        if not _fits(value, expected, amount)
    )
    broken, rows = len({each[0] for each in wrong}), words.count(count, "row")
    summary = f"It is as it should be in {rows} of {titles.listed(partners.values())}."
    evidence = Evidence(
        not wrong, f"It differs in {broken:,} of {rows}." if wrong else summary, {"rows_broken": broken}, count
    )
    if wrong:
        lines = [[f"{row:,}", *rest] for row, *rest in wrong]
        evidence.listings = [Listing.of("cells", ["row", "column", "should be", "is"], lines)]
    if unchecked := [name for name in table.columns if name not in partners.values()]:
        evidence.notes = [f"Not compared: {titles.listed(unchecked)}."]
    return evidence


def _partner(name: str, known: list[str], wanted: int, titles: FeatureNames) -> str:
    """A single column needs no name."""
    source = sensitive.ANY_COLUMN if titles.hold_values else None
    found = known[0] if len(known) == wanted == 1 else names.Index(known, source).spelling(name)
    if found is None:
        raise names.unknown("The result has no column", name, known, source=source)
    return str(found)


def _is_gap(value: Any) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def _fits(value: Any, expected: Any, amount: Amount | None) -> bool:
    if expected is None or _is_gap(value):
        return expected in (None, "") and (_is_gap(value) or value == "")
    with suppress(CannotJudge, ValueError, TypeError, ArithmeticError):
        if isinstance(value, bool | np.bool_):
            return names.truth(expected) == value
        if isinstance(value, Real | Decimal):
            return _is_near(value, _number(expected), amount)
        if isinstance(value, timedelta):
            return bool(pd.Timedelta(expected) == value) and not isinstance(names.identity(expected), int | float)
        if isinstance(value, date):
            like = pd.Series([pd.Timestamp(value)])
            return bool(dates.date_of(expected, like) == like[0])
    return isinstance(expected, str) and str(value) == expected


def _number(cell: Any) -> float:
    text = str(cell).strip()
    return float(text) if "inf" in text.lower() else number_of(text.removesuffix("%"), hundredths=text.endswith("%"))


def _is_near(value: Any, expected: float, amount: Amount | None) -> bool:
    if value == expected or not np.isfinite(expected):
        return bool(value == expected)
    allowed = allowance(amount, expected)
    if isinstance(value, int):
        return bool(abs(value - expected) <= allowed)
    return bool(abs(float(value) - expected) <= allowed or agree(float(value), expected, amount))


def agree(now: Any, then: Any, amount: Amount | None) -> Any:
    """To seven digits, since machines add up in different orders. With an `amount`, or for whole numbers, to all."""
    is_exact = (amount is not None) | ((now % 1 == 0) & (then % 1 == 0))
    return np.abs(now - then) <= np.where(is_exact, 10.0 ** (1 - DIGITS_KEPT), 5e-7) * np.abs(then) + 1e-12


def kept(value: float) -> float:
    return value if value.is_integer() else float(f"{value:.{DIGITS_KEPT}g}")
