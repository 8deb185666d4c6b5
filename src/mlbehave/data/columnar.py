"""Tables that hold the types of their columns, and Feather files."""

from abc import abstractmethod
from typing import Any

import pandas as pd
import pyarrow as pa

from mlbehave.data import columns, numbers
from mlbehave.data.columns import Form
from mlbehave.data.table import Table
from mlbehave.data.unreadable import reading
from mlbehave.settings import DataSettings


class ArrowTable(Table):
    def __init__(self, name: str, schema: Any, length: int) -> None:
        self._schema = schema
        super().__init__(name, schema.names, length)

    @abstractmethod
    def _values(self, place: int) -> Any:
        """One column, as an Arrow array."""

    def is_stored_as_category(self, name: str) -> bool:
        return bool(pa.types.is_dictionary(self._schema.field(self.places[name]).type))

    def _read(self, name: str, form: Form | None) -> pd.Series:
        if form in ("number", "code"):
            return numbers.in_form(self.column(name), form)
        values = self._values(self.places[name])
        if pa.types.is_decimal(values.type) or pa.types.is_null(values.type):
            values = values.cast(pa.string()).cast(pa.float64())  # Through text, 0.1 stays the nearest float.
        elif is_string(values.type):
            values = values.cast(pa.large_string()).dictionary_encode()
        column: pd.Series = values.to_pandas(date_as_object=False).rename(name)
        if self.missing and columns.is_text(column):
            column = column.cat.remove_categories(column.cat.categories.intersection(list(self.missing)))
        return numbers.in_form(self._without_stand_ins(column), form)


class HeldTable(ArrowTable):
    """One that is in memory already."""

    def __init__(self, name: str, table: Any) -> None:
        self._table = table
        super().__init__(name, table.schema, table.num_rows)

    def _values(self, place: int) -> Any:
        return self._table.column(place)


def feather_table(settings: DataSettings) -> Table:
    from pyarrow import feather

    with reading(settings.path.name, "Feather"):
        return HeldTable(settings.name, feather.read_table(settings.path, memory_map=False))


def is_string(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))
