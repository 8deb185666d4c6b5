"""Mutations: faults that are put around a model, to see whether a suite notices them."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.data import columns
from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge
from mlbehave.models.predictor import Method, Predictor
from mlbehave.perturbations.arithmetic import are_whole
from mlbehave.tools.study import Column, Study

MOST_INPUTS, MOST_SWAPS, MOST_BIASES, LEAST_VALUES_OF_A_MEASURE = 20, 5, 4, 10
#: The size of a bias and of noise: in log odds, and in parts of a number's spread.
IN_ODDS, IN_SPREADS = 1.0, 0.5
#: From rows, and a table of scores for them, to other scores.
OnScores = Callable[[pd.DataFrame, Floats], Floats]


@dataclass(frozen=True)
class Fault:
    """`about` holds the data's columns that it is about. A model is handed `extra`, which it did not read before."""

    title: str
    about: tuple[str, ...] = ()
    on_rows: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    on_scores: OnScores | None = None
    extra: str | None = None


def faults_of(study: Study) -> Iterator[Fault]:
    inputs, names = study.inputs(MOST_INPUTS), {each.column: each.name for each in study.setup.model_inputs().inputs}
    for column in inputs:
        for title, spoil in _of_column(column):
            yield Fault(f"{column.quoted} {title}", (column.name,), partial(_spoiled, names[column.name], spoil))
    known, first = {each.name for each in study.columns}, study.setup.model_inputs().batch(study.rows.positions[:1], {})
    for name in [each for each in names if each not in known][:MOST_INPUTS]:  # Texts, dates and images.
        ignore = partial(_spoiled, names[name], partial(_always, first[names[name]].iloc[0]))
        yield Fault(f"{words.quoted(study.setup.title(name))} is ignored", (name,), ignore)
    for one, other in list(pairwise(each for each in inputs if each.categories is None))[:MOST_SWAPS]:
        swap = partial(_swapped, names[one.name], names[other.name])
        yield Fault(f"{one.quoted} and {other.quoted} are swapped", (one.name, other.name), swap)
    groups = [each for each in study.columns if each.categories and (each.looks_protected or each.name in study.sway)]
    for column in sorted(groups, key=lambda each: not each.looks_protected)[:MOST_BIASES]:
        group = (column.categories or [])[:2][-1]
        title = f"It is biased against rows where {column.quoted} is {sensitive.quoted(group, column.name)}"
        bias = partial(_biased, study, names.get(column.name, column.name), group)
        yield Fault(title, (column.name,), on_scores=bias, extra=None if column.name in names else column.name)
    mean = study.before.mean(axis=0)
    yield Fault("It always gives the same answer", on_scores=lambda _, scores: np.resize(mean, scores.shape))
    yield Fault("Its answers are noisy", on_scores=partial(_noisy, study))
    if study.is_number:
        yield Fault("Its answers run too high", on_scores=lambda _, scores: scores + IN_SPREADS * study.spread)
        return
    yield Fault("Its labels are swapped", on_scores=lambda _, scores: np.roll(scores, 1, axis=1))
    if study.has_probabilities:
        yield Fault("Its probabilities are too sure", on_scores=lambda _, scores: _to_one(scores**2))


def _of_column(column: Column) -> Iterator[tuple[str, Callable[[pd.Series], Any]]]:
    typical = columns.typical(column.values, column.categories is not None)
    if not column.looks_protected:  # To ignore that would be no fault.
        yield "is ignored", partial(_always, typical)
    if column.categories is None:
        # Each value trades places with the one as far from the other end, so the spread stays as it was.
        held, counts = np.unique(column.ordered, return_counts=True)
        mirrored = (
            held[::-1]
            if len(held) <= LEAST_VALUES_OF_A_MEASURE
            else column.quantile(1 - (counts.cumsum() - counts / 2) / counts.sum())
        )
        yield "is reversed", partial(_through, held, mirrored)
        if len(held) > LEAST_VALUES_OF_A_MEASURE:
            factor = 100 if np.abs(held).max() <= 1 else 10
            yield f"is in another unit, {factor} times as large", lambda values: values.astype(float) * factor
    elif len(column.categories) == 2 == column.values.nunique():
        yield "is reversed", partial(_traded, *column.categories)


def _always(value: Any, values: pd.Series) -> Any:
    if isinstance(value, np.ndarray):
        return pd.Series([value] * len(values), values.index, object)
    return columns.assigned(values, np.ones(len(values), bool), value)


def _through(held: Floats, mirrored: Floats, values: pd.Series) -> Any:
    new = np.interp(values.to_numpy(float), held, mirrored)
    return new.round() if are_whole(held) else new


def _traded(one: Any, other: Any, values: pd.Series) -> pd.Series:
    return columns.assigned(
        columns.assigned(values, np.asarray(values == one), other), np.asarray(values == other), one
    )


