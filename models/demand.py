"""A weekly forecast of demand on generated sales: a likely figure, and a range that holds four weeks in five."""

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor

from models import ARTIFACTS

INPUTS = ["store", "product", "price", "promotion", "season"]
STORES = {"city": 1.5, "suburb": 1.0, "village": 0.6}
PRODUCTS = {"coffee": 90, "tea": 50, "cocoa": 30, "juice": 70}
WEEKS, WEEKS_HELD_OUT, BRANCHES = 208, 52, 8


def sales() -> pd.DataFrame:
    """One row for each week, branch and product. Demand falls with the price, and is highest in winter."""
    random = np.random.default_rng(0)
    levels = {"week": range(WEEKS), "store": STORES, "branch": range(BRANCHES), "product": PRODUCTS}
    rows = pd.MultiIndex.from_product(map(list, levels.values()), names=list(levels)).to_frame(index=False)
    rows["price"] = random.choice([3, 3.5, 4, 4.5, 5], len(rows))
    rows["promotion"] = (random.random(len(rows)) < 0.2).astype(int)
    rows["season"] = np.array(["winter", "spring", "summer", "autumn"])[rows["week"] // 13 % 4]
    usual = rows["store"].map(STORES) * rows["product"].map(PRODUCTS) * np.where(rows["season"] == "winter", 1.3, 1)
    rows["sold"] = random.gamma(20, usual * (4 / rows["price"]) ** 1.2 * 1.4 ** rows["promotion"] / 20).round()
    rows["last_week"] = rows.groupby(["store", "branch", "product"])["sold"].shift()
    return rows.drop(columns="branch").dropna()


def train() -> None:
    rows = sales()
    is_recent = rows["week"] >= WEEKS - WEEKS_HELD_OUT
    model = CatBoostRegressor(
        300,
        learning_rate=0.08,
        depth=4,
        loss_function="MultiQuantile:alpha=0.1,0.5,0.9",
        cat_features=["store", "product", "season"],
        one_hot_max_size=4,
        random_seed=0,
        verbose=False,
        allow_writing_files=False,
    )
    model.fit(rows.loc[~is_recent, INPUTS], rows.loc[~is_recent, "sold"]).save_model(str(ARTIFACTS / "demand.cbm"))
    rows[is_recent].to_parquet(ARTIFACTS / "demand-held-out.parquet", index=False)
