"""The statistics `average cost` and `total cost`, and the step's table of what each kind of mistake costs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from mlbehave import names
from mlbehave.data import numbers
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Expression, Source, node
from mlbehave.expressions.label_metrics import LabelMetric
from mlbehave.expressions.statistics import Measurement
from mlbehave.expressions.values import check_valid
from mlbehave.grammar.terms import StepTable
from mlbehave.grammar.tokens import stem, unquoted
from mlbehave.metrics.base import Array, Metric, Observations
from mlbehave.models.labels import Labels

_TABLE_NEEDED = (
    "Only `the average cost` and `the total cost` take a table, and they need one. End the step with "
    "`, where:` and put a table headed | mistake | cost | under it."
)
_HEADINGS = {
    **dict.fromkeys(["actual", "true", "truth", "trueanswer", "truelabel"], "actual"),
    **dict.fromkeys(["predicted", "prediction", "predictedlabel"], "predicted"),
    **dict.fromkeys(["mistake", "outcome", "kind"], "mistake"),
    "cost": "cost",
}
# Whether the row truly has the positive label, and whether it gets it.
_OUTCOMES = {"true positive": (1, 1), "false positive": (0, 1), "false negative": (1, 0), "true negative": (0, 0)}


@node
class Cost(LabelMetric):
    """What the model's mistakes cost, by the table under the step."""

    table: StepTable | None = None

    def validate(self, source: Source) -> None:
        super().validate(source)
        if self.table is None:
            raise CannotJudge(_TABLE_NEEDED)

    def bind(self, source: Source, labels: Labels, selected: int | None, observed: Observations) -> Metric:
        assert self.table is not None
        check_valid(observed.y_pred < 0)
        costs = _cost_matrix(self.table, labels, lambda: self.label_code(source, labels, selected), observed)
        formula = self.definition.formula(costs)
        return Metric(self.definition.title, self.definition, "labels", formula, len(labels.values))


def with_table(statistic: Expression[Measurement], table: StepTable | None) -> Expression[Measurement]:
    """Return the statistic with the table under its step, if there is one."""
    if table is None:
        return statistic
    if not any(isinstance(each, Cost) for each in statistic.walk()):
        raise CannotJudge(_TABLE_NEEDED)
    return statistic.transformed(lambda each: replace(each, table=table) if isinstance(each, Cost) else each)


def _cost_matrix(table: StepTable, labels: Labels, positive: Callable[[], int], observed: Observations) -> Array:
    """Return the costs by true and predicted label. A right answer is free unless the table says otherwise."""
    headings = [_HEADINGS.get(names.normalize(heading), "") for heading in table.headings]
    if sorted(headings) not in (["actual", "cost", "predicted"], ["cost", "mistake"]):
        raise CannotJudge("The table's first line must be | actual | predicted | cost | or else | mistake | cost |.")
    lines = [dict(zip(headings, map(unquoted, row), strict=True)) for row in table.rows if any(row)]
    amounts = numbers.as_numbers(pd.Series([line["cost"] for line in lines], dtype="category", name="cost"))
    costs = np.full((len(labels.values),) * 2, np.nan)
    for line, amount in zip(lines, amounts, strict=True):
        pair = (
            _outcome(line["mistake"], labels, positive)
            if "mistake" in line
            else (labels.code(line["actual"]), labels.code(line["predicted"]))
        )
        if not np.isfinite(amount) or not np.isnan(costs[pair]):
            raise CannotJudge(f"The table must give one cost for {_named(labels, *pair)}.")
        costs[pair] = amount
    np.fill_diagonal(costs, np.nan_to_num(costs.diagonal()))
    if (unpriced := np.isnan(costs[observed.y_true, observed.y_pred])).any():
        row = int(unpriced.argmax())
        mistake = _named(labels, observed.y_true[row], observed.y_pred[row])
        raise CannotJudge(f"The table gives no cost for {mistake}. Add one, if only 0.")
    # A mistake that these rows lack may still be a constant guess's, or one that a confidence allows for.
    return np.where(np.isnan(costs), np.nanmax(costs), costs)


def _outcome(cell: str, labels: Labels, positive: Callable[[], int]) -> tuple[int, int]:
    outcome = names.look_up(" ".join(map(stem, cell.split())), _OUTCOMES)
    if outcome is None:
        raise names.unknown("There is no kind of mistake named", cell, list(_OUTCOMES))
    if len(labels.values) != 2:
        raise CannotJudge("With more than two labels, head the table | actual | predicted | cost |.")
    actual, predicted = (positive() if is_positive else 1 - positive() for is_positive in outcome)
    return actual, predicted


def _named(labels: Labels, actual: int, predicted: int) -> str:
    return f"predicting {labels.quoted(predicted)} where it is {labels.quoted(actual)}"
