"""The adapter for ONNX graphs that take a table, as one tensor or as one for each column."""

import copy
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.data.columns import Form
from mlbehave.errors import CannotJudge
from mlbehave.models.base import Model, library
from mlbehave.models.onnx_trees import TreeEnsemble, attributes_of, first_trees
from mlbehave.models.several import SAY_WHICH, SEVERAL_TARGETS, are_flags, as_flags, column_names, with_names
from mlbehave.models.tensors import ROWS_AT_ONCE, in_batches
from mlbehave.models.trees import FinalEstimator
from mlbehave.settings import ModelSettings

_ENCODERS = "OneHotEncoder", "LabelEncoder", "CategoryMapper"
_CATEGORIES = "cats_strings", "keys_strings", "cats_int64s", "keys_int64s"
#: These pass values on as they are, or fill in the missing ones.
_PASS_THROUGH = (
    "ArrayFeatureExtractor", "Cast", "Concat", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze",
    "Unsqueeze", "Where",
)  # fmt: skip
_LABELS = ("classlabels_strings", "classlabels_ints", "classlabels_int64s")
_FLOATS = re.compile(r"^(seq\()?tensor\((float|double|float16)\)")
_ROUNDING = 1e-3
_CUT = "mlbehave_inputs_of_trees"


class OnnxModel(Model):
    """An ONNX graph, run by onnxruntime. `inputs` names the columns of its tensors."""

    kind = "ONNX"

    def __init__(self, path: Path, inputs: Sequence[str] | None, settings: ModelSettings | None = None) -> None:
        onnx = library("onnx")
        stored = onnx.load(path, load_external_data=False)
        outside = (each.value for t in stored.graph.initializer for each in t.external_data if each.key == "location")
        self.files = [path.parent / name for name in sorted(set(outside))]
        onnx.load_external_data_for_model(stored, str(path.parent))
        labels = _labels(stored.graph)
        _remove_zip_maps(stored.graph, onnx)
        self._content = stored.SerializeToString()
        #: The outputs that hold a table for each target, and so have the rows second.
        self._by_target = [
            each.name for each in self.native.get_outputs() if list(map(_is_fixed, each.shape)) == [True, False, True]
        ]
        self._describe_inputs(onnx, inputs)
        self._describe_categories(_encoder_categories(stored.graph))
        self._describe_outputs(labels, settings or ModelSettings(""))

    @cached_property
    def native(self) -> Any:
        return _session(self._content)

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be pickled for a cluster."""
        return {name: value for name, value in vars(self).items() if name != "native"}

    def _describe_inputs(self, onnx: Any, listed: Sequence[str] | None) -> None:
        #: For each tensor: its name, its type, its columns among the inputs, and whether it is a plain list.
        self._tensors: list[tuple[str, Any, slice, bool]] = []
        tensors, forms = self.native.get_inputs(), list[Form | None]()
        for each in tensors:
            if not each.type.startswith("tensor(") or len(each.shape) > 2:
                raise CannotJudge(f"Its input {each.name} is no table of rows and columns.")
            dtype = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(each.type[7:-1].upper()))
            width = each.shape[1] if len(each.shape) == 2 else 1
            width = width if _is_fixed(width) else len(listed or [""])
            self._tensors.append((each.name, dtype, slice(len(forms), len(forms) + width), len(each.shape) == 1))
            forms += ["text" if dtype.kind == "O" else "number"] * width
        self.forms = forms
        if len(forms) == len(tensors) and not (listed and len(tensors) == 1):
            self.inputs = [each.name for each in tensors]
        lengths = (each.shape[0] for each in tensors if each.shape)
        self._rows_at_once = next(filter(_is_fixed, lengths), None)

    def _describe_categories(self, by_tensor: dict[str, list[Any]]) -> None:
        """The categories of a tensor of several numbers could belong to any of them."""
        self.categories = {}
        for name, dtype, part, _ in self._tensors:
            if by_tensor.get(name) and (dtype.kind == "O" or (dtype.kind in "iu" and part.stop - part.start == 1)):
                own = [each for each in dict.fromkeys(by_tensor[name]) if isinstance(each, str) == (dtype.kind == "O")]
                self.categories |= dict.fromkeys(range(part.start, part.stop), own) if own else {}

    def _describe_outputs(self, labels: list[Any], settings: ModelSettings) -> None:
        outputs = self.native.get_outputs()
        numbers = [each.name for each in outputs if _FLOATS.search(each.type)]
        label_outputs = [each.name for each in outputs if each.type.startswith("tensor(") and each.name not in numbers]
        if not (label_outputs or numbers):
            raise CannotJudge("It gives neither numbers nor labels.")
        #: The outputs that make up the prediction, and those that hold the scores behind a label.
        self._outputs, self._scores = label_outputs[:1] or numbers, numbers if label_outputs else []
        self._gives_probabilities, tried = False, self._made_up_answers([*label_outputs, *numbers])
        #: The width that a graph declares for an output is often wrong.
        widths = {
            each.name: len(tried[each.name]) if tried else _width(each)
            for each in outputs
            if each.name in (*label_outputs, *numbers)
        }
        says_outputs = len(settings.outputs) > 1 and not settings.multilabel
        if label_outputs and widths[label_outputs[0]] > 1 and not says_outputs:
            self._describe_several_targets(widths, tried)
        elif settings.multilabel and label_outputs and len(widths) > len(label_outputs):
            raise CannotJudge("Its graph picks one label a row, so its settings cannot say multilabel = true.")
        elif settings.multilabel:
            self.task, self.is_multilabel, self._outputs = "classification", True, list(widths)
            self.labels = list(widths) if len(widths) == sum(widths.values()) > 1 else None
        elif says_outputs or (not label_outputs and len(numbers) > 1):
            self._describe_named_outputs(widths, settings.outputs)
        else:
            scores = np.concatenate([[], *(tried[name] for name in numbers)]) if tried else None
            self._describe_one_answer(
                labels, label_outputs, numbers, len(labels) if scores is None else _as_probabilities(scores)
            )
            if self.task is None and sum(widths.values()) > 1:
                self._describe_named_outputs(widths, settings.outputs)

    def _made_up_answers(self, outputs: list[str]) -> dict[str, Any]:
        """Return each output for a made-up row, or none if it takes no such row. A graph does not say what they are."""
        blank = ["" if form == "text" else 0 for form in self.forms or ()]
        row = pd.DataFrame([[self.categories.get(place, [each])[0] for place, each in enumerate(blank)]])
        with suppress(Exception):
            return {name: table[0] for name, table in zip(outputs, self._run(outputs, row), strict=True)}
        return {}

    def _describe_named_outputs(self, widths: dict[str, int], stated: Sequence[str]) -> None:
        self.task, self._outputs, self._scores = "regression", list(widths), []
        self.outputs = column_names(list(widths.items()), stated)

    def _describe_several_targets(self, widths: dict[str, int], tried: dict[str, Any]) -> None:
        """Describe a classifier with a label for each of several targets. With only 0 and 1, it is multi-label."""
        (name,), score_count = self._outputs, sum(widths[each] for each in self._scores)
        if score_count > 2 * widths[name] or not are_flags(tried.get(name, np.zeros(1))):
            raise CannotJudge(SEVERAL_TARGETS)
        self.task, self.is_multilabel = "classification", True
        if tried and score_count:
            with suppress(CannotJudge):  # Its scores may be margins.
                _label_probabilities(*(tried[each][None] for each in (name, *self._scores)))
                self.probabilities = lambda rows: _label_probabilities(*self._run([name, *self._scores], rows))

    def _describe_one_answer(self, labels: list[Any], label_outputs: list[str], numbers: list[str], width: int) -> None:
        """`width` is the number of its probabilities, or 0 if its numbers are none."""
        outputs = self.native.get_outputs()
        if label_outputs:
            self.task, self.labels = "classification", labels or (list(range(width)) if width else None)
        elif width:  # A network's softmax.
            self.task, self.labels = "classification", list(range(width))
        self._gives_probabilities = not label_outputs and bool(width)
        if label_outputs and width and width == len(self.labels or ()):
            self.probabilities = lambda rows: np.column_stack(self._run(numbers, rows))
        elif label_outputs and len(labels) == 2 and len(numbers) == 1:
            self.scores = self._margins
        elif (label_outputs, numbers) == (["label"], ["scores"]) and not labels and outputs[1].shape[1:] == [1]:
            self.labels, self.detects_outliers = [-1, 1], True
            self.scores = lambda rows: self._run(numbers, rows)[0]

    def _margins(self, rows: pd.DataFrame) -> Any:
        """Operators differ in which column holds the second label's margin, so the label gives the sign."""
        labels, margins = self._run([*self._outputs, *self._scores], rows)
        if margins.shape[1] == 2 and not np.allclose(margins[:, 0], -margins[:, 1], equal_nan=True):
            return margins[:, 1] - margins[:, 0]
        return np.abs(margins[:, 0]) * np.where(labels[:, 0] == (self.labels or [])[1], 1, -1)

    def final_estimators(self) -> list[FinalEstimator]:
        stored = library("onnx").load_from_string(self._content)
        places, are_all = first_trees(stored.graph)
        return [self._tree_estimator(stored, place) for place in places] + [FinalEstimator()] * (not are_all)

    def _tree_estimator(self, stored: Any, place: int) -> FinalEstimator:
        """Return the tree node at this index as an estimator. The graph, cut off before it, is its preprocessing."""
        node, before = stored.graph.node[place], copy.deepcopy(stored)
        del before.graph.node[place:], before.graph.output[:]
        before.graph.node.append(library("onnx").helper.make_node("Identity", node.input[:1], [_CUT]))
        before.graph.output.add(name=_CUT)
        session = _session(before.SerializeToString())
        trees = TreeEnsemble(node, np.float64 if session.get_outputs()[0].type == "tensor(double)" else np.float32)
        if [name for name, *_ in self._tensors] == [node.input[0]]:
            return FinalEstimator(trees.splits)
        return FinalEstimator(trees.splits, lambda rows: self._run([_CUT], rows, session)[0])

    def predict(self, rows: pd.DataFrame) -> Any:
        found = self._run([*self._outputs, *self._scores], rows)
        tables, scores = found[: len(self._outputs)], found[len(self._outputs) :]
        if any(np.isnan(each).any() for each in scores):  # It would still name a label.
            raise ValueError("Its scores are NaN.")
        if self.outputs and any(each.dtype.kind != "f" for each in tables):
            mixed = pd.concat(map(pd.DataFrame, tables), axis=1, ignore_index=True)
            return mixed if None in self.outputs else mixed.set_axis(list(self.outputs), axis=1)
        output = np.hstack(tables) if len(tables) > 1 else tables[0]
        if self.is_multilabel and output.dtype.kind != "f":
            return as_flags(output)
        if not self._gives_probabilities:
            return with_names(output, self.labels if self.is_multilabel else self.outputs)
        if (np.abs(output.sum(axis=1) - 1) > 10 * _ROUNDING).any():
            raise CannotJudge(f"Its outputs add up to 1 for some rows only. {SAY_WHICH}")
        return pd.DataFrame(output, columns=self.labels)

    def _run(self, outputs: list[str], rows: pd.DataFrame, session: Any = None) -> list[Any]:
        """Return each output as a table. Batches are small, as a converted forest may hold a number a row and leaf."""
        tensors = {name: _tensor(rows.iloc[:, part], dtype, is_list) for name, dtype, part, is_list in self._tensors}

        def run(arrays: list[Any]) -> list[Any]:
            found = (session or self.native).run(outputs, dict(zip(tensors, arrays, strict=True)))
            # A classifier of several targets gives a table for each.
            return [
                np.hstack(list(each)) if name in self._by_target or isinstance(each, list) else each
                for name, each in zip(outputs, found, strict=True)
            ]

        return in_batches(run, list(tensors.values()), self._rows_at_once or 1, self._rows_at_once or ROWS_AT_ONCE)


