"""The ways in which a Given step narrows the rows."""

from mlbehave import words
from mlbehave.data import columns, groups
from mlbehave.data.columns import Positions
from mlbehave.data.conditions import meets
from mlbehave.errors import CannotJudge, NoRowLeft
from mlbehave.grammar.terms import Condition, HowMany, Level, Subject
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.setup import RowFilter, Setup
from mlbehave.rules.rows import prepare

_BY_FILTERS, _NO_ANSWER = "by the filters", "with no known answer"


def by_column(typed: str, condition: Condition) -> RowFilter:
    def keep(setup: Setup, positions: Positions) -> Positions:
        name = setup.column(typed)
        column = columns.at(setup.table.column(name), positions)
        kept = positions.compress(meets(column, setup.without_label_names(name, condition), setup.table.day_first))
        if not len(kept):
            raise _nothing_left(words.quoted(typed), condition, groups.span(column))
        return kept

    return RowFilter(_BY_FILTERS, keep, column=typed)


def by_answer(subject: Subject, condition: Condition) -> RowFilter:
    def keep(setup: Setup, positions: Positions) -> Positions:
        prepared = prepare(setup, ChangedRows(setup.source, positions), subject, Level(condition), HowMany())
        trial, values = prepared.trial, next(prepared.values)
        kept = positions[~trial.judge(values, None)[0]]
        if not len(kept):
            raise _nothing_left(f"the {trial.title}", condition, groups.span(trial.show(values).rename(subject.kind)))
        return kept

    return RowFilter(_BY_FILTERS, keep, needs_model=True, is_on_prediction=not subject.production)


def with_a_known_answer() -> RowFilter:
    known = Condition("missing", negated=True)
    return RowFilter(_NO_ANSWER, lambda setup, rows: by_column(setup.truth_column(), known).keep(setup, rows), True)


def sample(size: int) -> RowFilter:
    return RowFilter("by sampling", lambda setup, positions: setup.random.sample(positions, size))


def _nothing_left(title: str, condition: Condition, span: str) -> CannotJudge:
    return NoRowLeft(f"There is no row where {title} is {condition}, so nothing would be checked. {span}")
