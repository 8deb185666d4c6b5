"""Categories that a model never learned: a mistake is an error, and a rare newcomer is the model's to handle."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skl2onnx
from catboost import CatBoostRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from zoo import QUIET

pytestmark = pytest.mark.filterwarnings("ignore")
PLANS = ["basic", "premium", "family plan"]
ROWS = pd.DataFrame({"plan": PLANS * 100, "x": np.arange(300.0) % 7})
PRICE = ROWS.plan.map(dict(zip(PLANS, [10, 50, 90], strict=True))) + ROWS.x
ANSWERS = "Then the prediction should not be missing"


def encoded(*steps):
    encode = make_column_transformer((make_pipeline(*steps), ["plan"]), remainder="passthrough")
    return make_pipeline(encode, LinearRegression()).fit(ROWS, PRICE)


def catboost():
    return CatBoostRegressor(cat_features=["plan"], **QUIET)


MODELS = {
    "LightGBM": lambda: lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(
        ROWS.astype({"plan": "category"}), PRICE
    ),
    "one-hot": lambda: encoded(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")),
    "ordinal": lambda: encoded(OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
    "ONNX": lambda: encoded(OneHotEncoder(handle_unknown="ignore")),
    "CatBoost": lambda: catboost().fit(ROWS, PRICE),
    "CatBoost in a pipeline": lambda: make_pipeline(catboost()).fit(ROWS, PRICE),
}


@pytest.fixture(params=MODELS)
def model(project, request):
    model = MODELS[request.param]()
    if request.param == "ONNX":
        graph = skl2onnx.to_onnx(model, ROWS.astype({"plan": object, "x": np.float32}))
        model = project.write("m.onnx", graph.SerializeToString()).name
    project.model(model)
    return model


@pytest.mark.parametrize("prepare", [{}, {"prepare": lambda rows: rows}], ids=["as it is", "prepared"])
def test_data_that_spells_them_in_another_way(project, model, prepare):
    for plans, says in (
        (ROWS.plan.str.title(), "It learned"),
        (ROWS.plan.replace("family plan", "family_plan"), 'It learned "family plan"'),
        (ROWS.plan.mask(ROWS.index == 7, "premium "), 'It learned "premium"'),
        (ROWS.plan.map(dict(zip(PLANS, "XYZ", strict=True))), 'in "plan"'),
    ):
        project.model(model, **prepare)
        project.data(ROWS.assign(plan=plans))
        project.judge(ANSWERS).is_("error", "never learned", says, 'new_categories = ["plan"]')
    project.model(model, new_categories=["plan"], **prepare)
    project.judge(ANSWERS).is_("passed")


def test_prepare_mends_the_spelling(project, model):
    project.model(model, prepare=lambda rows: rows.assign(plan=rows.plan.str.lower()))
    project.data(ROWS.assign(plan=ROWS.plan.str.title()))
    project.judge(ANSWERS).is_("passed")


def test_rare_and_deliberate_newcomers(project, model):
    project.data(ROWS.assign(plan=ROWS.plan.mask(ROWS.index < 6, "student").mask(ROWS.index == 9, "trial")))
    for step in (
        'When "plan" takes every other value',
        'When "plan" is set to the new value "Atlantis"',
        'When "plan" is set to the new value "Basic"',
        'Given only rows where "plan" is "student"',
        "Given these cases: / | plan | x | / | Atlantis | 1 | / | Lemuria | 2 |",
    ):
        project.judge(f"{step} / {ANSWERS}").is_("passed")


def test_typos_with_no_data(project, model):
    case = "Given these cases: / | plan | x | / | {} | 1 | / ".format
    project.judge(case("premuim") + ANSWERS).is_("error", 'never learned "premuim"', 'It learned "premium"')
    project.judge(f'{case("basic")}When "plan" is set to "premum" / {ANSWERS}').is_("error", 'the new value "premum"')
    for change in '"Premium"', 'the new value "premum"', '"Atlantis"':
        project.judge(f'{case("Basic")}When "plan" is set to {change} / {ANSWERS}').is_("passed")


@pytest.mark.parametrize("name", ["LightGBM", "one-hot"])
def test_with_a_list_of_what_it_learned(project, name):
    project.model(MODELS[name]())
    project.data(ROWS.assign(plan=ROWS.plan.replace("premium", "gold")))
    project.judge(ANSWERS).is_("error", 'never learned "gold"', '"premium"')
    project.judge(f'Given only rows where "plan" is "basic" / {ANSWERS}').is_("passed")
    project.data(ROWS.assign(plan=ROWS.plan.replace("premium", "basic").mask(ROWS.index < 15, "P")))
    project.judge(ANSWERS).is_("error", 'never learned "P"', 'It learned "premium"')
    project.data(ROWS.assign(plan=ROWS.plan.mask(ROWS.index < 6, "student")))
    project.judge(ANSWERS).is_("passed", 'In 6 rows, "plan" holds a category that the model never learned')


def with_a_feature(rows):
    return rows.assign(twice=rows.x * 2)


def test_an_encoder_deep_inside_a_model(project):
    def one_hot():
        return encoded(OneHotEncoder(handle_unknown="ignore"))

    for model in (
        make_pipeline(FunctionTransformer(with_a_feature), one_hot()),
        make_pipeline(FunctionTransformer(with_a_feature), catboost()),
        GridSearchCV(make_pipeline(FunctionTransformer(with_a_feature), *one_hot()), {}, cv=2),
        VotingRegressor([("a", one_hot()), ("b", MODELS["ordinal"]())]),
        encoded(SimpleImputer(strategy="constant", add_indicator=True), OneHotEncoder(handle_unknown="ignore")),
        encoded(FunctionTransformer(np.asarray), OneHotEncoder(handle_unknown="ignore")),
        VotingRegressor([("a", make_pipeline(FunctionTransformer(with_a_feature), one_hot()))]),
    ):
        project.model(model.fit(ROWS, PRICE))
        project.data(ROWS)
        project.judge(ANSWERS).is_("passed")
        project.data(ROWS.assign(plan=ROWS.plan.str.upper()))
        project.judge(ANSWERS).is_("error", "never learned", 'in "plan"')


def lowered(rows):
    return rows.map(str.lower)


def test_a_step_inside_the_model_mends_the_spelling(project):
    project.model(encoded(FunctionTransformer(lowered), OneHotEncoder(handle_unknown="ignore")))
    project.data(ROWS.assign(plan=ROWS.plan.str.upper()))
    project.judge(ANSWERS).is_("passed")


def test_codes_that_start_elsewhere(project):
    rows = pd.DataFrame({"zone": [0, 1, 2] * 20})
    project.model(make_pipeline(OneHotEncoder(handle_unknown="ignore"), LinearRegression()).fit(rows, rows.zone))
    project.data(rows + 1)
    project.judge(ANSWERS).is_("error", 'never learned 3 in "zone"')


def test_names_are_mostly_new(project):
    rows = pd.DataFrame({"name": [f"person {n}" for n in range(400)], "x": np.arange(400.0)})
    one_hot = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LinearRegression()).fit(
        rows[["name"]][:200], rows.x[:200]
    )
    project.data(rows[200:])
    for model in one_hot, CatBoostRegressor(cat_features=["name"], **QUIET).fit(rows[:200], rows.x[:200]):
        project.model(model)
        project.judge(ANSWERS).is_("passed")


def test_a_category_that_catboost_has_no_use_for(project):
    rows = ROWS.assign(plan="basic")
    project.model(catboost().fit(rows, rows.x))
    project.data(ROWS.assign(plan=ROWS.plan.replace("basic", "gold")))
    project.judge(ANSWERS).is_("passed")


def test_catboost_meets_one_category_under_a_new_name(project):
    project.model(MODELS["CatBoost in a pipeline"]())
    rows = pd.concat([ROWS, ROWS[ROWS.plan != "premium"]], ignore_index=True)
    project.data(rows.replace("premium", "gold"))
    project.judge(ANSWERS).is_("error", 'never learned "gold"')
    project.data(
        rows.assign(plan=rows.plan.mask(rows.index < 75, "gold"))
    )  # None has gone, so this one is an addition.
    project.judge(ANSWERS).is_("passed")


def test_catboost_learned_a_category_that_it_treats_like_a_new_one(project):
    rows = ROWS.assign(zone=["north", "south", "east", "west"] * 75)[["zone", "x", "plan"]]
    model = CatBoostRegressor(1, depth=1, cat_features=["zone", "plan"], verbose=False, allow_writing_files=False)
    model.fit(rows, rows.plan == "basic")
    answers = model.predict(rows[:4].assign(plan=[*PLANS, "unseen"]))
    assert len(set(answers)) == 2 and answers[3] in answers[:3]
    project.model(model)
    project.data(rows)
    project.judge(ANSWERS).is_("passed")


def test_a_minus_makes_another_grade(project):
    rows = pd.DataFrame({"grade": ["A", "A+", "B"] * 20})
    project.model(make_pipeline(OneHotEncoder(handle_unknown="ignore"), LinearRegression()).fit(rows, rows.index))
    project.data(rows.mask(rows.index.to_series() == 0, "A-", axis=0))
    project.judge(ANSWERS).is_("passed")
