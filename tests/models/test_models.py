"""What models are handed, and models that misbehave. tests/adapters holds each adapter to its library's answers."""

import pickle
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from catboost import CatBoostRegressor
from sklearn.cluster import DBSCAN
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from zoo import MODELS, NUMBERS, QUIET, ROWS, SCORE, TWO, encoded

UP = 'When "a" is increased by 1 / Then the prediction should'


@pytest.mark.parametrize("kind", ["CatBoost, three labels", "pipeline", "search", "calibrated", "booster"])
def test_a_category_held_in_a_number(project, kind):
    model, _ = MODELS[kind]()
    project.model(model)
    project.data(ROWS.assign(own=model.predict(ROWS.assign(zone=20)).ravel()))
    project.judge('When "zone" is set to 20 / Then the prediction should match "own"').is_("passed")
    project.judge('When "zone" is increased by 10').is_("error", "category")
    project.judge('When "zone" is set to 25').is_("error", "the new value")


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_a_blank_cell_does_not_turn_3_into_another_category(project, ending):
    model, _ = MODELS["CatBoost, whole numbers"]()
    project.model(model)
    project.data(ROWS.assign(own=model.predict(ROWS), zone=ROWS.zone.where(ROWS.index > 0)), ending=ending)
    project.judge('Given only rows where "zone" is not missing / Then the prediction should match "own"').is_("passed")


def test_a_category_reaches_the_model_as_written(project):
    model, _ = MODELS["pipeline"]()
    project.model(model)
    project.data(ROWS.assign(own=model.predict(ROWS.assign(plan=" Plus"))), ending="csv")
    project.judge('When "plan" is set to "Plus" / Then the prediction should match "own"').is_("passed")


@pytest.mark.parametrize(
    ("kind", "change", "says"),
    [
        ("CatBoost, flags", '"plan" is missing', 'cannot take a missing value in "plan", as the When step has it'),
        ("pipeline", '"plan" is set to the new value "gold"', 'cannot take "gold" in "plan"'),
        ("pipeline", '"a" is missing', 'cannot take a missing value in "a"'),
    ],
)
def test_a_value_that_the_model_cannot_take(project, kind, change, says):
    project.model(MODELS[kind]()[0])
    project.data(ROWS)
    project.judge(f"When {change} / Then the prediction should not change").is_("error", says)


def test_the_row_that_a_model_cannot_take_is_named(project):
    project.model(LinearRegression().fit(NUMBERS, SCORE))
    project.data(ROWS.assign(b=ROWS.b.where(ROWS.index != 76)))
    project.judge(f"{UP} increase").is_("error", 'a missing value in "b", as in row 77')


def both_libraries(rows, answer):
    names = list(rows.columns)
    yield CatBoostRegressor(**QUIET, cat_features=names).fit(rows, answer)
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), names))
    yield make_pipeline(encoder, LinearRegression()).fit(rows, answer)


@pytest.mark.parametrize("way", ["csv", "parquet", "prepare"])
@pytest.mark.parametrize(
    ("learned", "saved"),
    [
        ([True, False], [True, False]),
        (["True", "False"], [True, False]),
        (["true", "false"], ["TRUE", "FALSE"]),
        (["1.0", "2.0", "3.0"], ["1.0", "2.0", "3.0"]),
        (["1.0", "2.0", "3.0"], [1, 2, 3]),
        (["1", "2", "3"], [1.0, 2.0, 3.0]),
        (["none", "1", "2"], ["none", "1", "2"]),
        (["00501", "02139", "10115"], [501, 2139, 10115]),
        ([501, 2139, 10115], ["00501", "02139", "10115"]),
        (["007", "7", "8"], ["007", "7", "8"]),
    ],
    ids=str,
)
def test_a_category_is_spelled_as_the_model_learned_it(project, learned, saved, way):
    places = np.arange(60) % len(learned)
    rows = pd.DataFrame({"code": np.array(learned)[places]})
    for model in both_libraries(rows, 10 * places**2):
        project.data(
            pd.DataFrame({"code": np.array(saved)[places], "own": model.predict(rows)}),
            ending="csv" if way == "csv" else "parquet",
        )
        project.model(model, **({"prepare": lambda raw: raw} if way == "prepare" else {}))
        project.judge('Then the prediction should match "own" within 1e-9').is_("passed")


