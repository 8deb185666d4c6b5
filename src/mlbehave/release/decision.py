"""What stands between a run and a release, as far as its results tell."""

from datetime import date

from mlbehave import words
from mlbehave.reports.results import Results, ScenarioResult


def faults(results: Results, day: date | None = None) -> list[tuple[ScenarioResult, str]]:
    """The scenarios that stop a release on that day, or on the run's own, each with what became of it."""
    found = []
    for _, scenario in results.scenarios():
        waiver = scenario.waiver
        if scenario.verdict == "error":
            found.append((scenario, f"could not be judged{', which no waiver covers' * bool(waiver)}"))
        elif scenario.verdict == "failed" and waiver is None:
            found.append((scenario, "failed"))
        elif scenario.verdict == "failed" and waiver and (waiver.has_ended or (day and day > waiver.until)):
            found.append((scenario, f"failed, and was accepted only until {waiver.until}"))
    return found


def accepted(results: Results) -> list[tuple[ScenarioResult, str]]:
    waived = ((each, each.waiver) for _, each in results.scenarios() if each.standing == "accepted")
    return [(scenario, f"is accepted until {waiver.until}") for scenario, waiver in waived if waiver]


def gaps(results: Results) -> list[str]:
    """Why the run is no whole one."""
    if results.verdict == "running":
        return ["The run has not finished, or was killed."]
    if results.problems:
        return list(results.problems)
    found = []
    scenarios = [scenario for _, scenario in results.scenarios()]
    if skipped := sum(map(_is_cut_short, scenarios)):
        options = {"tags": "the tags", "names": "the name"}
        chosen = [
            f"{noun} {words.quoted(each)}" for key, noun in options.items() for each in results.command.get(key, [])
        ]
        cause = f" The run was limited to {words.listed(chosen, show=str)}." if chosen else ""
        found.append(f"{skipped:,} of {words.count(len(scenarios), 'scenario')} did not run.{cause}")
    if results.features_left_out:
        found.append(f"The run left out {words.listed(results.features_left_out, most=5, show=str)}.")
    if results.suite is None:
        found.append("The run did not record whether it read every feature file.")
    return found if scenarios else ["No scenario ran."]


def _is_cut_short(scenario: ScenarioResult) -> bool:
    return scenario.verdict == "not run" or (
        scenario.verdict != "error" and any(step.verdict == "not run" for step in scenario.steps)
    )
