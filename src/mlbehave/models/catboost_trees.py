"""CatBoost's trees and categories, read from the model's JSON."""

import json
import math
import os
import tempfile
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlbehave.data.columns import Floats
from mlbehave.models.trees import TreeSum

#: A counter's key for a category is its signed hash times the square of this. An empty slot has the highest key.
_MULTIPLIER, _EMPTY = 0x4906BA494954CB65, 2**64 - 1
_A_CATEGORY = {"cat_feature_index", "combination_element"}


class Level(NamedTuple):
    """What a level looks at, by the places of the inputs. With no categories it is a plain split at one border."""

    borders: tuple[tuple[int, tuple[float, ...]], ...]
    categories: tuple[int, ...] = ()

    def borders_of(self, place: int) -> tuple[float, ...]:
        return next((own for at, own in self.borders if at == place), ())


class Tree(NamedTuple):
    number: int
    leaves: Floats
    levels: list[Level]


class Saved:
    """A model's trees, as its JSON has them. There are none if they are not symmetric."""

    def __init__(self, native: Any) -> None:
        saved = _as_json(native)
        self.native, self.trees = native, list[Tree]()
        known, numbers = _levels(saved["features_info"]), saved["features_info"].get("float_features", [])
        for number, tree in enumerate(saved.get("oblivious_trees", ())):
            levels = [known[each["split_index"]] for each in tree["splits"] or ()]
            leaves = saved["scale_and_bias"][0] * np.reshape(tree["leaf_values"], (2 ** len(levels), -1))
            self.trees.append(Tree(number, leaves[:, 0] if leaves.shape[1] == 1 else leaves, levels))
        self.gaps_on_top = {each["flat_feature_index"] for each in numbers if each["nan_value_treatment"] == "AsTrue"}
        self.blend_count = len({each for each in known if each.categories})


def _as_json(native: Any, pool: Any = None) -> Any:
    """With a `pool`, it holds the hash of each category in that."""
    with tempfile.TemporaryDirectory() as folder:
        native.save_model(str(file := Path(folder, "model.json")), format="json", pool=pool)
        return json.loads(file.read_bytes())


def counted_categories(native: Any, place: int, texts: Sequence[Any], pool: Any) -> tuple[list[bool], int] | None:
    """Whether a counter of this input alone holds each of the `texts` in the `pool`, and how many categories it holds.

    None if there is no such counter, as for an input that is one-hot encoded.
    """
    saved = _as_json(native, pool)
    features = saved["features_info"]
    places = [each["flat_feature_index"] for each in features.get("categorical_features", [])]
    for name, counter in saved.get("ctr_data", {}).items():
        parts = json.loads(name)["identifier"]
        if [places[each["cat_feature_index"]] if each.keys() == _A_CATEGORY else None for each in parts] == [place]:
            keys = set(map(int, counter["hash_map"][:: counter["hash_stride"]])) - {_EMPTY}
            hashes = {each["value"]: (each["hash"] ^ 2**31) - 2**31 for each in features["cat_features_hash"]}
            return [hashes[str(each)] * _MULTIPLIER**2 % 2**64 in keys for each in texts], len(keys)
    return None


def _levels(features: dict[str, Any]) -> list[Level]:
    """By the number of a split. They count through the numbers' borders, the one-hot values and then the counters."""
    numbers, categories = features.get("float_features", []), features.get("categorical_features", [])

    def borders(sides: list[tuple[dict[str, Any], float]]) -> tuple[tuple[int, tuple[float, ...]], ...]:
        pairs = sorted({(number["flat_feature_index"], float(np.float32(border))) for number, border in sides})
        return tuple((at, tuple(own for place, own in pairs if place == at)) for at in dict(pairs))

    found = [Level(borders([(each, border)])) for each in numbers for border in each["borders"] or ()]
    found += [Level((), (each["flat_feature_index"],)) for each in categories for _ in each.get("values") or ()]
    for counter in features.get("ctrs", []):
        parts = counter["elements"]
        sides = [(numbers[each["float_feature_index"]], each["border"]) for each in parts if "border" in each]
        kinds = {categories[each["cat_feature_index"]]["flat_feature_index"] for each in parts if "border" not in each}
        found += [Level(borders(sides), tuple(sorted(kinds)))] * len(counter["borders"])
    return found


MOST_KINDS, ROWS_AT_ONCE = 60_000, 4096
#: In nanoseconds for a row, as measured: CatBoost's on one core, and ours.
_ITS_BLEND, _ITS_TREE, _OUR_TREE, _OUR_START = 14, 0.12, 4, 80
_ALL = slice(None)


