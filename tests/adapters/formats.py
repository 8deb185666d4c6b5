"""Every model format: how to save one, and what its own library answers."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import joblib
import lightgbm
import mlflow
import numpy as np
import onnxmltools
import onnxruntime
import pandas as pd
import skl2onnx
import skops.io
import xgboost
from catboost import CatBoostClassifier
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from zoo import CATEGORIES, MODELS, NUMBERS, QUIET, ROWS, SCORE, THREE, TWO, encoded

# In no sorted order, and with one that no row has.
ORDERS = {"zone": [30, 10, 20], "plan": ["team", "unused", "free", " Plus"]}
LABELS = {
    "flags": TWO,
    "0 and 1": TWO * 1,
    "-1 and 1": TWO * 2 - 1,
    "floats": TWO * 1.0,
    "yes first": np.where(TWO, "approved", "declined"),
    "1, 10, 2": THREE,
}
TAKEN_FOR_ANOTHER = (("plan", "gold"),)
CODES = pd.factorize(THREE)[0]
XGB = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1, "enable_categorical": True}
LGB = {"n_estimators": 8, "min_child_samples": 3, "min_data_per_group": 3, "n_jobs": 1, "verbose": -1}


@dataclass
class Saved:
    """`predict` and `probabilities` take rows as they are in ROWS. `probabilities` has a column for each of `labels`."""

    path: str
    predict: Callable
    probabilities: Callable | None = None
    labels: list = field(default_factory=list)
    settings: dict = field(default_factory=dict)
    near: float = 1e-14
    #: Values that the library would answer for, but only by taking them for another.
    refused: tuple = ()


def categorical(rows, orders=ORDERS):
    """A value that is none of the categories comes after them."""
    known = {name: [*own, *sorted(set(rows[name].dropna()) - set(own))] for name, own in orders.items()}
    return rows[list(ROWS)].astype({name: pd.CategoricalDtype(own) for name, own in known.items()})


def plain(rows):
    return rows[list(ROWS)]


def numbers(rows):
    return rows[["a", "b"]]


def array(rows):
    return numbers(rows).to_numpy(np.float32)


def own_answers(model, given, path, **more):
    probabilities = (lambda rows: model.predict_proba(given(rows))) if hasattr(model, "predict_proba") else None
    labels = np.asarray(getattr(model, "classes_", [0, 1])).tolist()
    settings = {"inputs": ["a", "b"]} if isinstance(given(ROWS), np.ndarray) else {}
    settings |= more.pop("settings", {})
    if given is categorical and type(model).__module__.startswith("xgboost"):
        more["refused"] = TAKEN_FOR_ANOTHER
    return Saved(path, lambda rows: model.predict(given(rows)).ravel(), probabilities, labels, settings, **more)


def saved(model, answer, given, name, folder, **more):
    if answer is not None:
        model.fit(given(ROWS), answer, **more.pop("fit", {}))
    path = str(folder / name)
    if name.endswith(".skops"):
        skops.io.dump(model, path)
        more["settings"] = {"trusted": skops.io.get_untrusted_types(file=path)}
    elif name.endswith(".pkl"):
        (folder / name).write_bytes(pickle.dumps(model))
    elif name.endswith(".joblib"):
        joblib.dump(model, path)
    elif isinstance(model, CatBoostClassifier) and name.endswith(".json"):
        model.save_model(path, "json")
    else:
        getattr(model, "booster_", model).save_model(path)
    return own_answers(model, given, path, **more)


def from_the_zoo(kind, folder):
    model, inputs = MODELS[kind]()
    given = (
        (lambda rows: numbers(rows).to_numpy()) if isinstance(inputs, np.ndarray) else lambda rows: rows[list(inputs)]
    )
    return saved(model, None, given, "m.cbm" if kind.startswith("CatBoost") else "m.joblib", folder)


def xgboost_booster(folder):
    matrix = partial(xgboost.DMatrix, enable_categorical=True)
    booster = xgboost.train({"objective": "binary:logistic"}, matrix(categorical(ROWS), TWO), 5)
    booster.set_attr(best_iteration="1")
    booster.save_model(folder / "m.ubj")

    def probabilities(rows):
        return np.c_[1 - (positive := booster.predict(matrix(categorical(rows)))), positive]

    return Saved(
        str(folder / "m.ubj"),
        lambda rows: probabilities(rows).argmax(axis=1),
        probabilities,
        [0, 1],
        refused=TAKEN_FOR_ANOTHER,
    )


def as_onnx(model, answer, given, folder, options=None):
    model.fit(given(ROWS), answer)
    if isinstance(model, CatBoostClassifier):
        model.save_model(str(folder / "m.onnx"), "onnx")
    elif isinstance(model, lightgbm.LGBMModel):
        onnxmltools.save_model(
            onnxmltools.convert_lightgbm(model, initial_types=[("input", FloatTensorType([None, 2]))]),
            str(folder / "m.onnx"),
        )
    else:
        sample = given(ROWS) if given is array else given(ROWS).astype({"a": np.float32, "plan": object})
        (folder / "m.onnx").write_bytes(skl2onnx.to_onnx(model, sample, options=options).SerializeToString())
    session = onnxruntime.InferenceSession(folder / "m.onnx")

    def run(rows):
        kinds = {"a": np.float32, "plan": object}
        inputs = {
            e.name: array(rows) if given is array else rows[[e.name]].to_numpy(kinds.get(e.name))
            for e in session.get_inputs()
        }
        return session.run(None, inputs)

    def probabilities(rows):
        return pd.DataFrame(run(rows)[1]).to_numpy()

    found = own_answers(model, given, str(folder / "m.onnx"), near=1e-6, refused=(("plan", None),) * (given is plain))
    found.predict, found.probabilities = lambda rows: run(rows)[0].ravel(), found.probabilities and probabilities
    found.refused += (("a", np.nan),) * isinstance(model, SVC | KMeans)
    return found


def in_mlflow(flavour, model, answer, given, folder, **options):
    model.fit(given(ROWS), answer)
    getattr(mlflow, flavour).save_model(model, str(folder / "m"), pip_requirements=[], **options)
    found = own_answers(model, given, str(folder / "m"))
    found.settings = {}
    return found


class Rule(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return pd.DataFrame({"price": model_input.a + model_input.b + (model_input.plan == "team")})


def mlflow_function(folder):
    signature = mlflow.models.infer_signature(ROWS.astype({"a": np.float32, "b": float}))
    mlflow.pyfunc.save_model(str(folder / "m"), python_model=Rule(), signature=signature, pip_requirements=[])
    loaded = mlflow.pyfunc.load_model(str(folder / "m"))
    return Saved(
        str(folder / "m"),
        lambda rows: loaded.predict(plain(rows).astype({"a": np.float32, "b": float})).price.to_numpy(),
    )


def case(save, make, *details, **more):
    return lambda folder: save(make(), *details, folder, **more)


def ordered(rows):
    return categorical(rows).astype({"zone": pd.CategoricalDtype(ORDERS["zone"], ordered=True)})


def one_coded(rows):
    return categorical(rows).assign(zone=rows.zone)


xgb, lgb = partial(xgboost.XGBClassifier, **XGB), partial(lightgbm.LGBMClassifier, **LGB)
forest = partial(RandomForestClassifier, 5, random_state=0)
EARLY = {"eval_set": [(categorical(ROWS), ~TWO)], "verbose": False}
NAMED = mlflow.models.infer_signature(NUMBERS.astype(float))
FORMATS = {
    **{kind: partial(from_the_zoo, kind) for kind in MODELS},
    **{
        f"CatBoost, {n}": case(saved, partial(CatBoostClassifier, **CATEGORIES), y, plain, "m.cbm")
        for n, y in LABELS.items()
    },
    "CatBoost, pickled": case(saved, partial(CatBoostClassifier, **CATEGORIES), THREE, plain, "m.pkl"),
    "CatBoost, JSON": case(saved, partial(CatBoostClassifier, **QUIET), THREE, numbers, "m.json"),
    "CatBoost, in a search": case(
        saved, lambda: GridSearchCV(CatBoostClassifier(**QUIET), {}, cv=2), TWO * 1, numbers, "m.pkl"
    ),
    "CatBoost, in a pipeline": case(
        saved, lambda: make_pipeline(CatBoostClassifier(**CATEGORIES)), TWO * 1, plain, "m.pkl"
    ),
    "XGBoost, JSON": case(saved, xgb, TWO, categorical, "m.json"),
    "XGBoost, three labels": case(saved, xgb, CODES, categorical, "m.ubj"),
    "XGBoost, softmax": case(saved, partial(xgb, objective="multi:softmax"), CODES, categorical, "m.json", near=1e-6),
    "XGBoost, stopped early": case(saved, partial(xgb, early_stopping_rounds=2), TWO, categorical, "m.json", fit=EARLY),
    "XGBoost, pickled": case(saved, partial(xgb, missing=3), TWO, categorical, "m.pkl"),
    "XGBoost, no names": case(saved, xgb, TWO, array, "m.json"),
    "XGBoost, dart": case(saved, partial(xgb, booster="dart"), TWO, categorical, "m.json"),
    "XGBoost, linear": case(
        saved, partial(xgboost.XGBRegressor, booster="gblinear", n_estimators=5), SCORE, numbers, "m.json"
    ),
    "XGBoost, whole numbers": case(
        saved, partial(xgboost.XGBRegressor, **XGB, objective="count:poisson"), ROWS.b, categorical, "m.ubj"
    ),
    "XGBoost, a booster": xgboost_booster,
    "XGBoost, in a search": case(saved, lambda: GridSearchCV(xgb(), {}, cv=2), TWO, categorical, "m.joblib"),
    "XGBoost, in a pipeline": case(saved, lambda: encoded(xgb()), TWO, plain, "m.joblib"),
    **{f"LightGBM, {n}": case(saved, lgb, y, categorical, "m.joblib") for n, y in LABELS.items()},
    "LightGBM, text": case(saved, lgb, TWO * 1, categorical, "m.txt"),
    "LightGBM, three labels": case(saved, lgb, CODES, categorical, "m.lgb"),
    "LightGBM, no names": case(saved, lgb, TWO * 1, array, "m.txt"),
    "LightGBM, an ordered category": case(saved, lgb, TWO * 1, ordered, "m.txt"),
    "LightGBM, a category in numbers": case(
        saved, lgb, TWO * 1, one_coded, "m.txt", fit={"categorical_feature": ["zone", "plan"]}
    ),
    "LightGBM, whole numbers": case(saved, partial(lightgbm.LGBMRegressor, **LGB), ROWS.b, categorical, "m.txt"),
    "LightGBM, in a pipeline": case(saved, lambda: make_pipeline(lgb()), THREE, categorical, "m.joblib"),
    **{f"ONNX, {n}": case(as_onnx, forest, y, array) for n, y in LABELS.items() if n != "floats"},
    "ONNX, a pipeline": case(as_onnx, lambda: encoded(LogisticRegression(), handle_unknown="ignore"), THREE, plain),
    "ONNX, no ZipMap": case(as_onnx, LogisticRegression, THREE, array, options={"zipmap": False}),
    "ONNX, scores": case(as_onnx, SVC, TWO * 1, array),
    "ONNX, a number": case(as_onnx, partial(RandomForestRegressor, 3), SCORE, array),
    "ONNX, clusters": case(as_onnx, partial(KMeans, 3, random_state=0), None, array),
    "ONNX, from CatBoost": case(as_onnx, partial(CatBoostClassifier, **QUIET), TWO * 1, array),
    "ONNX, from LightGBM": case(as_onnx, lgb, TWO * 1, array),
    **{f"skops, {n}": case(saved, forest, y, numbers, "m.skops") for n, y in LABELS.items()},
    "skops, a pipeline": case(saved, lambda: encoded(LogisticRegression()), TWO, plain, "m.skops"),
    "MLflow, scikit-learn": case(partial(in_mlflow, "sklearn"), lambda: encoded(LogisticRegression()), THREE, plain),
    "MLflow, named by its signature": case(
        partial(in_mlflow, "sklearn"), forest, TWO, array, signature=NAMED, serialization_format="cloudpickle"
    ),
    "MLflow, XGBoost": case(partial(in_mlflow, "xgboost"), xgb, TWO, categorical),
    "MLflow, LightGBM": case(partial(in_mlflow, "lightgbm"), lgb, THREE, categorical),
    "MLflow, CatBoost": case(partial(in_mlflow, "catboost"), partial(CatBoostClassifier, **CATEGORIES), THREE, plain),
    "MLflow, a function": mlflow_function,
}
