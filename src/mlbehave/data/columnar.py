"""Tables that hold the types of their columns: Arrow tables, Feather files and DataFrames."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlbehave import words
from mlbehave.data import columns, numbers
from mlbehave.data.columns import Form
from mlbehave.data.decoding import reading
from mlbehave.data.table import Table
from mlbehave.errors import CannotJudge
from mlbehave.settings import DataSettings


class ArrowTable(Table):
    """A field inside a struct is the column `outer.inner`."""

    def __init__(self, name: str, schema: Any, length: int) -> None:
        self._schema = schema
        self._leaves = [(place, *leaf) for place, field in enumerate(schema) for leaf in _leaves(field)]
        super().__init__(name, [field.name for _, _, field in self._leaves], length)

    @abstractmethod
    def _values(self, place: int) -> Any:
        """One column of the schema, as an Arrow array."""

    def is_stored_as_category(self, name: str) -> bool:
        return bool(pa.types.is_dictionary(self._leaves[self.places[name]][2].type))

    def _read(self, name: str, form: Form | None) -> pd.Series:
        if form in ("number", "code"):
            return numbers.in_form(self.column(name), form)
        place, path, _ = self._leaves[self.places[name]]
        values = self._values(place)
        column = _as_column(pc.struct_field(values, path) if path else values).rename(name)
        if self.missing and columns.is_text(column):
            column = column.cat.remove_categories(column.cat.categories.intersection(list(self.missing)))
        return numbers.in_form(self._without_stand_ins(column), form)


class HeldTable(ArrowTable):
    """An Arrow table that is in memory."""

    def __init__(self, name: str, table: Any) -> None:
        self._table = table
        super().__init__(name, table.schema, table.num_rows)

    def _values(self, place: int) -> Any:
        return self._table.column(place)


def feather_table(settings: DataSettings) -> Table:
    from pyarrow import feather

    load_pandas_types()
    with reading(settings.path.name, "Feather"):
        table = feather.read_table(settings.path, memory_map=False)
    for name, values in range_index(table.schema, table.num_rows).items():
        table = table.append_column(name, pa.array(values))
    return HeldTable(settings.name, table)


def range_index(schema: Any, length: int) -> dict[str, range]:
    """A named index of consecutive numbers, which pandas stores as a note and not as a column."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        str(each["name"]): range(each["start"], each["stop"], each["step"])
        for each in indexes
        if isinstance(each, dict) and each["name"] is not None
    }
    return {name: each for name, each in ranges.items() if name not in schema.names and len(each) == length}


def _leaves(field: Any) -> Iterator[tuple[list[str], Any]]:
    """The plain fields in a field, each with the names that lead to it."""
    if not pa.types.is_struct(field.type):
        yield [], field
        return
    for inner, flat in zip(field.type, field.flatten(), strict=True):
        yield from (([inner.name, *path], leaf) for path, leaf in _leaves(flat))


def _as_column(values: Any) -> pd.Series:
    if pa.types.is_dictionary(values.type) and isinstance(values.type.value_type, pa.BaseExtensionType):
        values = pa.chunked_array([each.dictionary_decode() for each in values.chunks])  # As `pd.cut` makes them.
    if pa.types.is_decimal(values.type) or pa.types.is_null(values.type):
        values = _from_decimals(values)
    elif pa.types.is_integer(values.type) and values.null_count and _are_long(values):
        values = values.cast(pa.string())  # A gap would turn them into floats.
    if is_string(values.type):
        values = values.cast(pa.large_string()).dictionary_encode()
    column: pd.Series = values.to_pandas(date_as_object=False)
    if isinstance(column.dtype, pd.IntervalDtype | pd.PeriodDtype):
        return column.astype("category").cat.as_ordered().cat.rename_categories(str)
    return column


def _from_decimals(values: Any) -> Any:
    """Through text, 0.1 stays the nearest float. Long ids stay text, as they do in a CSV file."""
    texts = values.cast(pa.string())
    if pa.types.is_decimal(values.type) and _are_long(values):
        whole = pc.replace_substring_regex(texts, r"\.0+$", "")
        if numbers.is_every(pc.match_substring_regex(whole, r"^-?\d+$")):
            return whole
    return texts.cast(pa.float64())


def _are_long(values: Any) -> bool:
    ends = pc.min_max(values).as_py()
    return ends["min"] is not None and not columns.fit_floats(ends["min"], ends["max"])


def load_pandas_types() -> None:
    """Arrow reads pandas' intervals as structs and its periods as numbers, until pandas has converted one."""
    pa.array(pd.arrays.IntervalArray.from_breaks([0, 1]))


def is_string(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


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
