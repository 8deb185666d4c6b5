"""ONNX graphs that take a table: as one tensor, or as one for each column."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.data.columns import Form
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import SEVERAL_ANSWERS
from mlbehave.models.base import Model
from mlbehave.models.extras import library

_LABELS = ("classlabels_strings", "classlabels_ints", "classlabels_int64s")
_CATEGORIES = ("cats_strings", "keys_strings")


class OnnxModel(Model):
    kind = "ONNX"

    def __init__(self, path: Path, inputs: Sequence[str] | None) -> None:
        onnx = library("onnx")
        stored = onnx.load(path, load_external_data=False)
        outside = (each.value for t in stored.graph.initializer for each in t.external_data if each.key == "location")
        self.files = [path.parent / name for name in sorted(set(outside))]
        onnx.load_external_data_for_model(stored, str(path.parent))
        self._categories = set(_attribute_values(stored.graph, _CATEGORIES, every=True))
        labels = _attribute_values(stored.graph, _LABELS, every=False)
        _unzip(stored.graph, onnx)
        self._content = stored.SerializeToString()
        self.native = self._session()
        self._describe_inputs(onnx, inputs)
        self._describe_answers(labels)

    def _session(self) -> Any:
        runtime = library("onnxruntime")
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        return runtime.InferenceSession(self._content, options, ["CPUExecutionProvider"])

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be pickled for a cluster."""
        return {**vars(self), "native": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.native = self._session()

    def _describe_inputs(self, onnx: Any, listed: Sequence[str] | None) -> None:
        #: For each tensor: its name, its type, its columns among the inputs, and whether it is a plain list.
        self._tensors: list[tuple[str, Any, slice, bool]] = []
        tensors, forms = self.native.get_inputs(), list[Form | None]()
        for each in tensors:
            if not each.type.startswith("tensor(") or len(each.shape) > 2:
                raise CannotJudge(f"Its input {each.name} is no table of rows and columns.")
            kind = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(each.type[7:-1].upper()))
            width = each.shape[1] if len(each.shape) == 2 else 1
            width = width if isinstance(width, int) and width > 0 else len(listed or [""])
            self._tensors.append((each.name, kind, slice(len(forms), len(forms) + width), len(each.shape) == 1))
            forms += ["text" if kind.kind == "O" else "number"] * width
        self.forms = forms
        if len(forms) == len(tensors) and not (listed and len(tensors) == 1):
            self.inputs = [each.name for each in tensors]
        fixed = [
            each.shape[0] for each in tensors if each.shape and isinstance(each.shape[0], int) and each.shape[0] > 0
        ]
        self._rows_at_once: int | None = fixed[0] if fixed else None

    def _describe_answers(self, labels: list[Any]) -> None:
        outputs = self.native.get_outputs()
        numbers = [each.name for each in outputs if each.type in ("tensor(float)", "tensor(double)", "tensor(float16)")]
        decided = [each.name for each in outputs if each.type.startswith("tensor(") and each.name not in numbers]
        if not decided and len(numbers) != 1:
            raise CannotJudge(SEVERAL_ANSWERS)
        self._output, self._scores = (decided or numbers)[0], numbers if decided else []
        width = self._width_as_probabilities(numbers, len(labels))
        if decided:
            self.task, self.labels = "classification", labels or (list(range(width)) if width else None)
        elif width:  # A network's softmax.
            self.task, self.labels = "classification", list(range(width))
        self._gives_probabilities = not decided and bool(width)
        if decided and width and width == len(self.labels or ()):
            self.probabilities = lambda rows: np.column_stack(self._run(numbers, rows))

    def _width_as_probabilities(self, outputs: list[str], labels: int) -> int:
        """A graph does not say whether it gives probabilities or plain scores, so a made-up row is tried."""
        text = min(self._categories, default="")
        row = pd.DataFrame([[text if form == "text" else 0 for form in self.forms or ()]])
        with suppress(Exception):
            tried = np.column_stack(self._run(outputs, row))[0] if outputs else []
            return len(tried) if len(tried) > 1 and min(tried) >= 0 and abs(sum(tried) - 1) < 1e-3 else 0
        return labels

    def knows(self, place: int, texts: Sequence[str]) -> Sequence[bool]:
        return [not self._categories or text in self._categories for text in texts]

    def predict(self, rows: pd.DataFrame) -> Any:
        answers, *scores = self._run([self._output, *self._scores], rows)
        if any(np.isnan(each).any() for each in scores):  # It would still name a label.
            raise ValueError("Its scores are NaN.")
        return pd.DataFrame(answers, columns=self.labels) if self._gives_probabilities else answers

    def _run(self, outputs: list[str], rows: pd.DataFrame) -> list[Any]:
        """Each output as a table. A graph made for a fixed number of rows gets that many at a time."""
        tensors = {name: _tensor(rows.iloc[:, part], kind, is_list) for name, kind, part, is_list in self._tensors}
        size, parts = self._rows_at_once or len(rows), []
        for start in range(0, len(rows), size):
            some = np.minimum(np.arange(start, start + size), len(rows) - 1) if self._rows_at_once else ...
            answers = self.native.run(outputs, {name: each[some] for name, each in tensors.items()})
            parts.append([each.reshape(size, -1) for each in answers])
        return [np.concatenate(each)[: len(rows)] for each in zip(*parts, strict=True)]


def _tensor(columns: pd.DataFrame, kind: Any, is_list: bool) -> Any:
    """A cast would turn a gap into a word or a number, and 2.2 into 2."""
    if kind.kind != "f" and columns.isna().to_numpy().any():
        raise ValueError("This input takes no missing value.")
    values = columns.to_numpy(kind)
    if kind.kind in "iub" and (values != columns.to_numpy()).any():
        raise ValueError(f"This input takes only values of the type {kind}.")
    return np.ascontiguousarray(values[:, 0] if is_list else values)


def _attribute_values(graph: Any, wanted: Sequence[str], every: bool) -> list[Any]:
    """Of `every` node that has one of these attributes, or of the last."""
    found = [
        [*(text.decode() for text in each.strings), *each.ints]
        for node in graph.node
        for each in node.attribute
        if each.name in wanted and (each.strings or each.ints)
    ]
    return [value for values in (found if every else found[-1:]) for value in values]


def _unzip(graph: Any, onnx: Any) -> None:
    """ZipMap turns the table of probabilities into a dictionary a row, which takes far longer than predicting."""
    for node in graph.node:
        output = next((each for each in graph.output if node.op_type == "ZipMap" and each.name == node.output[0]), None)
        if output is not None:
            node.CopyFrom(onnx.helper.make_node("Identity", node.input, node.output))
            output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, None))
