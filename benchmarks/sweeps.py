"""An exact sweep of 100,000 rows under behave, beside the model's own `predict` at every one of its points.

python benchmarks/sweeps.py, with LightGBM and XGBoost installed. The library's time is that of 10 points, scaled up.
"""

import json
import re
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from xgboost import XGBClassifier

from features import CATEGORIES, HALF, NUMBERS, SWEEP, table, timed_run, write_feature, write_project

ROWS, POINTS_TIMED = 100_000, 10
MODELS = {
    "CatBoost, 500 trees": CatBoostClassifier(500, cat_features=CATEGORIES, verbose=False, allow_writing_files=False),
    "LightGBM, 100 trees": LGBMClassifier(verbose=-1),
    "XGBoost, 100 trees": XGBClassifier(enable_categorical=True),
    "scikit-learn's histograms, 100 trees": HistGradientBoostingClassifier(early_stopping=False),
}


def main(folder: Path) -> None:
    write_project(folder, ROWS)
    training, rows = (
        table(count, seed).astype(dict.fromkeys(CATEGORIES, "category")) for count, seed in [(20_000, 0), (ROWS, 1)]
    )
    write_feature(folder, "pipeline", "rows.parquet", [[SWEEP, HALF]])
    print("| Model | Points | `behave`, s | `predict`, s | Ratio |\n|---|---|---|---|---|")
    for name, model in MODELS.items():
        joblib.dump(model.fit(training[NUMBERS + CATEGORIES], training.answer), folder / "pipeline.joblib")
        ours = sorted(timed_run(folder)[0] for _ in range(3))[1]
        evidence = json.dumps(json.loads((folder / "artifacts/results.json").read_bytes())["features"])
        points = 1 + int(re.findall(r"model's (\d+) splits, so this is exact", evidence)[0])
        started = time.perf_counter()
        for value in np.linspace(-2, 2, POINTS_TIMED):
            model.predict_proba(rows[NUMBERS + CATEGORIES].assign(n0=value))
        plain = (time.perf_counter() - started) * points / POINTS_TIMED
        print(f"| {name} | {points} | {ours:.1f} | {plain:.1f} | {ours / plain:.2f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
