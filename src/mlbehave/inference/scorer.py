"""The one place where whole rows meet a model."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from mlbehave.data import columns
from mlbehave.data.columns import Mask, Positions
from mlbehave.errors import CannotJudge
from mlbehave.inference import tree_sums
from mlbehave.inference.cache import PredictionCache, empty_like, put
from mlbehave.inference.curves import Curves
from mlbehave.inference.inputs import Batch, ModelInputs, blame, refuses
from mlbehave.models.answers import Answers, Refused
from mlbehave.models.predictor import Method, Predictor
from mlbehave.perturbations.rows import ChangedRows

#: Told how many rows are done, and of how many.
Progress = Callable[[int, int], None]
#: Pairs of a row, by its place among the scenario's, and a variant.
Pairs = tuple[Positions, Positions]
#: What an answer is taken to need before it is known.
BYTES_A_ROW = 16
#: A sum of trees makes many small calls for each batch, and so gains from larger ones.
BATCHES_IN_A_SUM = 2
_ONLY_ON_A_WORKER = (
    "That was on a worker, and here it works. Any file or module that it opens by itself must be there too."
)


class Workers(Protocol):
    """A batch depends on no other, so batches may run anywhere."""

    def rows_a_batch(self, count: int) -> int: ...

    def answers(
        self, predictor: Predictor, method: Method, batches: Iterable[Batch]
    ) -> Iterator[pd.Series | pd.DataFrame]: ...


@dataclass(frozen=True)
class _Wanted:
    """Some of the scenario's rows, in one variant."""

    key: Hashable
    variant: int
    rows: Mask


