"""CatBoost's symmetric trees and its categories, read from the model's JSON, to score a tree at a time.

A leaf's index has one bit for each level of its tree. Most of CatBoost's time goes on its counters of categories
(CTRs), so its own `ntree_end` would save nothing. Instead it is asked once which way each combination of categories and
borders goes at such a level.
"""

import json
import math
import os
import tempfile
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import catboost
import numpy as np
import pandas as pd

from mlbehave.data.columns import Floats
from mlbehave.models.trees import Margin

#: A counter's key for a category is its signed hash times the square of this. An empty slot has the highest key.
_MULTIPLIER, _EMPTY = 0x4906BA494954CB65, 2**64 - 1
_CATEGORY_KEYS = {"cat_feature_index", "combination_element"}
MOST_COMBINATIONS, ROWS_AT_ONCE = 60_000, 4096
#: `predict` is quicker than `margin_changes` unless each core has this many trees for each border that a row crosses.
TREES_PER_CROSSING = 5
#: Sorting and encoding the rows costs about as much as this many crossings.
LEAST_CROSSINGS = 10
_ALL = slice(None)


class Level(NamedTuple):
    """One level of a tree: the borders and categorical inputs that it looks at, by the indexes of the inputs."""

    borders: tuple[tuple[int, tuple[float, ...]], ...]
    categories: tuple[int, ...] = ()

    def borders_of(self, place: int) -> tuple[float, ...]:
        return next((own for at, own in self.borders if at == place), ())


class Tree(NamedTuple):
    """A symmetric tree: its index in the model, the values of its leaves, and its levels."""

    number: int
    leaves: Floats
    levels: list[Level]
    #: The smallest type that holds the index of a leaf.
    leaf_dtype: Any


class SymmetricTrees:
    """A model's trees, as its JSON has them. There are none if they are not symmetric."""

    def __init__(self, native: Any) -> None:
        saved = as_json(native)
        self.native, self.trees = native, list[Tree]()
        known, numbers = _levels(saved["features_info"]), saved["features_info"].get("float_features", [])
        for number, tree in enumerate(saved.get("oblivious_trees", ())):
            levels = [known[each["split_index"]] for each in tree["splits"] or ()]
            leaves = saved["scale_and_bias"][0] * np.reshape(tree["leaf_values"], (2 ** len(levels), -1))
            dtype = np.uint8 if len(levels) <= 8 else np.uint16
            self.trees.append(Tree(number, leaves[:, 0] if leaves.shape[1] == 1 else leaves, levels, dtype))
        self.missing_is_highest = {n["flat_feature_index"] for n in numbers if n["nan_value_treatment"] == "AsTrue"}


def counted_categories(native: Any, place: int, texts: Sequence[Any], pool: Any) -> tuple[list[bool], int] | None:
    """Return whether this input's own counter holds each of the `texts` in the `pool`, and how many it holds.

    None if there is no such counter, as for an input that is one-hot encoded.
    """
    saved = as_json(native, pool)
    features = saved["features_info"]
    places = [each["flat_feature_index"] for each in features.get("categorical_features", [])]
    for name, counter in saved.get("ctr_data", {}).items():
        parts = json.loads(name)["identifier"]
        if [places[each["cat_feature_index"]] if each.keys() == _CATEGORY_KEYS else None for each in parts] == [place]:
            keys = set(map(int, counter["hash_map"][:: counter["hash_stride"]])) - {_EMPTY}
            hashes = {each["value"]: (each["hash"] ^ 2**31) - 2**31 for each in features["cat_features_hash"]}
            return [hashes[str(each)] * _MULTIPLIER**2 % 2**64 in keys for each in texts], len(keys)
    return None


