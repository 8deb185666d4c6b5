"""Tells whether code that is loaded would still find the same files, and no new ones."""

import os
from pathlib import Path, PurePath
from typing import Any

from mlbehave.fingerprints import is_clutter
from mlbehave.language.feature_files import is_feature_file
from mlbehave.runner.opened_files import OpenedFiles


class Surroundings(OpenedFiles):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._absent: set[str] = set()
        self._listed: dict[str, set[str]] = {}

    def note(self, name: Any, flags: int = os.O_RDONLY) -> None:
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
                not all(self._files().values())
                or any(Path(name).is_file() for name in self._absent - self._written)
                or any((_paths_in(Path(path)) ^ known) - self._written for path, known in list(self._listed.items()))
            )
        except OSError:
            return True


def _paths_in(folder: Path) -> set[str]:
    """Not feature files, which the editor itself saves."""
    found = folder.iterdir() if folder.is_dir() else ()
    return {str(each) for each in found if not is_feature_file(each) and not is_clutter(PurePath(each.name))}
