"""Sentences that judge a statistic."""

from mlbehave.assertions.base import Assertion
from mlbehave.assertions.between_groups import Ratio, Spread
from mlbehave.assertions.order import ORDERS, Order
from mlbehave.assertions.statistics import StatisticAssertion
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Expression
from mlbehave.expressions.costs import with_table
from mlbehave.expressions.groups import Groups
from mlbehave.expressions.metrics import RowCount
from mlbehave.expressions.predicates import Meets
from mlbehave.expressions.statistics import Measurement
from mlbehave.grammar.phrases import unsigned
from mlbehave.grammar.templates import choices, phrase
from mlbehave.grammar.terms import Amount, Condition, Operator, Relation, Scalar, StepTable
from mlbehave.metrics.regression import ROW_COUNT
from mlbehave.runner.bridge import assertion
from mlbehave.vocabulary.rules import LEAST_ROWS, Endings, Rule

#: A statistic, or one in a context.
AnyStatistic = Expression[Measurement]
WHERE = "[[,] where]"

choices("order", {wording: relation for relation, wording in ORDERS.items()})
choices("beyond", ["below", "above"])
phrase(
    "steps",
    f"with every {{keys:group+}} [[,] in the order {{listed:item+}}] {LEAST_ROWS}",
    lambda listed=(), **groups: (Groups(**groups), listed),
)


@assertion(
    f"{{metric:the_metric}} should {{rule:metric_rule}} {{endings}} {WHERE}",
    "the accuracy should be at least 80%",
    table=None,
)
def rule_about_a_metric(
    metric: AnyStatistic, rule: Rule, endings: Endings, table: StepTable | None = None
) -> Assertion:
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
    return StatisticAssertion(rule(with_table(metric, table)), **endings)


@assertion(
    "{metric:the_metric} should (differ by at most|not differ by more than) {amount} {groups:between} "
    f"{{endings}} {WHERE}",
    'the recall should differ by at most 5 percentage points between "sex" groups',
    table=None,
)
def spread(
    metric: AnyStatistic, amount: Amount, groups: Groups, endings: Endings, table: StepTable | None = None
) -> Assertion:
    """Bounds the gap between groups: the highest value less the lowest.

    Examples:
        Then the accuracy should not differ by more than 0.1 between "sex" and "race" groups with at least 30 rows
    """
    unsigned(amount)
    return Spread(with_table(metric, table), amount, **_with_groups(groups, endings))


@assertion(
    "{metric:the_metric} should be "
    "(at least {least:percentage} of the highest|at most {most:percentage} of the lowest) "
    f"{{endings}} {WHERE}",
    'the selection rate of "approved" should be at least 80% of the highest in every "sex"',
    table=None,
)
def ratio(
    metric: AnyStatistic,
    endings: Endings,
    least: float | None = None,
    most: float | None = None,
    table: StepTable | None = None,
) -> Assertion:
    """Holds each group against the highest or the lowest group, as the four-fifths rule does. Name the groups with `in
    every`.

    Examples:
        Then the error rate should be at most 125% of the lowest in every "region"
    """
    if not (0 < least <= 1 if least is not None else most is not None and most > 1):
        raise CannotJudge("A share of the highest is above 0% and at most 100%, and one of the lowest is over 100%.")
    return Ratio(with_table(metric, table), least or most or 1, **endings)


@assertion(
    "{metric:the_metric} should {order} {steps} {endings}",
    'the average "default" should rise with every decile of the probability',
)
def in_order(
    metric: AnyStatistic, order: Relation, steps: tuple[Groups, tuple[Scalar, ...]], endings: Endings
) -> Assertion:
    """Holds each group against the one before it. A tie fails `rise` and `fall`, and passes `not fall` and `not rise`.
    It takes one grouping, and no confidence. Texts with no order of their own need `in the order`.

    Examples:
        Then the average "loss" should rise with every "risk" in the order "low", "medium", "high"
    """
    groups, listed = steps
    return Order(metric, order, listed, **_with_groups(groups, endings))


@assertion("there should be {condition} [{label:text}] rows {endings}", "there should be at least 500 rows")
def enough_rows(condition: Condition, endings: Endings, label: str | None = None) -> Assertion:
    """Counts the rows that the filters leave. With a label, it counts those that have that true answer.

    Examples:
        Then there should be at least 50 "fraud" rows in every "region"
    """
    return StatisticAssertion(Meets(RowCount(ROW_COUNT, label), condition.simplified()), **endings)


@assertion(
    "no slice [by {among:column+}] of at least {count} [{label:text}] rows "
    "should have (a|its) {metric} {test:beyond} {value} {endings}",
    "no slice of at least 100 rows should have an accuracy below 60%",
)
def no_weak_slice(
    count: int,
    metric: AnyStatistic,
    test: Operator,
    value: Scalar,
    endings: Endings,
    among: tuple[str, ...] = (),
    label: str | None = None,
) -> Assertion:
    """Searches for a kind of row that the model serves badly, picked by one or two conditions. It fails if any such
    slice measures beyond the bound. It tries all columns but the answers, or those after `by`, and takes any metric but
    a count. With a label, the size counts the rows that have that true answer.

    Examples:
        Then no slice by "job" and "age" of at least 200 rows should have an error rate above 40%
        Then no slice of at least 30 "fraud" rows should have a recall below 50%
    """
    from mlbehave.checks.slices import NoWeakSlice

    return NoWeakSlice(metric, Condition(test, (value,)), count, among, label, **endings)


def _with_groups(groups: Groups, endings: Endings) -> Endings:
    if "groups" in endings:
        raise CannotJudge("This sentence already names its groups. Leave out `in every`, or add a filter.")
    return {**endings, "groups": groups}
