"""Answers that a run already has, by the row's position in its table."""

from collections.abc import Collection, Container, Hashable

import numpy as np

from mlbehave.data.columns import Mask, Positions
from mlbehave.models.answers import Answers

#: The second is for the answers under changes, of which a later scenario seldom asks for more than the last few.
MOST_BYTES, MOST_BYTES_HANDED_ON = 384 * 2**20, 64 * 2**20
BYTES_OF_AN_ENTRY = 1000


def empty_like(answers: Answers, count: int) -> Answers:
    """A label's probabilities lie together, so that a rule takes them without a copy."""
    return np.empty((count, *answers.shape[1:]), answers.dtype, order="F")


class _Few:
    """The answers for some rows, side by side."""

    def __init__(self, positions: Positions, answers: Answers) -> None:
        self.positions, self.answers, self.size = positions, answers, positions.nbytes + answers.nbytes

    def lacks(self, positions: Positions) -> Mask:
        return _places(self.positions, positions) < 0

    def get(self, positions: Positions) -> Answers:
        return (
            self.answers
            if len(positions) == len(self.answers)
            else _at(self.answers, _places(self.positions, positions))
        )


class _Many:
    """A place for each row of the table, so that none need be searched for. `known` is None if all are filled."""

    def __init__(self, answers: Answers, known: Mask | None) -> None:
        self.answers, self.known, self.size = answers, known, answers.nbytes + len(answers)

    def lacks(self, positions: Positions) -> Mask:
        return np.zeros(len(positions), bool) if self.known is None else ~self.known.take(positions)

    def get(self, positions: Positions) -> Answers:
        return self.answers if len(positions) == len(self.answers) else _at(self.answers, positions)

    def fill(self, positions: Positions, answers: Answers) -> None:
        assert self.known is not None
        self.answers = self.answers.astype(np.result_type(self.answers, answers), order="F", copy=False)
        put(self.answers, positions, answers)
        self.known[positions] = True


class PredictionCache:
    """Positions are always in ascending order."""

    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self._entries: dict[Hashable, _Few | _Many] = {}
        self._most_bytes, self._bytes = most_bytes, 0

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def lacks(self, key: Hashable, positions: Positions) -> Mask:
        if key not in self._entries or not len(positions):
            return np.ones(len(positions), bool)
        return self._entries[key].lacks(positions)

    def add(self, key: Hashable, positions: Positions, answers: Answers, length: int) -> None:
        """Of rows that it lacks. `length` is the table's."""
        entry = self.forget(key)
        if isinstance(entry, _Few):
            order = np.argsort(both := np.r_[entry.positions, positions], kind="stable")
            positions, answers = both[order], _at(np.concatenate([entry.answers, answers]), order)
        if len(positions) == length:
            entry = _Many(answers, None)
        elif isinstance(entry, _Many) or len(positions) * 4 > length:
            entry = entry if isinstance(entry, _Many) else _Many(empty_like(answers, length), np.zeros(length, bool))
            entry.fill(positions, answers)
        else:
            entry = _Few(positions, answers)
        self._entries[key] = entry
        self._bytes += entry.size + BYTES_OF_AN_ENTRY

    def get(self, key: Hashable, positions: Positions) -> Answers:
        entry = self._entries[key] = self._entries.pop(key)
        answers = entry.get(positions).view()
        answers.flags.writeable = False
        return answers

    def forget(self, key: Hashable) -> _Few | _Many | None:
        if entry := self._entries.pop(key, None):
            self._bytes -= entry.size + BYTES_OF_AN_ENTRY
        return entry

    def hand_on(self, in_any_case: Collection[Hashable]) -> None:
        """Between two scenarios."""
        own = sum(entry.size for key in in_any_case if (entry := self._entries.get(key)))
        self.trim(max(0, self._most_bytes - MOST_BYTES_HANDED_ON - own), in_any_case)

    def trim(self, room: int = 0, sparing: Container[Hashable] = ()) -> None:
        """Forget what has gone unused the longest, until there is so much `room`."""
        while self._bytes + room > self._most_bytes:
            if (key := next((each for each in self._entries if each not in sparing), None)) is None:
                break
            self.forget(key)


def put(whole: Answers, rows: Positions | Mask, answers: Answers) -> None:
    for own, given in zip(np.atleast_2d(whole.T), np.atleast_2d(answers.T), strict=True):
        own[rows] = given


def _at(answers: Answers, places: Positions) -> Answers:
    return answers.T.take(places, axis=-1, mode="wrap").T


def _places(known: Positions, positions: Positions) -> Positions:
    """Where each of `positions` stands in `known`, or -1."""
    span = max(known[-1], positions[-1]) + 1
    if len(positions) * 20 < span:
        places = np.searchsorted(known, positions)
        return np.where(known.take(places, mode="clip") == positions, places, -1)
    lookup = np.full(span, -1, np.int32)  # For many rows, several times as fast as searching.
    lookup[known] = np.arange(len(known), dtype=np.int32)
    return lookup.take(positions)  # type: ignore[return-value]
