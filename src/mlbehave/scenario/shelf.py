"""Models and tables that outlast a run, for as long as their files stay as they were."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from mlbehave import fingerprints
from mlbehave.errors import CannotJudge

T = TypeVar("T")


class Shelf:
    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._stamps: dict[Path | str, object] = {}

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]  # type: ignore[no-any-return]

    def watch(self, place: Path | str) -> None:
        """A file, a folder or a URL, before it is read. It need not exist."""
        if place not in self._stamps:
            self._stamps[place] = _stamp(place)

    @property
    def is_stale(self) -> bool:
        return any(_stamp(place) != stamp for place, stamp in self._stamps.items())


def _stamp(place: Path | str) -> object:
    with suppress(OSError, CannotJudge):
        if isinstance(place, str):
            return fingerprints.digest(place)
        return [
            (each, fingerprints.stamp(each)) for each in (fingerprints.files_in(place) if place.is_dir() else [place])
        ]
    return None
