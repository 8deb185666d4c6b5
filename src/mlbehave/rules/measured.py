"""A metric measured in a scenario, with what its evidence needs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from mlbehave import words
from mlbehave.assertions.details import Detail, as_example
from mlbehave.assertions.evidence import Evidence
from mlbehave.checks import wording
from mlbehave.checks.measurement import Measurement
from mlbehave.checks.metric_evidence import Witness
from mlbehave.data import columns
from mlbehave.data.columns import Floats, Positions
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import MetricName, Scope, StepTable, Subject
from mlbehave.measuring.gather import gather
from mlbehave.measuring.request import Gathered, Request
from mlbehave.metrics.numbers import ROWS
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.groupings import grouping
from mlbehave.project.other_data import check_unseen, on_training_rows
from mlbehave.project.readings import answers_of, unlearned_notes
from mlbehave.project.related import relatedness
from mlbehave.project.setup import Setup
from mlbehave.rules import coverage, filters
from mlbehave.rules.surroundings import identifying, suspects


@dataclass(frozen=True)
class Measured:
    request: Request
    gathered: Gathered
    found: Measurement
    scope: Scope

    @property
    def witness(self) -> Witness:
        request = self.request
        columns_in_use = partial(suspects, request.setup, request.rows, Subject("prediction"))
        return Witness(self._describe, columns_in_use, self._sureness)

    def completed(self, evidence: Evidence, parted_by: Iterable[str] = ()) -> Evidence:
        """With the rows that were left out on the way, and what was done to the rest."""
        setup, rows = self.request.setup, self.request.rows
        weightless = int((self.found.weights == 0).sum())
        gaps = int((~self.found.counted).sum()) - weightless
        passed_by = {wording.NOT_ALTERED: len(setup.rows.positions) - len(rows.positions)}
        evidence.rows_left_out = setup.left_out(
            {**passed_by, "with no value": gaps, "with a weight of 0": weightless, **evidence.rows_left_out}
        )
        if rows.changed_columns:
            altered = rows.altered(0)
            evidence.example = as_example(self._changes(np.array([altered.argmax()])))
            evidence.notes.append(f"The change altered {words.count(int(altered.sum()), 'row')}.")
        if setup.weight and self.found.metric.definition.is_count:
            evidence.notes.append("Each row counts once, whatever its weight.")
        elif setup.weight:
            evidence.notes.append(f"Rows are weighted by {words.quoted(setup.weight)}.")
        if self.scope.confidence and any(dict(setup.related).values()):
            related = words.listed(self.found.related().columns, "or")
            evidence.notes.append(f"The confidence allows for rows with the same {related} being related.")
        subject = self.request.name.subject
        if self.found.metric.definition is not ROWS and not (subject and subject.kind == "column"):
            evidence.notes += unlearned_notes(setup, rows.positions, self.request.production)
        return coverage.of_metric(evidence, setup, rows, self.request.name, self.scope.groups, parted_by)

    def _changes(self, places: Positions) -> list[Detail]:
        rows, title = self.request.rows, self.request.setup.title
        changed = [
            Detail(title(name), columns.at(rows.current(name), places), columns.at(rows.before(name), places))
            for name in rows.changed_columns
        ]
        return [*identifying(self.request.setup, rows.positions[places], (), rows), *changed]

    def _describe(self, places: Positions) -> list[Detail]:
        return [
            *self._changes(places),
            *(Detail(title, each.take(places)) for title, each in self.gathered.shown().items()),
        ]

    def _sureness(self) -> Floats | None:
        answers = answers_of(self.request.setup, False, self.request.rows, probabilities=True)[0]
        return answers.max(axis=1) if answers.ndim == 2 else None


def measure(
    setup: Setup,
    change: ChangedRows | None,
    name: MetricName,
    scope: Scope,
    costs: StepTable | None = None,
    groups_needed: int = 1,
) -> Measured:
    if change:
        change.check_fit_to_sum_up()
    if name.rows == "training":
        if change:
            raise CannotJudge("A change is made to the rows that are judged, and not to those that it learned from.")
        setup = on_training_rows(setup)
    elif name.rows == "test":
        check_unseen(setup)
    if scope.known_only:
        setup, change = _with_known_answers(setup, change)
    request = Request(setup, name, change or setup.rows, costs)
    gathered, positions = gather(request), request.rows.positions
    if name.rows:
        gathered = replace(gathered, metric=replace(gathered.metric, title=f"{name.rows} {gathered.metric.title}"))
    counted = np.ones(len(positions), bool) if gathered.gaps is None else ~gathered.gaps
    if not counted.any():
        raise CannotJudge(f"The {gathered.metric.title} is undefined, because none of these rows has a value.")
    weights = None if gathered.metric.definition.is_count else setup.weights(positions)
    counted = counted if weights is None else counted & (weights > 0)
    groups = grouping(setup, positions, scope.groups)
    judged = np.array([0])
    if (
        groups and gathered.metric.definition is ROWS and groups_needed == 1 and not groups.least
    ):  # No row is a count too.
        judged = np.arange(groups.count) if groups.unaltered is None else np.flatnonzero(~groups.unaltered)
    elif groups:
        judged = np.flatnonzero(groups.judged(counted, groups_needed))
    lots = cache(lambda: setup.random.normal("lots", positions))
    weights = np.ones(len(positions)) if weights is None else weights
    seed, related = setup.project.settings.seed, cache(partial(relatedness, setup, positions))
    found = Measurement(gathered.metric, gathered.cases, weights, counted, groups, judged, lots, seed, related)
    return Measured(request, gathered, found, scope)


def _with_known_answers(setup: Setup, change: ChangedRows | None) -> tuple[Setup, ChangedRows | None]:
    setup = replace(setup, filters=(*setup.filters, filters.with_a_known_answer()))
    if change:
        change = change.narrowed(np.isin(change.positions, setup.rows.positions))
        change.check_altered()
    return setup, change
