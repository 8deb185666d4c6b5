"""Sentences that change the rows."""

from mlbehave.errors import CannotJudge
from mlbehave.grammar.templates import phrase
from mlbehave.grammar.terms import Amount, Scalar, StepTable
from mlbehave.perturbations import images, tabular
from mlbehave.runner.bridge import when
from mlbehave.scenario import Scenario

phrase("whole", "in whole numbers", lambda: True)


@when("{column} is increased by {amount}", '"income" is increased by 10%', dry_run=True)
def increased(scenario: Scenario, column: str, amount: Amount) -> None:
    """Adds to the number in each row. A percentage is of the value's size, so 10% more turns -50 into -45.

    Examples:
        When "age" is increased by 5
    """
    scenario.perturb(tabular.shift, column, amount, 1)


@when("{column} is decreased by {amount}", '"age" is decreased by 5', dry_run=True)
def decreased(scenario: Scenario, column: str, amount: Amount) -> None:
    """Takes from the number in each row. A percentage is of the value's size, so 10% less turns -50 into -55."""
    scenario.perturb(tabular.shift, column, amount, -1)


@when("{column} is multiplied by {number}", '"income" is multiplied by 1,000', dry_run=True)
def multiplied(scenario: Scenario, column: str, number: float) -> None:
    """Multiplies the number in each row, as when a column arrives in the wrong unit."""
    scenario.perturb(tabular.multiply, column, number)


@when("{column} is set to {value}", '"sex" is set to "male"', dry_run=True)
def set_to(scenario: Scenario, column: str, value: Scalar) -> None:
    """Gives every row this number or category. A category must occur in the data, if there is data."""
    scenario.perturb(tabular.set_to, column, value)


@when("{column} is set to the new value {value}", '"region" is set to the new value "Atlantis"', dry_run=True)
def set_to_new(scenario: Scenario, column: str, value: Scalar) -> None:
    """Gives every row a category that the data does not hold."""
    scenario.perturb(tabular.set_to, column, value, True)


@when("{column} is changed from {old:value} to {new:value}", '"sex" is changed from "female" to "male"', dry_run=True)
def changed_from(scenario: Scenario, column: str, old: Scalar, new: Scalar) -> None:
    """Keeps only the rows that hold the first value, and gives them the second."""
    scenario.perturb(tabular.change_from, column, old, new)


@when("{column} is replaced as follows", '"region" is replaced as follows:', table=True)
def replaced(scenario: Scenario, column: str, table: StepTable) -> None:
    """Replaces values by a table headed `from` and `to`, whose lines all apply at once. A cell may be empty, for a
    missing value, or say `the new value "x"`.

    Examples:
          | from  | to    |
          | north | south |
          | south | north |
    """
    scenario.perturb(tabular.replace_values, column, table)


@when("{column} is missing", '"income" is missing', dry_run=True)
def missing(scenario: Scenario, column: str) -> None:
    """Empties the column in every row."""
    scenario.perturb(tabular.set_to, column, None)


@when("{column} is shuffled", '"region" is shuffled')
def shuffled(scenario: Scenario, column: str) -> None:
    """The scenario's rows trade their values of this column at random."""
    scenario.perturb(tabular.shuffle, column)


@when("{column} gets {percentage} noise [{ways}]", '"income" gets 5% noise')
def noisy(scenario: Scenario, column: str, percentage: float, ways: int = 1) -> None:
    """Adds normal noise. Its standard deviation is that share of the column's, or for an image of the range from black
    to white. Only an image can get it in several ways.

    Examples:
        When "photo" gets 5% noise in 3 ways
    """
    if scenario.setup.holds_images(scenario.setup.column(column)):
        share = images.checked_amount(percentage, 1, "%")
        scenario.perturb_images(column, "noised", lambda draws: (share, draws.below(images.SEEDS)), share, ways)
        return
    if ways > 1:
        raise CannotJudge("Only an image can get noise in several ways.")
    scenario.perturb(tabular.add_noise, column, percentage)


@when("{column} takes every other value", '"region" takes every other value')
def every_other_value(scenario: Scenario, column: str) -> None:
    """Tries each row with each other value that occurs in the data. A row meets a rule only if it does so with all of
    them.
    """
    scenario.perturb(tabular.every_other_value, column)


@when("{column} rises through its whole range [{whole}]", '"income" rises through its whole range', dry_run=True)
def rises(scenario: Scenario, column: str, whole: bool = False) -> None:
    """Tries each row at many values, from the data's least to its greatest. Every lower value is compared with every
    higher one, so small dips cannot add up unseen. After it, `should increase` means that the answer never falls and
    ends higher.
    """
    scenario.perturb(tabular.sweep, column, None, whole)


@when("{column} rises from {low:number} to {high:number} [{whole}]", '"income" rises from 20 to 200', dry_run=True)
def rises_between(scenario: Scenario, column: str, low: float, high: float, whole: bool = False) -> None:
    """Tries each row at many values in this range, and compares every lower value with every higher one.
    `in whole numbers` skips the fractions, as for a count.

    Examples:
        When "children" rises from 0 to 5 in whole numbers
    """
    scenario.perturb(tabular.sweep, column, (low, high), whole)
