"""Proxies, drift, ids and copies that are easy to miss, each beside sound data of the same shape."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

PROXY = 'Then "origin" should not be predictable from the model\'s inputs with an AUC above 0.8'
LEAK = (
    'Given the true answer is in "origin" / Then no single column should predict the true answer with an AUC above 0.9'
)
TRAINING = 'Given the training data "seen"'


class TestRareValues:
    ORIGIN = np.repeat(np.arange(22), [60] * 21 + [40])

    def install(self, project, origin, is_leaked):
        noise = np.random.default_rng(0).integers(0, 4, len(origin))
        project.data(pd.DataFrame({"origin": origin, "district": np.where(is_leaked, 9, noise)}))
        project.model(lambda rows: rows.district, inputs=["district"])

    @pytest.mark.parametrize("rule", [PROXY, LEAK], ids=["proxy", "leak"])
    @pytest.mark.parametrize(
        "origin", [(ORIGIN + 11) % 22, np.char.add("land ", ORIGIN.astype(str))], ids=["codes", "text"]
    )
    def test_the_rarest_of_many(self, project, rule, origin):
        self.install(project, origin, self.ORIGIN == 21)
        assert project.judge(rule).is_("failed", str(origin[-1])).evidence.measured["value"] == 1
        self.install(project, origin, False)
        project.judge(rule).is_("passed")

    @pytest.mark.parametrize("rule", [PROXY, LEAK])
    def test_too_rare_to_judge(self, project, rule):
        origin = np.repeat(["north", "south", "isle"], [100, 100, 4])
        self.install(project, origin, origin == "isle")
        project.judge(rule).is_("error", '"isle"', "for values with at least 10 rows")
        project.judge(f"{rule} for values with at least 10 rows").is_("passed", "Left out as too rare: 1 value")
        self.install(project, origin, origin == "north")
        project.judge(rule).is_("failed")

    def test_the_tail_of_a_quantity(self, project):
        age = np.linspace(18, 90, 1000)
        self.install(project, age, age > 87.8)
        project.judge(PROXY).is_("failed", "above 87.")

    @pytest.mark.parametrize(
        "hide", [lambda x: [[0.5, n] for n in x], lambda x: [*map(str, x[1:]), "unknown"]], ids=["list", "text"]
    )
    def test_an_input_that_is_no_plain_number(self, project, hide):
        project.data(pd.DataFrame({"origin": np.arange(200) > 80, "x": hide(np.arange(200) / 7)}))
        project.model(lambda rows: np.ones(len(rows)), inputs=["x"])
        project.judge(LEAK.replace("single column", "single input")).is_("failed")

    def test_a_proxy_of_many_categories_and_another_input(self, project):
        random = np.random.default_rng(0)
        street, pay = random.integers(0, 600, 9000), random.normal(size=9000)
        rows = pd.DataFrame({"street": np.char.add("s", street.astype(str)), "pay": pay})
        project.model(lambda rows: rows.pay, inputs=["street", "pay"])
        project.data(rows.assign(origin=(street % 2 == 0) & (pay > 0)))
        project.judge(PROXY.replace("0.8", "0.97")).is_("failed")
        project.data(rows.assign(origin=random.random(9000) < 0.3))
        project.judge(PROXY.replace("0.8", "0.55")).is_("passed")


class TestDrift:
    RULE = f'{TRAINING} / Then the column "x" should not have drifted from the training data by more than 0.1 PSI'

    def judge(self, project, then, now, before=""):
        project.data(pd.DataFrame({"x": then} if np.ndim(then) else then), "seen")
        project.data(pd.DataFrame({"x": now} if np.ndim(now) else now))
        return project.judge(before + self.RULE)

    @pytest.mark.parametrize("count", [60, 500, 2000])
    @pytest.mark.parametrize("sizes", [(10_000, 1000), (1000, 10_000), (3000, 3000)])
    @pytest.mark.parametrize("skew", [0, 1])
    def test_many_categories(self, project, count, sizes, skew):
        random, stores = np.random.default_rng(0), np.char.add("store ", np.arange(count).astype(str))
        shares = 1 / np.arange(1, count + 1) ** skew
        then, now = (random.choice(stores, size, p=shares / shares.sum()) for size in sizes)
        assert self.judge(project, then, now).is_("passed").evidence.measured["value"] < 0.05
        self.judge(project, then, random.choice(stores[-count // 3 :], sizes[1])).is_("failed")

    def test_with_enough_rows_it_is_the_textbook_value(self, project):
        stores, then, now = np.char.add("store ", np.arange(80).astype(str)), np.full(80, 200), np.arange(100, 340, 3)
        was, has = then / then.sum(), now / now.sum()
        judged = self.judge(project, stores.repeat(then), stores.repeat(now))
        assert judged.evidence.measured["value"] == pytest.approx(((has - was) * np.log(has / was)).sum())

    @pytest.mark.parametrize("side", [1, -1])
    def test_values_far_outside(self, project, side):
        then, now = np.random.default_rng(0).lognormal(size=(2, 2000)) * side
        self.judge(project, then, now).is_("passed")
        self.judge(project, then, np.where(abs(now) > 4, now * 1000, now)).is_("failed", "far out")

    def test_a_filter_that_the_training_data_cannot_meet(self, project):
        rows = pd.DataFrame({"x": np.arange(600) % 7, "region": "north", "week": np.arange(600) % 5})
        now = dict(rows.assign(region=["north", "east"] * 300, week=rows.week + 5))
        self.judge(project, dict(rows), now, 'Given only rows where "region" is "east" / ').is_(
            "error", "compared with like", '"east"'
        )
        self.judge(project, dict(rows), now, 'Given only rows where "week" is 9 / ').is_("passed", "another period")


class TestRunningIds:
    ROWS = pd.DataFrame({"id": np.arange(900), "a": np.random.default_rng(0).normal(size=900)})
    RULE = 'Then "id" should not be the most important column'

    @pytest.mark.parametrize("first", [600, 590])
    def test_past_the_training_range(self, project, first):
        rows, seen = self.ROWS, self.ROWS[:600]
        project.data(seen, "seen")
        project.data(rows[first:])
        project.model(DecisionTreeRegressor(max_depth=4, random_state=0).fit(seen, seen.id // 150 + 0.1 * seen.a))
        for rule in self.RULE, 'Then "a" should be the most important column':
            project.judge(rule).is_("error", '"id"', "Given the training data")
            project.judge(f"{TRAINING} / {rule}").is_("failed", "beyond the training data")
        project.model(DecisionTreeRegressor(max_depth=8, random_state=0).fit(seen, seen.a + np.sin(seen.id**2) / 10))
        project.judge(self.RULE).is_("passed")
        project.judge(f"{TRAINING} / {self.RULE}").is_("passed")

    def test_an_id_that_is_a_category(self, project):
        rows = self.ROWS.assign(id=[f"c{n // 4}" if n < 600 else f"d{n}" for n in range(900)])
        model = CatBoostRegressor(20, cat_features=["id"], verbose=False, allow_writing_files=False)
        project.model(model.fit(rows[:600], np.arange(600) // 4 % 2 + 0.05 * rows.a[:600]))
        project.data(rows[:600], "seen")
        project.data(rows[600:])
        project.judge(self.RULE).is_("error", "Given the training data")
        project.judge(f"{TRAINING} / {self.RULE}").is_("failed")

    @pytest.mark.parametrize(
        ("then", "now", "reacts", "needs_training"),
        [
            (range(50), range(50, 100), lambda x: x < 20, False),
            (["2020-01-01"] * 50, ["2024-01-01", "2024-01-02"] * 25, lambda x: x < "2023", False),
            (["east"] * 50, ["north", "south"] * 25, lambda x: x == "east", True),
        ],
        ids=["number", "date", "text"],
    )
    def test_use_of_values_that_the_data_lacks(self, project, then, now, reacts, needs_training):
        project.data(pd.DataFrame({"x": then, "a": 1}), "seen", "csv")
        project.data(pd.DataFrame({"x": now, "a": 1}), ending="csv")
        for rule in [f"{TRAINING} / ", *[""] * (not needs_training)]:
            project.model(lambda rows: rows.a + reacts(rows.x))
            project.judge(f'{rule}Then the model should not use "x"').is_("failed")
            project.model(lambda rows: rows.a)
            project.judge(f'{rule}Then the model should not use "x"').is_("passed")


class TestCopies:
    RULE = f"{TRAINING} / Then no row should also be in the training data"
    RANDOM = np.random.default_rng(0)
    ROWS = pd.DataFrame(
        {
            "id": np.arange(700),
            "pay": RANDOM.uniform(20, 200, 700),
            "debt": RANDOM.random(700),
            "zip": [f"{n:05}" for n in RANDOM.integers(500, 520, 700)],
            "home": RANDOM.choice(["Own", "Rent"], 700),
        }
    )

    @pytest.mark.parametrize("inputs", [None, list(ROWS)])
    @pytest.mark.parametrize(
        "saved",
        [
            lambda rows: rows.assign(id=rows.id + 1000),
            lambda rows: rows.assign(id=range(len(rows))),
            lambda rows: rows.assign(split="test"),
            lambda rows: rows.assign(zip=rows.zip.astype(int)),
            lambda rows: rows.assign(home=rows.home.str.upper()),
            lambda rows: rows.astype({"pay": "float32", "debt": "float32"}),
            lambda rows: rows.assign(pay=rows.pay.astype("float32").astype(float)),
            lambda rows: rows.round(4),
        ],
        ids=["new ids", "renumbered", "split", "zeros", "case", "float32", "widened float32", "rounded"],
    )
    def test_however_they_were_saved(self, project, saved, inputs):
        project.model(lambda rows: rows.pay, **({"inputs": inputs} if inputs else {}))
        project.data(self.ROWS[:500].assign(split="train"), "seen", "csv")
        project.data(saved(self.ROWS[480:]), ending="csv")
        project.judge(self.RULE).is_("failed", "20 of 220 rows")
        project.data(saved(self.ROWS[500:]), ending="csv")
        project.judge(self.RULE).is_("passed")

    def test_a_text_is_no_id(self, project):
        rows = pd.DataFrame({"id": range(100), "text": [f"a fine film, number {n}" for n in range(100)]})
        project.data(rows[:80], "seen")
        project.data(rows[78:].assign(id=range(200, 222)))
        project.judge(self.RULE).is_("failed", "2 of 22")

    def test_columns_too_coarse_to_tell(self, project):
        rows = self.ROWS[["id", "zip", "home"]]
        project.data(rows[:500], "seen")
        project.data(rows[500:])
        project.judge(self.RULE).is_("error", "compared on")
        project.judge(f'{self.RULE}, compared on "id"').is_("passed")

    @pytest.mark.parametrize("inputs", [["pay", "debt"], ["id"]])
    def test_a_test_on_learned_rows(self, project, inputs):
        rows, rule = self.ROWS.assign(y=self.ROWS.id % 2), f"{TRAINING} / Then the test accuracy should be at least 10%"
        project.model(DecisionTreeClassifier().fit(rows[inputs], rows.y), target="y")
        project.data(pd.concat([rows[:500]] * 2).assign(split="train"), "seen")
        project.data(rows[480:].assign(id=range(1000, 1220), split="test"))
        project.judge(rule).is_("error", "20 of these 220 rows")
        project.data(rows[499:].assign(split="test"))
        project.judge(rule).is_("passed")

    def test_rows_that_repeat_by_chance_are_a_test(self, project):
        rows = self.ROWS[["zip", "home"]].assign(y=self.ROWS.home == "Own", age=self.RANDOM.integers(20, 50, 700))
        project.model(lambda rows: rows.home == "Own", target="y")
        project.data(rows[:500], "seen")
        project.data(rows[500:])
        project.judge(f"{TRAINING} / Then the test accuracy should be at least 90%").is_("passed")
