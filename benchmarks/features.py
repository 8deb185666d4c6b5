"""Time each kind of scenario at several sizes: python benchmarks/features.py [ROWS ...]

It times `behave` as a whole process, and at the last size `mlbehave.run` after its imports, and `mlbehave card`.
"Model" is the time that the model's own calls took under behave. It needs LightGBM.
Set ONLY to a part of a name to time just those cases, and ROUNDS for the median of several runs.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NUMBERS, CATEGORIES = [f"n{n}" for n in range(8)], ["region", "plan"]
HALF = "Then the probability should not change by more than 0.5 for at least 50% of rows"
SAME = "Then the probability should not change"
SWEEP = 'When "n0" rises through its whole range'
MORE = 'When "n0" is increased by 10%'
TARGET = 'Given the true answer is in "answer"'
CONFIDENTLY = 'in every "region" and "plan" with 95% confidence'
PREDICTABLE = "should not be predictable from the model's inputs"
TEMPLATE = [
    'Given cases in "text" from the template "{name} from {city} took a {n} to {country}":',
    *(f"| {word} |" for word in ["n", *(f"old bus {n}" for n in range(13))]),
]
SHORT = "Then the prediction should not change by more than 50"
# A name, the model, the data and the scenarios.
CASES = [
    ("one change", "trees", "rows.parquet", [[MORE, HALF]]),
    ("the same from CSV", "trees", "rows.csv", [[MORE, HALF]]),
    ("the same with a pipeline", "pipeline", "rows.parquet", [[MORE, HALF]]),
    ("the same with LightGBM", "light", "rows.parquet", [[MORE, HALF]]),
    ("the same with 50,000 categories", "shops", "rows.parquet", [[MORE, HALF]]),
    ("a shuffle of those", "shops", "rows.parquet", [['When "shop" is shuffled', SAME]]),
    ("ten changes", "trees", "rows.parquet", [[f'When "n{n % 8}" is increased by {n + 1}', HALF] for n in range(10)]),
    ("a failure, with its CSV", "trees", "rows.parquet", [[MORE, SAME]]),
    ("shuffle and noise", "trees", "rows.parquet", [['When "plan" is shuffled', 'And "n1" gets 5% noise', HALF]]),
    ("every other of 5 values", "trees", "rows.parquet", [['When "region" takes every other value', HALF]]),
    ("50,000 groups", "trees", "rows.parquet", [[MORE, f'{HALF} in every "shop"']]),
    ("rises, on a tenth", "trees", "tenth.parquet", [[SWEEP, HALF]]),
    ("the same with LightGBM, on a tenth", "light", "tenth.parquet", [[SWEEP, HALF]]),
    ("500 columns, on a tenth", "wide", "wide.parquet", [[MORE, SAME]]),
    (
        "ten metrics",
        "trees",
        "rows.parquet",
        [
            [TARGET, f'Given only rows where "n{n % 8}" is above 0', f"Then the {name} should be above 0.5"]
            for n, name in enumerate(["AUC", "accuracy"] * 5)
        ],
    ),
    (
        "a metric in 50,000 groups",
        "trees",
        "rows.parquet",
        [[TARGET, 'Then the accuracy should be above 0.5 in every "shop"']],
    ),
    (
        "AUC against a pipeline in 15 groups, with confidence",
        "trees",
        "rows.parquet",
        [
            [
                TARGET,
                'Given the production model "pipeline"',
                f"Then the AUC should not be worse than the production model's by more than 0.1 {CONFIDENTLY}",
            ]
        ],
    ),
    (
        "the top tenth in each region",
        "trees",
        "rows.parquet",
        [[TARGET, 'Given the model selects the top 10% of rows in every "region"', "Then the lift should be above 1"]],
    ),
    (
        "slices",
        "trees",
        "rows.parquet",
        [[TARGET, "Then no slice of at least 100 rows should have an accuracy below 60%"]],
    ),
    ("importance", "trees", "rows.parquet", [['Then "plan" should not be the most important column']]),
    ("a proxy", "trees", "rows.parquet", [[f'Then "answer" {PREDICTABLE} with an AUC above 0.99']]),
    (
        "single columns",
        "trees",
        "rows.parquet",
        [[TARGET, "Then no single column should predict the true answer with an AUC above 0.9"]],
    ),
    (
        "shared rows and drift",
        "trees",
        "rows.parquet",
        [
            [
                'Given the training data "tenth.parquet"',
                "Then no row should also be in the training data",
                "And no column should have drifted from the training data by more than 0.2 PSI",
            ]
        ],
    ),
    ("100,000 templated cases with a typo", "length", "", [[*TEMPLATE, 'When "text" gets a typo', SHORT]]),
    ("the same with names swapped", "length", "", [[*TEMPLATE, 'When "text" has its names swapped', SHORT]]),
    (
        "500 filtered scenarios",
        "trees",
        "rows.parquet",
        [[f'Given only rows where "n1" is above {n / 500}', MORE, HALF] for n in range(500)],
    ),
]
SETTINGS = """
[tool.behave]
paths = ["features"]
runner = "mlbehave.runner:Runner"
[tool.mlbehave.models]
trees = { path = "trees.cbm" }
pipeline = { path = "pipeline.joblib" }
light = { path = "light.txt" }
shops = { path = "shops.cbm" }
wide = { path = "wide.joblib" }
length = { function = "length:of", inputs = ["text"] }
"""
STEPS = """
import atexit, pathlib, time
import mlbehave.steps
from mlbehave.models import answers

spent, called = [], answers.call_user_code
def timed(*arguments):
    start = time.perf_counter()
    result = called(*arguments)
    spent.append(time.perf_counter() - start)
    return result
