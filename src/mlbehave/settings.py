"""The `[tool.mlbehave]` tables of pyproject.toml, and the `-D` options that point a name elsewhere.

The dataclasses list every setting with its type and default. msgspec checks the type, and `Must` adds what a type
cannot say. `load_settings` reads them.
"""

import codecs
import hashlib
import math
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

from msgspec import Meta, ValidationError, convert

from mlbehave import names, words
from mlbehave.errors import CannotJudge

SETTINGS_FILE = "pyproject.toml"
RUNNER = "mlbehave.runner:Runner"
#: The settings that say where a model comes from.
SOURCES = "path", "function", "huggingface", "url"
#: A mistake in these may put a secret in them, so an error never repeats their values.
_MAY_HOLD_SECRETS = "url", "token_variable", "token_header", "headers", "connection", "connection_variable"
CARD_ENDINGS = {".html": "html", ".htm": "html", ".md": "md", ".markdown": "md"}
SERVICE_URL_IN_WORDS = "an address that starts with https:// or http://, with no user name or password in it"
PATH_IN_WORDS = "the path of a file, or a storage URL with no password in it"
is_cluster = re.compile(r"local|none|(\w+://)?[^\s@/]+:\d+").fullmatch
CLUSTER_IN_WORDS = '"local", "none", or the address of a Dask scheduler, such as "tcp://scheduler:8786"'


