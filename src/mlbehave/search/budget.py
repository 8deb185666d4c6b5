"""The budget of a search: how many predictions it may ask of each model, and what a made-up row costs."""

from dataclasses import dataclass

from mlbehave.data.columns import Floats
from mlbehave.expressions.model_values import ModelValue
from mlbehave.models.predictor import Predictor
from mlbehave.search.trials import Question

#: For most models, for a service or another slow one, and for a language model.
USUAL, IF_SLOW, OF_A_LANGUAGE_MODEL = 100_000, 2000, 200
#: Code that might depend on its batch is asked about some rows again. This many at most, for a trial's two batches.
ASKED_AGAIN = 50


@dataclass
class Budget:
    """It counts the most that a trial can take, so the model is never asked for more."""

    question: Question
    total: int
    #: What every trial costs, however few rows it has.
    overhead: int
    #: In how many ways a row is scored, such as for its label and for its probability.
    ways: int
    spent: int = 0

    @classmethod
    def of(cls, question: Question, searches: int) -> "Budget":
        """Return the budget of one of so many searches that a step makes."""
        trees = question.rule, *question.filters
        predictors = [role(question.source.setup).predictor for each in trees for role in each.models]
        ways = len({type(each) for each in question.rule.predicate.walk() if isinstance(each, ModelValue)})
        overhead = ASKED_AGAIN * any(not each.model.is_pure for each in predictors)
        return cls(question, min(map(_total, predictors)) // searches, overhead, max(1, ways))

    def of_a_row(self, sweep_points: Floats | None) -> int:
        """Return the predictions for one row that meets the filters."""
        rows, looks_back = self.question.source.rows, self.question.rule.predicate.looks_back
        variants = rows.variant_count
        if rows.sweep and sweep_points is not None:
            variants = variants // rows.sweep.turns * len(sweep_points)
        return (variants + looks_back) * self.ways + self._of_the_filters

    @property
    def _of_the_filters(self) -> int:
        return len(
            {type(each) for tree in self.question.filters for each in tree.walk() if isinstance(each, ModelValue)}
        )

    def rows_within(self, limit: float, sweep_points: Floats | None) -> int:
        """Return how many rows one more trial may have, if no more than `limit` is to be spent in all."""
        return max(0, int(min(limit, self.total) - self.spent - self.overhead) // self.of_a_row(sweep_points))

    def charge(self, offered: int, judged: int, sweep_points: Floats | None) -> None:
        """Count a trial. A filter on the model's answer costs predictions for the rows that it leaves out too."""
        cost = judged * self.of_a_row(sweep_points) + (offered - judged) * self._of_the_filters
        self.spent += cost + self.overhead * bool(cost)


def _total(predictor: Predictor) -> int:
    settings = predictor.settings
    usual = IF_SLOW if settings.url or predictor.model.most_rows else USUAL
    return int(settings.search_budget or (OF_A_LANGUAGE_MODEL if settings.is_language_model else usual))