answers.call_user_code = timed
atexit.register(lambda: pathlib.Path("spent").write_text(str(sum(spent))))
"""
FROM_PYTHON = """
import pathlib, time, catboost, lightgbm, sklearn.pipeline, sklearn.compose, sklearn.linear_model, mlbehave.api
start = time.perf_counter()
assert not mlbehave.run().results["counts"]["error"]
pathlib.Path("in process").write_text(str(time.perf_counter() - start))
"""


def table(rows: int, seed: int) -> pd.DataFrame:
    """Return random rows with 8 numbers, 2 small categories, one of 50,000 values, and a true or false `answer`."""
    random = np.random.default_rng(seed)
    people = pd.DataFrame(random.normal(size=(rows, len(NUMBERS))).round(4), columns=NUMBERS).assign(
        region=random.choice(["north", "south", "east", "west", "centre"], rows),
        plan=random.choice(["free", "plus", "team"], rows),
        shop=np.char.add("shop ", random.integers(0, 50_000, rows).astype(str)),
    )
    return people.assign(answer=people[NUMBERS].sum(axis=1) + (people.plan == "team") + random.normal(size=rows) > 0)


def write_project(folder: Path, rows: int, with_lightgbm: bool = True) -> None:
    """Train the models that `SETTINGS` names, and write them with their data into a new project."""
    training, data = table(5000, 0).drop(columns="shop"), table(rows, 1)
    answer = training.pop("answer")
    trees = CatBoostClassifier(500, cat_features=CATEGORIES, verbose=False, allow_writing_files=False)
    trees.fit(training, answer).save_model(str(folder / "trees.cbm"))
    shops = table(min(100_000, 10 * rows), 2)
    CatBoostClassifier(100, cat_features=[*CATEGORIES, "shop"], verbose=False, allow_writing_files=False).fit(
        shops.drop(columns="answer"), shops.answer
    ).save_model(str(folder / "shops.cbm"))
    if with_lightgbm:
        from lightgbm import LGBMClassifier

        light = LGBMClassifier(verbose=-1).fit(training.astype(dict.fromkeys(CATEGORIES, "category")), answer)
        light.booster_.save_model(folder / "light.txt")
    encoder = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), CATEGORIES))
    joblib.dump(make_pipeline(encoder, LogisticRegression()).fit(training, answer), folder / "pipeline.joblib")
    wide = pd.DataFrame(np.random.default_rng(3).normal(size=(rows // 10, 500))).add_prefix("n")
    joblib.dump(LogisticRegression().fit(wide[:200], wide.n0[:200] > 0), folder / "wide.joblib")
    for name, each in {"rows": data, "tenth": data[: rows // 10], "wide": wide}.items():
        each.to_parquet(folder / f"{name}.parquet")
    data.to_csv(folder / "rows.csv", index=False)
    length = "def of(rows): return rows.text.str.len()"
    write_files(folder, {"pyproject.toml": SETTINGS, "steps/library.py": STEPS, "length.py": length})


def write_files(folder: Path, texts: dict[str, str]) -> None:
    for name, text in texts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def write_feature(folder: Path, model: str, data: str, scenarios: list[list[str]]) -> None:
    lines = ["Feature: F", "Background:", f'Given the model "{model}"', f'And the data "{data}"' if data else ""]
    lines += [line for n, steps in enumerate(scenarios) for line in (f"Scenario: {n}", *steps)]
    write_files(folder, {"features/it.feature": "\n".join(lines)})


def timed(folder: Path, *command: str) -> tuple[float, float]:
    """Run Python with these arguments, and return its seconds and peak MiB."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    run = subprocess.Popen([sys.executable, *command], cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    usage = os.wait4(run.pid, 0)[2]
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def timed_run(folder: Path) -> tuple[float, float, float]:
    """Run behave, and return its seconds in all, its seconds in the model, and its peak MiB."""
    seconds, memory = timed(folder, "-m", "behave")
    if '"error": 0' not in (folder / "artifacts/results.json").read_text():
        sys.exit(f"A scenario could not be judged:\n{(folder / 'features/it.feature').read_text()[:500]}")
    return seconds, float((folder / "spent").read_text()), memory


def main(sizes: list[int], rounds: int) -> None:
    headings = ["Scenarios", *(f"{rows:,} rows" for rows in sizes), "Model", "MiB", "`run`", "`card`"]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(rows)) for rows in sizes]
        for folder in folders:
            folder.mkdir()
            # Apart, since a child's peak memory starts at its parent's.
            subprocess.run([sys.executable, __file__, "--write", folder, folder.name], check=True)
        for name, *case in (case for case in CASES if os.environ.get("ONLY", "") in case[0]):
            runs = []
            for folder in folders:
                write_feature(folder, *case)
                runs.append(sorted(timed_run(folder) for _ in range(rounds))[rounds // 2])
            card = timed(folders[-1], "-m", "mlbehave", "card", "card.html")[0]
            timed(folders[-1], "-c", FROM_PYTHON)
            done = (folders[-1] / "in process").replace(folders[-1] / "done")
            figures = [f"{seconds:.1f}" for seconds in (*(run[0] for run in runs), runs[-1][1])]
            figures += [f"{runs[-1][2]:.0f}", f"{float(done.read_text()):.1f}", f"{card:.1f}"]
            print(f"| {name[0].upper()}{name[1:]} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write_project(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        main(list(map(int, sys.argv[1:])) or [10_000, 100_000, 1_000_000], int(os.environ.get("ROUNDS", 1)))
