"""Which columns of a table a model gets, in which batches, and which row is to blame when a batch fails."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.data import columns, dates, images, numbers
from mlbehave.data.columns import Form, Positions
from mlbehave.data.feature_names import FeatureNames
from mlbehave.data.row_groups import Unread
from mlbehave.data.table import Table
from mlbehave.errors import CannotJudge
from mlbehave.inference.categories import CategoryCheck
from mlbehave.models.answers import Refused
from mlbehave.models.predictor import Method, Predictor
from mlbehave.perturbations.rows import ChangedRows

MOST_CELLS_IN_A_BATCH = 10_000_000


@dataclass(frozen=True)
class Input:
    name: str
    column: str
    form: Form | None
    is_image: bool = False


@dataclass(frozen=True)
class Batch:
    """A model's rows, ready to be sent to another process. A text stands for a column that is yet to be read."""

    inputs: dict[str, pd.Series | str]
    count: int
    unread: Unread | None
    #: So that a model that edits its input harms nothing.
    needs_copy: bool

    def frame(self) -> pd.DataFrame:
        read = self.unread.read() if self.unread else {}
        inputs = {name: read[each] if isinstance(each, str) else each for name, each in self.inputs.items()}
        return pd.DataFrame(inputs, pd.RangeIndex(self.count), copy=self.needs_copy)


@dataclass(frozen=True, eq=False)
class ModelInputs:
    predictor: Predictor
    table: Table
    inputs: tuple[Input, ...]

    @cached_property
    def forms(self) -> dict[str, Form | None]:
        return {each.column: each.form for each in self.inputs}

    @cached_property
    def most_rows(self) -> int:
        """In one batch. An image counts by its pixels, going by the first that can be opened."""
        cells = len(self.inputs)
        for each in (each for each in self.inputs if each.is_image):
            with suppress(CannotJudge):
                first = self.table.column(each.column).dropna()[:1]
                cells += max(images.LEAST_PIXELS, sum(image.size for image in self.table.gallery.column(first)))
                continue
            cells += images.USUAL_PIXELS
        most = MOST_CELLS_IN_A_BATCH // max(1, cells)
        return min(most, self.predictor.model.most_rows or most)

    @cached_property
    def _date_units(self) -> dict[str, str]:
        if self.predictor.prepare or not self.predictor.model.takes_iso_dates:
            return {}
        held = {name: self.table.column(name, form) for name, form in self.forms.items()}
        return {name: dates.finest_unit(column) for name, column in held.items() if columns.is_date(column)}

    @cached_property
    def categories(self) -> CategoryCheck:
        inputs = [(each.column, each.form) for each in self.inputs]
        return CategoryCheck(self.predictor, self.table, inputs, lambda positions: self.batch(positions, {}))

    def batch(self, positions: Positions, changed: Mapping[str, pd.Series]) -> pd.DataFrame:
        return self._packed(positions, changed, is_for_elsewhere=False).frame()

    def batch_size(self, asked: int) -> int:
        return max(1, min(asked, self.most_rows))

    def batches(self, positions: Positions, size: int) -> Iterator[pd.DataFrame]:
        """Of unchanged rows, and of at most that `size`."""
        size = self.batch_size(size)
        return (self.batch(positions[start : start + size], {}) for start in range(0, len(positions), size))

    def changed_batch(self, rows: ChangedRows, places: Positions, variants: Positions) -> pd.DataFrame:
        """What the model gets for pairs of a row and a variant."""
        return self.packed(rows, places, variants, is_for_elsewhere=False).frame()

    def packed(self, rows: ChangedRows, places: Positions, variants: Positions, is_for_elsewhere: bool) -> Batch:
        changed = {name: rows.after(name, places, variants) for name in rows.changed_columns if name in self.forms}
        batch = self._packed(positions := rows.positions[places], changed, is_for_elsewhere)
        self.categories.check_rows(positions, changed)
        return batch

    def _packed(self, positions: Positions, changed: Mapping[str, pd.Series], is_for_elsewhere: bool) -> Batch:
        model, may_wait = self.predictor.model, is_for_elsewhere or self.table.is_large
        as_categories, rows = model.takes_categories and not self.predictor.prepare, columns.as_run(positions)
        batch: dict[str, pd.Series | str] = {}
        if not may_wait:
            self.table.expect(self.forms)
        for place, each in enumerate(self.inputs):
            if (
                may_wait
                and each.column not in changed
                and not each.is_image
                and self.table.can_wait(each.column, each.form)
            ):
                batch[each.name] = each.column
                continue
            if each.column in changed:
                values = numbers.in_form(changed[each.column], each.form)
            else:
                values = columns.at(self.table.column(each.column, each.form), rows)
            if each.is_image:
                batch[each.name] = self.table.gallery.column(values).reset_index(drop=True)
                continue
            if each.column in changed and images.are_retouched(values):
                raise self.predictor.error(
                    f"gets {words.quoted(each.column)} as paths, and a changed image has none. Put "
                    f"images = [{words.quoted(each.column)}] in its settings, and it gets each image as an array."
                )
            if each.column in self._date_units and columns.is_date(values):
                values = dates.in_iso(values, self._date_units[each.column])
            if each.form == "text":
                values = self.predictor.spelled(place, values, self.table.is_typed_by_hand(each.column))
            if not (as_categories or self.table.is_stored_as_category(each.column)):
                values = columns.ordinary(values)
            batch[each.name] = values.reset_index(drop=True)
        waiting = list(dict.fromkeys(each for each in batch.values() if isinstance(each, str)))
        unread = self.table.unread(waiting, positions) if waiting else None
        return Batch(batch, len(positions), unread, needs_copy=bool(self.predictor.prepare) or not model.is_pure)