def test_cases_with_no_data_are_spelled_as_the_model_learned_them(project):
    rows = pd.DataFrame({"plan": [" Plus", "free", "team"] * 20})
    for model in both_libraries(rows, [1, 5, 9] * 20):
        project.model(model)
        scenario = project.judge("Given these cases: / | plan | / | plus | / | Free |").scenario
        assert scenario.predictions().tolist() == pytest.approx(model.predict(rows[:2]))


def test_a_files_words_are_never_respelled(project):
    rows = pd.DataFrame({"plan": ["free", "team"] * 20})
    for model in both_libraries(rows, [1, 9] * 20):
        project.model(model, new_categories=["plan"])
        project.data(pd.DataFrame({"plan": ["FREE", "TEAM"]}))
        assert project.judge('Given the data "d"').scenario.predictions().nunique() == 1


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize("add_indicator", [False, True])
def test_an_imputer_that_moves_the_columns(project, add_indicator):
    rows = pd.DataFrame({"empty": np.nan, "a": ROWS.a, "b": ROWS.b})
    first_two = make_column_transformer((StandardScaler(), [0, 1]))
    model = make_pipeline(SimpleImputer(add_indicator=add_indicator), first_two, LinearRegression()).fit(rows, SCORE)
    project.model(model)
    project.data(rows.assign(own=model.predict(rows)))
    project.judge('Then the prediction should match "own"').is_("passed")


def test_a_model_with_no_names_may_not_depend_on_the_files_column_order(project):
    project.data(NUMBERS)
    model = LinearRegression().fit(NUMBERS.to_numpy(), SCORE)
    project.model(model, prepare=lambda rows: rows.fillna(0))
    project.judge(f"{UP} increase").is_("error", "`inputs`")
    project.model(model, prepare=lambda rows: rows[["a", "b"]])
    project.judge(f"{UP} increase").is_("passed")


class TestUnreadColumns:
    @pytest.fixture(params=["names", "dropped by a pipeline", "inputs", "prepare", "dropped by prepare"], autouse=True)
    def model_that_ignores_b(self, project, request):
        project.data(ROWS)
        if request.param == "names":
            project.model(LinearRegression().fit(ROWS[["a"]], SCORE))
        elif request.param == "dropped by a pipeline":
            project.model(encoded(LinearRegression()).fit(ROWS, SCORE))
        elif request.param == "inputs":
            project.model(lambda rows: rows.sum(axis=1), inputs=["a"])
        elif request.param == "dropped by prepare":
            project.model(lambda rows: rows.a, prepare=lambda rows: rows.drop(columns="b"))
        else:
            project.model(lambda rows: rows.c, prepare=lambda rows: pd.DataFrame({"c": rows.a * 2}))

    @pytest.mark.parametrize("change", ["is increased by 1", "rises through its whole range"])
    def test_verdicts(self, project, change):
        more = f'When "b" {change} / Then the prediction should'
        project.judge(f"{more} not decrease").is_("error", 'does not read "b"')
        project.judge(f"{more} not increase by more than 1").is_("error", 'does not read "b"')
        project.judge(f"{more} not change").is_("passed", 'does not read "b"')
        project.judge(f"{more} increase").is_("failed", 'does not read "b"')
        both = project.judge(f'When "a" is increased by 1 / And "b" {change} / Then the prediction should not decrease')
        both.is_("error" if "rises" in change else "passed")


