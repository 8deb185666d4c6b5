"""A model with a fault around it."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from mlbehave.advice.faults import Fault
from mlbehave.advice.study import Study
from mlbehave.data import columns
from mlbehave.errors import CannotJudge
from mlbehave.models.predictor import Method, Predictor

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
