"""Branch and bound: halving a box of rows until the bounds on each part rule out a break, or nothing is left open."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.models.structure import Unprovable
from mlbehave.proofs.goals import Bounds, Goal
from mlbehave.proofs.sums import Part, Sums, Work, as_mask, as_set

#: What looking at a box costs for each sum, apart from its leaves.
STEPS_A_BOX = 8000


@dataclass(frozen=True)
class Box:
    """Some rows: a set of states for each column, and for each sum the leaves that those can reach."""

    states: tuple[int, ...]
    alive: dict[Part, Positions]


class Spans(NamedTuple):
    """The least and the most of each tree, or of each column's term, in a box. A tree's leaves begin at `starts`."""

    low: Floats
    high: Floats
    starts: Positions


class Branching:
    """The search for rows whose margins a goal cannot rule out."""

    def __init__(self, sums: Sums, goal: Goal, work: Work) -> None:
        self.sums, self.goal, self.work, self.boxes = sums, goal, work, 0
        self._leaves = {part: sums.leaves(part, work) for part in goal.parts}
        self._tables: dict[tuple[Part, int], tuple[list[int], Positions]] = {}

    def open_boxes(self, among: Sequence[tuple[int, Mask] | None], may_branch: bool) -> Iterator[list[int]]:
        """Yield a state of each column, for each box that is not ruled out and cannot be halved.

        It looks at all rows for a None, and else at those in which one column is in some of its states.
        """
        every = {part: np.arange(len(each.tree)) for part, each in self._leaves.items()}
        whole = Box(tuple(self.sums.sets[: len(self.sums.columns)]), every)
        stack = [self._within(whole, each[0], as_set(each[1])) if each else whole for each in among]
        while stack:
            box = stack.pop()
            self.boxes += 1
            self.work.spend(sum(STEPS_A_BOX + len(each) for each in box.alive.values()))
            spans = {part: self._spans(box, part) for part in self.goal.parts}
            if not (sign := self.goal.danger({part: self._bounds(part, each) for part, each in spans.items()})):
                continue
            if not may_branch:
                raise Unprovable("the bounds on the whole model do not settle it")
            if (halves := self._halves(box, spans, sign)) is None:
                yield [(each & -each).bit_length() - 1 for each in box.states]
            else:
                column, likelier = halves
                stack += [self._within(box, column, each) for each in (box.states[column] ^ likelier, likelier)]

    def _terms(self, box: Box, part: Part, column: int) -> tuple[Positions, Floats]:
        """Return a column's states in the box, and a linear model's term at both ends of each."""
        own, term = self.sums.columns[column], self.sums.terms[part][column]
        states = np.flatnonzero(as_mask(box.states[column], len(own)))
        self.work.spend(STEPS_A_BOX / 8 + len(own))
        return states, np.array([term[states], term[own.reaches[states]]])

    def _spans(self, box: Box, part: Part) -> Spans:
        if self.sums.is_linear:
            terms = [self._terms(box, part, column)[1] for column in range(len(box.states))]
            return Spans(np.array([e.min() for e in terms]), np.array([e.max() for e in terms]), np.empty(0, np.intp))
        trees, values = self._leaves[part].tree[box.alive[part]], self._leaves[part].value[box.alive[part]]
        starts = np.flatnonzero(np.concatenate([[True], trees[1:] != trees[:-1], [True]]))
        return Spans(np.minimum.reduceat(values, starts[:-1]), np.maximum.reduceat(values, starts[:-1]), starts)

    def _bounds(self, part: Part, spans: Spans) -> Bounds:
        sums, low, high = self.sums, spans.low.sum(), spans.high.sum()
        if part != "change":
            least = 0 if sums.is_never_negative else -np.inf
            return Bounds(max(least, sums.structure.bias + low - sums.error), sums.structure.bias + high + sums.error)
        # Rounding cannot turn a sum against the way in which all its terms move.
        least, most = 0 if spans.low.min() >= 0 else -np.inf, 0 if spans.high.max() <= 0 else np.inf
        return Bounds(max(least, low - 2 * sums.error), min(most, high + 2 * sums.error))

    def _halves(self, box: Box, spans: dict[Part, Spans], sign: int) -> tuple[int, int] | None:
        """Return a column and those of its states that lead to the worst of the widest tree or term."""
        for part, (low, high, starts) in spans.items():
            for widest in np.argsort(low - high)[: (high > low).sum()].tolist():
                if self.sums.is_linear:
                    states, terms = self._terms(box, part, widest)
                    worst = states[np.argsort(-sign * terms.sum(axis=0))[: len(states) // 2]]
                    if len(worst):
                        return widest, as_set(np.bincount(worst) > 0)
                    continue
                leaves, own = self._leaves[part], box.alive[part][starts[widest] : starts[widest + 1]]
                sets = leaves.sets[own[(sign * leaves.value[own]).argmax()]].tolist()
                parts = (box.states[column] & self.sums.sets[each] for column, each in enumerate(sets))
                return next((column, each) for column, each in enumerate(parts) if each != box.states[column])
        return None

    def _within(self, box: Box, column: int, states: int) -> Box:
        alive = {}
        for part, own in box.alive.items():
            if (part, column) not in self._tables:
                used, places = np.unique(self._leaves[part].sets[:, column], return_inverse=True)
                self._tables[part, column] = [self.sums.sets[each] for each in used], places
            sets, places = self._tables[part, column]
            present = np.flatnonzero(np.bincount(places := places[own])).tolist()
            self.work.spend(len(present) * (6 + len(self.sums.columns[column]) / 1000))
            meets = np.zeros(len(sets), bool)
            meets[present] = [sets[each] & states != 0 for each in present]
            alive[part] = own[meets[places]]
        return Box((*box.states[:column], states, *box.states[column + 1 :]), alive)
