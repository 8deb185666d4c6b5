"""scikit-learn estimators and pipelines, saved with joblib, pickle or skops."""

import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.models.answers import SEVERAL_LABELS
from mlbehave.models.base import Model
from mlbehave.models.coded import Categories, codes_of, placed
from mlbehave.models.extras import library
from mlbehave.models.huggingface_model import HuggingFaceModel
from mlbehave.models.keras_model import KerasModel, is_keras
from mlbehave.models.libraries import own_adapter, package_of
from mlbehave.models.sklearn_inputs import in_order, inputs_of, starts_with_text, uses_of
from mlbehave.models.sklearn_trees import splits_of
from mlbehave.models.splits import Splits
from mlbehave.settings import ModelSettings

_WANTS_CATEGORIES = re.compile("categorical_feature|enable_categorical|pandas dtypes must|Invalid new DataFrame")


def load_pickle(path: Path, settings: ModelSettings) -> Model:
    with same_version():
        return adapted(library("joblib").load(path), settings)


def load_skops(path: Path, settings: ModelSettings) -> Model:
    skops = library("skops.io")
    if not (types := set(skops.get_untrusted_types(file=path))) <= set(settings.trusted):
        raise CannotJudge(
            "It holds types that skops does not trust by itself. If you trust the file, put this in the model's "
            f"settings: trusted = {json.dumps(sorted(types))}"
        )
    with same_version():
        return adapted(skops.load(path, trusted=list(settings.trusted)), settings)


@contextmanager
def same_version() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("error", message="Trying to unpickle estimator")
        try:
            yield
        except Warning as warning:
            saved, here = (getattr(warning, f"{when}_sklearn_version") for when in ("original", "current"))
            raise CannotJudge(
                f"It was saved with scikit-learn {saved}, and {here} is installed, so its answers cannot be trusted. "
                f"Install {saved}, or train it again."
            ) from warning


def adapted(native: Any, settings: ModelSettings) -> Model:
    if not hasattr(native, "predict"):
        raise CannotJudge(f"It holds a {type(native).__name__}, which cannot predict.")
    if package_of(native) == "transformers":
        return HuggingFaceModel(native)
    if is_keras(native):
        return KerasModel(native)
    return own_adapter(native, settings.categories) or SklearnModel(native, settings.categories)


class SklearnModel(Model):
    def __init__(self, native: Any, listed: Categories) -> None:
        self.native = native
        self._describe_answers(native)
        self._names, width = inputs_of(native)
        self._takes_array = self._names is None and width is not None
        if starts_with_text(native):
            self.reads_one_text, self._names, width = True, None, 1
        uses = uses_of(native, width or 0)
        for place, own in placed(listed, self._names).items():
            uses[place] = in_order(own)
        self._read = [place for place, use in enumerate(uses) if use.is_read or self._names is None]
        self._uses = [uses[place] for place in self._read]
        if width is not None:
            self.forms = [use.form for use in self._uses]
            self.inputs = None if self._names is None else [self._names[place] for place in self._read]

    @property
    def kind(self) -> str:
        steps = getattr(self.native, "steps", None)
        return f"{type(steps[-1][1]).__name__} in a pipeline" if steps else super().kind

    def _describe_answers(self, native: Any) -> None:
        kind = native.__sklearn_tags__().estimator_type if _has_tags(native) else None
        last = native.steps[-1][1] if hasattr(native, "steps") else native
        if (classes := getattr(native, "classes_", None)) is not None:
            if np.ndim(classes[0]):
                raise CannotJudge(SEVERAL_LABELS)
            self.task, self.labels = "classification", np.asarray(classes).tolist()
        elif kind == "outlier_detector":
            self.task, self.labels = "classification", [-1, 1]
        elif kind in ("clusterer", "density_estimator"):
            centres = getattr(last, "cluster_centers_", getattr(last, "means_", None))
            self.task, self.labels = "clustering", None if centres is None else list(range(len(centres)))
        elif kind == "regressor":
            self.task = "regression"
        if self.labels is not None and hasattr(native, "predict_proba"):
            self.probabilities = lambda rows: self._asked(native.predict_proba, rows)

    def predict(self, rows: pd.DataFrame) -> Any:
        return self._asked(self.native.predict, rows)

    def _asked(self, method: Callable[[Any], Any], rows: pd.DataFrame) -> Any:
        try:
            return method(self._given(rows))
        except ValueError as error:
            if not _WANTS_CATEGORIES.search(str(error)):
                raise
            raise CannotJudge(
                "A booster inside it needs pandas categories. List them in its settings, in the order that they had in "
                f'training: categories = {{ "COLUMN" = ["a", "b"] }}. ({in_a_line(error)})'
            ) from error

    def knows(self, place: int, texts: Sequence[str]) -> Sequence[bool]:
        categories = self._uses[place].categories
        return [categories is None or text in categories for text in texts]

    def splits(self, place: int) -> Splits | None:
        splits = splits_of(self.native, self._read[place]) if self._read else None
        return splits and splits.behind(self._given)

    def _given(self, rows: pd.DataFrame) -> Any:
        for name, use in zip(rows.columns, self._uses, strict=False):
            if use.order is not None:
                rows = rows.assign(**{name: _as_category(rows[name], use.order)})
        if self.reads_one_text:
            return rows.iloc[:, 0].tolist()
        if self._takes_array:
            return rows.to_numpy()
        # The columns that a pipeline drops need only be present.
        return rows if self._names in (None, self.inputs) else rows.reindex(columns=self._names)


def _as_category(column: pd.Series, order: tuple[Any, ...]) -> pd.Categorical:
    """A value that is none of these comes after them, for the model to take or refuse in its own way."""
    index = names.Index(list(order))
    codes = codes_of(column, lambda each: index.find(each, loosely=False), index.add, -1)
    return pd.Categorical.from_codes(codes, pd.Index(index.known))


def _has_tags(native: Any) -> bool:
    return any(cls.__name__ == "BaseEstimator" for cls in type(native).__mro__)
