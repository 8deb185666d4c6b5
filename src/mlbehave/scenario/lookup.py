"""A name in a feature file that the settings lack: it is the path of a file in the project, or an error."""

import re
from collections.abc import Collection
from pathlib import Path

from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import files_in


def unknown_name(kind: str, typed: str, known: Collection[str]) -> CannotJudge:
    way_out = "" if known else f"Names are given under {_section(kind)}."
    return names.unknown(f"There is no {kind} named", typed, list(known), way_out)


def own_file(kind: str, typed: str, known: Collection[str], root: Path) -> tuple[Path, Path]:
    """The only way from a feature file's text to a path. Gives it as typed, and with its links followed."""
    as_typed = root / typed.strip().replace("\\", "/")
    if not _is_a_path(kind, typed, root) or (not as_typed.exists() and names.mistyped(typed, known)):
        raise unknown_name(kind, typed, known)
    path = as_typed.resolve()
    if "://" in typed or not _is_inside(path, root):
        raise CannotJudge(
            f"{words.quoted(typed)} is outside the project, which a feature file may not leave. "
            f"Give it a name under {_section(kind)}."
        )
    return as_typed, path


def _is_a_path(kind: str, typed: str, root: Path) -> bool:
    if not typed.isprintable() or len(typed) >= 250:
        return False
    name = typed.strip()
    return bool(re.search(r"[/\\]", name) or Path(name).suffix or (name and kind == "data" and (root / name).is_dir()))


def _is_inside(path: Path, root: Path) -> bool:
    """A folder is, only if no link in it leads out."""
    files = files_in(path) if root in path.parents and path.is_dir() else []
    return all(root in each.resolve().parents for each in (path, *files))


def _section(kind: str) -> str:
    section = kind if kind == "data" else f"{kind.replace(' ', '_')}s"
    return f"[tool.mlbehave.{section}.NAME] in pyproject.toml"
