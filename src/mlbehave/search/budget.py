"""The budget of a search: how many predictions it may ask of each model, and what a made-up row costs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mlbehave.expressions.base import Expression
from mlbehave.expressions.model_values import ModelValue
from mlbehave.project.models import ScenarioModel
from mlbehave.search.trials import Question
from mlbehave.settings import ModelSettings

#: For most models, for a service or another slow one, and for a language model.
USUAL, IF_SLOW, OF_A_LANGUAGE_MODEL = 80_000, 2000, 200
#: Code that might depend on its batch is asked about some rows again. This many at most, for a trial's two batches.
ASKED_AGAIN = 50


@dataclass
class Budget:
    """It counts the most that a trial can take, so the model is never asked for more."""

    question: Question
    total: int
    #: What every trial costs, however few rows it has.
    overhead: int
    #: A service is sent each row twice, unless its settings say otherwise.
    times_sent: int
    #: In how many ways a row is scored, such as for its label and for its probability.
    ways: int
    spent: int = 0

    @classmethod
    def of(cls, question: Question, searches: int) -> "Budget":
        """Return the budget of one of so many searches that a step makes."""
        trees = question.rule, *question.filters
        models = [role(question.source.setup) for each in trees for role in each.models]
        times_sent = 1 + any(_is_asked_twice(each.predictor.settings) for each in models)
        overhead = ASKED_AGAIN * any(not each.predictor.model.is_pure for each in models)
        return cls(
            question,
            min(map(_total, models)) // searches,
            overhead,
            times_sent,
            max(1, _ways([question.rule.predicate])),
        )

    def of_a_row(self, points: int | None) -> int:
        """Return the predictions for one row that meets the filters, and takes so many `points` of any sweep."""
        rows, looks_back = self.question.source.rows, self.question.rule.predicate.looks_back
        variants = rows.variant_count
        if rows.sweep and points is not None:
            variants = variants // rows.sweep.turns * points
        return (variants + (looks_back and not rows.sweep)) * self.ways * self.times_sent + self._of_the_filters

    @property
    def _of_the_filters(self) -> int:
        return _ways(self.question.filters) * self.times_sent

    def rows_within(self, limit: float, points: int | None) -> int:
        """Return how many rows one more trial may have, if no more than `limit` is to be spent in all."""
        return max(0, int(min(limit, self.total) - self.spent - self.overhead) // self.of_a_row(points))

    def charge(self, offered: int, judged: int, points: int | None) -> None:
        """Count a trial. A filter on the model's answer costs predictions for the rows that it leaves out too."""
        cost = judged * self.of_a_row(points) + (offered - judged) * self._of_the_filters
        self.spent += cost + self.overhead * bool(cost)


def _ways(trees: Iterable[Expression[Any]]) -> int:
    return len({type(each) for tree in trees for each in tree.walk() if isinstance(each, ModelValue)})


def _is_asked_twice(settings: ModelSettings) -> bool:
    return bool(settings.url and settings.service.ask_twice and not settings.is_language_model)


def _total(model: ScenarioModel) -> int:
    predictor, settings = model.predictor, model.predictor.settings
    usual = IF_SLOW if settings.url or predictor.model.most_rows else USUAL
    return int(settings.search_budget or (OF_A_LANGUAGE_MODEL if settings.is_language_model else usual))
