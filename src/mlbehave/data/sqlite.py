"""Running a query on a SQLite file.

This takes Python's own driver. ADBC's gives a column the type of its first rows, cuts numbers among texts to seven
digits, and cannot forbid the statements that write other files.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from mlbehave.data.streams import QueryResult, within_limit
from mlbehave.errors import CannotJudge, describe_error

BATCH_ROWS, STEPS_BETWEEN_SIGNALS = 500, 1_000_000


def run(sql: str, file: Path, timeout: float) -> QueryResult:
    """Run one SELECT. `timeout` is how many seconds to wait for a writer's lock."""
    authorizer = _OnlySelect()
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", timeout, uri=True)) as connection:
            connection.set_authorizer(authorizer)
            connection.set_progress_handler(lambda: None, STEPS_BETWEEN_SIGNALS)  # Python sees Ctrl-C only in here.
            cursor = connection.execute(sql)
            names = [each[0] for each in cursor.description or ()]
            chunks = list(within_limit(_chunks(cursor)))
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        is_no_select = authorizer.has_refused or isinstance(error, sqlite3.ProgrammingError)
        raise CannotJudge("It must be one SELECT statement. " * is_no_select + describe_error(error)) from error
    values, mixed = [], set()
    for place in range(len(names)):
        own = chunks[place :: len(names)]
        if (column := _in_one_type(own)) is None:
            column = pa.chunked_array([_as_texts(each.to_pylist()) for each in own])
            mixed.add(place)
        values.append(column)
    return QueryResult(pa.table(values, names), mixed)


class _OnlySelect:
    """An authorizer for one SELECT. Read-only mode alone would let ATTACH and VACUUM INTO make files."""

    _has_begun = has_refused = False

    def __call__(self, action: int, *_: object) -> int:
        # Inside a SELECT, a virtual table such as json_each prepares statements of its own, which never write.
        self._has_begun |= action == sqlite3.SQLITE_SELECT
        self.has_refused |= not self._has_begun or action == sqlite3.SQLITE_ATTACH
        return sqlite3.SQLITE_DENY if self.has_refused else sqlite3.SQLITE_OK


def _chunks(cursor: sqlite3.Cursor) -> Iterator[Any]:
    """Yield each column of each batch of rows. One whose cells share no type is large text, which no other is."""
    while rows := cursor.fetchmany(BATCH_ROWS):
        for cells in zip(*rows, strict=True):
            try:
                yield pa.array(cells)
            except pa.ArrowException:
                yield _as_texts(cells)


def _in_one_type(chunks: list[Any]) -> Any:
    """Join the chunks of a column, or return None if it is mixed. Whole numbers among fractions become floats."""
    if not any(pa.types.is_large_string(each.type) for each in chunks):
        with suppress(pa.ArrowException):
            tables = [pa.table({"": each}) for each in chunks or [pa.nulls(0)]]
            return pa.concat_tables(tables, promote_options="permissive")[0]
    return None


def _as_texts(cells: Sequence[object]) -> Any:
    # A whole number is written alike whether or not its batch had made a float of it, so that order does not matter.
    cells = [
        int(each) if isinstance(each, float) and each.is_integer() and abs(each) <= 2**53 else each for each in cells
    ]
    return pa.array([None if each is None else str(each) for each in cells], pa.large_string())
