"""Slices, importance, proxies, leaks, time order, schema and drift: each finds what is planted, and nothing else."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from sklearn.linear_model import LinearRegression


def people(count, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": random.integers(20, 80, count),
            "income": random.lognormal(4, 0.5, count).round(2),
            "home": random.choice(["rent", "own", "mortgage"], count),
            "sex": random.choice(["female", "male"], count),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 100, count), "D"),
        }
    )


class TestSlices:
    RULE = "Then no slice of at least 100 rows should have an accuracy below 70%"

    def install(self, project, rows, accuracy, seed=0):
        """The model's answers are logged, so that no column but the planted ones tells of its mistakes."""
        random = np.random.default_rng(seed + 100)
        y_true = random.random(len(rows)) < 0.4
        project.data(rows.assign(y=y_true, said=y_true == (random.random(len(rows)) < accuracy)))
        return lambda steps: project.judge(
            f'Given the model\'s predictions are in "said" / And the true answer is in "y" / {steps}'
        )

    @pytest.mark.parametrize("seed", range(3))
    def test_a_planted_slice_of_two_columns(self, project, seed):
        rows = people(6000, seed)
        planted = rows.age.between(44, 55) & (rows.home == "rent")
        judge = self.install(project, rows, np.where(planted, 0.45, 0.9), seed)
        where, size, _ = judge(self.RULE).is_("failed", '"age" is', '"home" is "rent"').evidence.listings[0].lines[0]
        pasted = " / And only rows where ".join(where.replace(' and "', '\n"').split("\n"))
        found = judge(f"Given only rows where {pasted}").scenario.rows().index - 1
        assert len(found) == int(size.replace(",", ""))
        assert planted[found].sum() > 0.7 * max(len(found), planted.sum())

    @pytest.mark.parametrize(
        ("where", "says"),
        [
            (lambda rows: rows.day >= "2024-03-25", '"day" is at least "2024-03-2'),
            (lambda rows: rows.income.isna(), '"income" is missing'),
        ],
    )
    def test_dates_and_gaps(self, project, where, says):
        rows = people(3000)
        rows.loc[::15, "income"] = np.nan
        self.install(project, rows, np.where(where(rows), 0.4, 0.9))(self.RULE).is_("failed", says)

    @pytest.mark.parametrize(
        "where", [lambda rows: rows.store == 140, lambda rows: rows.income.rank() > 29_750], ids=["code", "tail"]
    )
    def test_a_small_broken_slice_of_many_rows(self, project, where):
        rows = people(30_000).assign(store=np.arange(30_000) % 200)
        self.install(project, rows, np.where(where(rows), 0, 0.9))(self.RULE).is_("failed")

    def test_a_failure_says_whether_chance_could_explain_it(self, project):
        rows = people(3000)
        for seed in range(3):
            self.install(project, rows, 0.9, seed)(self.RULE).is_("passed")
            self.install(project, rows, 0.78, seed)(self.RULE).is_("failed", "chance alone")
        assert (
            "chance" not in self.install(project, rows, np.where(rows.age < 24, 0.5, 0.9))(self.RULE).is_("failed").text
        )

    def test_only_the_named_columns(self, project):
        rows = people(3000)
        judge = self.install(project, rows, np.where(rows.home == "own", 0.55, 0.95))
        judge(self.RULE).is_("failed")
        judge(self.RULE.replace("slice", 'slice by "sex" and "age"')).is_("passed", "Over all the rows")
        judge(self.RULE.replace("100 rows", "5,000 rows")).is_("error", "No slice has")
        judge(self.RULE.replace("70%", "0")).is_("error", "never fail")

    @pytest.mark.parametrize(
        "metric", ["an AUC below 0.7", "a recall below 0.65", "a log loss above 0.7", "an MAE above 0.4"]
    )
    def test_other_metrics(self, project, metric):
        rows, random = people(6000), np.random.default_rng(1)
        y_true = (random.random(6000) < 0.2) * 1
        good = np.clip(0.15 + 0.7 * y_true + random.normal(0, 0.1, 6000), 0.01, 0.99)
        for y_proba, verdict in (good, "passed"), (np.where(rows.age > 70, random.random(6000), good), "failed"):
            project.data(rows.assign(y=y_true, p=y_proba))
            project.model(
                lambda rows: rows.p if "MAE" in metric else pd.DataFrame({0: 1 - rows.p, 1: rows.p}), target="y"
            )
            judged = project.judge(
                f'Then no slice by "age", "home", "income" of at least 200 rows should have {metric}'
            )
            judged.is_(verdict, '"age" is at least 7' if verdict == "failed" else "")


