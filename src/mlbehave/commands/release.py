"""`mlbehave release`"""

from pathlib import Path

from mlbehave import words
from mlbehave.commands.shared import last_results, redirects, say
from mlbehave.release.gate import decide, vouched_for
from mlbehave.settings import load_settings, project_root


def run(define: list[str]) -> bool:
    root = project_root(Path())
    settings = load_settings(root, redirects(define))
    results = last_results(root)
    decision = decide(results, settings)
    if decision.missing:
        say("NOT READY TO SHIP.", decision.missing)
    else:
        approvals = [f"Approved by {each.reviewer} on {each.time[:10]}: {each.comment}" for each in decision.approvals]
        say(f"READY TO SHIP, by the run of {words.moment(results.started)}.", [*approvals, *vouched_for(results)])
    for remark in decision.remarks:
        say(remark)
    return not decision.missing
