"""Numbers that stay in their Parquet files until a batch needs them, here or on another machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import numpy.typing as npt

from mlbehave.data.columns import Positions
from mlbehave.data.decoding import reading
from mlbehave.errors import CannotJudge

Arrays = list[npt.NDArray[Any]]


@dataclass(frozen=True)
class File:
    """`system` is a file system of pyarrow's. `stamp` is its size and time. `opening` differs for each opened table."""

    path: str
    stamp: tuple[int, int | None]
    opening: str
    system: Any = field(compare=False)

    @contextmanager
    def opened(self, **options: Any) -> Iterator[Any]:
        """It is closed again, since a folder may hold more files than can be open."""
        import pyarrow.parquet as pq

        name = self.path.rpartition("/")[2]
        with reading(name, "Parquet"), self.system.open_input_file(self.path) as content:
            now = self.system.get_file_info(self.path)
            if (now.size, now.mtime_ns) != self.stamp:
                raise CannotJudge(f"{name} is not the file that the run opened at its start: its size or time differs.")
            # In nanoseconds, Spark's INT96 times wrap round beyond the year 2262.
            yield pq.ParquetFile(content, coerce_int96_timestamp_unit="us", **options)


@dataclass(frozen=True)
class RowGroup:
    file: File
    number: int


@dataclass(frozen=True)
class Unread:
    """Some columns in some rows. Each piece is a row group, rows of it, and their places among all these rows."""

    names: tuple[str, ...]
    pieces: list[tuple[RowGroup, Positions | slice, Positions | slice]]
    count: int

    def read(self) -> dict[str, npt.NDArray[Any]]:
        found: dict[str, npt.NDArray[Any]] = {}
        for group, rows, places in self.pieces:
            for name, values in zip(self.names, _decoded(group, self.names), strict=True):
                if name not in found:
                    found[name] = np.empty(self.count, values.dtype)
                found[name][places] = values[rows]
        return found


@lru_cache(maxsize=1)
def _decoded(group: RowGroup, names: tuple[str, ...]) -> Arrays:
    """The next batch is likely to be from the same group."""
    with group.file.opened() as file:
        table = file.read_row_group(group.number, list(names))
        return [table[name].to_numpy() for name in names]


def forget() -> None:
    _decoded.cache_clear()
