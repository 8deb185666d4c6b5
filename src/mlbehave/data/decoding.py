"""From a file's bytes to UTF-8 text: decompression, the encoding, and errors for files that cannot be read."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from encodings.aliases import aliases
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mlbehave import sensitive, words
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.settings import DataSettings


def too_large(name: str) -> CannotJudge:
    return CannotJudge(
        f"{name} does not fit into memory. Save it as Parquet in row groups of a million rows or fewer, or split it."
    )


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise too_large(name) from error
    except (pa.ArrowException, OSError, TypeError) as error:  # The last is from pandas' own Arrow types.
        raise CannotJudge(
            f"{name} cannot be read as {kind}. It may be cut short, or another kind of file. ({in_a_line(error)})"
        ) from error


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


#: With fewer bytes beyond ASCII than these, or fewer different ones, a guess is wrong about as often as right.
ENOUGH_BYTES, ENOUGH_DIFFERENT_BYTES = 16, 4


@dataclass(frozen=True)
class GuessedEncoding:
    name: str
    is_weak: bool

    @classmethod
    def of(cls, name: str, content: bytes) -> "GuessedEncoding":
        codes = np.frombuffer(content, np.int8)
        telling = codes[codes < 0]
        return cls(name, len(telling) < ENOUGH_BYTES or len(pd.unique(telling)) < ENOUGH_DIFFERENT_BYTES)

    def refuse_weak(self, column: pd.Series) -> None:
        """A weak guess must read the column as Windows-1252 does, which is the commonest encoding after UTF-8."""
        for text in _beyond_ascii(column) if self.is_weak else []:
            if (western := text.encode(self.name).decode("cp1252", "replace")) != text:
                first, second = (sensitive.quoted(each, column.name) for each in (western, text))
                raise CannotJudge(
                    f"The column {words.quoted(column.name)} comes from a file with too few letters beyond ASCII to "
                    f'tell its encoding. In this data\'s settings, write encoding = "cp1252" if it holds {first}, or '
                    f'encoding = "{self.name}" if it holds {second}. If it holds neither, save the file in UTF-8.'
                )

    def refuse_garbled(self, column: pd.Series, absent: str) -> None:
        """A step's text that no row holds must not be there in another encoding, or a rule against it cannot fail."""
        written = "\n".join(_beyond_ascii(column)).encode(self.name, "replace").lower()
        for other in sorted(set(aliases.values())):
            for spelling in {absent, absent.lower(), absent.upper(), absent.title(), absent.capitalize()}:
                with suppress(UnicodeError, LookupError):
                    sought = spelling.encode(other)
                    if "a".encode(other) == b"a" and not sought.isascii() and sought.lower() in written:
                        raise CannotJudge(
                            f"The column {words.quoted(column.name)} holds {words.quoted(absent)} if its file is in "
                            f"{other}, but not in {self.name}, which was only a guess. Name the right one in this "
                            f'data\'s settings, as in encoding = "{other}".'
                        )


def _beyond_ascii(column: pd.Series) -> list[str]:
    return [text for text in column.cat.categories.tolist() if isinstance(text, str) and not text.isascii()]


def utf8_of(settings: DataSettings) -> tuple[Any, GuessedEncoding | None]:
    """An Arrow buffer, and the encoding if that is a guess. The forms of Unicode are known for certain."""
    raw, guess = content(settings.path), None
    encoding = settings.encoding or _detected(raw)
    try:
        codec = codecs.lookup(encoding).name
        if not (settings.encoding or codec.startswith(("utf", "ascii"))):
            guess = GuessedEncoding.of(codec, raw)
        if codec not in ("utf-8", "ascii"):
            raw = pa.py_buffer(str(raw, codec).encode())
    except UnicodeError as error:
        raise not_text(settings.path, encoding) from error
    return raw[3:] if raw[:3].to_pybytes() == codecs.BOM_UTF8 else raw, guess


def _detected(content: Any) -> str:
    import chardet

    start = content[: chardet.DEFAULT_MAX_BYTES + 1].to_pybytes()  # It reads no further, so no more is copied.
    return chardet.detect(start, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"] or "utf-8"


def start_of(text: Any, size: int, path: Path) -> str:
    try:
        return codecs.utf_8_decode(text[:size].to_pybytes())[0]
    except UnicodeError as error:
        raise not_text(path) from error


def not_text(path: Path, encoding: str = "UTF-8") -> CannotJudge:
    return CannotJudge(
        f"{path.name} cannot be read as text in {encoding}. Save it again in UTF-8, or name its encoding in this "
        'data\'s settings, as in encoding = "cp1252".'
    )
