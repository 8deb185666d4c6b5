"""The named outputs of a model that gives several answers a row. Messages follow the words "The model X"."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.data import columns
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import NotFinite, Predictions, WrongCount
from mlbehave.models.base import Model
from mlbehave.settings import ModelSettings


def stated_outputs(settings: ModelSettings, model: Model) -> Sequence[str]:
    """Return the names that the settings or the model's file give its outputs. Empty if only its answers can tell."""
    own = [each for each in model.outputs or () if each]
    if own and len(own) == len(model.outputs or ()):
        return settings.outputs or own
    is_one_each = len(settings.targets) == len(model.outputs or ()) > 1
    return settings.outputs or (settings.targets if is_one_each else ())


def named(result: Any, stated: Sequence[Any], setting: str) -> pd.DataFrame:
    """Return a table with the `stated` names. Columns that have names of their own are matched by those."""
    if result.ndim == 1 and len(result) and isinstance(np.asarray(result)[0], dict | list | tuple | np.ndarray):
        result = pd.DataFrame(list(result))
    if result.ndim > 2:
        raise WrongCount("gave a table for each row. It must give one value a row for each output.")
    table = pd.DataFrame(result, copy=False)
    own = [each for each in table.columns.tolist() if isinstance(each, str)]
    if not stated and len(own) == len(set(own)) == table.shape[1]:
        return table
    if not stated:
        gives = words.count(table.shape[1], "value")
        raise CannotJudge(f"gives {gives} a row, with no names. List those in order as `{setting}` in its settings.")
    places = matched(stated, table.columns.tolist() if own else [], table.shape[1])
    if places is None or None in places:
        gives = sensitive.listed(own, sensitive.OUTPUT) if own else f"{words.count(table.shape[1], 'value')} a row"
        raise WrongCount(f"gives {gives}, but `{setting}` in its settings lists {words.listed(stated)}.")
    return table.take(np.array(places), axis=1).set_axis(list(stated), axis=1)


def matched(wanted: Sequence[Any], known: Sequence[Any], count: int) -> list[int | None] | None:
    """Return the place of each wanted name among `count` things: by name if any is known, and else by order."""
    index = names.Index(list(known))
    places = [index.find(each) for each in wanted]
    if places.count(None) < len(places):
        return places
    return list(range(count)) if len(wanted) == count else None


class Outputs:
    """Turns tables of outputs into arrays that can be cached, and back. Texts are held as codes.

    A language model may give a number in one row and a text or nothing in the next, so with `is_loose` all are.
    """

    def __init__(self, stated: Sequence[str], is_loose: bool = False) -> None:
        self.stated, self._is_loose = stated, is_loose
        #: Empty until it has predicted, if the settings and the model's file give no names.
        self.names = list(stated)
        #: For each output, the code of every value so far, or None if it holds plain numbers.
        self._codes: dict[str, dict[Any, int] | None] = {}

    def validated(self, result: Any) -> pd.DataFrame:
        """Return what the model gave as a table with a column for each output."""
        table = named(result, self.stated, "outputs")
        table = table.astype(object) if self._is_loose else table.infer_objects()
        for name, column in () if self._is_loose else table.items():
            if not np.isfinite(column).all() if columns.is_number(column) else column.hasnans:
                raise NotFinite(f"gave an output {words.quoted(name)} that is missing, NaN or infinite.")
            if not pd.api.types.is_scalar(column.iloc[0]):
                raise CannotJudge(f"gave a {type(column.iloc[0]).__name__} as the output {words.quoted(name)}.")
        return table

    def as_array(self, table: pd.DataFrame) -> Predictions:
        self.names = self.names or table.columns.tolist()
        if set(table.columns) != set(self.names):
            raise CannotJudge("gave other outputs for some rows than for others.")
        is_float32 = (table.dtypes == np.float32).all()
        array = np.empty(table.shape, np.float32 if is_float32 else float, order="F")
        for place, name in enumerate(self.names):
            array[:, place] = self._encoded(name, table[name])
        return array

    def _encoded(self, name: str, column: pd.Series) -> Any:
        codes = self._codes.setdefault(name, None if columns.is_number(column) else {})
        if (codes is None) != columns.is_number(column):
            raise CannotJudge(f"gave numbers as the output {words.quoted(name)} for some rows, and texts for others.")
        if codes is None:
            return column
        places, values = pd.factorize(column)
        return np.array([*(codes.setdefault(each, len(codes)) for each in values.tolist()), -1])[places]

    def place(self, name: str) -> int:
        if (place := names.Index(self.names).find(name)) is None:
            raise names.unknown("has no output", name, self.names)
        return place

    def column(self, array: Predictions, name: str) -> pd.Series:
        """Return one output as the model gave it: as numbers, or else as objects with None for no value."""
        place = self.place(name)
        if (codes := self._codes[self.names[place]]) is None:
            return pd.Series(array[:, place], copy=False)
        return pd.Series(np.array([*codes, None], object)[array[:, place].astype(np.intp)], dtype=object)


def numbers_in(column: pd.Series) -> pd.Series:
    """Return a language model's field as numbers, which it may have written as texts. All else becomes NaN."""
    keys = map(names.value_key, column.tolist())
    return pd.Series([each if isinstance(each, int | float) else np.nan for each in keys], dtype=float)


def holds_numbers(column: pd.Series) -> bool:
    """Tell whether a language model's field is a number: mostly, or if it is always written as a text, always."""
    count, has_plain_number = numbers_in(column).count(), any(type(each) in (int, float) for each in column.tolist())
    return 2 * count > len(column) if has_plain_number else 0 < count == len(column)
