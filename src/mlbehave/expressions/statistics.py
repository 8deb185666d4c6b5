"""Statistics: the nodes that give one number for each group of rows. The metrics among them are in metrics.py."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import final

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.data.groups import Grouping
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Expression, Source
from mlbehave.expressions.comparing import MetricScale
from mlbehave.metrics.base import NO_WEIGHT, Array, Metric, MetricDefinition, Observations
from mlbehave.metrics.regression import ROW_COUNT
from mlbehave.models.labels import Labels
from mlbehave.project.filters import KnownAnswers


@dataclass(frozen=True)
class MetricData:
    """A metric, and the arrays that it is taken of."""

    metric: Metric
    observed: Observations
    #: Makes the columns that the evidence shows of a row.
    details: Callable[[], dict[str, pd.Series]] = dict
    #: What the codes in the arrays stand for.
    labels: Labels | None = None
    #: The rows that have no value.
    missing: Mask | None = None


@final
@dataclass(frozen=True)
class Measurement:
    """What a statistic evaluates to: a value for each of `groups`. Without a grouping there is one, of all rows."""

    source: Source
    data: MetricData
    weights: Floats
    counted: Mask
    grouping: Grouping | None
    groups: Positions
    #: For a baseline: the words that follow its value, as in "0.8 for the production model".
    context: str = ""
    #: For a baseline: whether it is of the same rows as the measurement that it is compared with.
    is_paired: bool = False
    #: For a baseline: predictions that are made for each group anew, or the values that are on record.
    refitted: Callable[[Array | slice], Observations] | None = None
    recorded: Floats | None = None

    @property
    def metric(self) -> Metric:
        return self.data.metric

    @property
    def observed(self) -> Observations:
        return self.data.observed

    @property
    def scale(self) -> MetricScale:
        return MetricScale(self.metric.title, definition=self.metric.definition)

    @cached_property
    def members(self) -> list[Positions | slice]:
        """The counted rows of each group."""
        if self.grouping is None:
            return [slice(None) if self.counted.all() else np.flatnonzero(self.counted)] * len(self.groups)
        rows = np.flatnonzero(self.counted)
        of_row = self.grouping.of_row[rows]
        rows = rows[np.argsort(of_row.astype(np.min_scalar_type(self.grouping.count)), kind="stable")]
        ends = np.r_[0, np.bincount(of_row, minlength=self.grouping.count).cumsum()]
        return [rows[ends[group] : ends[group + 1]] for group in self.groups]

    @cached_property
    def sizes(self) -> Positions:
        if self.grouping is None:
            return np.full(len(self.groups), self.counted.sum())
        return self.grouping.sizes(self.counted)[self.groups]

    @cached_property
    def values(self) -> Floats:
        """The statistic in each group. It is an error if it is undefined in any."""
        if self.recorded is not None:
            return self.recorded
        values = np.full(len(self.members), np.nan)
        for place, rows in enumerate(self.members):
            if len(weights := self.weights[rows]) or self.metric.definition is ROW_COUNT:
                values[place] = self.metric.value(self.observed_in(rows), weights)
            if np.isnan(values[place]):
                raise self._undefined(place, len(weights) > 0)
        return values

    def observed_in(self, rows: Array | slice) -> Observations:
        return self.refitted(rows) if self.refitted else self.observed.take(rows)

    def observed_beside(self, other: "Measurement") -> Observations | None:
        """Return this baseline's predictions, if it has its own for each of the other's rows."""
        return self.observed if self.is_paired and self.data is not other.data else None

    def where(self, place: int) -> str:
        """Return words such as ` where "sex" is "female"` for a group, and none without groups."""
        return "" if self.grouping is None else f" where {self.grouping.name(int(self.groups[place]))}"

    def group_keys(self) -> list[str]:
        """Return a name for each group that is the same in other data and in later runs."""
        return [self.grouping.key(group) for group in self.groups] if self.grouping else [""]

    def _undefined(self, place: int, has_weight: bool) -> CannotJudge:
        why = self.metric.definition.undefined if has_weight else NO_WEIGHT
        if self.metric.is_macro:
            why = f"for one of the labels {why}"
        way_out = self.metric.definition.way_out
        if self.grouping:
            way_out = 'Leave that group out with a filter or, if it is small, `with at least 30 "LABEL" rows`.'
        title = f"{self.metric.title} {self.context}".strip() if self.is_paired else self.metric.title
        return CannotJudge(f"The {title} is undefined{self.where(place)}, because {why}. {way_out}")


class Statistic(Expression[Measurement]):
    """A number for many rows. A subclass has a `definition` with the formula, and says what that is taken of."""

    @abstractmethod
    def observe(self, source: Source) -> MetricData:
        """Return the metric, bound to this model's labels, and its arrays for the source's rows."""

    def validate(self, source: Source) -> None:
        super().validate(source)
        if source.groups:
            source.groups.validate(source)

    def evaluate(self, source: Source) -> Measurement:
        if ours := source.baseline_of:
            data = self.observe(source)
            # A baseline may bring a label of its own, which only its own metric counts.
            is_alike = data.metric.kind == ours.metric.kind != "labels"
            return replace(ours, source=source, data=replace(data, metric=ours.metric) if is_alike else data)
        source = _with_known_answers(source) if source.known_only else source
        data, positions = self.observe(source), source.rows.positions
        counted = np.ones(len(positions), bool) if data.missing is None else ~data.missing
        if not counted.any():
            raise CannotJudge(f"The {data.metric.title} is undefined, because none of these rows has a value.")
        weights = None if data.metric.definition.is_count else source.setup.weights(positions)
        counted = counted if weights is None else counted & (weights > 0)
        grouping = source.groups.evaluate(source) if source.groups else None
        may_be_empty = data.metric.definition is ROW_COUNT  # No row is a count too.
        groups = np.flatnonzero(grouping.judged(counted, may_be_empty=may_be_empty) if grouping else True)
        weights = np.ones(len(positions)) if weights is None else weights
        return Measurement(source, data, weights, counted, grouping, groups)


def of_values(values: Array, definition: MetricDefinition, title: str) -> MetricData:
    """Return the data of a statistic that needs no true answer. NaN is a missing value."""
    missing = np.isnan(values)
    observed = Observations(np.zeros(len(values), np.int8), np.where(missing, 0.0, values.astype(float)))
    return MetricData(Metric(title, definition, "values", definition.formula), observed, missing=missing)


def finite(values: Array, title: str) -> Array:
    """Return the values, and refuse infinite ones."""
    if count := int(np.isinf(values).sum()):
        raise CannotJudge(f"{title} is infinite in {words.count(count, 'row')}. Filter those out.")
    return values


def _with_known_answers(source: Source) -> Source:
    setup, change = replace(source.setup, filters=(*source.setup.filters, KnownAnswers())), source.change
    if change:
        change = change.subset(np.isin(change.positions, setup.rows.positions))
        change.check_altered()
    return replace(source, setup=setup, change=change)
