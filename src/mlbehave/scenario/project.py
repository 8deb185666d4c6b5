"""What lasts for a whole run: the settings, each model and table loaded once, and the answers so far."""

import os
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from mlbehave import fingerprints, names, words
from mlbehave.data import row_groups
from mlbehave.data.cases import CasesTable
from mlbehave.data.files import open_table
from mlbehave.data.images import Gallery
from mlbehave.data.table import Table
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import Fingerprint
from mlbehave.models import formats
from mlbehave.models.base import Model
from mlbehave.models.extras import not_installed
from mlbehave.models.function_model import FunctionModel, import_function, source_of
from mlbehave.models.huggingface_model import downloaded
from mlbehave.models.predictor import Predictor
from mlbehave.models.sklearn_model import adapted
from mlbehave.scenario.lookup import own_file, unknown_name
from mlbehave.scenario.shelf import Shelf
from mlbehave.scoring.feed import Feed, connect
from mlbehave.scoring.scorer import Progress, Scorer, Workers
from mlbehave.settings import DataSettings, ModelSettings, Settings
from mlbehave.settings.addresses import marked_address
from mlbehave.settings.redirects import redirected

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Recipe:
    """`make` yields an untrained model, or for a transformation its result."""

    settings: ModelSettings
    make: Any
    prepare: Callable[..., Any] | None


