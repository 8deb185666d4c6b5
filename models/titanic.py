"""Who survived the Titanic: a decision tree and a random forest on the same inputs."""

import joblib
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from models import ARTIFACTS, DATA

NUMBERS = ["pclass", "age", "sibsp", "parch", "fare"]
TITLES = {"Mr": "Mr", "Mrs": "Mrs", "Mme": "Mrs", "Miss": "Miss", "Mlle": "Miss", "Ms": "Miss", "Master": "Master"}


def features(passengers: pd.DataFrame) -> pd.DataFrame:
    """Of a name such as "Braund, Mr. Owen Harris", only the title reaches the model."""
    title = passengers["name"].str.extract(r",\s*([^.]+)\.", expand=False)
    return passengers[[*NUMBERS, "sex"]].assign(title=title.map(TITLES).fillna("other"))


def _encoded(classifier: object) -> Pipeline:
    encoder = make_column_transformer(
        (SimpleImputer(strategy="median"), NUMBERS), (OneHotEncoder(handle_unknown="ignore"), ["sex", "title"])
    )
    return make_pipeline(encoder, classifier)


def tree() -> Pipeline:
    return _encoded(DecisionTreeClassifier(max_depth=5, min_samples_leaf=10, random_state=0))


def forest() -> Pipeline:
    return _encoded(RandomForestClassifier(n_estimators=100, min_samples_leaf=5, random_state=0))


def women_first() -> Pipeline:
    """A baseline that goes by sex alone."""
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["sex"])), DecisionTreeClassifier())


def train() -> None:
    passengers = pd.read_csv(DATA / "titanic.csv", na_values="?")
    seen, held_out = train_test_split(passengers, test_size=0.25, random_state=0, stratify=passengers["survived"])
    seen.to_parquet(ARTIFACTS / "titanic-training.parquet", index=False)
    held_out.to_parquet(ARTIFACTS / "titanic-held-out.parquet", index=False)
    for recipe in tree, forest:
        joblib.dump(recipe().fit(features(seen), seen["survived"]), ARTIFACTS / f"titanic-{recipe.__name__}.joblib")
