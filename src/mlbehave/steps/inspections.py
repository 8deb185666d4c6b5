"""Sentences about what a model relies on, and about the data against the training data."""

from mlbehave.errors import CannotJudge
from mlbehave.expressions.values import Value
from mlbehave.grammar.strictness import Demands, ceiling, floor
from mlbehave.grammar.templates import choices
from mlbehave.runner.bridge import then
from mlbehave.scenario import Scenario

choices("be", {"be": True, "not be": False})
choices("inputs", {"column": False, "input": True})
choices("measure", ["AUC", "R2"])
FOR_VALUES = "[[,] for values with at least {least:count} rows]"


def _bounded(number: float, least: int | None = None, **about: object) -> Demands:
    """Return the demands of a rule with an upper bound, for values with at least `least` rows."""
    return {"about": tuple(about.items()), "bound": ceiling(number), "size": ceiling(least or 0)}


@then(
    "{column} should {wanted:be} (among the {count} most important columns|the most important column)",
    '"row id" should not be among the 3 most important columns',
    demands=lambda column, wanted, count=1: {"about": (column, wanted), "top": (ceiling if wanted else floor)(count)},
)
def importance(scenario: Scenario, column: str, wanted: bool, count: int = 1) -> None:
    """A column's importance is how far shuffling it moves the answers, on average. An id near the top means a leak.
    A column that lies past the range of the training data, as a running id does, is given values from there.

    Examples:
        Then "income" should be the most important column
    """
    from mlbehave.checks.importance import judge_importance

    scenario.report(judge_importance(scenario.as_given(), column, count, wanted))


@then(
    "the model should not use {names:column+}",
    'the model should not use "sex"',
    demands=lambda names: {"columns": frozenset(names)},
)
def does_not_use(scenario: Scenario, names: tuple[str, ...]) -> None:
    """Fails if the column is a named input, or if changing it moves any answer. The values tried come from the data and
    from any training data, and for a number or date also from beyond them.

    Examples:
        Then the model should not use "sex" or "race"
    """
    from mlbehave.checks.importance import judge_use

    scenario.report(*(judge_use(scenario.as_given(), name) for name in names))


@then(
    "{column} should not be predictable from the model's inputs with an AUC above {number} " + FOR_VALUES,
    '"sex" should not be predictable from the model\'s inputs with an AUC above 0.8',
    demands=_bounded,
)
def no_proxy(scenario: Scenario, column: str, number: float, least: int | None = None) -> None:
    """Finds inputs that stand in for this column. Boosted trees learn it from half of the rows, and guess the other
    half. The evidence names the inputs that tell most alone. Each value is tried, and one with too few rows is an error
    unless the step ends `for values with at least 30 rows`.
    """
    from mlbehave.checks import leakage

    scenario.report(leakage.judge_proxy(scenario.as_given(), column, number, least))


@then(
    "no single {inputs} should predict the true answer with an {measure} above {number} " + FOR_VALUES,
    "no single column should predict the true answer with an AUC above 0.95",
    demands=_bounded,
)
def no_leak(scenario: Scenario, inputs: bool, measure: str, number: float, least: int | None = None) -> None:
    """Finds a column that gives the true answer away. `column` looks at all of the data's, and `input` only at the
    model's. Write `R2` where the answer is a quantity.
    """
    from mlbehave.checks import leakage

    scenario.report(leakage.judge_single_columns(scenario.as_given(), inputs, measure, number, least))


@then(
    "(no row|at most {share:percentage} of [the] rows) should also be in the training data "
    "[[,] compared on {named:column+}]",
    "no row should also be in the training data",
    demands=lambda share=0, named=(): {"about": named, "share": ceiling(share)},
)
def no_shared_rows(scenario: Scenario, share: float = 0, named: tuple[str, ...] = ()) -> None:
    """Finds rows that the model has learned from. They are compared on the model's inputs, so that an id hides nothing,
    or on the columns that you name. Letter case, leading zeros and rounding to float32 hide nothing either.

    Examples:
        Then at most 5% of rows should also be in the training data, compared on "customer id"
    """
    from mlbehave.checks import leakage

    if not 0 <= share < 1:
        raise CannotJudge("Give a share of rows from 0% to below 100%.")
    scenario.report(leakage.judge_overlap(scenario.as_given(), share, named))


@then(
    "every {column} should be later than the training data's", 'every "date" should be later than the training data\'s'
)
def later_than_training(scenario: Scenario, column: str) -> None:
    """Each row's date must be later than the latest in the training data. A missing date fails."""
    from mlbehave.checks import leakage

    scenario.report(leakage.judge_time_order(scenario.source, column))


@then("the data should have the same columns and types as the training data")
def same_schema(scenario: Scenario) -> None:
    """Compares the columns' names, and whether they hold numbers, text, dates or true and false. The true answer may be
    absent.
    """
    from mlbehave.checks import drift

    scenario.report(drift.judge_schema(scenario.as_given()))


@then(
    "({subject} should not|no column should) have drifted from the training data by more than {number} PSI",
    'the column "income" should not have drifted from the training data by more than 0.2 PSI',
    demands=_bounded,
)
def no_drift(scenario: Scenario, number: float, subject: Value | None = None) -> None:
    """Compares how the values are spread with the training data, by the population stability index. `no column` checks
    each of the model's inputs, or if those are not known each column in common.

    Examples:
        Then no column should have drifted from the training data by more than 0.2 PSI
    """
    from mlbehave.checks import drift

    scenario.report(drift.judge_drift(scenario.source, subject, number))
