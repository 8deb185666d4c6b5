"""behave's own settings, from all the files in which it looks for them."""

from collections.abc import Sequence
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

from behave.configuration import Configuration, read_configuration

from mlbehave.errors import CannotJudge
from mlbehave.runner.userdata import settings_with
from mlbehave.settings import SETTINGS_FILE, Settings

SETTINGS_FILES = SETTINGS_FILE, "behave.ini", ".behaverc"
#: These belong to other tools, and count only if they have a section for behave.
SHARED_FILES = "tox.ini", "setup.cfg"


def settings_files(root: Path) -> list[Path]:
    found = (root / name for name in (*SETTINGS_FILES, *SHARED_FILES) if (root / name).is_file())
    return [path for path in found if path.name in SETTINGS_FILES or b"[behave" in path.read_bytes()]


def configuration(root: Path, paths: Sequence[Path] = (), tags: Sequence[str] = ()) -> Any:
    """What behave would go by if it were started in `root`, with no reports."""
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
    """behave lets any tox.ini or setup.cfg empty the userdata of pyproject.toml."""
    with suppress(OSError, ValueError):  # Whatever reads the library's settings reports it.
        for key, value in read_configuration(str(root / SETTINGS_FILE)).get("userdata", {}).items():
            config.userdata.setdefault(key, value)


def project_settings(root: Path, defines: dict[str, str], **more: Any) -> Settings:
    """The library's settings, with the names that behave's userdata and the -D options point elsewhere."""
    userdata = {}
    with suppress(CannotJudge):  # A fault in behave's settings is told later, and better.
        userdata = configuration(root).userdata
    return settings_with(root, userdata, defines, **more)
