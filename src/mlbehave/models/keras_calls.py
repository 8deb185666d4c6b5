"""Calling a Keras model without `predict`, which would disturb whatever `fit` has set up."""

from contextlib import suppress
from typing import Any

import numpy as np

from mlbehave.errors import CannotJudge
from mlbehave.models.base import library
from mlbehave.models.tensors import ROWS_AT_ONCE

_ROW_BY_ROW = (
    "InputLayer", "Dense", "Activation", "ReLU", "LeakyReLU", "Softmax", "Dropout", "Embedding", "Flatten", "Add",
    "Concatenate", "Rescaling", "Normalization", "BatchNormalization", "LayerNormalization",
)  # fmt: skip


class Forward:
    """A model's forward pass. On JAX, full batches are compiled if the first one gives just what a plain call does."""

    def __init__(self, native: Any) -> None:
        self._native, self._keras = native, library("keras")
        self._may_compile = self._keras.backend.backend() == "jax"
        self._compiled: Any = None
        self._keys: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A compiled function cannot be pickled for a cluster."""
        return Forward, (self._native,)

    def __call__(self, tensors: Any, rows: int) -> dict[Any, Any]:
        """Return each output as an array, by its key or its index."""
        if rows == ROWS_AT_ONCE and self._compiled:
            return self._through(self._compiled, tensors)
        found = self._as_arrays(self._native(tensors, training=False))
        if rows == ROWS_AT_ONCE and self._may_compile:
            self._may_compile, self._keys = False, list(found)
            compiled = library("jax").jit(lambda *given: self._native.stateless_call(*given, training=False)[0])
            with suppress(Exception):  # A project's own layers may not compile.
                if all(map(np.array_equal, self._through(compiled, tensors).values(), found.values())):
                    self._compiled = compiled
        return found

    def _through(self, compiled: Any, tensors: Any) -> dict[Any, Any]:
        variables = self._native.trainable_variables, self._native.non_trainable_variables
        found = self._as_arrays(compiled(*([each.value for each in own] for own in variables), tensors))
        return {key: found[key] for key in self._keys}  # JAX sorts them.

    def _as_arrays(self, outputs: Any) -> dict[Any, Any]:
        return {key: self._keras.ops.convert_to_numpy(each) for key, each in by_key(outputs).items()}


def by_key(outputs: Any) -> dict[Any, Any]:
    """Return a model's output tensors by their keys, or by their indexes where they are in no dictionary."""
    if not isinstance(outputs, dict):
        outputs = dict(enumerate(outputs if isinstance(outputs, list | tuple) else [outputs]))
    if all(hasattr(each, "shape") for each in outputs.values()):
        return dict(outputs)
    if len(tensors := library("keras").tree.flatten(outputs)) > 1:
        raise CannotJudge("Its outputs are nested. Wrap it in a function that gives them as a table.")
    return dict(enumerate(tensors))


def is_row_by_row(part: Any) -> bool:
    """Tell whether it is made only of Keras's own layers that treat each row by itself, and leave nothing to chance."""
    kind, activation = type(part).__name__, getattr(part, "activation", None) or type(part)
    # A layer that was called with training=True stays in that mode.
    is_training = any(node.arguments.kwargs.get("training") for node in part._inbound_nodes)
    if is_training or not all(each.__module__.startswith("keras.") for each in (type(part), activation)):
        return False
    if kind in ("Sequential", "Functional"):
        return all(map(is_row_by_row, getattr(part, "operations", part.layers)))
    return kind in _ROW_BY_ROW and all(axis == -1 or (axis or 0) > 0 for axis in np.ravel(getattr(part, "axis", -1)))
