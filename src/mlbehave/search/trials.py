"""Judging a rule on made-up rows, by the same filters, changes and model as on the data's."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlbehave.assertions import sweeps
from mlbehave.assertions.rows import RowAssertion
from mlbehave.data.columns import Floats, Positions
from mlbehave.errors import CannotJudge, NoRowLeft
from mlbehave.expressions.base import Source
from mlbehave.expressions.outcome import Comparator, Outcome
from mlbehave.expressions.row_tests import Where
from mlbehave.expressions.values import Values
from mlbehave.perturbations import tabular
from mlbehave.perturbations.rows import Change
from mlbehave.project.setup import Setup
from mlbehave.search.space import MadeUpRows, MadeUpTable, Space
from mlbehave.search.wording import in_words


@dataclass(frozen=True)
class Trial:
    """How some rows fared. It is about those that the filters and the When steps leave."""

    source: Source
    plan: sweeps.Plan
    comparator: Comparator[Values]
    outcome: Outcome

    @property
    def positions(self) -> Positions:
        return self.plan.rows.positions


@dataclass(frozen=True)
class Question:
    """Whether any row breaks a rule. `source` has the scenario's model, data, filters and changes."""

    source: Source
    rule: RowAssertion
    space: Space
    #: Those of the space's columns that a model gets.
    inputs: frozenset[str]

    @property
    def changes(self) -> tuple[Change, ...]:
        return self.source.rows.changes

    @cached_property
    def filters(self) -> tuple[Where, ...]:
        """The tests that a row must meet, from the Given steps and from the rule's own `where`."""
        given = (*self.source.setup.filters, *(self.rule.where.parts if self.rule.where else ()))
        return tuple(each for each in given if isinstance(each, Where))

    def on_the_data(self) -> Trial | None:
        """Judge the data's own rows. None if the filters or the changes leave none of them."""
        setup, own = self.source.setup, self.rule.where.parts if self.rule.where else ()
        return self._judged(replace(setup, any_row=None, filters=(*setup.filters, *own)))

    def on(self, rows: MadeUpRows, sweep_points: Floats | None = None) -> Trial | None:
        """Judge made-up rows. A sweep takes only the `sweep_points`, if they are given.

        As a matrix, those have a rising line for each row. Beside other variants, the first line serves for all.
        """
        try:
            return self._judged(self.setup_of(rows), sweep_points)
        except CannotJudge as error:
            raise self._with_its_row(error, rows, sweep_points) from error

    def setup_of(self, rows: MadeUpRows) -> Setup:
        """Return the scenario's setup with these rows in place of the data's."""
        return replace(self.source.setup, any_row=None, made_up=MadeUpTable(rows), filters=self.filters)

    def _with_its_row(self, error: CannotJudge, rows: MadeUpRows, sweep_points: Floats | None) -> CannotJudge:
        """Return an error that shows the made-up row which caused it. That is found by halving the rows."""
        while len(rows) > 1:
            for half in slice(len(rows) // 2), slice(len(rows) // 2, None):
                points = points_of(sweep_points, half)
                try:
                    self._judged(self.setup_of(rows.take(half)), points)
                except CannotJudge as its_own:
                    error, rows, sweep_points = its_own, rows.take(half), points
                    break
            else:
                return CannotJudge(f"A batch of made-up rows could not be judged. {error}")
        # Its number in a table of one row would be taken for one of the data's.
        why = re.sub(r"\b([Rr])ow 1\b", lambda found: "That row" if found[1] == "R" else "that row", f"{error}")
        return CannotJudge(
            f"A made-up row could not be judged: {in_words(self.source.setup, rows)}. "
            f"If there can be no such row, add a filter that leaves it out.\n{why}"
        )

    def _judged(self, setup: Setup, sweep_points: Floats | None = None) -> Trial | None:
        try:
            rows = setup.rows.changed(*self.changes)
            source = Source(setup, rows if self.changes else None)
            self.rule.check_change(source)
        except NoRowLeft:
            return None
        if sweep_points is None or rows.sweep is None or rows.sweep.is_listed:
            plan = scored = sweeps.planned(source, self.rule.predicate)
        elif sweep_points.ndim == 1 or len(rows.varied_columns) > 1:
            shared = np.unique(np.atleast_2d(sweep_points)[0])
            plan = scored = sweeps.Plan(tabular.with_sweep_points(rows, shared, is_exact=True))
        else:
            points = np.unique(own := sweep_points[rows.positions])
            plan = sweeps.Plan(tabular.with_sweep_points(rows, points, is_exact=True))
            scored = sweeps.Plan(plan.rows.scheduled(np.searchsorted(points, own.T)))
        return Trial(source, plan, *self.rule.compared(source, scored))


def points_of(sweep_points: Floats | None, rows: Positions | slice) -> Floats | None:
    """Return the points of a sweep for some of its rows."""
    return sweep_points if sweep_points is None or sweep_points.ndim == 1 else sweep_points[rows]
