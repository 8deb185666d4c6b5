"""Reading the settings file, and applying the `-D` options and a caller's overrides to it."""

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
    ADDRESS_IN_WORDS,
    CLUSTER_IN_WORDS,
    PLACE_IN_WORDS,
    DataSettings,
    GoldenSettings,
    ModelSettings,
    Must,
    ServiceSettings,
    Settings,
    is_address,
    is_cluster,
    is_place,
)

RUNNER = "mlbehave.runner:Runner"
SOURCES = "path", "function", "huggingface", "url"
#: A slip in these may put a secret in them, so what they hold is never repeated.
_DISCREET = "url", "token_variable", "token_header", "headers"
#: The annotated type of each setting.
Schema = dict[str, Any]


def _schema(kind: type, *left_out: str) -> Schema:
    settings = (each for each in fields(kind) if isinstance(getattr(each.type, "__metadata__", [None])[-1], Must))
    return {each.name: each.type for each in settings if each.name not in left_out}


class Section(NamedTuple):
    """A table of named entries. An entry needs exactly one setting from each set in `needs`."""

    noun: str
    example: str
    kind: type
    schema: Schema
    needs: list[tuple[str, ...]]


SERVICE = _schema(ServiceSettings)
_RECIPE = _schema(ModelSettings, "path", "huggingface", "url", "trusted", "dates")
_TRANSFORMATION = {key: _schema(ModelSettings)[key] for key in ("function", "inputs", "files", "dates")}
SECTIONS = {
    "models": Section("model", "loans", ModelSettings, _schema(ModelSettings, "fit", "dates") | SERVICE, [SOURCES]),
    "data": Section("data set", "applicants", DataSettings, _schema(DataSettings), [("path",)]),
    "recipes": Section("recipe", "forest", ModelSettings, _RECIPE, [("function",)]),
    "transformations": Section("transformation", "age", ModelSettings, _TRANSFORMATION, [("function",)]),
    "golden_sets": Section("golden set", "release", GoldenSettings, _schema(GoldenSettings), [("model",), ("data",)]),
}
TOP = _schema(Settings) | {
    key: Annotated[
        dict[str, dict[str, Any]], Must(f"one table a {each.noun}, such as [tool.mlbehave.{key}.{each.example}]")
    ]
    for key, each in SECTIONS.items()
}


class Problem(NamedTuple):
    table: str
    key: str
    text: str

    def line_in(self, file: str) -> int | None:
        """The key's first line from the table's heading on."""
        name, lines = re.escape(self.table.rpartition('."')[2].removesuffix('"')), file.splitlines()
        heading = re.compile(rf"""^\s*(\[(.*\.)?["']?{name}["']?\]|["']?{name}["']?\s*=)""")
        key = re.compile(rf"""(^|[\s{{,.])["']?{re.escape(self.key)}["']?\s*[=.\]]""")
        start = next((n for n, line in enumerate(lines) if heading.search(line)), None)
        found = (n for n in range(start or 0, len(lines)) if self.key and key.search(lines[n]))
        return None if (place := next(found, start)) is None else place + 1


def converted(title: str, table: Mapping[str, Any], schema: Schema, root: Path) -> tuple[dict[str, Any], list[Problem]]:
    """Return the table's sound settings in their types, and a problem for each of the others."""

    def as_path(_: type, text: Any) -> Path:
        if not is_place(text):
            raise ValueError
        return root / Path(text).expanduser()

    values, problems = {}, []
    for key, written in table.items():
        if key not in schema:
            problems.append(Problem(title, key, str(names.unknown(f"[{title}] has no setting", key, list(schema)))))
            continue
        must = schema[key].__metadata__[-1]
        with suppress(msgspec.ValidationError):
            value = msgspec.convert(_in_full(key, written), schema[key], dec_hook=as_path)
            if value is not None and must.meet(value):
                values[key] = value
        if key not in values:
            instead = "" if key in _DISCREET or "://" in str(written) else f", not {words.quoted(written)}"
            problems.append(Problem(title, key, f"`{key}` in [{title}] must be {must.be}{instead}."))
    return values, problems


def _in_full(key: str, written: Any) -> Any:
    """Spell out the short forms that some settings allow."""
    match key, written:
        case "report", str():
            return [written]
        case "labels", list() if len(set(map(str, written))) == len(written):
            return _in_full(key, {str(label): label for label in written})
        case "labels", dict():
            return {
                name: _in_full(key, label) if isinstance(label, float) else label for name, label in written.items()
            }
        case _, float():
            return float(written)  # msgspec does not take NumPy's.
        case "missing", list():
            return [str(each) if isinstance(each, int | float) else each for each in written]
    return written


def redirected(settings: Settings, key: str, path: str) -> Settings:
    """A slip here would gate the old model in the candidate's name, so near misses are refused."""
    if names.nearest(key, ["cluster"], similarity=0.8):
        if key != "cluster" or not is_cluster(path):
            raise CannotJudge(f"-D {key}: write it as -D cluster=ADDRESS, with {CLUSTER_IN_WORDS}.")
        return replace(settings, cluster=path)
    kind, dot, name = key.partition(".")
    meant = names.nearest(kind, ["model", "data"], similarity=0.75) if kind not in ("model", "data") else kind
    if meant is None or (not dot and kind != meant):
        return settings
    if kind != meant or not dot or not path.strip():
        raise CannotJudge(f'-D {key}: write it as -D "{meant}.NAME=PATH".')
    known = list(settings.models if kind == "model" else settings.data)
    if (spelling := names.Index(known).spelling(name)) is None:
        raise names.unknown(f"-D {key}: the settings have no {kind} named", name, known)
    name = spelling
    settings = replace(settings, redirected=(*settings.redirected, (kind, name)))
    if kind == "data":
        if not is_place(path):
            raise CannotJudge(f"-D {key}: give {PLACE_IN_WORDS}.")
        file, url = (Path(), path.strip()) if "://" in path else (_file(path), None)
        return replace(settings, data={**settings.data, name: replace(settings.data[name], path=file, url=url)})
    if (other := names.look_up(path, settings.models)) and other.name != name:
        settings = replace(settings, pointed_at=(*settings.pointed_at, other.name))
    return replace(settings, models={**settings.models, name: _pointed(settings.models[name], path, settings)})


def _pointed(model: ModelSettings, target: str, settings: Settings) -> ModelSettings:
    """Another model brings its own settings, and gets those that scenarios lean on where it has none."""
    if (other := names.look_up(target, settings.models)) is not None:
        lacking = (key for key in ("target", "labels", "positive", "threshold") if getattr(other, key) in (None, {}))
        return replace(other, name=model.name, **{key: getattr(model, key) for key in lacking})
    model = replace(model, path=None, function=None, huggingface=None, url=None)
    if "://" not in target:
        return replace(model, path=_file(target))
    if not is_address(target.strip()):
        raise CannotJudge(f"-D model.{model.name}: a service has {ADDRESS_IN_WORDS}.")
    return replace(model, url=target.strip())


def _file(path: str) -> Path:
    return Path(path).expanduser().absolute()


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
