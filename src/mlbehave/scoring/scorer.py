"""The one place where whole rows meet a model."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlbehave.changes.rows import ChangedRows
from mlbehave.data.columns import Positions
from mlbehave.models.answers import Answers, Refused
from mlbehave.models.predictor import Method
from mlbehave.scoring import sweeping
from mlbehave.scoring.blame import blame
from mlbehave.scoring.feed import Feed
from mlbehave.scoring.memory import Memory

#: Told how many rows are done, and of how many.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class _Wanted:
    """Some rows of one variant. `rows` are places among the scenario's rows."""

    key: Hashable
    variant: int
    rows: Positions


class Scorer:
    def __init__(self, batch_size: int, progress: Progress | None = None, memory: Memory | None = None) -> None:
        self._batch_size = batch_size
        self._progress = progress or (lambda done, total: None)
        self._memory = memory or Memory()

    def answers(self, feed: Feed, method: Method, rows: ChangedRows) -> Iterator[Answers]:
        """An array for each variant. Where a row lacks the variant, its answer is filler."""
        if rows.sweep and rows.sweep.trees and (swept := self._swept(feed, method, rows)):
            yield from swept
            return
        changed = [column for column in rows.changed_columns if column in feed.forms]
        size = max(1, min(self._batch_size, feed.most_rows))
        count, variants = len(rows.positions), rows.variant_count
        # The variants of a few rows share a batch, since a call costs more than a row.
        together = max(1, size // count)
        for first in range(0, variants, together):
            group = range(first, min(first + together, variants))
            self._memory.trim()
            parts = [self._parts(feed, method, rows, variant, changed) for variant in group]
            as_they_are = np.zeros(count, bool)
            for _, unchanged in parts:
                as_they_are[unchanged.rows] = True
            baseline = _Wanted(parts[0][1].key, 0, np.flatnonzero(as_they_are))
            done = first * count
            for version, wanted in (rows.unchanged(), [baseline]), (rows, [altered for altered, _ in parts]):
                for scored in self._score(feed, method, version, wanted, size):
                    done += scored
                    self._progress(min(done, variants * count), variants * count)
            # All are fetched before any is handed out, since the caller may score with another model in between.
            answers = [self._assembled(rows, wanted) for wanted in parts]
            for altered, _ in () if rows.is_worth_remembering else parts:
                self._memory.forget(altered.key)
            yield from answers

    def _swept(self, feed: Feed, method: Method, rows: ChangedRows) -> list[Answers] | None:
        assert rows.sweep is not None
        predictor, every, points = feed.predictor, np.arange(len(rows.positions)), rows.sweep.points.to_numpy(float)
        own: Method = "probabilities" if predictor.model.probabilities else method
        turns = [np.full(len(every), turn) for turn in (0, len(points) - 1)]
        ends = [predictor.compact(score_batch(feed, own, rows, every, turn), own) for turn in turns]
        if ends[0].dtype.kind != "f":
            return None
        answers = sweeping.swept(rows.sweep.trees, feed.changed_batch(rows, every, turns[0]), points, ends)
        if answers is None or own == method:
            return answers
        codes = predictor.met.encode(pd.Series(predictor.model.labels))
        return [codes[predictor.model.decide(each)] for each in answers]

    def _parts(
        self, feed: Feed, method: Method, rows: ChangedRows, variant: int, changed: list[str]
    ) -> tuple[_Wanted, _Wanted]:
        altered = rows.altered(variant, changed)
        unchanged = ~altered & rows.exists(variant) if altered.any() else ~altered
        return (
            _Wanted((feed, method, rows.history(variant, changed)), variant, np.flatnonzero(altered)),
            _Wanted((feed, method), variant, np.flatnonzero(unchanged)),
        )

    def _score(self, feed: Feed, method: Method, rows: ChangedRows, wanted: list[_Wanted], size: int) -> Iterator[int]:
        """Score and remember what is not yet known, and tell the size of each batch."""
        # Variants that differ only in a column that the model does not get share a key.
        needed: dict[Hashable, tuple[int, Positions]] = {}
        for each in wanted:
            variant, earlier = needed.get(each.key, (each.variant, None))
            needed[each.key] = variant, each.rows if earlier is None else np.union1d(earlier, each.rows)
        new = {key: (v, own[self._memory.lacks(key, rows.positions[own])]) for key, (v, own) in needed.items()}
        places = np.concatenate([own for _, own in new.values()])
        sizes = [len(own) for _, own in new.values()]
        variants = np.repeat([variant for variant, _ in new.values()], sizes)
        batches = []
        for start in range(0, len(places), size):
            some, their_variants = places[start : start + size], variants[start : start + size]
            batches.append(feed.predictor.compact(score_batch(feed, method, rows, some, their_variants), method))
            yield len(some)
        if batches:
            answers = np.split(np.concatenate(batches), np.cumsum(sizes)[:-1])
            for (key, (_, own)), part in zip(new.items(), answers, strict=True):
                if len(own):
                    self._memory.add(
                        key, rows.positions if len(own) == len(rows.positions) else rows.positions[own], part
                    )

    def _assembled(self, rows: ChangedRows, parts: tuple[_Wanted, _Wanted]) -> Answers:
        count = len(rows.positions)
        whole = None
        for part in parts:
            if len(part.rows) == count:
                return self._memory.get(part.key, rows.positions)
            if len(part.rows):
                answers = self._memory.get(part.key, rows.positions[part.rows])
                whole = np.repeat(answers[:1], count, axis=0) if whole is None else whole
                whole[part.rows] = answers
        assert whole is not None
        return whole


def score_batch(
    feed: Feed, method: Method, rows: ChangedRows, places: Positions, variants: Positions
) -> pd.Series | pd.DataFrame:
    """One call of the model. It depends on no other batch, so batches may run anywhere and in any order."""
    try:
        return feed.predictor.answer(feed.changed_batch(rows, places, variants), method)
    except Refused as refusal:
        batch = feed.changed_batch(rows, places, variants)
        raise blame(refusal, feed, method, batch, rows.positions[places], rows.changed_columns) from refusal
