"""Numbers that stay in their Parquet files until a batch needs them, here or on another machine."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import numpy.typing as npt

from mlbehave.data.columnar import reading
from mlbehave.data.columns import Positions
from mlbehave.errors import CannotJudge

Arrays = list[npt.NDArray[Any]]


@dataclass(frozen=True)
class File:
    """`system` is a file system of pyarrow's. `opening` differs each time that a table is opened."""

    path: str
    opening: str
    system: Any = field(compare=False)

    @contextmanager
    def opened(self, **options: Any) -> Iterator[Any]:
        """It is closed again, since a folder may hold more files than can be open."""
        import pyarrow.parquet as pq

        with reading(self.path.rpartition("/")[2], "Parquet"), self.system.open_input_file(self.path) as content:
            yield pq.ParquetFile(content, **options)


@dataclass(frozen=True)
class RowGroup:
    """`mark` is what the file's footer says of it."""

    file: File
    number: int
    mark: str


def mark_of(metadata: Any, number: int) -> str:
    return hashlib.sha256(repr(metadata.row_group(number).to_dict()).encode()).hexdigest()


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
        if group.number >= file.num_row_groups or mark_of(file.metadata, group.number) != group.mark:
            raise CannotJudge(f"{group.file.path.rpartition('/')[2]} is not the file that the run opened at its start.")
        table = file.read_row_group(group.number, list(names))
        return [table[name].to_numpy() for name in names]


def forget() -> None:
    _decoded.cache_clear()
