"""The hashes that tie results and approvals to the files behind them."""

import hashlib
import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.settings.definitions import shown_address

#: Stands for the hash of a file that was saved after the run had read it.
CHANGED = "changed during the run"


@dataclass(frozen=True)
class Fingerprint:
    """A file that a run used. `role` is model, prepare, data, feature, steps, settings or other.

    A service has its address as `path`, and an empty `sha256`.
    """

    role: str
    name: str
    path: str
    sha256: str
    #: Whether the same run on another machine may not list it: it lies outside the project, or only Linux saw it read.
    may_vary: bool = False
    #: Of a service: a hash of what its metadata said of the deployed model, if it showed any.
    deployment: str = ""

    @property
    def mark(self) -> str:
        return self.sha256 or self.path + self.deployment


def digest(path: Path | str) -> str:
    """Of a file's bytes, or of the names and hashes of a folder's files. At a URL, of their names, sizes and times."""
    if isinstance(path, str):
        facts = [(str(name), each.size, each.mtime_ns) for name, each in listing(path)[2].items()]
        return hashlib.sha256(repr(facts).encode()).hexdigest()
    if path.is_dir():
        lines = "".join(f"{digest(file)}  {file.relative_to(path).as_posix()}\n" for file in files_in(path))
        return hashlib.sha256(lines.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path | str) -> tuple[int, ...]:
    """Tells that a file has changed, without reading it."""
    state = os.stat(path)  # noqa: PTH116  It runs for every import, so it must be quick.
    return state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns


def files_in(folder: Path) -> list[Path]:
    found = (each for each in folder.rglob("*") if each.is_file() and not is_clutter(each.relative_to(folder)))
    return sorted(found, key=Path.as_posix)


def listing(place: Path | str) -> tuple[Any, str, dict[PurePosixPath, Any]]:
    """For a path or a URL: pyarrow's file system, the path in that, and what it knows of each file from there."""
    import pyarrow
    from pyarrow import fs

    try:
        system, root = fs.FileSystem.from_uri(place.replace(" ", "%20") if isinstance(place, str) else place.absolute())
        found = [system.get_file_info(root)]
        if found[0].type == fs.FileType.NotFound:
            raise CannotJudge(f"There is nothing at {shown_address(str(place))}. Check the address.")
        if not found[0].is_file:
            found = system.get_file_info(fs.FileSelector(root, recursive=True))
    except (pyarrow.ArrowException, OSError) as error:
        said = in_a_line(type(error)(str(error).replace(str(place), shown_address(str(place)))))
        raise CannotJudge(f"{shown_address(str(place))} cannot be opened. {said}") from None
    files = {PurePosixPath(each.path).relative_to(root): each for each in sorted(found, key=lambda each: each.path)}
    return system, root, {path: each for path, each in files.items() if each.is_file and not is_clutter(path)}


def is_clutter(path: PurePath) -> bool:
    """What tools leave behind differs from machine to machine."""
    return any(part.startswith(".") or part == "__pycache__" or part.endswith(".egg-info") for part in path.parts)


def shown(path: Path, root: Path) -> str:
    path = path.absolute()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


@cache
def installed_in(root: Path, or_beside: bool = False) -> tuple[str, ...]:
    """The folders of Python and this library that lie in the project's. With `or_beside`, all that do not hold it."""
    folders = Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parent
    installed = {*folders, *map(Path.resolve, folders)}
    found = (each for each in installed if root in each.parents or (or_beside and not root.is_relative_to(each)))
    return tuple(f"{each}{os.sep}" for each in found)


def is_own_code(file: object, root: Path) -> bool:
    name = str(file)
    return (
        name.startswith(f"{root}{os.sep}") and not name.startswith(installed_in(root)) and "site-packages" not in name
    )
