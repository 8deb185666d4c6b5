"""Answers that a run already has, by the row's position in its table."""

from collections.abc import Hashable

import numpy as np

from mlbehave.data.columns import Mask, Positions
from mlbehave.models.answers import Answers

MOST_BYTES = 512 * 2**20
BYTES_OF_AN_ENTRY = 1000


class Memory:
    """Positions are always in ascending order."""

    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self._entries: dict[Hashable, tuple[Positions, Answers]] = {}
        self._most_bytes, self._bytes = most_bytes, 0

    def lacks(self, key: Hashable, positions: Positions) -> Mask:
        if key not in self._entries or not len(positions):
            return np.ones(len(positions), bool)
        return _places(self._entries[key][0], positions) < 0

    def add(self, key: Hashable, positions: Positions, answers: Answers) -> None:
        if key in self._entries:
            known, earlier = self._pop(key)
            order = np.argsort(np.r_[known, positions], kind="stable")
            positions, answers = np.r_[known, positions][order], np.concatenate([earlier, answers])[order]
        self._entries[key] = positions, answers
        self._bytes += _size(positions, answers)
        answers.flags.writeable = False

    def get(self, key: Hashable, positions: Positions) -> Answers:
        known, answers = self._entries[key] = self._entries.pop(key)
        if len(positions) == len(known):
            return answers
        return answers.take(_places(known, positions), axis=0)

    def forget(self, key: Hashable) -> None:
        if key in self._entries:
            self._pop(key)

    def trim(self) -> None:
        """Forget what has gone unused the longest."""
        while self._bytes > self._most_bytes and len(self._entries) > 1:
            self._pop(next(iter(self._entries)))

    def _pop(self, key: Hashable) -> tuple[Positions, Answers]:
        positions, answers = self._entries.pop(key)
        self._bytes -= _size(positions, answers)
        return positions, answers


def _size(positions: Positions, answers: Answers) -> int:
    return positions.nbytes + answers.nbytes + BYTES_OF_AN_ENTRY


def _places(known: Positions, positions: Positions) -> Positions:
    """Where each of `positions` stands in `known`, or -1."""
    span = max(known[-1], positions[-1]) + 1
    if span == len(known):
        return positions
    if len(positions) * 20 < span:
        places = np.searchsorted(known, positions)
        return np.where(known.take(places, mode="clip") == positions, places, -1)
    lookup = np.full(span, -1, np.int32)  # For many rows, several times as fast as searching.
    lookup[known] = np.arange(len(known), dtype=np.int32)
    return lookup[positions].astype(np.intp)