class TreesOnInput:
    """The trees that split on one input, the varied one, at the index `place`. `as_input` makes CatBoost's rows."""

    def __init__(self, saved: SymmetricTrees, place: int, as_input: Callable[[Any], pd.DataFrame]) -> None:
        self.saved, self.place, self._as_input = saved, place, as_input
        self.trees = [tree for tree in saved.trees if any(level.borders_of(place) for level in tree.levels)]
        self.borders = [sorted({b for level in tree.levels for b in level.borders_of(place)}) for tree in self.trees]
        levels = dict.fromkeys(level for tree in self.trees for level in tree.levels)
        self.category_levels = [level for level in levels if level.categories]
        self.others = {at for level in levels for at, _ in level.borders} - {place}
        by_tree = [[(n, each, each.borders_of(place)) for n, each in enumerate(tree.levels)] for tree in self.trees]
        #: For each tree, the levels that depend on the varied input and those that do not: depth, level and borders.
        self.varying = [[each for each in own if each[2]] for own in by_tree]
        self.fixed = [[each for each in own if not each[2]] for own in by_tree]
        self.categories: dict[int, pd.Index] = {}
        #: For a tree and a level with categories: its bit, by how many own borders are passed and by combination.
        self.bits: dict[tuple[int, int], Any] = {}

    def as_compared(self, values: pd.Series, place: int, dtype: Any) -> Floats:
        """Return the values as floats, with a missing one as the infinity that CatBoost takes it for."""
        with np.errstate(over="ignore"):
            floats = values.to_numpy().astype(dtype)
        is_highest = place in self.saved.missing_is_highest
        return np.asarray(np.fmin(floats, np.inf) if is_highest else np.fmax(floats, -np.inf))

    def margin_of(self, rows: Any) -> Margin:
        return _EncodedRows(self, self._as_input(rows)).margin

    def margin_changes(self, rows: pd.DataFrame, after: Any) -> Floats | None:
        """Return how much each row's margin changes, or None if `predict` is quicker or the change reorders the rows.

        Sorted by the input, the rows that cross a border lie together.
        """
        old, new = (self.as_compared(each, self.place, float) for each in (rows.iloc[:, self.place], after))
        order = np.argsort(old)
        with np.errstate(over="ignore"):
            old, new = old[order].astype(np.float32), new[order].astype(np.float32)
        borders = np.array([border for own in self.borders for border in own], np.float32)
        trees = np.repeat(np.arange(len(self.trees)), list(map(len, self.borders)))
        ends, starts = np.searchsorted(old, borders, "right"), np.searchsorted(new, borders, "right")
        crossings = max(LEAST_CROSSINGS, np.abs(ends - starts).sum() / len(old))
        trees_per_core = len(self.saved.trees) / (os.cpu_count() or 1)
        if (new[1:] < new[:-1]).any() or trees_per_core < TREES_PER_CROSSING * crossings:
            return None
        batch = _EncodedRows(self, self._as_input(rows), order)
        found = np.zeros((len(old), *self.trees[0].leaves.shape[1:]))
        for tree, border, start, end in zip(trees.tolist(), borders.tolist(), starts, ends, strict=True):
            if start < end:
                found[start:end] += batch.step(tree, border, slice(start, end))
            elif end < start:
                found[end:start] -= batch.step(tree, border, slice(end, start))
        changes = np.empty_like(found)
        changes[order] = found
        return changes

    def probe_categories(self, like: pd.DataFrame, categories: dict[int, pd.Index]) -> None:
        """Ask CatBoost which way each combination goes at each level with categories. `like` is any one row.

        A combination is one category of each of the level's inputs, and one side of each of its borders.
        """
        if all(at in self.categories and self.categories[at].equals(each) for at, each in categories.items()):
            return
        axes = {level: self._axes(level, categories) for level in self.category_levels}
        sizes = [math.prod(map(len, each.values())) for each in axes.values()]
        if sum(sizes) > MOST_COMBINATIONS:
            raise OverflowError("There are too many combinations to ask about each.")
        spans = {level: slice(end - size, end) for level, size, end in zip(axes, sizes, accumulate(sizes), strict=True)}
        types = dict.fromkeys((at for own in axes.values() for at in own), float) | dict.fromkeys(categories, object)
        probes = {at: np.repeat(like.iloc[:, at].to_numpy(types.get(at)), sum(sizes)) for at in range(like.shape[1])}
        for level, own in axes.items():
            for (at, values), places in zip(own.items(), np.indices(tuple(map(len, own.values()))), strict=True):
                probes[at][spans[level]] = np.asarray(values)[places.ravel()]
        table, numbers = pd.DataFrame(probes).set_axis(like.columns, axis=1), [tree.number for tree in self.trees]
        parts = (table.iloc[start : start + ROWS_AT_ONCE] for start in range(0, len(table), ROWS_AT_ONCE))
        leaves = np.vstack([self.saved.native.calc_leaf_indexes(each).astype(np.uint16)[:, numbers] for each in parts])
        for number, tree in enumerate(self.trees):
            for depth, level in ((depth, each) for depth, each in enumerate(tree.levels) if each.categories):
                bits = (leaves[spans[level], number] & (1 << depth)).astype(tree.leaf_dtype)
                self.bits[number, depth] = bits.reshape(len(level.borders_of(self.place)) + 1, -1)
        self.categories = categories

    def _axes(self, level: Level, categories: dict[int, pd.Index]) -> dict[int, Any]:
        borders = sorted(level.borders, key=lambda each: each[0] != self.place)  # The varied input comes first.
        return {at: [*own, np.inf] for at, own in borders} | {at: categories[at] for at in level.categories}


