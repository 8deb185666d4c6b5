"""The search for a counterexample: rounds of made-up rows, each bred from the worst so far."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.expressions.outcome import BEFORE_THE_CHANGE
from mlbehave.search.moves import Moves
from mlbehave.search.space import MadeUpRows
from mlbehave.search.trials import Question, Trial

#: The budget is spread over so many rounds. Narrow filters leave some of it, which up to twice as many may use.
ROUNDS, LEAST_ROWS_A_ROUND, MOST_CELLS_A_ROUND = 16, 20, 4_000_000
#: How many rows are kept to breed from, and how many of those may be like one real row.
KEPT, KEPT_OF_ONE_ROW = 300, 6
#: The share of a round that is drawn at random, at first and in the end.
EXPLORED_AT_FIRST, EXPLORED_AT_LAST = 0.9, 0.1
#: A sweep takes its ends, the worst values of so many rows and so many random ones. A few rows take all in each round.
WORST_STRETCHES, RANDOM_POINTS = 2, 1


@dataclass(frozen=True)
class Found:
    """Rows that were tried, with how each fared."""

    rows: MadeUpRows
    broken: Mask
    #: What the search maximises: the violation, or for a label how near it is to flipping.
    fitness: Floats
    #: In a sweep, the two values between which it fared worst.
    stretch: Floats

    def take(self, places: Positions | Mask | slice) -> "Found":
        return Found(self.rows.take(places), self.broken[places], self.fitness[places], self.stretch[places])

    def joined(self, other: "Found") -> "Found":
        pairs = (self.broken, other.broken), (self.fitness, other.fitness), (self.stretch, other.stretch)
        return Found(MadeUpRows.joined(self.rows, other.rows), *map(np.concatenate, pairs))

    def with_best_of(self, other: "Found") -> "Found":
        """Return the worst rows of both, from the worst down, with no row twice and few that are like one another."""
        both = self.joined(other)
        # Of equals, the newer come first, so that the search drifts across a plateau.
        both = both.take(np.lexsort((-np.arange(len(both.broken)), -both.fitness, ~both.broken))[: 20 * KEPT])
        both = both.take(~pd.Series(_keys(both.rows)).duplicated().to_numpy())
        repeats = pd.Series(both.rows.like).groupby(both.rows.like).cumcount().to_numpy()
        return both.take(np.flatnonzero(repeats < KEPT_OF_ONE_ROW)[:KEPT])


class Search:
    """A seeded search that maximises a rule's violation."""

    def __init__(self, question: Question, moves: Moves) -> None:
        self.question, self.moves = question, moves
        nothing = MadeUpRows(question.space, question.space.real(none := np.empty(0, np.intp)), none)
        self.best = Found(nothing, np.empty(0, bool), np.empty(0), np.empty((0, 2)))
        #: How many made-up rows were judged, and how many predictions that took.
        self.tried = self.spent = 0
        #: The first rows that could be judged, whether real or made up.
        self.first: Trial | None = None
        #: Every value that a sweep must visit.
        self.sweep_points: Floats | None = None
        self._seen = np.empty(0, np.uint64)

    def start_from(self, trial: Trial) -> None:
        """Take in the data's own rows."""
        self._note_first(trial)
        fitness = _fitness(trial)
        worst = np.lexsort((-fitness, ~trial.outcome.broken))[:KEPT]
        real = MadeUpRows(self.question.space, self.question.space.real(like := trial.positions[worst]), like)
        found = Found(real, trial.outcome.broken[worst], fitness[worst], _stretches(trial)[worst])
        self.best = self.best.with_best_of(found.take(trial.outcome.counted[worst]))

    @property
    def is_refuted(self) -> bool:
        return bool(self.best.broken.any())

    def run(self, budget: float) -> None:
        """Search until about so many predictions are spent."""
        for done in range(2 * ROUNDS):
            if self.spent >= budget or self._is_settled:
                return
            points, share = self._some_points(), min(budget / ROUNDS, budget - self.spent)
            if points is not None and self.sweep_points is not None and len(self.best.broken):
                share /= 2  # The other half sweeps a few rows in full.
                self.judge(self._bred(max(1, int(share / len(self.sweep_points))), 0), self.sweep_points)
            explored = np.interp(done, [0, ROUNDS / 2], [EXPLORED_AT_FIRST, EXPLORED_AT_LAST])
            count = max(LEAST_ROWS_A_ROUND, int(share / self._predictions_a_row(points)))
            self.judge(self._bred(min(count, MOST_CELLS_A_ROUND // len(self.moves.choices)), explored), points)

    @property
    def _is_settled(self) -> bool:
        """Whether a rule about labels is broken, which it cannot be any further."""
        return bool(self.first and self.first.comparator.scale.kind == "label" and self.is_refuted)

    def judge(self, rows: MadeUpRows, points: Floats | None) -> Found:
        """Try these rows, and keep the worst of them."""
        count = len(rows)
        found = Found(rows, np.zeros(count, bool), np.full(count, -np.inf), np.full((count, 2), np.nan))
        with self.question.source.setup.project.forgetting():
            if not count or (trial := self.question.on(rows, points)) is None:
                return found
            self._note_first(trial)
            own, counted = trial.positions, trial.outcome.counted
            found.broken[own], found.stretch[own] = trial.outcome.broken, _stretches(trial)
            found.fitness[own[counted]] = _fitness(trial)[counted]
        self.tried, self.spent = self.tried + int(counted.sum()), self.spent + trial.predictions
        self.best = self.best.with_best_of(found.take(own[counted]))
        return found

    def _note_first(self, trial: Trial) -> None:
        if self.first is None:
            self.first, sweep = trial, trial.plan.rows.sweep
            self.sweep_points = sweep.points.to_numpy(float) if sweep and not sweep.is_listed else None

    def _predictions_a_row(self, points: Floats | None) -> float:
        rows = self.first.plan.rows if self.first else self.question.source.rows
        variants = (
            rows.variant_count
            if points is None or not rows.sweep
            else rows.variant_count / rows.sweep.turns * len(points)
        )
        return variants + (self.question.rule.predicate.looks_back and not rows.sweep)

    def _some_points(self) -> Floats | None:
        """Return the few values that a sweep takes in this round."""
        if (points := self.sweep_points) is None:
            return None
        worst = self.best.stretch[self._parents(WORST_STRETCHES)].ravel() if len(self.best.broken) else []
        return np.unique(np.r_[points[[0, -1]], worst, self.moves.random.choice(points, RANDOM_POINTS)])

    def _parents(self, count: int) -> Positions:
        """Draw from the best so far. The chance of each falls with its rank."""
        return np.asarray((len(self.best.broken) + 1) ** self.moves.random.random(count) - 1, np.intp)

    def _bred(self, count: int, explored: float) -> MadeUpRows:
        """Return up to `count` new rows, of which a share is drawn at random and the rest are like the best so far."""
        moves, wanted = self.moves, count + count // 2 + 4  # Some will be known already, or not be realistic.
        share = int(wanted * (1 - explored) / 4) + 1 if len(self.best.broken) else 0
        parts = [moves.explored(max(4, wanted - 4 * share))] if explored or not share else []
        if share:
            first, second, third, fourth, others = (self.best.rows.take(self._parents(share)) for _ in range(5))
            parts += [moves.edited(first), moves.nudged(second), moves.transplanted(third, others.like)]
            parts.append(moves.transplanted(fourth, moves.random.choice(moves.starts, share)))
        rows = MadeUpRows.joined(*parts)
        keys, first_of_each = np.unique(_keys(rows), return_index=True)
        is_new = np.zeros(len(rows), bool)
        is_new[first_of_each[~np.isin(keys, self._seen)]] = True
        rows = rows.take(is_new & rows.differs.any(axis=1))
        rows = rows.take(moves.random.permutation(np.flatnonzero(moves.are_realistic(rows)))[:count])
        self._seen = np.r_[self._seen, _keys(rows)]
        return rows


def _keys(rows: MadeUpRows) -> Positions:
    """Return a hash of each row's values."""
    return pd.util.hash_pandas_object(pd.DataFrame(rows.values, copy=False), index=False).to_numpy()


def _stretches(trial: Trial) -> Floats:
    rows, outcome = trial.plan.rows, trial.outcome
    if rows.sweep is None or rows.sweep.is_listed:
        return np.full((len(rows.positions), 2), np.nan)
    ends = np.where(outcome.start == BEFORE_THE_CHANGE, outcome.variant, outcome.start), outcome.variant
    return np.asarray(rows.sweep.points.to_numpy(float)[np.column_stack(ends) % rows.sweep.turns])


def _fitness(trial: Trial) -> Floats:
    """Return each row's violation. That of a label has no size, so there it is how near a decision is to flipping."""
    if trial.comparator.scale.kind != "label":
        return trial.outcome.violation.astype(float)
    model, rows = trial.comparator.predicate.models[0](trial.source.setup), trial.plan.rows
    nearest = np.zeros(len(rows.positions))
    if not (model.predictor.settings.url or model.predictor.has_outputs or trial.plan.partitions):
        for variant, each in enumerate(model.all_answers(rows)):
            if each.ndim == 2 and each.dtype.kind == "f":
                ordered, cut_off = np.sort(each, axis=1), model.threshold or 0.5 * model.is_multilabel
                lead = np.abs(each - cut_off).min(axis=1) if cut_off else ordered[:, -1] - ordered[:, -2]
                nearest = np.maximum(nearest, (1 - lead) * rows.exists(variant))
    return nearest
