"""The decision of `mlbehave release`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import Fingerprint
from mlbehave.release.approvals import FOLDER, Approval, by_reviewer, read_approval
from mlbehave.release.decision import accepted, faults, gaps
from mlbehave.release.defines import other_defines
from mlbehave.release.freshness import stale_files
from mlbehave.reports.results import Results, today
from mlbehave.settings import Settings


@dataclass(frozen=True)
class Decision:
    missing: list[str]
    approvals: list[Approval]
    remarks: list[str]


def objections(results: Results) -> list[str]:
    """To the run itself."""
    places = {id(scenario): f"{feature.path}:{scenario.line}" for feature, scenario in results.scenarios()}
    stopped = [f"{words.quoted(each.name)} {what} ({places[id(each)]})." for each, what in faults(results, today())]
    return [*gaps(results), *stopped]


def decide(results: Results, settings: Settings, defines: Mapping[str, str], settings_files: list[Path]) -> Decision:
    missing = objections(results)
    if not results.problems and results.verdict != "running":  # A run that broke off read only some of its files.
        missing += stale_files(results, settings, as_named=True, also=settings_files)
        missing += other_defines(results, defines)
    stored, remarks = _stored_approvals(settings.root)
    current = by_reviewer([each for each in stored if not each.differences(results)])
    if len(current) < settings.required_approvals:
        needed = words.count(settings.required_approvals, "reviewer")
        so_far = f"Only {words.listed((each.reviewer for each in current), show=str)}" if current else "Nobody"
        missing.append(
            f"The settings ask for the approval of {needed}. {so_far} approved this run: see `mlbehave approve`."
        )
        remarks += [
            f"{each.reviewer} approved on {each.time[:10]}, but since then there are changes in "
            f"{words.listed(each.differences(results), most=5, show=str)}."
            for each in by_reviewer(stored)[-5:]
            if len(by_reviewer([*current, each])) > len(current)
        ]
    return Decision(missing, current, remarks)


def _stored_approvals(root: Path) -> tuple[list[Approval], list[str]]:
    """With a remark on each file that counts for nothing."""
    approvals, remarks = [], []
    for path in sorted((root / FOLDER).glob("*.json")):
        try:
            approvals.append(read_approval(path))
        except CannotJudge as error:
            remarks.append(f"Not counted: {error}")
    return approvals, remarks


def _described(file: Fingerprint) -> str:
    if file.sha256:
        return f"{file.path}, SHA-256 {file.sha256[:12]}"
    if file.deployment:
        return f"the service at {file.path}, whose metadata is the same as in the run"
    return f"the service at {file.path}, as it was then. It does not show which model it serves now"


def vouched_for(results: Results) -> list[str]:
    """What a good run stands for, in short."""
    under_test = {scenario.uses.get("model") for _, scenario in results.scenarios()}
    models = [file for file in results.files if file.role == "model" and file.name in under_test]
    return [
        f"{words.count(results.standings['passed'], 'scenario')} passed.",
        *(f"The model {words.quoted(file.name)} is {_described(file)}." for file in models),
        *(f"The run was made with -D {key}, which the project's code read." for key in results.defines),
        *(f"{words.quoted(scenario.name)} fails, and {what}." for scenario, what in accepted(results)),
    ]
