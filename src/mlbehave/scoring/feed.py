"""Which columns of a table a model gets, and how."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from mlbehave import names, words
from mlbehave.changes.rows import ChangedRows
from mlbehave.data import columns, numbers
from mlbehave.data.columns import Form, Positions
from mlbehave.data.table import Table
from mlbehave.models.predictor import Predictor


@dataclass(frozen=True)
class Input:
    name: str
    column: str
    form: Form | None


@dataclass(frozen=True, eq=False)
class Feed:
    predictor: Predictor
    table: Table
    inputs: tuple[Input, ...]

    @cached_property
    def forms(self) -> dict[str, Form | None]:
        return {each.column: each.form for each in self.inputs}

    def batch(self, positions: Positions, changed: Mapping[str, pd.Series]) -> pd.DataFrame:
        """A copy, so that a model that edits its input harms nothing."""
        as_categories = self.predictor.model.takes_categories and not self.predictor.prepare
        batch = {}
        for place, each in enumerate(self.inputs):
            if each.column in changed:
                values = numbers.in_form(changed[each.column], each.form)
            else:
                values = columns.at(self.table.column(each.column, each.form), positions)
            if each.form == "text":
                values = self.predictor.spelled(place, values, self.table.is_typed_by_hand(each.column))
            if not (as_categories or self.table.is_stored_as_category(each.column)):
                values = columns.ordinary(values)
            batch[each.name] = values.reset_index(drop=True)
        return pd.DataFrame(batch, pd.RangeIndex(len(positions)), copy=True)

    def changed_batch(self, rows: ChangedRows, places: Positions, variants: Positions) -> pd.DataFrame:
        """What the model gets for pairs of a row and a variant."""
        changed = {name: rows.after(name, places, variants) for name in rows.changed_columns if name in self.forms}
        return self.batch(rows.positions[places], changed)


def connect(predictor: Predictor, table: Table, withheld: Collection[str], aliases: Mapping[str, str]) -> Feed:
    """`withheld` holds the true answer. A model whose inputs are unknown gets every other column."""
    if predictor.prepare or predictor.inputs is None:
        every = (Input(name, table.name_of(name, aliases), None) for name in table.headings)
        inputs = [each for each in every if each.column not in withheld]
        return Feed(predictor, table, tuple(inputs))
    found = {name: table.find(name, aliases) or names.respelled(name, table.names) for name in predictor.inputs}
    if absent := [name for name, column in found.items() if column is None]:
        near = names.nearest(absent[0], [name for name in table.names if name not in found.values()], likeness=0.6)
        raise predictor.error(
            f"reads {words.listed(absent)}, which cannot be found in "
            f"{table.title}. {f'Is it named {words.quoted(near)} there?' if near else 'Add what is missing.'}"
        )
    if leaked := [column for column in found.values() if column in withheld]:
        raise predictor.error(
            f"reads {words.quoted(leaked[0])}, which holds the true "
            "answer. Train it without that column, or name another as the true answer."
        )
    inputs = [Input(name, str(found[name]), form) for name, form in zip(found, predictor.forms(), strict=True)]
    return Feed(predictor, table, tuple(inputs))
