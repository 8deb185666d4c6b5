"""Every model that gives several outputs or labels a row, or that ranks: how to save one, and its library's answers."""

from functools import partial

import catboost
import joblib
import lightgbm
import mlflow
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import skl2onnx
import xgboost
from catboost import CatBoostClassifier, CatBoostRanker, CatBoostRegressor
from formats import LGB, XGB, Saved, array, case, categorical, forest, lgb, numbers, plain, saved, xgb
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import BaggingRegressor, HistGradientBoostingRegressor, RandomForestRegressor, StackingClassifier
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, RANSACRegressor, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier, MultiOutputRegressor, RegressorChain
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor
from zoo import AMOUNTS, CATEGORIES, GRADES, QUERIES, QUIET, ROWS, SCORE, TAGS, encoded

#: A chain that learns the targets in another order than theirs.
BACKWARDS = {"order": [2, 0, 1]}
#: scikit-learn cannot clone a CatBoost model that was given a list.
CLONABLE = {**QUIET, "cat_features": ("zone", "plan")}
regressor = partial(xgboost.XGBRegressor, **XGB)
tagger = partial(CatBoostClassifier, loss_function="MultiLogloss", **CATEGORIES)
tree = partial(DecisionTreeRegressor, max_depth=5, random_state=0)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def several(model, answer, given, name, folder, **more):
    """Keep a table of answers a table. Some classifiers give a table of probabilities for each label."""
    found = saved(model, answer, given, name, folder, **more)
    found.predict = lambda rows: np.asarray(model.predict(given(rows)))
    if by_label := found.probabilities:
        found.probabilities = lambda rows: (
            np.column_stack([each[:, 1] for each in own]) if isinstance(own := by_label(rows), list) else own
        )
    return found


def in_mlflow(flavour, model, answer, given, folder):
    model.fit(given(ROWS), answer)
    options = {"serialization_format": "cloudpickle"} if flavour == "sklearn" else {}
    getattr(mlflow, flavour).save_model(model, str(folder / "m"), pip_requirements=[], **options)
    found = several(model, None, given, "other.joblib", folder)
    found.path = str(folder / "m")
    return found


def as_onnx(model, answer, folder, **options):
    """The answers are those of the model before it was converted."""
    model.fit(array(ROWS), np.asarray(answer))
    graph = skl2onnx.to_onnx(model, array(ROWS), options=options or None)
    found = several(model, None, array, "other.joblib", folder, near=1e-5)
    found.path = str(folder / "m.onnx")
    onnx.save(graph, found.path)
    return found


def network(heads, folder, last="Identity", **settings):
    """Save a graph of one linear layer. `heads` gives the name of each output, and its columns of that layer."""
    weights, make = np.array([[1, -2, 0.5], [0.25, 0.1, -0.1]], np.float32), onnx.helper
    described = partial(make.make_tensor_value_info, elem_type=onnx.TensorProto.FLOAT)
    graph = make.make_graph(
        [
            node
            for name in heads
            for node in (
                make.make_node("MatMul", ["x", f"{name} weights"], [f"{name} sum"]),
                make.make_node(last, [f"{name} sum"], [name]),
            )
        ],
        "network",
        [described("x", shape=[None, 2])],
        [described(name, shape=[None, len(places)]) for name, places in heads.items()],
        [onnx.numpy_helper.from_array(weights[:, places], f"{name} weights") for name, places in heads.items()],
    )
    onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8), folder / "m.onnx")
    session, order = onnxruntime.InferenceSession(folder / "m.onnx"), np.argsort(np.concatenate([*heads.values()]))

    def run(rows):
        return np.hstack(session.run(None, {"x": array(rows)}))[:, order]

    answers = (lambda rows: run(rows) > 0.5, run) if last == "Sigmoid" else (run, None)
    return Saved(str(folder / "m.onnx"), *answers, settings={"inputs": ["a", "b"], **settings}, near=1e-6)


def by_name(names):
    """Return heads with these names, in another order than theirs."""
    return {names[place]: [place] for place in (2, 0, 1)}


