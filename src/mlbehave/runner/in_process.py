"""A run inside the caller's process, which it leaves as it found it."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

from behave import matchers
from behave.exception import ConfigError
from behave.model import ScenarioOutline
from behave.runner import the_step_registry
from behave.tag_expression import TagExpressionProtocol

from mlbehave import names
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import is_own_code
from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.grammar.gherkin import is_feature_file
from mlbehave.grammar.templates import PHRASES
from mlbehave.metrics.base import METRICS
from mlbehave.models.formats import FORMATS
from mlbehave.models.watchers import Watcher, watched_by
from mlbehave.project.project import Project
from mlbehave.reporting.console import Console
from mlbehave.runner.bridge import SentenceMatcher, quoted_texts
from mlbehave.runner.configuration import configuration
from mlbehave.runner.session import Session


class LocalSession(Session):
    """A session in the caller's process. It needs no steps/ folder, and sets up no logging."""

    base_dir: str

    @property
    def feature_folders(self) -> list[Path]:
        return feature_folders(self.root, self.config)

    @property
    def steps_folder(self) -> Path:
        first, name = self.feature_folders[0], str(self.config.steps_dir)
        above = (each / name for each in (first, *first.parents) if each.is_relative_to(self.root))
        return next(filter(Path.is_dir, above), self.root / name)

    @property
    def plain_steps(self) -> list[str]:
        """The project's steps that are made with behave's own decorators."""
        known = ((kind, each) for kind, own in the_step_registry.steps.items() for each in own)
        return [f"{kind.title()} {each.pattern}" for kind, each in known if not isinstance(each, SentenceMatcher)]

    def setup_paths(self) -> None:
        self.config.paths = self.config.paths or ["features"]
        with suppress(ConfigError):
            super().setup_paths()
        if self.base_dir is None or not Path(self.base_dir).resolve().is_relative_to(self.root):
            self.base_dir = self.config.base_dir = str(self.root)

    def load_step_definitions(self) -> None:
        if Path(self.base_dir, self.config.steps_dir).is_dir():
            super().load_step_definitions()

    def before_all_default_hook(self, context: Any) -> None:
        pass


@contextmanager
def session_in_process(root: Path, paths: Sequence[Path], tags: Sequence[str]) -> Iterator[LocalSession]:
    """A session in the project's folder. The working folder and all global state are restored afterwards."""
    paths = [path.absolute() for path in paths]
    with chdir(root), _restoring_globals(root):
        session = LocalSession(configuration(root, paths, tags), root)
        with session.path_manager, watched_by(Watcher(Console(sys.stderr, coloured=False).print)):
            yield session


@contextmanager
def loaded_session(root: Path) -> Iterator[LocalSession]:
    """A session with the project's hooks and steps loaded."""
    with session_in_process(root, [], []) as session:
        try:
            session.load_code()
        except (Exception, SystemExit) as error:
            raise CannotJudge(session.explain_error(error)) from error
        yield session


def feature_folders(root: Path, config: Any = None) -> list[Path]:
    """The project's feature folders, found without running any of its code."""
    paths = (config or configuration(root)).paths
    return [root / each for each in paths if not is_feature_file(each)] or [root / "features"]


def unused_objects(project: Project, session: Session, allow_unused: bool) -> list[str]:
    """A problem for each object in memory that no scenario used. With `allow_unused`, a step need only name it."""
    if session.results.problems or session.results.standings["error"]:
        return []
    quoted = sorted(quoted_texts(step for scenario in session.scenarios() for step in scenario.all_steps))
    return [
        str(names.unknown(f"No scenario that ran uses the {kind}", name, [each for each in quoted if each != name]))
        for kind, name in project.settings.in_memory
        if (kind, name) not in project.used
        and not (allow_unused and names.normalize(name) in map(names.normalize, quoted))
    ]


@contextmanager
def _restoring_globals(root: Path) -> Iterator[None]:
    """Undo what loading a project did to the process, since the next project may use the same names."""
    factory, logger = matchers.get_step_matcher_factory(), logging.getLogger()
    tables: list[dict[str, Any]] = [PHRASES, METRICS, FORMATS]
    tables += [the_step_registry.steps, vars(factory), matchers.ParseMatcher.TYPE_REGISTRY]
    kept = [{key: list(each) if isinstance(each, list) else each for key, each in table.items()} for table in tables]
    sentences, modules, path = list(CATALOGUE.sentences), set(sys.modules), list(sys.path)
    handlers, level = list(logger.handlers), logger.level
    schema, tag_protocol = ScenarioOutline.annotation_schema, TagExpressionProtocol.current()
    try:
        yield
    finally:
        for table, content in zip(tables, kept, strict=True):
            table.clear()
            table.update(content)
        CATALOGUE.reset(sentences)
        for name in set(sys.modules) - modules:
            module = sys.modules[name]
            if is_own_code(getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), ""), root):
                del sys.modules[name]
        sys.path[:], logger.handlers[:] = path, handlers
        logger.setLevel(level)
        ScenarioOutline.annotation_schema = schema
        TagExpressionProtocol.use(tag_protocol)
