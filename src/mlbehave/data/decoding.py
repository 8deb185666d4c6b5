"""A text file's content as UTF-8."""

import codecs
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mlbehave.errors import CannotJudge, in_a_line

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
STRETCH = 1 << 17


def utf8_of(path: Path) -> Any:
    """An Arrow buffer, which for a file that needs no work is the file itself."""
    import chardet

    try:
        with pa.input_stream(path) if path.suffix.lower() == ".gz" else pa.memory_map(str(path)) as stream:
            raw = stream.read_buffer()
        sample = _telling_part(raw)
        encoding = chardet.detect(sample, include_encodings=ENCODINGS, max_bytes=2 * STRETCH)["encoding"] or "utf-8"
        return raw if encoding == "utf-8" else pa.py_buffer(raw.to_pybytes().decode(encoding).encode())
    except (OSError, UnicodeError) as error:
        raise not_text(path, error) from error


def _telling_part(raw: Any) -> bytes:
    """Plain ASCII reads the same in most encodings, so this starts where the first other letter is."""
    codes = np.frombuffer(raw, np.int8)
    start = next((n for n in range(0, len(codes), STRETCH) if codes[n : n + STRETCH].min() < 0), 0)
    return codes[start : start + 3 * STRETCH].tobytes()


def start_of(text: Any, size: int, path: Path) -> str:
    try:
        return codecs.utf_8_decode(text[:size].to_pybytes())[0]
    except UnicodeError as error:
        raise not_text(path, error) from error


def not_text(path: Path, error: Exception) -> CannotJudge:
    return CannotJudge(f"{path.name} cannot be read as text. Save it again, in UTF-8. ({in_a_line(error)})")
