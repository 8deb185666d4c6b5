"""Loan approval on generated applicants. Income and debt decide; the region has no effect at all."""

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from models import ARTIFACTS

HELD_OUT = 2000


def applicants() -> pd.DataFrame:
    """Income is in thousands a year."""
    random, count = np.random.default_rng(3), 8000
    income = random.lognormal(11, 0.5, count) / 1000
    debt_ratio = random.uniform(0, 0.8, count)
    region = random.integers(0, 5, count)
    log_odds = 0.04 * (income - 60) - 6 * (debt_ratio - 0.35)
    approved = random.random(count) < 1 / (1 + np.exp(-log_odds))
    return pd.DataFrame({"income": income, "debt_ratio": debt_ratio, "region": region, "approved": approved})


def train() -> None:
    everyone = applicants()
    held_out, seen = everyone[:HELD_OUT], everyone[HELD_OUT:]
    held_out.to_csv(ARTIFACTS / "loans-held-out.csv", index=False)
    seen.to_csv(ARTIFACTS / "loans-training.csv", index=False)

    # Left to itself, a booster learns noise: dips in income, and differences between regions.
    unconstrained = GradientBoostingClassifier(random_state=0)
    unconstrained.fit(seen[["income", "debt_ratio", "region"]], seen["approved"])
    joblib.dump(unconstrained, ARTIFACTS / "loans-unconstrained.joblib")

    # The model in production learned from the few applications that there were at the time.
    production = DecisionTreeClassifier(max_depth=3, random_state=0)
    production.fit(seen[["income", "debt_ratio"]][:500], seen["approved"][:500])
    joblib.dump(production, ARTIFACTS / "loans-production.joblib")

    monotonic = HistGradientBoostingClassifier(
        max_depth=3, monotonic_cst={"income": 1, "debt_ratio": -1}, random_state=0
    )
    monotonic.fit(seen[["income", "debt_ratio"]], seen["approved"])
    joblib.dump(monotonic, ARTIFACTS / "loans-monotonic.joblib")

    # A linear model can give the reasons for each decision.
    scorecard = LogisticRegression(C=100, solver="newton-cholesky")
    scorecard.fit(seen[["income", "debt_ratio"]], seen["approved"])
    joblib.dump(scorecard, ARTIFACTS / "loans-scorecard.joblib")
