"""Motor insurance on generated policies: what a year of cover costs in claims, and what one repair costs, in euros."""

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import TweedieRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, SplineTransformer

from models import ARTIFACTS

HELD_OUT = 20_000
REGIONS = {"capital": 1.3, "cities": 1.15, "towns": 1.0, "coast": 0.9, "country": 0.8}
#: A premium is the expected cost of claims, and a quarter more for expenses and profit.
LOADING = 1.25


def policies_and_repairs() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each policy ran for one year. Sex has no effect at all."""
    random, count = np.random.default_rng(0), 120_000
    policies = pd.DataFrame(
        {
            "start_date": np.datetime64("2023-01-01") + random.integers(0, 731, count),
            "age": random.triangular(18, 30, 85, count).astype(int),
            "sex": random.choice(["female", "male"], count),
            "region": random.choice(list(REGIONS), count),
            "mileage": random.lognormal(9.3, 0.35, count).round(-2),
            "car_value": random.lognormal(9.7, 0.4, count).round(-2),
            "excess": random.choice([250, 500, 1000], count),
        }
    )
    frequency = (
        0.16
        * (1 + 1.5 * np.exp((18 - policies["age"]) / 7))
        * policies["region"].map(REGIONS)
        * (policies["mileage"] / 11_000) ** 0.4
    )
    repairs = policies.loc[policies.index.repeat(random.poisson(frequency)), ["car_value", "excess"]]
    repairs["bill"] = random.gamma(4, 550 * (repairs["car_value"] / 16_000) ** 0.7).round()
    paid = (repairs["bill"] - repairs.pop("excess")).clip(lower=0)
    policies["claims_cost"] = paid.groupby(level=0).sum().reindex(policies.index, fill_value=0)
    return policies, repairs


def tariff(power: float, *factors: tuple) -> Pipeline:
    """A generalised linear model, in which each factor multiplies the price."""
    model = TweedieRegressor(power=power, link="log", alpha=0, solver="newton-cholesky")
    return make_pipeline(make_column_transformer(*factors, sparse_threshold=0), model)


def train() -> None:
    policies, repairs = policies_and_repairs()
    held_out, seen = policies[:HELD_OUT].copy(), policies[HELD_OUT:]
    log = FunctionTransformer(np.log)
    shared = (
        (SplineTransformer(knots=[[18], [25], [35], [85]], degree=1, include_bias=False), ["age"]),
        (OneHotEncoder(drop="first"), ["region", "excess"]),
    )
    # The tariff in production does not know how far a car is driven.
    for name, numbers in {"production": ["car_value"], "new": ["car_value", "mileage"]}.items():
        inputs = ["age", "region", "excess", *numbers]
        model = tariff(1.5, *shared, (log, numbers)).fit(seen[inputs], seen["claims_cost"])
        joblib.dump(model, ARTIFACTS / f"motor-{name}.joblib")
        if name == "production":
            held_out["current_premium"] = (LOADING * model.predict(held_out[inputs])).round()
    held_out.to_parquet(ARTIFACTS / "motor-held-out.parquet", index=False)

    known = repairs[repairs.index >= HELD_OUT]
    joblib.dump(tariff(2, (log, ["car_value"])).fit(known[["car_value"]], known["bill"]), ARTIFACTS / "repairs.joblib")
    repairs[repairs.index < HELD_OUT].to_parquet(ARTIFACTS / "repairs-held-out.parquet", index=False)
