"""A text file's content as UTF-8."""

import codecs
from pathlib import Path
from typing import Any

import pyarrow as pa

from mlbehave.data import packing
from mlbehave.errors import CannotJudge
from mlbehave.settings import DataSettings


def utf8_of(settings: DataSettings) -> tuple[Any, str | None]:
    """An Arrow buffer, and the encoding if that is a guess. The forms of Unicode are known for certain."""
    raw = packing.content(settings.path)
    encoding = settings.encoding or _detected(raw)
    try:
        codec = codecs.lookup(encoding).name
        if codec not in ("utf-8", "ascii"):
            raw = pa.py_buffer(str(raw, codec).encode())
    except UnicodeError as error:
        raise not_text(settings.path, encoding) from error
    is_certain = settings.encoding or codec.startswith(("utf", "ascii"))
    return raw[3:] if raw[:3].to_pybytes() == codecs.BOM_UTF8 else raw, None if is_certain else encoding


def _detected(raw: Any) -> str:
    import chardet

    # It would copy all of the file, and then read no further than this.
    return chardet.detect(raw[: chardet.DEFAULT_MAX_BYTES + 1].to_pybytes())["encoding"] or "utf-8"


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
