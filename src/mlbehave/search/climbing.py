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
#: A sweep takes its ends, the worst values of so many rows and so many random ones. A few rows take all in each round.
WORST_STRETCHES, RANDOM_POINTS, FEW_POINTS = 2, 1, 10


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
        self._seen = np.empty(0, np.uint64)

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

    def run(self, moves: Moves, share: float) -> None:
        """Search until this share of the budget is spent."""
        budget, limit = self.budget, self.budget.total * share
        least = LEAST_ROWS_A_ROUND * budget.of_a_row(self._some_points(moves)) + 4 * budget.overhead
        rounds = int(np.clip(limit // least, 1, MOST_ROUNDS))
        for done in range(2 * rounds + 2):
            if self.is_about_labels and self.is_refuted:
                return
            self._consider_margins()
            end = min(limit, budget.spent + limit / rounds)
            if self.thins_the_sweep and len(self.best):
                self._round(moves, (budget.spent + end) / 2, self.sweep_points, 0)
            explored = float(np.interp(done, [0, rounds / 3], [EXPLORED_AT_FIRST, EXPLORED_AT_LAST]))
            self._round(moves, end, self._some_points(moves), explored)

    def _round(self, moves: Moves, end: float, points: Floats | None, explored: float) -> None:
        if count := min(self.budget.rows_within(end, points), MOST_CELLS_A_ROUND // len(moves.space.domains)):
            self.take_in(self._bred(moves, count, explored), points)

    def take_in(self, rows: MadeUpRows, points: Floats | None) -> None:
        """Try new rows, and keep the worst of them."""
        found = self.judged(rows, points)[1]
        self.tried, self.best = self.tried + len(found), self.best.with_best_of(found)

    def judged(self, rows: MadeUpRows, points: Floats | None) -> tuple[Positions, Found]:
        """Return which of these rows the rule is about, and how those fare."""
        with self.question.source.setup.project.forgetting():
            trial = self.question.on(rows, points) if len(rows) else None
            self.budget.charge(len(rows), len(trial.positions) if trial else 0, points)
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
            self.budget.ways += self._uses_margins and bool(predictor.model.probabilities)

    def _some_points(self, moves: Moves) -> Floats | None:
        """Return the few values that a sweep takes in this round."""
        if (points := self.sweep_points) is None or not self.thins_the_sweep:
            return points
        worst = self.best.stretch[self._parents(moves, WORST_STRETCHES)].ravel() if len(self.best) else []
        return np.unique(np.r_[points[[0, -1]], worst, moves.random.choice(points, RANDOM_POINTS)])

    def _parents(self, moves: Moves, count: int) -> Positions:
        """Draw from the best so far. The chance of each falls with its rank."""
        return np.asarray((len(self.best) + 1) ** moves.random.random(count) - 1, np.intp)

    def _bred(self, moves: Moves, count: int, explored: float) -> MadeUpRows:
        """Return up to `count` new rows, of which a share is drawn at random and the rest are like the best so far."""
        wanted = 2 * count + 20  # Some will be known already, or not be realistic.
        if not len(self.best) or self.best.fitness[0] == self.best.fitness[-1]:  # On a plateau, none leads anywhere.
            explored = max(explored, EXPLORED_AT_FIRST) if len(self.best) else 1

        def parents(share: float) -> MadeUpRows:
            return self.best.rows.take(self._parents(moves, int(wanted * (1 - explored) * share) + 1))

        parts = [moves.explored(int(wanted * explored))]
        parts += moves.in_step(parts[0].take(slice(len(parts[0]) // 2)))
        if len(self.best):
            parts += [moves.edited(parents(0.2)), moves.nudged(parents(0.2)), *moves.in_step(parents(0.15))]
            if moves.is_unlimited:
                parts += [moves.edited(parents(0.1), 2), moves.nudged(moves.nudged(parents(0.15)))]
                parts.append(moves.crossed(parents(0.35), parents(0.35)))
            else:
                parts += [moves.redrawn(parents(0.1)), moves.crossed(parents(0.1), parents(0.1))]
                parts.append(moves.transplanted(parents(0.1), parents(0.1).like))
                parts.append(moves.transplanted(some := parents(0.3), moves.any_starts(len(some))))
        rows = MadeUpRows.joined(*parts)
        keys = pd.Series(keys_of(rows))
        is_new = ~(keys.duplicated() | keys.isin(self._seen)).to_numpy() & rows.differs.any(axis=1)
        new = np.flatnonzero(is_new)
        chosen = moves.random.permutation(new[moves.are_realistic(rows.take(new))])[:count]
        self._seen = np.r_[self._seen, keys.to_numpy()[chosen]]
        return rows.take(chosen)


def _has_moved(trial: Trial) -> bool:
    return bool(trial.outcome.violation[trial.outcome.counted].any())


def _nearness(trial: Trial) -> Floats:
    """Return how near each row's decision is to flipping, from 0 to 1."""
    model, rows = trial.comparator.predicate.models[0](trial.source.setup), trial.plan.rows
    nearest = np.zeros(len(rows.positions))
    for variant, each in enumerate(model.all_answers(rows)):
        if each.ndim == 2 and each.dtype.kind == "f" and each.shape[1] > 1:
            ordered, cut_off = np.sort(each, axis=1), model.threshold or 0.5 * model.is_multilabel
            if model.threshold and not model.is_multilabel:
                each = each[:, [model.threshold_label(model.labels())]]
            lead = np.abs(each - cut_off).min(axis=1) if cut_off else ordered[:, -1] - ordered[:, -2]
            nearest = np.maximum(nearest, (1 - lead) * rows.exists(variant))
    return nearest