def _is_fixed(size: Any) -> bool:
    return isinstance(size, int) and size > 0


def _width(output: Any) -> int:
    """Return how many values a row an output declares."""
    return math.prod(filter(_is_fixed, output.shape[1:]))


def _as_probabilities(scores: Any) -> int:
    """Return the number of one row's scores if they look like probabilities, or else 0."""
    return len(scores) if len(scores) > 1 and scores.min() >= 0 and abs(scores.sum() - 1) < _ROUNDING else 0


def _label_probabilities(labels: Any, *scores: Any) -> Any:
    """Return the probability of each label of a multi-label classifier, whose scores may also hold those of 0."""
    found = np.hstack(scores)
    found = found[:, 1::2] if found.shape[1] == 2 * labels.shape[1] else found
    # A probability is at most a half away from its label.
    if found.shape != labels.shape or (np.abs(found - labels) > 0.5 + _ROUNDING).any() or found.min() < -_ROUNDING:
        raise CannotJudge("Its scores are not the probabilities of its labels.")
    return found


def _encoder_categories(graph: Any) -> dict[str, list[Any]]:
    """Return, by the name of an input, the categories of every encoder that it reaches unchanged."""
    sources, found = {each.name: {each.name} for each in graph.input}, dict[str, list[Any]]()
    for node in graph.node:
        inputs = {name for each in node.input for name in sources.get(each, ())}
        if node.op_type in _PASS_THROUGH:
            sources |= dict.fromkeys(node.output, inputs)
        elif node.op_type in _ENCODERS:
            attributes = attributes_of(node)  # An imputer looks up its one marker in this way too.
            lists = [own for key in _CATEGORIES if len(own := attributes.get(key, ())) > 1]
            for name in inputs:
                found.setdefault(name, []).extend(chain(*lists))
    return found


