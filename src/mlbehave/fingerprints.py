"""The hashes that tie results and approvals to the files behind them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Fingerprint:
    """A file that a run used. `role` is model, prepare, data, feature, steps, settings or other.

    A service has its address as `path`, and an empty `sha256`.
    """

    role: str
    name: str
    path: str
    sha256: str

    @property
    def mark(self) -> str:
        return self.sha256 or self.path


def digest(path: Path) -> str:
    """Of a file's bytes, or of the names and hashes of a folder's files."""
    if path.is_dir():
        listing = "".join(f"{digest(file)}  {file.relative_to(path).as_posix()}\n" for file in files_in(path))
        return hashlib.sha256(listing.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(folder: Path) -> list[Path]:
    found = (each for each in folder.rglob("*") if each.is_file() and not is_clutter(each.relative_to(folder)))
    return sorted(found, key=Path.as_posix)


def is_clutter(path: Path) -> bool:
    """What tools leave behind differs from machine to machine."""
    return any(part.startswith(".") or part == "__pycache__" or part.endswith(".egg-info") for part in path.parts)


def shown(path: Path, root: Path) -> str:
    path = path.absolute()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
