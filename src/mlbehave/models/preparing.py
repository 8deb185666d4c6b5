"""A project's `prepare` function, from raw rows to a model's inputs. Messages here follow the words "The model X"."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, sensitive
from mlbehave.errors import CannotJudge
from mlbehave.models import answers
from mlbehave.models.consistency import DEPENDS_ON_BATCH, KEEP_ROWS_APART, depends_on_batch


class Preparer:
    def __init__(self, name: str, function: Callable[..., Any], inputs: Sequence[str] | None, by_place: bool) -> None:
        """`by_place` says that the model tells its inputs apart only by their order."""
        self._name, self._function, self._inputs, self._by_place = name, function, inputs, by_place

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        prepared = self.unverified(rows.copy())  # It may edit its rows, which are needed again.
        if not self._by_place and depends_on_batch(self.unverified, rows, prepared):
            raise CannotJudge(f"cannot rely on {self._name}, {DEPENDS_ON_BATCH} {KEEP_ROWS_APART}")
        if self._by_place and depends_on_batch(self._from_reversed_columns, rows, _by_place(prepared)):
            raise CannotJudge(
                f"cannot rely on {self._name}, {DEPENDS_ON_BATCH} {KEEP_ROWS_APART} "
                "If it is the order of the columns that matters, list the model's `inputs` in its settings."
            )
        return prepared

    def _from_reversed_columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        return _by_place(self.unverified(rows.iloc[:, ::-1].copy()))

    def unverified(self, rows: pd.DataFrame) -> pd.DataFrame:
        result = answers.called(self._function, rows, f"could not prepare its rows with {self._name}")
        result = result.toarray() if hasattr(result, "toarray") else result
        if np.ndim(result) != 2:
            raise CannotJudge(f"needs a table from {self._name}, which gave a {type(result).__name__}.")
        result = answers.one_a_row(result, rows, "prepared rows")
        table = pd.DataFrame(result)
        if self._inputs is None:
            return table
        if isinstance(result, np.ndarray) and len(self._inputs) == result.shape[1]:
            return table.set_axis(list(self._inputs), axis=1)
        given = names.Index(list(table.columns))
        places = {name: _place(name, given) for name in self._inputs}
        if absent := [name for name, place in places.items() if place is None]:
            raise names.unknown(
                f"reads a column that {self._name} does not give:", absent[0], given.known, source=sensitive.OUTPUT
            )
        return table.iloc[:, [place for place in places.values() if place is not None]].set_axis(list(places), axis=1)


def _by_place(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(range(table.shape[1]), axis=1)


def _place(name: str, given: names.Index) -> int | None:
    place = given.find(name)
    return given.find(names.respelled(name, given.known) or name) if place is None else place
