"""What the adapters of the gradient boosting libraries share, and which adapter takes which estimator."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, sensitive
from mlbehave.data.columns import Floats, Form
from mlbehave.models.base import Model

Categories = Mapping[str, list[Any]]


def placed(listed: Categories, inputs: Sequence[str] | None) -> dict[int, list[Any]]:
    """The setting `categories`, by the places of the inputs."""
    index, found = names.Index(list(inputs or ())), {}
    for name, own in listed.items():
        if (place := index.find(name)) is None:
            raise names.unknown("For `categories`, it has no input", name, index.known)
        found[place] = list(own)
    return found


def codes_of(column: pd.Series, known: Callable[[Any], Any], unseen: Callable[[Any], Any], gap: float) -> Any:
    places, held = pd.factorize(column)
    return np.array([*(unseen(each) if (code := known(each)) is None else code for each in held.tolist()), gap])[places]


def form_of(categories: list[Any]) -> Form:
    return "code" if all(type(each) in (int, float) for each in categories) else "text"


class CodedModel(Model):
    """Codes come from the model's own lists, so that no row's answer depends on which others are in its batch."""

    takes_categories = is_pure = True
    float_type: Any = np.float64

    def _describe_inputs(self, width: int, categories: dict[int, list[Any]], codes: Sequence[int]) -> None:
        """`codes` are the places of categories that the model takes as the numbers that they are."""
        self.categories = categories = {place: own for place, own in categories.items() if own}
        self._indexes = {place: names.Index(own, sensitive.ANY_COLUMN) for place, own in categories.items()}
        forms: dict[int, Form] = dict.fromkeys(codes, "code")
        forms |= {place: form_of(own) for place, own in categories.items()}
        self.forms = [forms.get(place, "number") for place in range(width)]

    def _is_number(self, place: int) -> bool:
        return self.forms is not None and self.forms[place] == "number"

    @abstractmethod
    def _answers(self, table: Floats) -> Any:
        """A number for each row, or for each row and label."""

    def _unseen(self, place: int, value: Any) -> float:
        return np.nan

    def _code(self, place: int, value: Any) -> int | None:
        return self._indexes[place].find(value, loosely=False)

    def _table(self, rows: Any) -> Floats:
        """Inside a pipeline, it may get an array."""
        table = np.empty(rows.shape, self.float_type, order="F")
        for place, (_, column) in enumerate(pd.DataFrame(rows).items()):
            table[:, place] = (
                self._coded(place, column) if place in self.categories else column.to_numpy(float, na_value=np.nan)
            )
        return table

    def predict(self, rows: pd.DataFrame) -> Any:
        answers = self._answers(self._table(rows))
        if self.labels is None:
            return answers
        return pd.DataFrame(np.c_[1 - answers, answers] if answers.ndim == 1 else answers, columns=self.labels)

    def _coded(self, place: int, column: pd.Series) -> Any:
        return codes_of(column, partial(self._code, place), partial(self._unseen, place), np.nan)


def package_of(native: object) -> str:
    """Told without importing it."""
    return type(native).__module__.partition(".")[0]


def own_adapter(native: Any, categories: Categories | None = None) -> Model | None:
    """None for a project's own subclass too, which may predict in its own way."""
    package = package_of(native)
    if package == "catboost":
        from mlbehave.models.catboost_model import CatBoostModel

        return CatBoostModel(native)
    if package == "xgboost":
        from mlbehave.models.xgboost_model import XGBoostModel

        return XGBoostModel(native, categories or {})
    if package == "lightgbm":
        from mlbehave.models.lightgbm_model import LightGBMModel

        return LightGBMModel(native, categories or {})
    return None
