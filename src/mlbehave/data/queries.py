"""Data from a SQL query. The address of its database may hold a password, so no message repeats it."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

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
_ENDINGS = ".db", ".sqlite", ".sqlite3"
#: SQLAlchemy's addresses may name a driver, as in postgresql+psycopg://.
_ADDRESS = re.compile(r"(?is)(?:sqlite(?:\+\w+)?:///(?P<file>.+)|postgres(?:ql)?(?:\+\w+)?://(?P<server>.*))")
_PASSWORD = re.compile(r"(?i)://[^/]*:.*@|(^|[?&;\s])\w*(password|secret|pwd)\s*=")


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


def names_a_database(settings: DataSettings) -> bool:
    """Whether a data set's `path` is the address or the file of a database."""
    return bool(_ADDRESS.fullmatch(settings.url or "")) or (
        settings.path.suffix in _ENDINGS and settings.path.is_file()
    )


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
