"""What changed since an earlier run: verdicts, rules and files."""

from dataclasses import replace

from mlbehave.fingerprints import Fingerprint
from mlbehave.release.edits import edits
from mlbehave.release.pairing import Placed, paired_scenarios
from mlbehave.reports.results import Changes, Difference, Results, ScenarioResult

KINDS = ("broken", "loosened", "removed", "changed", "fixed", "tightened", "added")
#: After these, a green run may say less than it did.
MAY_BE_EASIER = ("loosened", "removed", "changed")
_NOW = {"failed": "fails", "accepted": "fails, and is accepted", "error": "cannot be judged", "passed": "passes"}
_THEN = {"failed": "failed", "accepted": "failed", "error": "could not be judged", "passed": "passed"}


def changes_since(earlier: Results, results: Results, since: str) -> Changes:
    """Steps are weighed by the catalogue, so the sentences must have been loaded."""
    if not earlier.features or earlier.verdict == "running":
        return Changes(since, earlier.started, f"The run in {since} did not get as far as its scenarios.")
    if not results.features:
        return Changes(since, earlier.started, "This run did not get as far as its scenarios.")
    pairs, gone, new = paired_scenarios(earlier, results)
    files = _files_that_differ(earlier, results)
    # What stands behind a service's address cannot be seen.
    is_new_model = any(file.role in ("model", "recipe", "prepare", "other") for file in files) or any(
        not file.sha256 for file in results.files
    )
    found = [each for pair in pairs for each in _of_scenario(*pair, is_new_model)]
    found += [
        Difference("removed", feature.name, scenario.name, f"The scenario is gone.{_was(scenario)}")
        for feature, scenario in gone
        if feature.path not in results.features_left_out
    ]
    for feature, scenario in new:
        if feature.path not in earlier.features_left_out and scenario.verdict != "not run":
            kind = "added" if scenario.verdict == "passed" else "broken"
            found.append(Difference(kind, feature.name, scenario.name, f"It is new, and {_NOW[scenario.standing]}."))
    return Changes(since, earlier.started, None, sorted(found, key=lambda each: KINDS.index(each.kind)), files)


def _files_that_differ(earlier: Results, results: Results) -> list[Fingerprint]:
    """Also those that only one of the runs read, unless that is because the other was cut down."""
    then, now = ({(file.role, file.name): file for file in each.files} for each in (earlier, results))
    are_whole = not any(each.features_left_out or each.standings["not run"] for each in (earlier, results))
    return [
        file
        for key, file in (then | now).items()
        if (then[key].mark != now[key].mark if key in then and key in now else are_whole)
    ]


def _was(scenario: ScenarioResult) -> str:
    return "" if scenario.verdict == "not run" else f" Before, it {_THEN[scenario.standing]}."


def _of_scenario(then: Placed, now: Placed, is_new_model: bool) -> list[Difference]:
    before, after = then[1], now[1]
    found = list(edits(before, after))
    if "not run" not in (before.verdict, after.verdict) and before.standing != after.standing:
        note = f"It {_NOW[after.standing]}.{_was(before)}"
        if after.verdict == "passed":
            _note_the_pass(found, before, after, note, is_new_model)
        elif before.standing in ("passed", "accepted") or after.verdict == "error":
            found.insert(0, Difference("broken", "", "", note))
    return [replace(each, feature=now[0].name, scenario=after.name) for each in found]


def _note_the_pass(
    found: list[Difference], before: ScenarioResult, after: ScenarioResult, note: str, is_new_model: bool
) -> None:
    """Moving the bar is no fix, and neither is asking the same model something else."""
    if excuse := next((each for each in found if each.kind in MAY_BE_EASIER), None):
        excuse.note = f"{excuse.note} {note}".strip()
    elif before.verdict == "failed" and "model" in after.uses and not is_new_model:
        found.append(Difference("changed", "", "", f"{note} The model's file is the same."))
    else:
        found.append(Difference("fixed", "", "", note))
