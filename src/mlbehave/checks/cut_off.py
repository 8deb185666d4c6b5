"""How a metric of the top so many rows moves with the cut-off, for its confidence bound."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlbehave.metrics.base import Array, Cases, Metric


@dataclass(frozen=True)
class CutOff:
    """The edge of a selection of the top so many rows. Another sample would put it elsewhere, to select as many."""

    #: The guess of a selected row, and the share of the weight that has it.
    selected: Any
    share: float
    #: What the metric gains as rows at the edge are selected, for each whole share.
    slope: float

    @classmethod
    def of(cls, metric: Metric, cases: Cases, weights: Array) -> "CutOff | None":
        if cases.score is None:
            return None
        selected, other = cases.guess[[cases.score.argmax(), cases.score.argmin()]]
        if selected == other:
            return None
        is_in = cases.guess == selected
        near = int(min(is_in.sum(), (~is_in).sum()) ** (2 / 3))
        edge = np.concatenate(
            [
                rows[np.argpartition(sign * cases.score[rows], near - 1)[:near]]
                for sign, rows in ((1, np.flatnonzero(is_in)), (-1, np.flatnonzero(~is_in)))
            ]
        )
        truth, more = np.r_[cases.truth, cases.truth[edge]], np.r_[weights, weights[edge] * 1e-3]
        inside, outside = (
            metric.value(Cases(truth, np.r_[cases.guess, np.full(len(edge), guess)]), more)
            for guess in (selected, other)
        )
        slope = (inside - outside) * more.sum() / more[len(weights) :].sum()
        return cls(selected, weights @ is_in / weights.sum(), float(np.nan_to_num(slope)))

    def excess(self, cases: Cases, weights: Array) -> Array:
        """For each set of weights, how much of the metric is due to selecting more than the share."""
        return np.asarray(self.slope * (weights @ (cases.guess == self.selected) / weights.sum(axis=1) - self.share))
