"""Atomic writes, and JSON files that carry a format and a version."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from mlbehave.errors import CannotJudge, describe_error

T = TypeVar("T")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which then replaces `path` in one step."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.part")
    with naming_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def naming_write_errors(path: Path) -> Iterator[None]:
    """Make any OSError inside name `path` and its cause. By itself, a full disk names no file."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else describe_error(error)
        raise OSError(error.errno, cause, str(path)) from error


def numbered(name: str, suffix: str) -> Iterator[str]:
    """Yield names to try until one is free: `name`, and then `name` with 2, 3 and so on filled into `suffix`."""
    return (name + suffix.format(number) if number > 1 else name for number in count(1))


def discard(path: Path) -> None:
    """Remove a file, or empty it where only that is allowed. Neither needs room on the disk."""
    try:
        path.unlink(missing_ok=True)
    except OSError:
        os.truncate(path, 0)


def as_json(record: object) -> bytes:
    """Encode a record as indented JSON. A number that is not finite becomes null."""
    return msgspec.json.format(msgspec.json.encode(record, enc_hook=_encodable), indent=1) + b"\n"


def write_json(record: object, path: Path) -> None:
    with atomic_write(path) as temporary:
        temporary.write_bytes(as_json(record))


def _encodable(value: Any) -> Any:
    # A project's own evidence may hold NumPy's numbers, or anything else.
    return value.item() if getattr(value, "ndim", None) == 0 else str(value)


def read_json(path: str | Path, format: str, version: int, content: str) -> dict[str, Any]:
    """Read a JSON file of this format and version. `content` names what it should hold, for the error."""
    try:
        record = json.loads(Path(path).read_bytes())  # Also as a shell may have saved it, with a BOM or in UTF-16.
    except OSError as error:
        raise CannotJudge(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise CannotJudge(f"{path} cannot be read. {describe_error(error)}") from error
    return check_version(record, path, format, version, content)


def check_version(record: object, path: str | Path, format: str, version: int, content: str) -> dict[str, Any]:
    """Return the record, after checking its format and version."""
    if not isinstance(record, dict) or record.get("format") != format:
        raise CannotJudge(f"{path} does not hold {content}.")
    if record.get("version") != version:
        raise CannotJudge(f"{path} is in version {record.get('version')} of the format. Upgrade mlbehave to read it.")
    return record


def as_dataclass(record: dict[str, Any], kind: type[T], path: str | Path) -> T:
    """Convert a record that was read from `path` to the dataclass `kind`."""
    try:
        return msgspec.convert(record, kind, strict=False)
    except msgspec.ValidationError as error:
        raise CannotJudge(f"{path} is damaged. {error}.") from error
