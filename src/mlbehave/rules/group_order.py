"""The order in which `should rise with every ...` takes its groups."""

import re
from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.checks.measurement import Measurement
from mlbehave.data import columns, dates
from mlbehave.data.columns import Positions
from mlbehave.data.conditions import meets
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Condition, GroupKey, Subject, Value
from mlbehave.measuring.request import Request
from mlbehave.project.readings import read
from mlbehave.project.setup import Setup

_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)?")
#: Numbers that people order in two ways: "0,5", "t-3", "v1.10", and the years "99" and "00" in one list.
_AMBIGUOUS = re.compile(r"\d,\d|[^\W\d]-\d|[^\W\d]\d+\.\d|\A(?=.*(?<!\d)9\d(?!\d))(?=.*(?<!\d)0\d(?!\d))")


def groups_in_order(request: Request, found: Measurement, key: GroupKey, listed: Sequence[Value]) -> Positions:
    """The judged groups from first to last, without that of the rows with no value. `listed` is the step's order."""
    setup, grouping = request.setup, found.grouping
    assert grouping is not None
    groups = found.groups[found.groups < grouping.count - grouping.has_missing]
    if key.splits or key.period or key.quantile:
        if listed:
            raise CannotJudge("Bands, periods and quantiles have an order of their own. Leave out `in the order`.")
        return groups
    title, column = _values(setup, key.subject)
    rows = np.zeros(grouping.count, np.intp)
    rows[grouping.of_row] = np.searchsorted(setup.rows.positions, request.rows.positions)
    values = column.iloc[rows[groups]]
    if listed:
        return groups[_as_listed(setup, title, column, values, listed)]
    if not columns.is_text(column):
        return groups
    if column.cat.ordered:
        if not grouping.least:
            _check_no_level_is_skipped(setup, title, column)
        return groups[np.argsort(values.cat.codes.to_numpy())]
    if dates.holds_dates(column):
        return groups[dates.as_dates(values, setup.table.day_first).argsort().to_numpy()]
    return groups[_as_numbered(title, values)]


def _values(setup: Setup, subject: Subject) -> tuple[str, pd.Series]:
    """What messages call the grouping, and each row's value."""
    if subject.kind == "column":
        name = setup.column(str(subject.name))
        return words.quoted(setup.title(name)), setup.values(name)
    reading = read(setup, subject, setup.rows)
    return "the prediction", reading.show(reading.first).rename(sensitive.OUTPUT)


def _as_listed(setup: Setup, title: str, column: pd.Series, values: pd.Series, listed: Sequence[Value]) -> Positions:
    ranks = np.full(len(values), -1)
    for rank, value in enumerate(listed):
        condition = setup.without_label_names(str(column.name), Condition("is", (value,)))
        if not meets(column, condition, setup.table.day_first).any():
            raise CannotJudge(f"There is no row where {title} is {words.quoted(value)}. Take it out of the order.")
        fits = meets(values, condition, setup.table.day_first)
        if (ranks[fits] >= 0).any():
            raise CannotJudge(f"The order names {words.quoted(value)} twice.")
        ranks[fits] = rank
    if (ranks < 0).any():
        raise CannotJudge(
            f"The order leaves out {sensitive.listed(values[ranks < 0], column.name)}. "
            f"Name every value of {title}, or add a filter."
        )
    return np.argsort(ranks)


def _check_no_level_is_skipped(setup: Setup, title: str, column: pd.Series) -> None:
    """A filter on the column itself asks for that."""
    if any(each.column and setup.column(each.column) == column.name for each in setup.filters):
        return
    codes = column.cat.codes.to_numpy()
    held = np.unique(codes[codes >= 0])
    if len(held) and len(skipped := np.setdiff1d(np.arange(held[0], held[-1]), held)):
        raise CannotJudge(
            f"There is no row where {title} is {words.listed(column.cat.categories[skipped], 'or')}, so the order "
            f"cannot be checked there. "
            f"To pass over that, add `{_in_the_order(column.cat.categories[held], column.name)}`."
        )


def _as_numbered(title: str, values: pd.Series) -> Positions:
    """Texts have an order if they differ only in a number, as "band 2" and "band 10" do, or are the grades A, B, C."""
    texts = [str(each) for each in values]
    if "".join(sorted(map(str.lower, texts))) == ascii_lowercase[: len(texts)]:
        return np.argsort([text.lower() for text in texts])
    numbers = [tuple(map(float, _NUMBER.findall(text))) for text in texts]
    is_one_pattern = len({_NUMBER.sub("0", text) for text in texts}) == 1 and len(set(numbers)) == len(texts)
    is_one_pattern &= not _AMBIGUOUS.search(" ".join(texts))
    order = np.array(sorted(range(len(texts)), key=numbers.__getitem__), np.intp)
    # Several numbers must agree on the order, as in "18-25", unless a year comes first, as in "2024-Q1".
    if is_one_pattern and (_all_rise([numbers[n] for n in order]) or all(re.match(r"\d{4}\D", each) for each in texts)):
        return order
    raise CannotJudge(
        f"The values of {title} are texts with no order of their own. Give them from first to last, by adding "
        f"`{_in_the_order(texts, values.name)}` after it with the values in their right places."
    )


def _all_rise(numbers: list[tuple[float, ...]]) -> bool:
    return bool((np.diff(numbers, axis=0) >= 0).all())


def _in_the_order(values: Sequence[object] | pd.Index, source: object) -> str:
    return f"in the order {sensitive.listed(values, source)}"
