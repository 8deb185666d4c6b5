"""The search for a counterexample: rounds of made-up rows, each bred from the worst so far."""

import numpy as np
import pandas as pd

from mlbehave.data.columns import Floats, Positions
from mlbehave.expressions.model_values import Prediction
from mlbehave.perturbations.tabular import points_between
from mlbehave.search.budget import Budget
from mlbehave.search.choices import split_points
from mlbehave.search.found import KEPT, Found, keys_of
from mlbehave.search.moves import Moves
from mlbehave.search.space import MadeUpRows
from mlbehave.search.trials import Question, Trial

#: The budget is spread over up to so many rounds. Narrow filters leave some of it, which as many again may use.
MOST_ROUNDS, LEAST_ROWS_A_ROUND, MOST_CELLS_A_ROUND = 24, 40, 1_000_000
#: The share of a round that is drawn at random, at first and from a third of the way on.
EXPLORED_AT_FIRST, EXPLORED_AT_LAST = 0.9, 0.1
#: Of a sweep with more points than this, a row mostly takes three. Every few rounds, some rows take all instead.
FEW_POINTS, ROUNDS_A_FULL_SWEEP = 6, 8


class Search:
    """A seeded search that maximises a rule's violation. It starts with how the data's own rows fared."""

    def __init__(self, question: Question, budget: Budget, data: Trial | None) -> None:
        self.question, self.budget, self.data = question, budget, data
        #: The worst of the data's own rows, and of all rows.
        self.real = self.best = self._worst_real_rows(data) if data else Found.nothing(question.space)
        #: How many made-up rows were judged.
        self.tried = 0
        #: The first trial in which an answer moved, or else the first of all.
        self.telling = data
        #: Every value that a sweep must visit.
        self.sweep_points = self._all_points()
        #: Whether a rule about labels climbs on the probabilities, which a service would have to be asked for again.
        self._uses_margins = False
        #: The keys of the rows that were tried, and of those that took every point of a sweep.
        self._seen = self._swept = np.empty(0, np.uint64)

    def _worst_real_rows(self, data: Trial) -> Found:
        space, outcome = self.question.space, data.outcome
        order = data.source.setup.random.order("search", data.positions)  # The file's order must not break ties.
        order = order[outcome.counted[order]]
        worst = order[np.lexsort((-outcome.violation[order], ~outcome.broken[order]))[:KEPT]]
        like = data.positions[worst]
        return Found.at(data, worst, MadeUpRows(space, space.real(like), like), outcome.violation)

    def _all_points(self) -> Floats | None:
        sweep = (self.data.plan.rows if self.data else self.question.source.rows).sweep
        if sweep is None or sweep.is_listed:
            return None
        points = sweep.points.to_numpy(float)
        if self.data:
            return points
        domain = next(each for each in self.question.space.domains if each.name == sweep.column)
        between = points_between(split_points(self.question, domain), points[0], points[-1])
        return np.union1d(points, between.round() if sweep.only_whole else between)

    @property
    def real_count(self) -> int:
        """How many of the data's own rows the rule is about."""
        return int(self.data.outcome.counted.sum()) if self.data else 0

    @property
    def is_refuted(self) -> bool:
        return bool(self.best.broken.any())

    @property
    def is_about_labels(self) -> bool:
        """Whether a violation has no size."""
        return bool(self.telling and self.telling.comparator.scale.kind == "label")

    @property
    def thins_the_sweep(self) -> bool:
        """Whether most made-up rows take only some of a sweep's points."""
        return self.sweep_points is not None and len(self.sweep_points) > FEW_POINTS

    @property
    def few_points(self) -> int | None:
        """How many points of a sweep most made-up rows take."""
        if self.sweep_points is None:
            return None
        return 3 + len(self._ends) if self.thins_the_sweep else len(self.sweep_points)

    @property
    def _ends(self) -> Floats:
        """The points that every row must take, because `should increase` is about the whole range."""
        assert self.sweep_points is not None
        rule = self.telling and self.telling.comparator.in_a_sweep
        return self.sweep_points[[0, -1] if self.telling is None or (rule and rule.compare_ends) else []]

    def points_at(self, stretches: Floats) -> Floats | None:
        """Return for each row its own few points of a sweep."""
        if self.sweep_points is None:
            return None
        return np.sort(np.c_[stretches, np.tile(self._ends, (len(stretches), 1))])

    def run(self, moves: Moves, share: float) -> None:
        """Search until this share of the budget is spent."""
        budget, limit = self.budget, self.budget.total * share
        least = LEAST_ROWS_A_ROUND * budget.of_a_row(self.few_points) + 4 * budget.overhead
        rounds = int(np.clip(limit // least, 1, MOST_ROUNDS))
        for done in range(2 * rounds + 2):
            if self.is_about_labels and self.is_refuted:
                return
            self._consider_margins()
            end = min(limit, budget.spent + limit / rounds)
            if self.thins_the_sweep and done % ROUNDS_A_FULL_SWEEP == min(rounds, ROUNDS_A_FULL_SWEEP) // 2:
                self._sweep_in_full(moves, end)
            explored = float(np.interp(done, [0, rounds / 3], [EXPLORED_AT_FIRST, EXPLORED_AT_LAST]))
            if count := self.affordable(end, self.few_points):
                rows, stretches = self._bred(moves, count, explored)
                self.take_in(rows, self._around(stretches, moves.random) if self.thins_the_sweep else self.sweep_points)

    def affordable(self, end: float, points: int | None) -> int:
        """Return how many rows one more trial may have, within memory and with no more than `end` spent in all."""
        return min(self.budget.rows_within(end, points), MOST_CELLS_A_ROUND // len(self.question.space.domains))

    def _sweep_in_full(self, moves: Moves, end: float) -> None:
        """Give every point to the worst rows that have had only a few, and to some new ones."""
        assert self.sweep_points is not None
        if count := self.affordable(end, len(self.sweep_points)):
            is_new = self.best.rows.differs.any(axis=1) & ~np.isin(keys_of(self.best.rows), self._swept)
            again = self.best.rows.take(np.flatnonzero(is_new)[: (count + 1) // 2])
            rows = MadeUpRows.joined(again, self._bred(moves, count - len(again), 1 / 2)[0])
            self._swept = np.r_[self._swept, keys_of(rows)]
            self.take_in(rows, self.sweep_points, known=len(again))

    def _around(self, stretches: Floats, random: np.random.Generator) -> Floats | None:
        """Return each row's points: those where its parent fared worst, and one more, mostly near those."""
        points, count = self.sweep_points, len(stretches)
        assert points is not None
        # A row with no parent takes two points at random, or those where one of the data's rows fared worst.
        known = np.r_[self.real.stretch, random.choice(points, (KEPT // 3, 2))]
        stretches = np.where(np.isnan(stretches), known[random.integers(len(known), size=count)], stretches)
        steps = (len(points) ** random.random(count)).astype(np.intp) * random.choice([-1, 1], count)
        near = np.searchsorted(points, stretches[np.arange(count), random.integers(2, size=count)]) + steps
        return self.points_at(np.c_[stretches, points[near.clip(0, len(points) - 1)]])

    def take_in(self, rows: MadeUpRows, points: Floats | None, known: int = 0) -> None:
        """Try rows, of which the first few may be `known` already, and keep the worst of them."""
        own, found = self.judged(rows, points)
        self.tried, self.best = self.tried + int((own >= known).sum()), self.best.with_best_of(found)

    def judged(self, rows: MadeUpRows, points: Floats | None) -> tuple[Positions, Found]:
        """Return which of these rows the rule is about, and how those fare."""
        with self.question.source.setup.project.forgetting():
            trial = self.question.on(rows, points) if len(rows) else None
            taken = None if points is None else points.shape[-1]
            self.budget.charge(len(rows), len(trial.positions) if trial else 0, taken)
            if trial is None:
                return np.empty(0, np.intp), Found.nothing(rows.space)
            fitness = _nearness(trial) if self._uses_margins else trial.outcome.violation
        if self.telling is None or (_has_moved(trial) and not _has_moved(self.telling)):
            self.telling = trial
        own = trial.positions[places := np.flatnonzero(trial.outcome.counted)]
        return own, Found.at(trial, places, rows.take(own), fitness)

    def _consider_margins(self) -> None:
        rule, setup = self.question.rule, self.question.source.setup
        if self.is_about_labels and not self._uses_margins and Prediction() in rule.predicate.walk():
            predictor = rule.predicate.models[0](setup).predictor
            self._uses_margins = not (predictor.settings.url or predictor.has_outputs)
            self.budget.ways += self._uses_margins and bool(
                predictor.model.probabilities or self.question.source.rows.sweep
            )

    def _bred(self, moves: Moves, count: int, explored: float) -> tuple[MadeUpRows, Floats]:
        """Return up to `count` new rows, each with its parent's stretch. A share has none, and is drawn at random."""
        best, wanted = self.best, 2 * count + 20  # Some will be known already, or not be realistic.
        if not len(best) or best.fitness[0] == best.fitness[-1]:  # On a plateau, no row leads anywhere.
            explored = max(explored, EXPLORED_AT_FIRST) if len(best) else 1
        rows = moves.explored(int(wanted * explored))
        rows = MadeUpRows.joined(rows, moves.in_step(rows.take(slice(len(rows) // 2))))
        stretches = np.full((len(rows), 2), np.nan)
        if len(best):
            parents, children = moves.bred(best.rows, int(wanted * (1 - explored)))
            rows, stretches = MadeUpRows.joined(rows, children), np.r_[stretches, best.stretch[parents]]
        keys = pd.Series(keys_of(rows))
        new = np.flatnonzero(~(keys.duplicated() | keys.isin(self._seen)).to_numpy() & rows.differs.any(axis=1))
        chosen = moves.random.permutation(new[moves.are_realistic(rows.take(new))])[:count]
        self._seen = np.r_[self._seen, keys.to_numpy()[chosen]]
        return rows.take(chosen), stretches[chosen]


def _has_moved(trial: Trial) -> bool:
    return bool(trial.outcome.violation[trial.outcome.counted].any())


def _nearness(trial: Trial) -> Floats:
    """Return how near each row's decision is to flipping, from 0 to 1."""
    model, rows = trial.comparator.predicate.models[0](trial.source.setup), trial.comparator.left.source.rows
    nearest = np.zeros(len(rows.positions))
    for variant, each in enumerate(model.all_answers(rows)):
        if each.ndim == 2 and each.dtype.kind == "f" and each.shape[1] > 1:
            ordered, cut_off = np.sort(each, axis=1), model.threshold or 0.5 * model.is_multilabel
            if model.threshold and not model.is_multilabel:
                each = each[:, [model.threshold_label(model.labels())]]
            lead = np.abs(each - cut_off).min(axis=1) if cut_off else ordered[:, -1] - ordered[:, -2]
            nearest = np.maximum(nearest, (1 - lead) * rows.exists(variant))
    return nearest
