"""The queries within which rows are ranked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mlbehave import words
from mlbehave.data import columns
from mlbehave.data.columns import Positions
from mlbehave.data.groups import by_value
from mlbehave.errors import CannotJudge

if TYPE_CHECKING:
    from mlbehave.project.setup import Setup


@dataclass(frozen=True)
class Ranking:
    """Rows with the same value in `column` compete for rank: those that the first so many filters leave."""

    column: str
    filters_before: int = 0


def query_column(setup: Setup) -> str:
    if setup.ranking is None:
        raise CannotJudge(
            'This needs to know which rows compete. Add `Given rows are ranked within each "COLUMN"` above. '
            "For the top of all the rows, write `the precision in the top 10 rows`."
        )
    return setup.column(setup.ranking.column)


def queries_of(setup: Setup, positions: Positions) -> Positions:
    """Return the number of each row's query. The numbers follow the sorted values of the whole table."""
    column = setup.table.column(name := query_column(setup))
    queries: Positions = setup.project.cached(("queries", setup.table, name), lambda: by_value(name, column).of_row)
    if missing := columns.describe_missing(columns.at(column, positions)):
        raise CannotJudge(
            f"Rows are ranked within each {words.quoted(name)}, which is missing in {missing}. "
            f"Add `Given only rows where {words.quoted(name)} is not missing` above the step that ranks them."
        )
    return queries[columns.as_slice(positions)]


def sample_of_queries(setup: Setup, positions: Positions, size: int, counts_queries: bool = False) -> Positions:
    """Draw whole queries until they hold `size` rows, or with `counts_queries` until there are so many of them."""
    sizes = np.bincount(queries := queries_of(setup, positions))
    order = np.argsort(np.random.default_rng([setup.project.settings.seed, 1]).random(len(sizes)))
    counts = (np.minimum(sizes, 1) if counts_queries else sizes)[order]
    is_drawn = np.zeros(len(sizes), bool)
    is_drawn[order] = np.cumsum(counts) - counts < size
    return positions.compress(is_drawn[queries])
