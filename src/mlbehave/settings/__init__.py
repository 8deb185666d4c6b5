"""The `[tool.mlbehave]` tables of pyproject.toml, and the `-D` options that point a name elsewhere."""

from mlbehave.settings.definitions import (
    CARD_ENDINGS,
    DataSettings,
    GoldenSettings,
    ModelSettings,
    ServiceSettings,
    Settings,
)
from mlbehave.settings.loading import SETTINGS_FILE, load_settings, project_root

__all__ = [
    "CARD_ENDINGS",
    "SETTINGS_FILE",
    "DataSettings",
    "GoldenSettings",
    "ModelSettings",
    "ServiceSettings",
    "Settings",
    "load_settings",
    "project_root",
]
