"""Generated scenarios against the NumPy oracle. Set COMBINATIONS to the number that each world should get."""

import os
from random import Random

import numpy as np
import pytest
from generator import Generated, worded
from oracle import WORLDS

from mlbehave.errors import CannotJudge
from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.grammar.hints import understand
from mlbehave.project.naming import ScenarioNames

COUNT = int(os.environ.get("COMBINATIONS", 30))


def wrong_verdict(judged, expected):
    if judged.verdict != expected.verdict:
        yield f"verdict: expected {expected}, but got {judged.verdict}: {judged.text}"
    elif expected.broken and judged.broken != expected.broken:
        yield f"count: expected {expected}, but got {judged.broken}: {judged.text}"
    elif expected.values:
        measured = judged.evidence.measured
        if not np.isclose(expected.values, measured.get("value", measured.get("mean")), atol=1e-7).any():
            yield f"value: expected {expected}, but got {measured}"


def wrong_trees(step, names, random):
    """Other words must give the same tree, and so must the tree's own standard wording."""
    kind, text = step.split(" ", 1)

    def tree_of(text):
        try:
            return understand(CATALOGUE, kind.lower(), text, names=names).tree
        except CannotJudge as error:
            return error

    if isinstance(tree := tree_of(worded(text)), CannotJudge):
        yield f"refused: {tree}"
        return
    if (found := tree_of(other := worded(text, random.choice))) != tree:
        yield f"other words: {other}\n  gave {found}\n  not  {tree}"
    # A term of the glossary can make a mix that is read back in brackets, which no step can hold.
    has_wording = not isinstance(tree, dict) and not ("headroom" in text and "(" in str(tree))
    if has_wording and (found := tree_of(str(tree))) != tree:
        yield f"round trip: {tree}\n  gave {found}"


def faults(project, generated):
    judged = project.judge(" / ".join(map(worded, generated.steps)))
    yield from wrong_verdict(judged, generated.expected)
    for step in generated.steps[1:]:
        yield from wrong_trees(step, ScenarioNames(judged.scenario.setup), Random(step))


@pytest.mark.parametrize("name", WORLDS)
def test_generated_scenarios(project, name):
    WORLDS[name].install(project)
    found, verdicts = [], []
    for seed in range(COUNT):
        generated = Generated(WORLDS[name], f"{name} {seed}")
        verdicts.append(generated.expected.verdict)
        steps = " / ".join(map(worded, generated.steps))
        found += [f"Seed {seed}: {steps}\n{each}" for each in faults(project, generated)]
    assert not found, "\n\n".join(found)
    assert min(verdicts.count("passed"), verdicts.count("failed")) > COUNT / 5
