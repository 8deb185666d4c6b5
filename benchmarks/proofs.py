"""The CPU time of proving that 1,000 monotone trees of depth 8 never fall, with the reading of the trees."""

import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost

from mlbehave.checks import any_row
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Source
from mlbehave.proofs.prover import prove

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
SIGNS = [1, 0, 0, 0, 0]
MODELS = {
    "LightGBM": lightgbm.LGBMRegressor(
        n_estimators=1000, max_depth=8, num_leaves=256, min_child_samples=3, monotone_constraints=SIGNS, verbose=-1
    ),
    "XGBoost": xgboost.XGBRegressor(n_estimators=1000, max_depth=8, eta=0.03, monotone_constraints=tuple(SIGNS)),
    "CatBoost": catboost.CatBoostRegressor(
        1000, depth=8, monotone_constraints=SIGNS, border_count=32, verbose=0, allow_writing_files=False
    ),
}


def timed(node: any_row.ForAnyRow, source: Source) -> None:
    start = time.process_time()
    verdict = prove(any_row._question(source, node.rule))
    raise CannotJudge(f"{time.process_time() - start:.2f} s: {verdict}")


def main() -> None:
    from harness import TestProject

    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.uniform(0, 100, (2000, 5)), columns=["income", *"abcd"])
    y = rows.income * np.sin(rows.a / 70) + rows.b + random.normal(0, 20, len(rows))
    for name, model in MODELS.items():
        with tempfile.TemporaryDirectory() as folder, mock.patch.object(any_row.ForAnyRow, "judge", timed):
            project = TestProject(Path(folder).resolve())
            project.data(rows)
            project.model(model.fit(rows, y))
            steps = 'And any possible row / When "income" is increased by 10% / Then the prediction should not decrease'
            print(name, project.judge(steps).text, flush=True)


if __name__ == "__main__":
    main()
