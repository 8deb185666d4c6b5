"""The adapter for MLflow's model folders."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.data.columns import Form
from mlbehave.models.base import Model, as_tensor, library
from mlbehave.models.onnx_model import OnnxModel
from mlbehave.models.several import column_names
from mlbehave.models.sklearn_model import adapter_for, same_version
from mlbehave.models.statsmodels_offsets import fitted_terms
from mlbehave.settings import ModelSettings

_FLAVOURS = "catboost", "xgboost", "lightgbm", "sklearn", "onnx"
_FORMS: dict[str, Form] = {"string": "text", **dict.fromkeys(["double", "float", "long", "integer"], "number")}


def load_mlflow(path: Path, settings: ModelSettings) -> Model:
    """Load the model inside with its library's adapter, for its probabilities and splits, or else as `pyfunc`."""
    described = library("mlflow.models").Model.load(str(path / "MLmodel"))
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    schema = described.signature and described.signature.inputs
    named = schema.input_names() if schema and schema.has_input_names() and not schema.is_tensor_spec() else None
    with same_version():
        if described.flavors.get("python_function", {}).get("loader_module") == "mlflow.statsmodels":
            results = library("mlflow.statsmodels").load_model(str(path))
            if fitted_terms(results.model):  # `pyfunc` would predict without the offset.
                return adapter_for(results, settings)
        if (flavour := _plain_flavour(described)) is None:
            return PythonFunctionModel(library("mlflow.pyfunc").load_model(str(path)), schema, settings)
        if flavour == "onnx":
            model: Model = OnnxModel(path / described.flavors["onnx"]["data"], settings.inputs or named, settings)
        else:
            model = adapter_for(library(f"mlflow.{flavour}").load_model(str(path)), settings)
    if model.inputs is None and named and len(named) == len(model.forms or named):
        model.inputs = named
    return model


def _plain_flavour(described: Any) -> str | None:
    """Return the library of the model inside, if MLflow would do no more than call that model."""
    loader = described.flavors.get("python_function", {}).get("loader_module")
    plain = (each for each in _FLAVOURS if each in described.flavors and loader in (None, f"mlflow.{each}"))
    flavour = next(plain, None)
    # Only for XGBoost does MLflow hand the signature's parameters on to `predict`.
    return None if flavour == "xgboost" and described.signature and described.signature.params else flavour


class PythonFunctionModel(Model):
    """A model that is called through `pyfunc`, with its numbers in the types of its signature."""

    kind = "MLflow function"

    def __init__(self, native: Any, schema: Any, settings: ModelSettings) -> None:
        self.native, self._tensor, self._stated = native, None, settings.outputs
        self._types: dict[str, Any] = {}
        specs = schema.inputs if schema else []
        if len(specs) == 1 and schema.is_tensor_spec() and len(specs[0].shape) == 2:
            self._tensor = specs[0]
            self.forms = ["number"] * self._tensor.shape[1] if self._tensor.shape[1] > 0 else None
        elif specs and schema.has_input_names() and schema.is_tensor_spec():
            self._types = {each.name: each.type for each in specs if each.type.kind in "iuf"}
        elif specs and schema.has_input_names():
            self.inputs = schema.input_names()
            self.forms = [_FORMS.get(getattr(each.type, "name", "")) for each in specs]
            kinds = zip(specs, self.forms, strict=True)
            self._types = {each.name: each.type.to_numpy() for each, form in kinds if form == "number"}

    def predict(self, rows: pd.DataFrame) -> Any:
        typed: Any = rows.copy(deep=False)
        for name in self._types.keys() & set(rows.columns):
            typed[name] = as_tensor(rows[[name]], self._types[name])[:, 0]
        if self._tensor:
            values = as_tensor(rows, self._tensor.type)
            typed = {self._tensor.name: values} if self._tensor.name else values
        output = self.native.predict(typed)
        if isinstance(output, dict):  # A network's named outputs.
            output = _side_by_side(output, self._stated)
        if isinstance(output, pd.DataFrame):
            return output.iloc[:, 0] if output.shape[1] == 1 else output
        is_table = np.ndim(output) == 2 and np.shape(output)[1] > 1
        return pd.DataFrame(output) if is_table and np.allclose(np.sum(output, axis=1), 1, atol=1e-3) else output


def _side_by_side(outputs: dict[str, Any], stated: Sequence[str]) -> Any:
    tables = {name: pd.DataFrame(np.reshape(each, (len(each), -1))) for name, each in outputs.items()}
    known = column_names([(name, each.shape[1]) for name, each in tables.items()], stated)
    table = pd.concat(tables.values(), axis=1)
    return table.to_numpy() if None in known else table.set_axis(known, axis=1)
