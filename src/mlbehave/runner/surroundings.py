"""Whether loaded code would still find what it found: the same files, also outside the project, and no new ones."""

from pathlib import Path, PurePath
from typing import Any

from mlbehave.fingerprints import installed_in, is_clutter, stamp
from mlbehave.runner.opened_files import OpenedFiles

_NO_FILES = "/proc/", "/sys/", "/dev/"


class Surroundings(OpenedFiles):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._start = ""
        self._not_own = (*installed_in(root, True), *(each for each in _NO_FILES if not root.is_relative_to(each)))
        self._absent: set[str] = set()
        self._listed: dict[str, set[str]] = {}

    def note(self, name: Any, flags: int) -> None:
        try:
            super().note(name, flags)
        except FileNotFoundError as error:
            self._absent.add(error.filename)

    def note_listing(self, folder: Any) -> None:
        path = self._own(folder or ".")
        if path and path not in self._listed:
            self._listed[path] = set()  # First, since listing it leads here again.
            self._listed[path] = _paths_in(Path(path))

    def have_changed(self) -> bool:
        try:
            return (
                any(stamp(name) != self._read[name] for name in self._paths() if not Path(name).is_dir())
                or any(Path(name).is_file() for name in self._absent - self._written)
                or any((_paths_in(Path(path)) ^ known) - self._written for path, known in list(self._listed.items()))
            )
        except OSError:
            return True


def _paths_in(folder: Path) -> set[str]:
    """Not feature files, which the editor itself saves."""
    found = folder.iterdir() if folder.is_dir() else ()
    return {str(each) for each in found if each.suffix != ".feature" and not is_clutter(PurePath(each.name))}