def is_service_url(text: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(text)
        if parts.hostname and parts.port != 0 and "@" not in parts.netloc:
            return bool(re.fullmatch(r"(?i)https?://\S+", text))
    return False


def is_path_or_url(value: object) -> bool:
    """Whether this is a path, or a URL with no password in it."""
    return isinstance(value, str) and bool(value.strip()) and not re.search(r"://[^/]*:.*@", value)


def redacted_url(text: str) -> str:
    """Return a URL without its user name, password, query and fragment. Text with no URL in it stays as it is."""
    return re.sub(r"[?#].*", "", re.sub(r"(?i)(https?://).*@|(://)[^/]*:.*@", r"\1\2", text)) if "://" in text else text


def url_fingerprint(url: str) -> str:
    """Return a URL without its secrets, but with a short hash of its query, which may choose the model."""
    query = urlsplit(url).query
    return f"{redacted_url(url)}?{hashlib.sha256(query.encode()).hexdigest()[:8]}" if query else redacted_url(url)


def is_function(name: str) -> bool:
    """Whether this has the form "package.module:name"."""
    return name.count(":") == 1 and all(word.isidentifier() for word in re.split("[:.]", name))


def _distinct(values: Collection[Any]) -> bool:
    return 0 < len(set(map(names.value_key, values))) == len(values)


def _several(values: Collection[Any]) -> bool:
    return len(values) > 1 and _distinct(values)


def _is_written(value: str | Collection[str]) -> bool:
    return bool(value.strip() if isinstance(value, str) else value)


def _is_one_or_several(value: str | Collection[str]) -> bool:
    return _is_written(value) if isinstance(value, str) else _several(value)


def _is_encoding(name: str) -> bool:
    with suppress(LookupError, ValueError):
        return bool("a".encode(codecs.lookup(name).name))  # Codecs such as "hex" and "zip" are not for text.
    return False


class Must(NamedTuple):
    """Marks a field as a setting. `be` ends the sentence "It must be ...", and `meet` gets the converted value."""

    be: str
    meet: Callable[[Any], object] = lambda _: True


Label = str | int | float | bool
_Text = Annotated[str, Meta(pattern=r"\S")]
_OneOrMore = str | tuple[_Text, ...]  # msgspec before 0.23 crashes if the text in such a union has a pattern too.
_Header = Annotated[str, Meta(pattern=r"(?a)^[\w-]+\Z")]
_PublicHeader = Annotated[str, Meta(pattern=r"(?ai)^(?!.*(authorization|api-?key|token$|secret|cookie))[\w-]+\Z")]
_Variable = Annotated[str, Meta(pattern=r"^[A-Z_][A-Z\d_]*\Z")]
_Template = dict[str, Any] | list[Any] | str
_FromZero = Annotated[int, Meta(ge=0), Must("a whole number from 0 up")]
_FromOne = Annotated[int, Meta(ge=1)]
_Columns = Annotated[tuple[_Text, ...], Must("a list of columns")]
_File = Annotated[Path | None, Must("the path of a file, in quotes")]
_Function = Annotated[str | None, Must('a function, written "package.module:name"', is_function)]
_FitOptions = Annotated[Mapping[str, Any], Must("a table of options for `fit`, such as { epochs = 5 }")]
_FROM_ONE, _FLAG = Must("a whole number from 1 up"), Must("true or false")
_FIELD = 'the name of a field of the reply, such as "predictions.score"'


@dataclass(frozen=True)
class ServiceSettings:
    """How to call a model that has a `url`."""

    protocol: Annotated[
        Literal["open inference", "mlflow", "kserve", "tensorflow", "json", "openai"] | None,
        Must('"open inference", "mlflow", "kserve", "tensorflow", "json" or "openai"'),
    ] = None
    request: Annotated[_Template | None, Must('a template such as { instances = "$rows" }')] = None
    probabilities: Annotated[str | None, Must(_FIELD)] = None
    order: Annotated[tuple[Label, ...], Must("a list of different labels", _distinct)] = ()
    order_field: Annotated[str | None, Must('the name of a field of the reply, such as "predictions.labels"')] = None
    features: Annotated[_OneOrMore | None, Must(f"{_FIELD}, or a list of them", _is_written)] = None
    token_variable: Annotated[
        _Variable | None, Must('the name of an environment variable, in capitals, such as "LOANS_TOKEN"')
    ] = None
    token_header: Annotated[_Header | None, Must('the name of a header, such as "X-Api-Key"')] = None
    token_over_http: Annotated[bool, _FLAG] = False
    headers: Annotated[
        Mapping[_PublicHeader, Annotated[str, Meta(pattern=r"^[ -~]*\Z")]],
        Must('a table such as { Host = "loans.example" }. For a secret, use `token_variable`'),
    ] = field(default_factory=dict)
    certificates: _File = None
    batch_size: Annotated[_FromOne, _FROM_ONE] = 1000
    concurrency: Annotated[int, Meta(ge=1, le=64), Must("a whole number from 1 to 64")] = 4
    timeout: Annotated[float, Meta(gt=0, le=3600), Must("a number of seconds, above 0 and at most 3600")] = 30
    retries: Annotated[int, Meta(ge=0, le=10), Must("a whole number from 0 to 10")] = 3
    ask_twice: Annotated[bool, _FLAG] = True
    #: Only for a language model.
    model: Annotated[_Text | None, Must("the name by which the server knows the model")] = None
    prompt: Annotated[_Text | None, Must('a text with a slot for each column, such as "Classify: {text}"')] = None
    system: Annotated[_Text | None, Must("a text")] = None
    parameters: Annotated[Mapping[str, Any], Must("a table such as { temperature = 0, max_tokens = 20 }")] = field(
        default_factory=dict
    )
    max_requests: Annotated[_FromOne, _FROM_ONE] = 2000


@dataclass(frozen=True)
class Scorecard:
    """A scale of points: `points` stand for `odds` to 1 against the positive label, and `doubling` more double them."""

    points: float
    odds: Annotated[float, Meta(gt=0)]
    doubling: Annotated[float, Meta(gt=0)]

    def points_of(self, p: Any) -> Any:
        """Return the points for probabilities of the positive label. Those of 0 and 1 are infinite."""
        import numpy as np

        p = np.asarray(p, float)
        with np.errstate(divide="ignore"):
            return self.points + self.doubling * np.log2((1 - p) / p / self.odds)


@dataclass(frozen=True)
class ModelSettings:
    """The settings of one model, recipe or transformation."""

    name: str
    path: _File = None
    function: _Function = None
    #: A list has a column for each output, or for each label of a multi-label model.
    target: Annotated[
        _OneOrMore | None,
        Must("the name of a column, or a list of different ones", _is_one_or_several),
    ] = None
    outputs: Annotated[tuple[_Text, ...], Must('a list of different names, such as ["p10", "p90"]', _distinct)] = ()
    #: The output that is `the prediction`. For a service it may instead be the field of the reply that holds it.
    prediction: Annotated[str | None, Must(f"the name of one of its outputs, or {_FIELD}")] = None
    multilabel: Annotated[bool, _FLAG] = False
    labels: Annotated[
        Mapping[str, Label],
        Must(
            "different labels with their names, such as { approved = 1, declined = 0 }, or a list",
            lambda labels: _distinct(labels.values()),
        ),
    ] = field(default_factory=dict)
    positive: Annotated[Label | None, Must("one of the model's labels")] = None
    threshold: Annotated[float | None, Must("a number above 0 and below 1", lambda value: 0 < value < 1)] = None
    ascending: Annotated[
        tuple[Label, ...],
        Must(
            'two or more different labels from the lowest up, such as ["low", "medium", "high"]',
            _several,
        ),
    ] = ()
    scale: Annotated[
        Scorecard | None,
        Must(
            "a table such as { points = 600, odds = 50, doubling = 20 }, with odds and doubling above 0",
            lambda scale: all(map(math.isfinite, vars(scale).values())),
        ),
    ] = None
    inputs: Annotated[tuple[_Text, ...] | None, Must("a list of different columns", _distinct)] = None
    prepare: _Function = None
    files: Annotated[tuple[Path, ...], Must("a list of files or folders")] = ()
    trusted: Annotated[tuple[_Text, ...], Must("a list of types")] = ()
    categories: Annotated[
        Mapping[str, list[Label]],
        Must(
            'each column with its categories in order, such as { plan = ["free", "team"] }',
            lambda categories: all(map(_distinct, filter(None, categories.values()))),
        ),
    ] = field(default_factory=dict)
    #: Columns that may hold categories which the model never learned.
    new_categories: _Columns = ()
    images: _Columns = ()
    huggingface: Annotated[_Text | None, Must('the name of a model on the hub, such as "owner/name"')] = None
    url: Annotated[str | None, Must(SERVICE_URL_IN_WORDS, is_service_url)] = field(default=None, repr=False)
    service: ServiceSettings = field(default_factory=ServiceSettings)
    #: Only for a recipe.
    fit: _FitOptions = field(default_factory=dict)
    #: Only for a transformation: the columns that it takes as dates.
    dates: _Columns = ()
    #: An object in memory, in place of a path or a function.
    in_memory: Any = None
    #: How many predictions `any realistic row` may ask for. None leaves it to the kind of model.
    search_budget: Annotated[Annotated[int, Meta(ge=100)] | None, Must("a whole number from 100 up")] = None
    #: Only for a GLM: the columns whose values are added to its linear predictor, as they are and as logarithms.
    offset: Annotated[_Text | None, Must("the name of a column")] = None
    exposure: Annotated[_Text | None, Must("the name of a column")] = None

    @property
    def targets(self) -> tuple[str, ...]:
        """The columns of the true answer."""
        return (self.target,) if isinstance(self.target, str) else self.target or ()

    @property
    def is_language_model(self) -> bool:
        return self.service.protocol == "openai"

    @property
    def origin(self) -> Path | str | int | None:
        """The file, function, service or object behind the name. Two names of one model have the same origin."""
        if self.in_memory is not None:
            return id(self.in_memory)
        if self.is_language_model:
            options = self.service
            return repr((self.url, options.model, options.prompt, options.system, options.parameters))
        return self.path.resolve() if self.path else self.function or self.huggingface or self.url


@dataclass(frozen=True)
class DataSettings:
    """The settings of one data set."""

    name: str
    path: Annotated[Path, Must(PATH_IN_WORDS)] = Path()
    #: The URL of Parquet files in storage, in place of the path.
    url: str | None = field(default=None, repr=False)
    #: A query, in place of the path, and the database that answers it.
    sql: Annotated[_Text | None, Must('a query, such as "select * from orders"')] = None
    connection: Annotated[_Text | None, Must('the address of a database, such as "sqlite:///data/shop.db"')] = field(
        default=None, repr=False
    )
    connection_variable: Annotated[
        _Variable | None, Must('the name of an environment variable, in capitals, such as "SHOP_DATABASE"')
    ] = None
    #: Only for a Delta table, which is otherwise read as it is now.
    version: Annotated[Annotated[int, Meta(ge=0)] | None, Must("a whole number from 0 up")] = None
    missing: Annotated[tuple[str, ...] | None, Must('a list such as ["NA", "?"]')] = None
    text: _Columns = ()
    decimal: Annotated[Literal[".", ","] | None, Must('"." or ","')] = None
    day_first: Annotated[bool | None, _FLAG] = None
    sheet: Annotated[_Text | None, Must("the name of a sheet, in quotes")] = None
    encoding: Annotated[
        str | None, Must('the name of an encoding, such as "utf-8", "cp1252", "cp1251" or "gbk"', _is_encoding)
    ] = None
    header_row: Annotated[_FromOne | None, _FROM_ONE] = None
    #: A DataFrame in memory, in place of the path.
    in_memory: Any = None


@dataclass(frozen=True)
class GoldenSettings:
    """The settings of one golden set. `model` and `data` are what it is recorded from."""

    name: str
    model: Annotated[_Text, Must("the name of a model")]
    data: Annotated[_Text, Must("the name of a data set")]
    rows: Annotated[_FromOne | None, _FROM_ONE] = None
    columns: _Columns = ()
    path: Annotated[
        Path | None, Must("the path of a file that ends in .parquet", lambda path: path.suffix == ".parquet")
    ] = None


@dataclass(frozen=True)
class Settings:
    """All the settings of a project, after the `-D` options."""

    root: Path
    seed: _FromZero = 0
    locale: Annotated[str, Must('a locale of Faker\'s, such as "de_DE"', str.isidentifier)] = "en_US"
    batch_size: Annotated[_FromOne, _FROM_ONE] = 100_000
    cluster: Annotated[str, Must(CLUSTER_IN_WORDS, is_cluster)] = "none"
    report: Annotated[
        tuple[Path, ...],
        Must(
            "the path of a file that ends in .html or .md, or a list of them",
            lambda paths: all(path.suffix.lower() in CARD_ENDINGS for path in paths),
        ),
    ] = ()
    since: _File = None
    show_columns: _Columns = ()
    required_approvals: _FromZero = 0
    models: Mapping[str, ModelSettings] = field(default_factory=dict)
    data: Mapping[str, DataSettings] = field(default_factory=dict)
    recipes: Mapping[str, ModelSettings] = field(default_factory=dict)
    transformations: Mapping[str, ModelSettings] = field(default_factory=dict)
    golden_sets: Mapping[str, GoldenSettings] = field(default_factory=dict)
    columns: Annotated[Mapping[str, _Text], Must('a table of "name" = "column"')] = field(default_factory=dict)
    glossary: Annotated[Mapping[_Text, _Text], Must('a table of "term" = "definition"')] = field(default_factory=dict)
    #: The kind ("model" or "data") and name of each entry that -D points elsewhere.
    redirected: tuple[tuple[str, str], ...] = ()
    #: The models that -D points another name at, which are used under that name.
    pointed_at: tuple[str, ...] = ()

    @property
    def must_be_used(self) -> list[tuple[str, str]]:
        """The entries that -D redirected and that some scenario must use, or the option would have no effect."""
        return [(kind, name) for kind, name in self.redirected if kind != "model" or name not in self.pointed_at]

    @property
    def in_memory(self) -> list[tuple[str, str]]:
        """The kind and name of each object in memory."""
        return [
            (section.removesuffix("s"), name)
            for section in ("models", "data", "recipes", "transformations")
            for name, each in getattr(self, section).items()
            if each.in_memory is not None
        ]


#: The annotated type of each setting that a table may hold.
Schema = dict[str, Any]
_Entries = dict[str, dict[str, Any]]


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
    "data": Section("data set", "applicants", DataSettings, _schema(DataSettings), [("path", "sql")]),
    "recipes": Section("recipe", "forest", ModelSettings, _RECIPE, [("function",)]),
    "transformations": Section("transformation", "age", ModelSettings, _TRANSFORMATION, [("function",)]),
    "golden_sets": Section("golden set", "release", GoldenSettings, _schema(GoldenSettings), [("model",), ("data",)]),
}
_TOP_LEVEL = _schema(Settings) | {
    key: Annotated[_Entries, Must(f"one table a {each.noun}, such as [tool.mlbehave.{key}.{each.example}]")]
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
    reader = _Reader(root)
    values, problems = reader.table("tool.mlbehave", top, _TOP_LEVEL), reader.problems
    if not any(each.key in SECTIONS for each in problems):
        in_memory = {}
        for section, objects in (held or {}).items():
            for name, content in objects.items():
                in_memory[section, _add_object_entry(top, section, name, content)] = content
        for section in SECTIONS:
            values[section] = {}
            for name, table in top.get(section, {}).items():
                values[section][name] = reader.entry(section, name, table, in_memory.get((section, name)))
    if problems:
        raise CannotJudge("\n".join(f"{_location(each.line_in(text))}: {each.message}" for each in problems))
    settings = Settings(root, **values)
    # Those that point at another model's name come last, since that one may itself be pointed elsewhere.
    models = set(map(names.normalize, settings.models))
    for key, path in sorted(defines.items(), key=lambda each: names.normalize(each[1]) in models):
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


class _Reader:
    """Converts tables of the settings file to their types, and collects the mistakes in `problems`."""

    def __init__(self, root: Path) -> None:
        self._root, self.problems = root, list[BadSetting]()

    def entry(self, section: str, name: str, table: Mapping[str, Any], in_memory: Any) -> Any:
        """Return the settings of one model, data set or the like, or None once there is any mistake."""
        title, about = f'tool.mlbehave.{section}."{name}"', SECTIONS[section]
        values = self.table(title, table, about.schema)
        for keys in about.needs:
            if in_memory is None and sum(key in table for key in keys) != 1:
                needed = f"{'either' if keys[1:] else 'a'} {words.listed(keys, 'or', show=lambda key: f'`{key}`')}"
                self.problems.append(BadSetting(title, "", f"[{title}] needs {needed}."))
        if self.problems:
            return None
        if section == "models" and (service := {key: values.pop(key) for key in values.keys() & _SERVICE}):
            values["service"] = ServiceSettings(**service)
        if section == "data" and "://" in table.get("path", ""):
            values |= {"path": Path(), "url": table["path"]}
        entry = about.kind(name, **values)
        return entry if in_memory is None else replace(entry, in_memory=in_memory)

    def table(self, title: str, table: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
        """Return the table's valid settings in their types."""
        values = {}
        for key, written in table.items():
            if key in schema:
                must = schema[key].__metadata__[-1]
                with suppress(ValidationError):
                    value = convert(_expanded(key, written), schema[key], dec_hook=self._as_path)
                    if value is not None and must.meet(value):
                        values[key] = value
                        continue
                instead = "" if key in _MAY_HOLD_SECRETS or "://" in str(written) else f", not {words.quoted(written)}"
                message = f"`{key}` in [{title}] must be {must.be}{instead}."
            else:
                message = str(names.unknown(f"[{title}] has no setting", key, list(schema)))
            self.problems.append(BadSetting(title, key, message))
        return values

    def _as_path(self, _: type, text: Any) -> Path:
        if not is_path_or_url(text):
            raise ValueError
        return self._root / Path(text).expanduser()


def _expanded(key: str, written: Any) -> Any:
    """Spell out the short forms that some settings allow."""
    match key, written:
        case "report", str():
            return [written]
        case "target", [only]:
            return only
        case "labels", list() if len(set(map(str, written))) == len(written):
            return _expanded(key, {str(label): label for label in written})
        case "labels", dict():
            return {name: float(label) if isinstance(label, float) else label for name, label in written.items()}
        case "scale", dict() if written.keys() - {each.name for each in fields(Scorecard)}:
            return None  # msgspec would pass over the unknown key.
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
    new = replace(settings.data[name], path=file, url=url, sql=None, version=None)
    return replace(settings, data={**settings.data, name: new})


def _redirect_model(settings: Settings, old: ModelSettings, target: str) -> Settings:
    """Point a model at another model's name, a file or a service."""
    no_source = replace(old, path=None, function=None, huggingface=None, url=None)
    if other := names.look_up(target, settings.models):
        # It brings its own settings, and gets those that scenarios rely on where it has none.
        relied_on = "target", "labels", "positive", "threshold", "ascending", "scale"
        lacking = (key for key in relied_on if getattr(other, key) in (None, {}, ()))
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
