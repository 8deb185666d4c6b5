"""The sentence about a row's top reasons."""

from mlbehave.assertions.reasons import ReasonAssertion
from mlbehave.expressions.groups import Groups
from mlbehave.expressions.reasons import HasReason
from mlbehave.grammar.terms import HowMany
from mlbehave.runner.bridge import assertion


@assertion("{has_reason} [{how_many}] [{groups}]", '"sex" should not be among the top 4 reasons')
def rule_about_reasons(
    has_reason: HasReason, how_many: HowMany | None = None, groups: Groups | None = None
) -> ReasonAssertion:
    """A row's reasons are the inputs that push it towards its predicted label, or upwards for a number, the strongest
    first. Inputs that tie for the last place all count.

    Examples:
        Then "debt_ratio" should be among the top 2 reasons for at least 90% of rows
        Then the top 2 reasons should not include "region"
    """
    return ReasonAssertion(has_reason, how_many or HowMany(), groups=groups)
