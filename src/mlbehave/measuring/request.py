"""What is asked for, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.data import columns
from mlbehave.data.columns import Mask
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import MetricName, StepTable, Subject
from mlbehave.metrics.base import METRICS, Array, Cases, Definition, Metric
from mlbehave.metrics.labels import f_score
from mlbehave.metrics.numbers import AVERAGE
from mlbehave.metrics.probabilities import top_accuracy
from mlbehave.models.answers import Answers
from mlbehave.models.labels import Labels
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.positive import positive_label
from mlbehave.project.readings import Reading, answers_of, read, selection_of
from mlbehave.project.setup import Setup


@dataclass(frozen=True)
class Gathered:
    """`shown` makes the columns for evidence. Codes stand for `labels`, and rows in `gaps` have no value."""

    metric: Metric
    cases: Cases
    shown: Callable[[], dict[str, pd.Series]] = dict
    labels: Labels | None = None
    gaps: Mask | None = None


@dataclass(frozen=True)
class Request:
    """For a rival, `like` is what was gathered for the model under test, whose codes it must share."""

    setup: Setup
    name: MetricName
    rows: ChangedRows
    costs: StepTable | None = None
    production: bool = False
    like: Gathered | None = None

    @cached_property
    def definition(self) -> Definition:
        return definition_of(self.name)

    @cached_property
    def truth(self) -> pd.Series:
        name = self.setup.truth_column()
        truth = self.rows.shown(name)
        if missing := columns.where_missing(truth):
            raise CannotJudge(
                f"In {self.setup.table.title}, the true answer {words.quoted(self.setup.title(name))} is missing in "
                f"{missing}. To leave those out, add `among rows with a known answer` to this step."
            )
        return truth

    def answers(self, probabilities: bool) -> Answers:
        return answers_of(self.setup, self.production, self.rows, probabilities)[0]

    def predictions(self) -> Reading:
        return read(self.setup, Subject("prediction", production=self.production), self.rows)

    def selecting_scores(self) -> Array | None:
        """If the top so many rows are selected, their scores, turned so that the selected are the highest."""
        selection = selection_of(self.setup, self.production)
        if selection is None or not selection.is_by_rank:
            return None
        return selection.sign * read(self.setup, Subject("score", production=self.production), self.rows).first

    def label(self, labels: Labels, selected: int | None = None) -> int:
        """The one that the metric is about."""
        title, like = self.definition.title, self.like
        if like and like.labels and like.metric.label is not None:
            code = labels.counterpart(like.labels, like.metric.label)
            if code is None:
                problem, name = "The production model has no label", like.labels.names[like.metric.label]
                raise names.unknown(
                    problem, name, labels.names, "Match them up with `labels` in its settings.", sensitive.OUTPUT
                )
            return code
        if self.name.label is None and len(labels.values) > 2:
            raise CannotJudge(
                f"There are {len(labels.values)} labels, so say which is meant: "
                f"`the {title} of {labels.quoted(0)}`, or `the macro {title}` for their average."
            )
        if self.name.label is None and selected is not None:
            return selected
        if self.name.label is not None:
            return labels.code(self.name.label)
        return positive_label(self.setup, labels, self.production, f"the {title}")

    def title(self, labels: Labels, label: int | None) -> str:
        """With the label, wherever the value depends on which is meant."""
        title = self.definition.title
        if label is None or (self.name.label is None and title in ("AUC", "Gini", "KS")):
            return f"{'macro ' * self.name.is_macro}{title}"
        return f"{title} of {words.quoted(labels.names[label])}"


def definition_of(name: MetricName) -> Definition:
    if name.key == "F":
        if not name.size or name.size < 0:
            raise CannotJudge("The number after the F must be above 0, as in F1 or F0.5.")
        return f_score(name.size)
    if name.key == "top accuracy":
        return top_accuracy(int(name.size or 1))
    return AVERAGE if name.key == "average" else METRICS[name.key]