def rule(rows):
    return np.c_[rows.a + rows.b, 3 * rows.a, rows.b - rows.a]


def chances(rows):
    return 1 / (1 + np.exp(1 - rule(rows)))


class Function(mlflow.pyfunc.PythonModel):
    def __init__(self, answer):
        self.answer = answer

    def predict(self, context, model_input, params=None):
        return self.answer(model_input)


def mlflow_function(answer, folder, is_multilabel=False):
    signature = mlflow.models.infer_signature(numbers(ROWS).astype(float))
    mlflow.pyfunc.save_model(str(folder / "m"), python_model=Function(answer), signature=signature, pip_requirements=[])
    if is_multilabel:
        return Saved(str(folder / "m"), lambda rows: chances(rows) > 0.5, chances, settings={"multilabel": True})
    return Saved(str(folder / "m"), rule)


def named(values, names):
    return {name: values[:, places[0]] for name, places in by_name(list(names)).items()}


def summed(make, answer, folder):
    model = catboost.sum_models([make(random_seed=seed).fit(numbers(ROWS), answer) for seed in (0, 1)])
    joblib.dump(model, folder / "m.joblib")
    ask = partial(model.predict, prediction_type="Probability")
    return Saved(str(folder / "m.joblib"), lambda rows: ask(numbers(rows)) > 0.5, lambda rows: ask(numbers(rows)))


def with_threshold(folder):
    (model := tagger().fit(ROWS, TAGS)).set_probability_threshold(0.45)
    return several(model, None, plain, "m.cbm", folder)


def xgboost_booster(objective, answer, folder, **matrix):
    booster = xgboost.train({"objective": objective}, xgboost.DMatrix(numbers(ROWS), answer, **matrix), 5)
    booster.save_model(folder / "m.json")

    def run(rows):
        return booster.predict(xgboost.DMatrix(numbers(rows)))

    answers = (lambda rows: run(rows) > 0.5, run) if objective == "binary:logistic" else (run, None)
    return Saved(str(folder / "m.json"), *answers)


def pickled(make, answer, given=numbers, **more):
    return case(several, make, answer, given, "m.joblib", **more)


