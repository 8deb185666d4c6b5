"""CatBoost's symmetric trees, one at a time, as an input moves.

A leaf's number has a bit for each level. CatBoost tells every row's leaves once, and only the bits that hang on the
moving input are set anew. Working out categories is most of its time, so its own `ntree_end` would save nothing.
"""

import json
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlbehave.data.columns import Floats, Positions
from mlbehave.models.splits import TreeSum

ROWS_AT_ONCE = 4096


class _Blend(NamedTuple):
    """What a level looks at: `borders` of the moving input, categories, and sides of other inputs' borders."""

    borders: tuple[float, ...]
    categories: tuple[int, ...] = ()
    sides: tuple[tuple[int, float], ...] = ()


class _Tree(NamedTuple):
    number: int
    leaves: Floats
    #: Those that hang on the moving input.
    levels: dict[int, _Blend]


def tree_sum(native: Any, place: int, ask: Callable[[pd.DataFrame], pd.DataFrame]) -> TreeSum | None:
    """`ask` turns rows into what CatBoost takes."""
    with tempfile.TemporaryDirectory() as folder:
        native.save_model(str(file := Path(folder, "model.json")), format="json")
        saved = json.loads(file.read_bytes())
    if "oblivious_trees" not in saved:
        return None
    blends, trees = _blends(saved["features_info"], place), []
    for number, tree in enumerate(saved["oblivious_trees"]):
        splits = [each["split_index"] for each in tree["splits"] or ()]
        if levels := {level: blends[split] for level, split in enumerate(splits) if blends[split].borders}:
            leaves = saved["scale_and_bias"][0] * np.reshape(tree["leaf_values"], (2 ** len(splits), -1))
            trees.append(_Tree(number, leaves[:, 0] if leaves.shape[1] == 1 else leaves, levels))
    thresholds = [np.concatenate([blend.borders for blend in tree.levels.values()]) for tree in trees]
    return TreeSum(thresholds, lambda rows: _Rows(native, place, trees, ask(rows)).margin)


def _blends(features: dict[str, Any], place: int) -> list[_Blend]:
    """By the number of a split. They count through the numbers' borders, the one-hot values and then the counters."""
    numbers, categories = features.get("float_features", []), features.get("categorical_features", [])
    found = [_Blend((b,) * (each["flat_feature_index"] == place)) for each in numbers for b in each["borders"] or ()]
    found += [_Blend(()) for each in categories for _ in each.get("values") or ()]
    for counter in features.get("ctrs", []):
        parts = counter["elements"]
        kinds = [categories[each["cat_feature_index"]] for each in parts if "cat_feature_index" in each]
        sides = [
            (numbers[each["float_feature_index"]]["flat_feature_index"], each["border"])
            for each in parts
            if "border" in each
        ]
        own = tuple(sorted(border for at, border in sides if at == place))
        others = tuple(side for side in sides if side[0] != place)
        found += [_Blend(own, tuple(each["flat_feature_index"] for each in kinds), others)] * len(counter["borders"])
    return found


def _raw(native: Any, rows: pd.DataFrame) -> Any:
    import catboost

    return catboost.CatBoost.predict(native, rows, prediction_type="RawFormulaVal")


class _Rows:
    def __init__(self, native: Any, place: int, trees: list[_Tree], rows: pd.DataFrame) -> None:
        self._native, self._place, self._trees, self._rows = native, place, trees, rows
        self._leaves = self._leaves_of(rows)
        self._codes = cache(lambda at: pd.factorize(rows.iloc[:, at])[0])
        self._learn({blend for tree in trees for blend in tree.levels.values() if blend.categories})

    def margin(self, tree: int | None, value: float) -> Floats:
        if tree is None:
            return np.asarray(_raw(self._native, self._at(self._rows, value)))
        leaf = self._leaves[tree]
        for level, blend in self._trees[tree].levels.items():
            side, bit = np.count_nonzero(np.float32(value) > np.array(blend.borders, np.float32)), np.uint16(1 << level)
            if blend.categories:
                kind_of_row, start = self._kinds[blend], self._starts[blend, int(side)]
                leaf = leaf & ~bit | (self._learned[tree, start : start + kind_of_row.max() + 1] & bit).take(
                    kind_of_row
                )
            else:
                leaf = leaf | bit if side else leaf & ~bit
        return np.asarray(self._trees[tree].leaves.take(leaf, axis=0, mode="wrap"))

    def _learn(self, blends: set[_Blend]) -> None:
        """Rows that a counter cannot tell apart go the same way, so CatBoost is asked about one of each kind."""
        self._kinds: dict[_Blend, Positions] = {}
        self._starts: dict[tuple[_Blend, int], int] = {}
        probes, start = [], 0
        for blend in blends:
            kinds = self._kinds[blend] = self._kinds_of(blend)
            one_of_each = np.empty(kinds.max() + 1, np.intp)
            one_of_each[kinds] = np.arange(len(kinds))
            for side, value in enumerate([*blend.borders, np.inf]):
                probes.append((one_of_each, np.full(len(one_of_each), value)))
                self._starts[blend, side], start = start, start + len(one_of_each)
        if probes:
            rows, values = map(np.concatenate, zip(*probes, strict=True))
            self._learned = self._leaves_of(self._at(self._rows.iloc[rows], values))

    def _kinds_of(self, blend: _Blend) -> Positions:
        parts = list(map(self._codes, blend.categories))
        for at, border in blend.sides:
            values = self._rows.iloc[:, at].to_numpy(np.float32)
            parts.append(np.where(np.isnan(values), 2, values > np.float32(border)))
        kinds = np.zeros(len(self._rows), np.intp)
        for part in parts:
            kinds = pd.factorize(kinds * (part.max() + 1) + part)[0]
        return kinds

    def _leaves_of(self, rows: pd.DataFrame) -> Any:
        """For each of its trees, and each row."""
        numbers, starts = [tree.number for tree in self._trees], range(0, len(rows), ROWS_AT_ONCE)
        parts = (self._native.calc_leaf_indexes(rows.iloc[start : start + ROWS_AT_ONCE]) for start in starts)
        return np.concatenate([each.astype(np.uint16).T[numbers] for each in parts], axis=1)

    def _at(self, rows: pd.DataFrame, values: Any) -> pd.DataFrame:
        return rows.assign(**{rows.columns[self._place]: values})
