"""What changed since an earlier run: verdicts, files, and rules that were loosened or tightened."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import Fingerprint
from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.grammar.strictness import Demands, compared, is_of_every_row
from mlbehave.grammar.tokens import tokenise
from mlbehave.reporting.results import Changes, Difference, FeatureResult, Results, ScenarioResult, StepResult

T = TypeVar("T")
Placed = tuple[FeatureResult, ScenarioResult]


def paired(
    before: Sequence[T], after: Sequence[T], keys: Iterable[Callable[[T], Hashable]]
) -> tuple[list[tuple[T, T]], list[T], list[T]]:
    """The pairs, what is gone and what is new. Each key pairs off those that the keys before it left over."""
    pairs, gone, new = [], list(before), list(after)
    for key in keys:
        waiting = defaultdict(list)
        for each in reversed(new):
            waiting[key(each)].append(each)
        found = [(each, waiting[key(each)].pop()) for each in gone if waiting[key(each)]]
        taken = {id(each) for pair in found for each in pair}
        pairs += found
        gone, new = ([each for each in side if id(each) not in taken] for side in (gone, new))
    return pairs, gone, new


def wording(step: StepResult) -> Hashable:
    """Equal for two ways of typing one step."""
    tokens = [(each.kind, each.value) for each in tokenise(step.text)]
    return step.kind, *tokens


def whole(step: StepResult) -> Hashable:
    return wording(step), *map(tuple, step.table or ())


def shape(step: StepResult) -> Hashable:
    """Equal for steps that differ only in their numbers."""
    tokens = tokenise(step.text)
    return step.kind, *(names.fold(each.value) for each in tokens if each.kind != "number" and each.value != "%")


def title(scenario: ScenarioResult) -> str:
    """Without the place in its Examples, which moves when a row is added."""
    return re.sub(r" -- @\d+\.\d+.*", "", scenario.name)


def paired_scenarios(before: Results, after: Results) -> tuple[list[tuple[Placed, Placed]], list[Placed], list[Placed]]:
    def steps(key: Callable[[StepResult], Hashable]) -> Callable[[Placed], Hashable]:
        return lambda each: tuple(map(key, each[1].steps))

    def named(key: Callable[[Placed], Hashable]) -> Callable[[Placed], Hashable]:
        return lambda each: (title(each[1]), key(each))

    def own_steps(each: Placed) -> Hashable:
        return each[0].path, *(whole(step) for step in each[1].steps if not step.in_background)

    keys = [
        named(steps(whole)),
        named(own_steps),
        named(steps(shape)),
        named(lambda each: each[0].path),
        named(lambda each: each[0].name),
        steps(whole),
        steps(shape),
    ]
    return paired(list(before.scenarios()), list(after.scenarios()), keys)


def edits(before: ScenarioResult, after: ScenarioResult) -> Iterator[Difference]:
    if after.waiver and (before.waiver is None or before.waiver.until < after.waiver.until):
        earlier = f", and was until {before.waiver.until}" if before.waiver else ""
        yield _edit("loosened", note=f"A failure is now accepted until {after.waiver.until}{earlier}.")
    whens = dict([*_last_whens(before), *_last_whens(after)])
    keys = [lambda step: (whens[id(step)], whole(step)), whole, wording, shape, _topic]
    pairs, gone, new = paired(before.steps, after.steps, keys)
    places = {id(step): n for n, pair in enumerate(pairs) for step in pair}
    # More rows can water down a metric or a share. They are harder only for a rule about every row.
    thens = (_demands(step) for step in after.steps if step.kind == "then")
    more_rows = "tightened" if all(each and is_of_every_row(each) for each in thens) else "changed"
    for old, step in pairs:
        if whole(old) != whole(step):
            yield from _of_step(old, step, more_rows)
        elif step.kind == "then" and _steps_above(old, before, places) != _steps_above(step, after, places):
            yield _edit("changed", old, step, "The steps above it are in another order.")
    for step in gone:
        yield _edit("removed" if step.kind == "then" else more_rows if _demands(step) else "changed", before=step)
    for step in new:
        if step.kind == "given" and _demands(step):
            yield _edit("loosened", after=step, note="Fewer rows are checked.")
        else:
            yield _edit("added" if step.kind == "then" else "changed", after=step)


def _last_whens(scenario: ScenarioResult) -> Iterator[tuple[int, Hashable]]:
    """By each step's id, the When before it, which tells apart two rules of one wording."""
    when = None
    for step in scenario.steps:
        yield id(step), when
        when = shape(step) if step.kind == "when" else when


def _steps_above(step: StepResult, scenario: ScenarioResult, places: dict[int, int]) -> list[int]:
    """The Givens and Whens that both runs have, each by the place of its pair."""
    above = scenario.steps[: list(map(id, scenario.steps)).index(id(step))]
    return [places[id(each)] for each in above if each.kind != "then" and id(each) in places]


def _of_step(old: StepResult, step: StepResult, more_rows: str) -> Iterator[Difference]:
    if wording(old) == wording(step):
        yield from _of_table(old, step, more_rows)
        return
    before, after = _demands(old), _demands(step)
    is_alike = _sentence(old) is _sentence(step) and old.table == step.table
    direction = compared(before, after) if before and after and is_alike else "changed"
    if direction != "same":
        yield _edit(more_rows if direction == "tightened" and step.kind == "given" else direction, old, step)


def _of_table(old: StepResult, step: StepResult, more_rows: str) -> Iterator[Difference]:
    then, now = (Counter(f"({', '.join(row)})" for row in each.table or ()) for each in (old, step))
    moves = [
        f"{verb} {words.listed(lines.elements(), most=5, show=str)}"
        for verb, lines in (("lost", then - now), ("gained", now - then))
        if lines
    ]
    if moves:
        kind = "changed" if step.kind != "given" or len(moves) > 1 else "loosened" if then > now else more_rows
        yield _edit(kind, note=f"The table under “{step.text.rstrip(':')}” {', and '.join(moves)}.")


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
