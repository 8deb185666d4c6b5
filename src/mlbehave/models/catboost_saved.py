"""Reading the trees and categories of a CatBoost model from its JSON."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlbehave.data.columns import Floats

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
