"""Answers that a run already has, by the row's position in its table."""

from collections.abc import Container, Hashable

import numpy as np

from mlbehave.data.columns import Mask, Positions
from mlbehave.models.answers import Answers

MOST_BYTES = 384 * 2**20
BYTES_OF_AN_ENTRY = 1000


def empty_like(answers: Answers, count: int) -> Answers:
    """A label's probabilities lie together, so that a rule takes them without a copy."""
    return np.empty((count, *answers.shape[1:]), answers.dtype, order="F")


class Memory:
    """Positions are always in ascending order. An entry has None for them if it holds the whole table's answers."""

    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self._entries: dict[Hashable, tuple[Positions | None, Answers]] = {}
        self._most_bytes, self._bytes = most_bytes, 0

    def is_whole(self, key: Hashable) -> bool:
        return self._entries[key][0] is None

    def lacks(self, key: Hashable, positions: Positions) -> Mask:
        if key not in self._entries or not len(positions):
            return np.ones(len(positions), bool)
        known = self._entries[key][0]
        return np.zeros(len(positions), bool) if known is None else _places(known, positions) < 0

    def add(self, key: Hashable, positions: Positions, answers: Answers, length: int) -> None:
        """`length` is the table's."""
        if key in self._entries:
            known, earlier = self._pop(key)
            assert known is not None
            is_new = np.zeros(len(known) + len(positions), bool)
            is_new[np.searchsorted(known, positions) + np.arange(len(positions))] = True
            positions, answers = _merged(known, positions, is_new), _merged(earlier, answers, is_new)
        entry = self._entries[key] = None if len(positions) == length else positions, answers
        self._bytes += _size(*entry)
        answers.flags.writeable = False

    def get(self, key: Hashable, positions: Positions) -> Answers:
        known, answers = self._entries[key] = self._entries.pop(key)
        if len(positions) == len(answers):
            return answers
        return answers.T.take(positions if known is None else _places(known, positions), axis=-1).T

    def forget(self, key: Hashable) -> None:
        if key in self._entries:
            self._pop(key)

    def trim(self, room: int = 0, sparing: Container[Hashable] = ()) -> None:
        """Forget what has gone unused the longest, until there is so much `room`."""
        for key in list(self._entries) if self._bytes + room > self._most_bytes else ():
            if self._bytes + room > self._most_bytes and key not in sparing:
                self._pop(key)

    def _pop(self, key: Hashable) -> tuple[Positions | None, Answers]:
        entry = self._entries.pop(key)
        self._bytes -= _size(*entry)
        return entry


def _size(positions: Positions | None, answers: Answers) -> int:
    return (0 if positions is None else positions.nbytes) + answers.nbytes + BYTES_OF_AN_ENTRY


def _merged(old: Answers, new: Answers, is_new: Mask) -> Answers:
    merged = np.empty((len(is_new), *new.shape[1:]), np.result_type(old, new), order="F")
    for own, earlier, later in zip(*(np.atleast_2d(each.T) for each in (merged, old, new)), strict=True):
        own[~is_new], own[is_new] = earlier, later
    return merged


def _places(known: Positions, positions: Positions) -> Positions:
    """Where each of `positions` stands in `known`, or -1."""
    span = max(known[-1], positions[-1]) + 1
    if len(positions) * 20 < span:
        places = np.searchsorted(known, positions)
        return np.where(known.take(places, mode="clip") == positions, places, -1)
    lookup = np.full(span, -1, np.int32)  # For many rows, several times as fast as searching.
    lookup[known] = np.arange(len(known), dtype=np.int32)
    return lookup.take(positions)  # type: ignore[return-value]
