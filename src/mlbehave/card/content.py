"""What a model card says, in any format, after the values that it may not show are withheld."""

import copy
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import PurePosixPath, PureWindowsPath
from typing import Literal

from mlbehave import words
from mlbehave.assertions.evidence import Evidence
from mlbehave.card.coverage import coverages
from mlbehave.fingerprints import Fingerprint
from mlbehave.release.changes import MAY_BE_EASIER
from mlbehave.release.decision import blocking_scenarios, incomplete_reasons, waived_scenarios
from mlbehave.reporting.console import count_text
from mlbehave.reporting.results import FeatureResult, ModelFacts, Results, ScenarioResult, StepResult
from mlbehave.sensitive import WITHHELD

#: The marks that `errors.describe_error` puts around another library's words.
_FOREIGN_MESSAGE = re.compile("‹.*›")
#: What tells two columns of one name apart.
_COPY_NUMBER = re.compile(r" \(\d+\)$")
#: For a mutation that was stored with no redacted title.
_GROUP_IN_TITLE = re.compile(r"(rows where .*? is ).*")
_NOT_RECORDED = "The message is in results.json, since it may quote the data."
MARKS = {"passed": "Passed", "failed": "Failed", "error": "Error", "accepted": "Accepted", "not run": "Not run"}
_STARTS_PARAGRAPH = re.compile(r"[-*•|]|\d+[.)] |[A-Z][\w ]{0,24}:( |$)")
_ROLES = ["Model", "Production model", "Recipe", "Transformation", "Data", "Training data", "Golden set"]
_SUPPORTING_FILES = {
    "recorded": "recorded values",
    "golden set": "a golden set",
    "settings": "the settings",
    "data": "the data",
    "steps": "the project's own steps",
}
_CHANGES = {
    "broken": "Newly broken",
    "loosened": "Loosened",
    "removed": "Removed",
    "changed": "Changed, and may be looser",
    "fixed": "Newly fixed",
    "tightened": "Tightened",
    "added": "Added",
}


class Card:
    """Everything that the templates print, as of the day of the run. `results` are the redacted ones."""

    def __init__(self, results: Results) -> None:
        self.results = results = redacted(results)
        self.blocking = [Reason(*each) for each in blocking_scenarios(results)]
        self.waived = [Reason(*each) for each in waived_scenarios(results)]
        self.incomplete = incomplete_reasons(results)
        self.tone, self.headline, self.summary = self._verdict()
        self.grounds = _grounds(results)
        self.counts = {key: count_text(count, key) for key in MARKS if (count := results.standings[key])}
        self.coverages = coverages(results)
        models = [each.model for each in self.coverages if each.model]
        self.title = words.listed(models or [each.name for each in results.features[:1]], most=5, show=str)
        self.identities = _identities(results, models)
        differences = results.changes.differences if results.changes else []
        by_title = {title: [each for each in differences if each.kind == kind] for kind, title in _CHANGES.items()}
        self.changes = {title: found for title, found in by_title.items() if found}

    def _verdict(self) -> tuple[str, str, str]:
        """The tone (`passed`, `accepted`, `failed` or `not run`), the headline, and the sentence under it."""
        standings, waived = self.results.standings, len(self.waived)
        if self.blocking:
            parts = [count_text(standings[kind], kind) for kind in ("failed", "error") if standings[kind]]
            ran = standings.total() - standings["not run"]
            return "failed", "Not ready to ship", f"Of {words.count(ran, 'scenario')}, {' and '.join(parts)}."
        if self.results.problems:
            return "failed", "Not ready to ship", "The run itself went wrong."
        if self.incomplete:
            return "not run", "Not ready to ship", "Nothing stopped this run, but it did not check everything."
        tone, but, said = "passed", "", "Every scenario ran and passed."
        if waived:
            tone, but = "accepted", f", with {words.count(waived, 'known failure')}"
            said = f"Every scenario ran. {waived:,} failed, which is accepted for now."
        if needed := self.results.required_approvals:
            said += f" To ship, it needs the approval of {words.count(needed, 'reviewer')}."
        return tone, f"Ready {'for approval' if needed else 'to ship'}{but}", said

    @property
    def warnings(self) -> list[str]:
        """A warning if rules or supporting files changed, since a run may pass because the bar was lowered."""
        if (changes := self.results.changes) is None:
            return []
        count = sum(each.kind in MAY_BE_EASIER for each in changes.differences)
        rules = f"{words.count(count, 'rule')} {'was' if count == 1 else 'were'} loosened, removed or changed"
        roles = [name for role, name in _SUPPORTING_FILES.items() if any(file.role == role for file in changes.files)]
        said = [rules] * bool(count) + [f"{words.listed(roles, show=str)} changed"] * bool(roles)
        return [f"Since the earlier run, {', and '.join(said)}."] * bool(said)

    @property
    def since(self) -> list[str]:
        """The sentences that open the section "What changed"."""
        if (changes := self.results.changes) is None:
            return []
        if changes.problem:
            return [f"Nothing was compared. {changes.problem.replace(changes.since, without_folders(changes.since))}"]
        files = list(dict.fromkeys(without_folders(file.path) for file in changes.files))
        return [
            f"This run is compared with that of {words.moment(changes.started or '')}.",
            *[f"These files differ: {words.listed(files, show=str)}."] * bool(files),
            *["No verdict and no rule has changed."] * (not changes.differences),
        ]

    @property
    def footer(self) -> str:
        return (
            f"Checked by mlbehave {self.results.mlbehave}. "
            "Rows are given by their number. Values are shown only of the columns that a scenario names or the "
            f"settings add, and of the true answer; others read {WITHHELD}."
        )


