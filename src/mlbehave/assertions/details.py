"""Single rows as evidence: what was changed in each, what came of it, and where the failing ones cluster."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.assertions.evidence import Evidence, Listing
from mlbehave.checks.judging import Trial
from mlbehave.checks.outcome import Outcome
from mlbehave.data.columns import Mask, Positions
from mlbehave.data.images import THEN, in_words, is_change
from mlbehave.data.slicing import Cuts, cuts_of

LEAST_WORDS, CONTEXT, MOST_PLACES, LONGEST_COMPARED = 3, 30, 4, 2000


def what_changed(before: str, after: str) -> str | None:
    """As in "The food is [good -> godo]". None for short texts, and for two that have little in common."""
    if after.startswith(before + THEN) and all(map(is_change, after.split(THEN)[1:])):
        place, *changes = after.split(THEN)
        return ", ".join([words.plain(place), *map(in_words, changes)])
    old, new = (re.findall(r"\s+|[^\W\u3040-\u9fff]+(?:['’]\w+)?|.", each) for each in (before, after))
    if before == after or len(old) < 2 * LEAST_WORDS - 1:
        return None
    start = next(
        (n for n, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )
    head, old, new = "".join(old[:start]), old[start : start + LONGEST_COMPARED], new[start : start + LONGEST_COMPARED]
    parts = [head]
    for kind, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        gone, come = "".join(old[a:b]), "".join(new[c:d])
        parts += [gone] if kind == "equal" else [*[""] * (len(parts) % 2 == 0), _marked(_short(gone), _short(come))]
    if len(re.sub(r"\s", "", "".join(parts[::2]))) < len(before) / 4:
        return None
    shown = [_short(part, n == 0, n == len(parts) - 1) if n % 2 == 0 else part for n, part in enumerate(parts)]
    return words.printable("".join(shown[: 2 * MOST_PLACES + 1]) + "..." * (len(shown) > 2 * MOST_PLACES + 1))


def _marked(gone: str, come: str) -> str:
    return f"[{gone} -> {come}]" if gone and come else f"[+{come}]" if come else f"[-{gone}]"


def _short(text: str, is_first: bool = False, is_last: bool = False) -> str:
    if len(text) <= 2 * CONTEXT:
        return text
    return f"{'' if is_first else text[:CONTEXT]}...{'' if is_last else text[-CONTEXT:]}"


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


RANGES, CATEGORIES = 20, 1000
FALSE_ALARMS = 0.05
#: A column under the name that evidence gives it, and whether it is a category held in numbers.
Suspect = tuple[pd.Series, bool]


def note_hotspot(evidence: Evidence, suspects: Iterable[Suspect], offending: Mask) -> None:
    """No note if chance could explain the best of them."""
    total, bad = len(offending), int(offending.sum())
    note, best, tried = "", 0.0, 1
    for column, is_category in suspects if 0 < bad < total else ():
        if cuts := cuts_of(column, is_category, RANGES, CATEGORIES):
            inside, rows = (
                cuts.sums(np.bincount(cuts.of_row[each], minlength=cuts.count)) for each in (offending, ...)
            )
            scores = _surprise(inside, rows, bad, total)
            tried += len(scores)
            if scores.max() > best:
                place, best = int(scores.argmax()), scores.max()
                where = condition_of(cuts, place)
                note = f"Most often where {where} ({inside[place]:,} of {words.count(int(rows[place]), 'row')})."
    if best > math.log(tried / FALSE_ALARMS):
        evidence.notes.append(note)


def condition_of(cuts: Cuts, place: int) -> str:
    """Words such as `"age" is below 30`, about a column that the scenario need not have named."""
    return f"{words.quoted(cuts.column)} is {sensitive.marked(str(cuts.condition(place)), cuts.column)}"


def _surprise(bad_inside: Any, inside: Any, bad: int, total: int) -> Any:
    """The log-likelihood ratio of two rates, inside and outside, against one; 0 where inside is no worse."""

    def likelihood(hits: Any, rows: Any) -> Any:
        return sum(part * np.log(np.maximum(part, 1) / np.maximum(rows, 1)) for part in (hits, rows - hits))

    ratio = likelihood(bad_inside, inside) + likelihood(bad - bad_inside, total - inside) - likelihood(bad, total)
    return np.where(bad_inside * total > bad * inside, ratio, 0)
