"""The adapter for ONNX graphs that take a table, as one tensor or as one for each column."""

import copy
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
from mlbehave.models.answers import SEVERAL_ANSWERS
from mlbehave.models.base import Model, library
from mlbehave.models.trees import FinalEstimator, Nodes, Splits, last_below, splits_in

_TREES = "TreeEnsembleClassifier", "TreeEnsembleRegressor", "TreeEnsemble"
#: In the order in which TreeEnsemble numbers them.
_MODES = "BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER"
_THRESHOLDS = "nodes_splits", "nodes_values_as_tensor", "nodes_values"
_ENCODERS = "OneHotEncoder", "LabelEncoder", "CategoryMapper"
_CATEGORIES = "cats_strings", "keys_strings", "cats_int64s", "keys_int64s"
#: These pass values on as they are, or fill in the missing ones.
_PASS_THROUGH = (
    "ArrayFeatureExtractor", "Cast", "Concat", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze",
    "Unsqueeze", "Where",
)  # fmt: skip
_LABELS = ("classlabels_strings", "classlabels_ints", "classlabels_int64s")
_CUT = "mlbehave_inputs_of_trees"


class OnnxModel(Model):
    """An ONNX graph, run by onnxruntime. `inputs` is the setting of that name."""

    kind = "ONNX"

    def __init__(self, path: Path, inputs: Sequence[str] | None) -> None:
        onnx = library("onnx")
        stored = onnx.load(path, load_external_data=False)
        outside = (each.value for t in stored.graph.initializer for each in t.external_data if each.key == "location")
        self.files = [path.parent / name for name in sorted(set(outside))]
        onnx.load_external_data_for_model(stored, str(path.parent))
        labels = _labels(stored.graph)
        _remove_zip_maps(stored.graph, onnx)
        self._content = stored.SerializeToString()
        self._describe_inputs(onnx, inputs)
        self._describe_categories(_encoder_categories(stored.graph))
        self._describe_outputs(labels)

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
            width = width if isinstance(width, int) and width > 0 else len(listed or [""])
            self._tensors.append((each.name, dtype, slice(len(forms), len(forms) + width), len(each.shape) == 1))
            forms += ["text" if dtype.kind == "O" else "number"] * width
        self.forms = forms
        if len(forms) == len(tensors) and not (listed and len(tensors) == 1):
            self.inputs = [each.name for each in tensors]
        lengths = (each.shape[0] for each in tensors if each.shape)
        self._rows_at_once = next((each for each in lengths if isinstance(each, int) and each > 0), None)

    def _describe_categories(self, by_tensor: dict[str, list[Any]]) -> None:
        """The categories of a tensor of several numbers could belong to any of them."""
        self.categories = {}
        for name, dtype, part, _ in self._tensors:
            if by_tensor.get(name) and (dtype.kind == "O" or (dtype.kind in "iu" and part.stop - part.start == 1)):
                own = [each for each in dict.fromkeys(by_tensor[name]) if isinstance(each, str) == (dtype.kind == "O")]
                self.categories |= dict.fromkeys(range(part.start, part.stop), own) if own else {}

    def _describe_outputs(self, labels: list[Any]) -> None:
        outputs = self.native.get_outputs()
        numbers = [each.name for each in outputs if each.type in ("tensor(float)", "tensor(double)", "tensor(float16)")]
        label_outputs = [each.name for each in outputs if each.type.startswith("tensor(") and each.name not in numbers]
        if not label_outputs and len(numbers) != 1:
            raise CannotJudge(SEVERAL_ANSWERS)
        self._output, self._scores = (label_outputs or numbers)[0], numbers if label_outputs else []
        width = self._width_as_probabilities(numbers, len(labels))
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
        labels, margins = self._run([self._output, *self._scores], rows)
        if margins.shape[1] == 2 and not np.allclose(margins[:, 0], -margins[:, 1], equal_nan=True):
            return margins[:, 1] - margins[:, 0]
        return np.abs(margins[:, 0]) * np.where(labels[:, 0] == (self.labels or [])[1], 1, -1)

    def _width_as_probabilities(self, outputs: list[str], labels: int) -> int:
        """A graph does not say whether it gives probabilities or plain scores, so a made-up row is tried."""
        blank = ["" if form == "text" else 0 for form in self.forms or ()]
        row = pd.DataFrame([[self.categories.get(place, [each])[0] for place, each in enumerate(blank)]])
        with suppress(Exception):
            tried = np.column_stack(self._run(outputs, row))[0] if outputs else []
            return len(tried) if len(tried) > 1 and min(tried) >= 0 and abs(sum(tried) - 1) < 1e-3 else 0
        return labels

    def final_estimators(self) -> list[FinalEstimator]:
        stored = library("onnx").load_from_string(self._content)
        places, are_all = _first_trees(stored.graph)
        return [self._tree_estimator(stored, place) for place in places] + [FinalEstimator()] * (not are_all)

    def _tree_estimator(self, stored: Any, place: int) -> FinalEstimator:
        """Return the tree node at this index as an estimator. The graph, cut off before it, is its preprocessing."""
        node, before = stored.graph.node[place], copy.deepcopy(stored)
        del before.graph.node[place:], before.graph.output[:]
        before.graph.node.append(library("onnx").helper.make_node("Identity", node.input[:1], [_CUT]))
        before.graph.output.add(name=_CUT)
        session = _session(before.SerializeToString())
        trees = _TreeEnsemble(node, np.float64 if session.get_outputs()[0].type == "tensor(double)" else np.float32)
        if [name for name, *_ in self._tensors] == [node.input[0]]:
            return FinalEstimator(trees.splits)
        return FinalEstimator(trees.splits, lambda rows: self._run([_CUT], rows, session)[0])

    def predict(self, rows: pd.DataFrame) -> Any:
        output, *scores = self._run([self._output, *self._scores], rows)
        if any(np.isnan(each).any() for each in scores):  # It would still name a label.
            raise ValueError("Its scores are NaN.")
        return pd.DataFrame(output, columns=self.labels) if self._gives_probabilities else output

    def _run(self, outputs: list[str], rows: pd.DataFrame, session: Any = None) -> list[Any]:
        """Return each output as a table. A graph made for a fixed number of rows gets that many at a time."""
        tensors = {name: _tensor(rows.iloc[:, part], dtype, is_list) for name, dtype, part, is_list in self._tensors}
        size, parts = self._rows_at_once or len(rows), []
        for start in range(0, len(rows), size):
            some = np.minimum(np.arange(start, start + size), len(rows) - 1) if self._rows_at_once else ...
            output = (session or self.native).run(outputs, {name: each[some] for name, each in tensors.items()})
            parts.append([each.reshape(size, -1) for each in output])
        return [np.concatenate(each)[: len(rows)] for each in zip(*parts, strict=True)]


