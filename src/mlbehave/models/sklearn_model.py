"""scikit-learn estimators and pipelines, saved with joblib or pickle."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.errors import CannotJudge
from mlbehave.models.base import Model
from mlbehave.models.catboost_model import CatBoostModel
from mlbehave.models.sklearn_inputs import uses_of


def load_pickle(path: Path) -> Model:
    import joblib

    with warnings.catch_warnings():
        warnings.filterwarnings("error", message="Trying to unpickle estimator")
        try:
            native = joblib.load(path)
        except Warning as warning:
            saved, here = (getattr(warning, f"{when}_sklearn_version") for when in ("original", "current"))
            raise CannotJudge(
                f"It was saved with scikit-learn {saved}, and {here} is installed, so its answers cannot be trusted. "
                f"Install {saved}, or train it again."
            ) from warning
    if not hasattr(native, "predict"):
        raise CannotJudge(f"It holds a {type(native).__name__}, which cannot predict.")
    return CatBoostModel(native) if type(native).__module__.startswith("catboost") else SklearnModel(native)


class SklearnModel(Model):
    def __init__(self, native: Any) -> None:
        self.native = native
        self._describe_answers(native)
        names, width = getattr(native, "feature_names_in_", None), getattr(native, "n_features_in_", None)
        self._names = None if names is None else [str(name) for name in names]
        self._takes_array = names is None and width is not None
        uses = uses_of(native, width or 0)
        read = [place for place, use in enumerate(uses) if use.is_read or self._names is None]
        self._uses = [uses[place] for place in read]
        if width is not None:
            self.forms = [use.form for use in self._uses]
            self.inputs = None if self._names is None else [self._names[place] for place in read]

    @property
    def kind(self) -> str:
        steps = getattr(self.native, "steps", None)
        return f"{type(steps[-1][1]).__name__} in a pipeline" if steps else super().kind

    def _describe_answers(self, native: Any) -> None:
        kind = native.__sklearn_tags__().estimator_type if _has_tags(native) else None
        last = native.steps[-1][1] if hasattr(native, "steps") else native
        if (classes := getattr(native, "classes_", None)) is not None:
            if np.ndim(classes[0]):
                raise CannotJudge("It gives several labels a row. Wrap it in a function that gives one.")
            self.task, self.labels = "classification", np.asarray(classes).tolist()
        elif kind == "outlier_detector":
            self.task, self.labels = "classification", [-1, 1]
        elif kind in ("clusterer", "density_estimator"):
            centres = getattr(last, "cluster_centers_", getattr(last, "means_", None))
            self.task, self.labels = "clustering", None if centres is None else list(range(len(centres)))
        elif kind == "regressor":
            self.task = "regression"
        if self.labels is not None and hasattr(native, "predict_proba"):
            self.probabilities = lambda rows: native.predict_proba(self._given(rows))

    def predict(self, rows: pd.DataFrame) -> Any:
        return self.native.predict(self._given(rows))

    def knows(self, place: int, texts: Sequence[str]) -> Sequence[bool]:
        categories = self._uses[place].categories
        return [categories is None or text in categories for text in texts]

    def _given(self, rows: pd.DataFrame) -> Any:
        if self._takes_array:
            return rows.to_numpy()
        # The columns that a pipeline drops need only be present.
        return rows if self._names in (None, self.inputs) else rows.reindex(columns=self._names)


def _has_tags(native: Any) -> bool:
    return any(cls.__name__ == "BaseEstimator" for cls in type(native).__mro__)
