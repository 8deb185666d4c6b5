"""behave's own configuration: its files, its userdata, and which feature files a run was asked for."""

import glob
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import chdir, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from behave.configuration import Configuration, read_configuration
from behave.userdata import UserData, parse_user_define

from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import display_path
from mlbehave.grammar.gherkin import FEATURE_FILES
from mlbehave.release.freshness import is_redirect
from mlbehave.settings import SETTINGS_FILE, Settings, load_settings, redacted_url

SETTINGS_FILES = SETTINGS_FILE, "behave.ini", ".behaverc"
#: These belong to other tools, and count only if they have a section for behave.
SHARED_FILES = "tox.ini", "setup.cfg"


def configuration(root: Path, paths: Sequence[Path] = (), tags: Sequence[str] = ()) -> Any:
    """behave's configuration as if it were started in `root`, with no reports."""
    inside = [str(path.relative_to(root) if path.is_relative_to(root) else path) for path in paths]
    options = [*(f"--tags={each}" for each in tags), "--no-summary", "--no-junit", "--", *inside]
    try:
        with chdir(root):
            config = Configuration(options)
    except (Exception, SystemExit) as error:
        raise CannotJudge(f"behave cannot use {'these tags or ' * bool(tags)}its settings. {error}") from error
    config.reporters, config.dry_run = [], False
    restore_userdata(config, root)
    return config


def restore_userdata(config: Any, root: Path) -> None:
    """Put back the userdata of pyproject.toml, which behave drops if there is any tox.ini or setup.cfg."""
    with suppress(OSError, ValueError):  # Whatever reads the library's settings reports it.
        for key, value in read_configuration(str(root / SETTINGS_FILE)).get("userdata", {}).items():
            config.userdata.setdefault(key, value)


def settings_files(root: Path) -> list[Path]:
    """The files in which the project keeps behave's settings."""
    found = (root / name for name in (*SETTINGS_FILES, *SHARED_FILES) if (root / name).is_file())
    return [path for path in found if path.name in SETTINGS_FILES or b"[behave" in path.read_bytes()]


def project_settings(root: Path, defines: dict[str, str], **more: Any) -> Settings:
    """The library's settings, with the names that behave's userdata and the -D options point elsewhere."""
    userdata = {}
    with suppress(CannotJudge):  # A fault in behave's settings is told later, and better.
        userdata = configuration(root).userdata
    return settings_with(root, userdata, defines, **more)


def settings_with(root: Path, userdata: Mapping[str, Any], defines: Mapping[str, str], **more: Any) -> Settings:
    """Load the settings with behave's userdata. `defines` were typed for this run, so it must use them."""
    settings = load_settings(root, {**userdata_strings(userdata), **defines}, **more)
    return replace(settings, redirected=load_settings(root, defines, **more).redirected if defines else ())


def parse_defines(options: Sequence[str], others: Collection[str] = ()) -> dict[str, str]:
    """Return the values of the -D options by name. Beside the library's own names, only `others` are allowed."""
    found = dict(map(parse_user_define, options))
    for key in found:
        if not is_redirect(key) and key not in others:  # If it were passed over, the wrong file would count.
            raise CannotJudge(f'-D {key}: write it as -D "model.NAME=PATH" or -D "data.NAME=PATH".')
    return found


def userdata_strings(userdata: Mapping[str, Any]) -> dict[str, str]:
    """Copy the userdata as strings, without counting as a read. A hook may have put any object in it."""
    items = dict.items(userdata) if isinstance(userdata, dict) else userdata.items()
    return {str(key): str(value) for key, value in items}


def suite_patterns(config: Any, root: Path) -> list[str]:
    """Glob patterns for the files that a whole run reads, by behave's settings and not by the command line."""
    base = Path(config.base_dir)
    paths = [Path(path) for path in config.defaults.get("paths") or ["features"] if Path(path).exists()] or [base]
    patterns = [(path, FEATURE_FILES if path.is_dir() else "") for path in paths]
    patterns += [(base / config.steps_dir, "*.py"), (base / config.environment_file, "")]
    found = [Path(glob.escape(display_path(path, root)), inside).as_posix() for path, inside in patterns]
    return [*found, *SETTINGS_FILES]


def command_of(config: Any) -> dict[str, list[str]]:
    """The options that chose the scenarios, for the results. Other -D options are left out: they may be secret."""
    tags = list(filter(None, [config.tags] if isinstance(config.tags, str) else config.tags))
    userdata = userdata_strings(config.userdata)
    redirects = [redacted_url(f"{key}={userdata[key]}") for key in userdata if key.startswith(("model.", "data."))]
    return {"paths": list(config.paths), "tags": tags, "names": list(config.name or []), "redirects": redirects}


class WatchedUserData(UserData):  # type: ignore[misc]
    """behave's userdata, which notes the names that are read. A run holds only for the values of those."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self.keys_read: set[str] = set()

    def __getitem__(self, key: str) -> Any:
        self.keys_read.add(key)
        return super().__getitem__(key)

    def __contains__(self, key: str) -> bool:
        self.keys_read.add(key)
        return bool(super().__contains__(key))

    def get(self, key: str, default: Any = None) -> Any:
        self.keys_read.add(key)
        return super().get(key, default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        self.keys_read.add(key)
        return super().setdefault(key, default)

    def pop(self, key: str, *default: Any) -> Any:
        self.keys_read.add(key)
        return super().pop(key, *default)

    def __iter__(self) -> Iterator[str]:
        """With this defined, `dict(userdata)` and `copy()` go through `__getitem__` too."""
        yield from self.keys()

    def items(self) -> Any:
        self.keys_read.update(self)
        return super().items()

    def values(self) -> Any:
        self.keys_read.update(self)
        return super().values()
