"""The files in a project that its code could read, as against notes, logs and what a run writes."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from mlbehave.fingerprints import is_clutter
from mlbehave.release import approvals, strength
from mlbehave.reports import failing_rows
from mlbehave.reports.results import RESULTS_FILE

_FOR_PEOPLE = {".feature", ".md", ".rst", ".html", ".ipynb", ".log", ".pdf", ".docx"}
_OWN_OUTPUTS = RESULTS_FILE, strength.FILE, approvals.FOLDER, failing_rows.FOLDER


def may_be_input(path: Path, root: Path) -> bool:
    is_output = path.name.startswith("TESTS-") or any(path.is_relative_to(root / each) for each in _OWN_OUTPUTS)
    return not (is_output or path.suffix.lower() in _FOR_PEOPLE or is_clutter(PurePath(path.name)))


def walk(folder: Path, enter: Callable[[Path], bool]) -> Iterator[os.DirEntry[str]]:
    """The files below a folder, less hidden ones and installed packages. `enter` is asked before each folder."""
    with suppress(OSError):
        for entry in list(os.scandir(folder)) if enter(folder) else ():
            if not entry.is_dir():
                yield entry
            elif not (is_clutter(PurePath(entry.name)) or _holds_packages(Path(entry))):
                yield from walk(Path(entry), enter)


def _holds_packages(folder: Path) -> bool:
    is_environment = os.path.lexists(folder / "pyvenv.cfg") or os.path.lexists(folder / "conda-meta")
    return is_environment or folder.name in ("site-packages", "node_modules")


def changed_since(time_ns: int, root: Path) -> list[Path]:
    entered: set[Path] = set()

    def is_new(folder: Path) -> bool:
        count = len(entered)
        entered.add(folder.resolve())  # Links may lead in a circle.
        return len(entered) > count

    states = ((Path(each), each.stat()) for each in walk(root, is_new) if each.is_file())
    changed = (path for path, state in states if max(state.st_mtime_ns, state.st_ctime_ns) > time_ns)
    return sorted(path for path in changed if may_be_input(path, root))


def names_digest(folder: Path, root: Path) -> str:
    found = [each.name for each in folder.iterdir() if may_be_input(each, root)] if folder.is_dir() else []
    return hashlib.sha256(repr(sorted(found)).encode()).hexdigest()
