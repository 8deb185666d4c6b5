"""Sentences that judge a metric."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from mlbehave.assertions.evidence import Evidence
from mlbehave.errors import CannotJudge
from mlbehave.grammar import phrases
from mlbehave.grammar.parser import phrase
from mlbehave.grammar.strictness import Demands, ceiling, floor, of_rule, of_scope
from mlbehave.grammar.terms import (
    Amount,
    Comparison,
    Condition,
    Groups,
    Level,
    MetricName,
    Relation,
    Scope,
    StepTable,
    Test,
    Value,
    Versus,
)
from mlbehave.metrics.base import METRICS
from mlbehave.rules import metrics
from mlbehave.rules.series import in_each_training
from mlbehave.runner.bridge import then
from mlbehave.scenario import Scenario

for _wording, _relation in [("rise", "above"), ("fall", "below"), ("not fall", "not below"), ("not rise", "not above")]:
    phrase("order", _wording, partial(str, _relation))
for _wording in "below", "above":
    phrase("beyond", _wording, partial(str, _wording))
phrase(
    "steps",
    f"with every {{keys:group+}} [[,] in the order {{listed:item+}}] {phrases.LEAST_ROWS}",
    lambda listed=(), **groups: (Groups(**groups), listed),
)
WHERE = "[[,] where]"


def _demands_of_a_metric(metric: MetricName, rule: Level | Versus, scope: Scope) -> Demands:
    """A total is smaller in each group, which may make a bound easier or harder."""
    is_total = metric.key in METRICS and METRICS[metric.key].is_total
    parts = {"total over": scope.groups and scope.groups.keys} if is_total else {}
    return {"about": metric, **of_rule(rule), **of_scope(scope), **parts}


@then(
    f"{{metric:the_metric}} should {{rule:metric_rule}} {{scope}} {WHERE}",
    "the accuracy should be at least 80%",
    table=None,
    weigh=_demands_of_a_metric,
)
def rule_about_a_metric(
    scenario: Scenario, metric: MetricName, rule: Level | Versus, scope: Scope, table: StepTable | None = None
) -> None:
    """Sums up the rows in one number, and holds it against a bound or a rival. Only a cost takes `where:` and a table,
    headed `mistake` and `cost`, or `actual`, `predicted` and `cost`. A right answer is free unless listed, and a
    mistake that occurs must be listed.

    Examples:
        Then the recall should be at least 70% in every "region" with 95% confidence
        Then the AUC should not be worse than the production model's
        Then the average cost should be below 70, where:
          | mistake        | cost |
          | false positive | 300  |
          | false negative | 200  |
    """
    is_against_the_first = isinstance(rule, Versus) and rule.rival.kind == "before" and scenario.changed is None
    _report(scenario, metrics.judge_metric, metric, rule, scope, table, but_the_first=is_against_the_first)


@then(
    "{metric:the_metric} should (differ by at most|not differ by more than) {amount} {groups:between} "
    f"{{scope}} {WHERE}",
    'the recall should differ by at most 5 percentage points between "sex" groups',
    table=None,
    weigh=lambda metric, amount, groups, scope: {
        "about": metric,
        **of_rule(Comparison("equal", amount)),
        **of_scope(_with(groups, scope)),
    },
)
def gap(
    scenario: Scenario, metric: MetricName, amount: Amount, groups: Groups, scope: Scope, table: StepTable | None = None
) -> None:
    """Bounds the gap between groups: the highest value less the lowest.

    Examples:
        Then the accuracy should not differ by more than 0.1 between "sex" and "race" groups with at least 30 rows
    """
    phrases.unsigned(amount)
    _report(scenario, metrics.judge_gap, metric, amount, _with(groups, scope), table)


@then(
    "{metric:the_metric} should be "
    "(at least {least:percentage} of the highest|at most {most:percentage} of the lowest) "
    f"{{scope}} {WHERE}",
    'the selection rate of "approved" should be at least 80% of the highest in every "sex"',
    table=None,
    weigh=lambda metric, scope, least=None, most=None: {
        "about": metric,
        "least": floor(least),
        "most": ceiling(most),
        **of_scope(scope),
    },
)
def ratio(
    scenario: Scenario,
    metric: MetricName,
    scope: Scope,
    least: float | None = None,
    most: float | None = None,
    table: StepTable | None = None,
) -> None:
    """Holds each group against the highest or the lowest group, as the four-fifths rule does. Name the groups with `in
    every`.

    Examples:
        Then the error rate should be at most 125% of the lowest in every "region"
    """
    if not (0 < least <= 1 if least is not None else most is not None and most > 1):
        raise CannotJudge("A share of the highest is above 0% and at most 100%, and one of the lowest is over 100%.")
    _report(scenario, metrics.judge_ratio, metric, least or most or 1, scope, table)


@then(
    "{metric:the_metric} should {order} {steps} {scope}",
    'the average "default" should rise with every decile of the probability',
    weigh=lambda metric, order, steps, scope: {
        "about": metric,
        "order": steps[1],
        **of_rule(Comparison(order)),
        **of_scope(_with(steps[0], scope)),
    },
)
def in_order(
    scenario: Scenario, metric: MetricName, order: Relation, steps: tuple[Groups, tuple[Value, ...]], scope: Scope
) -> None:
    """Holds each group against the one before it. A tie fails `rise` and `fall`, and passes `not fall` and `not rise`.
    It takes one grouping, and no confidence. Texts with no order of their own need `in the order`.

    Examples:
        Then the average "loss" should rise with every "risk" in the order "low", "medium", "high"
    """
    groups, listed = steps
    if scope.confidence:
        raise CannotJudge("An order takes no confidence. For steadier values, use quintiles or quartiles.")
    _report(scenario, metrics.judge_order, metric, order, _with(groups, scope), listed)


@then(
    "there should be {condition} [{label:text}] rows {scope}",
    "there should be at least 500 rows",
    weigh=lambda condition, scope, label=None: _demands_of_a_metric(
        MetricName("number of rows", label), Level(condition), scope
    ),
)
def enough_rows(scenario: Scenario, condition: Condition, scope: Scope, label: str | None = None) -> None:
    """Counts the rows that the filters leave. With a label, it counts those that have that true answer.

    Examples:
        Then there should be at least 50 "fraud" rows in every "region"
    """
    rule_about_a_metric(scenario, MetricName("number of rows", label), Level(condition), scope)


def _demands_of_slices(
    count: int,
    metric: MetricName,
    test: Test,
    value: Value,
    scope: Scope,
    among: tuple[str, ...] = (),
    label: str | None = None,
) -> Demands:
    bound = of_rule(Level(Condition(test, (value,)), wanted=False))
    search = {"size": ceiling(count), "rows of": label}
    columns = {"all columns": float(not among), **({"columns": frozenset(among)} if among else {})}
    return {"about": metric, **bound, **of_scope(scope), **search, **columns}


@then(
    "no slice [by {among:column+}] of at least {count} [{label:text}] rows "
    "should have (a|its) {metric} {test:beyond} {value} {scope}",
    "no slice of at least 100 rows should have an accuracy below 60%",
    weigh=_demands_of_slices,
)
def no_weak_slice(
    scenario: Scenario,
    count: int,
    metric: MetricName,
    test: Test,
    value: Value,
    scope: Scope,
    among: tuple[str, ...] = (),
    label: str | None = None,
) -> None:
    """Searches for a kind of row that the model serves badly, picked by one or two conditions. It fails if any such
    slice measures beyond the bound. It tries all columns but the answers, or those after `by`, and takes any metric but
    a count. With a label, the size counts the rows that have that true answer.

    Examples:
        Then no slice by "job" and "age" of at least 200 rows should have an error rate above 40%
        Then no slice of at least 30 "fraud" rows should have a recall below 50%
    """
    from mlbehave.checks import slices

    bad = Condition(test, (value,))
    _report(scenario, slices.judge_slices, metric, bad, count, among, scope, label)


def _report(scenario: Scenario, judge: Callable[..., Evidence], *details: Any, but_the_first: bool = False) -> None:
    scenario.report(
        in_each_training(scenario.setup, lambda each: judge(each, scenario.changed, *details), but_the_first)
    )


def _with(groups: Groups, scope: Scope) -> Scope:
    if scope.groups:
        raise CannotJudge("This sentence already names its groups. Leave out `in every`, or add a filter.")
    return replace(scope, groups=groups)
