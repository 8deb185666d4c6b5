"""MLflow's model folders."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.data.columns import Form
from mlbehave.models.base import Model
from mlbehave.models.extras import library
from mlbehave.models.onnx_model import OnnxModel
from mlbehave.models.sklearn_model import adapted, same_version
from mlbehave.settings import ModelSettings

MARKER = "MLmodel"
_FLAVOURS = "catboost", "xgboost", "lightgbm", "sklearn"
_FORMS: dict[str, Form] = {"string": "text", **dict.fromkeys(["double", "float", "long", "integer"], "number")}


def load_mlflow(path: Path, settings: ModelSettings) -> Model:
    """Where the model inside has an adapter, that gives its probabilities and splits too."""
    described = library("mlflow.models").Model.load(str(path / MARKER))
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    schema = described.signature and described.signature.inputs
    named = schema.input_names() if schema and schema.has_input_names() and not schema.is_tensor_spec() else None
    with same_version():
        if flavour := next((each for each in _FLAVOURS if each in described.flavors), None):
            model = adapted(library(f"mlflow.{flavour}").load_model(str(path)), settings)
        elif "onnx" in described.flavors:
            model = OnnxModel(path / described.flavors["onnx"]["data"], settings.inputs or named)
        else:
            return PythonFunctionModel(library("mlflow.pyfunc").load_model(str(path)), schema)
    if model.inputs is None and named and len(named) == len(model.forms or named):
        model.inputs = named
    return model


class PythonFunctionModel(Model):
    """MLflow refuses a number of another type than its signature's, so they are cast where nothing is lost."""

    kind = "MLflow function"

    def __init__(self, native: Any, schema: Any) -> None:
        self.native, self._tensor = native, None
        self._types: dict[str, Any] = {}
        if schema and schema.is_tensor_spec() and len(schema.inputs) == 1 and len(schema.inputs[0].shape) == 2:
            self._tensor = schema.inputs[0]
            self.forms = ["number"] * self._tensor.shape[1] if self._tensor.shape[1] > 0 else None
        elif schema and not schema.is_tensor_spec() and schema.has_input_names():
            self.inputs = schema.input_names()
            self.forms = [_FORMS.get(getattr(each.type, "name", "")) for each in schema.inputs]
            kinds = zip(schema.inputs, self.forms, strict=True)
            self._types = {each.name: each.type.to_numpy() for each, form in kinds if form == "number"}

    def predict(self, rows: pd.DataFrame) -> Any:
        fit = {name: kind for name, kind in self._types.items() if kind.kind == "f" or (rows[name] % 1 == 0).all()}
        answers = self.native.predict(rows.to_numpy(self._tensor.type) if self._tensor else rows.astype(fit))
        if isinstance(answers, pd.DataFrame):
            return answers.iloc[:, 0] if answers.shape[1] == 1 else answers
        is_table = np.ndim(answers) == 2 and np.shape(answers)[1] > 1
        return pd.DataFrame(answers) if is_table and np.allclose(np.sum(answers, axis=1), 1, atol=1e-3) else answers
