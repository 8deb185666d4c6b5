"""The search for counterexamples: what it costs, and how near it comes to the true worst row and to Veritas.

python benchmarks/search.py [time] [optimum] [veritas] [--seeds 11 12], with LightGBM and dtai-veritas installed.
Times are CPU seconds on one thread. The search was tuned on the seeds 1, 2 and 11, so report on others.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor

import mlbehave

ROWS, TRAINING_ROWS = 2000, 10_000
#: Columns, and whole values in each. Each grid has 16.8 million cells.
GRIDS = (4, 64), (6, 16), (8, 8)
RISE = 'When "x0" is increased by {}\nThen the prediction should not decrease'
SWEEP = 'When "x0" rises through its whole range\nThen the prediction should not decrease'
#: Veritas's default, which often reaches no row at all, and two greedier settings. Each gets ten times our time.
FOCAL_EPS = 0.8, 0.1, 0.02
#: A tree is a leaf's value, or its column, the last value that goes left, and its two children.
Tree = Any


def table(seed: int, width: int, values: int | None) -> tuple[pd.DataFrame, pd.Series]:
    """Return independent inputs, of so many whole values or else continuous, and a noisy answer with interactions."""
    random, count = np.random.default_rng([seed, width]), ROWS + TRAINING_ROWS
    inputs = random.integers(0, values, (count, width)) if values else random.normal(50, 15, (count, width)).round(3)
    z = (inputs - inputs.mean()) / inputs.std()
    answer = z[:, 0] + z @ random.normal(0, 0.3, width) + random.normal(size=count)
    for first, second in random.integers(0, width, (width, 2)):
        answer += 0.7 * np.sin(random.uniform(0.5, 2) * z[:, first] + random.uniform(0, 6)) * np.tanh(z[:, second])
    return pd.DataFrame(inputs).add_prefix("x"), pd.Series(answer)


def trained(seed: int, width: int, values: int | None = None) -> Iterator[tuple[str, Any, pd.DataFrame]]:
    """Yield each model's name, the model, and rows that it has not seen."""
    inputs, answer = table(seed, width, values)
    for name, model in {
        "LightGBM": LGBMRegressor(n_estimators=300, num_leaves=31, n_jobs=1, verbose=-1),
        "CatBoost": CatBoostRegressor(thread_count=1, verbose=False, allow_writing_files=False),
    }.items():
        yield name, model.fit(inputs[ROWS:], answer[ROWS:]), inputs[:ROWS]


def judged(model: Any, rows: pd.DataFrame, kind: str | None, rule: str) -> tuple[dict[str, float], float]:
    """Return what a scenario measured, and the CPU time of its run."""
    given = 'Given the model "m"\nAnd the data "d"\n' + f"And any {kind} row\n" * bool(kind)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pyproject.toml").write_text("[tool.mlbehave]\n")
        (feature := Path(folder, "it.feature")).write_text(f"Feature: F\nScenario: S\n{given}{rule}\n")
        started = time.process_time()
        run = mlbehave.run(feature, models={"m": model}, data={"d": rows})
        seconds = time.process_time() - started
    assert run.verdicts["S"] != "error", str(run)
    return run.results["features"][0]["scenarios"][0]["steps"][-1]["evidence"][0]["measured"], seconds


def below_the_mean(model: Any, rows: pd.DataFrame) -> tuple[str, float]:
    """Return a rule whose violation is measured from the mean prediction, so that no offset flatters a ratio."""
    mean = round(float(model.predict(rows).mean()), 3)
    return f"Then the prediction should be at most {mean}", mean


def trees_of(model: Any) -> tuple[list[Tree], float]:
    """Return the trees, read from the library's own dump, and the constant that is added to them."""

    def of_lightgbm(node: Any) -> Tree:
        if "leaf_value" in node:
            return node["leaf_value"]
        return node["split_feature"], node["threshold"], *map(of_lightgbm, (node["left_child"], node["right_child"]))

    def of_catboost(splits: list[Any], leaves: list[float]) -> Tree:
        if not splits:
            return leaves[0]
        halves = (of_catboost(splits[1:], leaves[side::2]) for side in (0, 1))
        return splits[0]["float_feature_index"], splits[0]["border"], *halves

    if isinstance(model, LGBMRegressor):
        return [of_lightgbm(each["tree_structure"]) for each in model.booster_.dump_model()["tree_info"]], 0
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := f"{folder}/model.json", format="json")
        dump = json.loads(Path(path).read_text())
    trees = [of_catboost(each["splits"], each["leaf_values"]) for each in dump["oblivious_trees"]]
    return trees, dump["scale_and_bias"][1][0]


def every_prediction(model: Any, rows: pd.DataFrame, values: int) -> Any:
    """Return the prediction in each cell of the grid. A leaf adds to a box, which is a running sum of its corners."""
    (trees, constant), width, boxes = trees_of(model), rows.shape[1], []

    def visit(tree: Tree, low: list[int], high: list[int]) -> None:
        if not isinstance(tree, tuple):
            boxes.append((low, high, tree))
            return
        n, cut = tree[0], int(np.floor(tree[1])) + 1
        if low[n] < cut:
            visit(tree[2], low, [*high[:n], min(high[n], cut), *high[n + 1 :]])
        if cut < high[n]:
            visit(tree[3], [*low[:n], max(low[n], cut), *low[n + 1 :]], high)

    for tree in trees:
        visit(tree, [0] * width, [values] * width)
    grid, (lows, highs, leaves) = np.zeros((values,) * width), map(np.array, zip(*boxes, strict=True))
    for corner in product((False, True), repeat=width):
        cells = np.where(corner, highs, lows)
        inside = (cells < values).all(axis=1)
        np.add.at(grid, tuple(cells[inside].T), (-1) ** sum(corner) * leaves[inside])
    for axis in range(width):
        np.cumsum(grid, axis, out=grid)
    grid += constant
    assert np.allclose(grid[tuple(rows.to_numpy().T)], model.predict(rows), atol=1e-6)
    return grid