QUANTILES = {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.5, 0.9]}
OUTPUTS = {
    "CatBoost, quantiles": case(
        several,
        partial(CatBoostRegressor, loss_function="MultiQuantile:alpha=0.1,0.5,0.9", **CATEGORIES),
        *(SCORE, plain, "m.cbm"),
    ),
    "CatBoost, targets": case(
        several, partial(CatBoostRegressor, loss_function="MultiRMSE", **CATEGORIES), AMOUNTS, plain, "m.cbm"
    ),
    "CatBoost, in a pipeline": pickled(lambda: scaled(CatBoostRegressor(loss_function="MultiRMSE", **QUIET)), AMOUNTS),
    "CatBoost, one for each": pickled(lambda: MultiOutputRegressor(CatBoostRegressor(**CLONABLE)), AMOUNTS, plain),
    "XGBoost, quantiles": case(several, partial(regressor, **QUANTILES), SCORE, categorical, "m.json"),
    "XGBoost, targets": case(several, regressor, AMOUNTS, categorical, "m.ubj"),
    "XGBoost, vector leaves": case(
        several, partial(regressor, multi_strategy="multi_output_tree"), AMOUNTS, numbers, "m.json"
    ),
    "XGBoost, linear": case(
        several, partial(xgboost.XGBRegressor, booster="gblinear", n_estimators=5), AMOUNTS, numbers, "m.json"
    ),
    "XGBoost, a booster": partial(xgboost_booster, "reg:squarederror", AMOUNTS),
    "XGBoost, in a pipeline": pickled(lambda: encoded(regressor()), AMOUNTS, plain),
    "LightGBM, one for each": pickled(
        lambda: MultiOutputRegressor(lightgbm.LGBMRegressor(**LGB)), AMOUNTS, categorical
    ),
    "linear": pickled(LinearRegression, AMOUNTS),
    "no names": pickled(Ridge, AMOUNTS, array, near=1e-6),
    "forest": pickled(partial(RandomForestRegressor, 3, random_state=0), AMOUNTS),
    "bagging": pickled(lambda: BaggingRegressor(tree(), 3, random_state=0), AMOUNTS),
    "neighbours": pickled(KNeighborsRegressor, AMOUNTS),
    "network": pickled(lambda: scaled(MLPRegressor(hidden_layer_sizes=4, max_iter=5, random_state=0)), AMOUNTS),
    "least squares": pickled(PLSRegression, AMOUNTS),
    "kernel": pickled(KernelRidge, AMOUNTS, near=1e-9),
    "Gaussian process": pickled(partial(GaussianProcessRegressor, alpha=0.1), AMOUNTS, near=1e-9),
    "RANSAC": pickled(partial(RANSACRegressor, random_state=0), AMOUNTS),
    "scaled targets": pickled(lambda: TransformedTargetRegressor(tree(), transformer=StandardScaler()), AMOUNTS),
    "one for each": pickled(lambda: MultiOutputRegressor(HistGradientBoostingRegressor(max_iter=5)), AMOUNTS),
    "a pipeline for each": pickled(lambda: MultiOutputRegressor(encoded(Ridge())), AMOUNTS, plain),
    "chain": pickled(lambda: RegressorChain(tree(), **BACKWARDS), AMOUNTS),
    "chain in a pipeline": pickled(lambda: encoded(RegressorChain(Ridge(), **BACKWARDS)), AMOUNTS, plain),
    "search": pickled(lambda: GridSearchCV(encoded(Ridge()), {}, cv=2), AMOUNTS, plain),
    "skops": case(several, Ridge, AMOUNTS, numbers, "m.skops"),
    "ONNX, forest": case(as_onnx, partial(RandomForestRegressor, 3, random_state=0), AMOUNTS),
    "ONNX, one for each": case(as_onnx, lambda: MultiOutputRegressor(Ridge()), AMOUNTS),
    "ONNX, one tensor": partial(network, {"y": [0, 1, 2]}),
    "ONNX, named tensors": partial(network, by_name(list(AMOUNTS))),
    "ONNX, a name and a wide tensor": partial(network, {AMOUNTS.columns[0]: [0], "others": [1, 2]}),
    "MLflow, scikit-learn": case(partial(in_mlflow, "sklearn"), Ridge, AMOUNTS, numbers),
    "MLflow, XGBoost": case(partial(in_mlflow, "xgboost"), regressor, AMOUNTS, numbers),
    "MLflow, an array": partial(mlflow_function, rule),
    "MLflow, a table": partial(mlflow_function, lambda rows: pd.DataFrame(named(rule(rows), AMOUNTS))),
    "MLflow, a dictionary": partial(mlflow_function, lambda rows: named(rule(rows), AMOUNTS)),
}
MULTILABEL = {
    "CatBoost": case(several, tagger, TAGS, plain, "m.cbm"),
    "CatBoost, named labels": case(several, partial(tagger, class_names=list(TAGS)), TAGS, plain, "m.cbm"),
    "CatBoost, cross-entropy": case(several, partial(tagger, loss_function="MultiCrossEntropy"), TAGS, plain, "m.cbm"),
    "CatBoost, its own threshold": with_threshold,
    "CatBoost, a sum": partial(summed, partial(tagger, cat_features=None), TAGS),
    "CatBoost, in a pipeline": pickled(lambda: make_pipeline(tagger()), TAGS, plain),
    "CatBoost, one for each": pickled(lambda: MultiOutputClassifier(CatBoostClassifier(**CLONABLE)), TAGS, plain),
    "XGBoost": case(several, xgb, TAGS, categorical, "m.json"),
    "XGBoost, vector leaves": case(several, partial(xgb, multi_strategy="multi_output_tree"), TAGS, numbers, "m.ubj"),
    "XGBoost, a booster": partial(xgboost_booster, "binary:logistic", TAGS),
    "XGBoost, in a pipeline": pickled(lambda: encoded(xgb()), TAGS, plain),
    "LightGBM, against the rest": pickled(lambda: OneVsRestClassifier(lgb()), TAGS, categorical),
    "forest": pickled(forest, TAGS),
    "forest of flags": pickled(forest, TAGS == 1),
    "neighbours": pickled(KNeighborsClassifier, TAGS),
    "stack": pickled(lambda: StackingClassifier([("a", forest())], KNeighborsClassifier(), cv=2), TAGS.to_numpy()),
    "network": pickled(lambda: scaled(MLPClassifier(4, max_iter=40, random_state=0)), TAGS),
    "ridge": pickled(RidgeClassifier, TAGS),
    "against the rest": pickled(lambda: OneVsRestClassifier(LogisticRegression()), TAGS),
    "no probabilities": pickled(lambda: encoded(OneVsRestClassifier(LinearSVC())), TAGS, plain),
    "one for each": pickled(lambda: encoded(MultiOutputClassifier(LogisticRegression())), TAGS, plain),
    "chain": pickled(lambda: ClassifierChain(forest(), **BACKWARDS), TAGS),
    "chain in a pipeline": pickled(lambda: encoded(ClassifierChain(LogisticRegression(), **BACKWARDS)), TAGS, plain),
    "search": pickled(lambda: GridSearchCV(forest(), {}, cv=2), TAGS),
    "ONNX, forest": case(as_onnx, forest, TAGS, zipmap=False),
    "ONNX, one for each": case(as_onnx, lambda: MultiOutputClassifier(LogisticRegression()), TAGS, zipmap=False),
    "ONNX, against the rest": case(as_onnx, lambda: OneVsRestClassifier(LogisticRegression()), TAGS, zipmap=False),
    "ONNX, network": case(as_onnx, partial(MLPClassifier, 4, max_iter=40, random_state=0), TAGS, zipmap=False),
    "ONNX, sigmoids": partial(network, {"y": [0, 1, 2]}, last="Sigmoid", multilabel=True),
    "ONNX, named sigmoids": partial(network, by_name(list(TAGS)), last="Sigmoid", multilabel=True),
    "MLflow, scikit-learn": case(partial(in_mlflow, "sklearn"), forest, TAGS, numbers),
    "MLflow, CatBoost": case(partial(in_mlflow, "catboost"), tagger, TAGS, plain),
    "MLflow, an array": partial(mlflow_function, chances, is_multilabel=True),
    "MLflow, a dictionary": partial(mlflow_function, lambda rows: named(chances(rows), TAGS), is_multilabel=True),
}
SIZES = np.bincount(QUERIES)
xgb_ranker, lgb_ranker = partial(xgboost.XGBRanker, **XGB), partial(lightgbm.LGBMRanker, **LGB)
RANKERS = {
    **{
        f"CatBoost, {loss}": case(
            saved,
            partial(CatBoostRanker, loss_function=loss, **CATEGORIES),
            GRADES,
            plain,
            "m.cbm",
            fit={"group_id": QUERIES},
        )
        for loss in ("YetiRank", "PairLogit", "QueryRMSE")
    },
    "XGBoost": case(saved, xgb_ranker, GRADES, categorical, "m.json", fit={"qid": QUERIES}),
    "XGBoost, pickled": case(saved, xgb_ranker, GRADES, categorical, "m.pkl", fit={"qid": QUERIES}),
    "XGBoost, a booster": partial(xgboost_booster, "rank:pairwise", GRADES, qid=QUERIES),
    "XGBoost, in a pipeline": case(
        saved, lambda: encoded(xgb_ranker()), GRADES, plain, "m.pkl", fit={"xgbranker__qid": QUERIES}
    ),
    "LightGBM": case(saved, lgb_ranker, GRADES, categorical, "m.txt", fit={"group": SIZES}),
    "LightGBM, pickled": case(
        saved, partial(lgb_ranker, objective="rank_xendcg"), GRADES, categorical, "m.pkl", fit={"group": SIZES}
    ),
    "LightGBM, in a pipeline": case(
        saved, lambda: encoded(lgb_ranker()), GRADES, plain, "m.pkl", fit={"lgbmranker__group": SIZES}
    ),
}
