"""Reading the settings file, with what a caller lays over it."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.settings.kinds import ServiceSettings, Settings
from mlbehave.settings.redirects import redirected
from mlbehave.settings.schema import SECTIONS, SERVICE, SOURCES, TOP, Problem, problems_in

SETTINGS_FILE = "pyproject.toml"


def project_root(start: Path) -> Path:
    """The nearest folder with a settings file, or else the working folder."""
    start = start.resolve()
    return next((f for f in (start, *start.parents) if (f / SETTINGS_FILE).is_file()), Path.cwd().resolve())


def load_settings(
    root: Path,
    defines: Mapping[str, str],
    only: str | None = None,
    over: Mapping[str, Any] | None = None,
    held: Mapping[str, Mapping[str, Any]] | None = None,
) -> Settings:
    """Raises one error that lists every problem.

    `only` reads one setting, whatever is wrong with the others. `over` is laid over the file's, and `held` has
    objects in memory by section and name.
    """
    file = root / SETTINGS_FILE
    try:
        text = file.read_text("utf-8") if file.exists() else ""
        top = tomllib.loads(text).get("tool", {}).get("mlbehave", {})
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise CannotJudge(f"{_place(line and line[1])}: {error}") from error
    if not isinstance(top, dict):
        raise CannotJudge(f"{SETTINGS_FILE}: [tool.mlbehave] must be a table.")
    top = _laid_over({key: value for key, value in top.items() if only in (None, key)}, over or {})
    problems = problems_in("tool.mlbehave", top, TOP)
    if not any(each.key in SECTIONS for each in problems):
        for section, objects in (held or {}).items():
            for name, each in objects.items():
                _hold(top, section, name, each)
        problems += _problems_of_entries(top)
    if problems:
        raise CannotJudge("\n".join(f"{_place(each.line_in(text))}: {each.text}" for each in problems))
    entries = {
        section: {
            name: kind(name, **_nested(_typed(root, table, section == "data")))
            for name, table in top.get(section, {}).items()
        }
        for section, (_, _, kind) in SECTIONS.items()
    }
    settings = Settings(root, **{**_typed(root, top), **entries})
    # A name may be pointed at another, which is itself pointed elsewhere.
    for key, path in sorted(defines.items(), key=lambda each: names.fold(each[1]) in map(names.fold, settings.models)):
        settings = redirected(settings, key, path)
    return settings


def _place(line: object) -> str:
    return f"{SETTINGS_FILE}:{line}" if line else SETTINGS_FILE


def _problems_of_entries(top: Mapping[str, Any]) -> list[Problem]:
    problems = []
    for section, (schema, needs, _) in SECTIONS.items():
        for name, table in top.get(section, {}).items():
            title, is_held = f'tool.mlbehave.{section}."{name}"', isinstance(table.get("held"), _Held)
            problems += problems_in(
                title, {key: each for key, each in table.items() if not (is_held and key == "held")}, schema
            )
            for sources in (each for each in needs if not is_held and sum(key in table for key in each) != 1):
                needed = words.listed(sources, "or", show=lambda key: f"`{key}`")
                problems.append(
                    Problem(title, "", f"[{title}] needs {'either' if len(sources) > 1 else 'a'} {needed}.")
                )
    return problems


@dataclass(frozen=True)
class _Held:
    """Tells an object in memory from a setting of that name in the file."""

    content: Any


def _laid_over(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """A table is merged key by key, and the caller's own are left as they are."""
    found = dict(under)
    for key, value in over.items():
        beneath = found.get(key)
        is_table = isinstance(value, Mapping) and key != "labels"
        found[key] = _laid_over(beneath if isinstance(beneath, dict) else {}, value) if is_table else value
    return found


def _hold(top: dict[str, Any], section: str, name: str, content: Any) -> None:
    """A recipe that the settings lack goes by those of the model of its name."""
    if content is None:
        raise CannotJudge(f"{words.quoted(name)} is None, so there is nothing to check.")
    entries = top.setdefault(section, {})
    name = names.Index(list(entries)).spelling(name) or name
    of_the_model = names.look_up(name, top.get("models", {})) if section == "recipes" else None
    table = {**(of_the_model or {}), **entries.get(name, {})}
    entries[name] = {key: each for key, each in table.items() if key not in (*SOURCES, *SERVICE, "trusted", "files")}
    entries[name]["held"] = _Held(content)


def _nested(entry: dict[str, Any]) -> dict[str, Any]:
    service = {key: entry.pop(key) for key in entry.keys() & SERVICE}
    return {**entry, "service": ServiceSettings(**service)} if service else entry


def _typed(root: Path, table: Mapping[str, Any], is_data: bool = False) -> dict[str, Any]:
    typed: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in table.items()}
    if is_data and "://" in table.get("path", ""):
        typed["url"] = typed.pop("path")
    for key in typed.keys() & {"path", "since", "certificates"}:
        typed[key] = root / Path(table[key]).expanduser()
    for key in table.keys() & {"report", "files"}:
        paths = [table[key]] if isinstance(table[key], str) else table[key]
        typed[key] = tuple(root / Path(path).expanduser() for path in paths)
    if "held" in table:
        typed["held"] = table["held"].content
    if "missing" in table:
        typed["missing"] = tuple(map(str, table["missing"]))
    if isinstance(table.get("labels"), list):
        typed["labels"] = {str(label): label for label in table["labels"]}
    return typed
