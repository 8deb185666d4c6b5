"""Keras models that take one image, or a table: as one tensor, or as one for each column."""

import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.data.columns import Form
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import SEVERAL_ANSWERS, softmax
from mlbehave.models.base import Model
from mlbehave.models.extras import library

ROWS_AT_ONCE = 8192


def is_keras(native: Any) -> bool:
    return any(each.__module__.startswith("keras.src.models") for each in type(native).__mro__)


def load_keras(path: Path) -> Model:
    """Not compiled, so that a project's own loss need not be at hand."""
    with zipfile.ZipFile(path) as archive:
        compiled = json.loads(archive.read("config.json")).get("compile_config")
    return KerasModel(library("keras").saving.load_model(path, compile=False), compiled=compiled)


def copy_of(native: Any) -> Any:
    """With the same weights, and an optimiser of its own."""
    twin = library("keras").models.clone_model(native)
    if native.built and not twin.built:
        twin.build_from_config(native.get_build_config())
    twin.set_weights(native.get_weights())
    for layer in (each for each in twin._flatten_layers() if hasattr(each, "finalize_state")):
        layer.finalize_state()  # An adapted layer works from copies of its weights.
    if native.compiled:
        optimiser, weights = native.optimizer, native.get_compile_config().get("loss_weights")
        twin.compile(type(optimiser).from_config(optimiser.get_config()), native.loss, weights)
    return twin


def _in_shape(pixels: Any, shape: tuple[int | None, ...]) -> Any:
    """In the model's size and channels, as Keras's own loader would bring it there. The values keep their scale."""
    from PIL import Image

    planes, (height, width, channels) = np.atleast_3d(pixels).astype(np.float32), (*shape, 1)[:3]
    if channels == 1 and planes.shape[2] >= 3:
        planes = planes[..., :3] @ np.array([[0.299], [0.587], [0.114]], np.float32)
    elif channels == 3 and planes.shape[2] == 4:
        planes = planes[..., :3]
    elif channels and planes.shape[2] == 1:
        planes = planes.repeat(channels, axis=2)
    if (size := (width or planes.shape[1], height or planes.shape[0])) != planes.shape[1::-1]:
        resized: Any = (
            Image.fromarray(each).resize(size, Image.Resampling.BILINEAR) for each in planes.transpose(2, 0, 1)
        )
        planes = np.dstack(list(resized))
    return planes if len(shape) == 3 else planes[..., 0]


class KerasModel(Model):
    kind = "Keras"

    def __init__(
        self, native: Any, inputs: Sequence[str] | None = None, answers: pd.Series | None = None, compiled: Any = None
    ) -> None:
        """One that is about to be trained is told its `inputs`, and the `answers` that it will learn."""
        self.native, self._keras = native, library("keras")
        self._describe_inputs(inputs)
        loss = (compiled or (native.get_compile_config() if native.compiled else None) or {}).get("loss")
        self._loss = json.dumps(loss, default=str).lower().replace("_", "")
        self._gives_logits = '"fromlogits": true' in self._loss
        is_classifier = any(name in self._loss for name in ("crossentropy", '"bce"', '"cce"'))
        last = self._last_activation(native)
        if is_classifier or last == "softmax" or (last == "sigmoid" and loss is None):
            self.task, self.labels = "classification", self._labels(answers)
        else:
            self.task = "regression"

    def _describe_inputs(self, inputs: Sequence[str] | None) -> None:
        tensors = getattr(self.native, "inputs", None) or []
        self.reads_one_image = len(tensors) == 1 and len(tensors[0].shape) in (3, 4)
        if self.reads_one_image:
            self._named, self.inputs, self.forms = {}, inputs, [None]
            return
        if any(len(each.shape) > 2 for each in tensors):
            raise CannotJudge("Its input is neither a table of rows and columns nor one image.")
        structure = getattr(self.native, "input", None) if len(tensors) > 1 else None
        named = structure if isinstance(structure, dict) else {each.name: each for each in structure or ()}
        if any(len(each.shape) == 2 and each.shape[1] != 1 for each in named.values()):
            raise CannotJudge("It takes several tables. Wrap it in a function that makes them.")
        self._named, self._takes_dict = named, isinstance(structure, dict)
        forms: list[Form | None] = ["text" if each.dtype == "string" else "number" for each in named.values()]
        width = tensors[0].shape[-1] if len(tensors) == 1 else None
        self.inputs = list(named) or inputs
        self.forms = forms or ["number"] * (width or len(inputs or ())) or None

    def _last_activation(self, layer: Any) -> str:
        if is_keras(layer) and layer.layers:
            return self._last_activation(layer.layers[-1])
        return str(getattr(getattr(layer, "activation", None), "__name__", type(layer).__name__)).lower()

    def _labels(self, answers: pd.Series | None) -> list[Any] | None:
        """Answers that are places among its outputs stay so. Others stand for them in sorted order."""
        outputs = getattr(self.native, "outputs", None)
        places = (
            list(range(max(2, outputs[0].shape[-1])))
            if outputs and len(outputs[0].shape) > 1
            else [0, 1] * bool(outputs)
        )
        if answers is None:
            return places or None
        held = sorted(answers.unique().tolist())
        if answers.dtype.kind in "iuf" and set(held) <= set(places):
            return places
        if places and len(held) != len(places):
            raise CannotJudge(f"gave a model with outputs for {len(places)} labels, but these rows have {len(held)}.")
        return held

    def tensors(self, rows: pd.DataFrame) -> Any:
        if self.reads_one_image:
            return np.stack([_in_shape(each, self.native.inputs[0].shape[1:]) for each in rows.iloc[:, 0]])
        if not self._named:
            return rows.to_numpy(np.float32)
        found = {
            name: rows[name].to_numpy(object if each.dtype == "string" else each.dtype).reshape(-1, *each.shape[1:])
            for name, each in self._named.items()
        }
        return found if self._takes_dict else list(found.values())

    def targets(self, answers: pd.Series) -> Any:
        if self.labels is None:
            return answers.to_numpy(np.float32)
        codes = pd.Index(self.labels).get_indexer(pd.Index(answers))
        is_one_hot = any(name in self._loss for name in ("categorical", '"cce"')) and "sparse" not in self._loss
        return np.eye(len(self.labels), dtype=np.float32)[codes] if is_one_hot else codes

    def loss(self, rows: pd.DataFrame, answers: pd.Series) -> float:
        found = self.native.evaluate(
            self.tensors(rows), self.targets(answers), ROWS_AT_ONCE, verbose=0, return_dict=True
        )
        return float(found["loss"])

    def predict(self, rows: pd.DataFrame) -> Any:
        """By a plain call, which leaves alone whatever `fit` has set up."""
        parts = (rows.iloc[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))
        outputs = [self.native(self.tensors(each), training=False) for each in parts]
        if isinstance(outputs[0], dict | list | tuple):
            raise CannotJudge(SEVERAL_ANSWERS)
        answers = np.concatenate([self._keras.ops.convert_to_numpy(each) for each in outputs]).reshape(len(rows), -1)
        if self.task == "regression":
            return answers
        if self._gives_logits:
            answers = softmax(np.c_[np.zeros_like(answers), answers] if answers.shape[1] == 1 else answers)
        return pd.DataFrame(np.c_[1 - answers, answers] if answers.shape[1] == 1 else answers, columns=self.labels)
