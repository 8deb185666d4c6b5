"""Where a project's code and settings may send a compiled library, going by the texts in them.

Linux reports reads only in folders that it was asked to watch. A wrong guess costs little, since only a file that is
then read counts.
"""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

SETTINGS_ENDINGS = ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".env", ".txt"
LARGEST_SETTINGS, LONGEST_PATH, FOLDERS_UP = 20_000, 250, 3


def texts_in_code(source: bytes) -> set[str]:
    constants = (node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
    return {each for each in constants if isinstance(each, str) and 0 < len(each) < LONGEST_PATH}


def paths_in_settings(source: bytes) -> set[str]:
    """In any format: those that lead out of the project, in quotes or not."""
    start = r"(?:~|\.\.)?/"
    found = re.findall(rf"""["']({start}[^"'\n]+)|[\s=]({start}[^\s,#]+)|^({start}.+)""", os.fsdecode(source), re.M)
    return {"".join(each).strip() for each in found}


def environment_values(source: bytes) -> set[str]:
    """Of the variables whose names occur there. A settings class writes them in lower case."""
    named = set(re.findall(r"\w+", os.fsdecode(source).upper()))
    return {value for name, value in os.environ.items() if value and name.upper() in named}


def places_of(text: str, folders: set[Path]) -> Iterator[Path]:
    """What the text leads to from these folders, from those above them and from the home folder.

    A path that does not exist may be the start of one, so its own folder stands for it.
    """
    with suppress(OSError, ValueError, RuntimeError):
        if text.startswith(("/", "../", "~/")):
            paths = {(folder / Path(text).expanduser()).resolve() for folder in folders}
            yield from (path if path.exists() else path.parent for path in paths)
        elif " " not in text:
            starts = {*folders, *(each for folder in folders for each in folder.parents[:FOLDERS_UP]), Path.home()}
            first = text.removeprefix("./").partition("/")[0]
            yield from ((each / first).resolve() for each in starts if first.strip(".") and (each / first).exists())
