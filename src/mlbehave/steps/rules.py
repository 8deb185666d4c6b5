"""Sentences that judge rows."""

from mlbehave.grammar.strictness import of_row_rule
from mlbehave.grammar.terms import Comparison, Groups, HowMany, Rule, Subject
from mlbehave.rules.rows import judge_rows
from mlbehave.rules.series import in_each_training, judge_stability
from mlbehave.runner.bridge import then
from mlbehave.scenario import Scenario


@then(
    "{subject} should {rule} [{how_many}] [{groups}]",
    "the prediction should not change for at least 90% of rows",
    weigh=lambda subject, rule, how_many=None, groups=None: {"about": subject, **of_row_rule(rule, how_many, groups)},
)
def rule_about_rows(
    scenario: Scenario, subject: Subject, rule: Rule, how_many: HowMany | None = None, groups: Groups | None = None
) -> None:
    """Judges each row by itself. Every row must meet the rule, unless you say how many. Put it together from a subject,
    a rule, and if you wish a share and groups.

    Examples:
        Then the prediction should be "approved"
        Then the probability of "approved" should not decrease by more than 1 percentage point
        Then the score should increase on average in every "region"
        Then the column "age" should be between 18 and 100
    """
    setup, change, how_many = scenario.setup, scenario.changed, how_many or HowMany()
    if len(setup.trainings) > 1 and change is None and isinstance(rule, Comparison) and rule.other is None:
        scenario.report(judge_stability(setup, subject, rule, how_many, groups))
    else:
        scenario.report(in_each_training(setup, lambda each: judge_rows(each, change, subject, rule, how_many, groups)))
