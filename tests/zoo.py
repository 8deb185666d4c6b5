"""Small models of the libraries that are always installed, each with the inputs that it learned from."""

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

random = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "a": random.normal(size=120),
        "b": random.integers(0, 9, 120),
        "zone": random.choice([10, 20, 30], 120),
        "plan": random.choice(["free", " Plus", "team"], 120),
    }
)
NUMBERS, SCORE = ROWS[["a", "b"]], ROWS.a + ROWS.b / 4 + (ROWS.plan == "team") + (ROWS.zone == 20)
TWO, THREE = SCORE > 1.5, np.select([SCORE < 1, SCORE < 2], ["1", "10"], "2")
#: Several targets, whose names are in no sorted order.
AMOUNTS = pd.DataFrame({"sold": SCORE, "cost": 10 - 3 * ROWS.a, "wait": ROWS.b**2 + ROWS.a})
TAGS = pd.DataFrame({"toxic": TWO, "ad": ROWS.a < -0.3, "spam": ROWS.b + ROWS.a > 5}).astype(int)
QUERIES, GRADES = np.arange(120) // 10, np.digitize(SCORE + np.sin(np.arange(120)), [1, 2.5])
QUIET = {"iterations": 15, "verbose": False, "allow_writing_files": False, "thread_count": 1}
CATEGORIES = {**QUIET, "cat_features": ["zone", "plan"]}


def encoded(final, **options):
    columns = (StandardScaler(), ["a"]), (OneHotEncoder(**options), ["zone", "plan"])
    return make_pipeline(make_column_transformer(*columns), final)


def with_threshold():
    model = CatBoostClassifier(**CATEGORIES).fit(ROWS, TWO)
    model.set_probability_threshold(0.6)
    return model


MODELS = {
    "CatBoost, flags": lambda: (CatBoostClassifier(**CATEGORIES).fit(ROWS, TWO), ROWS),
    "CatBoost, 0 and 1": lambda: (CatBoostClassifier(**CATEGORIES).fit(ROWS, TWO * 1), ROWS),
    "CatBoost, three labels": lambda: (CatBoostClassifier(**CATEGORIES).fit(ROWS, THREE), ROWS),
    "CatBoost, its own threshold": lambda: (with_threshold(), ROWS),
    "CatBoost, whole numbers": lambda: (CatBoostRegressor(**CATEGORIES).fit(ROWS, ROWS.b), ROWS),
    "CatBoost, Poisson": lambda: (CatBoostRegressor(loss_function="Poisson", **QUIET).fit(NUMBERS, ROWS.b), NUMBERS),
    "CatBoost, no names": lambda: (CatBoostClassifier(**QUIET).fit(NUMBERS.to_numpy(), TWO), NUMBERS.to_numpy()),
    "forest": lambda: (RandomForestClassifier(5, random_state=0).fit(NUMBERS, THREE), NUMBERS),
    "no names": lambda: (LogisticRegression().fit(NUMBERS.to_numpy(), TWO), NUMBERS.to_numpy()),
    "no probabilities": lambda: (LinearSVC().fit(NUMBERS, TWO), NUMBERS),
    "whole numbers": lambda: (DecisionTreeRegressor(max_depth=9).fit(NUMBERS, ROWS.b), NUMBERS),
    "pipeline": lambda: (encoded(LogisticRegression()).fit(ROWS, THREE), ROWS),
    "search": lambda: (GridSearchCV(encoded(LogisticRegression()), {}, cv=2).fit(ROWS, TWO), ROWS),
    "calibrated": lambda: (CalibratedClassifierCV(encoded(LinearSVC()), cv=2).fit(ROWS, TWO), ROWS),
    "threshold": lambda: (FixedThresholdClassifier(LogisticRegression(), threshold=0.8).fit(NUMBERS, TWO), NUMBERS),
    "booster": lambda: (
        HistGradientBoostingClassifier(max_iter=5, categorical_features=["zone", "plan"]).fit(ROWS, TWO),
        ROWS,
    ),
    "k-means": lambda: (make_pipeline(StandardScaler(), KMeans(3, random_state=0)).fit(NUMBERS), NUMBERS),
    "mixture": lambda: (GaussianMixture(2, random_state=0).fit(NUMBERS), NUMBERS),
    "outliers": lambda: (IsolationForest(n_estimators=5, random_state=0).fit(NUMBERS), NUMBERS),
}
