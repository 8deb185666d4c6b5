"""`mlbehave suggest`"""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import mlbehave.steps  # noqa: F401
from mlbehave import words
from mlbehave.advice import drafting, starting
from mlbehave.advice.study import Study
from mlbehave.commands.shared import new_file, redirects, say
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import shown
from mlbehave.runner.in_process import with_own_steps
from mlbehave.scenario.project import Project
from mlbehave.scenario.scenario import Scenario
from mlbehave.scenario.setup import Setup
from mlbehave.settings import load_settings, project_root


def run(model: str | None, data: str | None, target: str | None, output: Path | None, define: list[str]) -> bool:
    root = project_root(Path())
    settings, output = load_settings(root, redirects(define)), output and output.absolute()
    if output and output.exists():
        raise CannotJudge(f"{output.name} exists, and is not replaced. Choose another name.")
    with with_own_steps(root), closing(Project(settings)) as project:
        scenario = Scenario(Setup(project))
        scenario.establish(model=project.model(model or _only("model", settings.models)))
        scenario.establish(data=project.data(data or _only("data set", settings.data)))
        uses = scenario.setup.names_in_use()
        background = [f"Given the {role} {words.quoted(uses[role])}" for role in ("model", "data")]
        if target := target or (None if scenario.setup.answer.column else starting.true_answer(scenario.setup)):
            background.append(f"Given the true answer is in {words.quoted(target)}")
        setup = replace(scenario.setup, truth=target)
        if setup.withheld and setup.values(setup.truth_column()).hasnans:
            background.append("Given only rows with a known answer")
        for step in background:  # As the feature file will.
            scenario.given(step.removeprefix("Given "))
        drafts = drafting.drafted(Study(scenario.setup))
    if not drafts:
        raise CannotJudge("Nothing was found to draft. It needs columns of numbers or categories, or the true answer.")
    odd = [each.finding for each in drafts if not each.holds]
    notice = [
        *drafting.NOTICE,
        *[f"Those tagged {drafting.SURPRISE} fail. Mend the model, or accept it and delete them."] * bool(odd),
    ]
    text = drafting.as_feature(f"What {words.quoted(uses['model'])} does today", notice, background, drafts)
    file = new_file(output or root / "features" / f"{words.file_name(uses['model'])}-suggested.feature", text)
    say(f"Drafted {words.count(len(drafts), 'scenario')} in {shown(file, root)}. Please review them.")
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
