"""Importing the libraries that are optional, and saying how to install them."""

import importlib
import os
from types import ModuleType

from mlbehave.errors import CannotJudge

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