@dataclass(frozen=True)
class Reason:
    """A scenario that did not pass, as the top of the card lists it. `what` says how it ended."""

    scenario: ScenarioResult
    what: str

    @property
    def lines(self) -> list[str]:
        """The first step that did not pass, led by its Whens, and then what was found there."""
        whens: list[str] = []
        for earlier, step in zip([None, *self.scenario.steps], self.scenario.steps, strict=False):
            if earlier and earlier.kind == "then" and step.kind != "then":
                whens = []
            if step.kind == "when" and step.verdict == "passed":
                whens.append(step.text)
            if step.verdict != self.scenario.verdict:
                continue
            said = step.message or next((each.summary for each in step.evidence if not each.holds), "")
            sentence = f"When {' and '.join(whens)}, {step.kind}" if whens else step.kind.title()
            return [f"{sentence} {step.text}".rstrip(".:") + ".", *said.splitlines()[:1]]
        return ["A hook of the project's own failed."]


def mark_of(evidence: Evidence) -> str:
    """The word for a rule's verdict, which tells a proof and a search from a pass on the rows at hand."""
    if evidence.holds and evidence.rests_on:
        return "Proved" if evidence.rests_on == "proof" else "Passed a search"
    return MARKS["passed" if evidence.holds else "failed"]


def _grounds(results: Results) -> str:
    """Say how many of the rules that hold rest on a proof, a search or the rows at hand. Empty if all rest on rows."""
    steps = (step for _, scenario in results.scenarios() for step in scenario.steps)
    counts = Counter(each.rests_on for step in steps for each in step.evidence if each.holds)
    grounds: dict[Literal["proof", "search"] | None, str] = {
        "proof": "proved for every possible row",
        "search": "searched among made-up rows with no counterexample found",
        None: "checked on the rows at hand",
    }
    parts = [
        f"{counts[key]:,} {'was' if counts[key] == 1 else 'were'} {said}"
        for key, said in grounds.items()
        if counts[key]
    ]
    return f"Of the rules that hold, {words.listed(parts, show=str)}." if counts.keys() - {None} else ""


def _identities(results: Results, under_test: list[str]) -> list[tuple[str, Fingerprint, list[str]]]:
    """The models, data sets and other named files that the run checked, as (role, file, lines about it)."""
    uses = {pair for _, scenario in results.scenarios() for pair in scenario.uses.items()}
    found = []
    for file in results.files:
        role, about = file.role.capitalize(), []
        if file.role == "model":
            role = "Model" if file.name in under_test else "Production model"
            about = _about_model(results, file.name)
        elif file.role == "data":
            if ("training data", file.name) in uses and ("data", file.name) not in uses:
                role = "Training data"
            if facts := results.data.get(file.name):
                about = [f"{words.count(facts.rows, 'row')}, {words.count(len(facts.columns), 'column')}"]
        found.append((role, file, about))
    return [each for role in _ROLES for each in found if each[0] == role]


def _about_model(results: Results, name: str) -> list[str]:
    if (facts := results.models.get(name)) is None:
        return []
    targets = facts.targets or filter(None, [facts.target])
    said = [
        f"{facts.kind} {facts.function or ''}".strip(),
        _what_it_gives(facts),
        facts.prediction and facts.outputs[1:] and f"The prediction is {words.quoted(facts.prediction)}",
        (columns := words.listed(targets, most=6)) and f"The true answer is in {columns}",
        facts.threshold and f"Decides at a probability of {words.exact(facts.threshold)}",
        facts.prepare and f"Inputs prepared by {facts.prepare}",
    ]
    return [str(each) for each in said if each]


