"""Which scenario or step of an earlier run is which of this one, although it was renamed, moved or edited."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from mlbehave import names
from mlbehave.language.tokens import tokenise
from mlbehave.reports.results import FeatureResult, Results, ScenarioResult, StepResult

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
