"""What a model card says, in any format, after the values that it may not show are withheld."""

import copy
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import PurePosixPath, PureWindowsPath

from mlbehave import words
from mlbehave.assertions.evidence import Evidence
from mlbehave.card.coverage import Coverage, coverages
from mlbehave.fingerprints import Fingerprint
from mlbehave.release.changes import MAY_BE_EASIER
from mlbehave.release.decision import accepted, faults, gaps
from mlbehave.reporting.results import Difference, FeatureResult, Results, ScenarioResult, StepResult
from mlbehave.sensitive import WITHHELD

#: The marks that `errors.in_a_line` puts around another library's words.
_FOREIGN = re.compile("‹.*›")
#: What tells two columns of one name apart.
_COPY_NUMBER = re.compile(r" \(\d+\)$")
_NOT_RECORDED = "The message is in results.json, since it may quote the data."


def redacted(results: Results) -> Results:
    """A copy of the results, in which each text is replaced by the form that the run recorded for the card."""
    results = copy.deepcopy(results)
    doubtful = _doubtful_columns(results)
    as_quoted = [words.quoted(name) for name in doubtful]

    def public(text: str) -> str:
        text = _FOREIGN.sub(WITHHELD, text.partition("Traceback (most recent")[0].strip())
        for name in as_quoted:
            text = text.replace(name, WITHHELD)
        return WITHHELD if text in doubtful else text

    results.problems = list(map(public, results.problems))
    for facts in results.models.values():
        facts.inputs = [name for name in facts.inputs if name not in doubtful]
    for fault in (fault for each in results.strength.values() for fault in each.faults):
        fault.title = public(fault.redacted_title or _without_a_group(fault.title))
    for _, scenario in results.scenarios():
        for step in scenario.steps:
            if step.message:
                as_stored = _NOT_RECORDED if step.verdict == "error" else step.message
                step.message = public(step.redacted_message or as_stored)
            for evidence in step.evidence:
                _redact(evidence, scenario.shown_columns or (), public)
                evidence.covers = {
                    kind: [name for name in columns if name not in doubtful]
                    for kind, columns in evidence.covers.items()
                }
    return results


def _doubtful_columns(results: Results) -> set[str]:
    """Column names that may be a row of data: nothing in their file tells, and no step or model asked for one."""
    asked = {name for _, scenario in results.scenarios() for name in scenario.shown_columns or ()}
    asked |= {name for each in results.models.values() if not each.gets_every_column for name in each.inputs}
    unsure = (each.columns for each in results.data.values() if each.may_lack_header)
    found = {name for columns in unsure if asked.isdisjoint(columns) for name in columns}
    return found | {_COPY_NUMBER.sub("", name) for name in found}


def _redact(evidence: Evidence, shown: Collection[str], public: Callable[[str], str]) -> None:
    evidence.listings = [each for each in evidence.listings if each.column is None or each.column in shown]
    evidence.pictures = [each for each in evidence.pictures if each.column is None or each.column in shown]
    evidence.reword(lambda text: public(evidence.redactions.get(text, text)))


def _without_a_group(title: str) -> str:
    """For a planted fault that was stored with no redacted title."""
    return re.sub(r"(rows where .*? is ).*", rf"\1{WITHHELD}", title)


