"""The adapter for Keras models that take one image, or a table: as one tensor, or as one for each column."""

import json
import math
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, words
from mlbehave.data.columns import Form
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import softmax
from mlbehave.models.base import Model, as_tensor, library
from mlbehave.models.keras_calls import Forward, by_key, is_row_by_row
from mlbehave.models.several import SAY_WHICH, Heads, column_names, with_names
from mlbehave.models.tensors import ROWS_AT_ONCE, in_shape
from mlbehave.settings import ModelSettings

#: So many logits hardly ever all lie between 0 and 1.
ROWS_THAT_SHOW_A_RANGE = 20
_SIGMOIDS = "sigmoid", "hardsigmoid"
_TO_PROBABILITIES = *_SIGMOIDS, "softmax"
#: Layers and operations that hand on the same values when the model predicts.
_KEEP_VALUES = "flatten", "reshape", "squeeze", "expanddims", "cast", "identity", "dropout"


def is_keras(native: Any) -> bool:
    return any(each.__module__.startswith("keras.src.models") for each in type(native).__mro__)


def load_keras(path: Path, settings: ModelSettings | None = None) -> Model:
    """Load a model without compiling it, so that a project's own loss need not be importable."""
    with zipfile.ZipFile(path) as archive:
        compiled = json.loads(archive.read("config.json")).get("compile_config")
    return KerasModel(library("keras").saving.load_model(path, compile=False), compiled=compiled, settings=settings)


