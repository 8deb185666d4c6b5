"""Where the rows that broke a rule cluster, as a condition that can be pasted into a step."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.checks.evidence import Evidence
from mlbehave.data.columns import Mask
from mlbehave.data.cuts import Cuts, cuts_of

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
