"""The nodes for rows that are ranked within queries: a row's rank, and metrics such as the NDCG."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data import columns, numbers
from mlbehave.data.columns import Positions
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Source, node
from mlbehave.expressions.metrics import ModelMetric
from mlbehave.expressions.model_values import ModelValue, Score
from mlbehave.expressions.predicates import Meets
from mlbehave.expressions.scales import RANK, RANK_SCALE, MetricScale, Scale
from mlbehave.expressions.score_metrics import check_not_backwards
from mlbehave.expressions.statistics import MetricData, finite
from mlbehave.expressions.values import Values
from mlbehave.grammar.terms import as_typed
from mlbehave.metrics import ranking
from mlbehave.metrics.aggregates import average
from mlbehave.metrics.base import Array, Metric, MetricDefinition, Observations
from mlbehave.project.labels import binary_labels
from mlbehave.project.models import peek
from mlbehave.project.queries import queries_of, query_column
from mlbehave.project.setup import Setup

QUERY_FORMULAS: dict[str, ranking.QueryFormula] = {
    "NDCG": ranking.ndcg,
    "MRR": ranking.reciprocal_rank,
    "MAP": ranking.average_precision,
    "precision": ranking.precision,
    "recall": ranking.recall,
    "hit rate": ranking.hit_rate,
}


@node
class Rank(ModelValue):
    """A row's place among the rows of its query, from 1 for the highest score. After a change, the others stay.

    Tied rows have the average of their places.
    """

    def __str__(self) -> str:
        return "the rank"

    @property
    def declared_scale(self) -> MetricScale:
        return RANK_SCALE

    def validate(self, source: Source) -> None:
        query_column(source.setup)
        Score().validate(source)

    def evaluate(self, source: Source) -> Values:
        pool, rows = _competing(source), source.rows
        rivals = _scores(Source(pool, role=source.role)).first
        ranks = ranking.ranks_among(_numbered(queries_of(pool, pool.rows.positions)), rivals)
        places = np.searchsorted(pool.rows.positions, rows.positions)

        def spans() -> Iterator[tuple[Array, Array]]:
            return (ranks(places, each) for each in _scores(source).variants)

        def tied_within() -> Iterator[Array]:
            return ((worst - best) / 2 for best, worst in spans())

        averages = ((best + worst) / 2 for best, worst in spans())
        return Values(source, "rank", "number", *peek(averages), definition=RANK, tied_within=tied_within)


class IsPlaced(Meets[Values]):
    """A rank against a number, in words that leave no doubt which way is up: `better than 3` or `3 or worse`."""

    @property
    def verb_phrase(self) -> str:
        wordings = {"below": "better than {}", "above": "worse than {}", "at most": "{} or better"}
        place = wordings.get(self.condition.operator, "{} or worse").format(as_typed(self.condition.values[0]))
        return f"{'not ' * (not self.wanted)}be {place}"

    def check_scale(self, scale: Scale) -> None:
        scale.check_condition(replace(self.condition, operator="is"))


@node
class RankingMetric(ModelMetric):
    """The average over the queries of a metric of their first `k` rows, or of all. Each row holds its query's value."""

    name: str = ""
    k: int | None = None

    @classmethod
    def of(cls, name: str, k: int | None = None) -> "RankingMetric":
        return cls(_definition(f"{name} at {k}" if k else name), name=name, k=k)

    def validate(self, source: Source) -> None:
        query_column(source.setup)
        super().validate(source)

    def of_one_answer(self, source: Source) -> MetricData:
        queries, scores, grades = self._whole_queries(source), _scores(source).first, self._grades(source)
        check_not_backwards(source, grades > 0, scores - scores.min())

        def observed(scores: Array) -> Observations:
            values = QUERY_FORMULAS[self.name](ranking.RankedRows.of(queries, scores, grades), self.k or math.inf)
            return Observations(np.zeros(len(queries), np.int8), values[queries])

        found, query = observed(scores), query_column(source.setup)
        return MetricData(
            Metric(self.definition.title, self.definition, "values", average),
            found,
            lambda: {
                source.setup.title(query): source.rows.shown(query),
                self.definition.title: pd.Series(found.y_pred),
            },
            queries=queries,
            guessed=lambda: observed(np.zeros(len(queries))),
            notes=(_on_the_queries(queries, grades),),
        )

    def _whole_queries(self, source: Source) -> Positions:
        pool = _competing(source)
        queries, sizes = queries_of(pool, source.rows.positions), np.bincount(queries_of(pool, pool.rows.positions))
        if (np.bincount(queries, minlength=len(sizes))[queries] < sizes[queries]).any():
            raise CannotJudge(
                f"The {self.definition.title} is of whole queries, and some have lost rows to a filter, a `where` or a "
                "When. To rank only some rows, put their filter above `rows are ranked within each`."
            )
        return _numbered(queries)

    def _grades(self, source: Source) -> Array:
        y_true, setup = source.y_true, source.setup
        if columns.is_text(y_true) and (binary := binary_labels(setup, "being relevant")):
            return np.asarray(binary[0].encode_column(y_true) == binary[1], float)
        grades = finite(numbers.as_numbers(y_true).to_numpy(float), "The true answer")
        if grades.min() < 0 or not grades.any():
            raise CannotJudge(
                f"For the {self.definition.title}, the true answer is 0 for a row that is not relevant and above 0 for "
                f"one that is. Here {'some are below 0' if grades.any() else 'all are 0'}."
            )
        return grades


@cache
def _definition(title: str) -> MetricDefinition:
    return MetricDefinition(title, "numbers", average, row_error=lambda _, values: 1 - values, is_of_queries=True)


def _competing(source: Source) -> Setup:
    """Return the setup whose rows are ranked: those that the filters above the ranking step leave."""
    setup, name = source.setup, query_column(source.setup)
    assert setup.ranking
    title, pool = words.quoted(setup.title(name)), setup.as_seen_from(setup.ranking.filters_before)
    if name in source.rows.changed_columns:
        raise CannotJudge(f"Rows are ranked within each {title}, so a change to it would give them other rivals.")
    if np.bincount(queries_of(pool, pool.rows.positions)).max() < 2:
        raise CannotJudge(f"Every {title} has only one row, so nothing is ranked. Name the column that rivals share.")
    return pool


def _scores(source: Source) -> Values:
    scores = Score(is_prediction=True).evaluate(replace(source, labels_like=None)).valid()
    return replace(scores, first=(found := peek(scores.complete_numbers()))[0], variants=found[1])


def _numbered(queries: Positions) -> Positions:
    """Number the queries from 0 with no gaps."""
    return np.asarray((np.bincount(queries) > 0).cumsum()[queries] - 1)


def _on_the_queries(queries: Positions, grades: Array) -> str:
    relevant = np.bincount(queries, grades > 0)
    count, empty = len(relevant), int((relevant == 0).sum())
    note = f"There {'is 1 query' if count == 1 else f'are {count:,} queries'}, and each counts once."
    return f"{note} Those with no relevant row count as 0, and there are {empty:,}." if empty else note
