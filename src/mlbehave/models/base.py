"""The `Model` protocol that every adapter implements, and the helpers that adapters share."""

import importlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlbehave.data.columns import Floats, Form
from mlbehave.errors import CannotJudge
from mlbehave.models.trees import Head, Splits

Task = Literal["classification", "regression", "clustering"]


class Model(ABC):
    """An adapter implements `predict`, and sets what its file can tell."""

    #: None leaves it to the answers: text, flags and tables of probabilities mean labels.
    task: Task | None = None
    #: Every label that it can give, in the order of its probabilities.
    labels: list[Any] | None = None
    #: The columns that it reads, in its own order.
    inputs: Sequence[str] | None = None
    #: How it takes each input, in the same order. The length is known even where the names are not.
    forms: Sequence[Form | None] | None = None
    #: Whether its one input is a text, or an image, and has no name.
    reads_one_text: bool = False
    reads_one_image: bool = False
    #: The most rows that it should get in one call, where that is fewer than the settings allow.
    most_rows: int | None = None
    #: Whether it leaves its rows as they are, and may be called from several threads.
    is_pure: bool = False
    #: Whether its `splits` may come with a sum of trees that has `moves`.
    sums_moves: bool = False
    #: Whether a cluster should score with it, where there is one.
    can_travel: bool = True
    #: Whether text should arrive as pandas categories.
    takes_categories: bool = False
    #: Whether dates should arrive as texts, in one form for the whole column.
    takes_iso_dates: bool = False
    #: For a model whose `predict` gives labels, the function that gives a column of probabilities for each.
    probabilities: Callable[[pd.DataFrame], Any] | None = None
    #: For a model of two labels with no probabilities, the function that gives a number which rises with the second.
    scores: Callable[[pd.DataFrame], Any] | None = None
    #: Whether it follows scikit-learn's outlier detectors, whose label 1 means normal and -1 an outlier.
    detects_outliers: bool = False
    #: For a model that can show what it makes of the rows before it predicts, the function that gives those features.
    features: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    #: The library's own object.
    native: Any = None
    #: Other files that it was read from.
    files: Sequence[Path] = ()
    #: For the inputs at some places, every category that it knows, where training took their order from pandas.
    categories: Mapping[int, list[Any]] = {}

    @property
    def kind(self) -> str:
        """What it is, in a word or two."""
        return type(self if self.native is None else self.native).__name__

    @abstractmethod
    def predict(self, rows: pd.DataFrame) -> Any:
        """One value a row, or a DataFrame of probabilities with one column a label."""

    def known_categories(self, place: int) -> Sequence[Any] | None:
        """Every category that the input at this place has met in training. None if the model holds no such list."""
        return self.categories.get(place)

    def knows(self, place: int, texts: Sequence[Any]) -> Sequence[bool]:
        """Whether the input at this place has met each of these categories. True where that cannot be told."""
        listed = self.known_categories(place)
        known = {*(listed or ()), *map(str, listed or ())}
        return [listed is None or text in known for text in texts]

    def encoding_parts(self) -> "list[tuple[Callable[[pd.DataFrame], pd.DataFrame], Model]]":
        """Where steps of its own come before categories are encoded: those steps, and the encoder as a model."""
        return []

    def splits_on_categories(self, place: int) -> bool:
        """For a model with no list of categories, whether some category is sure to make a difference to it."""
        return False

    def hashed_categories(self, place: int, texts: Sequence[Any]) -> tuple[list[bool], int] | None:
        """For a model with a hash of every category that it met: whether it met each of these, and how many in all."""
        return None

    def splits(self, place: int) -> Splits | None:
        """Where it splits the input at this place, if its answer stays the same in between."""
        return None

    def heads(self) -> list[Head]:
        """The estimators that its answer follows from, each with its preprocessing. Empty if nothing is known."""
        return [Head(self.splits)]

    def decide(self, probabilities: Floats) -> npt.NDArray[Any]:
        """The place of each row's label, where `predict` gives probabilities."""
        return np.asarray(probabilities.argmax(axis=1))


#: Each optional package, with the extra that brings it.
EXTRAS = {
    "xgboost": "xgboost",
    "lightgbm": "lightgbm",
    "onnx": "onnx",
    "onnxruntime": "onnx",
    "skops": "skops",
    "keras": "keras",
    **dict.fromkeys(["transformers", "huggingface_hub"], "huggingface"),
    "mlflow": "mlflow",
    **dict.fromkeys(["dask", "distributed", "cloudpickle"], "cluster"),
}
_NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "MLFLOW_DISABLE_TELEMETRY": "true", "HF_HUB_DISABLE_TELEMETRY": "1"}


def library(name: str) -> ModuleType:
    os.environ.update(_NO_TELEMETRY)  # They look at it as they are imported.
    return importlib.import_module(name)


def not_installed(error: ImportError) -> CannotJudge | None:
    package = (error.name or "").partition(".")[0]
    if package == "tensorflow":
        return CannotJudge("It needs TensorFlow. If Keras is to run on JAX or PyTorch, set KERAS_BACKEND=jax or torch.")
    if package not in EXTRAS or not isinstance(error, ModuleNotFoundError):
        return None
    return CannotJudge(
        f"It needs {package}, which is not installed. Install mlbehave with its extra [{EXTRAS[package]}], "
        f'as in pip install "/path/to/mlbehave[{EXTRAS[package]}]".'
    )


def as_tensor(columns: pd.DataFrame, dtype: npt.DTypeLike) -> npt.NDArray[Any]:
    """Cast the columns, and raise where that would invent a missing value, cut off a fraction or overflow."""
    kind = np.dtype(dtype).kind
    if kind != "f" and columns.isna().to_numpy().any():
        raise ValueError("This input takes no missing value.")
    with np.errstate(invalid="ignore"):
        values = columns.to_numpy(dtype)
    if kind in "iub" and (values != columns.to_numpy()).any():
        low, high = (0, 1) if kind == "b" else (np.iinfo(values.dtype).min, np.iinfo(values.dtype).max)
        raise ValueError(f"This input takes only whole numbers from {low:,} to {high:,}.")
    return values