def _what_it_gives(facts: ModelFacts) -> str | None:
    if facts.outputs:
        return f"Gives the output{'s' * bool(facts.outputs[1:])} {words.listed(facts.outputs, most=6)}"
    if facts.task == "multi-label classification":
        return f"Gives each row any number of {words.listed(facts.labels, most=6) or 'labels'}"
    if facts.labels:
        return f"Predicts {words.listed(facts.labels, 'or', most=6)}"
    return {"regression": "Predicts a number", "ranking": "Ranks rows by a score"}.get(str(facts.task))


def scenario_groups(feature: FeatureResult) -> list[tuple[list[str], list[StepResult], list[ScenarioResult]]]:
    """Group consecutive scenarios that share a `Rule:` and a Background, as (rule, background, scenarios)."""

    def shared(scenario: ScenarioResult) -> list[StepResult]:
        return [step for step in scenario.steps if step.in_background and step.kind != "then"]

    groups = groupby(feature.scenarios, lambda each: (each.rule, [(step.line, step.text) for step in shared(each)]))
    return [(rule, shared(own[0]), own) for (rule, _), group in groups if (own := list(group))]


def own_steps(scenario: ScenarioResult) -> list[StepResult]:
    """The steps to show for a scenario: its own, and those of the Background that have something to report."""
    return [s for s in scenario.steps if not s.in_background or s.kind == "then" or s.verdict in ("failed", "error")]


def paragraphs(lines: list[str]) -> list[str]:
    """Join a description's lines into paragraphs. A list's item, or a label such as "Limits:", starts a new one."""
    found: list[str] = []
    for earlier, line in zip(["", *lines], lines, strict=False):
        if line and earlier and not _STARTS_PARAGRAPH.match(line):
            found[-1] += f" {line}"
        elif line:
            found.append(line)
    return found


def without_folders(path: str) -> str:
    """Shorten the path of a file outside the project to its name, since its folders are private."""
    return f".../{PurePosixPath(path).name}" if path.startswith("/") or PureWindowsPath(path).drive else path


def redacted(results: Results) -> Results:
    """A copy of the results, in which each text is replaced by the form that the run recorded for the card."""
    results = copy.deepcopy(results)
    unsafe = _unsafe_column_names(results)
    as_quoted = [words.quoted(name) for name in unsafe]

    def public(text: str, redactions: Mapping[str, str] = {}) -> str:
        text = redactions.get(text, text)
        text = _FOREIGN_MESSAGE.sub(WITHHELD, text.partition("Traceback (most recent")[0].strip())
        for name in as_quoted:
            text = text.replace(name, WITHHELD)
        return WITHHELD if text in unsafe else text

    results.problems = list(map(public, results.problems))
    for facts in results.models.values():
        facts.inputs = [name for name in facts.inputs if name not in unsafe]
    for fault in (fault for each in results.strength.values() for fault in each.faults):
        fault.title = public(fault.redacted_title or _GROUP_IN_TITLE.sub(rf"\1{WITHHELD}", fault.title))
    for _, scenario in results.scenarios():
        shown = {None, *(scenario.shown_columns or ())}
        for step in scenario.steps:
            if step.message:
                as_stored = _NOT_RECORDED if step.verdict == "error" else step.message
                step.message = public(step.redacted_message or as_stored)
            for evidence in step.evidence:
                evidence.listings = [each for each in evidence.listings if each.column in shown]
                evidence.pictures = [each for each in evidence.pictures if each.column in shown]
                evidence.covers = {kind: [c for c in own if c not in unsafe] for kind, own in evidence.covers.items()}
                evidence.reword(partial(public, redactions=evidence.redactions))
    return results


def _unsafe_column_names(results: Results) -> set[str]:
    """Column names that may really be a row of data: the file may lack a header, and nothing asked for one."""
    asked = {name for _, scenario in results.scenarios() for name in scenario.shown_columns or ()}
    asked |= {name for each in results.models.values() if not each.gets_every_column for name in each.inputs}
    unsure = (each.columns for each in results.data.values() if each.may_lack_header)
    found = {name for columns in unsure if asked.isdisjoint(columns) for name in columns}
    return found | {_COPY_NUMBER.sub("", name) for name in found}
