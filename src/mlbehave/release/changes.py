"""What changed since an earlier run: verdicts, files, and rules that were loosened or tightened."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import Fingerprint
from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.grammar.strictness import Demands, compared, is_of_every_row
from mlbehave.grammar.terms import Names
from mlbehave.grammar.tokens import tokenise
from mlbehave.reporting.results import Changes, Difference, FeatureResult, Results, ScenarioResult, StepResult

T = TypeVar("T")
FeatureScenario = tuple[FeatureResult, ScenarioResult]
KINDS = ("broken", "loosened", "removed", "changed", "fixed", "tightened", "added")
#: After these, a green run may say less than it did.
MAY_BE_EASIER = ("loosened", "removed", "changed")
_NOW = {"failed": "fails", "accepted": "fails, and is accepted", "error": "cannot be judged", "passed": "passes"}
_BEFORE = {"failed": "failed", "accepted": "failed", "error": "could not be judged", "passed": "passed"}


def changes_since(earlier: Results, results: Results, since: str) -> Changes:
    """Compare a run with an earlier one. Edited steps are parsed, so the sentences must have been loaded."""
    if not earlier.features or earlier.verdict == "running":
        return Changes(since, earlier.started, f"The run in {since} did not get as far as its scenarios.")
    if not results.features:
        return Changes(since, earlier.started, "This run did not get as far as its scenarios.")
    pairs, gone, new = _paired(list(earlier.scenarios()), list(results.scenarios()), _scenario_keys)
    files = _files_that_differ(earlier, results)
    # What stands behind a service's address cannot be seen.
    has_service = any(not file.sha256 for file in results.files)
    is_new_model = has_service or any(file.role in ("model", "recipe", "prepare", "other") for file in files)
    found = [each for pair in pairs for each in _scenario_differences(*pair, is_new_model)]
    for feature, scenario in gone:
        if feature.path not in results.features_left_out:
            found.append(Difference("removed", feature.name, scenario.name, f"The scenario is gone.{_was(scenario)}"))
    for feature, scenario in new:
        if feature.path not in earlier.features_left_out and scenario.verdict != "not run":
            kind = "added" if scenario.verdict == "passed" else "broken"
            found.append(Difference(kind, feature.name, scenario.name, f"It is new, and {_NOW[scenario.standing]}."))
    return Changes(since, earlier.started, None, sorted(found, key=lambda each: KINDS.index(each.kind)), files)


def _files_that_differ(earlier: Results, results: Results) -> list[Fingerprint]:
    """The files whose hashes differ, and, if both runs were whole, those that only one of them read."""
    then, now = ({(file.role, file.name): file for file in each.files} for each in (earlier, results))
    are_whole = not any(each.features_left_out or each.standings["not run"] for each in (earlier, results))
    compared_names = then.keys() | now.keys() if are_whole else then.keys() & now.keys()
    same = {file.key for file in then.values()} & {file.key for file in now.values()}
    return [file for name, file in (then | now).items() if name in compared_names and file.key not in same]


def _scenario_differences(then: FeatureScenario, now: FeatureScenario, is_new_model: bool) -> list[Difference]:
    before, after = then[1], now[1]
    found = list(_scenario_edits(before, after))
    if "not run" not in (before.verdict, after.verdict) and before.standing != after.standing:
        note = f"It {_NOW[after.standing]}.{_was(before)}"
        if after.verdict != "passed":
            if before.standing in ("passed", "accepted") or after.verdict == "error":
                found.insert(0, _difference("broken", note=note))
        # Lowering the bar is no fix, and neither is asking the same model something else.
        elif easing := next((each for each in found if each.kind in MAY_BE_EASIER), None):
            easing.note = f"{easing.note} {note}".strip()
        elif before.verdict == "failed" and "model" in after.uses and not is_new_model:
            found.append(_difference("changed", note=f"{note} The model's file is the same."))
        else:
            found.append(_difference("fixed", note=note))
    return [replace(each, feature=now[0].name, scenario=after.name) for each in found]


def _was(scenario: ScenarioResult) -> str:
    return "" if scenario.verdict == "not run" else f" Before, it {_BEFORE[scenario.standing]}."


def _scenario_edits(before: ScenarioResult, after: ScenarioResult) -> Iterator[Difference]:
    """Yield how a scenario was edited, and whether each edit makes it easier or harder to pass."""
    if after.waiver and (before.waiver is None or before.waiver.until < after.waiver.until):
        earlier = f", and was until {before.waiver.until}" if before.waiver else ""
        yield _difference("loosened", note=f"A failure is now accepted until {after.waiver.until}{earlier}.")
    whens = dict([*_last_whens(before), *_last_whens(after)])
    pairs, gone, new = _paired(before.steps, after.steps, lambda step: _step_keys(step, whens[id(step)]))
    places = {id(step): n for n, pair in enumerate(pairs) for step in pair}
    # More rows can water down a metric or a share. They are harder only for a rule about every row.
    thens = (_demands(step) for step in after.steps if step.kind == "then")
    more_rows = "tightened" if all(each and is_of_every_row(each) for each in thens) else "changed"
    for old, step in pairs:
        if _exact_key(old) != _exact_key(step):
            yield from _step_edits(old, step, more_rows)
        elif step.kind == "then" and _steps_above(old, before, places) != _steps_above(step, after, places):
            yield _difference("changed", old, step, "The steps above it are in another order.")
    for step in gone:
        yield _difference("removed" if step.kind == "then" else more_rows if _demands(step) else "changed", before=step)
    for step in new:
        if step.kind == "given" and _demands(step):
            yield _difference("loosened", after=step, note="Fewer rows are checked.")
        else:
            yield _difference("added" if step.kind == "then" else "changed", after=step)


def _step_edits(old: StepResult, step: StepResult, more_rows: str) -> Iterator[Difference]:
    if _wording_key(old) == _wording_key(step):
        yield from _table_edits(old, step, more_rows)
        return
    before, after = _demands(old), _demands(step)
    is_alike = _sentence(old) is _sentence(step) and old.table == step.table
    direction = compared(before, after) if before and after and is_alike else "changed"
    if direction != "same":
        yield _difference(more_rows if direction == "tightened" and step.kind == "given" else direction, old, step)


def _table_edits(old: StepResult, step: StepResult, more_rows: str) -> Iterator[Difference]:
    then, now = (Counter(f"({', '.join(row)})" for row in each.table or ()) for each in (old, step))
    moved = {"lost": then - now, "gained": now - then}
    moves = [f"{verb} {words.listed(lines.elements(), most=5, show=str)}" for verb, lines in moved.items() if lines]
    if moves:
        kind = "changed" if step.kind != "given" or len(moves) > 1 else "loosened" if then > now else more_rows
        yield _difference(kind, note=f"The table under “{step.text.rstrip(':')}” {', and '.join(moves)}.")


def _difference(
    kind: str, before: StepResult | None = None, after: StepResult | None = None, note: str = ""
) -> Difference:
    is_reworded = before and after and before.text == after.text  # Only what its words mean has changed.
    old, new = (
        f"{each.kind.title()} {_text(each) if is_reworded else each.text}" if each else None for each in (before, after)
    )
    return Difference(kind, "", "", note, None if old == new else old, new)


def _last_whens(scenario: ScenarioResult) -> Iterator[tuple[int, Hashable]]:
    """Yield each step's id with the When before it, which tells apart two rules of one wording."""
    when = None
    for step in scenario.steps:
        yield id(step), when
        when = _shape_key(step) if step.kind == "when" else when


