"""JSON files: a record on each line, or one list of records."""

import json
import math
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlbehave.data.cells import CellFormat, parse_cells
from mlbehave.data.columnar import InMemoryTable
from mlbehave.data.columns import Form
from mlbehave.data.decoding import decode_start, read_utf8
from mlbehave.errors import CannotJudge
from mlbehave.settings import DataSettings


class JsonTable(InMemoryTable):
    """A JSON file as a table. A key inside another is the column `outer.inner`."""

    def __init__(self, settings: DataSettings) -> None:
        self._mixed: set[str] = set()
        self._format = CellFormat.of(settings, ".")
        text, self.guessed_encoding = read_utf8(settings)
        try:
            table = _read_with_arrow(text)
        except pa.ArrowInvalid:
            table = self._table_from_records(
                _parse_records(decode_start(text, len(text), settings.path), settings.path.name)
            )
        if table.num_rows == 1 and any(map(pa.types.is_nested, table.schema.types)) and settings.path.suffix == ".json":
            raise CannotJudge(
                f'{settings.path.name} holds one object, and no list of rows. Save it with orient="records".'
            )
        super().__init__(settings.name, table)

    def _table_from_records(self, records: list[dict[str, Any]]) -> Any:
        # The slow way, for what Arrow refuses. A column of both numbers and texts is parsed as a CSV file's is.
        found = {}
        # As objects, whole numbers beside a missing value do not become floats.
        for name, column in pd.DataFrame(map(_flatten, records), dtype=object).items():
            try:
                found[str(name)] = pa.array(column, from_pandas=True)
            except (pa.ArrowException, OverflowError):
                found[str(name)] = pa.array(column.astype("string").fillna(""), pa.string())
                self._mixed.add(str(name))
        return pa.table(found)

    def _read(self, name: str, form: Form | None) -> pd.Series:
        if name in self._mixed:
            return parse_cells(name, self._table[name], self._format, form)
        return super()._read(name, form)


def _flatten(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _read_with_arrow(text: Any) -> Any:
    from pyarrow import json as arrow_json

    blocks = arrow_json.ReadOptions(block_size=1 << 22)
    table = arrow_json.read_json(pa.BufferReader(text), blocks)
    schema = pa.schema(map(_with_dates_as_text, table.schema))
    if schema != table.schema:
        table = arrow_json.read_json(pa.BufferReader(text), blocks, arrow_json.ParseOptions(explicit_schema=schema))
    table.validate(full=True)
    floats = (each for each in table.flatten().columns if pa.types.is_floating(each.type))
    if any(2**63 <= (pc.max(each).as_py() or 0) < math.inf for each in floats):
        raise pa.ArrowInvalid("Arrow has read whole numbers beyond 64 bits as floats.")
    return table


def _with_dates_as_text(field: Any) -> Any:
    # Arrow takes a text that looks like a date for one, and a model would not get it as written.
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(_with_dates_as_text, field.type)))
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field


def _parse_records(text: str, file: str) -> list[dict[str, Any]]:
    is_list, records = text.lstrip().startswith("["), list[Any]()
    for lines_before, part in enumerate([text] if is_list else text.split("\n")):
        try:
            if part.strip():
                records += json.loads(part) if is_list else [json.loads(part)]
        except (ValueError, RecursionError) as error:
            line = lines_before + getattr(error, "lineno", 1)
            raise CannotJudge(
                f"{file} cannot be read: line {line:,} is not whole JSON. It may be cut short."
            ) from error
    if not all(isinstance(each, dict) for each in records):
        raise CannotJudge(f'{file} must hold a record for each row, such as {{"income": 52}}.')
    return records
