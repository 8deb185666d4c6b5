"""Every problem of a project that shows without scoring a row."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlbehave.advice.vetting import DryProject, Vetting
from mlbehave.errors import CannotJudge
from mlbehave.runner.bridge import quoted_texts, table_of
from mlbehave.runner.in_process import session_in_process, with_userdata
from mlbehave.runner.session import NOTHING_RAN, Session
from mlbehave.settings import SETTINGS_FILE, Settings, load_settings
from mlbehave.settings.schema import RUNNER


def checked(root: Path, paths: list[Path], defines: dict[str, str]) -> tuple[list[str], int]:
    """The problems, and how many scenarios were read. With broken settings, the sentences are still checked."""
    problems, project = [], None
    try:
        project = DryProject(load_settings(root, with_userdata(root, defines)))
    except CannotJudge as error:
        problems += str(error).splitlines()
    with session_in_process(root, paths, []) as session:
        try:
            session.read(project or DryProject(Settings(root)))
            found = problems_of(session.scenarios(), session, project)
            problems += [*session.results.problems, *(f"{file}:{line}: {text}" for file, line, text in found)]
            if session.results.problems:
                problems[-1] += "\nA file whose Gherkin cannot be read is not checked any further until that is mended."
            if not (problems or session.scenarios()):
                problems.append(NOTHING_RAN.replace("ran, so nothing was", "was found, so nothing would be"))
            if "mlbehave" not in str(session.config.runner):
                problems.append(f'{SETTINGS_FILE}:1: Under [tool.behave], set runner = "{RUNNER}".')
        except (Exception, SystemExit) as error:
            problems.append(session.plainly(error))
        return problems, len(session.scenarios())


def problems_of(scenarios: list[Any], session: Session, project: DryProject | None) -> list[tuple[str, int, str]]:
    """Each with its file and line."""
    return sorted({each for scenario in scenarios for each in _of_scenario(scenario, session, project)})


def _of_scenario(scenario: Any, session: Session, project: DryProject | None) -> Iterator[tuple[str, int, str]]:
    steps = list(scenario.all_steps)
    vetting, file = Vetting(project, quoted_texts(steps)), Path(scenario.filename).as_posix()
    for step in steps:
        if problem := session.step_registry.problem(step):
            yield file, step.line, problem
        for line, problem in vetting.step(step.line, step.step_type, step.name, table_of(step.table)):
            yield file, line, problem
