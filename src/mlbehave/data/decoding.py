"""A text file's content as UTF-8."""

import codecs
from pathlib import Path
from typing import Any

import pyarrow as pa

from mlbehave.data import packing
from mlbehave.data.guessed_encoding import GuessedEncoding
from mlbehave.errors import CannotJudge
from mlbehave.settings import DataSettings


def utf8_of(settings: DataSettings) -> tuple[Any, GuessedEncoding | None]:
    """An Arrow buffer, and the encoding if that is a guess. The forms of Unicode are known for certain."""
    raw, guess = packing.content(settings.path), None
    encoding = settings.encoding or _detected(raw)
    try:
        codec = codecs.lookup(encoding).name
        if not (settings.encoding or codec.startswith(("utf", "ascii"))):
            guess = GuessedEncoding.of(codec, raw)
        if codec not in ("utf-8", "ascii"):
            raw = raw.decode(codec).encode()
    except UnicodeError as error:
        raise not_text(settings.path, encoding) from error
    return pa.py_buffer(raw.removeprefix(codecs.BOM_UTF8)), guess


def _detected(content: bytes) -> str:
    import chardet

    found = chardet.detect(content, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(content) + 1)
    return found["encoding"] or "utf-8"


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
