"""Every kind of rule and of model: it holds on the data's rows, and a search finds the pocket where it does not."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from harness import scenario
from pockets import ANY, RISE, SMALL, SWEEP, chances, flawed, in_pocket, sound
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

NO_FALL = "Then the prediction should not decrease"
QUICK = {"depth": 5, "learning_rate": 0.5, "verbose": False, "allow_writing_files": False, "thread_count": 1}
NUMBERS = ["income", "debt", "tenure"]
GRID = pd.MultiIndex.from_product(
    [range(20, 130, 10), range(10), range(8), ["north", "south", "east"]], names=[*NUMBERS, "region"]
).to_frame(index=False)


def is_found_only_by_a_search(project, steps):
    project.judge(steps).is_("passed")
    judged = project.judge(f"{ANY} / {steps}").is_("failed", " counterexample is row ", "It holds in the data's own")
    assert in_pocket(judged.evidence.failing_rows).all()
    assert judged.evidence.rests_on == "search"
    return judged


@pytest.mark.parametrize(
    "steps",
    [
        RISE,
        SWEEP,
        "Then the prediction should be at most 230",
        'When "income" is increased by 10% / Then the prediction should increase',
        'When "income" rises through its whole range / Then the prediction should increase',
        'When "income" rises through its whole range / Then the prediction should be below 300',
        f'When "income" rises through 20, 50, 90 / {NO_FALL}',
        'When "region" takes every other value / Then the prediction should not change',
        f'When "region" takes every other value / And {SWEEP.removeprefix("When ")}',
        'Then the prediction should not depend on "region"',
        'When "region" is changed from "north" to "south" / Then the prediction should not change',
        'When "region" is shuffled / Then the prediction should not change',
        'When "income" gets 5% noise / Then the prediction should be below 300',
        'Then the prediction minus "income" should be at most 120',
        'Given the production model "old" / Then the prediction should match the production model\'s within 1',
        f"Given only rows where the prediction is above 100 / {RISE}",
        f'Given only rows where "debt" is above 4 or "tenure" is 0 / {RISE}',
        'Then for rows where "debt" is 6, the prediction should be at most 230',
        f"Given a sample of 20 rows / {RISE}",
    ],
)
def test_a_rule_fails_in_the_pocket(project, applicants, steps):
    project.model(flawed, **SMALL)
    project.model(sound, "old")
    is_found_only_by_a_search(project, steps)


@pytest.mark.parametrize(
    "steps",
    [
        'When "income" is increased by 10 / Then the probability of "approved" should not decrease',
        'Then the prediction should be "approved"',
        'When "income" is increased by 50 / Then the prediction should not change',
        'Given the positive label is "approved" / And the decision threshold is 0.55 / '
        'Then the prediction should be "approved"',
    ],
)
def test_a_classifier_fails_in_the_pocket(project, applicants, steps):
    project.model(chances, **SMALL)
    is_found_only_by_a_search(project, steps)


def test_a_pipeline(project, applicants):
    encoder = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), ["region"]))
    project.model(make_pipeline(encoder, DecisionTreeRegressor(random_state=0)).fit(GRID, flawed(GRID)), **SMALL)
    assert is_found_only_by_a_search(project, SWEEP).evidence.measured["worst"] == 270


def test_a_booster_with_categories_and_gaps(project, applicants):
    def with_gaps(rows):
        return rows.assign(tenure=rows.tenure.where(rows.tenure != 3))

    model = CatBoostRegressor(80, cat_features=["region"], one_hot_max_size=3, **QUICK)
    project.model(model.fit(with_gaps(GRID), flawed(GRID)), **SMALL)
    project.data(with_gaps(applicants))
    project.judge(f"{SWEEP} by more than 100").is_("passed")
    found = project.judge(f"{ANY} / {SWEEP} by more than 100").is_("failed").evidence.failing_rows
    assert (found.debt == 6).all() and found.tenure.isna().all()
    for side in "before", "after":
        asked = found[list(GRID)].assign(income=found[f"income {side}"])
        assert model.predict(asked) == pytest.approx(found[f"prediction {side}"].to_numpy())


def test_a_model_behind_prepare(project, applicants):
    def prepare(rows):
        return pd.DataFrame({"income": rows.income, "code": 10 * rows.debt + rows.tenure})

    tree = DecisionTreeRegressor(random_state=0).fit(prepare(GRID), flawed(GRID))
    project.model(tree, prepare=prepare, **SMALL)
    is_found_only_by_a_search(project, RISE)


def test_several_outputs(project, applicants):
    def both(rows):
        return pd.DataFrame({"limit": sound(rows), "rate": flawed(rows)})

    project.model(both, outputs=["limit", "rate"], **SMALL)
    judged = is_found_only_by_a_search(project, f"{RISE} for every output")
    judged.is_("failed", 'It is broken for 1 of 2 outputs. For "rate"')
    assert judged.evidence.measured["predictions"] <= 2000
    project.judge(f'{ANY} / When "income" is increased by 10 / Then the output "limit" should increase').is_("passed")


def test_several_labels_a_row(project, applicants):
    labels = np.column_stack([~in_pocket(GRID), GRID.income > 50]).astype(int)
    tree = DecisionTreeClassifier(random_state=0).fit(GRID[NUMBERS], labels)
    project.model(tree, multilabel=True, labels={"safe": 0, "rich": 1}, **SMALL)
    is_found_only_by_a_search(project, 'Then the prediction should include "safe"')


def test_reasons(project, applicants):
    model = CatBoostRegressor(60, **QUICK)
    project.model(model.fit(GRID[NUMBERS], GRID.income + 300 * in_pocket(GRID)), search_budget=1000)
    rule = 'Given only rows where "income" is at least 100 / Then the top reason should be "income"'
    is_found_only_by_a_search(project, rule)


def test_the_reasons_of_a_line_are_measured_from_the_mean_of_the_data(project, applicants):
    project.model(LinearRegression().fit(GRID[NUMBERS], GRID.income + GRID.debt), **SMALL)
    rule = 'Given only rows where "income" is at least {} / Then the top reason should be "income"'
    project.judge(f"{ANY} / {rule.format(75)}").is_("passed")  # The means are 65 and 4.5, and a debt is at most 9.
    project.judge(f"{ANY} / {rule.format(66)}").is_("failed")


def test_a_service_that_wavers_only_in_the_pocket(project, applicants, server):
    server.predicts(lambda rows: sound(rows) + in_pocket(rows) * len(server.requests))
    project.data(applicants[:100])
    project.model(server.url, inputs=NUMBERS, ask_twice=False)
    is_found_only_by_a_search(project, "When the model is asked 3 times / Then the prediction should not change")


def test_the_worst_row_is_that_of_an_enumeration(project):
    random = np.random.default_rng(0)
    seen = pd.DataFrame(random.integers(0, 12, (1500, 4))).add_prefix("x")
    model = GradientBoostingRegressor(n_estimators=25, max_depth=4, random_state=0)
    project.model(model.fit(seen, seen.x0 / 10 + random.normal(size=1500)), search_budget=12_000)
    project.data(rows := seen[:60])
    grid = pd.MultiIndex.from_product([range(12)] * 4, names=seen.columns).to_frame(index=False)
    falls = model.predict(grid) - model.predict(grid.assign(x0=grid.x0 + 1))
    edits = (grid.to_numpy()[:, None] != rows.to_numpy()).sum(axis=2).min(axis=1)
    assert falls[edits == 0].max() < 0.95 * falls[edits <= 2].max()
    for kind, worst in ("realistic", falls[edits <= 2].max()), ("possible", falls.max()):
        judged = project.judge(f'Given any {kind} row / When "x0" is increased by 1 / {NO_FALL}').is_("failed")
        assert 0.95 * worst <= judged.evidence.measured["worst"] <= worst + 1e-9


def test_a_decision_is_followed_to_where_it_flips(project):
    project.data(pd.DataFrame(np.random.default_rng(0).uniform(0, 100, (300, 2)), columns=["a", "b"]))

    def model(rows):
        bad = 0.51 / (1 + np.hypot(rows.a - 37.3, rows.b - 71.9) / 5)  # Above a half in 3 of a million rows.
        return pd.DataFrame({"good": 1 - bad, "bad": bad})

    project.model(model, search_budget=8000)
    found = project.judge(f'{ANY} / Then the prediction should be "good"').is_("failed").evidence.failing_rows
    assert (model(found).bad >= 0.5).all()


#: Steps that no data could make right, with a part of their error.
MISFITS = [
    ("Then the average prediction should be above 0", "about each row by itself"),
    ("Then the prediction should be above 0 for at least 90% of rows", "must hold for every row"),
    ('Then the prediction should be above 0 in every "region"', "must hold for every row"),
    ('Then the column "debt" should be at least 0', "about the data alone"),
    ("Then the prediction should be above the average prediction", "depends on the other rows"),
    ('Given the true answer is in "debt" / Then the prediction should be above the true answer', "no true answer"),
    ('Then "income" should be the most important input', "about each row by itself"),
    (f'Given only rows where "debt" is above the average "debt" / {RISE}', "depends on the other rows"),
]


@pytest.mark.parametrize(
    ("steps", "says"),
    [
        *MISFITS,
        (f'Given only rows where "debt" is above 50 / {RISE}', "No row could be made up"),
        (f'When "tenure" is increased by 1 / {NO_FALL}', "could never fail"),
    ],
)
def test_what_cannot_be_searched_is_an_error(project, applicants, steps, says):
    project.model(sound, **SMALL)
    project.judge(f"{ANY} / {steps}").is_("error", says)


def test_check_finds_those_errors_without_a_run(project, applicants):
    project.model(LinearRegression().fit(GRID[NUMBERS], sound(GRID)))
    given = 'Given the model "m"', 'And the data "d"', ANY
    every = [*(steps for steps, _ in MISFITS), RISE, 'Then the prediction should not depend on "region"']
    project.command("Feature: F\n" + "".join(scenario(n, *given, *each.split(" / ")) for n, each in enumerate(every)))
    output = " ".join(project.mlbehave("check").is_(1).output.split())
    assert f"{len(MISFITS)} problems" in output, output
    assert all(says in output for _, says in MISFITS), output


def test_an_input_that_matters_only_in_the_pocket_is_not_taken_for_unread(project, applicants):
    project.model(lambda rows: 1.0 - rows.income * in_pocket(rows), **SMALL)
    project.judge(f"{ANY} / {RISE}").is_("failed")
    project.model(lambda rows: 1.0 + rows.income * in_pocket(rows), **SMALL)
    project.judge(f"{ANY} / {RISE}").is_("passed")


def test_a_step_of_the_project_cannot_judge_only_the_data(project, applicants):
    from mlbehave import CannotJudge, Evidence

    project.model(sound)
    scenario = project.judge(ANY).scenario
    for step in scenario.rows, scenario.predictions, lambda: scenario.report(Evidence(True, "Fine.")):
        with pytest.raises(CannotJudge, match="about each row by itself"):
            step()
