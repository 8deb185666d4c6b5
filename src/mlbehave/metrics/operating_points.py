"""Operating points: the best that one rate can be at any cut-off of the score, while another is held to a level."""

from dataclasses import dataclass

import numpy as np

from mlbehave.metrics.base import Array, MetricDefinition
from mlbehave.metrics.probabilities import by_score

ROUNDING = 1e-12


@dataclass(frozen=True)
class OperatingPoint:
    """The formula for the best `wanted` rate among the cut-offs at which the `held` one is at `level` or better.

    Rows with equal scores are on the same side of every cut-off, and nothing is interpolated.
    """

    wanted: MetricDefinition
    held: MetricDefinition
    level: float

    def __call__(self, y_true: Array, score: Array, weights: Array) -> Array:
        return self.of_bins(*by_score(y_true, score, weights))

    def of_bins(self, hits: Array, misses: Array, is_tie: Array | bool = True) -> Array:
        """Return the rate from the weights with and without the label in bins of the score, from the highest down."""
        best = self.wanted.better * self._at_each_cut_off(hits, misses)[0].max(axis=1)
        return np.where(hits.any(axis=1) & misses.any(axis=1), best, np.nan)

    def cut_off(self, y_true: Array, score: Array, weights: Array) -> tuple[int, float]:
        """Return how many of the different scores reach the best cut-off, and the held rate there."""
        merits, held = (each[0] for each in self._at_each_cut_off(*by_score(y_true, score, weights[None])))
        best = np.flatnonzero(merits == merits.max())
        place = best[(self.held.better * held[best]).argmax()]
        return int(place), float(held[place])

    def bins(self, y_true: Array, score: Array, weights: Array) -> Array:
        """Return each row's bin of the score. Near the cut-off one is a tenth of a standard error in either label."""
        reached, places = self.cut_off(y_true, score, weights)[0], np.unique(-score, return_inverse=True)[1]
        bins = np.zeros(places.max() + 1, np.intp)
        for rows in y_true != 0, y_true == 0:
            running = np.r_[0, np.bincount(places[rows], minlength=len(bins)).cumsum()]
            standard_error = np.sqrt(1 + running[reached] * (1 - running[reached] / running[-1]))
            bins += np.floor(10 * np.arcsinh((running[:-1] - running[reached]) / standard_error)).astype(np.intp)
        return np.asarray(bins - bins[0])[places]

    def _at_each_cut_off(self, hits: Array, misses: Array) -> tuple[Array, Array]:
        """Return how good the wanted rate is, and the held one's value. The first cut-off selects no row."""
        tp, fp = (np.pad(each.cumsum(axis=1, dtype=float), ((0, 0), (1, 0))) for each in (hits, misses))
        counts = tp, fp, tp[:, -1:] - tp, fp[:, -1:] - fp
        with np.errstate(all="ignore"):
            wanted, held = self.wanted.formula(*counts), self.held.formula(*counts)
        # With no row selected there is no precision to miss, so a precision that is out of reach has a recall of 0.
        is_missed = self.held.better * (held - self.level) < -ROUNDING
        return np.where(is_missed | np.isnan(wanted), -np.inf, self.wanted.better * wanted), held