class TestReliance:
    @pytest.fixture(autouse=True)
    def rows(self, project):
        self.rows = people(600).assign(id=range(600))
        project.data(self.rows)

    def test_an_id_that_leaks(self, project):
        inputs = self.rows[["age", "income", "home", "id"]]
        rule = 'Then "id" should not be among the 2 most important columns'
        for answer, verdict in (self.rows.id > 300, "failed"), (self.rows.age + self.rows.income > 110, "passed"):
            project.model(
                CatBoostClassifier(30, cat_features=["home"], verbose=False, allow_writing_files=False).fit(
                    inputs, answer
                )
            )
            project.judge(rule).is_(verdict, '"id" is number')

    def test_importance_is_how_far_the_answers_move(self, project):
        project.model(lambda rows: 3 * rows.age / 17 + rows.id / 173)
        judged = project.judge('Then "age" should be the most important column').is_("passed")
        assert judged.evidence.measured["share"] == pytest.approx(0.75, abs=0.03)
        project.judge('Then "sex" should not be among the 5 most important columns').is_("passed", "moves nothing")
        project.judge('Then "sex" should be among the 5 most important columns').is_("failed")
        project.judge('Given only rows where "age" is 30 / Then "age" should not be the most important column').is_(
            "error", "one value"
        )
        project.model(lambda rows: np.ones(len(rows)))
        project.judge('Then "age" should not be the most important column').is_("error", "no column moves")

    @pytest.mark.parametrize(
        ("model", "settings", "verdict", "says"),
        [
            (lambda rows: rows.age, {"inputs": ["age"]}, "passed", "does not read"),
            (lambda rows: rows.age, {}, "passed", "moves no answer"),
            (lambda rows: rows.age, {"prepare": lambda rows: rows[["age"]]}, "passed", "does not read"),
            (lambda rows: rows.age, {"inputs": ["age", "sex"]}, "failed", "one of the model's inputs"),
            (lambda rows: rows.age + (rows.id == 7) * (rows.sex == "male") / 1000, {}, "failed", "1 of 600 rows"),
            (
                lambda rows: rows.f,
                {"prepare": lambda rows: pd.DataFrame({"f": rows.sex == "male"})},
                "failed",
                "600 of 600",
            ),
        ],
    )
    def test_use(self, project, model, settings, verdict, says):
        project.model(model, **settings)
        project.judge('Then the model should not use "sex"').is_(verdict, says)

    def test_a_column_of_lists(self, project):
        project.data(self.rows.assign(vector=[[n, n] for n in range(600)]))
        project.model(lambda rows: rows.age)
        project.judge('Then "age" should be the most important column').is_("passed")
        project.judge('When "vector" is missing / Then the prediction should not change').is_("passed")
        project.judge('Then the prediction should be above 0 in every "vector"').is_("error", "lists")

    def test_use_of_a_quantity_and_of_several_columns(self, project):
        project.model(lambda rows: rows.income > 150)
        assert [
            each.holds for each in project.judge('Then the model should not use "age" or "income"').scenario.evidence
        ] == [True, False]
        project.judge('Then the model should not use "gender"').is_("error", "no column")
        project.judge('When "age" is shuffled / Then the model should not use "age"').is_("error", "takes no change")

    def test_a_proxy_that_no_single_input_shows(self, project):
        rule = 'Then "sex" should not be predictable from the model\'s inputs with an AUC above 0.8'
        project.model(lambda rows: rows.age, inputs=["age", "home", "income", "day"])
        assert project.judge(rule).is_("passed").evidence.measured["value"] < 0.6
        project.data(self.rows.assign(sex=np.where((self.rows.age > 50) == (self.rows.income > 55), "male", "female")))
        assert float(project.judge(rule).is_("failed").evidence.listings[0].lines[0][1]) < 0.65
        project.judge(rule.replace("0.8", "80")).is_("error", "between")
        project.judge(f"Given a sample of 12 rows / {rule}").is_("error", "10 rows")

    def test_a_proxy_for_one_of_several_values_or_for_a_quantity(self, project):
        project.data(self.rows.assign(rents=self.rows.home == "rent", years=self.rows.age - 18))
        project.model(lambda rows: rows.years, inputs=["rents", "years"])
        project.judge('Then "home" should not be predictable from the model\'s inputs with an AUC above 0.9').is_(
            "failed", '"rent"'
        )
        project.judge('Then "age" should not be predictable from the model\'s inputs with an AUC above 0.9').is_(
            "failed", "above"
        )


