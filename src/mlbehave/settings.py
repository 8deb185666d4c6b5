"""The `[tool.mlbehave]` tables of pyproject.toml, and the `-D` options that point a name at another file."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mlbehave import names, words
from mlbehave.errors import CannotJudge

SETTINGS_FILE = "pyproject.toml"
CARD_ENDINGS = {".html": "html", ".htm": "html", ".md": "md", ".markdown": "md"}
Label = str | int | float | bool


@dataclass(frozen=True)
class ModelSettings:
    name: str
    path: Path | None = None
    function: str | None = None
    target: str | None = None
    labels: Mapping[str, Label] = field(default_factory=dict)
    positive: Label | None = None
    threshold: float | None = None
    inputs: tuple[str, ...] | None = None
    prepare: str | None = None
    files: tuple[Path, ...] = ()
    trusted: tuple[str, ...] = ()
    categories: Mapping[str, list[Label]] = field(default_factory=dict)
    images: tuple[str, ...] = ()
    huggingface: str | None = None
    #: Of a recipe: options for `fit`.
    fit: Mapping[str, Any] = field(default_factory=dict)
    #: Of a transformation: the columns that it takes as dates.
    dates: tuple[str, ...] = ()
    #: An object in memory, in place of a path or a function.
    held: Any = None

    @property
    def origin(self) -> Path | str | int | None:
        """The same for two names of one file, function or object."""
        if self.held is not None:
            return id(self.held)
        return self.path.resolve() if self.path else self.function or self.huggingface


@dataclass(frozen=True)
class DataSettings:
    name: str
    path: Path = Path()
    missing: tuple[str, ...] | None = None
    text: tuple[str, ...] = ()
    decimal: str | None = None
    day_first: bool | None = None
    sheet: str | None = None
    header_row: int | None = None
    held: Any = None


@dataclass(frozen=True)
class Settings:
    root: Path
    seed: int = 0
    locale: str = "en_US"
    batch_size: int = 100_000
    report: tuple[Path, ...] = ()
    since: Path | None = None
    show_columns: tuple[str, ...] = ()
    required_approvals: int = 0
    models: Mapping[str, ModelSettings] = field(default_factory=dict)
    data: Mapping[str, DataSettings] = field(default_factory=dict)
    recipes: Mapping[str, ModelSettings] = field(default_factory=dict)
    transformations: Mapping[str, ModelSettings] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    redirected: tuple[tuple[str, str], ...] = ()

    @property
    def held(self) -> list[tuple[str, str]]:
        """The kind and name of each object in memory."""
        return [
            (section.removesuffix("s"), name)
            for section in _SECTIONS
            for name, each in getattr(self, section).items()
            if each.held is not None
        ]


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(map(_is_text, value))


def _is_cards(value: Any) -> bool:
    paths = [value] if isinstance(value, str) else value
    return _is_texts(paths) and all(Path(path).suffix.lower() in CARD_ENDINGS for path in paths)


def _is_label(value: object) -> bool:
    return isinstance(value, str | int | float)


def _is_labels(value: Any) -> bool:
    labels = list(value.values()) if isinstance(value, dict) else value
    return isinstance(labels, list) and all(map(_is_label, labels)) and _distinct(labels)


def _is_categories(value: Any) -> bool:
    return isinstance(value, dict) and all(
        each == [] or (isinstance(each, list) and _is_labels(each)) for each in value.values()
    )


def _distinct(values: list[Any]) -> bool:
    return 0 < len(set(map(names.identity, values))) == len(values)


def _is_function(value: Any) -> bool:
    parts = value.split(":") if isinstance(value, str) else []
    return len(parts) == 2 and all(word.isidentifier() for part in parts for word in part.split("."))


def _is_tables(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(table, dict) for table in value.values())


_Schema = dict[str, tuple[Callable[[Any], bool], str]]
_PATH = (_is_text, "the path of a file, in quotes")
_FUNCTION = (_is_function, 'a function, written "package.module:name"')
_TOP: _Schema = {
    "seed": (lambda v: type(v) is int and v >= 0, "a whole number from 0 up"),
    "batch_size": (lambda v: type(v) is int and v > 0, "a whole number from 1 up"),
    "locale": (lambda v: isinstance(v, str) and v.isidentifier(), 'a locale of Faker\'s, such as "de_DE"'),
    "report": (_is_cards, "the path of a file that ends in .html or .md, or a list of them"),
    "since": _PATH,
    "show_columns": (_is_texts, "a list of columns"),
    "required_approvals": (lambda v: type(v) is int and v >= 0, "a whole number from 0 up"),
    "models": (_is_tables, "one table a model, such as [tool.mlbehave.models.loans]"),
    "data": (_is_tables, "one table a data set, such as [tool.mlbehave.data.applicants]"),
    "recipes": (_is_tables, "one table a recipe, such as [tool.mlbehave.recipes.forest]"),
    "transformations": (_is_tables, "one table a transformation, such as [tool.mlbehave.transformations.age]"),
    "columns": (lambda v: isinstance(v, dict) and all(map(_is_text, v.values())), 'a table of "name" = "column"'),
}
_MODEL: _Schema = {
    "path": _PATH,
    "function": _FUNCTION,
    "target": (_is_text, "the name of a column"),
    "labels": (_is_labels, "different labels with their names, such as { approved = 1, declined = 0 }, or a list"),
    "positive": (_is_label, "one of the model's labels"),
    "threshold": (lambda v: type(v) is float and 0 < v < 1, "a number above 0 and below 1"),
    "inputs": (lambda v: _is_texts(v) and _distinct(v), "a list of different columns"),
    "prepare": _FUNCTION,
    "images": (_is_texts, "a list of columns"),
    "huggingface": (_is_text, 'the name of a model on the hub, such as "owner/name"'),
    "trusted": (_is_texts, "a list of types"),
    "categories": (_is_categories, 'each column with its categories in order, such as { plan = ["free", "team"] }'),
    "files": (_is_texts, "a list of files or folders"),
}
_DATA: _Schema = {
    "path": _PATH,
    "missing": (lambda v: isinstance(v, list) and all(map(_is_label, v)), 'a list such as ["NA", "?"]'),
    "text": (_is_texts, "a list of columns"),
    "decimal": (lambda v: v in (".", ","), '"." or ","'),
    "day_first": (lambda v: isinstance(v, bool), "true or false"),
    "header_row": _TOP["batch_size"],
    "sheet": (_is_text, "the name of a sheet, in quotes"),
}
_RECIPE: _Schema = {
    **{key: each for key, each in _MODEL.items() if key not in ("path", "huggingface", "trusted")},
    "fit": (lambda v: isinstance(v, dict), "a table of options for `fit`, such as { epochs = 5 }"),
}
_TRANSFORMATION: _Schema = {**{key: _MODEL[key] for key in ("function", "inputs", "files")}, "dates": _DATA["text"]}
#: For each table of named entries: their settings, those of which exactly one is needed, and their class.
_SECTIONS: dict[str, tuple[_Schema, tuple[str, ...], type]] = {
    "models": (_MODEL, ("path", "function", "huggingface"), ModelSettings),
    "data": (_DATA, ("path",), DataSettings),
    "recipes": (_RECIPE, ("function",), ModelSettings),
    "transformations": (_TRANSFORMATION, ("function",), ModelSettings),
}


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
        top = tomllib.loads(file.read_text("utf-8")).get("tool", {}).get("mlbehave", {}) if file.exists() else {}
    except ValueError as error:
        raise CannotJudge(f"{SETTINGS_FILE}: {error}") from error
    if not isinstance(top, dict):
        raise CannotJudge(f"{SETTINGS_FILE}: [tool.mlbehave] must be a table.")
    top = _laid_over({key: value for key, value in top.items() if only in (None, key)}, over or {})
    if not (problems := _problems("tool.mlbehave", top, _TOP)):
        for section, objects in (held or {}).items():
            for name, each in objects.items():
                _hold(top, section, name, each)
        problems = _problems_of_entries(top)
    if problems:
        raise CannotJudge("\n".join(f"{SETTINGS_FILE}: {problem}" for problem in problems))
    entries = {
        section: {name: kind(name, **_typed(root, table)) for name, table in top.get(section, {}).items()}
        for section, (_, _, kind) in _SECTIONS.items()
    }
    settings = Settings(root, **{**_typed(root, top), **entries})
    for key, path in defines.items():
        settings = _redirect(settings, key, path)
    return settings


def _problems(title: str, table: Mapping[str, Any], schema: _Schema) -> list[str]:
    problems = []
    for key, value in table.items():
        if key not in schema:
            problems.append(str(names.unknown(f"[{title}] has no setting", key, list(schema))))
        elif not schema[key][0](value):
            problems.append(f"`{key}` in [{title}] must be {schema[key][1]}, not {words.quoted(value)}.")
    return problems


def _problems_of_entries(top: Mapping[str, Any]) -> list[str]:
    problems = []
    for section, (schema, sources, _) in _SECTIONS.items():
        for name, table in top.get(section, {}).items():
            title, is_held = f'tool.mlbehave.{section}."{name}"', isinstance(table.get("held"), _Held)
            problems += _problems(
                title, {key: each for key, each in table.items() if not (is_held and key == "held")}, schema
            )
            if not is_held and sum(key in table for key in sources) != 1:
                needed = words.listed(sources, "or", show=lambda key: f"`{key}`")
                problems.append(f"[{title}] needs {'either' if len(sources) > 1 else 'a'} {needed}.")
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
    entries[name] = {
        key: each for key, each in table.items() if key not in ("path", "function", "huggingface", "trusted", "files")
    }
    entries[name]["held"] = _Held(content)


def _typed(root: Path, table: Mapping[str, Any]) -> dict[str, Any]:
    typed: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in table.items()}
    for key in table.keys() & {"path", "since"}:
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


def _redirect(settings: Settings, key: str, path: str) -> Settings:
    """A slip here would gate the old model in the candidate's name, so near misses are refused."""
    kind, dot, name = key.partition(".")
    meant = names.nearest(kind, ["model", "data"], likeness=0.75) if kind not in ("model", "data") else kind
    if meant is None or (not dot and kind != meant):
        return settings
    if kind != meant or not dot or not path.strip():
        raise CannotJudge(f'-D {key}: write it as -D "{meant}.NAME=PATH".')
    known = list(settings.models if kind == "model" else settings.data)
    if (spelling := names.Index(known).spelling(name)) is None:
        raise names.unknown(f"-D {key}: the settings have no {kind} named", name, known)
    name, file = spelling, Path(path).expanduser().absolute()
    settings = replace(settings, redirected=(*settings.redirected, (kind, name)))
    if kind == "data":
        return replace(settings, data={**settings.data, name: replace(settings.data[name], path=file)})
    return replace(
        settings,
        models={**settings.models, name: replace(settings.models[name], path=file, function=None, huggingface=None)},
    )
