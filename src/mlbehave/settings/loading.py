"""Reading and validating the settings file, and applying the `-D` options and a caller's overrides to it."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.settings.definitions import (
    CLUSTER_IN_WORDS,
    PATH_IN_WORDS,
    SERVICE_URL_IN_WORDS,
    DataSettings,
    GoldenSettings,
    ModelSettings,
    Must,
    ServiceSettings,
    Settings,
    is_cluster,
    is_path_or_url,
    is_service_url,
)

SETTINGS_FILE = "pyproject.toml"
RUNNER = "mlbehave.runner:Runner"
#: The settings that say where a model comes from.
SOURCES = "path", "function", "huggingface", "url"
#: A mistake in these may put a secret in them, so an error never repeats their values.
_MAY_HOLD_SECRETS = "url", "token_variable", "token_header", "headers"
#: The annotated type of each setting that a table may hold.
Schema = dict[str, Any]


def _schema(kind: type, *left_out: str) -> Schema:
    settings = (each for each in fields(kind) if isinstance(getattr(each.type, "__metadata__", [None])[-1], Must))
    return {each.name: each.type for each in settings if each.name not in left_out}


class Section(NamedTuple):
    """A table of named entries, such as `models`. An entry needs exactly one setting from each set in `needs`."""

    noun: str
    example: str
    kind: type
    schema: Schema
    needs: list[tuple[str, ...]]


_SERVICE = _schema(ServiceSettings)
_RECIPE = _schema(ModelSettings, "path", "huggingface", "url", "trusted", "dates")
_TRANSFORMATION = {key: _schema(ModelSettings)[key] for key in ("function", "inputs", "files", "dates")}
SECTIONS = {
    "models": Section("model", "loans", ModelSettings, _schema(ModelSettings, "fit", "dates") | _SERVICE, [SOURCES]),
    "data": Section("data set", "applicants", DataSettings, _schema(DataSettings), [("path",)]),
    "recipes": Section("recipe", "forest", ModelSettings, _RECIPE, [("function",)]),
    "transformations": Section("transformation", "age", ModelSettings, _TRANSFORMATION, [("function",)]),
    "golden_sets": Section("golden set", "release", GoldenSettings, _schema(GoldenSettings), [("model",), ("data",)]),
}
_TOP_LEVEL = _schema(Settings) | {
    key: Annotated[
        dict[str, dict[str, Any]], Must(f"one table a {each.noun}, such as [tool.mlbehave.{key}.{each.example}]")
    ]
    for key, each in SECTIONS.items()
}


class BadSetting(NamedTuple):
    """A mistake in the settings file. `key` is empty where the whole table is at fault."""

    table: str
    key: str
    message: str

    def line_in(self, text: str) -> int | None:
        """Return the number of the key's first line from the table's heading on, or else that of the heading."""
        name, lines = re.escape(self.table.rpartition('."')[2].removesuffix('"')), text.splitlines()
        heading = re.compile(rf"""^\s*(\[(.*\.)?["']?{name}["']?\]|["']?{name}["']?\s*=)""")
        key = re.compile(rf"""(^|[\s{{,.])["']?{re.escape(self.key)}["']?\s*[=.\]]""")
        start = next((n for n, line in enumerate(lines) if heading.search(line)), None)
        found = (n for n in range(start or 0, len(lines)) if self.key and key.search(lines[n]))
        return None if (index := next(found, start)) is None else index + 1


def project_root(start: Path) -> Path:
    """Return the nearest folder from `start` up that has a settings file, or else the working folder."""
    start = start.resolve()
    return next((f for f in (start, *start.parents) if (f / SETTINGS_FILE).is_file()), Path.cwd().resolve())


def load_settings(
    root: Path,
    defines: Mapping[str, str],
    only: str | None = None,
    over: Mapping[str, Any] | None = None,
    held: Mapping[str, Mapping[str, Any]] | None = None,
) -> Settings:
    """Read a project's settings and apply the -D options in `defines`. One error lists every mistake.

    `only` reads one setting, whatever is wrong with the others. `over` overrides the file's, and `held` has
    objects in memory by section and name.
    """
    file = root / SETTINGS_FILE
    try:
        text = file.read_text("utf-8") if file.exists() else ""
        top = tomllib.loads(text).get("tool", {}).get("mlbehave", {})
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise CannotJudge(f"{_location(line and line[1])}: {error}") from error
    if not isinstance(top, dict):
        raise CannotJudge(f"{SETTINGS_FILE}: [tool.mlbehave] must be a table.")
    top = _merged({key: value for key, value in top.items() if only in (None, key)}, over or {})
    values, problems = _convert_table("tool.mlbehave", top, _TOP_LEVEL, root)
    if not any(each.key in SECTIONS for each in problems):
        objects = {
            (section, _add_object_entry(top, section, name, each)): each
            for section, named in (held or {}).items()
            for name, each in named.items()
        }
        for section in SECTIONS:
            values[section] = {}
            for name, table in top.get(section, {}).items():
                values[section][name], found = _convert_entry(section, name, table, objects.get((section, name)), root)
                problems += found
    if problems:
        raise CannotJudge("\n".join(f"{_location(each.line_in(text))}: {each.message}" for each in problems))
    settings = Settings(root, **values)
    # Those that point at another model's name come last, since that one may itself be pointed elsewhere.
    for key, path in sorted(
        defines.items(), key=lambda each: names.normalize(each[1]) in map(names.normalize, settings.models)
    ):
        settings = apply_redirect(settings, key, path)
    return settings


def _location(line: object) -> str:
    return f"{SETTINGS_FILE}:{line}" if line else SETTINGS_FILE


def _merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge tables key by key, changing neither. `labels` is replaced as a whole."""
    merged = dict(base)
    for key, value in overrides.items():
        old = merged.get(key)
        is_table = isinstance(value, Mapping) and key != "labels"
        merged[key] = _merged(old if isinstance(old, dict) else {}, value) if is_table else value
    return merged


def _add_object_entry(top: dict[str, Any], section: str, name: str, content: Any) -> str:
    """Make the entry for an object in memory, and return its name. A recipe inherits from the model of its name."""
    if content is None:
        raise CannotJudge(f"{words.quoted(name)} is None, so there is nothing to check.")
    entries = top.setdefault(section, {})
    name = names.Index(list(entries)).match(name) or name
    inherited = names.look_up(name, top.get("models", {})) if section == "recipes" else None
    table = {**(inherited or {}), **entries.get(name, {})}
    entries[name] = {key: each for key, each in table.items() if key not in (*SOURCES, *_SERVICE, "trusted", "files")}
    return name


def _convert_entry(
    section: str, name: str, table: Mapping[str, Any], in_memory: Any, root: Path
) -> tuple[Any, list[BadSetting]]:
    """Return the settings of one model, data set or the like, or else its mistakes."""
    title, about = f'tool.mlbehave.{section}."{name}"', SECTIONS[section]
    values, problems = _convert_table(title, table, about.schema, root)
    for sources in about.needs:
        if in_memory is None and sum(key in table for key in sources) != 1:
            needed = words.listed(sources, "or", show=lambda key: f"`{key}`")
            problems.append(BadSetting(title, "", f"[{title}] needs {'either' if sources[1:] else 'a'} {needed}."))
    if problems:
        return None, problems
    if service := {key: values.pop(key) for key in values.keys() & _SERVICE}:
        values["service"] = ServiceSettings(**service)
    if section == "data" and "://" in table.get("path", ""):
        values |= {"path": Path(), "url": table["path"]}
    entry = about.kind(name, **values)
    return entry if in_memory is None else replace(entry, in_memory=in_memory), []


def _convert_table(
    title: str, table: Mapping[str, Any], schema: Schema, root: Path
) -> tuple[dict[str, Any], list[BadSetting]]:
    """Return the table's valid settings in their types, and a mistake for each of the others."""

    def as_path(_: type, text: Any) -> Path:
        if not is_path_or_url(text):
            raise ValueError
        return root / Path(text).expanduser()

    values, problems = {}, []
    for key, written in table.items():
        if key not in schema:
            problems.append(BadSetting(title, key, str(names.unknown(f"[{title}] has no setting", key, list(schema)))))
            continue
        must = schema[key].__metadata__[-1]
        with suppress(msgspec.ValidationError):
            value = msgspec.convert(_expanded(key, written), schema[key], dec_hook=as_path)
            if value is not None and must.meet(value):
                values[key] = value
        if key not in values:
            instead = "" if key in _MAY_HOLD_SECRETS or "://" in str(written) else f", not {words.quoted(written)}"
            problems.append(BadSetting(title, key, f"`{key}` in [{title}] must be {must.be}{instead}."))
    return values, problems


def _expanded(key: str, written: Any) -> Any:
    """Spell out the short forms that some settings allow."""
    match key, written:
        case "report", str():
            return [written]
        case "labels", list() if len(set(map(str, written))) == len(written):
            return _expanded(key, {str(label): label for label in written})
        case "labels", dict():
            return {name: float(label) if isinstance(label, float) else label for name, label in written.items()}
        case _, float():
            return float(written)  # msgspec does not take NumPy's.
        case "missing", list():
            return [str(each) if isinstance(each, int | float) else each for each in written]
    return written


def apply_redirect(settings: Settings, key: str, path: str) -> Settings:
    """Return the settings with one option `-D key=path` applied. A key that is not the library's changes nothing.

    A near miss is refused, since passing over it would check the old model in the candidate's name.
    """
    if names.nearest(key, ["cluster"], similarity=0.8):
        if key != "cluster" or not is_cluster(path):
            raise CannotJudge(f"-D {key}: write it as -D cluster=ADDRESS, with {CLUSTER_IN_WORDS}.")
        return replace(settings, cluster=path)
    kind, dot, typed = key.partition(".")
    meant = kind if kind in ("model", "data") else names.nearest(kind, ["model", "data"], similarity=0.75)
    if meant is None or (not dot and kind != meant):
        return settings
    if kind != meant or not dot or not path.strip():
        raise CannotJudge(f'-D {key}: write it as -D "{meant}.NAME=PATH".')
    known = list(settings.models if kind == "model" else settings.data)
    if (name := names.Index(known).match(typed)) is None:
        raise names.unknown(f"-D {key}: the settings have no {kind} named", typed, known)
    settings = replace(settings, redirected=(*settings.redirected, (kind, name)))
    if kind == "model":
        return _redirect_model(settings, settings.models[name], path)
    if not is_path_or_url(path):
        raise CannotJudge(f"-D {key}: give {PATH_IN_WORDS}.")
    file, url = (Path(), path.strip()) if "://" in path else (Path(path).expanduser().absolute(), None)
    return replace(settings, data={**settings.data, name: replace(settings.data[name], path=file, url=url)})


def _redirect_model(settings: Settings, old: ModelSettings, target: str) -> Settings:
    """Point a model at another model's name, a file or a service."""
    no_source = replace(old, path=None, function=None, huggingface=None, url=None)
    if other := names.look_up(target, settings.models):
        # It brings its own settings, and gets those that scenarios rely on where it has none.
        lacking = (key for key in ("target", "labels", "positive", "threshold") if getattr(other, key) in (None, {}))
        new = replace(other, name=old.name, **{key: getattr(old, key) for key in lacking})
        if other.name != old.name:
            settings = replace(settings, pointed_at=(*settings.pointed_at, other.name))
    elif "://" not in target:
        new = replace(no_source, path=Path(target).expanduser().absolute())
    elif is_service_url(target.strip()):
        new = replace(no_source, url=target.strip())
    else:
        raise CannotJudge(f"-D model.{old.name}: a service has {SERVICE_URL_IN_WORDS}.")
    return replace(settings, models={**settings.models, old.name: new})
