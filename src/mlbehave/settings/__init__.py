"""The `[tool.mlbehave]` tables of pyproject.toml, and the `-D` options that point a name elsewhere."""

from mlbehave.settings.kinds import DataSettings, GoldenSettings, ModelSettings, ServiceSettings, Settings
from mlbehave.settings.loading import SETTINGS_FILE, load_settings, project_root
from mlbehave.settings.schema import CARD_ENDINGS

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
