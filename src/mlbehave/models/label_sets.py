"""Multi-label answers, in which a row has any number of the labels. Each set of labels is coded as one label."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.data.columns import Mask
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import CommaList, Condition
from mlbehave.models import answers
from mlbehave.models.base import Model
from mlbehave.models.labels import Codes, Labels
from mlbehave.models.outputs import named
from mlbehave.settings import ModelSettings

NO_LABEL = "no label"
_BITS_AT_ONCE = 30


def stated_labels(settings: ModelSettings, model: Model) -> list[Any]:
    """Return a multi-label model's labels in the order of its columns. Empty if only its answers will tell."""
    if model.labels and model.labels != list(range(len(model.labels))):
        return model.labels
    values = list(settings.labels.values())
    if values:
        return sorted(values) if all(type(each) is int for each in values) else values
    return list(settings.targets) if model.task and len(settings.targets) > 1 else model.labels or []


def validated(result: Any, labels: Sequence[Any], settings: ModelSettings) -> pd.DataFrame:
    """Return a multi-label model's answers with a column for each label: probabilities, or true and false."""
    has_names = isinstance(result, pd.DataFrame) and all(isinstance(each, str) for each in result.columns)
    labels = labels or (() if has_names else settings.targets)
    if result.ndim == 1 and all(isinstance(each, list | set | tuple) for each in result):
        result = _from_lists(result, Labels(labels, settings.labels, complete=True))
    elif has_names and settings.labels:  # It may give the labels' names.
        result = result.rename(columns=lambda each: str(settings.labels.get(each, each)))
    if has_names and labels and result.shape[1] != len(labels):
        raise CannotJudge(f"gave {result.shape[1]} labels a row, but its settings list {len(labels)}.")
    table = named(result, labels, "labels")
    if all(each.kind in "iub" for each in table.dtypes) and table.isin([0, 1, False, True]).all(axis=None):
        return table.astype(bool)
    return answers.probabilities(table)


def _from_lists(lists: Any, labels: Labels) -> npt.NDArray[np.bool_]:
    if not labels.values:
        raise CannotJudge("gives a list of labels for each row, so its settings must list all its `labels`.")
    has = np.zeros((len(lists), len(labels.values)), bool)
    for row, given in enumerate(lists):
        for label in given:
            if (code := labels.find(label)) is None:
                raise CannotJudge(f"gave {sensitive.quoted(label, sensitive.OUTPUT)}, which is none of its labels.")
            has[row, code] = True
    return has


def with_or_without(name: str) -> Labels:
    """Return the two labels by which one label of many is judged: a row lacks it or has it."""
    return Labels([False, True], {f"not {name}": False, name: True}, complete=True)