class KerasModel(Model):
    """A Keras model. One that is about to be trained is told its `inputs`, and the `y_true` that it will learn."""

    kind = "Keras"

    def __init__(
        self,
        native: Any,
        inputs: Sequence[str] | None = None,
        y_true: pd.Series | None = None,
        compiled: Any = None,
        settings: ModelSettings | None = None,
    ) -> None:
        self.native, self._keras, self._settings = native, library("keras"), settings or ModelSettings("")
        self._forward, self.is_pure = Forward(native), is_row_by_row(native)
        self._describe_inputs(inputs)
        loss = (compiled or (native.get_compile_config() if native.compiled else None) or {}).get("loss")
        self._loss = json.dumps(loss, default=str).lower().replace("_", "")
        self._describe_outputs(loss is not None, y_true)

    def _describe_outputs(self, has_loss: bool, y_true: pd.Series | None) -> None:
        native, settings, heads = self.native, self._settings, _heads(self.native) or self._tried_heads()
        last_step = _last_step(native)
        last = _name_of(last_step)
        self._gives_logits = '"fromlogits": true' in self._loss and last not in _TO_PROBABILITIES
        is_built_in = all(type(each).__module__.startswith("keras.") for each in (native, last_step))
        #: A project's own code, or a step such as an average, may hide a sigmoid.
        self._may_hide_sigmoid = not (is_built_in and getattr(last_step, "weights", None))
        is_binary = "binary" in self._loss or '"bce"' in self._loss
        is_classifier = any(name in self._loss for name in ("crossentropy", '"bce"', '"cce"'))
        #: Whether each output is a yes-or-no question of its own.
        self._has_separate_outputs = last != "softmax" and (is_binary or not is_classifier)
        says_labels = is_classifier or last == "softmax" or (last in _TO_PROBABILITIES and not has_loss)
        known, self.task = column_names(heads, settings.outputs), "regression"
        asks_each = is_binary and (last in _SIGMOIDS or self._gives_logits) and len(known) > 1 and y_true is None
        if settings.multilabel:
            self._check_multilabel(heads, last)
            self.task, self.is_multilabel, self.labels = (
                "classification",
                True,
                None if None in known else known or None,
            )
        elif len(heads) > 1 or len(settings.outputs) > 1 or not says_labels:  # Each head has a loss of its own.
            self.outputs = known if len(known) > 1 else None
        elif asks_each:
            self.task, self.is_multilabel = "classification", True
        else:
            self.task, self.labels = "classification", self._labels(y_true)

    def _tried_heads(self) -> Heads:
        """Return the heads that a subclassed model gives for a row of zeros, or none if it takes no such row."""
        with suppress(Exception):
            if self.native.built and self._settings.inputs and not self._tensors:
                found = self._forward(np.zeros((1, len(self._settings.inputs)), np.float32), 1)
                return [(key if isinstance(key, str) else None, each.size) for key, each in found.items()]
        return []

    def _check_multilabel(self, heads: Heads, last: str) -> None:
        if last == "softmax":
            raise CannotJudge("Its softmax picks one label a row, so its settings cannot say multilabel = true.")
        if len(heads) > 1 and ('"fromlogits": true' in self._loss or any(width > 1 for _, width in heads)):
            raise CannotJudge(
                "To stand for a label, each of its heads must give one probability. Wrap it in a function that gives "
                "a column of probabilities for each label."
            )

    def _describe_inputs(self, inputs: Sequence[str] | None) -> None:
        self._tensors = tensors = getattr(self.native, "inputs", None) or []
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
        forms: list[Form | None] = ["text" if each.dtype == "string" else "number" for each in tensors]
        width = (*tensors[0].shape, 1)[1] if len(tensors) == 1 else None
        self.inputs = list(named) or inputs
        self.forms = forms if named else (forms or ["number"]) * (width or len(inputs or ())) or None

    def _labels(self, y_true: pd.Series | None) -> list[Any] | None:
        """Targets that are indexes of its outputs stay so. Other targets stand for the outputs in sorted order."""
        outputs = getattr(self.native, "outputs", None)
        width = outputs[0].shape[-1] if outputs and len(outputs[0].shape) > 1 else 1
        indexes = list(range(max(2, width))) if outputs else []
        if y_true is None:
            return indexes or None
        values = sorted(y_true.unique().tolist())
        if y_true.dtype.kind in "iuf" and set(values) <= set(indexes):
            return indexes
        if (count := len(indexes)) and len(values) != count:
            raise CannotJudge(f"gave a model with outputs for {count} labels, but these rows have {len(values)}.")
        return values

    def tensors(self, rows: pd.DataFrame) -> Any:
        """Return the rows as the tensor, list or dictionary that the model takes."""
        if self.reads_one_image:
            return np.stack([in_shape(each, self.native.inputs[0].shape[1:]) for each in rows.iloc[:, 0]])
        if self._named:
            found = {name: self._tensor(rows[[name]], each) for name, each in self._named.items()}
            return found if self._takes_dict else list(found.values())
        if self._tensors:
            return self._tensor(rows, self._tensors[0])
        # A subclassed model declares no type, and float32 cannot tell large whole numbers apart.
        is_large = all(each.kind in "iu" for each in rows.dtypes) and (rows.abs() > 2**24).to_numpy().any()
        return as_tensor(rows, self._dtype("int64" if is_large and self.native.built else "float32"))

    def _tensor(self, columns: pd.DataFrame, declared: Any) -> Any:
        values = as_tensor(columns, self._dtype(declared.dtype))
        return values[:, 0] if len(declared.shape) == 1 else values

    def _dtype(self, declared: str) -> Any:
        """Return the type that the backend really uses: JAX narrows int64 to int32."""
        if declared == "string":
            return object
        if "float" in declared:
            return np.float64 if declared == "float64" else np.float32
        is_jax = self._keras.backend.backend() == "jax"
        return library("jax").dtypes.canonicalize_dtype(declared) if is_jax else declared

    def targets(self, y_true: pd.Series) -> Any:
        """Return `y_true` as the loss takes it: numbers, label codes or one-hot rows."""
        if self.labels is None:
            return y_true.to_numpy(np.float32)
        codes = pd.Index(self.labels).get_indexer(pd.Index(y_true))
        is_one_hot = any(name in self._loss for name in ("categorical", '"cce"')) and "sparse" not in self._loss
        return np.eye(len(self.labels), dtype=np.float32)[codes] if is_one_hot else codes

    def loss(self, rows: pd.DataFrame, y_true: pd.Series) -> float:
        inputs, targets = self.tensors(rows), self.targets(y_true)
        return float(self.native.evaluate(inputs, targets, ROWS_AT_ONCE, verbose=0, return_dict=True)["loss"])

    def predict(self, rows: pd.DataFrame) -> Any:
        parts = (rows.iloc[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))
        by_part = list(map(self._outputs, parts))
        outputs = np.concatenate([np.hstack(list(each.values())) for each in by_part])
        if self.task == "regression" or self.is_multilabel:
            values = self._from_logits(outputs) if self.is_multilabel and self._gives_logits else outputs
            return with_names(values, self._names(by_part[0]))
        if len(by_part[0]) > 1:
            raise CannotJudge(f"It has several outputs. {SAY_WHICH}")
        return pd.DataFrame(self._probabilities(outputs), columns=self.labels)

    def _outputs(self, rows: pd.DataFrame) -> dict[Any, Any]:
        """Return each output as a table, by key or index."""
        found = {}
        for key, output in self._forward(self.tensors(rows), len(rows)).items():
            if self.task != "regression" and sum(size > 1 for size in output.shape[1:]) > 1:
                raise CannotJudge("It gives a table for each row. Wrap it in a function that gives its labels.")
            values = output.reshape(len(rows), -1)
            found[key] = values if values.itemsize >= 4 else values.astype(np.float32)
        return found

    def _names(self, outputs: dict[Any, Any]) -> Sequence[Any] | None:
        """Return the names of its columns. A subclassed model may show them only in its answers."""
        if not isinstance(next(iter(outputs)), str):
            return self.outputs or self.labels
        heads, settings = [(key, each.shape[1]) for key, each in outputs.items()], self._settings
        own = column_names(heads)
        # Keras's `predict` may sort the keys, so no order can be taken for the one that the settings mean.
        several_targets = settings.targets if len(settings.targets) > 1 else ()
        stated = settings.outputs or (*map(str, settings.labels.values()), *several_targets)
        if list(outputs) != sorted(outputs) and None in map(names.Index(own).find, stated):
            where = "`labels` and `target`" if self.is_multilabel else "`outputs`, in the order of any `target`"
            raise CannotJudge(
                f"Its outputs are a dictionary, which has no sure order. Use their own names, {words.listed(own)}, "
                f"in its settings' {where}."
            )
        return column_names(heads, settings.outputs)

    def _probabilities(self, outputs: Any) -> Any:
        is_single = outputs.shape[1] == 1
        if not is_single and _are_in_range(outputs) and np.allclose(outputs.sum(axis=1), 1):
            return outputs
        if not is_single and self._has_separate_outputs:
            raise CannotJudge(f"Its outputs for a row do not add up to 1. {SAY_WHICH}")
        outputs = self._from_logits(outputs) if self._gives_logits else outputs
        return np.c_[1 - outputs, outputs] if is_single else outputs

    def _from_logits(self, logits: Any) -> Any:
        if self._may_hide_sigmoid and _are_in_range(logits) and len(np.unique(logits)) >= ROWS_THAT_SHOW_A_RANGE:
            raise CannotJudge(
                "Its loss says from_logits=True, but its outputs all lie between 0 and 1, as probabilities do. "
                "Wrap it in a function that gives its probabilities."
            )
        is_each_apart = self.is_multilabel or logits.shape[1] == 1
        return np.exp(-np.logaddexp(0, -logits)) if is_each_apart else softmax(logits)


