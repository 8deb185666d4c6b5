"""A feature file's bytes as text."""

import json
from pathlib import Path, PurePath

from mlbehave.errors import CannotJudge

#: For glob. Some programs on Windows write the ending in capitals.
FEATURE_FILES = "**/*.[fF][eE][aA][tT][uU][rR][eE]"
MOST_BYTES = 20 * 2**20
TOO_LARGE = f"The file is over the limit of {MOST_BYTES >> 20} MB. Move its cases to a data file."


def is_feature_file(path: str | PurePath) -> bool:
    return str(path).lower().endswith(".feature")


def bytes_of(path: Path) -> bytes:
    if path.stat().st_size > MOST_BYTES:
        raise CannotJudge(TOO_LARGE)
    return path.read_bytes()


def encoding_of(raw: bytes) -> str:
    return json.detect_encoding(raw)  # Tells UTF-8, -16 and -32 apart, for any text.


def decoded(raw: bytes) -> str:
    try:
        return raw.decode(encoding_of(raw))
    except UnicodeError as error:
        raise CannotJudge("The file is not Unicode text. Save it again with the encoding UTF-8.") from error


def text_of(path: Path) -> str:
    return decoded(bytes_of(path))
