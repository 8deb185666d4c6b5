"""What an ONNX graph tells of its trees and of the categories that it knows."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from mlbehave.models.extras import library
from mlbehave.models.splits import Splits, last_below
from mlbehave.models.tree_nodes import Nodes, splits_in

_TREES = "TreeEnsembleClassifier", "TreeEnsembleRegressor", "TreeEnsemble"
#: In the order in which TreeEnsemble numbers them.
_MODES = "BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER"
_ENCODERS = "OneHotEncoder", "LabelEncoder", "CategoryMapper"
#: These hand on values as they are, or fill in the missing ones.
_HANDING_ON = (
    "ArrayFeatureExtractor", "Cast", "Concat", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze",
    "Unsqueeze", "Where",
)  # fmt: skip


def attributes_of(node: Any) -> dict[str, Any]:
    """Texts are decoded, and tensors become arrays."""
    onnx = library("onnx")

    def plain(value: Any) -> Any:
        if isinstance(value, onnx.TensorProto):
            return onnx.numpy_helper.to_array(value)
        is_texts = isinstance(value, list) and value and isinstance(value[0], bytes)
        return [each.decode() for each in value] if is_texts else value

    return {each.name: plain(onnx.helper.get_attribute_value(each)) for each in node.attribute}


def first_trees(graph: Any) -> tuple[list[int], bool]:
    """The places of the tree nodes that the inputs reach first, and whether the outputs follow from those alone."""
    reached, found = {each.name for each in graph.input} - {each.name for each in graph.initializer}, []
    for place, node in enumerate(graph.node):
        has_subgraph = any(each.HasField("g") for each in node.attribute)
        if node.op_type in _TREES and node.input[0] in reached:
            found.append(place)
        elif has_subgraph or (node.op_type != "Shape" and reached.intersection(node.input)):
            reached.update(node.output)
    return found, not any(each.name in reached for each in graph.output)


def known_categories(graph: Any) -> dict[str, list[Any]]:
    """By the name of an input, the categories of every encoder that it reaches unchanged."""
    sources, found = {each.name: {each.name} for each in graph.input}, dict[str, list[Any]]()
    for node in graph.node:
        inputs = {name for each in node.input for name in sources.get(each, ())}
        if node.op_type in _HANDING_ON:
            sources |= dict.fromkeys(node.output, inputs)
        for name in inputs if node.op_type in _ENCODERS else ():
            found.setdefault(name, []).extend(_categories(attributes_of(node)))
    return found


def _categories(attributes: dict[str, Any]) -> Iterator[Any]:
    for name in "cats_strings", "keys_strings", "cats_int64s", "keys_int64s":
        if len(listed := attributes.get(name, ())) > 1:  # An imputer looks up its one marker in this way too.
            yield from listed


class TreeEnsemble:
    """The trees of one node, which compare in the float type `kind`."""

    def __init__(self, node: Any, kind: Any) -> None:
        self._given = given = attributes_of(node)
        self._kind, self._features = kind, np.array(given["nodes_featureids"], np.intp)
        modes = given["nodes_modes"]
        self._modes = np.array(_MODES)[modes] if node.op_type == "TreeEnsemble" else np.array(modes)
        listed = next(
            given[name] for name in ("nodes_splits", "nodes_values_as_tensor", "nodes_values") if name in given
        )
        self._thresholds = np.array(listed).astype(kind).astype(float)

    def _is(self, *modes: str) -> Any:
        return np.isin(self._modes, [f"BRANCH_{each}" for each in modes])

    def splits(self, place: int) -> Splits | None:
        if "nodes_treeids" in self._given and not self._is("EQ", "NEQ", "MEMBER").any():
            return splits_in(self._trees, place)
        own = self._features == place
        if (own & self._is("MEMBER")).any():
            return None
        sides = (("LEQ", "GT"), True), (("LT", "GTE"), False)
        return Splits.joined(
            [Splits.at(self._thresholds[own & self._is(*modes, "EQ", "NEQ")], self._kind, tie) for modes, tie in sides]
        )

    @cached_property
    def _trees(self) -> list[Nodes]:
        names = "treeids", "nodeids", "falsenodeids", "truenodeids"
        trees, numbers, if_false, if_true = (np.array(self._given[f"nodes_{name}"]) for name in names)
        true_is_lower = self._is("LEQ", "LT")
        missing_is_true = np.array(self._given.get("nodes_missing_value_tracks_true") or False, bool)
        features = np.where(self._modes == "LEAF", -1, self._features)
        with_tie, without = (last_below(self._thresholds, self._kind, tie) for tie in (True, False))
        last_lower, missing_is_lower = (
            np.where(self._is("LEQ", "GT"), with_tie, without),
            missing_is_true == true_is_lower,
        )
        children = np.where(true_is_lower[:, None], np.c_[if_false, if_true], np.c_[if_true, if_false])
        found = []
        for own in np.split(np.arange(len(trees)), np.flatnonzero(np.diff(trees)) + 1):
            order = np.argsort(numbers[own])
            places = order[np.searchsorted(numbers[own], children[own], sorter=order).clip(max=len(own) - 1)]
            found.append(Nodes(features[own], last_lower[own], places, missing_is_lower[own]))
        return found