def _steps_above(step: StepResult, scenario: ScenarioResult, places: dict[int, int]) -> list[int]:
    """The Givens and Whens above a step that both runs have, each as the index of its pair."""
    above = scenario.steps[: list(map(id, scenario.steps)).index(id(step))]
    return [places[id(each)] for each in above if each.kind != "then" and id(each) in places]


def _scenario_keys(found: FeatureScenario) -> list[Hashable]:
    """The keys that match a scenario with one of another run, even if it was renamed, moved or edited. Best first."""
    feature, scenario = found
    title = re.sub(r" -- @\d+\.\d+.*", "", scenario.name)  # Its place in the Examples moves when a row is added.
    exact, shape = tuple(map(_exact_key, scenario.steps)), tuple(map(_shape_key, scenario.steps))
    own_steps = feature.path, *(_exact_key(step) for step in scenario.steps if not step.in_background)
    return [*((title, each) for each in (exact, own_steps, shape, feature.path, feature.name)), exact, shape]


def _paired(
    before: Sequence[T], after: Sequence[T], keys_of: Callable[[T], list[Hashable]]
) -> tuple[list[tuple[T, T]], list[T], list[T]]:
    """Return the pairs, what is gone and what is new. Each key matches what the keys before it left over."""
    keys = {id(each): keys_of(each) for each in (*before, *after)}
    pairs, gone, new = [], list(before), list(after)
    for rank in range(max(map(len, keys.values()), default=0)):
        waiting = defaultdict(list)
        for each in reversed(new):
            waiting[keys[id(each)][rank]].append(each)
        found = [(each, alike.pop()) for each in gone if (alike := waiting[keys[id(each)][rank]])]
        taken = {id(each) for pair in found for each in pair}
        pairs += found
        gone, new = ([each for each in side if id(each) not in taken] for side in (gone, new))
    return pairs, gone, new


def _step_keys(step: StepResult, when: Hashable) -> list[Hashable]:
    """The keys that match a step with one of another run, from the same words under the same When to the same topic."""
    exact, demands = _exact_key(step), _demands(step)
    topic = (_sentence(step), demands and demands.get("about")) if _sentence(step) else id(step)
    return [(when, exact), exact, _wording_key(step), _shape_key(step), topic]


def _text(step: StepResult) -> str:
    """The step in the standard wording, so that an edit to the glossary counts as one to the steps that use it."""
    return step.read_as or step.text


def _wording_key(step: StepResult) -> Hashable:
    """A key that is equal for two ways of typing one step."""
    return step.kind, *((each.kind, each.value) for each in tokenise(_text(step)))


def _exact_key(step: StepResult) -> Hashable:
    return _wording_key(step), *map(tuple, step.table or ())


def _shape_key(step: StepResult) -> Hashable:
    """A key that is equal for steps that differ only in their numbers."""
    tokens = tokenise(_text(step))
    return step.kind, *(names.normalize(each.value) for each in tokens if each.kind != "number" and each.value != "%")


def _sentence(step: StepResult) -> object:
    return next((each.sentence for each in CATALOGUE.readings(step.kind, _text(step))), None)


def _demands(step: StepResult) -> Demands | None:
    """What a step demands, for comparing strictness. A Given demands something only if it filters the rows."""
    with suppress(CannotJudge):
        if CATALOGUE.readings(step.kind, _text(step)):
            return CATALOGUE.meaning(step.kind, _text(step), None, Names()).demands()
    return None
