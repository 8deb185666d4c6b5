"""What the page asks of a project, answered in a worker's process by the library's own parts."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import mlbehave.steps  # noqa: F401
from mlbehave import names, words
from mlbehave.advice import drafting, naming
from mlbehave.advice.completing import offers
from mlbehave.advice.glance import Glance, glance
from mlbehave.advice.starters import starters
from mlbehave.advice.starting import DESCRIPTION
from mlbehave.advice.vetting import set_up_by
from mlbehave.card.rendering import as_articles
from mlbehave.errors import CannotJudge
from mlbehave.fixes import Problem
from mlbehave.language.cursor import Cursor
from mlbehave.runner.workbench import Tell, Workbench, workbench
from mlbehave.scenario.project import Project
from mlbehave.scenario.setup import Setup

COLUMNS_SHOWN = 40
Answer = dict[str, Any]


@contextmanager
def desk(root: Path, defines: dict[str, str], tell: Tell) -> Iterator["Desk"]:
    with workbench(root, defines) as bench:
        yield Desk(bench, tell)


class Desk:
    """`before` is a file's text as far as the cursor, and `after` the rest."""

    def __init__(self, bench: Workbench, tell: Tell) -> None:
        self._bench, self._tell = bench, tell
        self._glances: dict[object, Glance] = {}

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
            names_for = partial(naming.names_for, setup=_setup_at(cursor, self._bench.dry_project()), real=real)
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
    return naming.with_defaults(set_up_by(project, [*cursor.background, *cursor.steps]))
