"""Aggregates: the statistics that sum up any value, such as its average."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data import columns, numbers
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Source
from mlbehave.expressions.comparing import MetricScale
from mlbehave.expressions.statistics import MetricData, Statistic, finite, of_values
from mlbehave.expressions.values import Column, Score, Value, Values
from mlbehave.metrics.base import ANY_NUMBER, SHARE, MetricDefinition, Observations, mean_of
from mlbehave.metrics.regression import bins_around_the_median, median
from mlbehave.project.labels import binary_labels
from mlbehave.project.models import ProductionModel


@dataclass(frozen=True)
class Aggregate(Statistic):
    """A statistic of any value, such as its average. The formula gets the values as `y_pred`."""

    value: Value
    definition: ClassVar[MetricDefinition]

    def __str__(self) -> str:
        if isinstance(self.value, Column):
            return f"the {self.definition.title} {words.quoted(self.value.name)}"
        return f"the {self.definition.title} {str(self.value).removeprefix('the ')}"

    @property
    def declared_scale(self) -> MetricScale:
        return MetricScale(self.definition.title, definition=self.definition)

    def observe(self, source: Source) -> MetricData:
        name = self.definition.title
        if source.role is ProductionModel and not self.models:
            raise CannotJudge(f"The {name} of a column is the same for either model, so there is nothing to compare.")
        values = self.value.evaluate(source)
        if values.column:
            return self._of_column(source, values, values.column)
        if values.kind == "probability":
            return of_values(values.first, replace(self.definition, range=SHARE), f"{name} {values.title}")
        return of_values(
            values.first, self.definition, f"{name} {'prediction' if self.value == Score() else values.title}"
        )

    def _of_column(self, source: Source, values: Values, name: str) -> MetricData:
        setup, title = source.setup, f"{self.definition.title} {words.quoted(values.title)}"
        column = source.y_true if name in setup.withheld else values.series()
        if name in setup.withheld and columns.is_text(column):
            binary = binary_labels(setup, f"the {self.definition.title}")
            column = pd.Series(binary[0].encode_column(column) == binary[1]) if binary else column
        if columns.is_text(column) and not numbers.is_mostly_numbers(column) and not numbers.are_numbers(column):
            raise CannotJudge(
                f"{words.quoted(values.title)} holds text, which has no {self.definition.title}. "
                "Ask for a share of rows."
            )
        amounts = finite(numbers.as_numbers(column).to_numpy(float), f"The column {words.quoted(name)}")
        whole = column if columns.is_flag(column) else setup.table.column(name)
        if whole.dropna().isin([0, 1]).all() and np.isin(amounts[~np.isnan(amounts)], [0, 1]).all():
            return self._of_flags(of_values(amounts, replace(self.definition, range=SHARE), title))
        return of_values(amounts, self.definition, title)

    @staticmethod
    def _of_flags(data: MetricData) -> MetricData:
        """Treat values of 0 and 1 as labels, so that a confidence bound allows for a yes that no row shows."""
        flags = data.observed.y_pred.astype(np.int8)
        metric = replace(data.metric, kind="labels", label=1)
        return replace(data, metric=metric, observed=Observations(np.zeros_like(flags), flags))


class Average(Aggregate):
    """The weighted mean of a value."""

    definition = MetricDefinition(
        "average", "numbers", mean_of(lambda _, values: values), better=0, range=ANY_NUMBER, needs_y_true=False
    )


class Median(Aggregate):
    """The weighted median of a value."""

    definition = MetricDefinition(
        "median", "numbers", median, better=0, range=ANY_NUMBER, needs_y_true=False, bins=bins_around_the_median
    )
