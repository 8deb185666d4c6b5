"""What changed since an earlier run: verdicts, and the rules themselves."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.language.catalogue import CATALOGUE
from mlbehave.language.demands import Demands, compared
from mlbehave.release.pairing import Placed, paired, paired_scenarios, shape, whole, wording
from mlbehave.reports.results import Changes, Difference, Results, ScenarioResult, StepResult

KINDS = ("broken", "loosened", "removed", "changed", "fixed", "tightened", "added")
_NOW = {"failed": "fails", "accepted": "fails, and is accepted", "error": "cannot be judged", "passed": "passes"}
_THEN = {"failed": "failed", "accepted": "failed", "error": "could not be judged", "passed": "passed"}


def changes_since(earlier: Results, results: Results, since: str) -> Changes:
    """Steps are weighed by the catalogue, so the sentences must have been loaded."""
    if not earlier.features or earlier.verdict == "running":
        return Changes(since, earlier.started, f"The run in {since} did not get as far as its scenarios.")
    if not results.features:
        return Changes(since, earlier.started, "This run did not get as far as its scenarios.")
    pairs, gone, new = paired_scenarios(earlier, results)
    found = [each for pair in pairs for each in _of_scenario(*pair)]
    found += [
        Difference("removed", feature.name, scenario.name, f"The scenario is gone.{_was(scenario)}")
        for feature, scenario in gone
        if feature.path not in results.features_left_out
    ]
    for feature, scenario in new:
        if feature.path not in earlier.features_left_out and scenario.verdict != "not run":
            kind = "added" if scenario.verdict == "passed" else "broken"
            found.append(Difference(kind, feature.name, scenario.name, f"It is new, and {_NOW[scenario.standing]}."))
    hashes = {(file.role, file.name): file.sha256 for file in earlier.files}
    files = [file for file in results.files if hashes.get((file.role, file.name), file.sha256) != file.sha256]
    return Changes(since, earlier.started, None, sorted(found, key=lambda each: KINDS.index(each.kind)), files)


def _was(scenario: ScenarioResult) -> str:
    return "" if scenario.verdict == "not run" else f" Before, it {_THEN[scenario.standing]}."


def _of_scenario(then: Placed, now: Placed) -> Iterator[Difference]:
    before, after = then[1], now[1]
    edits = [replace(each, feature=now[0].name, scenario=after.name) for each in _edits(before, after)]
    verdicts = before.verdict, after.verdict
    if "not run" not in verdicts and before.standing != after.standing:
        note = f"It {_NOW[after.standing]}.{_was(before)}"
        excuses = [each for each in edits if each.kind in ("loosened", "removed", "changed")]
        if after.verdict == "passed" and excuses:  # Moving the bar is no fix.
            excuses[0].note = f"{excuses[0].note} {note}".strip()
        elif after.verdict == "passed" or before.standing in ("passed", "accepted") or after.verdict == "error":
            yield Difference("fixed" if after.verdict == "passed" else "broken", now[0].name, after.name, note)
    yield from edits


def _edits(before: ScenarioResult, after: ScenarioResult) -> Iterator[Difference]:
    if after.waiver and (before.waiver is None or before.waiver.until < after.waiver.until):
        earlier = f", and was until {before.waiver.until}" if before.waiver else ""
        yield _edit("loosened", note=f"A failure is now accepted until {after.waiver.until}{earlier}.")
    setting = {id(step): key for each in (before, after) for step, key in _settings_of_steps(each)}
    keys = [lambda step: (setting[id(step)], whole(step)), whole, wording, shape, _topic]
    pairs, gone, new = paired(before.steps, after.steps, keys)
    for old, step in pairs:
        if whole(old) != whole(step):
            yield from _of_step(old, step)
        elif step.kind == "then" and _leading(before, old, pairs, 0) != _leading(after, step, pairs, 1):
            yield _edit("changed", old, step, "It now follows other steps.")
    for step in gone:
        yield _edit("removed" if step.kind == "then" else "tightened" if _demands(step) else "changed", before=step)
    for step in new:
        if step.kind == "given" and _demands(step):
            yield _edit("loosened", after=step, note="Fewer rows are checked.")
        else:
            yield _edit("added" if step.kind == "then" else "changed", after=step)


def _settings_of_steps(scenario: ScenarioResult) -> Iterator[tuple[StepResult, Hashable]]:
    """Each step with the last When before it, which tells apart two rules of one wording."""
    when = None
    for step in scenario.steps:
        yield step, when
        when = shape(step) if step.kind == "when" else when


def _leading(
    scenario: ScenarioResult, step: StepResult, pairs: list[tuple[StepResult, StepResult]], side: int
) -> set[int]:
    """Which of the Given and When steps that both runs have stand before this step."""
    above = set(map(id, scenario.steps[: list(map(id, scenario.steps)).index(id(step))]))
    return {n for n, pair in enumerate(pairs) if id(pair[side]) in above and pair[side].kind != "then"}


def _of_step(old: StepResult, step: StepResult) -> Iterator[Difference]:
    if wording(old) == wording(step):
        then, now = ({tuple(row) for row in each.table or ()} for each in (old, step))
        moves = [
            f"{verb} {words.listed((f'({cells})' for cells in sorted(map(', '.join, rows))), most=5, show=str)}"
            for verb, rows in (("lost", then - now), ("gained", now - then))
            if rows
        ]
        kind = "changed" if step.kind != "given" or len(moves) > 1 else "loosened" if then > now else "tightened"
        if moves:
            yield _edit(kind, note=f"The table under “{step.text.rstrip(':')}” {', and '.join(moves)}.")
        return
    before, after = _demands(old), _demands(step)
    is_alike = _sentence(old) is _sentence(step) and old.table == step.table
    direction = compared(before, after) if before and after and is_alike else "changed"
    if direction != "same":
        yield _edit(direction, old, step)


def _edit(kind: str, before: StepResult | None = None, after: StepResult | None = None, note: str = "") -> Difference:
    old, new = (f"{each.kind.title()} {each.text}" if each else None for each in (before, after))
    return Difference(kind, "", "", note, None if old == new else old, new)


def _sentence(step: StepResult) -> object:
    return next((each.sentence for each in CATALOGUE.readings(step.kind, step.text)), None)


def _topic(step: StepResult) -> Hashable:
    demands = _demands(step)
    return (_sentence(step), demands and demands.get("about")) if _sentence(step) else id(step)


def _demands(step: StepResult) -> Demands | None:
    """A Given has them only if it narrows the rows."""
    with suppress(CannotJudge):
        for reading in CATALOGUE.readings(step.kind, step.text)[:1]:
            return reading.demands()
    return None
