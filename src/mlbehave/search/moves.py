"""The moves by which the search makes new rows, at random or from the worst so far."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.search.choices import Choices, shuffled
from mlbehave.search.relations import Bounds, Relation, relations_in
from mlbehave.search.space import MadeUpRows, Space
from mlbehave.search.trials import Question, Trial

MOST_EDITS, RELATIONS_A_ROUND = 2, 8
#: About so many of the best rows are equally likely to be bred from.
SOFTNESS = 15
#: How many real rows are compared to find a near one. In a wide table they are fewer.
NEIGHBOURS, CELLS_OF_NEIGHBOURS = 24, 240


@dataclass(frozen=True)
class Moves:
    """Makes rows that differ from a real one in at most two columns or, if it `is_unlimited`, in any."""

    space: Space
    choices: Choices
    #: What a realistic row must keep.
    relations: list[Relation]
    is_unlimited: bool
    random: np.random.Generator

    @classmethod
    def of(cls, question: Question, data: Trial | None, is_unlimited: bool) -> "Moves":
        setup, space = question.source.setup, question.space
        real = space.real(shuffled(setup, np.arange(space.table.length)))
        choices = Choices.of(question, data, real, is_unlimited)
        relations = [] if is_unlimited else relations_in(space, space.measured(real))
        return cls(space, choices, relations, is_unlimited, np.random.default_rng(setup.project.settings.seed))

    @cached_property
    def _counts(self) -> Positions:
        return np.array([len(each) for each in self.choices.values])

    @cached_property
    def _editable(self) -> Positions:
        return np.flatnonzero(self._counts)

    def bred(self, best: MadeUpRows, count: int) -> tuple[Positions, MadeUpRows]:
        """Return about so many rows that are like the `best`, which come worst first, and the parent of each."""

        def crossed(rows: MadeUpRows) -> MadeUpRows:
            return self.crossed(rows, best.take(self._parents(len(best), len(rows))))

        shares: list[tuple[Callable[[MadeUpRows], MadeUpRows], float]] = [(self.edited, 0.2), (self.nudged, 0.2)]
        if self.is_unlimited:
            shares += [(partial(self.edited, count=2), 0.15), (lambda rows: self.nudged(self.nudged(rows)), 0.1)]
            shares += [(crossed, 0.35)]
        else:
            shares += [(self.redrawn, 0.1), (crossed, 0.1), (self.transplanted, 0.1), (self.moved_nearby, 0.3)]
            shares += [(self.in_step, 0.15)] * bool(self.relations)
        parents = [self._parents(len(best), int(count * share) + 1) for _, share in shares]
        children = (move(best.take(each)) for (move, _), each in zip(shares, parents, strict=True))
        return np.concatenate(parents), MadeUpRows.joined(*children)

    def _parents(self, among: int, count: int) -> Positions:
        """Draw places among the best. The chance of each falls with its rank."""
        return np.asarray(SOFTNESS * ((among / SOFTNESS + 1) ** self.random.random(count) - 1), np.intp)

    def _any_starts(self, count: int) -> Positions:
        return self.random.choice(self.choices.starts, count)

    def explored(self, count: int) -> MadeUpRows:
        """Return real rows with other values in a few columns, first of all in those that a filter turns down."""
        chosen = self.random.integers(len(self.choices.starts), size=count)
        like, misfits = self.choices.starts[chosen], self.choices.misfits[chosen]
        rows, odds = MadeUpRows(self.space, self.space.real(like), like), self.random.random(misfits.shape)
        taken = misfits | self._highest(odds + misfits, 1)
        taken |= self._highest(odds + misfits, MOST_EDITS) & (self.random.random((count, 1)) < 0.8)
        if self.is_unlimited:
            taken |= (odds > self.random.random((count, 1))) & (self._counts > 0)
        return self._drawn(rows, taken)

    def edited(self, rows: MadeUpRows, count: int = 1) -> MadeUpRows:
        """Give each row any other values in so many columns."""
        taken = self._highest(self.random.random(rows.values.shape), count)
        return self._limited(self._drawn(rows, taken), taken)

    def redrawn(self, rows: MadeUpRows) -> MadeUpRows:
        """Give each row any other value in one of the columns in which it differs from the real one."""
        return self._drawn(rows, self._highest(self.random.random(rows.values.shape) + rows.differs, 1))

    def nudged(self, rows: MadeUpRows) -> MadeUpRows:
        """Move one value of each row, mostly by little, and most often one that differs from the real row already."""
        odds = (rows.differs * len(self._editable) + 1.0) * self.random.random(rows.values.shape)
        values, taken = rows.values.copy(), self._highest(odds, 1)
        for place in np.flatnonzero(taken.any(axis=0)):
            chosen, known = taken[:, place], self.choices.values[place]
            if len(known := known[~np.isnan(known)]):
                steps = 0.5 * (len(known) / 2 + 1) ** self.random.random(chosen.sum())
                at = np.interp(values[chosen, place], known, np.arange(len(known)))
                at += steps * self.random.choice([-1, 1], len(steps))
                values[chosen, place] = self.space.domains[place].rounded(np.interp(at, np.arange(len(known)), known))
        return self._limited(replace(rows, values=values), taken)

    def transplanted(self, rows: MadeUpRows) -> MadeUpRows:
        """Give other real rows two of each row's values: those that were edited, or else others of its own."""
        onto = self._any_starts(len(rows))
        odds = self.random.random(rows.values.shape) + rows.differs * self.random.choice([0.3, 1], (len(rows), 1))
        return MadeUpRows(
            self.space, np.where(self._highest(odds, MOST_EDITS), rows.values, self.space.real(onto)), onto
        )

    def moved_nearby(self, rows: MadeUpRows) -> MadeUpRows:
        """Return the like of each row from another real one: of a few, the one that two edits bring nearest to it."""
        shape = len(rows), max(2, min(NEIGHBOURS, CELLS_OF_NEIGHBOURS // rows.values.shape[1]))
        chosen, every = self.random.integers(len(self.choices.starts), size=shape), np.arange(len(rows))
        gaps = np.abs(self._spots_of_starts[chosen] - self._spots(rows.values)[:, None]).clip(max=1)
        gaps *= self.random.random((len(rows), 1, gaps.shape[2]), np.float32)  # Some columns matter, and others do not.
        nearest = np.sort(gaps)[:, :, :-MOST_EDITS].sum(axis=2).argmin(axis=1)
        onto, taken = self.choices.starts[chosen[every, nearest]], self._highest(gaps[every, nearest], MOST_EDITS)
        return MadeUpRows(self.space, np.where(taken, rows.values, self.space.real(onto)), onto)

    def _spots(self, values: Floats) -> Floats:
        """Return a matrix in which each range runs from 0 to 1, and categories and gaps lie at least 1 apart."""
        widths = [(each.ends[1] - each.ends[0]) * each.is_quantity or 1 for each in self.space.domains]
        spots = (values - [each.ends[0] for each in self.space.domains]) / widths
        return np.asarray(np.nan_to_num(spots, nan=-1), np.float32)

    @cached_property
    def _spots_of_starts(self) -> Floats:
        return self._spots(self.space.real(self.choices.starts))

    def crossed(self, rows: MadeUpRows, others: MadeUpRows) -> MadeUpRows:
        """Give each row one value of another or, with no limit on the edits, any share of them."""
        odds = self.random.random(rows.values.shape)
        taken = self._highest(odds + others.differs * self.random.random((len(rows), 1)), 1)
        if self.is_unlimited:
            taken |= (2 * odds < self.random.random((len(rows), 1))) & (self._counts > 0)
        return self._limited(replace(rows, values=np.where(taken, others.values, rows.values)), taken)

    def in_step(self, rows: MadeUpRows) -> MadeUpRows:
        """Change two related columns of each row together, since neither could go far alone."""
        values = rows.values.copy()
        for part in np.array_split(np.arange(len(rows)), RELATIONS_A_ROUND) if self.relations else ():
            relation = self.relations[self.random.integers(len(self.relations))]
            if len(places := np.intersect1d(relation.places, self._editable)) > 1:
                values[part] = self._in_step(rows.take(part), relation, self.random.permutation(places)[:2]).values
        return replace(rows, values=values)

    def _in_step(self, rows: MadeUpRows, relation: Relation, pair: Positions) -> MadeUpRows:
        """Both values come from another real row. In a constant sum, the second then makes up for the first."""
        taken = np.zeros(rows.values.shape, bool)
        taken[:, pair] = True
        donors, last = self.space.real(self._any_starts(len(rows))), int(pair[1])
        rows = self._limited(replace(rows, values=np.where(taken, donors, rows.values)), taken)
        if isinstance(relation, Bounds) and relation.unscale and last not in self.space.days:
            domain, exact = self.space.domains[last], relation.solved(self.space.measured(rows.values), last)
            exact = np.where(np.isnan(exact), donors[:, last], exact)
            rows.values[:, last] = domain.rounded(exact)
            if not domain.is_whole:
                is_off = ~relation.holds(self.space.measured(rows.values))
                rows.values[is_off, last] = domain.stored(exact[is_off].clip(*domain.ends))
        return rows

    def _drawn(self, rows: MadeUpRows, taken: Mask) -> MadeUpRows:
        values, places = rows.values.copy(), np.nonzero(taken)[1]
        firsts = np.cumsum(self._counts) - self._counts
        values[taken] = np.concatenate(self.choices.values)[firsts[places] + self.random.integers(self._counts[places])]
        return replace(rows, values=values)

    def _highest(self, odds: Floats, count: int) -> Mask:
        """Return, in each row, the editable cells with the highest odds."""
        taken, odds, every = np.zeros(odds.shape, bool), odds[:, self._editable], np.arange(len(odds))
        for _ in range(min(count, len(self._editable))):
            best = odds.argmax(axis=1)
            taken[every, self._editable[best]], odds[every, best] = True, -1
        return taken

    def _limited(self, rows: MadeUpRows, newest: Mask) -> MadeUpRows:
        """Where a row has too many edits, take back some that are not the newest."""
        if self.is_unlimited:
            return rows
        kept = self._highest(rows.differs * (1 + self.random.random(newest.shape) + newest), MOST_EDITS)
        return replace(rows, values=np.where(kept, rows.values, self.space.real(rows.like)))

    def are_realistic(self, rows: MadeUpRows) -> Mask:
        """Tell which rows keep every relation of the columns in which they differ from the real ones."""
        kept, differs, values = np.ones(len(rows), bool), rows.differs, self.space.measured(rows.values)
        for each in self.relations:
            touched = np.flatnonzero(kept & differs[:, each.places].any(axis=1))
            kept[touched] = each.holds(values[touched])
        return kept
