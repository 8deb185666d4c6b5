"""Metrics of predicted numbers, averages, and the count of rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data import columns, numbers
from mlbehave.data.conditions import meets
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Condition, Subject
from mlbehave.measuring.request import Gathered, Request
from mlbehave.metrics.base import SHARE, Array, Cases, Definition, Metric
from mlbehave.metrics.numbers import LIFT_OF_A_QUANTITY
from mlbehave.project.positive import labels_of_scores
from mlbehave.project.readings import read, selection_of


def is_of_labels(request: Request) -> bool:
    answers = request.answers(probabilities=True)
    return answers.ndim == 2 or answers.dtype.kind != "f" or columns.is_text(request.truth)


def of_numbers(request: Request) -> Gathered:
    definition = request.definition
    answers = request.answers(probabilities=False)
    if answers.ndim == 2 or answers.dtype.kind != "f":
        raise CannotJudge(
            f"The {definition.title} is for a model that predicts a number, and this one predicts labels. "
            "Try the accuracy, the log loss or the Brier score."
        )
    truth, guess = numbers.as_numbers(request.truth).to_numpy(float), answers.astype(float)
    return Gathered(
        Metric(definition.title, definition, "numbers", definition.formula),
        Cases(_finite(truth, "The true answer"), guess),
        lambda: {"true answer": pd.Series(truth), "prediction": pd.Series(guess)},
    )


def selects_a_quantity(request: Request) -> bool:
    is_selected = selection_of(request.setup, request.production) is not None
    return is_selected and columns.is_number(request.truth) and labels_of_scores(request.setup, "the lift") is None


def lift(request: Request) -> Gathered:
    reading = request.predictions()
    truth = _finite(request.truth.to_numpy(float), "The true answer")
    return Gathered(
        Metric("lift", LIFT_OF_A_QUANTITY, "numbers", LIFT_OF_A_QUANTITY.formula),
        Cases(truth, (reading.first == reading.label) * 1.0, request.selecting_scores()),
        lambda: {"true answer": pd.Series(truth), "prediction": reading.show(reading.first)},
    )


def row_count(request: Request) -> Gathered:
    setup, label = request.setup, request.name.label
    if label is None:
        return _of_values(np.ones(len(request.rows.positions)), request.definition, request.definition.title)
    condition = setup.without_label_names(setup.truth_column(), Condition("is", (label,)))
    return _of_values(
        meets(request.truth, condition) * 1.0, request.definition, f"number of {words.quoted(label)} rows"
    )


def average(request: Request, subject: Subject) -> Gathered:
    setup, definition = request.setup, request.definition
    if subject.kind != "column":
        reading = read(setup, replace(subject, production=request.production), request.rows)
        if reading.scale == "probability":
            return _of_values(reading.first, replace(definition, range=SHARE), f"average {reading.title}")
        return _of_values(reading.first, definition, "average prediction")
    if request.production:
        raise CannotJudge("The average of a column is the same for either model, so there is nothing to compare.")
    name, reading = setup.column(str(subject.name)), read(setup, subject, request.rows)
    title, is_truth = f"average {words.quoted(reading.title)}", name in setup.withheld
    column = request.truth if is_truth else reading.show(reading.first).set_axis(request.rows.positions)
    if is_truth and columns.is_text(column) and (two := labels_of_scores(setup, "the average")):
        column = pd.Series(two[0].written_in(column) == two[1])
    if columns.is_text(column) and not numbers.is_mostly_numbers(column) and not numbers.are_numbers(column):
        raise CannotJudge(f"{words.quoted(reading.title)} holds text, which has no average. Ask for a share of rows.")
    values = _finite(numbers.as_numbers(column).to_numpy(float), f"The column {words.quoted(name)}")
    whole = column if columns.is_flag(column) else setup.table.column(name)
    if not (whole.dropna().isin([0, 1]).all() and np.isin(values[~np.isnan(values)], [0, 1]).all()):
        return _of_values(values, definition, title)
    # A share of rows, whose bound must allow for a yes that none of them shows.
    share = _of_values(values, replace(definition, range=SHARE), title)
    flags = Cases(np.zeros(len(values), np.int8), share.cases.guess.astype(np.int8))
    return replace(share, metric=replace(share.metric, kind="labels", label=1), cases=flags)


def _finite(values: Array, title: str) -> Array:
    if np.isinf(values).any():
        raise CannotJudge(
            f"{title} is infinite in {words.count(int(np.isinf(values).sum()), 'row')}. Filter those out."
        )
    return values


def _of_values(values: Array, definition: Definition, title: str) -> Gathered:
    gaps = np.isnan(values)
    cases = Cases(np.zeros(len(values)), np.where(gaps, 0.0, values.astype(float)))
    return Gathered(Metric(title, definition, "values", definition.formula), cases, gaps=gaps)
