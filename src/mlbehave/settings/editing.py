"""Adding to a settings file, with all that it holds left as it is."""

from collections.abc import Mapping
from typing import Any

import tomlkit

from mlbehave.errors import CannotJudge
from mlbehave.settings.schema import RUNNER


def with_entries(text: str, entries: Mapping[str, Mapping[str, Any]]) -> tuple[str, str]:
    """The new text, and the folder in which behave looks for features. `entries` are by section and name."""
    document: Any = tomlkit.parse(text)
    tool = document.setdefault("tool", tomlkit.table(is_super_table=True))
    behave = tool.setdefault("behave", tomlkit.table())
    paths = behave.setdefault("paths", ["features"])
    if "mlbehave" not in behave.setdefault("runner", RUNNER):
        raise CannotJudge(f'[tool.behave] names another runner. Set runner = "{RUNNER}" there, or use another folder.')
    own = tool.setdefault("mlbehave", {"report": "artifacts/report.html"})
    for section, named in entries.items():
        for name, entry in named.items():
            own.setdefault(section, tomlkit.table(is_super_table=True))[name] = entry
    return tomlkit.dumps(document), next((str(each) for each in paths if not each.endswith(".feature")), "features")
