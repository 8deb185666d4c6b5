"""How a scenario was edited, and whether that makes it easier to pass."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.language.catalogue import CATALOGUE
from mlbehave.language.demands import Demands, compared, is_of_every_row
from mlbehave.release.pairing import paired, shape, whole, wording
from mlbehave.reports.results import Difference, ScenarioResult, StepResult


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
