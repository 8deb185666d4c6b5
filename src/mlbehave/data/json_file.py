"""JSON with a record a line, or a list of records."""

import json
import math
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlbehave.data.cells import Spelling, typed
from mlbehave.data.columnar import HeldTable
from mlbehave.data.columns import Form
from mlbehave.data.decoding import start_of, utf8_of
from mlbehave.errors import CannotJudge
from mlbehave.settings import DataSettings


class JsonTable(HeldTable):
    """A key inside another is the column `outer.inner`."""

    def __init__(self, settings: DataSettings) -> None:
        self._mixed: set[str] = set()
        self._spelling = Spelling.of(settings, ".")
        text, self.guessed_encoding = utf8_of(settings)
        try:
            table = _of_one_type_each(text)
        except pa.ArrowInvalid:
            table = self._of_records(_records(start_of(text, len(text), settings.path), settings.path.name))
        if table.num_rows == 1 and any(map(pa.types.is_nested, table.schema.types)) and settings.path.suffix == ".json":
            raise CannotJudge(
                f'{settings.path.name} holds one object, and no list of rows. Save it with orient="records".'
            )
        super().__init__(settings.name, table)

    def _of_records(self, records: list[dict[str, Any]]) -> Any:
        """A column of both numbers and texts is typed as a CSV file's is."""
        found = {}
        # As objects, whole numbers beside a gap do not become floats.
        for name, column in pd.DataFrame(map(_flat, records), dtype=object).items():
            try:
                found[str(name)] = pa.array(column, from_pandas=True)
            except (pa.ArrowException, OverflowError):
                found[str(name)] = pa.array(column.astype("string").fillna(""), pa.string())
                self._mixed.add(str(name))
        return pa.table(found)

    def _read(self, name: str, form: Form | None) -> pd.Series:
        if name in self._mixed:
            return typed(name, self._table[name], self._spelling, form)
        return super()._read(name, form)


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _of_one_type_each(text: Any) -> Any:
    from pyarrow import json as arrow_json

    blocks = arrow_json.ReadOptions(block_size=1 << 22)
    table = arrow_json.read_json(pa.BufferReader(text), blocks)
    schema = pa.schema(map(_with_dates_as_text, table.schema))
    if schema != table.schema:
        table = arrow_json.read_json(pa.BufferReader(text), blocks, arrow_json.ParseOptions(explicit_schema=schema))
    table.validate(full=True)
    if any(pa.types.is_floating(each.type) and _may_be_long_ids(each) for each in table.flatten().columns):
        raise pa.ArrowInvalid("Arrow has read whole numbers beyond 64 bits as floats.")
    return table


def _may_be_long_ids(floats: Any) -> bool:
    return bool(2**63 <= (pc.max(floats).as_py() or 0) < math.inf)


def _with_dates_as_text(field: Any) -> Any:
    """Arrow takes a text that looks like a date for one, and a model would not get it as written."""
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(_with_dates_as_text, field.type)))
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field


def _records(text: str, file: str) -> list[dict[str, Any]]:
    is_list, records = text.lstrip().startswith("["), list[Any]()
    for before, part in enumerate([text] if is_list else text.split("\n")):
        try:
            records += json.loads(part) if is_list else [json.loads(part)] if part.strip() else []
        except (ValueError, RecursionError) as error:
            line = before + getattr(error, "lineno", 1)
            raise CannotJudge(
                f"{file} cannot be read: line {line:,} is not whole JSON. It may be cut short."
            ) from error
    if not all(isinstance(each, dict) for each in records):
        raise CannotJudge(f'{file} must hold a record for each row, such as {{"income": 52}}.')
    return records