class TestPrepare:
    def test_it_runs_after_the_change_and_without_the_answer(self, project):
        seen = []

        def prepare(rows):
            seen.append(list(rows.columns))
            return pd.DataFrame({"spare": 0, "b": rows.b, "a": rows.a.clip(upper=0)})

        project.data(ROWS.assign(score=SCORE))
        project.model(LinearRegression().fit(NUMBERS, SCORE), prepare=prepare, target="score")
        assert project.judge(f"{UP} increase").broken == ((ROWS.a >= 0).sum(), 120)
        assert seen[0] == list(ROWS.columns)

    def test_a_column_that_it_reads_to_no_effect_is_still_read(self, project):
        project.data(ROWS)
        project.model(lambda rows: rows.a, prepare=lambda rows: rows[["a"]].clip(upper=-99))
        project.judge(f"{UP} not decrease").is_("passed", "did not move")

    @pytest.mark.parametrize(
        "prepare",
        [lambda rows: rows.sort_values("a"), lambda rows: rows[["a", "b"]].to_numpy()],
        ids=["sorts", "array"],
    )
    def test_other_shapes(self, project, prepare):
        model = LinearRegression().fit(NUMBERS, SCORE)
        project.data(ROWS.assign(own=model.predict(NUMBERS)))
        project.model(model, prepare=prepare)
        project.judge('Then the prediction should match "own"').is_("passed")

    def test_for_catboost(self, project):
        model, _ = MODELS["CatBoost, whole numbers"]()
        project.data(ROWS.assign(own=model.predict(ROWS), zone=ROWS.zone / 10))
        project.model(model, prepare=lambda rows: rows.assign(zone=rows.zone * 10))
        project.judge('Then the prediction should match "own"').is_("passed")

    @pytest.mark.parametrize(
        ("prepare", "says"),
        [
            (lambda rows: rows[rows.a > 0], "prepared rows for 120 rows"),
            (lambda rows: rows[["a"]], 'does not give: "b"'),
            (lambda rows: None, "gave a NoneType"),
            (lambda rows: rows.sort_values("a", ignore_index=True), "depends on the order"),
            (lambda rows: rows["nope"], "KeyError"),
        ],
    )
    def test_faults(self, project, prepare, says):
        project.data(ROWS)
        project.model(LinearRegression().fit(NUMBERS, SCORE), prepare=prepare)
        project.judge(f"{UP} increase").is_("error", says)


class TestFunctions:
    @pytest.mark.parametrize(
        ("function", "settings", "rule"),
        [
            (lambda rows: [int(x > 2) for x in rows.x], {}, "be at most 1"),
            (lambda rows: (rows.x > 2) * 1, {"positive": 1}, 'be one of "1", 0.0'),
            (lambda rows: (rows.x > 2) * 1.0, {"labels": {"big": 1, "small": 0}}, 'be one of "big", "small"'),
            (lambda rows: rows.x > 0, {}, "not be false"),
            (lambda rows: np.where(rows.x > 9, "big", "small"), {"labels": ["big", "small"]}, 'not be "big"'),
            (lambda rows: rows[["x"]].to_numpy(), {}, 'match "x"'),
            (lambda rows: rows.x.sort_values(ascending=False), {}, 'match "x"'),
            (lambda rows: pd.DataFrame({"up": 0.9, "down": 0.1}, rows.index), {}, 'be "up"'),
        ],
    )
    def test_answers(self, line, function, settings, rule):
        line.model(function, **settings)
        line.judge(f"Then the prediction should {rule}").is_("passed")

    def test_probabilities_are_looked_up_by_label_in_each_batch(self, line):
        line.model(lambda rows: pd.DataFrame({"no": 1 - rows.x / 10, "yes": rows.x / 10}).iloc[:, :: (-1) ** rows.x[0]])
        line.configure(batch_size=1)
        assert line.judge("Then the probability should be above 0").scenario.probabilities().tolist() == [
            0.1,
            0.2,
            0.3,
            0.4,
            0.5,
        ]

    def test_labels_that_it_has_not_given(self, line):
        line.model(lambda rows: np.where(rows.x > 2, "large", "small"))
        small = 'Given only rows where "x" is 1 / Then the prediction should'
        line.judge(f'{small} not be "large"').is_("passed")
        line.judge(f'{small} not be "larg"').is_("error", 'Did you mean "large"?')
        line.judge(f'{small} not be "huge"').is_("error", "`labels`")
        line.judge(f'{small} be "huge"').is_("failed")

    @pytest.mark.parametrize(
        ("function", "says"),
        [
            (lambda rows: rows.y, 'cannot take a missing value in "y", as in row 5'),
            (lambda rows: rows.x * np.inf, "NaN or infinite"),
            (lambda rows: rows.kind, "NaN"),
            (lambda rows: rows.x[1:], "4 predictions for 5 rows"),
            (lambda rows: 1.0, "one a row"),
            (lambda rows: None, "one a row"),
            (lambda rows: np.ones((5, 2)) / 2, "one column a label"),
            (lambda rows: [{"label": 1}] * 5, "dict"),
            (lambda rows: rows[["x"]] / 10, "one column"),
            (lambda rows: pd.DataFrame({"a": rows.x, "b": 0}), "outside 0 to 1"),
            (lambda rows: rows[["x", "plan"]], "more than numbers"),
            (lambda rows: 1 / 0, "ZeroDivisionError"),
            (lambda rows: sys.exit(0), "SystemExit"),
        ],
    )
    def test_faults(self, line, function, says):
        line.model(function)
        line.judge("Then the prediction should not be missing").is_("error", says)

    def test_labels_are_learned_from_variants_and_from_the_data_behind_cases(self, line):
        line.model(lambda rows: np.select([rows.x > 8, rows.x > 4], ["huge", "large"], "small"))
        line.judge('When "x" rises from 0 to 10 / Then the prediction should not be "huge"').is_("failed")
        line.judge('Given these cases: / | x | / | 1 | / Then the prediction should not be "large"').is_("passed")

    def test_an_index_of_keys_is_not_taken_for_row_numbers(self, project):
        project.data(pd.DataFrame({"key": [2, 0, 1]}))
        project.model(lambda rows: pd.Series([10, 20, 30]).loc[rows.key])
        project.judge("Then the prediction should be above 0").is_("error", "plain array")

    def test_a_positive_label_that_it_lacks(self, line):
        steps = 'Given the positive label is "zzz" / Then the prediction should not be missing'
        line.judge(steps).is_("error", "no positive label")
        line.model(lambda rows: pd.DataFrame({"up": 0.9, "down": 0.1}, rows.index))
        for _ in range(2):
            line.judge(steps).is_("error", 'no label "zzz"')

    def test_a_probability_given_as_a_label(self, line):
        line.model(lambda rows: rows.x / 10, positive=1)
        line.judge("Then the prediction should not be 1").is_("error", "DataFrame")

    def test_one_that_edits_its_input_harms_nothing(self, line):
        def vandal(rows):
            rows.loc[:, "x"] = 0
            rows["y"] *= 0
            return rows.x

        line.model(vandal)
        line.judge('Then the prediction should be 0 / And the column "x" should be above 0').is_("passed")

    def test_one_that_reuses_its_output(self, line):
        output = np.zeros(1)

        def thrifty(rows):
            output[:] = rows.x
            return output

        line.model(thrifty)
        line.configure(batch_size=1)
        line.judge('Then the prediction should match "x"').is_("passed")


