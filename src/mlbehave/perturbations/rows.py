"""A scenario's rows under a change. Only the changed columns are held; the table is never touched."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data import columns, conditions, dates
from mlbehave.data.columns import Form, Mask, Positions
from mlbehave.data.table import SeededRandom, Table
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Value

MOST_VARIANTS = 100_000
MOST_PREDICTIONS = 1_000_000_000
MOST_REMEMBERED = 1_000_000


@dataclass(frozen=True)
class RowSource:
    """What a change may look at. `data` is the data before filters, where the scenario has any."""

    table: Table
    data: Table | None
    random: SeededRandom
    form: Callable[[str], Form | None]
    label_names: Mapping[str, Mapping[str, Value]]
    #: Refuses a text for a column if it is a slip for one of the model's categories.
    check_category: Callable[[str, str], None] = lambda name, text: None

    def column(self, name: str) -> pd.Series:
        return self.table.column(name, self.form(name))

    def has_data_on(self, name: str) -> bool:
        return self.data is not None and name in self.data.names

    def known(self, name: str) -> pd.Series:
        """Where known values, ranges and deviations come from."""
        return self.data.column(name, self.form(name)) if self.data and self.has_data_on(name) else self.column(name)

    def spelled(self, name: str, value: Value) -> Value:
        """A label's name as the label, and a date as the column writes dates."""
        value = dates.spelled_like(self.column(name), value, self.table.day_first)
        return conditions.unnamed(self.column(name), value, self.label_names.get(name, {}))


@dataclass(frozen=True)
class Edit:
    """A column's new values. Equal histories give a row of the table equal values, in any scenario."""

    values: pd.Series
    history: tuple[Hashable, ...]


@dataclass(frozen=True)
class Spread:
    """A column that takes each of `points` in turn. `own` is the place of a row's own value among them, or -1."""

    column: str
    points: pd.Series
    own: Positions
    is_sweep: bool
    #: Each point stands for an interval of a model's, so its every digit may matter.
    is_exact: bool = False
    only_whole: bool = False
    #: Where rows take only some of the points: for each turn and row the point's place, or -1 once it has had its last.
    schedule: Positions | None = None
    #: With a schedule, equal histories give a row of the table equal values at each turn.
    history: Hashable = None

    @property
    def turns(self) -> int:
        return len(self.points if self.schedule is None else self.schedule)

    def point_at(self, turn: Any, rows: Any = ...) -> Any:
        return turn if self.schedule is None else self.schedule[turn, rows]

    @cached_property
    def listed(self) -> list[Any]:
        return self.points.tolist()


