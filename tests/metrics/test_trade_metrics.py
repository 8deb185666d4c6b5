"""The metrics of particular trades, operating points and other names, against scikit-learn's values."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk

import mlbehave
from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.grammar.hints import understand
from mlbehave.runner.in_process import session_in_process

RANDOM, SIZE = np.random.default_rng(0), 300
ROWS = pd.DataFrame({"x": RANDOM.lognormal(1, 0.6, SIZE), "w": RANDOM.integers(1, 4, SIZE), "g": ["a", "b"] * 150})
ROWS = ROWS.assign(amount=ROWS.x * RANDOM.gamma(4, 0.25, SIZE), p=RANDOM.beta(1, 2, SIZE).round(2))
ROWS = ROWS.assign(y=(RANDOM.random(SIZE) < ROWS.p) * 1, kind=RANDOM.choice(list("abc"), SIZE, p=[0.6, 0.3, 0.1]))
ROWS = ROWS.assign(guess=ROWS.kind.where(RANDOM.random(SIZE) < 0.6, RANDOM.choice(list("abc"), SIZE)))
WEIGHTED = 'Given rows are weighted by "w" / '
TIMES = pytest.mark.parametrize(("before", "rows"), [("", ROWS), (WEIGHTED, ROWS.loc[ROWS.index.repeat(ROWS.w)])])

NUMBERS = {
    "median absolute error": sk.median_absolute_error,
    "median absolute percentage error": lambda y, p: np.median(abs(p - y) / y),
    "WAPE": lambda y, p: abs(p - y).sum() / y.sum(),
    "sMAPE": lambda y, p: np.mean(2 * abs(p - y) / (y + p)),
    "RMSLE": sk.root_mean_squared_log_error,
    "Poisson deviance": sk.mean_poisson_deviance,
    "Gamma deviance": sk.mean_gamma_deviance,
    "Tweedie deviance with power 1.5": lambda y, p: sk.mean_tweedie_deviance(y, p, power=1.5),
}


@pytest.fixture
def amounts(project):
    project.data(ROWS)
    project.model(lambda rows: rows.x, target="amount")
    return project


@pytest.fixture
def scores(project):
    project.data(ROWS)
    project.model(lambda rows: pd.DataFrame({0: 1 - rows.p, 1: rows.p}), target="y")
    return project


def agree(project, before, expected):
    for name, value in expected.items():
        judged = project.judge(f"{before}Then the {name} should be at most 0%").is_("failed")
        assert judged.evidence.measured["value"] == pytest.approx(value), name


def tree(name):
    return understand(CATALOGUE, "then", f"the {name} should be above 1%").tree


@TIMES
def test_metrics_of_numbers(amounts, before, rows):
    agree(amounts, before, {name: formula(rows.amount, rows.x) for name, formula in NUMBERS.items()})
    judged = amounts.judge(f"{before}Then the bias should be above 9").is_("failed")
    assert judged.evidence.measured["value"] == pytest.approx((rows.x - rows.amount).mean())


@pytest.mark.parametrize("name", NUMBERS)
def test_they_have_a_best_constant_a_bound_and_slices(amounts, name):
    formula, y = NUMBERS[name], ROWS.amount.to_numpy()
    judged = amounts.judge(f"Then the {name} should be better than a constant guess's with 95% confidence")
    best = min(formula(y, np.full(SIZE, each)) for each in np.linspace(1, 4, 61))
    assert best * 0.97 <= judged.evidence.measured["reference"] <= best * 1.002
    judged = amounts.judge(f'Then no slice by "g" of at least 9 rows should have a {name} above 1%').is_("failed")
    worst = max(formula(each.amount, each.x) for _, each in ROWS.groupby("g"))
    assert judged.evidence.measured["value"] == pytest.approx(worst)


@pytest.mark.parametrize(
    ("y", "x", "name", "says"),
    [
        (0, 1, "Gamma deviance", "a true answer is 0 or less"),
        (1, 0, "Poisson deviance", "a prediction is 0 or less"),
        (-1, 1, "Tweedie deviance with power 1.5", "a true answer is below 0"),
        (1, -1, "RMSLE", "-1 or less"),
        (0, 1, "MdAPE", "a true answer is 0"),
        (1, 1, "Tweedie deviance", "needs a power"),
        (1, 1, "weighted MAE", "rows are weighted by"),
    ],
)
def test_one_row_can_leave_a_metric_undefined(amounts, y, x, name, says):
    amounts.data(pd.DataFrame({"amount": [y, 2.0, 3.0], "x": [x, 2.5, 3.0]}))
    amounts.judge(f"Then the {name} should be below 90%").is_("error", says)


@TIMES
def test_metrics_of_labels(project, before, rows):
    project.data(ROWS)
    project.model(lambda rows: rows.guess, target="kind")
    pair = rows.kind, rows.guess
    negative_predictive_value = sk.precision_score(rows.kind != "a", rows.guess != "a")
    expected = {
        "Matthews correlation": sk.matthews_corrcoef(*pair),
        "Cohen's kappa": sk.cohen_kappa_score(*pair),
        'negative predictive value of "a"': negative_predictive_value,
        'false omission rate of "a"': 1 - negative_predictive_value,
        'false discovery rate of "a"': 1 - sk.precision_score(rows.kind == "a", rows.guess == "a"),
        "weighted F1": sk.f1_score(*pair, average="weighted"),
        "micro-averaged precision": sk.precision_score(*pair, average="micro"),
    }
    agree(project, before, expected)
    for name in "MCC", "kappa":
        judged = project.judge(f"{before}Then the {name} should be better than a constant guess's with 95% confidence")
        assert judged.is_("passed").evidence.measured["reference"] == 0
        project.judge(f'Then the {name} should be above 0 in every "kind"').is_("error", "the same true answer")


@TIMES
def test_operating_points(scores, before, rows):
    false_rate, recall, _ = sk.roc_curve(rows.y, rows.p, drop_intermediate=False)
    precisions, recalls, _ = sk.precision_recall_curve(rows.y, rows.p)
    others = sk.precision_recall_curve(1 - rows.y, 1 - rows.p)
    expected = {
        "recall at a false positive rate of 5%": recall[false_rate <= 0.05].max(),
        "sensitivity at 95% specificity": recall[false_rate <= 0.05].max(),
        "miss rate at 5% FPR": 1 - recall[false_rate <= 0.05].max(),
        "FPR at a recall of 100%": false_rate[recall == 1].min(),
        "precision at 80% recall": precisions[recalls >= 0.8].max(),
        "recall at a precision of 0.6": recalls[precisions >= 0.6].max(),
        "precision of 0 at a recall of 50%": others[0][others[1] >= 0.5].max(),
    }
    agree(scores, before, expected)


@pytest.mark.parametrize(("sign", "side"), [(1, "least"), (-1, "most")])
def test_the_cut_off_in_the_evidence_gives_the_same_value(scores, sign, side):
    scores.model(lambda rows: sign * 100 * rows.p, target="y")
    turned = f"Given the model selects scores of at {side}"
    judged = scores.judge(f"{turned} 0 / Then the recall at 10% FPR should be above 90%").is_("failed")
    cut_off = judged.text.split(f"score is at {side} ")[1].split(". ")[0]
    again = scores.judge(f"{turned} {cut_off} / Then the FPR should be at most 10% / And the recall should be above 0")
    assert again.is_("passed").evidence.measured["value"] == judged.evidence.measured["value"]


@pytest.mark.parametrize(
    ("rule", "verdict", "says"),
    [
        ("recall at 20% FPR should be better than a constant guess's with 95% confidence", "passed", "against 0 "),
        ('recall at 20% FPR should be above 90% in every "g"', "failed", 'In the rows where "g" is'),
        ('recall at 20% FPR should be above 10% where "y" is 1', "error", "the same true answer"),
        ("FPR at a precision of 90% should be below 10%", "error", "Name one of each"),
        ("recall at a FPR of 1 should be above 10%", "error", "could be missed"),
        ("recall at a FPR of 5 should be above 10%", "error", "from 0% to 100%"),
        ('lift in the top decile should be above 1 in every "g"', "error", "or of each group"),
        ("accuracy in the top 10% should be above 10%", "error", "several things"),
    ],
)
def test_rules_about_cut_offs(scores, rule, verdict, says):
    scores.judge(f"Then the {rule}").is_(verdict, says)


def test_a_precision_that_is_out_of_reach_has_no_recall(scores):
    scores.data(pd.DataFrame({"p": [0.9, 0.9, 0.2], "y": [1, 0, 0]}))
    scores.judge("Then the recall at 90% precision should be above 0").is_("failed", "is 0 on", "selects no row")


def test_metrics_in_the_top_rows(scores):
    scores.model(lambda rows: rows.x, target="y")
    scores.model(lambda rows: rows.amount, name="live")
    top, of_a = ROWS.nlargest(30, "x").y, ROWS[ROWS.g == "a"].nlargest(30, "x").y
    agree(scores, "", {"precision in the top 10%": top.mean(), "top decile lift": top.mean() / ROWS.y.mean()})
    agree(scores, 'Given only rows where "g" is "a" / ', {"recall in the top 30": of_a.sum() / ROWS.y[::2].sum()})
    rule = "Then the precision in the top 10% should match the production model's"
    judged = scores.judge(f'Given the production model "live" / {rule}')
    assert judged.evidence.measured["reference"] == pytest.approx(ROWS.nlargest(30, "amount").y.mean())
    scores.judge('When "x" is increased by 1 / Then the lift in the top 10% should not change').is_("error", "or after")


@pytest.mark.parametrize("related", ["", 'Given rows with the same "k" are related / '])
def test_the_bound_at_a_plain_cut_off_is_that_of_a_share(scores, related):
    """Nine in ten of the rows with the label score above all others. Related rows are copies, in tens."""
    rows = pd.DataFrame({"y": np.arange(3000) < 1000, "p": np.linspace(1, 0, 3000), "k": np.arange(3000)})
    rows.loc[900:999, "p"] = 0
    scores.data(rows.loc[rows.index.repeat(10 if related else 1)].astype({"y": int}))
    judged = scores.judge(f"{related}Then the recall at 5% FPR should be at least 89% with 95% confidence")
    bound = judged.is_("failed").evidence.measured["lower_bound"]
    assert bound == pytest.approx(stats.beta.ppf(0.05, 900, 101), abs=0.008 if related else 0.002)


@pytest.mark.parametrize(
    "names",
    [
        "average precision; PR-AUC; AUPRC; area under the precision-recall curve",
        "AUC; ROC-AUC; AUROC; c-statistic",
        "F1; F-score; f1-score; F-measure",
        "actual-to-expected ratio; A/E ratio; actual vs. expected; O/E",
        "WAPE; weighted MAPE; wMAPE",
        "R2; r-squared; R^2",
        "KS; K-S statistic; Kolmogorov-Smirnov statistic",
        "log loss; cross-entropy",
        "macro average precision; macro PR-AUC",
        'recall of "a" at a false positive rate of 1%; TPR at 1% FPR of "a"; catch rate of "a" at FPR 0.01',
    ],
)
def test_trade_names_read_back_in_the_standard_wording(names):
    standard, *others = names.split("; ")
    assert {str(tree(each)) for each in (standard, *others)} == {f"the {standard} should be above 1%"}


@pytest.mark.parametrize("name", ["Matthews correlation", "miss rate", "lift", "F1", "F score"])
def test_a_projects_own_metric_wins(scores, name):
    rule = f"Then the {name} should be above 6"
    assert scores.judge(rule).verdict != "passed"
    with session_in_process(scores.root, [], []):
        mlbehave.metric(name, "labels", "higher")(lambda y_true, y_pred, sample_weight: 7)
        scores.judge(f"{rule} / And the FNR should be below 1 / And the MCC should be below 1").is_("passed")
    assert scores.judge(rule).verdict != "passed"
