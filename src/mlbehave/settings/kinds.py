"""The settings, once they are read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Label = str | int | float | bool


@dataclass(frozen=True)
class ServiceSettings:
    """How to call a model that has a `url`."""

    protocol: str | None = None
    request: Any = None
    prediction: str | None = None
    probabilities: str | None = None
    order: tuple[Label, ...] = ()
    features: str | tuple[str, ...] | None = None
    token_variable: str | None = None
    token_header: str | None = None
    token_over_http: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)
    certificates: Path | None = None
    batch_size: int = 1000
    concurrency: int = 4
    timeout: float = 30
    retries: int = 3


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
    url: str | None = field(default=None, repr=False)
    service: ServiceSettings = field(default_factory=ServiceSettings)
    #: Of a recipe: options for `fit`.
    fit: Mapping[str, Any] = field(default_factory=dict)
    #: Of a transformation: the columns that it takes as dates.
    dates: tuple[str, ...] = ()
    #: An object in memory, in place of a path or a function.
    held: Any = None

    @property
    def origin(self) -> Path | str | int | None:
        """The same for two names of one file, function, service or object."""
        if self.held is not None:
            return id(self.held)
        return self.path.resolve() if self.path else self.function or self.huggingface or self.url


@dataclass(frozen=True)
class DataSettings:
    name: str
    path: Path = Path()
    #: In place of the path, Parquet in storage.
    url: str | None = field(default=None, repr=False)
    missing: tuple[str, ...] | None = None
    text: tuple[str, ...] = ()
    decimal: str | None = None
    day_first: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    held: Any = None


@dataclass(frozen=True)
class GoldenSettings:
    """`model` and `data` are what it is recorded from."""

    name: str
    model: str
    data: str
    rows: int | None = None
    columns: tuple[str, ...] = ()
    path: Path | None = None


@dataclass(frozen=True)
class Settings:
    root: Path
    seed: int = 0
    locale: str = "en_US"
    batch_size: int = 100_000
    cluster: str = "none"
    report: tuple[Path, ...] = ()
    since: Path | None = None
    show_columns: tuple[str, ...] = ()
    required_approvals: int = 0
    models: Mapping[str, ModelSettings] = field(default_factory=dict)
    data: Mapping[str, DataSettings] = field(default_factory=dict)
    recipes: Mapping[str, ModelSettings] = field(default_factory=dict)
    transformations: Mapping[str, ModelSettings] = field(default_factory=dict)
    golden_sets: Mapping[str, GoldenSettings] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    redirected: tuple[tuple[str, str], ...] = ()
    #: The models that -D points another name at, which are used under that name.
    pointed_at: tuple[str, ...] = ()

    @property
    def must_be_used(self) -> list[tuple[str, str]]:
        return [(kind, name) for kind, name in self.redirected if kind != "model" or name not in self.pointed_at]

    @property
    def held(self) -> list[tuple[str, str]]:
        """The kind and name of each object in memory."""
        return [
            (section.removesuffix("s"), name)
            for section in ("models", "data", "recipes", "transformations")
            for name, each in getattr(self, section).items()
            if each.held is not None
        ]