def tree_sum(saved: Saved, place: int, given: Callable[[Any], pd.DataFrame], is_logarithm: bool) -> TreeSum | None:
    """`given` turns rows into what CatBoost takes."""
    forest = _Forest(saved, place)
    if not forest.trees:
        return None
    return TreeSum(
        list(map(np.array, forest.borders)),
        lambda rows: _Rows(forest, given(rows)).margin,
        lambda rows, after: forest.moves(given(rows), after),
        is_logarithm,
    )


class _Forest:
    """The trees that split on the input at `place`."""

    def __init__(self, saved: Saved, place: int) -> None:
        self.saved, self.place = saved, place
        self.trees = [tree for tree in saved.trees if any(level.borders_of(place) for level in tree.levels)]
        self.borders = [sorted({b for level in tree.levels for b in level.borders_of(place)}) for tree in self.trees]
        self.blends = list(dict.fromkeys(level for tree in self.trees for level in tree.levels if level.categories))
        levels = [
            [(depth, each, each.borders_of(place)) for depth, each in enumerate(tree.levels)] for tree in self.trees
        ]
        #: For each tree, the levels that hang on the input, with their borders, and the others.
        self.moving = [[each for each in own if each[2]] for own in levels]
        self.steady = [[each[:2] for each in own if not each[2]] for own in levels]
        self.others = {at for tree in self.trees for level in tree.levels for at, _ in level.borders} - {place}
        self.categories: dict[int, pd.Index] = {}
        #: For a tree and a level with categories: its bit, by how many own borders are passed and by kind of row.
        self.bits: dict[tuple[int, int], Any] = {}

    def as_compared(self, values: pd.Series, place: int, kind: Any) -> Floats:
        """With a gap at the end that CatBoost puts it at."""
        with np.errstate(over="ignore"):
            floats = values.to_numpy().astype(kind)
        return np.asarray(np.fmin(floats, np.inf) if place in self.saved.gaps_on_top else np.fmax(floats, -np.inf))

    def moves(self, rows: pd.DataFrame, after: Any) -> Floats | None:
        """Sorted by the input, the rows that cross a border lie together, if the change keeps their order."""
        old, new = (self.as_compared(each, self.place, float) for each in (rows.iloc[:, self.place], after))
        order = np.argsort(old)
        with np.errstate(over="ignore"):
            old, new = old[order].astype(np.float32), new[order].astype(np.float32)
        borders = np.array([border for own in self.borders for border in own], np.float32)
        trees = np.repeat(np.arange(len(self.trees)), list(map(len, self.borders)))
        ends, starts = np.searchsorted(old, borders, "right"), np.searchsorted(new, borders, "right")
        ours = _OUR_START + _OUR_TREE * np.abs(ends - starts).sum() / len(old)
        its = _ITS_BLEND * self.saved.blend_count + _ITS_TREE * len(self.saved.trees)
        if (new[1:] < new[:-1]).any() or ours > its / (os.cpu_count() or 1):
            return None
        batch, found = _Rows(self, rows, order), np.zeros((len(old), *self.trees[0].leaves.shape[1:]))
        for tree, border, start, end in zip(
            trees.tolist(), borders.tolist(), starts.tolist(), ends.tolist(), strict=True
        ):
            if start != end:
                some = slice(min(start, end), max(start, end))
                (np.add if start < end else np.subtract)(found[some], batch.step(tree, border, some), out=found[some])
        moves = np.empty_like(found)
        moves[order] = found
        return moves

    def learn(self, like: pd.DataFrame, categories: dict[int, pd.Index]) -> None:
        """`like` is any one row. Each kind is a category of each input of a blend, and a side of each border."""
        if all(at in self.categories and self.categories[at].equals(each) for at, each in categories.items()):
            return
        axes = {blend: self._axes(blend, categories) for blend in self.blends}
        sizes = [math.prod(map(len, each.values())) for each in axes.values()]
        if sum(sizes) > MOST_KINDS:
            raise OverflowError("There are too many kinds of row to ask about each.")
        starts = dict(zip(axes, np.cumsum([0, *sizes]).tolist(), strict=False))
        probes = {
            at: np.repeat(column.to_numpy(object if at in categories else None), sum(sizes))
            for at, (_, column) in enumerate(like.items())
        }
        for (blend, own), size in zip(axes.items(), sizes, strict=True):
            for (at, values), places in zip(own.items(), np.indices(tuple(map(len, own.values()))), strict=True):
                probes[at] = probes[at] if at in categories else probes[at].astype(float, copy=False)
                probes[at][starts[blend] : starts[blend] + size] = np.asarray(values)[places.ravel()]
        leaves = self._leaves_of(pd.DataFrame(probes).set_axis(like.columns, axis=1))
        for number, tree in enumerate(self.trees):
            for depth, level in ((depth, each) for depth, each in enumerate(tree.levels) if each.categories):
                own_leaves = leaves[starts[level] :][: math.prod(map(len, axes[level].values())), number]
                bits = (own_leaves & (1 << depth)).astype(_kind_of_number(tree))
                self.bits[number, depth] = bits.reshape(len(level.borders_of(self.place)) + 1, -1)
        self.categories = categories

    def _axes(self, blend: Level, categories: dict[int, pd.Index]) -> dict[int, Any]:
        """The moving input comes first."""
        borders = sorted(blend.borders, key=lambda each: each[0] != self.place)
        return {at: [*own, np.inf] for at, own in borders} | {at: categories[at] for at in blend.categories}

    def _leaves_of(self, rows: pd.DataFrame) -> Any:
        numbers, starts = [tree.number for tree in self.trees], range(0, len(rows), ROWS_AT_ONCE)
        parts = (self.saved.native.calc_leaf_indexes(rows.iloc[start : start + ROWS_AT_ONCE]) for start in starts)
        return np.concatenate([each.astype(np.uint16)[:, numbers] for each in parts])


