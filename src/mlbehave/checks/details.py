"""Single rows as evidence: what was changed in each, and what came of it."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.checks.differences import what_changed
from mlbehave.checks.evidence import Evidence, Listing
from mlbehave.checks.judging import Trial
from mlbehave.checks.outcome import Outcome
from mlbehave.data.columns import Positions

WORST_SHOWN = 3


@dataclass(frozen=True)
class Detail:
    """A column of evidence, and its earlier values if it changed."""

    title: str
    values: pd.Series
    before: pd.Series | None = None
    least_digits: int = 4
    #: Where the values come from, if they are neither the model's answers nor from a column that the scenario names.
    source: str | None = None

    def in_words(self, place: int) -> str:
        value = self.values.iloc[place]
        if self.before is None:
            return self._shown(value, max(6, self.least_digits))
        before = self.before.iloc[place]
        if isinstance(before, str) and isinstance(value, str) and (found := what_changed(before, value)):
            return sensitive.marked(found, self.source or self.title)
        both_numbers = all(isinstance(each, float | np.number) for each in (before, value))
        digits = words.digits_to_tell_apart(before, value, self.least_digits) if both_numbers else 4
        return f"{self._shown(before, digits)} -> {self._shown(value, digits)}"

    def _shown(self, value: object, digits: int) -> str:
        text = words.plain(value, digits)
        is_public = isinstance(value, Real) and self.source is None
        return text if is_public else sensitive.marked(text, self.source or self.title)


#: For some rows, given with the variant that each started from and ended at: the row numbers, then other columns.
Describe = Callable[[Positions, Positions, Positions], list[Detail]]


def details_of(rows: Positions, trial: Trial, outcome: Outcome, describe: Describe) -> list[Detail]:
    value = trial.show(outcome.value[rows])
    reference = None if outcome.reference is None else trial.show(outcome.reference[rows])
    own = [Detail(trial.title, value, reference if trial.is_movement else None)]
    if reference is not None and not trial.is_movement:
        own.append(Detail(trial.other_title.removeprefix("the "), reference))
    return [*describe(rows, outcome.start[rows], outcome.variant[rows]), *own]


def as_example(details: list[Detail]) -> str:
    number, *rest = details
    return f"row {number.in_words(0)}: {', '.join(f'{each.title} {each.in_words(0)}' for each in rest)}"


def as_listing(details: list[Detail], noun: str = "rows") -> Listing:
    count = len(details[0].values)
    lines = [[each.in_words(place) for each in details] for place in range(min(count, WORST_SHOWN))]
    return Listing("worst rows", [each.title for each in details], lines, count - len(lines), noun)


def add_failing_rows(evidence: Evidence, details: list[Detail], noun: str = "rows") -> None:
    """The worst few to be shown, and all of them for a file."""
    evidence.listings.append(as_listing(details, noun))
    evidence.failing_rows = as_frame(details)


def as_frame(details: list[Detail]) -> pd.DataFrame:
    parts = []
    for each in details:
        sides = {"": each.values} if each.before is None else {" before": each.before, " after": each.values}
        title = sensitive.unmarked(each.title)
        parts += [values.reset_index(drop=True).rename(f"{title}{side}") for side, values in sides.items()]
    return pd.concat(parts, axis=1)