def connect(predictor: Predictor, table: Table, withheld: Collection[str], aliases: Mapping[str, str]) -> ModelInputs:
    """`withheld` holds the true answer. A model whose inputs are unknown gets every other column."""
    pictured = {*table.images, *(table.name_of(name, aliases) for name in predictor.settings.images)}
    is_only_image = predictor.model.reads_one_image and not predictor.prepare
    inputs = _inputs(predictor, table, withheld, aliases)
    return ModelInputs(
        predictor, table, tuple(replace(each, is_image=is_only_image or each.column in pictured) for each in inputs)
    )


def _only_input(predictor: Predictor, table: Table, withheld: Collection[str]) -> Input:
    """For a model that reads one text or image, and does not know its name."""
    kind = "image" if predictor.model.reads_one_image else "text"
    found = [*table.images] if kind == "image" else [each for each in [table.text_column or table.find("text")] if each]
    for name in () if found else (each for each in table.names if each not in withheld):
        with suppress(CannotJudge):
            found += [name] * (images.holds_paths if kind == "image" else columns.is_text)(table.column(name))
    if len(found) != 1:
        raise predictor.error(f'reads one {kind}. Say which column that is in its settings: inputs = ["COLUMN"].')
    return Input(found[0], found[0], predictor.forms()[0])


def _inputs(predictor: Predictor, table: Table, withheld: Collection[str], aliases: Mapping[str, str]) -> list[Input]:
    model = predictor.model
    if (model.reads_one_text or model.reads_one_image) and predictor.inputs is None and not predictor.prepare:
        return [_only_input(predictor, table, withheld)]
    if predictor.prepare or predictor.inputs is None:
        every = (Input(name, table.name_of(name, aliases), None) for name in table.headings)
        return [each for each in every if each.column not in withheld]
    found = {name: table.find(name, aliases) or names.respelled(name, table.names) for name in predictor.inputs}
    if absent := [name for name, column in found.items() if column is None]:
        near = names.nearest(absent[0], [name for name in table.names if name not in found.values()], similarity=0.6)
        raise predictor.error(
            f"reads {FeatureNames(absent, table, any_column=False).listed(absent)}, which cannot be found in "
            f"{table.title}. {f'Is it named {words.quoted(near)} there?' if near else 'Add what is missing.'}"
        )
    if leaked := [column for column in found.values() if column in withheld]:
        raise predictor.error(
            f"reads {words.quoted(leaked[0])}, which holds the true "
            "answer. Train it without that column, or name another as the true answer."
        )
    return [Input(name, str(found[name]), form) for name, form in zip(found, predictor.forms(), strict=True)]


MOST_COLUMNS_TRIED = 100


def refuses(feed: ModelInputs, method: Method, rows: pd.DataFrame) -> bool:
    try:
        feed.predictor.answer(rows.reset_index(drop=True).copy(), method)
    except CannotJudge as error:
        return isinstance(error, Refused)
    return False


def blame(
    refusal: Refused, feed: ModelInputs, method: Method, batch: pd.DataFrame, positions: Positions, changed: list[str]
) -> CannotJudge:
    """Works for any model, because it only asks the model about fewer rows and mended rows."""
    refused = partial(refuses, feed, method)
    start, end = 0, len(batch)
    while end - start > 1:
        middle = (start + end) // 2
        start, end = (start, middle) if refused(batch.iloc[start:middle]) else (middle, end)
    bad = batch.iloc[start:end]
    # The table's own rows are tried too, since a change may have spoiled the whole batch.
    spaced = np.unique(np.linspace(0, feed.table.length - 1, 8).astype(np.intp))
    others = pd.concat([batch.iloc[: min(start, 1)], feed.batch(spaced, {})])
    good = next((row for n in range(len(others)) if not refused(row := others.iloc[n : n + 1])), None)
    if good is None or not refused(bad):
        gaps = [each.column for each in feed.inputs if bad[each.name].isna().all()]
        hint = f"\nRow {positions[start] + 1:,} has no value in {words.listed(gaps)}." if gaps else ""
        return CannotJudge(f"{refusal}{hint}{_words_among_numbers(feed)}")
    for each in feed.inputs[:MOST_COLUMNS_TRIED]:
        if refused(good.assign(**{each.name: bad[each.name].array})):
            value = (
                "a missing value"
                if bad[each.name].isna().all()
                else sensitive.quoted(bad[each.name].iloc[0], each.column)
            )
            value = "the image" if each.is_image else value
            name, where = words.quoted(each.column), f"as in row {positions[start] + 1:,}"
            way_out = "or add a filter that leaves such rows out"
            if each.column in changed:
                where, way_out = "as the When step has it", "or choose another change"
            return feed.predictor.error(
                f"cannot take {value} in {name}, {where}. Teach the model to take it, {way_out}.\n{refusal}"
            )
    return CannotJudge(f"{refusal}\nThe first row that it cannot take is row {positions[start] + 1:,}.")


def _words_among_numbers(feed: ModelInputs) -> str:
    columns = (feed.table.column(each.column, each.form) for each in feed.inputs if each.form is None)
    return "".join(
        f"\nThe column {words.quoted(column.name)} reaches it as text, because {numbers.first_word(column)}."
        for column in columns
        if numbers.is_mostly_numbers(column)
    )