def _kind_of_number(tree: Tree) -> Any:
    return np.uint8 if len(tree.levels) <= 8 else np.uint16


class _Rows:
    def __init__(self, forest: _Forest, rows: pd.DataFrame, order: Any = _ALL) -> None:
        self._forest, self._rows = forest, rows
        held = {at: pd.Categorical(rows.iloc[:, at]) for at in {at for each in forest.blends for at in each.categories}}
        if any(each.codes.min() < 0 for each in held.values()):
            raise ValueError("CatBoost takes no missing category.")
        forest.learn(rows.iloc[:1], {at: each.categories for at, each in held.items()})
        codes = {at: each.codes[order].astype(np.uint16) for at, each in held.items()}
        self._numbers = {at: forest.as_compared(rows.iloc[:, at], at, np.float32)[order] for at in forest.others}
        self._kinds = {blend: self._kinds_of(blend, codes) for blend in forest.blends}
        self._steady_in_all = cache(lambda tree: self._steady(tree, slice(0, len(rows))))

    def _kinds_of(self, blend: Level, codes: dict[int, Any]) -> Any:
        kinds = np.zeros(len(self._rows), np.uint16)
        for at, borders in (each for each in blend.borders if each[0] != self._forest.place):
            kinds *= len(borders) + 1
            for border in borders:
                kinds += self._numbers[at] > border
        for at in blend.categories:
            kinds *= len(self._forest.categories[at])
            kinds += codes[at]
        return kinds

    def margin(self, tree: int | None, value: float) -> Floats:
        if tree is not None:
            leaf, shift = self._leaf(tree, float(np.float32(value)), _ALL, self._steady_in_all(tree))
            return np.asarray(self._forest.trees[tree].leaves[shift:].take(leaf, axis=0, mode="wrap"))
        import catboost

        rows = self._rows.assign(**{self._rows.columns[self._forest.place]: value})
        return np.asarray(catboost.CatBoost.predict(self._forest.saved.native, rows, prediction_type="RawFormulaVal"))

    def _steady(self, number: int, some: slice) -> Any:
        """The bits of a tree's leaves that do not hang on the moving input."""
        forest, tree = self._forest, self._forest.trees[number]
        leaf = np.zeros(some.stop - some.start, _kind_of_number(tree))
        for depth, level in forest.steady[number]:
            if level.categories:
                leaf += forest.bits[number, depth][0].take(self._kinds[level][some], mode="wrap")
            else:
                ((at, (border,)),) = level.borders
                leaf += (self._numbers[at][some] > border).view(np.uint8) * leaf.dtype.type(1 << depth)
        return leaf

    def step(self, number: int, border: float, some: slice) -> Any:
        """What a tree adds to these rows as the moving input rises past a border."""
        leaves, steady = self._forest.trees[number].leaves, self._steady(number, some)
        (lower, below), (upper, above) = (
            self._leaf(number, each, some, steady) for each in (border, math.nextafter(border, math.inf))
        )
        if lower is upper:
            return (leaves[above:] - leaves[below:][: len(leaves) - above]).take(steady, axis=0, mode="wrap")
        return leaves[above:].take(upper, axis=0, mode="wrap") - leaves[below:].take(lower, axis=0, mode="wrap")

    def _leaf(self, number: int, value: float, some: slice, steady: Any) -> tuple[Any, int]:
        """Each row's leaf is the sum of the two. The second is the same for all."""
        leaf, shift = steady, 0
        for depth, level, borders in self._forest.moving[number]:
            passed = bisect_left(borders, value)
            if level.categories:
                leaf = leaf + self._forest.bits[number, depth][passed].take(self._kinds[level][some], mode="wrap")
            else:
                shift += passed << depth
        return leaf, shift
