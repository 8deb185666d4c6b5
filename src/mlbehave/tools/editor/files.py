"""The feature files that the editor may read and write, and no others."""

import hashlib
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import is_clutter, shown
from mlbehave.grammar import gherkin
from mlbehave.storage import replacing

#: All that Gherkin takes for one. The page must count lines as it does.
_LINE_END = re.compile("\r\n?|[\v\f\x1c-\x1e\x85\u2028\u2029]")
_NEW_PART = re.compile(r"\w[\w .()-]{0,120}")


class ChangedOnDisk(CannotJudge):
    pass


@dataclass(frozen=True)
class Saved:
    """`version` is the hash of its bytes, and None for a file that does not exist."""

    text: str
    version: str | None


class FeatureFiles:
    def __init__(self, root: Path, folders: list[Path]) -> None:
        self.root, self._lock = root, Lock()
        self._folders = [each for each in map(Path.resolve, folders) if each.is_relative_to(root)]
        if not self._folders:
            raise CannotJudge("The feature files are outside the project's folder, so the editor may not write them.")

    def names(self) -> list[str]:
        found = (path for folder in self._folders for path in folder.glob(gherkin.FEATURE_FILES) if path.is_file())
        return sorted({shown(path, self.root) for path in found if self._is_ours(path)})

    def free_name(self, title: str, taken: list[str]) -> str:
        stem, used = words.file_name(title) or "new", {each.lower() for each in (*self.names(), *taken)}
        paths = (self._folders[0] / f"{stem}{f'-{n}' * (n > 1)}.feature" for n in range(1, len(used) + 2))
        return next(name for path in paths if (name := shown(path, self.root)).lower() not in used)

    def read(self, name: str) -> Saved:
        raw = self._bytes(self.path(name))
        return Saved(_LINE_END.sub("\n", gherkin.decoded(raw or b"")), _version(raw))

    def save(self, name: str, text: str, version: str | None) -> Saved:
        """Only over the `version` that the text was made from. The file keeps its encoding, line ends and mode."""
        path = self.path(name)
        with self._lock:
            old = self._unchanged(path, version) or b""
            line_end = "\r\n" if "\r\n" in gherkin.decoded(old) else "\n"
            raw = text.replace("\n", line_end).encode(gherkin.encoding_of(old))
            if len(raw) > gherkin.MOST_BYTES:
                raise CannotJudge(gherkin.TOO_LARGE)
            if version and not os.access(path, os.W_OK):
                raise CannotJudge(f"{name} is read-only.")
            with replacing(path) as draft:
                with draft.open("xb") as file:
                    file.write(raw)
                    file.flush()
                    os.fsync(file.fileno())
                if self._unchanged(path, version) is not None:  # Again, since writing takes time.
                    shutil.copymode(path, draft)
        return Saved(text, _version(raw))

    def path(self, name: str) -> Path:
        path = self.root / name
        is_plain = all(map(_NEW_PART.fullmatch, name.split("/")))
        if not ((is_plain or name in self.names()) and gherkin.is_feature_file(path) and self._is_ours(path)):
            folders = words.listed([f"{shown(each, self.root)}/" for each in self._folders], "or", show=str)
            raise CannotJudge(f"The editor opens only .feature files under {folders}, and follows no link.")
        return path

    def _is_ours(self, path: Path) -> bool:
        is_inside = any(folder in path.parents for folder in self._folders)
        return is_inside and path.resolve() == path and not is_clutter(path.relative_to(self.root))

    def _bytes(self, path: Path) -> bytes | None:
        return gherkin.bytes_of(path) if path.exists() else None

    def _unchanged(self, path: Path, version: str | None) -> bytes | None:
        if _version(raw := self._bytes(path)) != version:
            raise ChangedOnDisk(f"{shown(path, self.root)} has changed on disk, so it was not replaced.")
        return raw


def _version(raw: bytes | None) -> str | None:
    return None if raw is None else hashlib.sha256(raw).hexdigest()