class TestTheTrueAnswer:
    def test_it_is_withheld(self, line):
        line.model(lambda rows: np.full(len(rows), "y" in rows))
        line.judge("Then the prediction should be true").is_("passed")
        line.judge('Given the true answer is in "Y" / Then the prediction should be false').is_("passed")

    def test_a_model_that_reads_it(self, project):
        project.data(ROWS)
        project.model(LinearRegression().fit(NUMBERS, SCORE), target="b")
        project.judge(f"{UP} increase").is_("error", "holds the true answer")

    def test_a_misspelt_target_would_hand_it_over(self, line):
        line.model(lambda rows: rows.x, target="plam")
        line.judge("Then the prediction should be above 0").is_("error", 'Did you mean "plan"?')
        line.model(lambda rows: rows.x, target="outcome")
        line.judge("Then the prediction should be above 0").is_("passed")


@pytest.mark.parametrize(
    ("model", "settings", "says"),
    [
        (LinearRegression().fit(NUMBERS.to_numpy(), SCORE), {}, "`inputs`"),
        (LinearRegression().fit(NUMBERS.to_numpy(), SCORE), {"inputs": ["a"]}, "reads 2 columns"),
        (LinearRegression().fit(NUMBERS.rename(columns={"b": "zonne"}), SCORE), {}, 'named "zone"'),
        (LinearRegression().fit(NUMBERS, SCORE), {"threshold": 0.5}, "predicts a number"),
        (LinearRegression().fit(NUMBERS, NUMBERS), {}, "not clear which is meant"),
        (LinearRegression(), {}, "NotFittedError"),
        (LogisticRegression().fit(NUMBERS, TWO), {"labels": {"good": "ok"}}, "`labels`"),
        (LogisticRegression().fit(NUMBERS, TWO), {"positive": "ok"}, "no label"),
        (LinearSVC().fit(NUMBERS, TWO), {"threshold": 0.5}, "no probabilities"),
    ],
)
def test_models_that_do_not_fit_their_settings(project, model, settings, says):
    project.data(ROWS)
    project.model(model, **settings)
    project.judge(f"{UP} not change").is_("error", says)