class TestGiveaways:
    RULE = (
        'Given the true answer is in "y" / Then no single column should predict the true answer with an AUC above 0.95'
    )
    TRUTH = np.random.default_rng(5).random(800) < 0.3

    @pytest.mark.parametrize(
        "leak",
        [
            -TRUTH.astype(float) + np.arange(800) / 1e4,
            np.where(TRUTH, np.arange(800.0), np.nan),
            np.where(TRUTH, "closed", "open"),
            np.where(TRUTH, 0, np.arange(800) % 2 * 2 - 1) + np.arange(800) / 1e4,
        ],
        ids=["falls", "missing", "category", "middle"],
    )
    def test_a_leak(self, project, leak):
        project.data(people(800).assign(y=self.TRUTH, status=leak))
        project.judge(self.RULE).is_("failed", '"status" alone')
        project.model(lambda rows: rows.age, inputs=["age"])
        project.judge(self.RULE.replace("single column", "single input")).is_("passed")

    def test_names_that_never_repeat_give_nothing_away(self, project):
        project.data(people(800).assign(y=self.TRUTH, name=[f"n{n}" for n in range(800)]))
        assert project.judge(self.RULE).is_("passed").evidence.measured["value"] < 0.6

    def test_a_quantity(self, project):
        rows = people(800)
        project.data(rows.assign(y=rows.income * 1.2))
        project.judge(self.RULE).is_("error", "R2")
        project.judge(self.RULE.replace("AUC", "R2")).is_("failed", '"income"')
        project.data(rows.assign(y=np.exp(rows.income / 20)))
        project.judge(self.RULE.replace("AUC", "R2")).is_("failed", '"income"')
        project.data(rows.assign(y=np.random.default_rng(9).random(800)))
        project.judge(self.RULE.replace("AUC above 0.95", "R2 above 0.1")).is_("passed")


