"""The population stability index: how far a column's values have moved from those of the training data."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.checks.evidence import Listing
from mlbehave.data import columns
from mlbehave.data.columns import Floats, Positions
from mlbehave.data.groups import quantile_edges

BINS, MOST_CATEGORIES, LEAST_SHARE = 10, 50, 1e-4
Binned = tuple[list[str], Positions, Positions]


@dataclass(frozen=True)
class Drift:
    names: list[str]
    then: Floats
    now: Floats

    @property
    def parts(self) -> Floats:
        then, now = np.maximum(self.then, LEAST_SHARE), np.maximum(self.now, LEAST_SHARE)
        return np.asarray((now - then) * np.log(now / then))

    @property
    def psi(self) -> float:
        return float(self.parts.sum())

    def listing(self, column: str | None) -> Listing:
        worst = np.argsort(-self.parts, kind="stable")[:3]
        lines = [[self.names[n], words.percent(self.then[n]), words.percent(self.now[n])] for n in worst]
        return Listing("largest moves", ["where it is", "in training", "now"], lines, column=column)


def drift(training: pd.Series, current: pd.Series, show: Callable[[float], str]) -> Drift:
    """Both are numbers, which `show` puts in words, or both are text. Missing values have a bin of their own."""
    is_quantity = columns.is_number(training) and training.count()
    names, then, now = _by_size(training, current, show) if is_quantity else _by_value(training, current)
    shares = (
        np.bincount(np.where(columns.gaps(column), len(names), bins), minlength=len(names) + 1) / len(column)
        for column, bins in ((training, then), (current, now))
    )
    return Drift([*names, "missing"], *shares)


def _by_value(training: pd.Series, current: pd.Series) -> Binned:
    places, held = columns.ranks(training)
    sizes = np.bincount(places[places >= 0], minlength=len(held))
    frequent = np.argsort(-sizes, kind="stable")[:MOST_CATEGORIES]
    rare, new = len(frequent), len(frequent) + 1
    bins = np.full(len(held) + 1, rare)
    bins[frequent], bins[-1] = np.arange(rare), new
    # The values that training saw only once tell how often a new one is to be expected.
    then = np.where((bins[:-1] == rare) & (sizes == 1), new, bins[:-1])
    names = [*map(words.quoted, held[frequent]), "a rare value", "a new value"]
    return names, np.append(then, new)[places], bins[held.get_indexer(pd.Index(current))]


def _by_size(training: pd.Series, current: pd.Series, show: Callable[[float], str]) -> Binned:
    """Between deciles. A value that fills half a decile by itself has a bin, or it would hide all below it."""
    known = np.sort(training.dropna().to_numpy(float))
    few = np.unique(known)
    edges = few if len(few) <= BINS else np.unique(quantile_edges(known, BINS))
    ties = np.searchsorted(known, edges, "right") - np.searchsorted(known, edges)
    stands_alone = (len(few) <= BINS) | ((ties > 1) & (ties >= len(known) / BINS / 2))

    def bins(column: pd.Series) -> Positions:
        values = column.to_numpy(float)
        below = np.searchsorted(edges, values)
        return np.asarray(2 * below + (np.append(np.where(stands_alone, edges, np.nan), np.nan)[below] == values))

    names, above = [], ""
    for edge, alone in zip(map(show, edges), stands_alone, strict=True):
        names += [f"{above}{'below' if alone else 'at most'} {edge}", edge]
        above = f"above {edge}, "
    return [*names, above.removesuffix(", ")], bins(training), bins(current)
