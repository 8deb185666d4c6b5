"""Every setting, with its type and default. msgspec checks the type, and `Must` adds what a type cannot say."""

import codecs
import hashlib
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

from msgspec import Meta

from mlbehave import names

CARD_ENDINGS = {".html": "html", ".htm": "html", ".md": "md", ".markdown": "md"}
SERVICE_URL_IN_WORDS = "an address that starts with https:// or http://, with no user name or password in it"
PATH_IN_WORDS = "the path of a file, or a storage URL with no password in it"
CLUSTER_IN_WORDS = '"local", "none", or the address of a Dask scheduler, such as "tcp://scheduler:8786"'


def is_service_url(value: object) -> bool:
    with suppress(ValueError):
        if isinstance(value, str) and re.fullmatch(r"(?i)https?://\S+", value):
            parts = urlsplit(value)
            return bool(parts.hostname) and parts.port != 0 and "@" not in parts.netloc
    return False


def is_path_or_url(value: object) -> bool:
    """Whether this is a path, or a URL with no password in it."""
    return isinstance(value, str) and bool(value.strip()) and not re.search(r"://[^/]*:.*@", value)


def is_cluster(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"local|none|(\w+://)?[^\s@/]+:\d+", value))


class Must(NamedTuple):
    """Marks a field as a setting. `be` ends the sentence "It must be ...", and `meet` gets the converted value."""

    be: str
    meet: Callable[[Any], object] = lambda _: True


def is_function(name: str) -> bool:
    """Whether this has the form "package.module:name"."""
    return name.count(":") == 1 and all(word.isidentifier() for word in re.split("[:.]", name))


def _distinct(values: Collection[Any]) -> bool:
    return 0 < len(set(map(names.value_key, values))) == len(values)


def _is_encoding(name: str) -> bool:
    with suppress(LookupError, ValueError):
        return bool("a".encode(codecs.lookup(name).name))  # Codecs such as "hex" and "zip" are not for text.
    return False


Label = str | int | float | bool
_Text = Annotated[str, Meta(pattern=r"\S")]
_Header = Annotated[str, Meta(pattern=r"(?a)^[\w-]+\Z")]
_PublicHeader = Annotated[str, Meta(pattern=r"(?ai)^(?!.*(authorization|api-?key|token$|secret|cookie))[\w-]+\Z")]
_Template = dict[str, Any] | list[Any] | str
_FromZero = Annotated[int, Meta(ge=0), Must("a whole number from 0 up")]
_FromOne = Annotated[int, Meta(ge=1)]
_Columns = Annotated[tuple[_Text, ...], Must("a list of columns")]
_File = Annotated[Path | None, Must("the path of a file, in quotes")]
_Function = Annotated[str | None, Must('a function, written "package.module:name"', is_function)]
_FROM_ONE, _FLAG = Must("a whole number from 1 up"), Must("true or false")
_FIELD = 'the name of a field of the reply, such as "predictions.score"'


@dataclass(frozen=True)
class ServiceSettings:
    """How to call a model that has a `url`."""

    protocol: Annotated[
        Literal["open inference", "mlflow", "kserve", "tensorflow", "json"] | None,
        Must('"open inference", "mlflow", "kserve", "tensorflow" or "json"'),
    ] = None
    request: Annotated[_Template | None, Must('a template such as { instances = "$rows" }')] = None
    prediction: Annotated[str | None, Must(_FIELD)] = None
    probabilities: Annotated[str | None, Must(_FIELD)] = None
    order: Annotated[tuple[Label, ...], Must("a list of different labels", _distinct)] = ()
    order_field: Annotated[str | None, Must('the name of a field of the reply, such as "predictions.labels"')] = None
    features: Annotated[_Text | tuple[_Text, ...] | None, Must(f"{_FIELD}, or a list of them", bool)] = None
    token_variable: Annotated[
        Annotated[str, Meta(pattern=r"^[A-Z_][A-Z\d_]*\Z")] | None,
        Must('the name of an environment variable, in capitals, such as "LOANS_TOKEN"'),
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


@dataclass(frozen=True)
class ModelSettings:
    """The settings of one model, recipe or transformation."""

    name: str
    path: _File = None
    function: _Function = None
    target: Annotated[_Text | None, Must("the name of a column")] = None
    labels: Annotated[
        Mapping[str, Label],
        Must(
            "different labels with their names, such as { approved = 1, declined = 0 }, or a list",
            lambda labels: _distinct(labels.values()),
        ),
    ] = field(default_factory=dict)
    positive: Annotated[Label | None, Must("one of the model's labels")] = None
    threshold: Annotated[float | None, Must("a number above 0 and below 1", lambda value: 0 < value < 1)] = None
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
    fit: Annotated[Mapping[str, Any], Must("a table of options for `fit`, such as { epochs = 5 }")] = field(
        default_factory=dict
    )
    #: Only for a transformation: the columns that it takes as dates.
    dates: _Columns = ()
    #: An object in memory, in place of a path or a function.
    in_memory: Any = None

    @property
    def origin(self) -> Path | str | int | None:
        """The file, function, service or object behind the name. Two names of one model have the same origin."""
        if self.in_memory is not None:
            return id(self.in_memory)
        return self.path.resolve() if self.path else self.function or self.huggingface or self.url


@dataclass(frozen=True)
class DataSettings:
    """The settings of one data set."""

    name: str
    path: Annotated[Path, Must(PATH_IN_WORDS)] = Path()
    #: The URL of Parquet files in storage, in place of the path.
    url: str | None = field(default=None, repr=False)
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


def redacted_url(text: str) -> str:
    """Return a URL without its user name, password, query and fragment. Text with no URL in it stays as it is."""
    return re.sub(r"[?#].*", "", re.sub(r"(?i)(https?://).*@|(://)[^/]*:.*@", r"\1\2", text)) if "://" in text else text


def url_fingerprint(url: str) -> str:
    """Return a URL without its secrets, but with a short hash of its query, which may choose the model."""
    query = urlsplit(url).query
    return redacted_url(url) + f"?{hashlib.sha256(query.encode()).hexdigest()[:8]}" * bool(query)
