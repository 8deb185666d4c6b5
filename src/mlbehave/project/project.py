"""What lasts for a whole run: the settings, each model and table loaded once, and the predictions so far."""

import os
import re
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from mlbehave import fingerprints, names, words
from mlbehave.data import parquet
from mlbehave.data.cases import CasesTable
from mlbehave.data.files import open_table
from mlbehave.data.images import ImageLoader
from mlbehave.data.table import Table
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import Fingerprint, files_in
from mlbehave.inference.inputs import ModelInputs, connect
from mlbehave.inference.scorer import Progress, Scorer, Workers
from mlbehave.models import formats
from mlbehave.models.base import Model, not_installed
from mlbehave.models.functions import FunctionModel, import_function, source_of
from mlbehave.models.huggingface_model import downloaded
from mlbehave.models.predictor import Predictor
from mlbehave.models.sklearn_model import adapter_for
from mlbehave.settings import DataSettings, ModelSettings, Settings, apply_redirect, url_fingerprint

T = TypeVar("T")


class ResourceCache:
    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._stamps: dict[Path | str, object] = {}

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]  # type: ignore[no-any-return]

    def watch(self, place: Path | str) -> None:
        """A file, a folder or a URL, before it is read. It need not exist."""
        if place not in self._stamps:
            self._stamps[place] = _stamp(place)

    @property
    def is_stale(self) -> bool:
        return any(_stamp(place) != stamp for place, stamp in self._stamps.items())


def _stamp(place: Path | str) -> object:
    with suppress(OSError, CannotJudge):
        if isinstance(place, str):
            return fingerprints.digest(place)
        return [
            (each, fingerprints.file_stamp(each))
            for each in (fingerprints.files_in(place) if place.is_dir() else [place])
        ]
    return None


def unknown_name(kind: str, typed: str, known: Collection[str]) -> CannotJudge:
    way_out = "" if known else f"Names are given under {_section(kind)}."
    return names.unknown(f"There is no {kind} named", typed, list(known), way_out)


def own_file(kind: str, typed: str, known: Collection[str], root: Path) -> tuple[Path, Path]:
    """The only way from a feature file's text to a path. Gives it as typed, and with its links followed."""
    as_typed = root / typed.strip().replace("\\", "/")
    if not _is_a_path(kind, typed, root) or (not as_typed.exists() and names.typo_of(typed, known)):
        raise unknown_name(kind, typed, known)
    path = as_typed.resolve()
    if "://" in typed or not _is_inside(path, root):
        raise CannotJudge(
            f"{words.quoted(typed)} is outside the project, which a feature file may not leave. "
            f"Give it a name under {_section(kind)}."
        )
    return as_typed, path


def _is_a_path(kind: str, typed: str, root: Path) -> bool:
    if not typed.isprintable() or len(typed) >= 250:
        return False
    name = typed.strip()
    return bool(re.search(r"[/\\]", name) or Path(name).suffix or (name and kind == "data" and (root / name).is_dir()))


def _is_inside(path: Path, root: Path) -> bool:
    """A folder is, only if no link in it leads out."""
    files = files_in(path) if root in path.parents and path.is_dir() else []
    return all(root in each.resolve().parents for each in (path, *files))


def _section(kind: str) -> str:
    section = kind if kind == "data" else f"{kind.replace(' ', '_')}s"
    return f"[tool.mlbehave.{section}.NAME] in pyproject.toml"


@dataclass(frozen=True, eq=False)
class Recipe:
    """`make` yields an untrained model, or for a transformation its result."""

    settings: ModelSettings
    make: Any
    prepare: Callable[..., Any] | None


