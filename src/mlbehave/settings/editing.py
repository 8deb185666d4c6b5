"""Adding to a settings file, with all that it holds left as it is."""

from collections.abc import Mapping
from typing import Any

import tomlkit

from mlbehave.errors import CannotJudge
from mlbehave.settings.schema import RUNNER


def with_entries(text: str, entries: Mapping[str, Mapping[str, Any]], features: str) -> str:
    """`entries` are by section and name. `features` is the folder that behave is to look in."""
    document: Any = tomlkit.parse(text)
    tool = document.setdefault("tool", tomlkit.table(is_super_table=True))
    behave = tool.setdefault("behave", tomlkit.table())
    behave.setdefault("paths", [features])
    if "mlbehave" not in behave.setdefault("runner", RUNNER):
        raise CannotJudge(f'[tool.behave] names another runner. Set runner = "{RUNNER}" there, or use another folder.')
    own = tool.setdefault("mlbehave", {"report": "artifacts/report.html"})
    for section, named in entries.items():
        for name, entry in named.items():
            own.setdefault(section, tomlkit.table(is_super_table=True))[name] = entry
    return tomlkit.dumps(document)
