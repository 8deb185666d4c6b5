"""A step's table of what each kind of mistake costs."""

import numpy as np
import pandas as pd

from mlbehave import names
from mlbehave.data import numbers
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import StepTable
from mlbehave.grammar.tokens import stem, unquoted
from mlbehave.measuring.request import Request
from mlbehave.metrics.base import Array, Cases
from mlbehave.models.labels import Labels

_HEADINGS = {
    **dict.fromkeys(["actual", "true", "truth", "trueanswer", "truelabel"], "actual"),
    **dict.fromkeys(["predicted", "prediction", "predictedlabel"], "predicted"),
    **dict.fromkeys(["mistake", "outcome", "kind"], "mistake"),
    "cost": "cost",
}
# Whether the row truly has the positive label, and whether it gets it.
_OUTCOMES = {"true positive": (1, 1), "false positive": (0, 1), "false negative": (1, 0), "true negative": (0, 0)}


def cost_matrix(table: StepTable, request: Request, labels: Labels, selected: int | None, cases: Cases) -> Array:
    """By true and predicted label. A right answer is free unless the table says otherwise."""
    headings = [_HEADINGS.get(names.fold(heading), "") for heading in table.headings]
    if sorted(headings) not in (["actual", "cost", "predicted"], ["cost", "mistake"]):
        raise CannotJudge("The table's first line must be | actual | predicted | cost | or else | mistake | cost |.")
    lines = [dict(zip(headings, map(unquoted, row), strict=True)) for row in table.rows if any(row)]
    amounts = numbers.as_numbers(pd.Series([line["cost"] for line in lines], dtype="category", name="cost"))
    costs = np.full((len(labels.values),) * 2, np.nan)
    for line, amount in zip(lines, amounts, strict=True):
        pair = (
            _outcome(line["mistake"], request, labels, selected)
            if "mistake" in line
            else (labels.code(line["actual"]), labels.code(line["predicted"]))
        )
        if not np.isfinite(amount) or not np.isnan(costs[pair]):
            raise CannotJudge(f"The table must give one cost for {_named(labels, *pair)}.")
        costs[pair] = amount
    np.fill_diagonal(costs, np.nan_to_num(costs.diagonal()))
    if (unpriced := np.isnan(costs[cases.truth, cases.guess])).any():
        row = int(unpriced.argmax())
        raise CannotJudge(
            f"The table gives no cost for {_named(labels, cases.truth[row], cases.guess[row])}. Add one, if only 0."
        )
    # A mistake that these rows lack may still be a constant guess's, or one that a confidence allows for.
    return np.where(np.isnan(costs), np.nanmax(costs), costs)


def _outcome(cell: str, request: Request, labels: Labels, selected: int | None) -> tuple[int, int]:
    outcome = names.look_up(" ".join(map(stem, cell.split())), _OUTCOMES)
    if outcome is None:
        raise names.unknown("There is no kind of mistake named", cell, list(_OUTCOMES))
    if len(labels.values) != 2:
        raise CannotJudge("With more than two labels, head the table | actual | predicted | cost |.")
    positive = request.label(labels, selected)
    actual, predicted = (positive if is_positive else 1 - positive for is_positive in outcome)
    return actual, predicted


def _named(labels: Labels, actual: int, predicted: int) -> str:
    return f"predicting {labels.quoted(predicted)} where it is {labels.quoted(actual)}"
