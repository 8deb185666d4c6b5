"""A DataFrame that a caller holds in memory."""

from typing import Any

import pandas as pd
import pyarrow as pa

from mlbehave import words
from mlbehave.data.columnar import ArrowTable
from mlbehave.errors import CannotJudge
from mlbehave.settings import DataSettings


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index with a name, as after grouping, is a column."""
    keys = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(keys) if keys else frame


class FrameTable(ArrowTable):
    """It reads as the same frame would from Parquet, and is never changed."""

    def __init__(self, settings: DataSettings) -> None:
        frame = settings.held
        if not isinstance(frame, pd.DataFrame):
            raise CannotJudge(
                f"The data {words.quoted(settings.name)} must be a pandas DataFrame, and is a {type(frame).__name__}."
            )
        self._frame = with_named_index(frame)
        stored = [isinstance(kind, pd.CategoricalDtype) for kind in self._frame.dtypes]
        kinds = (pa.dictionary(pa.int32(), pa.string()) if each else self._struct(n) for n, each in enumerate(stored))
        super().__init__(settings.name, pa.schema(zip(map(str, self._frame.columns), kinds, strict=True)), len(frame))

    def _struct(self, place: int) -> Any:
        """The type of a column of dictionaries. Other columns get theirs only when they are read."""
        column = self._frame.iloc[:, place]
        has_dictionaries = column.dtype == object and any(isinstance(cell, dict) for cell in column.dropna().iloc[:1])
        return self._values(place).type if has_dictionaries else pa.null()

    def _values(self, place: int) -> Any:
        column = self._frame.iloc[:, place].copy()
        try:
            return pa.table({"": pa.array(column, from_pandas=True)})[0]
        except (pa.ArrowException, OverflowError):  # Numbers among texts, or ids beyond 64 bits.
            return pa.table({"": pa.array(column.astype("string"))})[0]