def test_an_imputer_does_not_hide_the_categories(project):
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    project.model(make_pipeline(make_column_transformer((encoder, ["zone"])), LinearRegression()).fit(ROWS, SCORE))
    project.data(ROWS[["zone"]])
    project.judge('When "zone" is missing / Then the prediction should not be missing').is_("passed")
    project.judge('When "zone" is increased by 1').is_("error", "category")


class TestModelFiles:
    def opened(self, project, name, content):
        project.write(name, content)
        project.settings["models"]["m"] = {"path": name}
        return project.judge('Given the model "m"')

    @pytest.mark.parametrize("ending", ["cbm", "joblib"])
    @pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", "cut"])
    def test_a_cut_or_wrong_file(self, project, ending, content):
        project.model(MODELS["CatBoost, flags" if ending == "cbm" else "forest"]()[0])
        whole = (project.root / f"artifacts/m.{ending}").read_bytes()
        self.opened(project, f"x.{ending}", whole[:500] if content == "cut" else content).is_(
            "error", f"x.{ending} cannot"
        )

    def test_things_that_are_no_models(self, project):
        self.opened(project, "x.pkl", pickle.dumps({"a": 1})).is_("error", "holds a dict")
        self.opened(project, "x.pkl", pickle.dumps(DBSCAN().fit(NUMBERS))).is_("error", "cannot predict")
        self.opened(project, "x.csv", "a\n1\n").is_("error", "not a model file")

    def test_another_version_of_scikit_learn(self, project, monkeypatch):
        with monkeypatch.context() as patch:
            patch.setattr(sklearn.base, "__version__", "0.9.9")
            old = pickle.dumps(LinearRegression().fit(NUMBERS, SCORE))
        self.opened(project, "x.pkl", old).is_("error", "0.9.9", sklearn.__version__)

    def test_a_missing_file_or_function(self, project):
        project.configure(
            models={"a": {"path": "nope.cbm"}, "b": {"function": "nowhere:f"}, "c": {"function": "math:pi"}}
        )
        project.judge('Given the model "a"').is_("error", "There is no file nope.cbm")
        project.judge('Given the model "b"').is_("error", "nowhere")
        project.judge('Given the model "c"').is_("error", "float")

    def test_a_feature_file_cannot_run_code_or_leave_the_project(self, project):
        joblib.dump(LinearRegression(), project.root / "m.joblib")
        outside = project.root.parent / "outside.csv"
        outside.write_text("a\n1\n")
        (project.root / "link.csv").symlink_to(outside)
        (project.root / "link.cbm").symlink_to(project.root / "m.joblib")
        for name in "m.joblib", "link.cbm":
            project.judge(f'Given the model "{name}"').is_("error", "can run code")
        project.judge('Given the model "os:system"').is_("error", "no model named")
        for name in "../outside.csv", "..\\outside.csv", outside, "link.csv", "https://example.com/a.csv":
            project.judge(f'Given the data "{name}"').is_("error", "outside the project")
        project.configure(data={"far": {"path": str(outside)}})
        project.judge('Given the data "far" / Then the column "a" should be 1').is_("passed")


def test_a_relative_tolerance_goes_by_the_size_of_a_negative_prediction(line):
    line.model(lambda rows: -100 - rows.x)
    steps = 'When "x" is increased by 5 / Then the prediction should not decrease by more than'
    line.judge(f"{steps} 6%").is_("passed")
    line.judge(f"{steps} 4%").is_("failed")


def test_the_task_comes_from_the_file_and_never_from_the_class_or_the_data(project):
    classifier, _ = MODELS["CatBoost, 0 and 1"]()
    project.model(classifier)
    project.write("m.pkl", pickle.dumps(CatBoostRegressor().load_model(str(project.root / "artifacts/m.cbm"))))
    project.model("m.pkl")
    project.data(ROWS.assign(own=classifier.predict_proba(ROWS)[:, 1]))
    project.judge('Then the probability should match "own"').is_("passed")
    project.model(MODELS["whole numbers"]()[0], target="zone")
    project.judge("Then the MAE should be above 0").is_("passed")
    project.judge("Then the accuracy should be above 0").is_("error", "gives a number")
