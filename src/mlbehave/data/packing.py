"""Compressed files, and the limit on how far they may swell."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

from mlbehave import words
from mlbehave.errors import CannotJudge, in_a_line

#: A file may unpack to this many bytes, or to this many times its own size if that is more.
MOST_BYTES, MOST_SWELLING = 256 * 2**20, 50
#: What the standard library raises for a damaged archive. A locked one gives a RuntimeError.
DAMAGED = OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile


def _only_file(archive: zipfile.ZipFile, path: Path) -> str:
    """Without what macOS adds."""
    files = [name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")]
    if len(files) != 1:
        raise CannotJudge(f"{path.name} holds {words.count(len(files), 'file')}. Unpack it, and name one of them.")
    return files[0]


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        return archive.open(_only_file(archive, path))


OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zip}


def inner_name(path: Path) -> str:
    """The name of the file that a compressed one holds."""
    if path.suffix.lower() != ".zip":
        return path.stem
    try:
        with zipfile.ZipFile(path) as archive:
            name = _only_file(archive, path)
    except DAMAGED as error:
        raise _unreadable(path, error) from error
    return name if Path(name).suffix else path.stem


def content(path: Path) -> Any:
    """The file's unpacked bytes as an Arrow buffer. A plain file is mapped, not copied."""
    try:
        if (opener := OPENERS.get(path.suffix.lower())) is None:
            with pa.memory_map(str(path)) as file:
                return file.read_buffer()
        with opener(path) as file:
            unpacked = io.BytesIO()
            while block := file.read(1 << 22):
                unpacked.write(block)
                _refuse_swelling(path, unpacked.tell(), "If that is as meant, unpack it first.")
        return pa.py_buffer(unpacked.getvalue())
    except DAMAGED as error:
        raise _unreadable(path, error) from error


def refuse_swelling_archive(path: Path, way_out: str) -> None:
    """For formats that are ZIP archives inside, such as .xlsx and .npz."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _refuse_swelling(path, sum(each.file_size for each in archive.infolist()), way_out)


def _refuse_swelling(path: Path, unpacked: int, way_out: str) -> None:
    if unpacked > max(MOST_BYTES, MOST_SWELLING * path.stat().st_size):
        raise CannotJudge(
            f"{path.name} unpacks to more than {MOST_BYTES >> 20} MiB and more than {MOST_SWELLING} times its size, "
            f"which could fill the memory. {way_out}"
        )


def _unreadable(path: Path, error: Exception) -> CannotJudge:
    return CannotJudge(
        f"{path.name} cannot be read. It may be cut short, locked, or another kind of file. ({in_a_line(error)})"
    )
