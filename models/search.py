"""A shop's search on generated queries. Each result has a grade: 0 for not relevant, 1 for useful, 2 for exact."""

import numpy as np
import pandas as pd
from catboost import CatBoostRanker

from models import ARTIFACTS

INPUTS = ["text_match", "rating", "delivery_days"]
QUERIES, QUERIES_HELD_OUT, RESULTS = 1200, 400, 12


def results() -> pd.DataFrame:
    """Whether a seller pays for promotion has no bearing on the grade. The old search goes by the text alone."""
    random, count = np.random.default_rng(0), QUERIES * RESULTS
    rows = pd.DataFrame(
        {
            "query": np.repeat(np.arange(QUERIES), RESULTS),
            "device": np.repeat(random.choice(["phone", "computer"], QUERIES), RESULTS),
            "text_match": random.beta(2, 3, count).round(3),
            "rating": random.triangular(1, 4.3, 5, count).round(1),
            "delivery_days": random.integers(1, 11, count),
            "seller": random.choice(["paying", "other"], count),
        }
    )
    appeal = 6 * rows["text_match"] + rows["rating"] - 0.2 * rows["delivery_days"] + random.normal(0, 0.8, count)
    return rows.assign(grade=np.digitize(appeal, [5.5, 7]), old_score=rows["text_match"])


def train() -> None:
    rows = results()
    held_out, seen = rows[rows["query"] < QUERIES_HELD_OUT], rows[rows["query"] >= QUERIES_HELD_OUT]
    model = CatBoostRanker(
        150,
        learning_rate=0.1,
        depth=4,
        loss_function="QueryRMSE",
        monotone_constraints=[1, 1, -1],
        random_seed=0,
        verbose=False,
        allow_writing_files=False,
    )
    model.fit(seen[INPUTS], seen["grade"], group_id=seen["query"]).save_model(str(ARTIFACTS / "search.cbm"))
    held_out.to_parquet(ARTIFACTS / "search-held-out.parquet", index=False)
