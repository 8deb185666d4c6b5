"""A model's margin, or the change in it, as a sum of terms that can be bounded for any set of the columns' states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.models.structure import Structure, Unprovable
from mlbehave.proofs.states import States

Part = Literal["before", "after", "change"]
MOST_BITS = 400_000_000
#: Between two states, a linear model's own rounding may add this share of its terms' sizes.
ROUNDING_OF_A_LINE = 1e-11


class Work:
    """A budget of elementary steps, so that a verdict does not depend on the machine."""

    def __init__(self, steps: float) -> None:
        self.left = steps

    def spend(self, steps: float) -> None:
        self.left -= steps
        if self.left < 0:
            raise Unprovable("the model has too many combinations to go through. Filters would narrow them")


@dataclass(frozen=True)
class Leaves:
    """Each way in which a row can pass through each tree, sorted by tree, with what that adds to the sum."""

    tree: Positions
    value: Floats
    #: For each way and column, the index among `Sums.sets` of the states that can take it.
    sets: Positions


class Sums:
    """A model on the states of its columns. A set of one column's states is an integer with a bit for each."""

    def __init__(self, structure: Structure, columns: Sequence[States], is_narrow: bool) -> None:
        """`is_narrow` says that some input has fewer digits than a float64."""
        self.structure, self.columns, self.forest = structure, columns, structure.forest
        self.is_linear = structure.coefficients is not None
        self.unit = float(np.finfo(np.float32 if is_narrow and self.is_linear else structure.dtype).eps)
        self.sets = [(1 << len(each)) - 1 for each in columns]
        self._known = {(place, each): place for place, each in enumerate(self.sets)}
        nodes, self._test = self.forest.tests
        self._column = np.zeros(len(nodes), np.intp)
        #: For each column, its tests, and whether each sends each state to the lower child, before and after.
        self._sides: list[tuple[Positions, Mask, Mask]] = []
        self._lower = [0] * (2 * len(nodes))
        for place, column in enumerate(columns):
            tests = np.flatnonzero(np.isin(self.forest.feature[nodes], column.own))
            if len(tests) * len(column) > MOST_BITS // 8:
                raise Unprovable("the model has too many splits")
            own = np.searchsorted(column.own, self.forest.feature[nodes[tests]])
            sides = [
                self.forest.goes_lower(nodes[tests], each.features.T[own]) for each in (column.before, column.after)
            ]
            self._sides.append((tests, sides[0], sides[1]))
            self._column[tests] = place
            for side, table in enumerate(sides):
                for test, bits in zip(tests.tolist(), np.packbits(table, axis=1, bitorder="little"), strict=True):
                    self._lower[2 * test + side] = int.from_bytes(bits.tobytes(), "little")
        if sum(len(each[0]) for each in self._sides) != len(nodes):
            raise Unprovable("the model reads a feature that comes from no column")

    @cached_property
    def terms(self) -> dict[Part, list[Floats]]:
        """For each column of a linear model, what it adds in each state."""
        weights = self.structure.coefficients
        if weights is None:
            return {"before": [], "after": [], "change": []}
        before: list[Floats] = [each.before.features @ weights[each.own] for each in self.columns]
        after: list[Floats] = [each.after.features @ weights[each.own] for each in self.columns]
        if not all(np.isfinite(each).all() for each in (*before, *after)):
            raise Unprovable("the model has no answer for a missing value")
        return {"before": before, "after": after, "change": [new - old for old, new in zip(before, after, strict=True)]}

    @cached_property
    def error(self) -> float:
        """The most by which rounding can move a margin."""
        forest, weights = self.forest, self.structure.coefficients
        sizes = np.maximum(-forest.least[forest.roots], forest.most[forest.roots]).sum() + abs(self.structure.bias)
        if weights is None:
            return float((len(forest.roots) / 2 + 8) * self.unit * sizes)
        for each in self.columns:
            sizes += (np.abs(np.r_[each.before.features, each.after.features]) @ np.abs(weights[each.own])).max()
        return float(((len(weights) + 8) * self.unit + ROUNDING_OF_A_LINE) * sizes)

    @property
    def is_never_negative(self) -> bool:
        return not self.is_linear and min(self.structure.bias, self.forest.least[self.forest.roots].min()) >= 0

    def margins(self, states: Sequence[Positions], part: Part) -> Floats:
        """Return the margins of some rows, which are given as each column's states."""
        forest, count = self.forest, len(states[0])
        is_lower = np.zeros((len(self._column) + 1, count), bool)
        for (tests, before, after), own in zip(self._sides, states, strict=True):
            is_lower[tests] = (before if part == "before" else after)[:, own]
        nodes, rows = np.repeat(forest.roots[:, None], count, axis=1), np.arange(count)
        every, is_leaf = np.arange(len(forest.feature)), forest.feature < 0
        children = np.where(is_leaf, every, [forest.upper, forest.lower]).T.ravel()
        for _ in forest.levels:
            nodes = children[2 * nodes + is_lower[self._test[nodes], rows]]
        terms = sum(each[own] for each, own in zip(self.terms[part], states, strict=False))
        return np.asarray(self.structure.bias + forest.value[nodes].sum(axis=0) + terms)

    @cached_property
    def _is_moved(self) -> Mask:
        """Whether the change can alter the way from each node down."""
        forest, differs = self.forest, np.zeros(len(self._column), bool)
        for tests, before, after in self._sides:
            differs[tests] = (before != after).any(axis=1)
        found = np.zeros(len(forest.feature), bool)
        for nodes in reversed(forest.levels):
            found[nodes] = differs[self._test[nodes]] | found[forest.lower[nodes]] | found[forest.upper[nodes]]
        return found

    def never_moves(self, sign: int, work: Work) -> bool:
        """Tell whether no tree, and no column's term, ever rises (1) or falls (-1). Rounding keeps that for the sum."""
        terms = self.terms["change"]
        return all((sign * each <= 0).all() for each in terms) and not len(self.leaves("change", work, sign).tree)

    def leaves(self, part: Part, work: Work, only_sign: int = 0) -> Leaves:
        """Walk down all the trees at once. For the change, a row before and the row after it take turns.

        With `only_sign`, it looks only for ways that move in that direction, and stops at the first.
        """
        forest, is_pair = self.forest, part == "change"
        tree, nodes = np.arange(len(forest.roots)), np.tile(forest.roots, (1 + is_pair, 1))
        sets = np.tile(np.arange(len(self.columns), dtype=np.int32), (len(tree), 1))
        found, turn = [], 0
        while len(tree):
            work.spend(len(tree) * (10 + len(self.columns) / 4))
            first, last = nodes[0], nodes[-1]
            is_leaf = forest.feature[nodes] < 0
            is_done = is_leaf.all(axis=0) | (is_pair & (first == last) & ~self._is_moved[first])
            matters = np.ones(len(tree), bool)
            if only_sign:
                low, high = (first, last) if only_sign > 0 else (last, first)
                matters = (forest.most[high] > forest.least[low]) & ~(is_done & (first == last))
            ended, going = np.flatnonzero(is_done & matters), np.flatnonzero(~is_done & matters)
            found.append((tree[ended], forest.value[last[ended]] - is_pair * forest.value[first[ended]], sets[ended]))
            if only_sign and len(ended):
                break
            mover = np.where(is_leaf[turn, going], 1 - turn, turn)
            at = nodes[mover, going]
            columns = self._column[tests := self._test[at]]
            narrowed = self._narrowed(sets[going, columns], 2 * tests + (mover if is_pair else part == "after"), work)
            ways, is_upper = np.nonzero(narrowed >= 0)
            parents, every = going[ways], np.arange(len(ways))
            tree, nodes, sets = tree[parents], nodes[:, parents], sets[parents]
            nodes[mover[ways], every] = np.where(is_upper, forest.upper[at[ways]], forest.lower[at[ways]])
            sets[every, columns[ways]] = narrowed[ways, is_upper]
            turn = (turn + 1) % len(nodes)
        trees, values, all_sets = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(trees, kind="stable")
        return Leaves(trees[order], values[order], np.asfortranarray(all_sets[order]))

    def _narrowed(self, sets: Any, tests: Positions, work: Work) -> Any:
        """Return the indexes of the parts of each set that a test sends lower and upper, or -1 for an empty one."""
        keys, inverse = np.unique(sets.astype(np.intp) * len(self._lower) + tests, return_inverse=True)
        own_sets, own_tests = np.divmod(keys, max(1, len(self._lower)))
        columns, found = self._column[own_tests // 2], []
        work.spend(100 * len(keys) + np.array([len(each) for each in self.columns])[columns].sum() / 16)
        for place, test, column in zip(own_sets.tolist(), own_tests.tolist(), columns.tolist(), strict=True):
            lower = self.sets[place] & self._lower[test]
            for each in lower, self.sets[place] ^ lower:
                found.append(self._known.setdefault((column, each), len(self.sets)) if each else -1)
                if found[-1] == len(self.sets):
                    self.sets.append(each)
        return np.array(found, np.int32).reshape(-1, 2)[inverse]


def as_set(states: Mask) -> int:
    return int.from_bytes(np.packbits(states, bitorder="little").tobytes(), "little")


def as_mask(states: int, count: int) -> Mask:
    stored = np.frombuffer(states.to_bytes(count // 8 + 1, "little"), np.uint8)
    return np.unpackbits(stored, count=count, bitorder="little").view(bool)
