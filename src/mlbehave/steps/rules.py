"""Sentences that judge rows."""

from mlbehave.language.demands import of_row_rule
from mlbehave.language.terms import Groups, HowMany, Rule, Subject
from mlbehave.rules.rows import judge_rows
from mlbehave.runner.bridge import then
from mlbehave.scenario.scenario import Scenario


@then(
    "{subject} should {rule} [{how_many}] [{groups}]",
    "the prediction should not change for at least 90% of rows",
    weigh=lambda subject, rule, how_many=None, groups=None: {"about": subject, **of_row_rule(rule, how_many, groups)},
)
def rule_about_rows(
    scenario: Scenario, subject: Subject, rule: Rule, how_many: HowMany | None = None, groups: Groups | None = None
) -> None:
    """Any subject goes with any rule, share and grouping."""
    scenario.report(judge_rows(scenario.setup, scenario.changed, subject, rule, how_many or HowMany(), groups))