def worst_within_two_edits(violations: Any, rows: pd.DataFrame) -> float:
    cells = rows.to_numpy().T
    pairs = combinations(range(len(cells)), 2)
    return max(np.moveaxis(violations, pair, (-2, -1))[tuple(np.delete(cells, pair, 0))].max() for pair in pairs)


def optimum(seeds: list[int]) -> None:
    print("| Seed | Model | Grid | Rule | The data's rows | Realistic | Possible |\n|---|---|---|---|---|---|---|")
    for seed, (width, values) in product(seeds, GRIDS):
        for name, model, rows in trained(seed, width, values):
            grid, (bound, mean) = every_prediction(model, rows, values), below_the_mean(model, rows)
            falls = (np.maximum.accumulate(grid) - grid).max(axis=0)
            for title, rule, violations in (
                ("bound", bound, grid - mean),
                ("rise", RISE.format(1), -np.diff(grid, axis=0, append=grid[-1:])),
                ("sweep", SWEEP, np.broadcast_to(falls, grid.shape)),
            ):
                realistic = worst_within_two_edits(violations, rows)
                shares = [violations[tuple(rows.to_numpy().T)].max() / realistic]
                for kind, best in ("realistic", realistic), ("possible", violations.max()):
                    shares.append(judged(model, rows, kind, rule)[0]["worst"] / best)
                cells = " | ".join(f"{each:.1%}" for each in shares)
                print(f"| {seed} | {name} | {width} x {values} | {title} | {cells} |", flush=True)


def cost(seeds: list[int]) -> None:
    print("| Seed | Model | Rule | The data's rows, s | More for realistic, s | More for possible, s |")
    print("|---|---|---|---|---|---|")
    for seed in seeds:
        for name, model, rows in trained(seed, 10):
            judged(model, rows[:100], "realistic", bound := below_the_mean(model, rows)[0])  # For the imports.
            for title, rule in ("bound", bound), ("rise", RISE.format("10%")), ("sweep", SWEEP):
                plain, *more = (judged(model, rows, kind, rule)[1] for kind in (None, "realistic", "possible"))
                cells = " | ".join(f"{each - plain:.2f}" for each in more)
                print(f"| {seed} | {name} | {title} | {plain:.2f} | {cells} |", flush=True)


def highest_by_veritas(model: Any, rows: pd.DataFrame, seconds: float, focal_eps: float) -> tuple[float, bool]:
    """Return the highest prediction that Veritas finds in the data's box, and whether it is sure of it."""
    import veritas

    def copy(tree: Tree, into: Any, node: int) -> None:
        if not isinstance(tree, tuple):
            into.set_leaf_value(node, 0, tree)
            return
        into.split(node, tree[0], float(np.nextafter(tree[1], np.inf)))
        copy(tree[2], into, into.left(node))
        copy(tree[3], into, into.right(node))

    (trees, constant), ensemble = trees_of(model), veritas.AddTree(1, veritas.AddTreeType.REGR)
    for tree in trees:
        copy(tree, added := ensemble.add_tree(), added.root())
    errors = ensemble.eval(rows.to_numpy(veritas.FloatT)).ravel() + constant - model.predict(rows)
    assert np.isclose(errors, 0).mean() > 0.99  # CatBoost compares in float32, which moves a value on a border.
    box = [veritas.Interval(each.min(), np.nextafter(each.max(), np.inf)) for _, each in rows.items()]
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.focal_eps = focal_eps
    search = config.get_search(ensemble, box)
    end, going_on = time.process_time() + seconds, (veritas.StopReason.NONE, veritas.StopReason.OUT_OF_TIME)
    while time.process_time() < end and search.step_for(0.1, 100) in going_on:
        pass
    return search.get_solution(0).output + constant if search.num_solutions() else -np.inf, search.is_optimal()


def beside_veritas(seeds: list[int]) -> None:
    settings = " | ".join(f"Veritas, {each}" for each in FOCAL_EPS)
    print(f"| Seed | Model | Inputs | Search, s | Search | {settings} |\n{'|---' * (5 + len(FOCAL_EPS))}|")
    for seed, width in product(seeds, (5, 20)):
        for name, model, rows in trained(seed, width):
            rule, mean = below_the_mean(model, rows)
            measured, seconds = judged(model, rows, "possible", rule)
            found = [highest_by_veritas(model, rows, 10 * seconds, each) for each in FOCAL_EPS]
            theirs = " | ".join(f"{best - mean:.3f}{', optimal' * is_sure}" for best, is_sure in found)
            print(f"| {seed} | {name} | {width} | {seconds:.1f} | {measured['worst']:.3f} | {theirs} |", flush=True)


if __name__ == "__main__":
    parts, parser = {"time": cost, "optimum": optimum, "veritas": beside_veritas}, argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", nargs="+", type=int, default=[12, 13])
    asked = parser.parse_args()
    for part in asked.parts:
        parts[part](asked.seeds)