class LabelSets(Labels):
    """The sets of some `single` labels, each named as in "spam, toxic". They are added as they are met."""

    def __init__(self, single: Labels) -> None:
        super().__init__()
        self.single, self._sets = single, dict[tuple[int, ...], int]()

    @property
    def members(self) -> Mask:
        """A matrix that says which labels each set has."""
        has = np.zeros((len(self._sets), len(self.single.values)), bool)
        for labels, code in self._sets.items():
            has[code, labels] = True
        return has

    def _code_of(self, labels: Sequence[int]) -> int:
        if (key := tuple(sorted(set(labels)))) not in self._sets:
            self._sets[key] = super().add(", ".join(sorted(self.single.names[each] for each in key)) or NO_LABEL)
        return self._sets[key]

    def encode_rows(self, has: Mask) -> Codes:
        """Return the code of each row of a matrix that has a column for each label."""
        places = np.zeros(len(has), np.int64)
        for start in range(0, has.shape[1], _BITS_AT_ONCE):
            bits = has[:, start : start + _BITS_AT_ONCE]
            places, distinct = pd.factorize(places << _BITS_AT_ONCE | bits @ (1 << np.arange(bits.shape[1])))
        examples = np.empty(len(distinct), np.intp)
        examples[places] = np.arange(len(has))
        return np.array([self._code_of(np.flatnonzero(has[row]).tolist()) for row in examples], np.int32)[places]

    def find(self, wanted: Any) -> int | None:
        """Return the code of a set that is written with commas, semicolons or bars between its labels."""
        if isinstance(wanted, tuple):
            found = list(map(self.single.find, wanted))
            return None if None in found else self._code_of(found)  # type: ignore[arg-type]
        if (code := self._names.find(wanted, loosely=False)) is not None:
            return code
        whole = self.single.find(wanted)
        if whole is None and names.normalize(wanted) in ("nolabel", "nolabels", "none", "[]", ""):
            return self._code_of([])
        return self.find(tuple(_parts(wanted))) if whole is None else self._code_of([whole])

    def encode_column(self, column: pd.Series, may_be_new: bool = False) -> Codes:
        """Return the codes of a column of sets, each a text or a list."""
        if column.dtype == object:
            column = column.map(lambda cell: cell if pd.api.types.is_scalar(cell) else tuple(cell))
        places, cells = pd.factorize(column)
        codes = list(map(self.find, cells.tolist()))
        if None in codes:
            cell = cells.tolist()[place := codes.index(None)]
            stray = next(
                each for each in (cell if isinstance(cell, tuple) else _parts(cell)) if self.find((each,)) is None
            )
            row = column.index[int((places == place).argmax())] + 1
            problem = f"In row {row:,}, {words.quoted(column.name)} holds a label that the model does not have:"
            raise names.unknown(problem, stray, sorted(self.single.names), source=sensitive.OUTPUT)
        return np.array(codes, np.int32)[places]

    def find_value(self, value: Any) -> int | None:
        return self.find(value)

    def add(self, value: Any) -> int:
        raise self.unknown(value)

    def refuses(self, label: Any) -> bool:
        return True

    def unknown(self, wanted: Any, way_out: str = "") -> CannotJudge:
        return self.single.unknown(next((each for each in _parts(wanted) if self.single.find(each) is None), wanted))

    def places_in(self, other: Labels) -> list[Any]:
        """Return where each of the single labels stands among another model's, which must be the same."""
        theirs = other.single if isinstance(other, LabelSets) else Labels()
        if set(places := list(map(theirs.find, self.single.names))) != set(range(len(theirs.names))):
            raise CannotJudge(
                "The two models do not have the same labels, so compare them a label at a time, as in "
                f"`the recall of {self.single.quoted(0)}`."
            )
        return places

    def translated(self, other: Labels, its_codes: Codes, strictly: bool = False) -> Codes:
        places = self.places_in(other)
        assert isinstance(other, LabelSets)
        return self.encode_rows(other.members[:, places])[its_codes]

    def meeting(self, condition: Condition) -> Mask:
        """Return which sets meet a condition. `include` is about one label, and `be` about the whole set."""
        if condition.operator == "contains":
            if isinstance(condition.values, CommaList):
                raise CannotJudge("For any of these labels, join them with `or`. For all, give each a step of its own.")
            met = self.members[:, [self.single.code(each) for each in condition.values]].any(axis=1)
        elif condition.is_about_gaps and condition.operator == "empty":
            met = ~self.members.any(axis=1)
        elif condition.operator == "is" and all(self.single.find(each) is None for each in condition.values):
            codes = [self.code(each) for each in condition.values]
            met = np.isin(np.arange(len(self._sets)), codes)
        else:
            label = words.quoted(condition.values[0]) if condition.operator == "is" else self.single.quoted(0)
            raise CannotJudge(
                f"A row can have several labels at once. Write `should include {label}` or `should not include "
                f"{label}`, and after `where`, `includes {label}`."
            )
        return np.asarray(met ^ condition.negated)


def _parts(text: Any) -> list[str]:
    return [each.strip(" '\"") for each in re.split("[,;|]", str(text).strip("[]"))]
