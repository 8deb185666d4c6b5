"""Reading the trees of XGBoost, LightGBM and CatBoost for a proof, from what each library saves."""

import re
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from mlbehave.data.columns import Floats, Positions
from mlbehave.models.structure import Forest, Unprovable, set_bits, several_answers
from mlbehave.models.trees import last_below

#: What LightGBM takes for a missing value at a split: nothing, so that NaN is 0, or also a zero.
_NONE_MISSING, _ZERO_MISSING = 0, 1


def xgboost_forest(trees: list[dict[str, Any]]) -> Forest:
    """A value goes left if it is below the threshold as a float32. The categories that a node lists go right."""

    def joined(name: str, dtype: Any) -> Any:
        return np.fromiter(chain.from_iterable(tree[name] for tree in trees), dtype, sum(sizes))

    sizes, members = [len(tree["left_children"]) for tree in trees], {}
    left, right = joined("left_children", np.intp), joined("right_children", np.intp)
    numbers, missing_is_left = joined("split_conditions", np.float32).astype(float), joined("default_left", bool)
    for root, tree in zip(np.cumsum([0, *sizes]).tolist(), trees, strict=False):
        spans = tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"]
        for node, start, size in zip(*spans, strict=True):
            members[root + node] = frozenset(tree["categories"][start : start + size])
    is_turned = np.isin(np.arange(len(left)), list(members))
    return Forest.of(
        sizes,
        np.where(is_turned, right, left),
        np.where(is_turned, left, right),
        feature=np.where(left < 0, -1, joined("split_indices", np.intp)),
        last_lower=last_below(np.where(is_turned, 0, numbers), np.float32, tie_is_lower=False),
        missing_is_lower=missing_is_left != is_turned,
        value=numbers,
        members=members,
    )


def lightgbm_forest(text: str) -> Forest:
    """A value goes left if it is at most the threshold, or among the categories. A leaf's index is stored inverted."""

    def lines(name: str) -> list[str]:
        return re.findall(rf"\n{name}=(.*)", text)

    def at_splits(name: str, dtype: Any, at_leaves: int = 0) -> Any:
        found = np.full(len(splits), at_leaves, dtype)
        found[splits] = np.array(" ".join(lines(name)).split(), dtype)
        return found

    def children(name: str) -> Any:
        stored = at_splits(name, np.intp)
        return np.where(stored < 0, split_counts + ~stored, stored)

    leaves = np.array(lines("num_leaves"), np.intp)
    sizes = 2 * leaves - 1
    tree = np.repeat(np.arange(len(sizes)), sizes)
    split_counts = (leaves - 1)[tree]
    splits = np.arange(len(tree)) - (np.cumsum(sizes) - sizes)[tree] < split_counts
    kinds, thresholds, value = at_splits("decision_type", np.intp), at_splits("threshold", float), np.zeros(len(tree))
    value[~splits] = np.array(" ".join(lines("leaf_value")).split(), float)
    is_category, missing, members = kinds & 1 > 0, (kinds >> 2) & 3, {}
    if ((missing == _ZERO_MISSING) & ~is_category).any():
        raise Unprovable("the model takes zeros for missing values")
    with_sets = np.flatnonzero(np.array(lines("num_cat"), np.intp)).tolist()
    ends, bits = (
        [list(map(int, each.split())) for each in lines(name)] for name in ("cat_boundaries", "cat_threshold")
    )
    sets = dict(zip(with_sets, zip(ends, bits, strict=True), strict=True))
    for node in np.flatnonzero(is_category).tolist():
        (own_ends, own_bits), place = sets[tree[node]], int(thresholds[node])
        members[node] = set_bits(own_bits[own_ends[place] : own_ends[place + 1]])
    return Forest.of(
        sizes.tolist(),
        children("left_child"),
        children("right_child"),
        feature=at_splits("split_feature", np.intp, -1),
        last_lower=thresholds,
        missing_is_lower=np.where(missing == _NONE_MISSING, thresholds >= 0, kinds & 2 > 0) & ~is_category,
        value=value,
        members=members,
    )


def catboost_forest(saved: dict[str, Any]) -> tuple[Forest, list[int], Callable[[Any], Floats]]:
    """Return its trees, the input of each one-hot split, and what gives those splits' sides from rows' leaf indexes.

    The file holds only hashes of categories, so each one-hot split is a feature of its own, after the numbers.
    """
    info, (scale, bias) = saved["features_info"], saved["scale_and_bias"]
    if info.get("ctrs"):
        raise Unprovable("CatBoost turns a category into target statistics. A larger `one_hot_max_size` avoids that")
    if not saved.get("oblivious_trees"):
        raise Unprovable("proofs cover only CatBoost's symmetric trees")
    if len(bias) > 1:
        raise several_answers()
    numbers, categories = info.get("float_features", []), info.get("categorical_features", [])
    one_hot: dict[tuple[int, int], tuple[int, int, int]] = {}

    def test_of(split: dict[str, Any], tree: int, bit: int) -> tuple[int, float, bool]:
        if split["split_type"] == "FloatFeature":
            place = split["float_feature_index"]
            return place, split["border"], numbers[place]["nan_value_treatment"] != "AsTrue"
        if split["split_type"] != "OneHotFeature":
            raise Unprovable("the model splits on features that CatBoost works out itself")
        key = split["cat_feature_index"], split["value"]
        return one_hot.setdefault(key, (len(numbers) + len(one_hot), tree, bit))[0], 0.5, True

    tests, counts, values, sizes = [], list[int](), [], []
    for number, tree in enumerate(saved["oblivious_trees"]):
        # The last split gives the highest bit of a leaf's index, so it is the root.
        own = [test_of(split, number, bit) for bit, split in enumerate(tree["splits"] or ())][::-1]
        tests += [*own, (-1, 0.0, True)]
        counts += [2**depth for depth in range(len(own) + 1)]
        values += [np.zeros(counts[-1] - 1), np.array(tree["leaf_values"], float)]
        sizes.append(2 * counts[-1] - 1)
    feature, borders, missing_is_lower = map(np.array, zip(*tests, strict=True))
    last_lower = last_below(borders.astype(np.float32).astype(float), np.float32, tie_is_lower=True)
    places: Positions = np.concatenate([np.arange(size) for size in sizes])
    forest = Forest.of(
        sizes,
        2 * places + 1,
        2 * places + 2,
        feature=feature.repeat(counts),
        last_lower=last_lower.repeat(counts),
        missing_is_lower=missing_is_lower.repeat(counts),
        value=scale * np.concatenate(values),
    )
    _, trees, bits = np.array(list(one_hot.values()), np.intp).reshape(-1, 3).T
    origins = [categories[place]["flat_feature_index"] for place, _ in one_hot]
    return forest, origins, lambda leaves: ((leaves[:, trees] >> bits) & 1).astype(float)
