"""What a whole run of the project would read, and what this one was asked for."""

import glob
from pathlib import Path
from typing import Any

from mlbehave.fingerprints import shown
from mlbehave.settings import SETTINGS_FILE
from mlbehave.settings.addresses import shown_address

SETTINGS_FILES = SETTINGS_FILE, "behave.ini", ".behaverc"


def suite_patterns(config: Any, root: Path) -> list[str]:
    """By the paths in behave's settings, and not by those on the command line."""
    base = Path(config.base_dir)
    paths = [Path(path) for path in config.defaults.get("paths") or ["features"] if Path(path).exists()] or [base]

    def pattern(path: Path, inside: str = "") -> str:
        return Path(glob.escape(shown(path, root)), inside).as_posix()

    return [
        *(pattern(path, "**/*.feature" if path.is_dir() else "") for path in paths),
        pattern(base / config.steps_dir, "*.py"),
        pattern(base / config.environment_file),
        *SETTINGS_FILES,
    ]


def absent_paths(config: Any, root: Path) -> list[str]:
    return [shown(Path(path), root) for path in config.defaults.get("paths") or () if not Path(path).exists()]


def command_of(config: Any) -> dict[str, list[str]]:
    """What chose the scenarios. Other -D options are left out, since they may hold secrets."""
    tags = [config.tags] if isinstance(config.tags, str) else config.tags
    redirects = [
        shown_address(f"{key}={value}") for key, value in config.userdata.items() if key.startswith(("model.", "data."))
    ]
    return {
        "paths": list(config.paths),
        "tags": [tag for tag in tags if tag],
        "names": list(config.name or []),
        "redirects": redirects,
    }
