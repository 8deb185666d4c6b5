"""Changing each text of a column by a function of that text, once or in several ways."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.changes.rows import ChangedRows, check_size
from mlbehave.data import columns, numbers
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
    now = rows.current(column)
    if not columns.is_text(now):
        raise CannotJudge(f"{words.quoted(column)} holds {numbers.kind_of(now)}, and this change is for text.")
    check_size(rows.variant_count * ways, len(rows.positions), is_sweep=False)
    codes, held = pd.factorize(now)
    if ways > 1 and len(held) * ways > MOST_TEXTS:
        raise CannotJudge(f"That makes {len(held) * ways:,} texts, and the limit is {MOST_TEXTS:,}. Take a sample.")
    texts = list(map(str, np.asarray(held, object)))
    purposes = (f"{rows.source.chance.seed} {how} {way}" for way in range(ways))
    made = [[function(text, Draws(purpose, text)) for text in texts] for purpose in purposes]
    if ways == 1:
        return rows.edited(column, columns.text_column(codes, made[0], now), how)
    points = pd.Series(
        pd.Categorical.from_codes(*pd.factorize(pd.Index([text for way in made for text in way]))), name=column
    )
    places = points.cat.codes.to_numpy().reshape(ways, -1)
    is_new = np.array([(places[:way] != places[way]).all(axis=0) for way in range(ways)])
    is_new &= np.array(made, object) != np.array(texts, object)
    schedule = np.where(is_new, np.arange(places.size).reshape(ways, -1), -1)
    return rows.varied(column, points, np.c_[schedule, np.full(ways, -1)][:, codes], how)
