"""The libraries that have an adapter of their own, and how to install those that are optional."""

import importlib
import os
from types import ModuleType
from typing import Any

from mlbehave.errors import CannotJudge
from mlbehave.models.base import Model
from mlbehave.models.coded import Categories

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