class Project:
    """The settings, and all that has been loaded or computed for them in this run."""

    #: Whether it only pretends to load models, as for `mlbehave check`.
    is_dry = False

    def __init__(
        self, settings: Settings, progress: Progress | None = None, cache: ResourceCache | None = None
    ) -> None:
        self.settings, self._progress, self._cache = settings, progress, cache
        self.scorer = self._new_scorer()
        self._to_close = ExitStack()
        self.fingerprints: dict[tuple[str, str], Fingerprint] = {}
        self.tables: dict[str, Table] = {}
        #: The kind and name of all that steps have asked for.
        self.used: set[tuple[str, str]] = set()
        self._kept: dict[Hashable, Any] = {}

    def close(self) -> None:
        self._to_close.close()
        parquet.clear_cache()

    def redirect(self, key: str, target: str) -> None:
        """Points a name elsewhere, as `-D` does. In one run, a name stands for one thing."""
        old, new = self.settings, apply_redirect(self.settings, key, target)
        for kind, name in new.redirected[len(old.redirected) :]:
            then, now = ((each.models if kind == "model" else each.data)[name] for each in (old, new))
            if (kind, name) in self.used and then != now:
                raise CannotJudge(
                    f"A hook points the {kind} {words.quoted(name)} elsewhere, but an earlier scenario has used it. "
                    "Set it in before_all, or give the other one a name of its own in the settings."
                )
        self.settings = replace(new, redirected=old.redirected)
        if new.cluster != old.cluster:
            self.scorer = self._new_scorer()

    def _new_scorer(self) -> Scorer:
        settings = self.settings
        return Scorer(settings.batch_size, self._progress, None if settings.cluster == "none" else self._cluster)

    def _cluster(self) -> Workers:
        def connected() -> Workers:
            try:
                from mlbehave.inference.cluster import Cluster
            except ImportError as error:
                raise CannotJudge(f"The cluster cannot be used. {not_installed(error) or error}") from error
            return self._to_close.enter_context(closing(Cluster(self.settings.cluster, self.settings.root)))

        return self.cached("cluster", connected)

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """A file that cannot be read is not tried again either."""
        if key not in self._kept:
            try:
                self._kept[key] = make()
            except CannotJudge as error:
                self._kept[key] = error
        if isinstance(kept := self._kept[key], CannotJudge):
            raise CannotJudge(f"{kept}") from kept.__cause__
        return kept  # type: ignore[no-any-return]

    def _opened(self, key: Hashable, make: Callable[[], T]) -> T:
        """What is made from a file, and may be at hand from an earlier run."""
        return self.cached(key, partial(self._cache.keep, key, make) if self._cache else make)

    def _watch(self, place: Path | str) -> None:
        if self._cache:
            self._cache.watch(place)

    def model(self, name: str) -> Predictor:
        settings = names.look_up(name, self.settings.models)
        if settings is None:
            path = self._own_file(name, "model", self.settings.models)
            if formats.format_of(path).holds_code:
                raise CannotJudge(
                    f"Opening {path.name} can run code, so a feature file may not name it by its path. "
                    f'Give it a name in pyproject.toml, under [tool.mlbehave.models.NAME] with path = "{name}".'
                )
            settings = ModelSettings(self.display_path(path), path)
        self.used.add(("model", settings.name))
        return self.cached(("predictor", settings.name), lambda: self._load(settings))

    def data(self, name: str) -> Table:
        settings = names.look_up(name, self.settings.data)
        if settings is None:
            path = self._own_file(name, "data", self.settings.data)
            settings = DataSettings(self.display_path(path), path)
        self.used.add(("data", settings.name))
        if url := settings.url:
            self._watch(url)
            digest = self.cached(("sha256", url), lambda: fingerprints.digest(url))
            self.fingerprints["data", settings.name] = Fingerprint("data", settings.name, url_fingerprint(url), digest)
        elif settings.in_memory is None:
            self.fingerprint("data", settings.name, settings.path)
        self.tables[settings.name] = self._opened(
            ("table", settings.name, settings.path, url), lambda: self._open(settings)
        )
        return self.tables[settings.name]

    def _open(self, settings: DataSettings) -> Table:
        """The paths in a file may lead out of the project only if the settings name that file."""
        table, root = open_table(settings), self.settings.root
        is_named = settings.name in self.settings.data
        table.image_loader = table.image_loader or ImageLoader((settings.path.parent, root), None if is_named else root)
        return table

    def with_image_loader(self, cases: CasesTable, data: Table | None) -> CasesTable:
        gallery, root = (data and data.image_loader) or ImageLoader(), self.settings.root
        cases.image_loader = replace(gallery, folders=(*gallery.folders, root), allowed_root=root)
        cases.images = data.images & set(cases.names) if data else frozenset()
        return cases

    def recipe(self, kind: str, name: str) -> Recipe:
        """A `kind` is recipe or transformation. Both are code, so only the settings can name one."""
        known = getattr(self.settings, f"{kind}s")
        if (settings := names.look_up(name, known)) is None:
            raise unknown_name(kind, name, known)
        self.used.add((kind, settings.name))
        return self.cached((kind, settings.name), lambda: self._load_recipe(kind, settings))

    def _load_recipe(self, kind: str, settings: ModelSettings) -> Recipe:
        make = (
            settings.in_memory
            if settings.in_memory is not None
            else self._function(kind, settings.name, str(settings.function))
        )
        return Recipe(settings, make, self._prepare(settings))

    @contextmanager
    def substituting(self, name: str, other: Predictor) -> Iterator[None]:
        """For a model that is loaded already."""
        real, self._kept["predictor", name] = self._kept["predictor", name], other
        try:
            yield
        finally:
            self._kept["predictor", name] = real

    def model_inputs(self, predictor: Predictor, table: Table, withheld: Collection[str]) -> ModelInputs:
        """Equal feeds are one object, since answers are remembered by their feed."""
        feed = self.cached(
            (predictor, table, frozenset(withheld)), lambda: connect(predictor, table, withheld, self.settings.columns)
        )
        return self.cached((predictor, table, feed.input_columns), lambda: feed)

    def fingerprint(self, role: str, name: str, path: Path) -> None:
        self._watch(path)
        digest = self.cached(("sha256", path.resolve()), lambda: self._digest(path))
        self.fingerprints[role, name] = Fingerprint(role, name, self.display_path(path), digest)

    def display_path(self, path: Path) -> str:
        return fingerprints.display_path(path, self.settings.root)

    def _digest(self, path: Path) -> str:
        if not (path.is_file() or path.is_dir()):
            raise self._no_file(path)
        try:
            return "" if self._cache else fingerprints.digest(path)  # A cache goes by its own stamps.
        except OSError as error:
            raise CannotJudge(f"The file {self.display_path(path)} cannot be opened: {error.strerror}.") from error

    def _no_file(self, path: Path) -> CannotJudge:
        beside = [self.display_path(each) for each in path.parent.iterdir()] if path.parent.is_dir() else []
        near = names.nearest(self.display_path(path), beside, similarity=0.8)
        way_out = f"Did you mean {near}?" if near else "Check the path, or run whatever makes the file."
        return CannotJudge(f"There is no file {self.display_path(path)}. {way_out}")

    def _load(self, settings: ModelSettings) -> Predictor:
        model: Model
        if (held := settings.in_memory) is not None:
            model = (
                FunctionModel(held) if callable(held) and not hasattr(held, "predict") else adapter_for(held, settings)
            )
        elif settings.url:
            model = self._service(settings)
        elif path := settings.path or (settings.huggingface and downloaded(settings.huggingface)):
            self.fingerprint("model", settings.name, path)
            key = "model", settings.origin, settings.inputs, settings.trusted, str(settings.categories)
            model = self._opened(key, lambda: formats.load_model(path, settings))
            for file in model.files:
                self.fingerprint("other", self.display_path(file), file)
        else:
            function = self._function("model", settings.name, str(settings.function))
            model = self.cached(("model", settings.origin), lambda: FunctionModel(function))
        return Predictor(settings, model, self._prepare(settings))

    def _service(self, settings: ModelSettings) -> Model:
        from mlbehave.models.service import Service

        address = Fingerprint("model", settings.name, url_fingerprint(str(settings.url)), "")
        self.fingerprints["model", settings.name] = address
        try:
            service = Service(settings)
        except CannotJudge as error:
            raise CannotJudge(f"The service {words.quoted(settings.name)} cannot be used. {error}") from error
        self.fingerprints["model", settings.name] = replace(address, deployment=service.deployment)
        return service

    def _prepare(self, settings: ModelSettings) -> Callable[..., Any] | None:
        """The other files that it is made of are noted here too."""
        for file in settings.files:
            self.fingerprint("other", self.display_path(file), file)
        return self._function("prepare", settings.name, settings.prepare) if settings.prepare else None

    def _function(self, role: str, owner: str, name: str) -> Callable[..., Any]:
        function = import_function(name, may_be_estimator=role == "recipe")
        if source := source_of(name):
            self.fingerprint(role, owner, source)
        return function

    def _own_file(self, typed: str, kind: str, known: Collection[str]) -> Path:
        link, path = own_file(kind, typed, known, self.settings.root)
        if link.exists() and Path(os.path.normpath(link)) != path:
            self.fingerprint("other", self.display_path(link), link)  # A link may be pointed elsewhere after the run.
        return path
