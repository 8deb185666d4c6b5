"""The words for shares, numbers and rates of rows."""

from functools import partial

from mlbehave import words
from mlbehave.expressions.aggregates import Average, RowsWhere
from mlbehave.expressions.label_metrics import ConfusionMetric
from mlbehave.expressions.metrics import RowCount
from mlbehave.expressions.model_values import Prediction, Probability
from mlbehave.expressions.predicates import Meets
from mlbehave.expressions.row_tests import Holds
from mlbehave.expressions.subsets import restricted, unrestricted, where_of
from mlbehave.expressions.values import Column, TrueAnswer
from mlbehave.grammar.lattice import synonyms
from mlbehave.grammar.phrase_kinds import explained
from mlbehave.grammar.templates import also, others
from mlbehave.grammar.terms import Condition, Misfit, NotKnown, Scalar
from mlbehave.metrics.base import METRICS
from mlbehave.metrics.classification import SELECTION_RATE
from mlbehave.metrics.regression import ROW_COUNT
from mlbehave.vocabulary.operands import Node
from mlbehave.vocabulary.row_tests import is_one_of
from mlbehave.vocabulary.rows import Rows

synonyms({"false positives": "false alarms|false alerts"})  # fmt: skip


def _counted(plain_rows: Rows = Rows(), qualifier: Rows | None = None, is_count: bool = False) -> Node:  # noqa: B008
    """`the share of A that B` is of the rows A. With only one of the two, it is of all rows."""
    if qualifier is None and is_count and not plain_rows.tests:
        return RowCount(ROW_COUNT, plain_rows.label)
    among, counted = (plain_rows, qualifier) if qualifier else (Rows(), plain_rows)
    if (test := counted.test_for(Column(""))) is None:
        raise NotKnown
    return among.statistic(RowsWhere(test, is_count))


def _missing(column: Column, is_count: bool = False) -> Node:
    return RowsWhere(Holds(Meets(column, Condition("missing"))), is_count)


def _missed(title: str, label: Scalar, _: object = None) -> Node:
    return ConfusionMetric(METRICS[title], label)


def _unclear_rate(label: Scalar) -> Node:
    said = words.quoted(label)
    raise Misfit(
        f"The {said} rate could be what the model predicts or what really happened. "
        f"Write `the predicted {said} rate` or `the actual {said} rate`."
    )


def _predicted_rate(label: Scalar) -> Node:
    return ConfusionMetric(SELECTION_RATE, label)


def _actual_rate(label: Scalar) -> Node:
    return RowsWhere(is_one_of(TrueAnswer(), label))


def _actual_beside(subject: Node) -> Node:
    """`the actual rate`, after the predicted rate of a label."""
    plain, test = unrestricted(subject), where_of(subject)
    if isinstance(plain, ConfusionMetric) and plain.definition is SELECTION_RATE and plain.label is not None:
        actual = _actual_rate(plain.label)
    elif isinstance(plain, Average) and isinstance(plain.value, Probability) and plain.value.label is not None:
        actual = _actual_rate(plain.value.label)
    elif isinstance(plain, RowsWhere) and plain.models:
        actual = plain.transformed(lambda node: TrueAnswer() if node == Prediction() else node)
    else:
        raise NotKnown
    return restricted(actual, test) if test else actual


explained(
    "metric",
    "share of {plain_rows} {qualifier}",
    _counted,
    "share of rows where the model is wrong; number of rows where the confidence is below 60%",
    "The rows that meet a TEST",
)
_MISSING = "(missing [values (in|of|for)] {column:of_column} [values]|{column:of_column} missing)"
_MISSED = "(missed {label:a_label} [{_:all_rows}]|{label:a_label} [{_:all_rows}] [that is] missed)"
_RATE = "({label:a_label} (rate|share)|share of {label:a_label})"
others("metric", {
    "share of {plain_rows}": _counted,
    "share {rule:predicted}": lambda rule: RowsWhere(Holds(rule(Prediction()))),
    "number of {plain_rows} [{qualifier}]": partial(_counted, is_count=True),
    f"(share of {_MISSING}|missing rate (of|for|in) {{column:of_column}})": _missing,
    f"number of {_MISSING}": partial(_missing, is_count=True),
    f"share of {_MISSED}": partial(_missed, "false negative rate"),
    f"number of {_MISSED}": partial(_missed, "number of false negatives"),
    _RATE: _unclear_rate,
    f"(predicted {_RATE}|{{label:deciding}} rate|{{label:a_label}} prediction rate)": _predicted_rate,
    f"(actual|true|real|observed) {_RATE}": _actual_rate,
})  # fmt: skip
also("same_elsewhere", "(actual|true|real|observed) (rate|share|one)", lambda: _actual_beside)
for _outcome in "true positives", "false positives", "true negatives", "false negatives":
    also("count_of", _outcome, partial(ConfusionMetric, METRICS[f"number of {_outcome}"]))