def _session(content: bytes) -> Any:
    runtime = library("onnxruntime")
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    return runtime.InferenceSession(content, options, ["CPUExecutionProvider"])


def _tensor(columns: pd.DataFrame, dtype: Any, is_list: bool) -> Any:
    """A plain cast would turn a missing value into a word or a number, and 2.2 into 2."""
    if dtype.kind != "f" and columns.isna().to_numpy().any():
        raise ValueError("This input takes no missing value.")
    values = columns.to_numpy(dtype)
    if dtype.kind in "iub" and (values != columns.to_numpy()).any():
        raise ValueError(f"This input takes only values of the type {dtype}.")
    return np.ascontiguousarray(values[:, 0] if is_list else values)


def _labels(graph: Any) -> list[Any]:
    """Return the labels of the last node that lists any."""
    attributes = (each for node in reversed(graph.node) for each in reversed(node.attribute) if each.name in _LABELS)
    return next(filter(None, ([*map(bytes.decode, each.strings), *each.ints] for each in attributes)), [])


def _remove_zip_maps(graph: Any, onnx: Any) -> None:
    """ZipMap turns the table of probabilities into a dictionary a row, which takes far longer than predicting."""
    for node in graph.node:
        output = next((each for each in graph.output if node.op_type == "ZipMap" and each.name == node.output[0]), None)
        if output is not None:
            node.CopyFrom(onnx.helper.make_node("Identity", node.input, node.output))
            output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, None))
