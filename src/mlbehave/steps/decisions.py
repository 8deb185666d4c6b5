"""Sentences that say how scores become decisions, or where earlier predictions stand."""

from mlbehave.errors import CannotJudge
from mlbehave.grammar.templates import choices
from mlbehave.grammar.terms import Log, Period, Scalar, Selection
from mlbehave.project.models import ProductionModel, ScenarioModel
from mlbehave.runner.bridge import given
from mlbehave.scenario import Scenario

choices("which_model", {"the model": ScenarioModel, "the production model": ProductionModel})
choices("end", {"top": 1, "bottom": -1})
choices("side", {"at least": 1, "at most": -1})
Role = type[ScenarioModel]


@given(
    "{role:which_model} selects the {sign:end} ({share:percentage} [of [the] rows]|{count} rows) "
    "[in every [{period} of] {within:column}]",
    'the model selects the top 10% of rows in every "day"',
)
def selects_by_rank(
    scenario: Scenario,
    role: Role,
    sign: int,
    share: float | None = None,
    count: int | None = None,
    within: str | None = None,
    period: Period | None = None,
) -> None:
    """The rows with the highest scores, or the lowest, get the positive label. A share is rounded up, and ties at the
    edge are drawn by lot. With `in every`, that many are selected in each group.

    Examples:
        Given the model selects the bottom 100 rows in every week of "date"
    """
    if share is not None and not 0 < share < 1:
        raise CannotJudge("The share that is selected must be above 0% and below 100%.")
    scenario.describe(role, selection=Selection(sign, 0, share, count, within, period, len(scenario.setup.filters)))


@given("{role:which_model} selects scores of {sign:side} {number}", "the model selects scores of at least 620")
def selects_by_cut_off(scenario: Scenario, role: Role, sign: int, number: float) -> None:
    """The rows whose score reaches the cut-off get the positive label. The score is the model's number, or its
    probability of the positive label.
    """
    scenario.describe(role, selection=Selection(sign, number))


@given("{role:which_model} predictions are in {column}", 'the model\'s predictions are in "candidate_score"')
def logged_predictions(scenario: Scenario, role: Role, column: str) -> None:
    """Judges logged labels, numbers or scores in place of a model. Against a true answer of two labels, values from 0
    to 1 are probabilities of the positive one, unless all are 0 or 1.
    """
    _log(scenario, role, Log(column))


@given(
    "{role:which_model} probabilities [of {label:value}] are in {column}",
    'the model\'s probabilities of "fraud" are in "p_fraud"',
)
def logged_probabilities(scenario: Scenario, role: Role, column: str, label: Scalar | None = None) -> None:
    """Judges logged probabilities in place of a model. Write it once for each label; the last may be left out."""
    _log(scenario, role, Log(column, True, label))


def _log(scenario: Scenario, role: Role, log: Log) -> None:
    scenario.describe(role, logs=(*role(scenario.setup).spec.logs, log))
    if scenario.setup.data and not scenario.setup.cases:
        scenario.setup.column(log.column)