class _EncodedRows:
    """A batch of rows, encoded so that their leaves can be found for any value of the varied input."""

    def __init__(self, forest: TreesOnInput, rows: pd.DataFrame, order: Any = _ALL) -> None:
        self._forest, self._rows = forest, rows
        used = {at for level in forest.category_levels for at in level.categories}
        categoricals = {at: pd.Categorical(rows.iloc[:, at]) for at in used}
        if any(each.codes.min() < 0 for each in categoricals.values()):
            raise ValueError("CatBoost takes no missing category.")
        forest.probe_categories(rows.iloc[:1], {at: each.categories for at, each in categoricals.items()})
        codes = {at: each.codes[order].astype(np.uint16) for at, each in categoricals.items()}
        self._numbers = {at: forest.as_compared(rows.iloc[:, at], at, np.float32)[order] for at in forest.others}
        self._combinations = {level: self._combinations_at(level, codes) for level in forest.category_levels}
        self._all_fixed_bits = cache(lambda tree: self._fixed_bits(tree, slice(0, len(rows))))

    def _combinations_at(self, level: Level, codes: dict[int, Any]) -> Any:
        combinations = np.zeros(len(self._rows), np.uint16)
        for at, borders in (each for each in level.borders if each[0] != self._forest.place):
            combinations *= len(borders) + 1
            for border in borders:
                combinations += self._numbers[at] > border
        for at in level.categories:
            combinations *= len(self._forest.categories[at])
            combinations += codes[at]
        return combinations

    def margin(self, tree: int | None, value: float) -> Floats:
        if tree is not None:
            leaf, shift = self._leaf(tree, float(np.float32(value)), _ALL, self._all_fixed_bits(tree))
            return np.asarray(self._forest.trees[tree].leaves[shift:].take(leaf, axis=0, mode="wrap"))
        rows = self._rows.assign(**{self._rows.columns[self._forest.place]: value})
        return np.asarray(catboost.CatBoost.predict(self._forest.saved.native, rows, prediction_type="RawFormulaVal"))

    def _fixed_bits(self, number: int, some: slice) -> Any:
        """Return the bits of a tree's leaf index that do not depend on the varied input."""
        forest, tree = self._forest, self._forest.trees[number]
        leaf = np.zeros(some.stop - some.start, tree.leaf_dtype)
        for depth, level, _ in forest.fixed[number]:
            if level.categories:
                leaf += forest.bits[number, depth][0].take(self._combinations[level][some], mode="wrap")
            else:
                ((at, (border,)),) = level.borders
                leaf += (self._numbers[at][some] > border).view(np.uint8) * leaf.dtype.type(1 << depth)
        return leaf

    def step(self, number: int, border: float, some: slice) -> Any:
        """Return what a tree adds to these rows as the varied input rises past a border."""
        leaves, fixed = self._forest.trees[number].leaves, self._fixed_bits(number, some)
        lower, below = self._leaf(number, border, some, fixed)
        upper, above = self._leaf(number, math.nextafter(border, math.inf), some, fixed)
        if lower is upper:
            return (leaves[above:] - leaves[below:][: len(leaves) - above]).take(fixed, axis=0, mode="wrap")
        return leaves[above:].take(upper, axis=0, mode="wrap") - leaves[below:].take(lower, axis=0, mode="wrap")

    def _leaf(self, number: int, value: float, some: slice, fixed: Any) -> tuple[Any, int]:
        """Return each row's leaf index as two terms. The second is the same for all, which saves a pass."""
        leaf, shift = fixed, 0
        for depth, level, borders in self._forest.varying[number]:
            passed = bisect_left(borders, value)
            if level.categories:
                bits = self._forest.bits[number, depth][passed]
                leaf = leaf + bits.take(self._combinations[level][some], mode="wrap")
            else:
                shift += passed << depth
        return leaf, shift


def as_json(native: Any, pool: Any = None) -> Any:
    """With a `pool`, the JSON holds the hash of each category in it."""
    with tempfile.TemporaryDirectory() as folder:
        native.save_model(str(file := Path(folder, "model.json")), format="json", pool=pool)
        return json.loads(file.read_bytes())


def _levels(features: dict[str, Any]) -> list[Level]:
    """Return the level for each split index. Those count the borders, then one-hot values, then counters."""
    numbers, categories = features.get("float_features", []), features.get("categorical_features", [])

    def level(sides: list[tuple[Any, float]], categorical: list[Any]) -> Level:
        pairs = sorted({(number["flat_feature_index"], float(np.float32(border))) for number, border in sides})
        borders = tuple((at, tuple(own for place, own in pairs if place == at)) for at in dict(pairs))
        return Level(borders, tuple(sorted({each["flat_feature_index"] for each in categorical})))

    found = [level([(each, border)], []) for each in numbers for border in each["borders"] or ()]
    found += [level([], [each]) for each in categories for _ in each.get("values") or ()]
    for counter in features.get("ctrs", []):
        parts = counter["elements"]
        sides = [(numbers[each["float_feature_index"]], each["border"]) for each in parts if "border" in each]
        categorical = [categories[each["cat_feature_index"]] for each in parts if "border" not in each]
        found += [level(sides, categorical)] * len(counter["borders"])
    return found
