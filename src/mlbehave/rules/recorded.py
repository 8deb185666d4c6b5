"""Comparing a metric with its recorded value."""

from typing import Any

import numpy as np

from mlbehave import sensitive, words
from mlbehave.checks.measurement import Measurement
from mlbehave.checks.tables import agree, kept
from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Amount
from mlbehave.project.records import file_of, read_records
from mlbehave.project.setup import Setup


def recorded_or_taken(setup: Setup, subject: str, now: Any) -> Any:
    """What is on record. While recording, that is `now`."""
    ledger, project = setup.ledger, setup.project
    key = ledger.key(
        f"{subject}{setup.trainings[0].title and f', {setup.trainings[0].title}'}" if setup.trainings else subject
    )
    if ledger.taken is not None:
        ledger.taken[key] = now
        return now
    path = project.settings.root / file_of(ledger.feature)
    if path.exists():
        project.fingerprint("recorded", project.shown(path), path)
    found = project.once(path, lambda: read_records(project.settings.root, ledger.feature)).scenarios.get(
        ledger.scenario, {}
    )
    if key not in found:
        raise ledger.lacks(f"the {key}")
    return found[key]


def recorded_values(setup: Setup, found: Measurement, amount: Amount | None) -> Floats:
    """For each group. One that differs only by rounding counts as the same."""
    grouping, title = found.grouping, found.metric.title
    values = list(map(kept, found.values.tolist()))
    now: Any = dict(zip(map(grouping.key, found.groups), values, strict=True)) if grouping else values[0]
    then = recorded_or_taken(setup, f"{title} by group" if grouping else title, now)
    if grouping and isinstance(then, dict):
        if new := [name for name in now if name not in then]:
            raise setup.ledger.lacks(f"the {title} where {sensitive.marked(new[0], sensitive.OUTPUT)}")
        if gone := [name for name in then if name not in now]:
            raise CannotJudge(
                f"The {title} is on record where {sensitive.marked(gone[0], sensitive.OUTPUT)}, "
                "which is no group now. Record it again."
            )
        then = [then[name] for name in now]
    numbers = then if grouping and isinstance(then, list) else [then]
    if not all(type(each) in (int, float) for each in numbers):
        raise CannotJudge(f"The recorded value of the {title} is {words.quoted(str(then))}, which is no number.")
    return np.where(agree(found.values, np.array(numbers, float), amount), found.values, numbers)
