"""Asking a model about chosen rows of a sweep at chosen values, without scoring every row at every value."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlbehave.changes import arithmetic
from mlbehave.changes.rows import ChangedRows
from mlbehave.data.columns import Floats, Positions
from mlbehave.models.answers import Answers, Refused
from mlbehave.models.predictor import Method
from mlbehave.scoring.blame import blame
from mlbehave.scoring.feed import Feed

MOST_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Curves:
    """A model's answers as the swept column rises: one curve for each row, and each variant of its other columns."""

    feed: Feed
    rows: ChangedRows
    batch_size: int

    @property
    def count(self) -> int:
        assert self.rows.sweep is not None
        return len(self.rows.positions) * self.rows.variant_count // self.rows.sweep.turns

    @property
    def finest_method(self) -> Method:
        """The answer that shows the smallest change: a label stays the same while a probability moves."""
        model = self.feed.predictor.model
        return "probabilities" if model.probabilities else "scores" if model.scores else "predict"

    @property
    def is_slow(self) -> bool:
        """Whether it is a service, or a model that takes only a few rows at a time."""
        return bool(self.feed.predictor.settings.url or self.feed.predictor.model.most_rows)

    def batches(self, curves: Positions, values: Floats) -> Iterator[tuple[pd.DataFrame, Positions]]:
        """What the model gets for pairs of a curve and a value, with the rows' positions in the table."""
        size = self.feed.batch_size(min(self.batch_size, MOST_ROWS_AT_ONCE))
        for start in range(0, len(values), size):
            others, places = np.divmod(curves[start : start + size], len(self.rows.positions))
            points, turns = np.unique(values[start : start + size], return_inverse=True)
            chosen, among = np.unique(places, return_inverse=True)
            rows = arithmetic.through(self.rows.narrowed(chosen), points, is_exact=False)
            yield self.feed.changed_batch(rows, among, others * len(points) + turns), self.rows.positions[places]

    def answers(self, curves: Positions, values: Floats, method: Method | None = None) -> Answers:
        """The model's own, for pairs of a curve and a value."""
        predictor, method, parts = self.feed.predictor, method or self.finest_method, []
        for batch, positions in self.batches(curves, values):
            try:
                parts.append(predictor.compact(predictor.answer(batch.copy(), method), method).copy())
            except Refused as refusal:
                raise blame(refusal, self.feed, method, batch, positions, self.rows.changed_columns) from refusal
        return np.concatenate(parts)
