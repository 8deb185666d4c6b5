"""Reading numbers from Parquet row groups only when a batch needs them, here or on another machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import numpy.typing as npt

from mlbehave.data.columns import Positions
from mlbehave.data.decoding import arrow_errors
from mlbehave.errors import CannotJudge


@dataclass(frozen=True)
class FileReference:
    """A Parquet file that another process can open too."""

    path: str
    #: Its size and the time of its last change.
    stamp: tuple[int, int | None]
    #: Differs for each opened table, so that none gets another's cached row group.
    table_id: str
    filesystem: Any = field(compare=False)

    @contextmanager
    def opened(self, **options: Any) -> Iterator[Any]:
        """Open the file only for the moment, since a folder may hold more files than can be open at once."""
        import pyarrow.parquet as pq

        name = self.path.rpartition("/")[2]
        with arrow_errors(name, "Parquet"), self.filesystem.open_input_file(self.path) as content:
            now = self.filesystem.get_file_info(self.path)
            if (now.size, now.mtime_ns) != self.stamp:
                raise CannotJudge(f"{name} is not the file that the run opened at its start: its size or time differs.")
            # In nanoseconds, Spark's INT96 times wrap round beyond the year 2262.
            yield pq.ParquetFile(content, coerce_int96_timestamp_unit="us", **options)


@dataclass(frozen=True)
class LazyBatch:
    """Some columns in some rows of a Parquet table, which any process can read later."""

    names: tuple[str, ...]
    #: For each row group: its file, its number, the rows to take from it, and their places in the batch.
    pieces: list[tuple[FileReference, int, Positions | slice, Positions | slice]]
    count: int

    def read(self) -> dict[str, npt.NDArray[Any]]:
        found: dict[str, npt.NDArray[Any]] = {}
        for file, group, rows, places in self.pieces:
            for name, values in zip(self.names, _read_row_group(file, group, self.names), strict=True):
                if name not in found:
                    found[name] = np.empty(self.count, values.dtype)
                found[name][places] = values[rows]
        return found


@lru_cache(maxsize=1)
def _read_row_group(file: FileReference, group: int, names: tuple[str, ...]) -> list[npt.NDArray[Any]]:
    # Cached, since the next batch is likely to be from the same group.
    with file.opened() as opened:
        table = opened.read_row_group(group, list(names))
        return [table[name].to_numpy() for name in names]


def clear_cache() -> None:
    """Free the row group that was read last."""
    _read_row_group.cache_clear()
