"""Which of the project's files a run's own code reads: modules, hooks, weights. A release depends on them too."""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from mlbehave.fingerprints import Fingerprint, digest, installed_in, is_clutter, shown, stamp
from mlbehave.reports.results import RESULTS_FILE

_watchers: list["OpenedFiles"] = []


class OpenedFiles:
    """Python tells of every file that it opens. A compiled library does not, so paths in the code are followed too."""

    def __init__(self, root: Path) -> None:
        self._root, self._start = root, f"{root}{os.sep}"
        self._not_own = installed_in(root)
        self._read: dict[str, tuple[int, ...]] = {}
        self._written: set[str] = set()
        self._parsed: set[str] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        _listen()
        _watchers.append(self)
        try:
            yield
        finally:
            _watchers.remove(self)

    def _own(self, name: Any) -> str | None:
        path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100  It runs for every import, so it must be quick.
        if not path.startswith(self._start) or f"{path}{os.sep}".startswith(self._not_own):
            return None
        return None if "site-packages" in path.removeprefix(self._start).split(os.sep) else path  # noqa: PTH206

    def note_listing(self, folder: Any) -> None:
        pass

    def note(self, name: Any, flags: int) -> None:
        if (path := self._own(name)) is None:
            return
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._written.add(path)
        elif (path := source_from_cache(path) if path.endswith(".pyc") else path) not in self._read:
            self._read[path] = stamp(path)

    def _note_paths_in(self, module: Path) -> None:
        constants = (node.value for node in ast.walk(ast.parse(module.read_bytes())) if isinstance(node, ast.Constant))
        for text in {each for each in constants if isinstance(each, str) and "." in each and len(each) < 250}:
            for folder in {self._root, module.parent}:
                with suppress(OSError, ValueError):
                    self.note(folder / text, os.O_RDONLY)

    def _paths(self) -> list[str]:
        for module in [name for name in self._read if name.endswith(".py") and name not in self._parsed]:
            self._parsed.add(module)
            with suppress(OSError, SyntaxError, ValueError):
                self._note_paths_in(Path(module))
        return sorted(self._read.keys() - self._written - {str(self._root / RESULTS_FILE)})

    def fingerprints(self, known: list[Fingerprint]) -> Iterator[Fingerprint]:
        """Of those that are not `known`, and that the run did not make itself."""
        seen = {(self._root / each.path).resolve() for each in known}
        for name in self._paths():
            path, inside = Path(name), Path(name).relative_to(self._root)
            if is_clutter(inside) or path.is_dir():
                continue
            if seen.isdisjoint((path.resolve(), *path.resolve().parents)):
                with suppress(OSError):
                    # If it was edited meanwhile, nobody knows what the run read.
                    sha256 = digest(path) if stamp(name) == self._read[name] else "changed during the run"
                    yield Fingerprint("other", shown(path, self._root), shown(path, self._root), sha256)


@cache
def _listen() -> None:
    """A hook cannot be removed, so there is one, which is idle while nobody watches."""

    def hook(event: str, details: tuple[Any, ...]) -> None:
        if event in ("open", "os.listdir", "os.scandir"):
            for watcher in _watchers:
                with suppress(OSError, TypeError, ValueError):  # It need not be a path, or exist.
                    watcher.note(details[0], details[2]) if event == "open" else watcher.note_listing(details[0])

    sys.addaudithook(hook)
