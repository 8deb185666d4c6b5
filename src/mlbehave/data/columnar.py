"""Files that hold the types of their columns: Parquet, alone or in folders, and Feather."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from mlbehave import words
from mlbehave.data import columns, numbers
from mlbehave.data.cells import Spelling, typed
from mlbehave.data.columns import Form
from mlbehave.data.table import Table
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.fingerprints import files_in
from mlbehave.settings import DataSettings

PARQUET_ENDINGS = ".parquet", ".parq", ".pq"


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
        elif _is_string(values.type):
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

    with _reading(settings.path, "Feather"):
        return HeldTable(settings.name, feather.read_table(settings.path, memory_map=False))


class ParquetTable(ArrowTable):
    """Read a column at a time. In a folder, each `key=value` on the way to a file is a column too."""

    def __init__(self, settings: DataSettings) -> None:
        path = settings.path
        self._parts = [_Part(file) for file in (_parts_in(path) if path.is_dir() else [path])]
        keys = [_keys(part.path.relative_to(path)) for part in self._parts]
        first = self._parts[0]
        for part, own in zip(self._parts, keys, strict=True):
            if odd := {*part.schema.names, *own} ^ {*first.schema.names, *keys[0]}:
                raise CannotJudge(
                    f"The files in {path.name} are not parts of one table: of {first.path.relative_to(path)} and "
                    f"{part.path.relative_to(path)}, only one has {words.listed(sorted(odd))}."
                )
        self._keys = {key: [own[key] for own in keys] for key in keys[0] if key not in first.schema.names}
        schema = pa.schema([*first.schema, *((key, pa.string()) for key in self._keys)])
        super().__init__(settings.name, schema, sum(part.length for part in self._parts))

    def _read(self, name: str, form: Form | None) -> pd.Series:
        if name not in self._keys:
            return super()._read(name, form)
        column = typed(name, pa.array(self._keys[name]), Spelling(self.missing or (), "."), form)
        return column.take(np.repeat(column.index, [part.length for part in self._parts])).reset_index(drop=True)

    def _values(self, place: int) -> Any:
        name = self._schema.names[place]
        copy = self._schema.names[:place].count(name)
        pieces = [part.column(name, copy) for part in self._parts]
        try:
            return pa.concat_tables((pa.table({name: each}) for each in pieces), promote_options="permissive")[0]
        except pa.ArrowException as error:
            kinds = words.listed(sorted({str(each.schema.field(name).type) for each in self._parts}), show=str)
            raise CannotJudge(f"The files of {self.title} hold {words.quoted(name)} in the types {kinds}.") from error


class _Part:
    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq

        with _reading(path, "Parquet"):
            self.path, self._metadata = path, pq.read_metadata(path)
            self.schema, self.length = self._metadata.schema.to_arrow_schema(), self._metadata.num_rows

    def column(self, name: str, copy: int) -> Any:
        """The file is closed again, since a folder may hold more of them than can be open."""
        import pyarrow.parquet as pq

        places = self.schema.get_all_field_indices(name)
        texts = [name] if len(places) == 1 and _is_string(self.schema.field(name).type) else None
        with (
            _reading(self.path, "Parquet"),
            pq.ParquetFile(self.path, metadata=self._metadata, read_dictionary=texts) as file,
        ):
            read = file.read([name])
            return read.column(read.schema.get_all_field_indices(name)[copy])


def _parts_in(folder: Path) -> list[Path]:
    if (folder / "_delta_log").exists() or any(folder.glob("metadata/*.metadata.json")):
        raise CannotJudge(f"{folder.name} is a Delta or Iceberg table, whose files hold old rows too. Export it first.")
    found = [each for each in files_in(folder) if not any(_is_aside(part) for part in each.relative_to(folder).parts)]
    # Some engines give their files no ending.
    parts = [each for each in found if each.suffix.lower() in PARQUET_ENDINGS] or [e for e in found if not e.suffix]
    if not parts:
        raise CannotJudge(f"The folder {folder.name} holds no Parquet file and no image.")
    return parts


def _is_aside(name: str) -> bool:
    return name.startswith("_") and "=" not in name


def _keys(path: Path) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {unquote(key): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def _is_string(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise CannotJudge(
            f"{path.name} cannot be read as {kind}. It may be cut short, or another kind of file. ({in_a_line(error)})"
        ) from error
