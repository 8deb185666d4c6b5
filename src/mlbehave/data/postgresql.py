"""Running a query on a PostgreSQL server, through ADBC."""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mlbehave.data.streams import QueryResult, within_limit
from mlbehave.errors import CannotJudge, describe_error

#: libpq's errors quote the address, or the part of a password that it took for a host. So only these words are shown.
_CAUSES = {
    "password authentication failed": "The server refused the user name or the password.",
    "no password supplied": "The server asks for a password. Set PGPASSWORD, or use `connection_variable`.",
    "timeout expired": "The server did not answer in time. For more time, end the address in ?connect_timeout=60.",
    "Connection refused|No such file or directory": "No server listens at its address.",
    "could not translate host name": "Its host is not known.",
    "database .* does not exist": "The server has no database of that name.",
    "role .* does not exist": "The server has no user of that name.",
    "pg_hba.conf|permission denied|not permitted": "The server does not let this user in.",
    "too many|slots are reserved": "The server has too many connections.",
    "SSL|certificate": "No encrypted connection came about. Check `sslmode` and the certificates.",
}
_UNKNOWN_CAUSE = "No connection came about. Try its address with psql. In a password, write % as %25."
_COMMENT = r"--[^\n]*|/\*.*?\*/"
_QUOTED = r"""\b[Ee]'(?:[^'\\]|\\.)*'|'[^']*'|"[^"]*"|(?P<tag>\$\w*\$).*?(?P=tag)"""
#: It matches comments and quoted texts too, as `kept`, so as not to look for the semicolon inside them.
_LAST_SEMICOLON = re.compile(rf"(?s)(?P<kept>{_COMMENT}|{_QUOTED})|;(?>\s|{_COMMENT})*\Z")
_SYNTAX_ERROR = "42601"


def run(sql: str, address: str, timeout: int) -> QueryResult:
    """Run one SELECT, in a read-only transaction that is never committed. `timeout` is in seconds, for connecting."""
    from adbc_driver_postgresql import dbapi

    with _connect(address, timeout) as connection:
        try:
            with connection.cursor() as cursor:
                rows = _until_interrupted(cursor, sql)
        except (dbapi.Error, pa.ArrowException, OSError) as error:
            is_no_select = getattr(error, "sqlstate", None) == _SYNTAX_ERROR
            raise CannotJudge("It must be one SELECT statement. " * is_no_select + _server_words(error)) from error
    values, unreadable = [], {}
    for place, (field, column) in enumerate(zip(rows.schema, rows.columns, strict=True)):
        kind, stored = field.metadata[b"POSTGRESQL:type"].decode(), _storage(column)
        values.append(_CONVERTERS[kind](stored) if kind in _CONVERTERS else stored)
        if problem := _problem(kind, values[-1]):
            unreadable[place] = problem
    return QueryResult(pa.table(values, rows.column_names), unreadable=unreadable)


def _until_interrupted(cursor: Any, sql: str) -> Any:
    """Fetch in a thread, so that Ctrl-C ends the run. The driver would wait, or make an error of one step of it."""
    with ThreadPoolExecutor(1) as pool:
        fetching = pool.submit(_fetch, cursor, sql)
        try:
            return fetching.result()
        finally:
            while not fetching.done():
                cursor.adbc_cancel()
                wait([fetching], 0.1)


def _fetch(cursor: Any, sql: str) -> Any:
    cursor.execute("set transaction read only")
    cursor.execute("set local client_encoding = 'UTF8'")
    # Only a SELECT can stand in brackets. Even a read-only transaction would let COPY write a file.
    cursor.execute("(\n" + _LAST_SEMICOLON.sub(r"\g<kept>", sql) + "\n)")
    reader = cursor.fetch_record_batch()
    return pa.Table.from_batches(within_limit(reader), reader.schema)


def _connect(address: str, timeout: int) -> Any:
    from adbc_driver_postgresql import dbapi

    place, has_options, _ = re.sub(r"^\w+://([^/@]*@)?", "", address).partition("?")
    if "@" in place:  # libpq would take a part of the password for the host, and ask a name server for it.
        raise CannotJudge("Its address is unclear. In a password, write @ as %40 and / as %2F.")
    if "connect_timeout=" not in address and "PGCONNECT_TIMEOUT" not in os.environ:
        address += f"{'&' if has_options else '?'}connect_timeout={timeout}"
    try:
        return dbapi.connect(address)
    except (dbapi.Error, ValueError) as error:
        cause = next((words for sign, words in _CAUSES.items() if re.search(sign, str(error))), _UNKNOWN_CAUSE)
    raise CannotJudge(cause)  # Out here, it has no link to the driver's error.


def _server_words(error: Exception) -> str:
    """Describe an error without the driver's own opening words."""
    return describe_error(Exception(str(error).split("ERROR:", 1)[-1])).replace("Exception", "PostgreSQL says", 1)


def _storage(column: Any) -> Any:
    if not isinstance(column.type, pa.BaseExtensionType):
        return column
    return pa.chunked_array([each.storage for each in column.chunks], column.type.storage_type)


def _from_numerics(texts: Any) -> Any:
    with suppress(pa.ArrowInvalid):
        return texts.cast(pa.decimal128(38, 0))  # They may be ids, too long for a float.
    return texts.cast(pa.float64())


def _from_uuids(column: Any) -> Any:
    def spelled(raw: bytes) -> str:
        digits = raw.hex()
        return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"

    chunks = ([raw and spelled(raw) for raw in each.to_pylist()] for each in column.chunks)
    return pa.chunked_array(chunks, pa.string())


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "numeric": _from_numerics,
    "uuid": _from_uuids,
    **dict.fromkeys(["citext", "xml"], lambda raw: raw.cast(pa.string())),
}


def _problem(kind: str, values: Any) -> str | None:
    """Say why a column of this PostgreSQL type cannot be used as the driver gives it, if it cannot."""
    if kind == "money":  # It comes in the smallest coin.
        return "money. In the query, add ::numeric to it"
    if kind == "interval":
        return "intervals. In the query, take their seconds with extract(epoch from ...)"
    if pa.types.is_binary(values.type) and kind != "bytea":
        return "a type that only PostgreSQL knows. In the query, add ::text to it"
    if pa.types.is_date(values.type) or pa.types.is_timestamp(values.type):
        try:
            pc.min_max(values).as_py()
        except OverflowError:
            return "'infinity', or a date outside the years 1 to 9999. In the query, replace it, as with nullif(...)"
    return None