def _are_in_range(outputs: Any) -> bool:
    return bool(((outputs >= 0) & (outputs <= 1)).all())


def _heads(native: Any) -> Heads:
    """Return the name and the width of each output tensor. A subclassed model declares none."""
    tensors = getattr(native, "outputs", None) or []
    named = list(by_key(native.output).items()) if len(tensors) > 1 and hasattr(native, "output") else []
    if not named or not isinstance(named[0][0], str):
        named = list(zip(getattr(native, "output_names", None) or [None] * len(tensors), tensors, strict=True))
    if any(None in each.shape[1:] for _, each in named):
        return []
    return [(name, math.prod(each.shape[1:])) for name, each in named]


def copy_of(native: Any) -> Any:
    """Return a copy of a Keras model, with the same weights and an optimiser of its own."""
    clone = library("keras").models.clone_model(native)
    if native.built and not clone.built:
        clone.build_from_config(native.get_build_config())
    clone.set_weights(native.get_weights())
    for layer in (each for each in clone._flatten_layers() if hasattr(each, "finalize_state")):
        layer.finalize_state()  # An adapted layer works from copies of its weights.
    if native.compiled:
        optimiser, weights = native.optimizer, native.get_compile_config().get("loss_weights")
        clone.compile(type(optimiser).from_config(optimiser.get_config()), native.loss, weights)
    return clone


def _last_step(part: Any) -> Any:
    """Return the last layer or operation that changes values, looking inside nested models."""
    if not is_keras(part):
        is_idle = type(part).__name__ == "Activation" and _name_of(part) == "linear"
        return None if is_idle or _name_of(part) in _KEEP_VALUES else part
    steps = map(_last_step, reversed(getattr(part, "operations", part.layers)))
    return next((each for each in steps if each is not None), None)


def _name_of(step: Any) -> str:
    """Return the name of a step's activation function, or else of its class."""
    function = getattr(step, "activation", getattr(step, "function", None))
    return str(getattr(function, "__name__", type(step).__name__)).lower().replace("_", "")
