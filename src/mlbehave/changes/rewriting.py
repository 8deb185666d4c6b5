"""Changing each text of a column by a function of that text, once or in several ways."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.changes.rows import ChangedRows, Spread, check_size
from mlbehave.data import columns, numbers
from mlbehave.data.columns import Mask, Positions
from mlbehave.errors import CannotJudge

T = TypeVar("T")
MOST_TEXTS = 10_000_000


class Draws:
    """Chance that follows from a text alone, so that it is the same in any file, order or batch."""

    def __init__(self, purpose: str, text: str) -> None:
        self._seed, self._left, self._pool = f"{purpose}\0{text}".encode(errors="replace"), 0, 0

    def below(self, count: int) -> int:
        if self._left < count << 16:
            self._seed = hashlib.blake2b(self._seed).digest()
            self._pool, self._left = int.from_bytes(self._seed), 1 << 512
        self._pool, drawn = divmod(self._pool, count)
        self._left //= count
        return drawn

    def choice(self, among: Sequence[T]) -> T:
        return among[self.below(len(among))]


Rewrite = Callable[[str, Draws], str]


def rewrite(rows: ChangedRows, column: str, function: Rewrite, how: Hashable, ways: int = 1) -> ChangedRows:
    """`how` says what the function does. With several `ways`, a row has a variant for each that gives a new text."""
    earlier = next((each for each in rows.spreads if each.column == column and each.schedule is not None), None)
    now = earlier.points if earlier else rows.current(column)
    if not columns.is_text(now):
        raise CannotJudge(f"{words.quoted(column)} holds {numbers.kind_of(now)}, and this change is for text.")
    check_size(rows.variant_count * ways, len(rows.positions), is_sweep=False)
    turns = ways * (earlier.turns if earlier else 1)
    if turns > 1 and (count := turns * len(rows.positions)) > MOST_TEXTS:
        raise CannotJudge(f"That makes {count:,} variants, and the limit is {MOST_TEXTS:,}. Take a sample.")
    codes, texts = _variants(earlier) if earlier else _coded(now)
    purposes = (f"{rows.source.chance.seed} {how} {way}" for way in range(ways))
    made = [function(text, Draws(purpose, text)) for purpose in purposes for text in texts]
    if made == texts * ways:  # Said here, since another change would hide it.
        raise CannotJudge("This step alters none of the texts, so nothing would be checked. Choose other rows.")
    if turns == 1:
        return rows.edited(column, columns.text_column(codes[0], made, now), how)
    (own,), originals = _coded(rows.before(column))
    places, points = pd.factorize(pd.Index([*made, *originals]))
    places = np.append(places, -1)
    schedule = np.concatenate([places[np.where(codes < 0, -1, codes + way * len(texts))] for way in range(ways)])
    own = places[np.where(own < 0, -1, own + len(made))]
    schedule[(schedule == own) | _repeats(schedule)] = -1
    schedule[0] = np.where(schedule.max(axis=0) < 0, own, schedule[0])  # As after a single way that leaves it alone.
    return rows.varied(column, pd.Series(pd.Categorical(points, points), name=column), own, schedule, how)


def _coded(column: pd.Series) -> tuple[Positions, list[str]]:
    """One turn of codes into the distinct texts."""
    codes, held = pd.factorize(column)
    return codes[None], list(map(str, np.asarray(held, object)))


def _variants(spread: Spread) -> tuple[Positions, list[str]]:
    """A row that has no variant at a turn repeats its first, whatever the other rows are."""
    assert spread.schedule is not None
    exists = spread.schedule >= 0
    filled = np.where(exists, spread.schedule, np.take_along_axis(spread.schedule, exists.argmax(axis=0)[None], 0))
    used, codes = np.unique(np.append(filled, -1), return_inverse=True)
    return codes[:-1].reshape(filled.shape) - 1, [spread.listed[each] for each in used[1:]]


def _repeats(schedule: Positions) -> Mask:
    """Where a row gets a text that an earlier turn gave it."""
    order = np.argsort(schedule, axis=0, kind="stable")
    found = np.zeros(schedule.shape, bool)
    np.put_along_axis(found, order[1:], np.diff(np.take_along_axis(schedule, order, 0), axis=0) == 0, 0)
    return found