class TestAgainstTraining:
    SEEN, NEW = people(2000, 1), people(500, 2)

    def judge(self, project, rule, now=NEW, seen=SEEN, ending="parquet"):
        project.data(now, ending=ending)
        project.data(seen, "seen")
        return project.judge(f'Given the training data "seen" / {rule}')

    @pytest.mark.parametrize("ending", ["parquet", "csv"])
    @pytest.mark.parametrize("model", [None, "inputs", "prepare", "function"])
    def test_shared_rows_behind_an_id(self, project, model, ending):
        seen = self.SEEN.assign(id=range(2000), income=self.SEEN.income.astype("float32").where(self.SEEN.index != 1))
        now = pd.concat([self.NEW, seen[:3]]).assign(id=range(5000, 5503))
        if model:
            inputs = list(self.NEW.columns)
            project.model(
                lambda rows: rows.age,
                **{"inputs": {"inputs": inputs}, "prepare": {"prepare": lambda rows: rows[inputs]}}.get(model, {}),
            )
        rule = "Then no row should also be in the training data"
        judged = self.judge(project, rule, now, seen, ending).is_("failed", "3 of 503 rows")
        assert judged.evidence.failing_rows.to_numpy().tolist() == [[501, 1], [502, 2], [503, 3]]
        self.judge(project, rule, now[:500], seen, ending).is_("passed")
        self.judge(project, rule.replace("no row", "at most 1% of rows"), now, seen, ending).is_("passed")

    @pytest.mark.parametrize(
        "ids", [np.arange(4000.0), pd.date_range("2020-01-01", periods=4000, freq="h")], ids=["float", "time"]
    )
    def test_other_kinds_of_id(self, project, ids):
        seen = self.SEEN.assign(id=ids[:2000], sex=" " + self.SEEN.sex)
        rule = "Then no row should also be in the training data"
        self.judge(project, rule, self.SEEN.assign(id=ids[2000:]), pd.concat([seen, seen[:1]])).is_(
            "failed", "2,000 of 2,000"
        )

    @pytest.mark.parametrize(
        ("then", "now", "verdict"),
        [
            ([100] * 920 + list(range(80)), [0] * 500, "failed"),
            ([0] * 500, np.linspace(-99, 0, 500), "failed"),
            ([f"a{n % 1000}" for n in range(4000)], [f"b{n}" for n in range(1000)], "failed"),
            ([f"a{n}" for n in range(4000)], [f"b{n}" for n in range(1000)], "passed"),
        ],
        ids=["ties", "constant", "all new", "always new"],
    )
    def test_drift_that_bins_could_hide(self, project, then, now, verdict):
        rule = 'Then the column "x" should not have drifted from the training data by more than 0.2 PSI'
        self.judge(project, rule, pd.DataFrame({"x": now}), pd.DataFrame({"x": then})).is_(verdict)

    def test_drift_of_dates(self, project):
        rule = 'Then the column "day" should not have drifted from the training data by more than 0.2 PSI'
        self.judge(project, rule, self.NEW.assign(day=pd.Timestamp("2025-01-01"))).is_(
            "failed", "far out, above 2024-04-"
        )

    def test_the_same_customer(self, project):
        rule = 'Then at most 5% of rows should also be in the training data compared on "id"'
        self.judge(project, rule, self.NEW.assign(id=range(1900, 2400)), self.SEEN.assign(id=range(2000))).is_(
            "failed", "20%"
        )

    @pytest.mark.parametrize("ending", ["parquet", "csv"])
    def test_time_order(self, project, ending):
        rule, last = 'Then every "day" should be later than the training data\'s', self.SEEN.day.max()
        now = pd.DataFrame({"day": [last + pd.Timedelta(days=days) for days in (1, 2, 0)]})
        self.judge(project, rule, now, ending=ending).is_("failed", 'later than "2024-04-09" in 1 of 3')
        self.judge(project, rule, now[:2], ending=ending).is_("passed")

    def test_schema(self, project):
        rule = "Then the data should have the same columns and types as the training data"
        self.judge(project, rule, self.NEW.iloc[:, ::-1].assign(age=self.NEW.age / 2), ending="csv").is_(
            "passed", "5 columns"
        )
        now = self.NEW.drop(columns="sex").assign(
            extra=True, age=self.NEW.age.astype(str).where(self.NEW.index > 0, "old")
        )
        assert self.judge(project, rule, now, ending="csv").is_("failed").evidence.listings[0].lines == [
            ["extra", "absent", "true or false"],
            ["age", "numbers", 'text, since row 1 holds "old"'],
            ["sex", "text", "absent"],
        ]
        project.judge(f'Given the training data "d" / {rule}').is_("error", "one and the same")
        project.judge(rule).is_("error", "Given the training data")

    def test_the_psi_by_hand(self, project):
        now = self.NEW.assign(income=self.NEW.income * 1.3)
        edges = [-np.inf, *self.SEEN.income.quantile(np.arange(1, 10) / 10, interpolation="lower"), np.inf]
        then, moved = (pd.cut(rows.income, edges).value_counts(normalize=True, sort=False) for rows in (self.SEEN, now))
        rule = 'Then the column "income" should not have drifted from the training data by more than 0.1 PSI'
        judged = self.judge(project, rule, now).is_("failed", "in training")
        assert judged.evidence.measured["value"] == pytest.approx(((moved - then) * np.log(moved / then)).sum())

    @pytest.mark.parametrize(
        "change",
        [
            {"home": "rent"},
            {"sex": NEW.sex.replace("male", "M")},
            {"age": NEW.age.where(NEW.index % 3 > 0)},
            {"age": None},
        ],
        ids=["shares", "spelling", "missing", "all missing"],
    )
    def test_drift_of_any_column(self, project, change):
        rule = "Then no column should have drifted from the training data by more than 0.2 PSI"
        self.judge(project, rule, ending="csv").is_("passed", "None of 5 columns")
        self.judge(project, rule, self.NEW.assign(**change)).is_("failed", f'The PSI of "{next(iter(change))}"')

    def test_drift_of_the_prediction(self, project):
        project.model(LinearRegression().fit(self.SEEN[["age"]], self.SEEN.age))
        rule = "Then the prediction should not have drifted from the training data by more than 0.1 PSI"
        self.judge(project, rule).is_("passed")
        self.judge(project, f'When "age" is increased by 10 / {rule}').is_("failed")

    def test_like_is_compared_with_like(self, project):
        rule = 'Then the column "age" should not have drifted from the training data by more than 0.2 PSI'
        self.judge(project, f'Given only rows where "age" is above 50 / {rule}').is_("passed", "filters applied")
        later = self.NEW.assign(day=pd.Timestamp("2025-01-01"))
        self.judge(project, f'Given only rows where "day" is "2025-01-01" / {rule}', later).is_(
            "passed", "did not apply"
        )


def test_prepare_gets_no_more_cells_at_once_than_in_scoring(project, monkeypatch):
    sizes = []
    monkeypatch.setattr("mlbehave.inference.inputs.MOST_CELLS_IN_A_BATCH", 40)
    project.data(pd.DataFrame({"x": range(100), "y": [0, 1] * 50}))
    project.model(lambda rows: rows["x"], prepare=lambda rows: sizes.append(len(rows)) or rows, target="y")
    project.judge("Then no single input should predict the true answer with an AUC above 0.9").is_("passed")
    assert max(sizes) == 40
