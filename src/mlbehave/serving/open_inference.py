"""The Open Inference Protocol over REST, as KServe, Triton and MLServer speak it."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data.columns import Form
from mlbehave.errors import CannotJudge
from mlbehave.serving.cells import cells_of
from mlbehave.serving.connection import Connection
from mlbehave.serving.protocols import Protocol

_DATATYPES = {bool: "BOOL", int: "INT64", float: "FP64", str: "BYTES"}
#: By the start of a datatype, the values that it can hold as they are.
_HOLDS: dict[str, set[type]] = {
    "BO": {bool},
    "IN": {int},
    "UI": {int},
    "FP": {int, float},
    "BF": {int, float},
    "BY": {str},
}


class _Tensor(msgspec.Struct):
    name: str
    datatype: str
    shape: list[int]
    data: list[Any] = []


class _Tensors(msgspec.Struct):
    inputs: list[_Tensor] | None = None
    outputs: list[_Tensor] | None = None


def _tensors(reply: Any) -> _Tensors:
    try:
        return msgspec.convert(reply, _Tensors)
    except msgspec.ValidationError as error:
        raise CannotJudge(f"Its reply does not follow the Open Inference Protocol. {error}.") from None


class OpenInference(Protocol):
    """The model's metadata says whether it takes a tensor for each column, or one for all."""

    title = "Open Inference Protocol"

    def __init__(self, connection: Connection, inputs: Sequence[str] | None) -> None:
        if not connection.path.endswith("/infer"):
            connection.path = f"{connection.path.rstrip('/')}/infer"
        self.deployment = connection.metadata(connection.path.removesuffix("/infer"))
        metadata = _tensors(self.deployment)
        declared, self._outputs = metadata.inputs or [], metadata.outputs or []
        self._declared, self._only = {each.name: each for each in declared}, None
        width = declared[0].shape[-1] if len(declared) == 1 and len(declared[0].shape) == 2 else 1
        if len(declared) == 1 and (inputs or width != 1):
            self._only = declared[0]
            count = width if width > 0 else len(inputs or ())
            self.forms = [_form(self._only)] * count or None
        elif declared:
            self.inputs, self.forms = list(self._declared), list(map(_form, declared))

    def request(self, rows: pd.DataFrame, fields: Sequence[str]) -> Any:
        cells = {str(name): cells_of(column) for name, column in rows.items()}
        request: dict[str, Any] = {"outputs": [{"name": name} for name in self._with_labels(fields)]} if fields else {}
        if self._only and self._only.name not in cells:
            data = [cell for row in zip(*cells.values(), strict=True) for cell in row]
            return {**request, "inputs": [self._tensor(self._only.name, data, list(rows.shape), is_float=True)]}
        floats = [kind.kind == "f" for kind in rows.dtypes]
        tensors = [
            self._tensor(*each, [len(rows), 1], is_float) for each, is_float in zip(cells.items(), floats, strict=True)
        ]
        # MLServer and KServe make a DataFrame of them only if told to.
        return {**request, "inputs": tensors, "parameters": {"content_type": "pd"}}

    def _with_labels(self, fields: Sequence[str]) -> list[str]:
        """Add any output that may list the labels of a wanted output's scores, so that their order can be checked."""
        shapes = [each.shape for each in self._outputs if each.name in fields and each.shape[1:] not in ([], [1])]
        labels = (each.name for each in self._outputs if each.shape in shapes and each.datatype[:2] not in ("FP", "BF"))
        return list(dict.fromkeys([*fields, *labels]))

    def _tensor(self, name: str, data: list[Any], shape: list[int], is_float: bool) -> dict[str, Any]:
        """The declared datatype is claimed only if it holds the values, since a server may cut 2.2 down to 2."""
        declared = self._declared.get(name)
        if data and isinstance(data[0], np.ndarray):
            shape, data = [len(data), *data[0].shape], np.ravel(data).tolist()
        elif declared and len(declared.shape) == 1:
            shape = shape[:1]
        kinds = set(map(type, data))
        has_gaps = type(None) in kinds
        kinds.discard(type(None))
        if declared and kinds <= _HOLDS.get(declared.datatype[:2], kinds):
            datatype = declared.datatype
        elif kinds <= {int, float} and (is_float or len(kinds) > 1 or (kinds and has_gaps)):
            datatype = "FP64"
        else:
            datatype = _DATATYPES.get(kinds.pop(), "BYTES") if len(kinds) == 1 else "BYTES"
        text = {"parameters": {"content_type": "str"}} if datatype == "BYTES" else {}
        return {"name": name, "shape": shape, "datatype": datatype, "data": data, **text}

    def fields(self, reply: Any) -> Any:
        if not (outputs := _tensors(reply).outputs):
            raise CannotJudge("Its reply holds no `outputs`.")
        return {each.name: _by_row(each) for each in outputs}


def _form(tensor: _Tensor) -> Form | None:
    if len(tensor.shape) > 2 or tensor.datatype == "BOOL":
        return None
    return "text" if tensor.datatype == "BYTES" else "number"


def _by_row(tensor: _Tensor) -> Any:
    """Data may be flat or nested."""
    try:
        cells = np.array(tensor.data, object).reshape(tensor.shape or [1])
        return cells.ravel().tolist() if cells.size == len(cells) else cells.reshape(len(cells), -1).tolist()
    except ValueError:
        raise CannotJudge(f"Its output {words.quoted(tensor.name)} does not fill its shape {tensor.shape}.") from None
