"""`mlbehave suggest`"""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import mlbehave.steps  # noqa: F401
from mlbehave import words
from mlbehave.advice import drafting, starting
from mlbehave.advice.study import Study
from mlbehave.commands.shared import new_file, redirects, say, unused
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import shown
from mlbehave.runner.configuration import project_settings
from mlbehave.runner.in_process import with_own_steps
from mlbehave.scenario.project import Project
from mlbehave.scenario.setup import Setup
from mlbehave.settings import project_root


def run(model: str | None, data: str | None, target: str | None, output: Path | None, define: list[str]) -> bool:
    root = project_root(Path())
    settings, output = project_settings(root, redirects(define)), unused(output)
    with with_own_steps(root) as layout, closing(Project(settings)) as project:
        predictor = project.model(model or _only("model", settings.models))
        setup = Setup(project, model=predictor, data=project.data(data or _only("data set", settings.data)))
        target = target or (None if setup.answer.column else starting.true_answer(setup))
        setup, background = starting.givens(replace(setup, truth=target))
        drafts, name = drafting.drafted(Study(setup)), predictor.settings.name
    if not drafts:
        raise CannotJudge("Nothing was found to draft. It needs columns of numbers or categories, or the true answer.")
    odd = [each.finding for each in drafts if not each.holds]
    notice = [
        *drafting.NOTICE,
        *[f"Those tagged {drafting.SURPRISE} fail. Mend the model, or accept it and delete them."] * bool(odd),
    ]
    text = drafting.as_feature(
        f"What {words.quoted(name)} does today", notice, background, map(drafting.as_scenario, drafts)
    )
    file = new_file(output or layout.folders[0] / f"{words.file_name(name)}-suggested.feature", text)
    say(f"Drafted {words.count(len(drafts), 'scenario')} in {shown(file, root)}. Please review them.")
    if not any(file.is_relative_to(folder) for folder in layout.folders):
        say(f"A plain `behave` does not look there. Move it to {shown(layout.folders[0], root)}/.")
    if odd:
        say(f"{words.count(len(odd), 'surprise')} {'fails' if len(odd) == 1 else 'fail'} today:", odd)
    if not setup.withheld:
        say("The true answer is not known, so nothing is said of quality. Name its column with --target.")
    return True


def _only(kind: str, known: Mapping[str, object]) -> str:
    if len(known) != 1:
        way_out = f"Choose from {words.listed(known, 'or')}." if known else "Run `mlbehave init MODEL DATA` first."
        raise CannotJudge(f"Name the {kind}, as in `mlbehave suggest MODEL DATA`. {way_out}")
    return next(iter(known))
