"""Clusters of Fisher's irises, found without knowing their species."""

import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris

from models import ARTIFACTS


def clusters() -> KMeans:
    return KMeans(n_clusters=3, random_state=42, n_init=10)


def petal_shape(flowers: pd.DataFrame) -> pd.DataFrame:
    length, width = flowers["petal length"], flowers["petal width"]
    return pd.DataFrame({"area": length * width, "slenderness": length / width})


def train() -> None:
    """The scenarios train the model themselves, so this only writes their data."""
    iris = load_iris()
    flowers = pd.DataFrame(iris.data, columns=[name.removesuffix(" (cm)") for name in iris.feature_names])
    flowers.assign(species=iris.target_names[iris.target]).to_csv(ARTIFACTS / "iris.csv", index=False)