MARKS = {"passed": "Passed", "failed": "Failed", "error": "Error", "accepted": "Accepted", "not run": "Not run"}
_STARTS_ANEW = re.compile(r"[-*•|]|\d+[.)] |[A-Z][\w ]{0,24}:( |$)")
_COUNTED = {"error": "could not be judged", "accepted": "failed and accepted"}
_ROLES = ["Model", "Production model", "Recipe", "Transformation", "Data", "Training data", "Golden set"]
_BESIDE_THE_RULES = {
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


@dataclass(frozen=True)
class Reason:
    scenario: ScenarioResult
    what: str

    @property
    def lines(self) -> list[str]:
        """The first step that stopped it, after its Whens, and what was found there."""
        change: list[str] = []
        for earlier, step in pairwise([None, *self.scenario.steps]):
            assert step is not None
            change = [] if earlier and earlier.kind == "then" != step.kind else change
            change += [step.text] * (step.kind == "when" and step.verdict == "passed")
            if step.verdict != self.scenario.verdict:
                continue
            said = step.message or next((each.summary for each in step.evidence if not each.holds), "")
            sentence = f"When {' and '.join(change)}, {step.kind}" if change else step.kind.title()
            return [f"{sentence} {step.text}".rstrip(".:") + ".", *said.splitlines()[:1]]
        return ["A hook of the project's own failed."]


@dataclass(frozen=True)
class Identity:
    name: str
    role: str
    about: list[str]
    file: Fingerprint


@dataclass(frozen=True)
class Card:
    results: Results
    title: str
    #: `passed`, `accepted`, `failed` or `not run`.
    tone: str
    headline: str
    standfirst: str
    counts: dict[str, str]
    gaps: list[str]
    faults: list[Reason]
    accepted: list[Reason]
    changes: dict[str, list[Difference]]
    identities: list[Identity]
    coverages: list[Coverage]

    @property
    def warnings(self) -> list[str]:
        """A run may be green because the bar was lowered."""
        if (changes := self.results.changes) is None:
            return []
        count = sum(each.kind in MAY_BE_EASIER for each in changes.differences)
        rules = f"{words.count(count, 'rule')} {'was' if count == 1 else 'were'} loosened, removed or changed"
        roles = [name for role, name in _BESIDE_THE_RULES.items() if any(file.role == role for file in changes.files)]
        said = [rules] * bool(count) + [f"{words.listed(roles, show=str)} changed"] * bool(roles)
        return [f"Since the earlier run, {', and '.join(said)}."] * bool(said)

    @property
    def since(self) -> list[str]:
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


def card_of(results: Results) -> Card:
    """It speaks as of the day of the run."""
    results = redacted(results)
    stopped, waived = ([Reason(*each) for each in found] for found in (faults(results), accepted(results)))
    missing, covered, standings = gaps(results), coverages(results), results.standings
    models = [each.model for each in covered if each.model]
    differences = results.changes.differences if results.changes else []
    return Card(
        results,
        words.listed(models, most=5, show=str) or words.listed([each.name for each in results.features[:1]], show=str),
        *_verdict(results, bool(stopped), bool(missing), len(waived)),
        {key: f"{standings[key]:,} {_COUNTED.get(key, key)}" for key in MARKS if standings[key]},
        missing,
        stopped,
        waived,
        {title: own for kind, title in _CHANGES.items() if (own := [d for d in differences if d.kind == kind])},
        _identities(results, models),
        covered,
    )


def _verdict(results: Results, is_broken: bool, is_partial: bool, waived: int) -> tuple[str, str, str]:
    standings = results.standings
    if is_broken:
        failed, unjudged = standings["failed"], standings["error"]
        parts = [f"{failed:,} failed"] * bool(failed) + [f"{unjudged:,} could not be judged"] * bool(unjudged)
        ran = standings.total() - standings["not run"]
        return "failed", "Not ready to ship", f"Of {words.count(ran, 'scenario')}, {' and '.join(parts)}."
    if results.problems:
        return "failed", "Not ready to ship", "The run itself went wrong."
    if is_partial:
        return "not run", "Not ready to ship", "Nothing stopped this run, but it did not check everything."
    said = "Every scenario ran and passed."
    if waived:
        said = f"Every scenario ran. {waived:,} failed, which is accepted for now."
    tone, but = ("accepted", f", with {words.count(waived, 'known failure')}") if waived else ("passed", "")
    if needed := results.required_approvals:
        return (
            tone,
            f"Ready for approval{but}",
            f"{said} To ship, it needs the approval of {words.count(needed, 'reviewer')}.",
        )
    return tone, f"Ready to ship{but}", said


def _identities(results: Results, under_test: list[str]) -> list[Identity]:
    uses = {pair for _, scenario in results.scenarios() for pair in scenario.uses.items()}
    found = []
    for file in results.files:
        if file.role == "model":
            role = "Model" if file.name in under_test else "Production model"
            found.append(Identity(file.name, role, _about_model(results, file.name), file))
        elif file.role in ("recipe", "transformation", "golden set"):
            found.append(Identity(file.name, file.role.capitalize(), [], file))
        elif file.role == "data":
            is_training = ("training data", file.name) in uses and ("data", file.name) not in uses
            facts = results.data.get(file.name)
            about = [f"{words.count(facts.rows, 'row')}, {words.count(len(facts.columns), 'column')}"] if facts else []
            found.append(Identity(file.name, "Training data" if is_training else "Data", about, file))
    return sorted(found, key=lambda each: _ROLES.index(each.role))


def _about_model(results: Results, name: str) -> list[str]:
    if (facts := results.models.get(name)) is None:
        return []
    answer = words.listed(facts.labels, "or", most=6) or "a number" * (facts.task == "regression")
    said = [
        f"{facts.kind} {facts.function or ''}".strip(),
        answer and f"Predicts {answer}",
        facts.target and f"The true answer is in {words.quoted(facts.target)}",
        facts.threshold and f"Decides at a probability of {words.exact(facts.threshold)}",
        facts.prepare and f"Inputs prepared by {facts.prepare}",
    ]
    return [str(each) for each in said if each]


def runs_of(feature: FeatureResult) -> list[tuple[list[str], list[StepResult], list[ScenarioResult]]]:
    """The scenarios that share a `Rule:` and a Background, each with those two."""

    def shared(scenario: ScenarioResult) -> list[StepResult]:
        return [step for step in scenario.steps if step.in_background and step.kind != "then"]

    runs = groupby(feature.scenarios, lambda each: (each.rule, [(step.line, step.text) for step in shared(each)]))
    return [(rule, shared(own[0]), own) for (rule, _), group in runs if (own := list(group))]


def own_steps(scenario: ScenarioResult) -> list[StepResult]:
    """A step of the Background is shown again only where it has something to say."""
    return [s for s in scenario.steps if not s.in_background or s.kind == "then" or s.verdict in ("failed", "error")]


def paragraphs(lines: list[str]) -> list[str]:
    """A line is kept apart if it starts a list's item, or with a label such as "Limits:"."""
    found: list[str] = []
    for earlier, line in zip(["", *lines], lines, strict=False):
        if line and earlier and not _STARTS_ANEW.match(line):
            found[-1] += f" {line}"
        elif line:
            found.append(line)
    return found


def without_folders(path: str) -> str:
    """Of a file outside the project, whose folders are nobody's business."""
    return f".../{PurePosixPath(path).name}" if path.startswith("/") or PureWindowsPath(path).drive else path
