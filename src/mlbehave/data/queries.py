"""Data from a SQL query. The address of its database may hold a password, so no message repeats it."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlbehave import words
from mlbehave.data import postgresql, sqlite
from mlbehave.data.cells import CellFormat, parse_cells
from mlbehave.data.columnar import InMemoryTable
from mlbehave.data.columns import Form
from mlbehave.data.streams import QueryResult
from mlbehave.errors import CannotJudge
from mlbehave.extras import not_installed
from mlbehave.settings import DataSettings

CONNECT_SECONDS = 10
#: SQLAlchemy's addresses may name a driver, as in postgresql+psycopg://.
_ADDRESS = re.compile(r"(?is)(?:sqlite(?:\+\w+)?:///(?P<file>.+)|postgres(?:ql)?(?:\+\w+)?://(?P<server>.*))")
_PASSWORD = re.compile(r"(?i)://[^/]*:.*@|[?&]\w*(password|secret)=")


class QueryTable(InMemoryTable):
    """The rows that a query gives, in the order in which the database sends them."""

    def __init__(self, settings: DataSettings, root: Path) -> None:
        try:
            self._result = _run(settings, root)
        except (CannotJudge, ImportError) as error:
            cause = isinstance(error, ImportError) and not_installed(error)
            raise CannotJudge(f"The query {words.quoted(settings.name)} cannot be run. {cause or error}") from error
        super().__init__(settings.name, self._result.rows)
        self._cell_format = CellFormat.of(settings, ".")
        self.part = repr((settings.sql, settings.connection, settings.connection_variable))

    def _read(self, name: str, form: Form | None) -> pd.Series:
        place = self._leaves[self.places[name]][0]
        if problem := self._result.unreadable.get(place):
            raise CannotJudge(f"In {self.title}, the column {words.quoted(name)} holds {problem}.")
        if place in self._result.mixed:
            return parse_cells(name, self._values(place).fill_null(""), self._cell_format, form)
        return super()._read(name, form)

    def digest(self) -> str:
        """Hash the columns and the rows, but not the rows' order, which a database is free to change."""
        rows = np.zeros(self.length, np.uint64)
        for column in self._table.columns:
            rows = pd.util.hash_array(rows ^ _cell_hashes(column))
            if column.null_count:
                rows = pd.util.hash_array(rows ^ column.is_null().to_numpy())
        heading = repr([(field.name, str(field.type)) for field in self._schema])
        return hashlib.sha256(heading.encode() + np.sort(rows).astype("<u8").tobytes()).hexdigest()


def sqlite_file(settings: DataSettings, root: Path) -> Path | None:
    """Return the file that a query reads, if its database is SQLite."""
    found = _ADDRESS.fullmatch(_address(settings))
    return root.absolute() / Path(found["file"]).expanduser() if found and found["file"] else None


def _address(settings: DataSettings) -> str:
    return (settings.connection or os.environ.get(settings.connection_variable or "", "")).strip()


def _run(settings: DataSettings, root: Path) -> QueryResult:
    sql, address, variable = str(settings.sql), _address(settings), settings.connection_variable
    if bool(settings.connection) == bool(variable):
        raise CannotJudge("Its settings need either `connection` or `connection_variable`.")
    origin = f"The environment variable {variable}" if variable else "Its `connection`"
    if not address:
        raise CannotJudge(f"{origin} is not set. It must hold the address of the database.")
    if not variable and _PASSWORD.search(unquote(address)):
        raise CannotJudge(
            f"{origin} holds a password, which does not belong in the settings. Put the whole address in an "
            "environment variable, and name that in `connection_variable`."
        )
    if file := sqlite_file(settings, root):
        if not file.is_file():
            raise CannotJudge(f"{origin} names a file that does not exist. Its path starts at the project's folder.")
        return sqlite.run(sql, file, CONNECT_SECONDS)
    if found := _ADDRESS.fullmatch(address):
        return postgresql.run(sql, f"postgresql://{found['server']}", CONNECT_SECONDS)
    raise CannotJudge(f"{origin} must start with sqlite:/// or postgresql://. From other databases, export Parquet.")


def _cell_hashes(column: Any) -> npt.NDArray[np.uint64]:
    """Return 64 bits for each cell. Those of a missing value are 0."""
    if pa.types.is_null(column.type):
        return np.zeros(len(column), np.uint64)
    if pa.types.is_nested(column.type):
        column = pa.chunked_array([map(repr, column.to_pylist())], pa.large_string())
    elif pa.types.is_boolean(column.type):
        column = column.cast(pa.uint8())
    if pa.types.is_primitive(column.type) and (bits := column.type.bit_width) <= 64:
        whole = pa.chunked_array([each.view(f"uint{bits}") for each in column.chunks])
        return np.asarray(whole.fill_null(0).to_numpy(), np.uint64)
    coded = pc.dictionary_encode(column).combine_chunks()
    distinct = np.array([repr(each) for each in coded.dictionary.to_pylist()], object)
    hashes = pa.array(pd.util.hash_array(distinct, categorize=False))
    return np.asarray(hashes.take(coded.indices).fill_null(0))
