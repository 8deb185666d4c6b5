"""The trees in an ONNX graph, and their splits."""

from functools import cached_property
from typing import Any

import numpy as np

from mlbehave.models.base import library
from mlbehave.models.trees import Nodes, Splits, last_below, splits_in

_TREES = "TreeEnsembleClassifier", "TreeEnsembleRegressor", "TreeEnsemble"
#: In the order in which TreeEnsemble numbers them.
_MODES = "BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER"
_THRESHOLDS = "nodes_splits", "nodes_values_as_tensor", "nodes_values"


class TreeEnsemble:
    """The trees of one node of a graph, which compare in the float type `dtype`."""

    def __init__(self, node: Any, dtype: Any) -> None:
        self._attributes = attributes = attributes_of(node)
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


def attributes_of(node: Any) -> dict[str, Any]:
    """Return a node's attributes, with texts decoded and tensors as arrays."""
    onnx = library("onnx")

    def plain(value: Any) -> Any:
        if isinstance(value, onnx.TensorProto):
            return onnx.numpy_helper.to_array(value)
        is_texts = isinstance(value, list) and value and isinstance(value[0], bytes)
        return [each.decode() for each in value] if is_texts else value

    return {each.name: plain(onnx.helper.get_attribute_value(each)) for each in node.attribute}


def first_trees(graph: Any) -> tuple[list[int], bool]:
    """Return the indexes of the tree nodes that the inputs reach first, and whether the outputs follow from those."""
    reached, found = {each.name for each in graph.input} - {each.name for each in graph.initializer}, []
    for place, node in enumerate(graph.node):
        has_subgraph = any(each.HasField("g") for each in node.attribute)
        if node.op_type in _TREES and node.input[0] in reached:
            found.append(place)
        elif has_subgraph or (node.op_type != "Shape" and reached.intersection(node.input)):
            reached.update(node.output)
    return found, not any(each.name in reached for each in graph.output)
