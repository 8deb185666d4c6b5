"""`mlbehave release`"""

from pathlib import Path

from mlbehave import words
from mlbehave.commands.shared import last_results, redirects, say
from mlbehave.release.gate import decide, vouched_for
from mlbehave.runner.configuration import configuration, settings_files
from mlbehave.runner.userdata import settings_with
from mlbehave.settings import project_root


def run(define: list[str]) -> bool:
    root = project_root(Path())
    results = last_results(root)
    defines = redirects(define, results.defines)
    # Settings that behave refuses leave the results of an earlier run in place, so they must stop a release here.
    settings = settings_with(root, configuration(root).userdata, defines)
    decision = decide(results, settings, defines, settings_files(root))
    if decision.missing:
        say("NOT READY TO SHIP.", decision.missing)
    else:
        approvals = [f"Approved by {each.reviewer} on {each.time[:10]}: {each.comment}" for each in decision.approvals]
        say(f"READY TO SHIP, by the run of {words.moment(results.started)}.", [*approvals, *vouched_for(results)])
    for remark in decision.remarks:
        say(remark)
    return not decision.missing
