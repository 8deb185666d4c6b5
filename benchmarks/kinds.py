"""Each kind of model through mlbehave, beside its library's own `predict`: python benchmarks/kinds.py [ROWS]

Both sides get the same rows in memory, and a model that is already loaded unless only its file will do. The figures are
seconds of CPU time, the least of ROUNDS runs (3 by default), after one run that pays for imports and compiling.
"A rule" judges every row, and "a metric" also reads the true answer. Set ONLY to a part of a name to time just those
cases. A case whose library is not installed is left out. For Keras, set KERAS_BACKEND.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import mlbehave
from features import CATEGORIES, NUMBERS, table, write_files
from mlbehave.models.base import library

INPUTS, TAGS, QUANTILES, QUERY_SIZE = NUMBERS + CATEGORIES, ["toxic", "spam", "ad"], ["p10", "p50", "p90"], 20
QUIET = {"verbose": False, "allow_writing_files": False}


class Kind(NamedTuple):
    """The settings of a kind of model, and a rule and a metric for it."""

    settings: dict[str, Any]
    rule: str
    metric: str


OUTPUTS = Kind(
    {"outputs": QUANTILES, "prediction": "p50", "target": "amount"},
    'Then the output "p90" should be above -100',
    'Then the pinball loss of the output "p90" at 0.9 should be below 100',
)
LABELS = Kind(
    {"multilabel": True, "target": TAGS},
    'Then the prediction should include "spam" for at least 1% of rows',
    "Then the macro F1 should be above 0.01",
)
RANKS = Kind(
    {"target": "grade"},
    "Then the prediction should be above -100",
    'Given rows are ranked within each "query"\nThen the NDCG at 10 should be above 0.1',
)
NUMBER = Kind({"target": "amount"}, "Then the prediction should be above -100", "Then the MAE should be below 100")
#: The model or its file, the library's own call on rows, and more settings.
Made = tuple[Any, Callable[[pd.DataFrame], Any], dict[str, Any]]


def rows_of(count: int, seed: int) -> pd.DataFrame:
    """Return random rows, with a true answer for each kind."""
    rows = table(count, seed).drop(columns="shop").astype(dict.fromkeys(CATEGORIES, "category"))
    amount = rows[NUMBERS].sum(axis=1) + np.random.default_rng(seed + 9).normal(size=count)
    tags = {name: (rows[each] + amount / 4 > 0.5).astype(int) for name, each in zip(TAGS, NUMBERS, strict=False)}
    grade = np.digitize(amount, [-4, 2, 4])
    answers = {"amount": amount, "visits": grade + 1, "grade": grade, **tags}
    return rows.assign(base=rows.n0 / 9, query=np.arange(count) // QUERY_SIZE, **answers)


def array(rows: pd.DataFrame) -> Any:
    return rows[NUMBERS].to_numpy(np.float32)


def targets(kind: Kind, rows: pd.DataFrame) -> Any:
    return rows[TAGS].to_numpy() if kind is LABELS else np.add.outer(rows.amount.to_numpy(), [-1, 0, 1])


def fitted(model: Any, rows: pd.DataFrame, y_true: Any, inputs: list[str] = INPUTS, **options: Any) -> Made:
    model.fit(rows[inputs], y_true, **options)
    return model, lambda rows: model.predict(rows[inputs]), {}


def catboost(kind: Kind, rows: pd.DataFrame) -> Made:
    own, options = library("catboost"), {"iterations": 500, "cat_features": CATEGORIES, **QUIET}
    if kind is RANKS:
        return fitted(own.CatBoostRanker(**options), rows, rows.grade, group_id=rows["query"])
    if kind is LABELS:
        return fitted(own.CatBoostClassifier(loss_function="MultiLogloss", **options), rows, rows[TAGS])
    return fitted(own.CatBoostRegressor(loss_function="MultiQuantile:alpha=0.1,0.5,0.9", **options), rows, rows.amount)


def xgboost(kind: Kind, rows: pd.DataFrame) -> Made:
    own = library("xgboost")
    if kind is RANKS:
        return fitted(own.XGBRanker(enable_categorical=True), rows, rows.grade, qid=rows["query"])
    if kind is LABELS:
        return fitted(own.XGBClassifier(enable_categorical=True), rows, rows[TAGS])
    options = {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.5, 0.9]}
    return fitted(own.XGBRegressor(enable_categorical=True, **options), rows, rows.amount)


def lightgbm(kind: Kind, rows: pd.DataFrame) -> Made:
    return fitted(library("lightgbm").LGBMRanker(verbose=-1), rows, rows.grade, group=np.bincount(rows["query"]))


def forest(kind: Kind, rows: pd.DataFrame) -> Made:
    make = getattr(library("sklearn.ensemble"), f"RandomForest{'Classifier' if kind is LABELS else 'Regressor'}")
    return fitted(make(30, max_depth=8, random_state=0), rows, targets(kind, rows), NUMBERS)


def pipeline(kind: Kind, rows: pd.DataFrame) -> Made:
    from sklearn import compose, linear_model, multiclass, pipeline, preprocessing

    steps = (preprocessing.StandardScaler(), NUMBERS), (preprocessing.OneHotEncoder(), CATEGORIES)
    last = multiclass.OneVsRestClassifier(linear_model.LogisticRegression()) if kind is LABELS else linear_model.Ridge()
    return fitted(pipeline.make_pipeline(compose.make_column_transformer(*steps), last), rows, targets(kind, rows))


def onnx(kind: Kind, rows: pd.DataFrame) -> Made:
    model, options = forest(kind, rows)[0], None
    if kind is LABELS:  # skl2onnx's graph of one forest for all labels would need tens of gigabytes in one call.
        model = library("sklearn.multioutput").MultiOutputClassifier(model).fit(array(rows), targets(kind, rows))
        options = {"zipmap": False}
    graph = library("skl2onnx").to_onnx(model, array(rows), options=options).SerializeToString()
    Path("model.onnx").write_bytes(graph)
    quiet = library("onnxruntime").SessionOptions()
    quiet.log_severity_level = 4
    session = library("onnxruntime").InferenceSession(graph, quiet)
    return None, lambda rows: session.run(None, {"X": array(rows)}), {"path": "model.onnx", "inputs": NUMBERS}


def keras(kind: Kind, rows: pd.DataFrame) -> Made:
    own = library("keras")
    own.utils.set_random_seed(0)
    hidden = [own.layers.Dense(128, "relu") for _ in range(2)]
    last = own.layers.Dense(3, "sigmoid" if kind is LABELS else None)
    model = own.Sequential([own.Input((len(NUMBERS),)), *hidden, last])
    return model, lambda rows: model.predict(array(rows), batch_size=8192, verbose=0), {"inputs": NUMBERS}


def pytorch(kind: Kind, rows: pd.DataFrame) -> Made:
    torch, nn = library("torch"), library("torch.nn")
    torch.manual_seed(0)
    layers = [nn.Linear(len(NUMBERS), 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 3)]
    network = nn.Sequential(*layers, *[nn.Sigmoid()] * (kind is LABELS)).eval()
    program = torch.export.export(network, (torch.zeros(4, len(NUMBERS)),), dynamic_shapes=[{0: torch.export.Dim("n")}])
    module = torch.no_grad()(program.module())
    return program, lambda rows: torch.cat([*map(module, torch.tensor(array(rows)).split(8192))]), {"inputs": NUMBERS}


def glm(kind: Kind, rows: pd.DataFrame) -> Made:
    family = library("statsmodels.api").families.Poisson()
    formula = f"visits ~ {' + '.join(INPUTS)}"
    results = library("statsmodels.formula.api").glm(formula, rows, family=family, offset=rows.base).fit()
    return results, lambda rows: results.predict(rows, offset=rows.base), {"offset": "base"}


def least_squares(kind: Kind, rows: pd.DataFrame) -> Made:
    own = library("statsmodels.api")
    results = own.OLS(rows.amount, own.add_constant(rows[NUMBERS])).fit()
    return results, lambda rows: results.predict(own.add_constant(rows[NUMBERS])), {}


CASES = {
    "CatBoost, quantiles": (catboost, OUTPUTS),
    "CatBoost, multi-label": (catboost, LABELS),
    "CatBoost, ranker": (catboost, RANKS),
    "XGBoost, quantiles": (xgboost, OUTPUTS),
    "XGBoost, multi-label": (xgboost, LABELS),
    "XGBoost, ranker": (xgboost, RANKS),
    "LightGBM, ranker": (lightgbm, RANKS),
    "scikit-learn forest, outputs": (forest, OUTPUTS),
    "scikit-learn forest, multi-label": (forest, LABELS),
    "scikit-learn linear pipeline, outputs": (pipeline, OUTPUTS),
    "scikit-learn linear pipeline, multi-label": (pipeline, LABELS),
    "ONNX forest, outputs": (onnx, OUTPUTS),
    "ONNX forest, multi-label": (onnx, LABELS),
    "Keras, outputs": (keras, OUTPUTS),
    "Keras, multi-label": (keras, LABELS),
    "PyTorch, outputs": (pytorch, OUTPUTS),
    "PyTorch, multi-label": (pytorch, LABELS),
    "statsmodels, GLM with a formula and an offset": (glm, NUMBER),
    "statsmodels, OLS": (least_squares, NUMBER),
}


def judge(steps: str, model: Any, settings: dict[str, Any], rows: pd.DataFrame) -> None:
    feature = f'Feature: F\nScenario: S\nGiven the model "m"\nAnd the data "d"\n{steps}\n'
    write_files(Path(), {"features/it.feature": feature})
    models = {} if model is None else {"m": model}
    mlbehave.run("features", models=models, data={"d": rows}, settings={"models": {"m": settings}}).check()


def measured(name: str, training: pd.DataFrame, rows: pd.DataFrame, rounds: int) -> list[float]:
    """Return the seconds of the library, of a rule and of a metric. They take turns, so other load hits all alike."""
    make, kind = CASES[name]
    model, predict, settings = make(kind, training)
    ours = (partial(judge, steps, model, kind.settings | settings) for steps in (kind.rule, kind.metric))
    calls, seconds = [predict, *ours], []
    for each in [training, *[rows] * rounds]:
        for call in calls:
            start = time.process_time()
            call(each)
            seconds.append(time.process_time() - start)
    return np.reshape(seconds, (-1, len(calls)))[1:].min(axis=0).tolist()


def main(count: int, rounds: int = 3, only: str = "") -> None:
    training, rows = rows_of(min(count, 5000), 0), rows_of(count, 1)
    print("| Model | `predict`, s | A rule, s | Ratio | A metric, s | Ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_files(Path(), {"pyproject.toml": '[tool.behave]\npaths = ["features"]\n'})
        for name in (each for each in CASES if only in each):
            try:
                own, *ours = measured(name, training, rows, rounds)
            except ModuleNotFoundError as error:
                print(f"{name} needs {error.name}.", file=sys.stderr)
                continue
            print(
                f"| {name} | {own:.2f} | {' | '.join(f'{each:.2f} | {each / own:.2f}' for each in ours)} |", flush=True
            )


if __name__ == "__main__":
    rows = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    main(rows, int(os.environ.get("ROUNDS", 3)), os.environ.get("ONLY", ""))