class _TreeEnsemble:
    """The trees of one node of a graph, which compare in the float type `dtype`."""

    def __init__(self, node: Any, dtype: Any) -> None:
        self._attributes = attributes = _attributes(node)
        self._dtype, self._features = dtype, np.array(attributes["nodes_featureids"], np.intp)
        modes = attributes["nodes_modes"]
        self._modes = np.array(_MODES)[modes] if node.op_type == "TreeEnsemble" else np.array(modes)
        listed = next(attributes[name] for name in _THRESHOLDS if name in attributes)
        self._thresholds = np.array(listed).astype(dtype).astype(float)

    def _is(self, *modes: str) -> Any:
        return np.isin(self._modes, [f"BRANCH_{each}" for each in modes])

    def splits(self, place: int) -> Splits | None:
        if "nodes_treeids" in self._attributes and not self._is("EQ", "NEQ", "MEMBER").any():
            return splits_in(self._trees, place)
        own = self._features == place
        if (own & self._is("MEMBER")).any():
            return None
        sides = (("LEQ", "GT"), True), (("LT", "GTE"), False)
        thresholds = {tie: self._thresholds[own & self._is(*modes, "EQ", "NEQ")] for modes, tie in sides}
        return Splits.joined([Splits.at(each, self._dtype, tie) for tie, each in thresholds.items()])

    @cached_property
    def _trees(self) -> list[Nodes]:
        names = "treeids", "nodeids", "falsenodeids", "truenodeids"
        trees, numbers, if_false, if_true = (np.array(self._attributes[f"nodes_{name}"]) for name in names)
        true_is_lower = self._is("LEQ", "LT")
        missing_is_true = np.array(self._attributes.get("nodes_missing_value_tracks_true") or False, bool)
        features = np.where(self._modes == "LEAF", -1, self._features)
        with_tie, without = (last_below(self._thresholds, self._dtype, tie) for tie in (True, False))
        last_lower = np.where(self._is("LEQ", "GT"), with_tie, without)
        missing_is_lower = missing_is_true == true_is_lower
        children = np.where(true_is_lower[:, None], np.c_[if_false, if_true], np.c_[if_true, if_false])
        found = []
        for own in np.split(np.arange(len(trees)), np.flatnonzero(np.diff(trees)) + 1):
            order = np.argsort(numbers[own])
            places = order[np.searchsorted(numbers[own], children[own], sorter=order).clip(max=len(own) - 1)]
            found.append(Nodes(features[own], last_lower[own], places, missing_is_lower[own]))
        return found


def _attributes(node: Any) -> dict[str, Any]:
    """Return a node's attributes, with texts decoded and tensors as arrays."""
    onnx = library("onnx")

    def plain(value: Any) -> Any:
        if isinstance(value, onnx.TensorProto):
            return onnx.numpy_helper.to_array(value)
        is_texts = isinstance(value, list) and value and isinstance(value[0], bytes)
        return [each.decode() for each in value] if is_texts else value

    return {each.name: plain(onnx.helper.get_attribute_value(each)) for each in node.attribute}


def _first_trees(graph: Any) -> tuple[list[int], bool]:
    """Return the indexes of the tree nodes that the inputs reach first, and whether the outputs follow from those."""
    reached, found = {each.name for each in graph.input} - {each.name for each in graph.initializer}, []
    for place, node in enumerate(graph.node):
        has_subgraph = any(each.HasField("g") for each in node.attribute)
        if node.op_type in _TREES and node.input[0] in reached:
            found.append(place)
        elif has_subgraph or (node.op_type != "Shape" and reached.intersection(node.input)):
            reached.update(node.output)
    return found, not any(each.name in reached for each in graph.output)


def _encoder_categories(graph: Any) -> dict[str, list[Any]]:
    """Return, by the name of an input, the categories of every encoder that it reaches unchanged."""
    sources, found = {each.name: {each.name} for each in graph.input}, dict[str, list[Any]]()
    for node in graph.node:
        inputs = {name for each in node.input for name in sources.get(each, ())}
        if node.op_type in _PASS_THROUGH:
            sources |= dict.fromkeys(node.output, inputs)
        elif node.op_type in _ENCODERS:
            attributes = _attributes(node)  # An imputer looks up its one marker in this way too.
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
