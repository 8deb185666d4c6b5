"""`mlbehave release`"""

from collections.abc import Iterator
from pathlib import Path

from mlbehave import words
from mlbehave.commands.shared import last_results, redirects, say
from mlbehave.errors import CannotJudge
from mlbehave.release.gate import decide, vouched_for
from mlbehave.reports.results import Results
from mlbehave.runner.configuration import configuration, settings_files
from mlbehave.runner.userdata import settings_with
from mlbehave.settings import Settings, project_root


def run(define: list[str]) -> bool:
    root = project_root(Path())
    results = last_results(root)
    defines = redirects(define, results.defines)
    # Settings that behave refuses leave the results of an earlier run in place, so they must stop a release here.
    settings = settings_with(root, configuration(root).userdata, defines)
    decision = decide(results, settings, defines, settings_files(root))
    if missing := decision.missing or list(_new_deployments(results, settings)):
        say("NOT READY TO SHIP.", missing)
    else:
        approvals = [f"Approved by {each.reviewer} on {each.time[:10]}: {each.comment}" for each in decision.approvals]
        say(f"READY TO SHIP, by the run of {words.moment(results.started)}.", [*approvals, *vouched_for(results)])
    for remark in decision.remarks:
        say(remark)
    return not missing


def _new_deployments(results: Results, settings: Settings) -> Iterator[str]:
    """Ask each service that showed which model it served whether it still serves that one."""
    for file in (each for each in results.files if each.deployment):
        from mlbehave.serving.service import Service

        name = words.quoted(file.name)
        try:
            if Service(settings.models[file.name]).deployment != file.deployment:
                yield f"The service {name} no longer shows the model that the run checked. Run behave again."
        except CannotJudge as error:
            yield f"The service {name} cannot be asked which model it serves now. {error}"
