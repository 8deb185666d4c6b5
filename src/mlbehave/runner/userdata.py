"""behave's userdata: the values that its settings, the -D options and a project's hooks give."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from behave.userdata import UserData, parse_user_define

from mlbehave.release.defines import is_redirect
from mlbehave.settings import Settings, load_settings


def parse_define(option: str) -> tuple[str, str]:
    """The name and value of a -D option, as behave reads it."""
    key, value = parse_user_define(option)
    return key, value


def settings_with(root: Path, userdata: Mapping[str, Any], defines: Mapping[str, str], **more: Any) -> Settings:
    """`defines` were typed for this run, so unlike the rest of the userdata they must be used by it."""
    settings = load_settings(root, {**as_texts(userdata), **defines}, **more)
    return replace(settings, redirected=load_settings(root, defines, **more).redirected if defines else ())


def as_texts(userdata: Mapping[str, Any]) -> dict[str, str]:
    """A copy, which does not count as reading it. A hook may have put a path in, or any other object."""
    items = dict.items(userdata) if isinstance(userdata, dict) else userdata.items()
    return {str(key): str(value) for key, value in items}


class WatchedUserData(UserData):  # type: ignore[misc]
    """Notes which names are read."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self._read: set[str] = set()

    def read_among(self, defines: Mapping[str, str]) -> dict[str, str]:
        return {key: value for key, value in defines.items() if key in self._read and not is_redirect(key)}

    def __getitem__(self, key: str) -> Any:
        self._read.add(key)
        return super().__getitem__(key)

    def __contains__(self, key: str) -> bool:
        self._read.add(key)
        return bool(super().__contains__(key))

    def get(self, key: str, default: Any = None) -> Any:
        self._read.add(key)
        return super().get(key, default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        self._read.add(key)
        return super().setdefault(key, default)

    def pop(self, key: str, *default: Any) -> Any:
        self._read.add(key)
        return super().pop(key, *default)

    def __iter__(self) -> Iterator[str]:
        """With this defined, `dict(userdata)` and `copy()` go through `__getitem__` too."""
        yield from self.keys()

    def items(self) -> Any:
        self._read.update(self)
        return super().items()

    def values(self) -> Any:
        self._read.update(self)
        return super().values()
