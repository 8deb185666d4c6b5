"""What the editor's page asks of a project, answered in a worker process by the library's own parts."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mlbehave.steps  # noqa: F401
from mlbehave import names, words
from mlbehave.card.rendering import as_articles
from mlbehave.data import columns, conditions, dates, numbers
from mlbehave.errors import CannotJudge, Problem
from mlbehave.grammar.gherkin import Cursor
from mlbehave.lint import set_up_by
from mlbehave.project.project import Project
from mlbehave.project.setup import Setup
from mlbehave.runner.checking import Tell, Workbench, workbench
from mlbehave.tools import completion, drafting
from mlbehave.tools.completion import offers
from mlbehave.tools.starters import DESCRIPTION, starters

MOST_VALUES, VALUES_OF_MANY = 10, 3


@dataclass(frozen=True)
class ColumnSummary:
    """`title` and the `values` are as a step would have them. Each value comes with its share of the rows."""

    title: str
    remarks: list[str]
    values: list[tuple[str, str]] = field(default_factory=list)


def glance(setup: Setup, name: str) -> ColumnSummary:
    title = words.quoted(setup.title(name))
    try:
        return ColumnSummary(title, *_described(setup, name))
    except CannotJudge as error:
        return ColumnSummary(title, [str(error)])


def _described(setup: Setup, name: str) -> tuple[list[str], list[tuple[str, str]]]:
    column = setup.table.column(name)
    is_answer = name in setup.withheld
    gaps = [f"missing in {words.percent(share)}"] if (share := float(columns.is_missing(column).mean())) else []
    start = ["the true answer"] * is_answer
    if share == 1:
        return ["always missing"], []
    if setup.holds_images(name):
        return ["images", *gaps], []
    if dates.holds_dates(column):
        days = dates.as_dates(column, setup.table.day_first)
        return [*start, f"dates from {words.plain(days.min())} to {words.plain(days.max())}", *gaps], []
    if columns.is_number(column) and any(some.nunique() > MOST_VALUES for some in (column.iloc[:1000], column)):
        return [*start, *_range(column.to_numpy(float)), *gaps], []
    places, held = columns.ranks(column)
    sizes = np.bincount(places[places >= 0], minlength=len(held))
    common = (
        np.arange(len(held))
        if columns.is_number(column)
        else np.argsort(-sizes, kind="stable")[: MOST_VALUES if len(held) <= MOST_VALUES else VALUES_OF_MANY]
    )
    label_names = dict(setup.answer.label_names if is_answer else ())
    called = {
        names.identity(conditions.held(column, value)): label for label, value in label_names.items() if value in held
    }
    shown = [called.get(names.identity(each), each) for each in held[common].tolist()]
    return (
        [*start, numbers.kind_of(column), *[words.count(len(held), "value")] * (len(held) > MOST_VALUES), *gaps],
        [
            (words.quoted(each), words.percent(size / len(column)))
            for each, size in zip(shown, sizes[common], strict=True)
        ],
    )


def _range(known: columns.Floats) -> list[str]:
    low, middle, high = (words.number(float(each(known))) for each in (np.nanmin, np.nanmedian, np.nanmax))
    return [f"from {low} to {high}", f"median {middle}"]


COLUMNS_SHOWN = 40
Answer = dict[str, Any]


@contextmanager
def desk(root: Path, defines: dict[str, str], tell: Tell) -> Iterator["EditorService"]:
    with workbench(root, defines) as bench:
        yield EditorService(bench, tell)


class EditorService:
    """`before` is a file's text as far as the cursor, and `after` the rest."""

    def __init__(self, bench: Workbench, tell: Tell) -> None:
        self._bench, self._tell = bench, tell
        self._glances: dict[object, ColumnSummary] = {}

    @property
    def is_stale(self) -> bool:
        return self._bench.is_stale

    def names(self, before: str, after: str) -> Answer:
        """Those in use at the cursor come first."""
        used = _setup_at(self._bench.cursor(before, after), self._bench.dry_project()).names_in_use()
        known = {"model": self._bench.settings.models, "data": self._bench.settings.data}
        return {role: sorted(own, key=lambda each: each != used.get(role)) for role, own in known.items()}

    def problems(self, name: str, text: str) -> list[Answer]:
        lines = text.splitlines() or [""]
        return [_with_fixes(each, lines[min(each.line, len(lines)) - 1]) for each in self._bench.problems(name, text)]

    def offers(self, before: str) -> list[Answer]:
        cursor = self._bench.cursor(before)
        with closing(self._bench.project()) as real:
            names_for = partial(completion.names_for, setup=_setup_at(cursor, self._bench.dry_project()), real=real)
            return list(map(asdict, offers(cursor, names_for, self._bench.layout.plain_steps)))

    def columns(self, before: str, after: str, wanted: str) -> Answer:
        setup = _setup_at(self._bench.cursor(before, after), self._bench.dry_project()).without_cases()
        if setup.data is None:
            return {"title": "", "columns": [], "more": 0}
        found = [each for each in setup.data.names if names.fold(wanted) in names.fold(f"{setup.title(each)} {each}")]
        for name in found[:COLUMNS_SHOWN]:
            if (key := (setup.data, setup.answer, name)) not in self._glances:
                self._glances[key] = glance(setup, name)
        return {
            "title": f"{words.quoted(setup.data.name)}, {words.count(setup.data.length, 'row')}",
            "columns": [asdict(self._glances[setup.data, setup.answer, name]) for name in found[:COLUMNS_SHOWN]],
            "more": len(found[COLUMNS_SHOWN:]),
        }

    def feature(self, title: str, model: str, data: str) -> str:
        return drafting.as_feature(title, DESCRIPTION, drafting.as_givens({"model": model, "data": data}), []) + "\n"

    def starter(self, before: str, after: str, kind: int) -> str:
        """For the end of the file, where it names the model and the data unless a Background does."""
        with closing(self._bench.project()) as project:
            setup = _setup_at(self._bench.cursor(before, after), project).unfiltered()
            draft = starters(setup)[kind]
            given = set_up_by(project, self._bench.cursor(f"{before}{after}\n").background).names_in_use()
        missing = drafting.as_givens(
            {role: name for role, name in setup.names_in_use().items() if given.get(role) != name}
        )
        return "\n".join(drafting.as_scenario(replace(draft, steps=(*missing, *draft.steps))))

    def warm_up(self, before: str, after: str) -> None:
        """So that the first try need not wait for the model or for matplotlib. No row is scored."""
        import mlbehave.card.drawing  # noqa: F401

        with suppress(CannotJudge), closing(self._bench.project()) as project:
            _setup_at(self._bench.cursor(before, after), project)

    def tried(self, name: str, before: str, after: str) -> Answer:
        results = self._bench.tried(name, before, after, self._tell)
        counts = {standing: count for standing, count in results.standings.items() if standing != "not run"}
        used = [each.path for each in results.files if each.role in ("model", "recipe", "transformation", "data")]
        return {"html": as_articles(results), "counts": counts, "problems": results.problems, "used": used}


def _with_fixes(problem: Problem, line: str) -> Answer:
    fixes = [{"label": fix.label, "text": text} for fix in problem.fixes if (text := fix.applied_to(line))]
    return {"line": problem.line, "message": problem.message, "fixes": fixes}


def _setup_at(cursor: Cursor, project: Project) -> Setup:
    return completion.with_defaults(set_up_by(project, [*cursor.background, *cursor.steps]))
