"""A metric's value in each group, and how sure it is."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.assertions.confidence import Bootstrap
from mlbehave.assertions.related import Relatedness, check_independent
from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.data.groups import Grouping
from mlbehave.errors import CannotJudge
from mlbehave.metrics.base import NO_WEIGHT, Array, Cases, Metric
from mlbehave.metrics.numbers import ROWS

LEAST_ROWS_FOR_CONFIDENCE = 10
#: True answers and guesses for some of the rows.
Guesses = Callable[[Array | slice], Cases]


@dataclass(frozen=True)
class Measurement:
    """Arrays of values have a place for each of `groups`. Without a grouping there is one, of all counted rows."""

    metric: Metric
    cases: Cases
    weights: Floats
    counted: Mask
    grouping: Grouping | None
    groups: Positions
    #: A seeded draw for each row, made when a bound first asks for it.
    lots: Callable[[], Floats]
    seed: int
    #: Which rows are related, found when a bound first asks for it.
    related: Callable[[], Relatedness] = Relatedness

    @cached_property
    def members(self) -> list[Positions | slice]:
        if self.grouping is None:
            return [slice(None) if self.counted.all() else np.flatnonzero(self.counted)]
        rows = np.flatnonzero(self.counted)
        of_row = self.grouping.of_row[rows]
        rows = rows[np.argsort(of_row.astype(np.min_scalar_type(self.grouping.count)), kind="stable")]
        ends = np.r_[0, np.bincount(of_row, minlength=self.grouping.count).cumsum()]
        return [rows[ends[group] : ends[group + 1]] for group in self.groups]

    @cached_property
    def sizes(self) -> Positions:
        return (
            np.array([self.counted.sum()]) if self.grouping is None else self.grouping.sizes(self.counted)[self.groups]
        )

    @cached_property
    def values(self) -> Floats:
        return self.values_of(self.cases.take, f"The {self.metric.title}")

    def values_of(self, cases: Guesses, title: str) -> Floats:
        """The metric of other guesses for each group's rows."""
        values = np.full(len(self.members), np.nan)
        for place, rows in enumerate(self.members):
            if len(weights := self.weights[rows]) or self.metric.definition is ROWS:
                values[place] = self.metric.value(cases(rows), weights)
            if np.isnan(values[place]):
                raise self._undefined(title, place, len(weights) > 0)
        return values

    def where(self, place: int) -> str:
        return "" if self.grouping is None else f" where {self.grouping.name(int(self.groups[place]))}"

    def bootstraps(self, rival: Guesses | None = None, relative: bool = False) -> list[Bootstrap]:
        """One for each group: of the metric, or of its difference from that of other guesses."""
        members = list(map(self._rows_to_resample, range(len(self.members))))
        parts = [
            (rows, [self.cases.take(rows), *([rival(rows)] if rival else [])], self.weights[rows]) for rows in members
        ]
        check_independent(self.related(), self.metric, parts)
        return [
            Bootstrap(self.metric, sides, weights, relative, self._related_groups(place, rows), self.where(place))
            for place, (rows, sides, weights) in enumerate(parts)
        ]

    def _rows_to_resample(self, place: int) -> Positions:
        """In a seeded order wherever that matters, so that the file's own order does not."""
        rows = self.members[place]
        rows = np.arange(len(self.weights)) if isinstance(rows, slice) else rows
        if self.metric.kind not in ("labels", "clusters") and len(rows) < LEAST_ROWS_FOR_CONFIDENCE:
            raise CannotJudge(
                f"There are fewer than {LEAST_ROWS_FOR_CONFIDENCE} rows{self.where(place)}, which allows no "
                "confidence. To leave small groups out, add `with at least 30 rows`."
            )
        is_merged = self.metric.kind in ("labels", "clusters") and self.related().groups is None
        return rows if is_merged else rows[np.argsort(self.lots()[rows])]

    def _related_groups(self, place: int, rows: Positions) -> Positions | None:
        related = self.related()
        if related.groups is None:
            return None
        groups, held = pd.factorize(related.groups[rows])
        if self.metric.kind not in ("labels", "clusters") and len(held) < LEAST_ROWS_FOR_CONFIDENCE:
            raise CannotJudge(
                f"Going by {words.listed(related.columns)}, the rows{self.where(place)} form only "
                f"{words.count(len(held), 'group')} of related rows, and a confidence needs "
                f"{LEAST_ROWS_FOR_CONFIDENCE}. Use data with more of them, or leave out the confidence."
            )
        return groups

    def random(self, place: int, purpose: str = "") -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(f"{purpose}{self.where(place)}".encode())])

    def _undefined(self, title: str, place: int, has_weight: bool) -> CannotJudge:
        why = self.metric.definition.undefined if has_weight else NO_WEIGHT
        if self.metric.is_macro:
            why = f"for one of the labels {why}"
        way_out = self.metric.definition.way_out
        if self.grouping:
            way_out = 'Leave that group out with a filter or, if it is small, `with at least 30 "LABEL" rows`.'
        return CannotJudge(f"{title} is undefined{self.where(place)}, because {why}. {way_out}")
