"""Which rows the steps say are related, and which other columns look like ids that repeat."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from mlbehave.assertions.related import Relatedness
from mlbehave.data import columns, dates
from mlbehave.data.columns import Positions
from mlbehave.data.table import Table
from mlbehave.errors import CannotJudge
from mlbehave.project.setup import Setup

_ENTITY = (
    "customer|cust|client|user|patient|subject|participant|person|account|household|member|employee|student|"
    "applicant|borrower|driver|device|session|visitor|speaker|author|player|policyholder|doctor|physician|owner"
)
# These are searched for in a column's name, written as words in small letters.
_NAMES_AN_ENTITY = re.compile(rf"\b({_ENTITY}) ?(id|uuid|guid|key|ref|number|no|nr|num|code|name)?$")
_NAMES_AN_ID = re.compile(r"\b(id|uuid|guid|key|ref|identifier|email)\b|^(full )?name$")
_NAMES_A_CATEGORY = re.compile(
    r"\b(region|state|province|county|country|city|zip|postcode|category|type|class|segment|language|"
    r"occupation|age|year|month|week|day|hour)s?\b"
)
# The least number of values for a column that is named for a person or the like, as an id, or as neither.
LEAST_OF_AN_ENTITY, LEAST_OF_AN_ID, LEAST_CODES = 5, 20, 30
LARGEST_SHARE = 0.2


def relatedness(setup: Setup, positions: Positions) -> Relatedness:
    said = {setup.column(typed): are_related for typed, are_related in setup.related}
    related = [name for name, are_related in said.items() if are_related]
    groups = _joined(columns.ranks(columns.at(setup.table.column(name), positions))[0] for name in related)
    passed_over = {*said, *setup.answer_columns, setup.weight and setup.column(setup.weight)}
    inputs = {setup.table.find(name) for name in (setup.model.inputs if setup.model else None) or ()}
    ids = {}
    for name in (each for each in setup.table.names if each not in passed_over):
        least = _least_values_by_name(_as_words(name))
        # An input or a column of a table too large to hold is not read on the mere chance that it is an id.
        if least or not (name in inputs or setup.table.is_large or _NAMES_A_CATEGORY.search(_as_words(name))):
            places = setup.project.once(("id", setup.table, name), partial(_as_an_id, setup.table, name, least))
            if places is not None:
                ids[setup.title(name)] = places[positions], not least and columns.is_number(setup.table.column(name))
    return Relatedness(groups, tuple(map(setup.title, related)), ids)


def _joined(groupings: Iterable[Positions]) -> Positions | None:
    """Rows are in one group if a chain of shared values links them. A row with no value is linked to none."""
    groups = None
    for places in groupings:
        own = np.where(places < 0, places.max() + np.cumsum(places < 0), places)
        groups = own if groups is None else _linked(groups, own)
    return groups


def _linked(first: Positions, second: Positions) -> Positions:
    from scipy.sparse import coo_array, csgraph

    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, first.max() + 1 + second)), (size, size))
    return np.asarray(csgraph.connected_components(links, directed=False)[1][first], np.intp)


def _as_words(name: str) -> str:
    """The same for "customerID" and "customer_id"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()


def _least_values_by_name(name: str) -> int | None:
    """How many values make the column an id, if its name suggests one. "years as customer" suggests none."""
    if _NAMES_A_CATEGORY.search(name) or re.search(r"\b(per|of|is|as)\b", name):
        return None
    return (
        LEAST_OF_AN_ENTITY if _NAMES_AN_ENTITY.search(name) else LEAST_OF_AN_ID if _NAMES_AN_ID.search(name) else None
    )


def _as_an_id(table: Table, name: str, least: int | None) -> Positions | None:
    """Each row's place among the values, if those repeat and are many enough."""
    with suppress(CannotJudge):  # A column that no step uses must not stop one.
        column = table.column(name)
        if _could_be_an_id(column) and column.notna().any():
            places, held = columns.ranks(column)
            sizes = np.bincount(places[places >= 0], minlength=1)
            is_an_id = len(held) >= least if least else _look_like_ids(column, held, sizes)
            if is_an_id and sizes.max() > 1:
                return places
    return None


def _look_like_ids(column: pd.Series, held: pd.Index, sizes: Positions) -> bool:
    """Whether nearly every row has one of very many values, none of them common, and the typical row shares its own."""
    are_codes = (
        columns.is_number(column) or np.mean([bool(re.search(r"[\d@]", str(each))) for each in held[:100]]) > 0.9
    )
    # Words are as often categories as names, so it takes twice as many of them.
    least = max(LEAST_CODES, len(column) ** 0.5 / 2) * (1 if are_codes else 2)
    are_many = len(held) >= least and sizes.max() <= LARGEST_SHARE * len(column)
    return bool(are_many and sizes.sum() >= 0.9 * len(column) and sizes[sizes > 1].sum() > len(column) * 0.7)


def _could_be_an_id(column: pd.Series) -> bool:
    if columns.is_text(column):
        return not dates.holds_dates(column)
    return columns.is_number(column) and not (column.head(1000).dropna() % 1).any()