class Scorer:
    def __init__(
        self, batch_size: int, progress: Progress | None = None, workers: Callable[[], Workers] | None = None
    ) -> None:
        self._batch_size, self._workers, self._memory = batch_size, workers, PredictionCache()
        self._progress = progress or (lambda done, total: None)
        self._baselines: set[Hashable] = set()

    def begin_scenario(self) -> None:
        self._baselines = {key for key in self._baselines if key in self._memory}
        self._memory.hand_on(self._baselines)

    def answers(self, feed: ModelInputs, method: Method, rows: ChangedRows) -> Iterator[Answers]:
        """An array for each variant. Where a row lacks the variant, its answer is filler."""
        if (
            rows.sweep
            and rows.trees
            and (swept := tree_sums.sweep_answers(Curves(feed, rows, self._batch_size), method))
        ):
            yield from swept
            return
        changed = [column for column in rows.changed_columns if column in feed.forms]
        count, variants = len(rows.positions), rows.variant_count
        # The variants of a few rows share a batch, since a call costs more than a row.
        together = max(1, feed.batch_size(self._batch_size) // count)
        for first in range(0, variants, together):
            group = range(first, min(first + together, variants))
            parts = [self._parts(feed, method, rows, variant, changed) for variant in group]
            baseline = _Wanted((feed, method), 0, np.logical_or.reduce([each.rows for _, each in parts]))
            altered = [each for each, _ in parts]
            self._baselines.add(baseline.key)
            self._memory.trim(count * BYTES_A_ROW, sparing={baseline.key, *(each.key for each in altered)})
            done = first * count
            for version, wanted in (rows.unchanged(), [baseline]), (rows, altered):
                for scored in self._score(feed, method, version, wanted):
                    done += scored
                    self._progress(min(done, variants * count), variants * count)
            # All are fetched before any is handed out, since the caller may score with another model in between.
            answers = [self._assembled(rows, *wanted) for wanted in parts]
            for each in () if rows.is_worth_remembering else altered:
                self._memory.forget(each.key)
            yield from answers

    def _moved(self, feed: ModelInputs, method: Method, rows: ChangedRows, pairs: Pairs) -> Answers:
        def own(some: Positions | slice) -> Answers:
            return next(_answered(feed, method, rows, [(pairs[0][some], pairs[1][some])], None))

        positions, (column,) = rows.positions[pairs[0]], (each for each in rows.edits if each in feed.forms)
        answers = None
        if not self._memory.lacks((feed, method), positions).any():
            before = self._memory.get((feed, method), positions)
            batch = feed.batch(positions, {column: columns.at(rows.source.column(column), positions)})  # It is at hand.
            answers = tree_sums.moved(rows.trees, batch, rows.after(column, *pairs), before, own)
        if answers is not None:
            return answers
        starts = range(0, len(positions), size := feed.batch_size(self._batch_size))
        return np.concatenate([own(slice(start, start + size)).copy() for start in starts])

    def _parts(
        self, feed: ModelInputs, method: Method, rows: ChangedRows, variant: int, changed: list[str]
    ) -> tuple[_Wanted, _Wanted]:
        altered = rows.altered(variant, changed)
        unchanged = ~altered & rows.exists(variant) if altered.any() else ~altered
        return (
            _Wanted((feed, method, rows.history(variant, changed), rows.is_summed_change), variant, altered),
            _Wanted((feed, method), variant, unchanged),
        )

    def _score(self, feed: ModelInputs, method: Method, rows: ChangedRows, wanted: list[_Wanted]) -> Iterator[int]:
        """Score and remember what is not yet known, and tell the size of each batch."""
        # Variants that differ only in a column that the model does not get share a key.
        needed: dict[Hashable, _Wanted] = {}
        for each in (each for each in wanted if each.rows.any()):
            earlier = needed.get(each.key)
            new = self._memory.lacks(each.key, rows.positions) & each.rows
            needed[each.key] = _Wanted(each.key, each.variant, new if earlier is None else new | earlier.rows)
        sizes = {key: int(np.count_nonzero(each.rows)) for key, each in needed.items()}
        if not (total := sum(sizes.values())):
            return
        is_summed = rows.is_summed_change
        workers = self._workers() if self._workers and feed.predictor.model.can_travel and not is_summed else None
        size = min(feed.batch_size(self._batch_size), workers.rows_a_batch(total) if workers else total)
        answers, start = None, 0
        batches = _in_batches(needed.values(), size * (BATCHES_IN_A_SUM if is_summed else 1))
        summed = (self._moved(feed, method, rows, pairs) for pairs in batches)
        for batch in summed if is_summed else _answered(feed, method, rows, batches, workers):
            answers = empty_like(batch, total) if answers is None else answers
            if not np.can_cast(batch.dtype, answers.dtype):
                answers = answers.astype(batch.dtype)
            answers[start : (start := start + len(batch))] = batch
            yield len(batch)
        assert answers is not None
        for (key, count), part in zip(
            sizes.items(), np.split(answers, np.cumsum(list(sizes.values()))[:-1]), strict=True
        ):
            if count:
                positions = rows.positions if count == len(rows.positions) else rows.positions[needed[key].rows]
                self._memory.add(key, positions, part, feed.table.length)

    def _assembled(self, rows: ChangedRows, altered: _Wanted, unchanged: _Wanted) -> Answers:
        memory, positions = self._memory, rows.positions
        parts = [each for each in (altered, unchanged) if each.rows.any()]
        if parts[0].rows.all():
            return memory.get(parts[0].key, positions)
        if not rows.spreads:  # A row that the change passes by has its first answer under the change too.
            if len(passed_by := positions[memory.lacks(altered.key, positions)]):
                memory.add(altered.key, passed_by, memory.get(unchanged.key, passed_by), rows.source.table.length)
            return memory.get(altered.key, positions)
        whole = None
        for part in parts:
            answers = memory.get(part.key, positions[part.rows])
            if whole is None:
                whole = empty_like(answers, len(positions))
                whole[:] = answers[0]
            put(whole, part.rows, answers)
        assert whole is not None
        return whole


def _in_batches(wanted: Iterable[_Wanted], size: int) -> Iterator[Pairs]:
    places = variants = np.empty(0, np.intp)
    step = max(size, 2**17)
    for each in wanted:
        for start in range(0, len(each.rows), step):
            more = start + np.flatnonzero(each.rows[start : start + step])
            places, variants = (
                np.concatenate([places, more]),
                np.concatenate([variants, np.full(len(more), each.variant)]),
            )
            while len(places) >= size:
                yield places[:size], variants[:size]
                places, variants = places[size:], variants[size:]
    if len(places):
        yield places, variants


def _answered(
    feed: ModelInputs, method: Method, rows: ChangedRows, batches: Iterable[Pairs], workers: Workers | None
) -> Iterator[Answers]:
    predictor, unanswered = feed.predictor, deque[Pairs]()

    def packed() -> Iterator[Batch]:
        for pairs in batches:
            unanswered.append(pairs)
            yield feed.packed(rows, *pairs, is_for_elsewhere=workers is not None)

    try:
        here = (predictor.answer(each.frame(), method) for each in packed())
        for answer in workers.answers(predictor, method, packed()) if workers else here:
            unanswered.popleft()
            yield predictor.compact(answer, method)
    except Refused as refusal:
        batch, positions = feed.changed_batch(rows, *unanswered[0]), rows.positions[unanswered[0][0]]
        if workers and not refuses(feed, method, batch):
            raise CannotJudge(f"{refusal}\n{_ONLY_ON_A_WORKER}") from refusal
        raise blame(refusal, feed, method, batch, positions, rows.changed_columns) from refusal
