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
