"""The optional libraries, and the error for one that is not installed."""

from mlbehave.errors import CannotJudge

#: Each optional package, with the extra that brings it.
EXTRAS = {
    **{name: name for name in ("xgboost", "lightgbm", "skops", "keras", "mlflow", "statsmodels", "torch")},
    "patsy": "statsmodels",
    **dict.fromkeys(["onnx", "onnxruntime"], "onnx"),
    **dict.fromkeys(["transformers", "huggingface_hub"], "huggingface"),
    **dict.fromkeys(["dask", "distributed", "cloudpickle"], "cluster"),
    **dict.fromkeys(["adbc_driver_manager", "adbc_driver_postgresql"], "sql"),
    "deltalake": "delta",
}


def not_installed(error: ImportError) -> CannotJudge | None:
    """Return an error that says how to install a missing optional library, or None if it is not one of those."""
    package = (error.name or "").partition(".")[0]
    if package == "tensorflow":
        return CannotJudge("It needs TensorFlow. If Keras is to run on JAX or PyTorch, set KERAS_BACKEND=jax or torch.")
    if package not in EXTRAS or not isinstance(error, ModuleNotFoundError):
        return None
    return CannotJudge(
        f"It needs {package}, which is not installed. Install mlbehave with its extra [{EXTRAS[package]}], "
        f'as in pip install "/path/to/mlbehave[{EXTRAS[package]}]".'
    )