@dataclass(frozen=True)
class ChangedRows:
    """Each row has one variant, or one for every combination of the spreads' points, a sweep's changing fastest."""

    source: RowSource
    positions: Positions
    edits: Mapping[str, Edit] = field(default_factory=dict)
    spreads: tuple[Spread, ...] = ()
    #: The model as a sum of trees, if scoring may ask only those that the change bears on.
    trees: Any = None

    @property
    def changed_columns(self) -> list[str]:
        return [*self.edits, *(spread.column for spread in self.spreads)]

    @property
    def sweep(self) -> Spread | None:
        return self.spreads[-1] if self.spreads and self.spreads[-1].is_sweep else None

    @property
    def is_summed_change(self) -> bool:
        return self.trees is not None and self.sweep is None

    @property
    def variant_count(self) -> int:
        return math.prod(spread.turns for spread in self.spreads)

    @property
    def is_worth_remembering(self) -> bool:
        """The answers for a sweep would otherwise grow with its rows times its points."""
        sweep, count = self.sweep, self.variant_count * max(len(self.positions), 100)
        return sweep is None or (sweep.schedule is None and count <= MOST_REMEMBERED)

    def unchanged(self) -> "ChangedRows":
        return ChangedRows(self.source, self.positions)

    def before(self, column: str) -> pd.Series:
        return columns.at(self.source.column(column), self.positions)

    def current(self, column: str) -> pd.Series:
        """A column that a further step is about to change."""
        if any(spread.column == column for spread in self.spreads):
            raise _changed_twice(column)
        return self.edits[column].values if column in self.edits else self.before(column)

    def shown(self, column: str) -> pd.Series:
        """After any edit, and otherwise as the table has it, whatever form the model takes it in."""
        if column in self.edits:
            return self.edits[column].values
        return columns.at(self.source.table.column(column), self.positions)

    def edited(self, column: str, new: pd.Series, how: Hashable, afresh: bool = False) -> "ChangedRows":
        """`afresh` says that the new values do not depend on the present ones."""
        earlier = self.edits[column].history if column in self.edits and not afresh else ()
        return replace(self, edits={**self.edits, column: Edit(new, (*earlier, how))})

    def places_among(self, points: pd.Series, column: str) -> Positions:
        """Where each row's own value stands among the points, or -1."""
        return np.asarray(pd.Index(points).get_indexer(pd.Index(self.before(column))))

    def spread_over(self, column: str, points: pd.Series, is_sweep: bool, only_whole: bool = False) -> "ChangedRows":
        if column in self.changed_columns:
            raise _changed_twice(column)
        if is_sweep and self.sweep:
            raise CannotJudge("Only one column can rise at a time. Give the second a When and Then of its own.")
        check_size(self.variant_count * len(points), len(self.positions), is_sweep)
        own = self.places_among(points, column)
        spreads = sorted(
            [*self.spreads, Spread(column, points, own, is_sweep, only_whole=only_whole)],
            key=lambda spread: spread.is_sweep,
        )
        return replace(self, spreads=tuple(spreads))

    def varied(
        self, column: str, points: pd.Series, own: Positions, schedule: Positions, how: Hashable
    ) -> "ChangedRows":
        """Each row gets its own variants of a column, in place of any edit or earlier variants of it."""
        edits = dict(self.edits)
        earlier = [each.history for each in self.spreads if each.column == column]
        history = (*(edits.pop(column).history if column in edits else earlier), how, len(schedule))
        spread = Spread(column, points, own, False, schedule=schedule, history=history)
        return replace(self, edits=edits, spreads=(spread, *(each for each in self.spreads if each.column != column)))

    def scheduled(self, schedule: Positions) -> "ChangedRows":
        (sweep,) = self.spreads
        return replace(self, spreads=(replace(sweep, schedule=schedule, history=object()),))

    def summed(self, trees: object) -> "ChangedRows":
        return replace(self, trees=trees)

    def narrowed(self, keep: Mask | Positions) -> "ChangedRows":
        edits = {name: Edit(edit.values.iloc[keep], edit.history) for name, edit in self.edits.items()}
        spreads = tuple(
            replace(each, own=each.own[keep], schedule=None if each.schedule is None else each.schedule[:, keep])
            for each in self.spreads
        )
        return ChangedRows(self.source, self.positions[keep], edits, spreads)

    @cached_property
    def _edited_rows(self) -> dict[str, Mask]:
        return {name: columns.differs(self.before(name), edit.values) for name, edit in self.edits.items()}

    def _points(self, variant: Any, rows: Any = ...) -> list[tuple[Spread, Any]]:
        return [(spread, spread.point_at(turn, rows)) for spread, turn in self._turns(variant)]

    def _turns(self, variant: Any) -> list[tuple[Spread, Any]]:
        turns = np.unravel_index(variant, [s.turns for s in self.spreads]) if self.spreads else ()
        return list(zip(self.spreads, turns, strict=True))

    def exists(self, variant: int) -> Mask:
        """The rows that have this variant: a row's own value is none of its other values."""
        rows = np.ones(len(self.positions), bool)
        for spread, point in self._points(variant):
            if spread.schedule is not None:
                rows &= point >= 0
            elif not spread.is_sweep:
                rows &= spread.own != point
        return rows

    def altered(self, variant: int, among: Collection[str] | None = None) -> Mask:
        """The rows that differ from the table's, in any column or in those `among`."""
        rows = np.zeros(len(self.positions), bool)
        for name, edited in self._edited_rows.items():
            if among is None or name in among:
                rows |= edited
        for spread, point in self._points(variant):
            if among is None or spread.column in among:
                rows |= spread.own != point
        return rows & self.exists(variant)

    def moved_columns(self) -> list[str]:
        """Those that differ between two values which a rule compares. In a sweep, only the rising one does."""
        return [self.sweep.column] if self.sweep else self.altered_columns()

    def altered_columns(self) -> list[str]:
        spread = [s.column for s in self.spreads if len(s.points) > 1 or (s.own < 0).any()]
        return [*(name for name, rows in self._edited_rows.items() if rows.any()), *spread]

    def check_altered(self) -> None:
        if not self.altered_columns() or not any(self.altered(n).any() for n in range(self.variant_count)):
            raise CannotJudge(
                f"The When steps alter none of the {words.count(len(self.positions), 'row')}, so nothing would be "
                "checked. Make a change that these rows do not already have, or choose other rows."
            )

    def check_one_variant(self, or_else: str) -> None:
        """`or_else` ends the message."""
        if self.spreads:
            raise CannotJudge(f"That When step gives each row several variants, {or_else}")

    def check_fit_to_sum_up(self) -> None:
        self.check_altered()
        self.check_one_variant("so the rows have no one metric or spread. Make a change that gives each row just one.")

    def history(self, variant: int, among: Collection[str]) -> Hashable:
        histories = {name: edit.history for name, edit in self.edits.items()}
        for spread, turn in self._turns(variant):
            value = spread.listed[turn] if spread.schedule is None else (spread.history, int(turn))
            histories[spread.column] = (("set", value),)
        return frozenset((name, history) for name, history in histories.items() if name in among)

    def after(self, column: str, rows: Positions, variants: Positions) -> pd.Series:
        """A column's values for pairs of a row, given by its place in `positions`, and a variant."""
        for spread, points in self._points(variants, rows):
            if spread.column == column:
                return spread.points.take(points).set_axis(self.positions[rows])
        return columns.at(self.current(column), rows)


def check_size(variants: int, rows: int, is_sweep: bool) -> None:
    if variants > MOST_VARIANTS or variants * rows > MOST_PREDICTIONS:
        raise CannotJudge(
            f"That makes {variants:,} variants of each of {words.count(rows, 'row')}. The limit is "
            f"{MOST_VARIANTS:,} a row and {MOST_PREDICTIONS:,} in all. "
            f"{'Narrow the range' if is_sweep else 'Shuffle the column'}, or take a sample."
        )


def _changed_twice(column: str) -> CannotJudge:
    return CannotJudge(
        f"One step gives {words.quoted(column)} many values and another changes it too. "
        "Give each a When and Then of its own."
    )
