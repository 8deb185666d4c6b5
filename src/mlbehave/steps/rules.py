"""The sentence that judges each row."""

from mlbehave.assertions.rows import RowAssertion
from mlbehave.expressions.groups import Groups
from mlbehave.expressions.values import Value
from mlbehave.grammar.terms import HowMany
from mlbehave.runner.bridge import assertion
from mlbehave.vocabulary.rules import Rule


@assertion(
    "{subject} should {rule} [{how_many}] [{groups}]", "the prediction should not change for at least 90% of rows"
)
def rule_about_rows(
    subject: Value, rule: Rule, how_many: HowMany | None = None, groups: Groups | None = None
) -> RowAssertion:
    """Judges each row by itself. Every row must meet the rule, unless you say how many. Put it together from a subject,
    a rule, and if you wish a share and groups.

    Examples:
        Then the prediction should be "approved"
        Then the probability of "approved" should not decrease by more than 1 percentage point
        Then the score should increase on average in every "region"
        Then the column "age" should be between 18 and 100
    """
    return RowAssertion(rule(subject), how_many or HowMany(), groups=groups)
