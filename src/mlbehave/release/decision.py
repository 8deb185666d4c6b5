"""What stands between a run and a release, as far as its results tell."""

from datetime import date

from mlbehave import words
from mlbehave.reports.results import Results, ScenarioResult


def faults(results: Results, day: date) -> list[tuple[ScenarioResult, str]]:
    """The scenarios that stop a release on that day, each with what became of it."""
    found = []
    for _, scenario in results.scenarios():
        waiver = scenario.waiver
        if scenario.verdict == "error":
            found.append((scenario, f"could not be judged{', which no waiver covers' * bool(waiver)}"))
        elif scenario.verdict == "failed" and waiver is None:
            found.append((scenario, "failed"))
        elif scenario.verdict == "failed" and waiver and (waiver.has_ended or day > waiver.until):
            found.append((scenario, f"failed, and was accepted only until {waiver.until}"))
    return found


def gaps(results: Results) -> list[str]:
    """Why the run is no whole one."""
    if results.verdict == "running":
        return ["The run has not finished, or was killed."]
    if results.problems:
        return list(results.problems)
    found = []
    scenarios = [scenario for _, scenario in results.scenarios()]
    if skipped := sum(map(_is_cut_short, scenarios)):
        options = {"tags": "--tags", "names": "--name"}
        chosen = [f"{option} {each}" for key, option in options.items() for each in results.command.get(key, [])]
        cause = f" The run had {words.listed(chosen, show=str)}." if chosen else ""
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