class Project:
    def __init__(self, settings: Settings, progress: Progress | None = None, shelf: Shelf | None = None) -> None:
        self.settings, self._progress, self._shelf = settings, progress, shelf
        self.scorer = self._new_scorer()
        self._to_close = ExitStack()
        self.fingerprints: dict[tuple[str, str], Fingerprint] = {}
        self.tables: dict[str, Table] = {}
        #: The kind and name of all that steps have asked for.
        self.used: set[tuple[str, str]] = set()
        self._kept: dict[Hashable, Any] = {}

    def close(self) -> None:
        self._to_close.close()
        row_groups.forget()

    def redirect(self, key: str, target: str) -> None:
        """Points a name elsewhere, as `-D` does. In one run, a name stands for one thing."""
        old, new = self.settings, redirected(self.settings, key, target)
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
                from mlbehave.cluster.client import Cluster
            except ImportError as error:
                raise CannotJudge(f"The cluster cannot be used. {not_installed(error) or error}") from error
            return self._to_close.enter_context(closing(Cluster(self.settings.cluster, self.settings.root)))

        return self.once("cluster", connected)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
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
        return self.once(key, partial(self._shelf.keep, key, make) if self._shelf else make)

    def _watch(self, place: Path | str) -> None:
        if self._shelf:
            self._shelf.watch(place)

    def model(self, name: str) -> Predictor:
        settings = names.look_up(name, self.settings.models)
        if settings is None:
            path = self._own_file(name, "model", self.settings.models)
            if formats.format_of(path).holds_code:
                raise CannotJudge(
                    f"Opening {path.name} can run code, so a feature file may not name it by its path. "
                    f'Give it a name in pyproject.toml, under [tool.mlbehave.models.NAME] with path = "{name}".'
                )
            settings = ModelSettings(self.shown(path), path)
        self.used.add(("model", settings.name))
        return self.once(("predictor", settings.name), lambda: self._load(settings))

    def data(self, name: str) -> Table:
        settings = names.look_up(name, self.settings.data)
        if settings is None:
            path = self._own_file(name, "data", self.settings.data)
            settings = DataSettings(self.shown(path), path)
        self.used.add(("data", settings.name))
        if url := settings.url:
            self._watch(url)
            digest = self.once(("sha256", url), lambda: fingerprints.digest(url))
            self.fingerprints["data", settings.name] = Fingerprint("data", settings.name, marked_address(url), digest)
        elif settings.held is None:
            self.fingerprint("data", settings.name, settings.path)
        self.tables[settings.name] = self._opened(
            ("table", settings.name, settings.path, url), lambda: self._open(settings)
        )
        return self.tables[settings.name]

    def _open(self, settings: DataSettings) -> Table:
        """The paths in a file may lead out of the project only if the settings name that file."""
        table, root = open_table(settings), self.settings.root
        is_named = settings.name in self.settings.data
        table.gallery = table.gallery or Gallery((settings.path.parent, root), None if is_named else root)
        return table

    def with_gallery(self, cases: CasesTable, data: Table | None) -> CasesTable:
        gallery, root = (data and data.gallery) or Gallery(), self.settings.root
        cases.gallery = replace(gallery, folders=(*gallery.folders, root), fence=root)
        cases.images = data.images & set(cases.names) if data else frozenset()
        return cases

    def recipe(self, kind: str, name: str) -> Recipe:
        """A `kind` is recipe or transformation. Both are code, so only the settings can name one."""
        known = getattr(self.settings, f"{kind}s")
        if (settings := names.look_up(name, known)) is None:
            raise unknown_name(kind, name, known)
        self.used.add((kind, settings.name))
        return self.once((kind, settings.name), lambda: self._load_recipe(kind, settings))

    def _load_recipe(self, kind: str, settings: ModelSettings) -> Recipe:
        make = (
            settings.held if settings.held is not None else self._function(kind, settings.name, str(settings.function))
        )
        return Recipe(settings, make, self._prepare(settings))

    @contextmanager
    def standing_in(self, name: str, other: Predictor) -> Iterator[None]:
        """For a model that is loaded already."""
        real, self._kept["predictor", name] = self._kept["predictor", name], other
        try:
            yield
        finally:
            self._kept["predictor", name] = real

    def feed(self, predictor: Predictor, table: Table, withheld: Collection[str]) -> Feed:
        """Equal feeds are one object, since answers are remembered by their feed."""
        feed = self.once(
            (predictor, table, frozenset(withheld)), lambda: connect(predictor, table, withheld, self.settings.columns)
        )
        return self.once((predictor, table, feed.inputs), lambda: feed)

    def fingerprint(self, role: str, name: str, path: Path) -> None:
        self._watch(path)
        digest = self.once(("sha256", path.resolve()), lambda: self._digest(path))
        self.fingerprints[role, name] = Fingerprint(role, name, self.shown(path), digest)

    def shown(self, path: Path) -> str:
        return fingerprints.shown(path, self.settings.root)

    def _digest(self, path: Path) -> str:
        if not (path.is_file() or path.is_dir()):
            raise self._no_file(path)
        try:
            return "" if self._shelf else fingerprints.digest(path)  # A shelf goes by its own stamps.
        except OSError as error:
            raise CannotJudge(f"The file {self.shown(path)} cannot be opened: {error.strerror}.") from error

    def _no_file(self, path: Path) -> CannotJudge:
        beside = [self.shown(each) for each in path.parent.iterdir()] if path.parent.is_dir() else []
        near = names.nearest(self.shown(path), beside, likeness=0.8)
        way_out = f"Did you mean {near}?" if near else "Check the path, or run whatever makes the file."
        return CannotJudge(f"There is no file {self.shown(path)}. {way_out}")

    def _load(self, settings: ModelSettings) -> Predictor:
        model: Model
        if (held := settings.held) is not None:
            model = FunctionModel(held) if callable(held) and not hasattr(held, "predict") else adapted(held, settings)
        elif settings.url:
            model = self._service(settings)
        elif path := settings.path or (settings.huggingface and downloaded(settings.huggingface)):
            self.fingerprint("model", settings.name, path)
            key = "model", settings.origin, settings.inputs, settings.trusted, str(settings.categories)
            model = self._opened(key, lambda: formats.load_model(path, settings))
            for file in model.files:
                self.fingerprint("other", self.shown(file), file)
        else:
            function = self._function("model", settings.name, str(settings.function))
            model = self.once(("model", settings.origin), lambda: FunctionModel(function))
        return Predictor(settings, model, self._prepare(settings))

    def _service(self, settings: ModelSettings) -> Model:
        from mlbehave.serving.service import Service

        address = Fingerprint("model", settings.name, marked_address(str(settings.url)), "")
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
            self.fingerprint("other", self.shown(file), file)
        return self._function("prepare", settings.name, settings.prepare) if settings.prepare else None

    def _function(self, role: str, owner: str, name: str) -> Callable[..., Any]:
        function = import_function(name, may_be_estimator=role == "recipe")
        if source := source_of(name):
            self.fingerprint(role, owner, source)
        return function

    def _own_file(self, typed: str, kind: str, known: Collection[str]) -> Path:
        link, path = own_file(kind, typed, known, self.settings.root)
        if link.exists() and Path(os.path.normpath(link)) != path:
            self.fingerprint("other", self.shown(link), link)  # A link may be pointed elsewhere after the run.
        return path
