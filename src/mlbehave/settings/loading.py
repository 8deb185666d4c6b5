"""Reading the settings file, with what a caller lays over it."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.settings.kinds import ServiceSettings, Settings
from mlbehave.settings.redirects import redirected
from mlbehave.settings.schema import SECTIONS, SERVICE, SOURCES, TOP, Problem, converted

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
    values, problems = converted("tool.mlbehave", top, TOP, root)
    if not any(each.key in SECTIONS for each in problems):
        objects = {
            (section, _hold(top, section, name, each)): each
            for section, named in (held or {}).items()
            for name, each in named.items()
        }
        for section in SECTIONS:
            values[section] = {}
            for name, table in top.get(section, {}).items():
                values[section][name], found = _entry(section, name, table, objects.get((section, name)), root)
                problems += found
    if problems:
        raise CannotJudge("\n".join(f"{_place(each.line_in(text))}: {each.text}" for each in problems))
    settings = Settings(root, **values)
    # A name may be pointed at another, which is itself pointed elsewhere.
    for key, path in sorted(defines.items(), key=lambda each: names.fold(each[1]) in map(names.fold, settings.models)):
        settings = redirected(settings, key, path)
    return settings


def _place(line: object) -> str:
    return f"{SETTINGS_FILE}:{line}" if line else SETTINGS_FILE


def _entry(section: str, name: str, table: Mapping[str, Any], held: Any, root: Path) -> tuple[Any, list[Problem]]:
    """Return the settings of one model, data set or the like, or else its problems."""
    title, about = f'tool.mlbehave.{section}."{name}"', SECTIONS[section]
    values, problems = converted(title, table, about.schema, root)
    for sources in (each for each in about.needs if held is None and sum(key in table for key in each) != 1):
        needed = words.listed(sources, "or", show=lambda key: f"`{key}`")
        problems.append(Problem(title, "", f"[{title}] needs {'either' if len(sources) > 1 else 'a'} {needed}."))
    if problems:
        return None, problems
    if service := {key: values.pop(key) for key in values.keys() & SERVICE}:
        values["service"] = ServiceSettings(**service)
    if section == "data" and "://" in table.get("path", ""):
        values |= {"path": Path(), "url": table["path"]}
    return about.kind(name, **values, **{} if held is None else {"held": held}), []


def _laid_over(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """A table is merged key by key, and the caller's own are left as they are."""
    found = dict(under)
    for key, value in over.items():
        beneath = found.get(key)
        is_table = isinstance(value, Mapping) and key != "labels"
        found[key] = _laid_over(beneath if isinstance(beneath, dict) else {}, value) if is_table else value
    return found


def _hold(top: dict[str, Any], section: str, name: str, content: Any) -> str:
    """Make the entry for an object in memory, and return its name. A recipe also goes by the model of its name."""
    if content is None:
        raise CannotJudge(f"{words.quoted(name)} is None, so there is nothing to check.")
    entries = top.setdefault(section, {})
    name = names.Index(list(entries)).spelling(name) or name
    of_the_model = names.look_up(name, top.get("models", {})) if section == "recipes" else None
    table = {**(of_the_model or {}), **entries.get(name, {})}
    entries[name] = {key: each for key, each in table.items() if key not in (*SOURCES, *SERVICE, "trusted", "files")}
    return name
