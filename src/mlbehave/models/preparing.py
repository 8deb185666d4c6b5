"""A project's `prepare` function, from raw rows to a model's inputs. Messages here follow the words "The model X"."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names
from mlbehave.errors import CannotJudge
from mlbehave.models import answers


class Preparer:
    def __init__(self, name: str, function: Callable[..., Any], inputs: Sequence[str] | None, by_place: bool) -> None:
        """`by_place` says that the model tells its inputs apart only by their order."""
        self._name, self._function, self._inputs, self._by_place = name, function, inputs, by_place
        self._rows_verified = 0

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        if len(rows) <= 2 * self._rows_verified:
            return self.unverified(rows)
        backwards = rows.iloc[::-1, :: -1 if self._by_place else 1].reset_index(drop=True).copy()
        prepared = self.unverified(rows)
        if not alike(prepared, self.unverified(backwards).iloc[::-1].reset_index(drop=True)):
            way_out = "List the model's `inputs` in its settings, and keep" if self._by_place else "Keep"
            raise CannotJudge(
                f"cannot rely on {self._name}, whose result depends on the order of what it is given. "
                f"{way_out} the rows in their order, or keep their index."
            )
        self._rows_verified = len(rows) if len(rows) > 1 else 0
        return prepared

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
            raise names.unknown(f"reads a column that {self._name} does not give:", absent[0], given.known)
        return table.iloc[:, [place for place in places.values() if place is not None]].set_axis(list(places), axis=1)


def _place(name: str, given: names.Index) -> int | None:
    place = given.find(name)
    return given.find(names.respelled(name, given.known) or name) if place is None else place


def alike(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    """Equal but for the rounding of a sum taken in another order."""
    if not first.columns.equals(second.columns):
        return False
    for place in range(first.shape[1]):
        one, other = first.iloc[:, place], second.iloc[:, place]
        if one.equals(other):
            continue
        if one.dtype.kind == other.dtype.kind == "f":
            ours, theirs = one.to_numpy(float, na_value=np.nan), other.to_numpy(float, na_value=np.nan)
            if not np.allclose(ours, theirs, rtol=1e-5, atol=1e-6, equal_nan=True):
                return False
        elif not one.astype(str).equals(other.astype(str)):
            return False
    return True
