"""Judging `the METRIC should ...`: against a bound, a rival, or its own value in other groups."""

from dataclasses import replace

from mlbehave.assertions.evidence import Evidence
from mlbehave.checks import between_groups
from mlbehave.checks.metric_evidence import evidence_of_metric
from mlbehave.checks.metric_verdicts import against_bound, against_rival, check_amount, relation_of
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Amount, Level, MetricName, Relation, Rival, Scope, StepTable, Value, Versus
from mlbehave.metrics.labels import CLUSTER_COUNT
from mlbehave.metrics.numbers import ROWS
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.setup import Setup
from mlbehave.rules.group_order import groups_in_order
from mlbehave.rules.measured import Measured, measure
from mlbehave.rules.rivals import rivalry


def judge_metric(
    setup: Setup,
    change: ChangedRows | None,
    name: MetricName,
    rule: Level | Versus,
    scope: Scope,
    costs: StepTable | None,
) -> Evidence:
    if isinstance(rule, Versus) and rule.rival.kind == "before" and change is None:
        if setup.baseline is None:
            raise CannotJudge("This rule compares before and after a change, but no When step makes one.")
        rule = replace(rule, rival=Rival("first training"))
    measured = _measured(setup, change, name, scope, costs)
    found = measured.found
    if isinstance(rule, Level):
        verdicts = against_bound(found, rule, scope.confidence)
        return measured.completed(evidence_of_metric(found, verdicts, measured.witness))
    relation_of(found.metric, rule)
    check_amount(found.metric, rule.amount)
    rival, its_cases, notes = rivalry(measured, rule, scope)
    evidence = evidence_of_metric(
        found, against_rival(found, rival, rule, scope.confidence), measured.witness, its_cases
    )
    evidence.notes += notes
    return measured.completed(evidence)


def judge_gap(
    setup: Setup, change: ChangedRows | None, name: MetricName, amount: Amount, scope: Scope, costs: StepTable | None
) -> Evidence:
    measured = _measured(setup, change, name, scope, costs, groups_needed=2)
    verdicts = between_groups.gap(measured.found, amount, scope.confidence)
    return measured.completed(evidence_of_metric(measured.found, verdicts, measured.witness))


def judge_ratio(
    setup: Setup, change: ChangedRows | None, name: MetricName, share: float, scope: Scope, costs: StepTable | None
) -> Evidence:
    """A `share` over 1 is of the lowest group."""
    if scope.groups is None:
        raise CannotJudge('Say which groups are compared, as in `in every "sex"`.')
    measured = _measured(setup, change, name, scope, costs, groups_needed=2)
    verdicts = between_groups.ratio(measured.found, share, scope.confidence)
    return measured.completed(evidence_of_metric(measured.found, verdicts, measured.witness))


def judge_order(
    setup: Setup,
    change: ChangedRows | None,
    name: MetricName,
    relation: Relation,
    scope: Scope,
    listed: tuple[Value, ...],
) -> Evidence:
    """`listed` is the order of the values, if the step gives one."""
    assert scope.groups is not None
    if len(scope.groups.keys) > 1:
        raise CannotJudge("Groups of two columns have no one order. Choose one.")
    measured = _measured(setup, change, name, scope, None, groups_needed=2)
    found, grouping = measured.found, measured.found.grouping
    assert grouping is not None
    groups = groups_in_order(measured.request, found, scope.groups.keys[0], listed)
    if len(groups) < 2:
        raise CannotJudge("Apart from the rows with no value, there is only one group, so there is no order to check.")
    has_a_value = grouping.of_row < grouping.count - grouping.has_missing
    found = replace(found, counted=found.counted & has_a_value, groups=groups)
    return replace(measured, found=found).completed(
        evidence_of_metric(found, between_groups.order(found, relation), None)
    )


def _measured(
    setup: Setup,
    change: ChangedRows | None,
    name: MetricName,
    scope: Scope,
    costs: StepTable | None,
    groups_needed: int = 1,
) -> Measured:
    measured = measure(setup, change, name, scope, costs, groups_needed)
    if scope.confidence and measured.found.metric.definition in (ROWS, CLUSTER_COUNT):
        raise CannotJudge(f"The {measured.found.metric.title} is simply counted. Leave out the confidence.")
    return measured
