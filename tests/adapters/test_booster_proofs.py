import pandas as pd
import pytest
from catboost import CatBoostRegressor
from enumerated import check_verdicts
from lightgbm import LGBMRegressor
from xgboost import XGBRegressor


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_verdicts_are_those_of_every_possible_row(project, library):
    check_verdicts(project, library)


@pytest.mark.parametrize(
    "model",
    [
        XGBRegressor(n_estimators=8, max_depth=2, objective="count:poisson"),
        LGBMRegressor(n_estimators=8, num_leaves=4, objective="tweedie", verbose=-1),
        CatBoostRegressor(8, depth=2, loss_function="Poisson", learning_rate=0.1, verbose=0, allow_writing_files=False),
    ],
    ids=lambda model: type(model).__name__,
)
def test_bounds_behind_an_exponential_link_are_those_of_the_whole_grid(project, model):
    grid = pd.MultiIndex.from_product([range(12), range(12)], names=["x", "z"]).to_frame(index=False)
    answers = model.fit(grid, 1 + grid.x * grid.z / 30).predict(grid)
    project.data(grid[grid.x + grid.z == 11])
    project.model(model, search_budget=100)
    replaced = 'When "x" is changed from 2 to 11 / Then the prediction should not increase by more than {}'
    raised = 'When "x" is increased by 3 / Then the prediction should not increase by more than {}%'
    limits = {
        "Then the prediction should be at most {}": answers.max(),
        raised: 100 * (model.predict(grid.assign(x=grid.x + 3)) / answers - 1).max(),
        replaced: (answers[grid.x == 11] - answers[grid.x == 2]).max(),
    }
    for steps, limit in limits.items():
        project.judge(f"And any possible row / {steps.format(1.01 * limit)}").is_("passed", "It is proved")
        project.judge(f"And any possible row / {steps.format(0.99 * limit)}").is_("failed")
