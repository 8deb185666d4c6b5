"""Every problem of a project that shows without scoring a row."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlbehave.advice.vetting import DryProject, Vetting
from mlbehave.errors import CannotJudge
from mlbehave.fixes import Problem
from mlbehave.runner.bridge import quoted_texts, table_of
from mlbehave.runner.configuration import project_settings
from mlbehave.runner.in_process import session_in_process
from mlbehave.runner.session import NOTHING_RAN, Session
from mlbehave.settings import SETTINGS_FILE, Settings
from mlbehave.settings.schema import RUNNER


def checked(root: Path, paths: list[Path], defines: dict[str, str]) -> tuple[list[str], int]:
    """The problems, and how many scenarios were read. With broken settings, the sentences are still checked."""
    problems, project = [], None
    try:
        project = DryProject(project_settings(root, defines))
    except CannotJudge as error:
        problems += str(error).splitlines()
    with session_in_process(root, paths, []) as session:
        try:
            session.read(project or DryProject(Settings(root)))
            found = problems_of(session.scenarios(), session, project)
            problems += [*session.results.problems, *(problem.at(file) for file, problem in found)]
            if session.results.problems:
                problems[-1] += "\nA file whose Gherkin cannot be read is not checked any further until that is mended."
            if not (problems or session.scenarios()):
                problems.append(NOTHING_RAN.replace("ran, so nothing was", "was found, so nothing would be"))
            if "mlbehave" not in str(session.config.runner):
                problems.append(f'{SETTINGS_FILE}:1: Under [tool.behave], set runner = "{RUNNER}".')
        except (Exception, SystemExit) as error:
            problems.append(session.plainly(error))
        return problems, len(session.scenarios())


def problems_of(scenarios: list[Any], session: Session, project: DryProject | None) -> list[tuple[str, Problem]]:
    """Each with its file, in the order of the lines."""
    found = {
        (Path(each.filename).as_posix(), problem)
        for each in scenarios
        for problem in _of_scenario(each, session, project)
    }
    return sorted(found, key=lambda each: (each[0], each[1].line, each[1].message))


def _of_scenario(scenario: Any, session: Session, project: DryProject | None) -> Iterator[Problem]:
    if session.step_registry.is_ordinary(scenario):
        return
    steps = list(scenario.all_steps)
    vetting = Vetting(project, quoted_texts(steps))
    for step in steps:
        if error := session.step_registry.problem(step, scenario):
            yield Problem.of(step.line, error)
        yield from vetting.step(step.line, step.step_type, step.name, table_of(step.table))
