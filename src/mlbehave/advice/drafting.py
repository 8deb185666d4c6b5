"""A feature file drafted from what a model does."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from mlbehave import words
from mlbehave.advice import floors, suspicions, trends
from mlbehave.advice.pockets import pockets
from mlbehave.advice.study import Draft, Study

MOST_INPUTS = 12
SURPRISE = "@surprise"
NOTICE = (
    "This draft describes what the model does today. A person must decide what it should do.",
    "Keep the scenarios that are requirements, move their numbers, and delete the rest.",
)


def drafted(study: Study) -> list[Draft]:
    """Each was tried on all the rows. Those that fail come first."""
    inputs = study.inputs(MOST_INPUTS)
    odd = [*(pockets(study, inputs) if study.has_scores else ()), *suspicions.dependences(study, inputs)]
    guess = floors.against_a_guess(study, "MAE" if study.is_number else "accuracy")
    found = [each for each in _tried(study, odd) if not each.holds]
    found += _tried(study, [*suspicions.leaks(study, inputs), *guess])
    found += floors.weak_slices(study)
    return sorted([*found, *usual(study, found)], key=lambda each: each.holds)


def usual(study: Study, found: Sequence[Draft] = ()) -> Iterator[Draft]:
    """What holds today. A column that looks protected gets no direction, which would read as a wish."""
    inputs = study.inputs(MOST_INPUTS)
    moving = list(trends.directions(study, [each for each in inputs if not each.looks_protected] * study.has_scores))
    spoken_for = {name for each in (*moving, *found) for name in each.about}
    still = trends.indifferences(study, [each for each in inputs if each.name not in spoken_for])
    return (each for each in _tried(study, [*moving, *still, *floors.floors(study)]) if each.holds)


def _tried(study: Study, drafts: Iterable[Draft]) -> Iterator[Draft]:
    return filter(None, map(study.tried, drafts))


def as_feature(
    title: str, description: Sequence[str], background: Sequence[str], scenarios: Iterable[Sequence[str]]
) -> str:
    lines = [f"Feature: {words.printable(title)}", *(f"  {line}" for line in description)]
    lines += ["", "  Background:", *_as_steps(background)] * bool(background)
    return "\n".join([*lines, *(line for each in scenarios for line in ("", *each))]) + "\n"


def as_givens(names: Mapping[str, str | None]) -> list[str]:
    """From each role, such as model, to its name."""
    return [f"Given the {role} {words.quoted(name)}" for role, name in names.items() if name]


def as_scenario(draft: Draft) -> list[str]:
    remark = [f"    {words.printable(draft.remark)}", ""] * bool(draft.remark)
    heading = [f"  {SURPRISE}"] * (not draft.holds) + [f"  Scenario: {words.printable(draft.title)}"]
    return [*heading, *remark, *_as_steps(draft.steps)]


def _as_steps(steps: Sequence[str]) -> Iterator[str]:
    last = ""
    for step in steps:
        kind, _, sentence = step.partition(" ")
        if kind == "|":
            yield f"      {step}"
            continue
        yield f"    {'And' if kind == last else kind} {sentence}"
        last = kind
