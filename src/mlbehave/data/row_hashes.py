"""The fingerprint of a table's rows, which is the same in whatever order they come."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def rows_digest(schema: Any, length: int, columns: Iterable[Any]) -> str:
    """Return the SHA-256 of the columns' names and types, and of the sorted 64-bit hashes of the rows."""
    rows = np.zeros(length, np.uint64)
    for column in columns:
        rows = pd.util.hash_array(rows ^ _cell_hashes(column))
        if column.null_count:
            rows = pd.util.hash_array(rows ^ column.is_null().to_numpy())
    digest = hashlib.sha256(repr([(field.name, str(field.type)) for field in schema]).encode())
    digest.update(np.sort(rows).astype("<u8", copy=False).data)
    return digest.hexdigest()


def _cell_hashes(column: Any) -> npt.NDArray[np.uint64]:
    """Return 64 bits for each cell. Those of a missing value are 0."""
    if pa.types.is_null(column.type):
        return np.zeros(len(column), np.uint64)
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.uint8())
    if pa.types.is_primitive(column.type) and (bits := column.type.bit_width) <= 64:
        whole = pa.chunked_array([each.view(f"uint{bits}") for each in column.chunks])
        return np.asarray(whole.fill_null(0).to_numpy(), np.uint64)
    coded = column if pa.types.is_dictionary(column.type) else pc.dictionary_encode(_as_bytes(column))
    coded = coded.combine_chunks()
    distinct = _as_bytes(coded.dictionary).to_numpy(zero_copy_only=False)
    return np.asarray(pa.array(pd.util.hash_array(distinct, categorize=False)).take(coded.indices).fill_null(0))


def _as_bytes(values: Any) -> Any:
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.large_string())
    try:
        return values.cast(pa.large_binary())
    except pa.ArrowNotImplementedError:  # Lists, structs and intervals.
        return pa.chunked_array([[ascii(each).encode() for each in values.to_pylist()]], pa.large_binary())
