"""Metrics mean what a reader takes them to: direction, weights, order and matching labels."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

LOGGED = 'Given the true answer is in "y" / And the model\'s predictions are in "said"'


def test_a_score_that_runs_backwards_has_no_ks(project):
    project.data(pd.DataFrame({"y": [1, 1, 0, 0], "said": [0.1, 0.2, 0.8, 0.9], "points": [1, 2, 8, 9]}))
    project.judge(f"{LOGGED} / Then the KS should be 0").is_("passed")
    points = LOGGED.replace("said", "points")
    project.judge(f"{points} / And the model selects the bottom 2 rows / Then the KS should be 1").is_("passed")


def test_lift_is_undefined_on_a_loss_and_its_advice_works(project):
    project.data(pd.DataFrame({"y": np.linspace(-30, 10, 201), "said": np.linspace(1, -1, 201)}))
    given = f"{LOGGED} / And the model selects the top 1 rows"
    judged = project.judge(f"{given} / Then the lift should be at least 2").is_("error", "0 or less")
    advice = re.findall("`(.*?)`", judged.text)[0]
    project.judge(f'{given} / {advice} / Then the average "y" should be -30').is_("passed")


def test_counts_ignore_weights_and_costs_do_not(project):
    project.data(pd.DataFrame({"y": [1, 1, 1, 0], "said": [0, 0, 1, 1], "w": [0.1, 0, 5, 7]}))
    given = f'{LOGGED} / And rows are weighted by "w"'
    for kind, count in ("false negatives", 2), ("true positives", 1), ("false positives", 1):
        project.judge(f"{given} / Then the number of {kind} should be {count}").is_("passed", "counts once")
    table = "where:\n| mistake | cost |\n| false positive | 1 |\n| false negative | 10 |"
    project.judge(f"{given} / Then the total cost should be 8 {table}").is_("passed")


def test_a_missing_true_answer_names_its_column(project):
    project.data(pd.DataFrame({"y": [1, 0, None], "said": [1, 0, 1]}))
    judged = project.judge(f"{LOGGED} / Then the accuracy should be 1").is_("error", '"y" is missing in 1 row')
    project.judge(f"{LOGGED} / Then the accuracy should be 1 {judged.text.split('`')[1]}").is_("passed")


class TestOrder:
    rule = 'Then the average "loss" should rise with every "risk"'

    @pytest.mark.parametrize(
        "risk",
        [
            pd.Categorical(["low", "medium", "high"], ["low", "medium", "high"], ordered=True),
            ["band 2", "band 9", "band 10"],
            ["(-20, -10]", "(-10, -5]", "(-5, -1]"],
            ["5-9", "10-19", "20-100"],
            ["2023-Q4", "2024-Q1", "2024-Q2"],
            ["31/01/2024", "01/02/2024", "15/02/2024"],
            ["A", "B", "C"],
        ],
    )
    def test_values_with_an_order_of_their_own(self, project, risk):
        for losses, verdict in ([1, 2, 3], "passed"), ([2, 3, 1], "failed"), ([3, 1, 2], "failed"):
            project.data(pd.DataFrame({"risk": risk, "loss": losses}))
            project.judge(self.rule).is_(verdict)

    @pytest.mark.parametrize(
        "risk",
        [["low", "medium", "high"], ["S", "M", "L"], ["6 months", "1 year", "2 years"], ["Q4 23", "Q1 24", "Q2 24"]],
    )
    def test_other_texts_need_the_order_written(self, project, risk):
        project.data(pd.DataFrame({"risk": [*risk, None], "loss": [1, 2, 3, 0]}))
        project.judge(self.rule).is_("error", "in the order")
        first, second, third = (f'"{each}"' for each in risk)
        for order, verdict, says in [
            (f"{first}, {second} and {third}", "passed", "from 1 to 3"),
            (f"{second}, {first}, {third}", "failed", "from 2"),
            (f"{first}, {second}", "error", f"leaves out {third}"),
            (f"{first}, {second}, {first}, {third}", "error", "twice"),
        ]:
            project.judge(f"{self.rule} in the order {order}").is_(verdict, says)

    def test_a_level_with_no_row_is_a_hole(self, project):
        risk = pd.Categorical(["low", "high"], ["low", "medium", "high"], ordered=True)
        project.data(pd.DataFrame({"risk": risk, "loss": [1, 2]}))
        judged = project.judge(self.rule).is_("error", '"medium"')
        project.judge(f"{self.rule} {judged.text.split('`')[1]}").is_("passed")


class TestLabelsThatDoNotMatch:
    x = pd.DataFrame({"x": np.arange(60.0)})

    def install(self, project, learned, true, kind="tree", **settings):
        place = np.arange(60) * len(learned) // 60
        model = DecisionTreeClassifier().fit(self.x, np.array(learned)[place])
        project.data(self.x.assign(y=np.array(true)[place], said=np.array(learned)[place]))
        function = lambda rows: model.predict(rows[["x"]])  # noqa: E731
        project.model(model if kind == "tree" else function, target="y", **settings)

    @pytest.mark.parametrize(
        ("learned", "true", "kind"),
        [
            ([0, 1, 2], [1, 2, 3], "tree"),
            ([1, 2, 3], [0, 1, 2], "tree"),
            ([0, 1], [1, 2], "tree"),
            ([0, 1], [-1, 1], "tree"),
            ([0, 1], ["No", "Yes"], "tree"),
            ([0, 1, 2], ["a", "b", "c"], "tree"),
            ([0, 1, 2], [0, 1, 5], "tree"),
            (["low", "med", "high"], ["low", "medium", "high"], "tree"),
            (["low", "med", "high"], ["low", "medium", "high"], "function"),
        ],
    )
    def test_the_error_gives_settings_that_work(self, project, learned, true, kind):
        self.install(project, learned, true, kind)
        judged = project.judge("Then the accuracy should be at most 1").is_("error", '"y"', "not the same labels")
        self.install(project, learned, true, kind, **tomllib.loads(re.findall("`(labels =.*?)`", judged.text)[0]))
        project.judge("Then the accuracy should be 1").is_("passed")

    def test_no_filter_metric_or_log_hides_a_shift(self, project):
        self.install(project, [0, 1, 2], [1, 2, 3])
        for rule in "the error rate should be 1", "the log loss should be above 1", "the prediction should not be 1":
            project.judge(f'Given only rows where "x" is below 10 / Then {rule}').is_("error", "not the same labels")
        del project.settings["models"]["m"]
        project.configure()
        project.judge(f"{LOGGED} / Then the accuracy should be at most 1").is_("error", "in both columns")
        project.judge(f"{LOGGED} / Then the MAE should be 1").is_("passed")

    def test_a_label_that_the_data_lacks_or_adds_is_no_mismatch(self, project):
        for learned, true in ([0, 1, 2], [1, 1, 2]), ([0, 1, 2, 2], [0, 1, 2, 9]):
            self.install(project, learned, true)
            rows = pd.read_parquet(project.root / "data/d.parquet")
            value = project.judge("Then the accuracy should be above 0").is_("passed").evidence.measured["value"]
            assert value == pytest.approx(sk.accuracy_score(rows.y, rows.said))

    def test_logged_ones_beside_answers_of_one_and_two(self, project):
        project.data(pd.DataFrame({"y": [1, 2, 2], "said": [0, 1, 1]}))
        project.judge(f"{LOGGED} / Then the accuracy should be at most 1").is_("error", "positive label")
        project.judge(f"{LOGGED} / And the positive label is 2 / Then the accuracy should be 1").is_("passed")

    def test_an_author_can_say_that_they_differ(self, project):
        self.install(project, ["a", "b", "other"], ["a", "b", "c"], labels={"other": "other"})
        project.judge("Then the accuracy should be between 0.66 and 0.67").is_("passed")


def test_a_classifier_with_only_margins_ranks_for_either_label(project):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.normal(size=200)})
    rows["y"] = np.where(rows.x + random.normal(size=200) > 0.5, "bad", "good")
    model = LinearSVC().fit(rows[["x"]], rows.y)
    project.data(rows)
    project.model(model, target="y")
    for label, sign in ("good", 1), ("bad", -1):
        has_it, scores = rows.y == label, sign * model.decision_function(rows[["x"]])
        false, true, _ = sk.roc_curve(has_it, scores)
        expected = {
            "AUC": sk.roc_auc_score(has_it, scores),
            "KS": (true - false).max(),
            "average precision": sk.average_precision_score(has_it, scores),
        }
        for metric, value in expected.items():
            judged = project.judge(f'Given the positive label is "{label}" / Then the {metric} should be above 0')
            assert judged.evidence.measured["value"] == pytest.approx(value)
    project.judge('Then the log loss of "bad" should be below 1').is_("error", "no probabilities")
