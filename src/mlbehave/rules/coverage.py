"""Which layer a rule checks, and which columns it exercises in which kind of test."""

from collections.abc import Iterable

from mlbehave.assertions.evidence import Evidence
from mlbehave.grammar.terms import Comparison, Groups, MetricName, Rule, Subject
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.setup import Setup


def covering(evidence: Evidence, setup: Setup, layer: str, **kinds: Iterable[str]) -> Evidence:
    """The kinds are `cases`, `invariance`, `direction`, `groups`, `reliance` and `data`."""
    titles = {kind: sorted({setup.title(setup.column(name)) for name in each}) for kind, each in kinds.items()}
    evidence.layer, evidence.covers = layer, {kind: each for kind, each in titles.items() if each}
    return evidence


def of_rows(
    evidence: Evidence, setup: Setup, rows: ChangedRows, subject: Subject, rule: Rule, groups: Groups | None
) -> Evidence:
    other = rule.other if isinstance(rule, Comparison) else None
    if subject.kind == "column":
        return covering(
            evidence, setup, "data", data=filter(None, [str(subject.name), other.column if other else None])
        )
    if isinstance(rule, Comparison) and other is None:
        kind = "invariance" if rule.relation == "equal" else "direction"
        return covering(evidence, setup, "behaviour", groups=_grouped(groups), **{kind: rows.moved_columns()})
    typed = setup.table.typed_columns
    expected = setup.column(other.column) if other and other.column else None
    if other and not typed and not rows.changed_columns and (expected is None or expected in setup.withheld):
        return covering(evidence, setup, "quality", groups=_parting(setup, groups))
    chosen = {*typed, *rows.changed_columns, *_filtered(setup)} - {expected, *setup.withheld}
    return covering(evidence, setup, "behaviour", cases=chosen, groups=_grouped(groups))


def of_metric(
    evidence: Evidence, setup: Setup, rows: ChangedRows, name: MetricName, groups: Groups | None, by: Iterable[str] = ()
) -> Evidence:
    """`by` holds further columns that part the rows."""
    keys = [key.subject.kind for key in groups.keys] if groups else []
    own = [str(name.subject.name)] if name.subject and name.subject.kind == "column" else []
    if (own or name.key == "number of rows") and set(keys) <= {"column"}:
        return covering(evidence, setup, "data", data=[*own, *_grouped(groups)])
    layer = "behaviour" if rows.changed_columns else "quality"
    return covering(evidence, setup, layer, invariance=rows.altered_columns(), groups=[*_parting(setup, groups), *by])


def _parting(setup: Setup, groups: Groups | None) -> list[str]:
    return [*_filtered(setup), *_grouped(groups)]


def _filtered(setup: Setup) -> list[str]:
    return [each.column for each in setup.filters if each.column]


def _grouped(groups: Groups | None) -> list[str]:
    return [str(key.subject.name) for key in (groups.keys if groups else ()) if key.subject.kind == "column"]
