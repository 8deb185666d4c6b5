"""What a whole run of the project would read, and what this one was asked for."""

import glob
from pathlib import Path
from typing import Any

from mlbehave.fingerprints import shown
from mlbehave.language.feature_files import FEATURE_FILES
from mlbehave.runner.configuration import SETTINGS_FILES
from mlbehave.runner.userdata import as_texts
from mlbehave.settings.addresses import shown_address


def suite_patterns(config: Any, root: Path) -> list[str]:
    """By the paths in behave's settings, and not by those on the command line."""
    base = Path(config.base_dir)
    paths = [Path(path) for path in config.defaults.get("paths") or ["features"] if Path(path).exists()] or [base]

    def pattern(path: Path, inside: str = "") -> str:
        return Path(glob.escape(shown(path, root)), inside).as_posix()

    return [
        *(pattern(path, FEATURE_FILES if path.is_dir() else "") for path in paths),
        pattern(base / config.steps_dir, "*.py"),
        pattern(base / config.environment_file),
        *SETTINGS_FILES,
    ]


def absent_paths(config: Any, root: Path) -> list[str]:
    return [shown(Path(path), root) for path in config.defaults.get("paths") or () if not Path(path).exists()]


def command_of(config: Any) -> dict[str, list[str]]:
    """What chose the scenarios. Other -D options are left out, since they may hold secrets."""
    tags = [config.tags] if isinstance(config.tags, str) else config.tags
    userdata = as_texts(config.userdata)
    redirects = [shown_address(f"{key}={userdata[key]}") for key in userdata if key.startswith(("model.", "data."))]
    return {
        "paths": list(config.paths),
        "tags": [tag for tag in tags if tag],
        "names": list(config.name or []),
        "redirects": redirects,
    }