def _spoiled(name: str, spoil: Callable[[pd.Series], Any], rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(**{name: spoil(rows[name])}) if name in rows else rows


def _swapped(one: str, other: str, rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(**{one: rows[other], other: rows[one]}) if one in rows and other in rows else rows


def _to_one(odds: Floats) -> Floats:
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _moved(study: Study, scores: Floats, by: Floats, draws: Floats) -> Floats:
    """A bare label cannot move a little, so some of them are changed."""
    if study.is_number:
        return scores + IN_SPREADS * study.spread * by
    if study.has_probabilities:
        return _to_one(scores * np.exp(IN_ODDS * by))
    is_changed = ((by * scores).sum(axis=1) < 0) & (np.abs(draws[:, 0]) > 1)
    return np.where(is_changed[:, None], np.roll(scores, 1, axis=1), scores)


def _biased(study: Study, name: str, group: Any, rows: pd.DataFrame, scores: Floats) -> Floats:
    by = np.zeros(scores.shape)
    by[:, study.sides[0]] = -np.asarray(rows[name] == group, float) if name in rows else 0
    return _moved(study, scores, by, _draws(rows, scores))


def _noisy(study: Study, rows: pd.DataFrame, scores: Floats) -> Floats:
    draws = _draws(rows, scores)
    return _moved(study, scores, draws / np.sqrt(min(2, scores.shape[1])), draws)


def _draws(rows: pd.DataFrame, scores: Floats) -> Floats:
    """Even draws with a deviation of 1, which follow from a row's content and so from no batch."""
    hashes = np.zeros(len(rows), np.uint64)
    for _, column in rows.items():
        if column.dtype == object and isinstance(column.iloc[0], np.ndarray):
            column = column.map(np.ndarray.tobytes)
        column = column.astype(float) if columns.is_number(column) else column
        hashes = hashes * np.uint64(31) + pd.util.hash_pandas_object(column, index=False).to_numpy()
    bits = np.column_stack([pd.util.hash_array(hashes + np.uint64(side)) for side in range(scores.shape[1])])
    return np.asarray((bits / 2.0**64 - 0.5) * np.sqrt(12))


#: A fault must change a label, or move some score by more than this part of the scores' spread.
LEAST_MOVE = 0.03


class Faulty(Predictor):
    """The same to every rule that looks at it, but for its answers."""

    def __init__(self, study: Study, fault: Fault) -> None:
        self._real, self._fault = study.setup.predictor(), fault
        self._values = study.label_values
        vars(self).update(vars(self._real))
        self.was_asked = False
        self.model = copy.copy(self._real.model)
        vars(self.model).update(heads=list, can_travel=False, is_pure=False)
        if fault.extra:
            self.inputs, self.model.forms = [*(self.inputs or ()), fault.extra], [*self._real.forms(), None]

    def _handed_on(self, rows: pd.DataFrame) -> pd.DataFrame:
        self.was_asked = True
        rows = rows.drop(columns=self._fault.extra) if self._fault.extra else rows
        return self._fault.on_rows(rows) if self._fault.on_rows else rows

    def prepared(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self._real.prepared(self._handed_on(rows))

    def answer(self, rows: pd.DataFrame, method: Method) -> pd.Series | pd.DataFrame:
        def real(method: Method) -> pd.Series | pd.DataFrame:
            return self._real.answer(self._handed_on(rows).copy(), method)

        answer, spoil = real(method), self._fault.on_scores
        if spoil is None:
            return answer
        if isinstance(answer, pd.DataFrame):
            return pd.DataFrame(spoil(rows, self._real.compact(answer, method).astype(float)), columns=self._values)
        if not columns.is_text(answer):
            return pd.Series(spoil(rows, answer.to_numpy(float)[:, None])[:, 0])
        own = pd.Index(self._values).get_indexer(pd.Index(answer.astype(object)))
        scores = np.eye(len(self._values))[own]
        if self.model.probabilities:
            scores = self._real.compact(real("probabilities"), "probabilities").astype(float)
        new = spoil(rows, scores).argmax(axis=1)
        # Where the likeliest label stays, so does the model's own decision.
        is_kept = new == scores.argmax(axis=1)
        values = np.where(is_kept, answer.astype(object), np.array(self._values, object)[new])
        return columns.text_column(*pd.factorize(values), like=answer)


def if_it_counts(study: Study, fault: Fault) -> Study | None:
    """One that the model refuses would stop any run at once."""
    try:
        faulty = Study(replace(study.setup, model=Faulty(study, fault)), like=study)
    except CannotJudge:
        return None
    is_moved = np.abs(faulty.before - study.before).max() > LEAST_MOVE * study.spread
    return faulty if is_moved or (faulty.before.argmax(axis=1) != study.before.argmax(axis=1)).any() else None
