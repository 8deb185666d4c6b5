"""Each check on a sound recipe, and on one that is broken on purpose."""

from functools import partial
from itertools import accumulate, chain, repeat

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

random = np.random.default_rng(0)
ALL = pd.DataFrame(random.normal(size=(500, 3)), columns=["a", "b", "c"])
ALL["y"] = np.where(ALL.a + ALL.b * ALL.c + random.normal(0, 0.3, 500) > 0, "yes", "no")
SEEN, UNSEEN, INPUTS = ALL[:300], ALL[300:], ["a", "b", "c"]
tree = partial(DecisionTreeClassifier, random_state=0)
QUIET = {"verbose": False, "thread_count": 1}
TRAINED = "When it is trained"


class Tampered(ClassifierMixin, BaseEstimator):
    """A tree with a fault in how it learns or answers."""

    def __init__(self, fault=None, max_depth=None):
        self.fault, self.max_depth = fault, max_depth

    def fit(self, rows, answers):
        if self.fault == "shuffled labels":
            answers = np.random.default_rng(1).permutation(answers)
        if self.fault == "unseeded shuffle":
            kept = np.random.default_rng().permutation(len(rows))[: len(rows) // 2]
            rows, answers = rows.iloc[kept], answers.iloc[kept]
        self.tree_model_ = tree(max_depth=self.max_depth).fit(rows, answers)
        self.classes_ = self.tree_model_.classes_
        return self

    def predict(self, rows):
        return self.tree_model_.predict(rows)[self.fault == "drops a row" :]

    def predict_proba(self, rows):
        return self.tree_model_.predict_proba(rows) * (0.9 if self.fault == "loses a tenth" else 1)


@pytest.fixture
def check(project):
    project.data(UNSEEN)
    project.data(SEEN, name="seen", ending="csv")

    def check(recipe, steps, **settings):
        project.code("recipes", "r", recipe, **{"target": "y", **settings})
        return project.judge(f'Given the training data "seen" / And the training recipe "r" / {steps}')

    return check


@pytest.mark.parametrize(
    ("steps", "fault", "says"),
    [
        (
            " on 50 rows / Then there should be one prediction for each row",
            "drops a row",
            "199 predictions for 200 rows",
        ),
        (" / Then the probabilities should sum to 1", "loses a tenth", "in 200 of 200 rows"),
        (" on 20 rows / Then the training accuracy should be 100%", "shuffled labels", "on 20 rows"),
        (" / Then the test accuracy should be at least 70%", "shuffled labels", "test accuracy"),
        (" / Then the training loss should decrease", "shuffled labels", "It did not fall"),
        (" twice / Then the prediction should not change", "unseeded shuffle", "It changed in"),
        (" twice / Then the training accuracy should be 1", "unseeded shuffle", "broken in 2 of 2 trainings"),
    ],
)
def test_a_sound_recipe_passes_and_a_broken_one_fails(check, steps, fault, says):
    check(Tampered, f"{TRAINED}{steps}").is_("passed")
    check(Tampered(fault), f"{TRAINED}{steps}").is_("failed", says)


def test_once_trained_it_is_the_model(check):
    own = tree(max_depth=3).fit(SEEN[INPUTS], SEEN.y)
    judged = check(
        tree,
        f'{TRAINED} with "Max depth" set to 3 / And "a" is increased by 9 / Then the probability should increase on average / When "b" is missing / Then the AUC should be above 0',
    )
    assert judged.evidence.measured["value"] == pytest.approx(
        roc_auc_score(UNSEEN.y, own.predict_proba(UNSEEN[INPUTS].assign(b=np.nan))[:, 1])
    )
    assert (judged.evidence.layer, judged.evidence.covers) == ("training", {})
    judged.is_("passed", '"r" was trained on 300 rows of the data "seen".')


def test_a_leaked_test_set(project, check):
    steps = f"{TRAINED} / Then no row should also be in the training data"
    check(tree, steps).is_("passed")
    project.data(ALL[:320], name="seen")
    check(tree, steps).is_("failed", "20 of 200 rows")
    project.data(ALL, name="seen")
    check(tree, f"{TRAINED} / Then the test accuracy should be above 0.9").is_("error", "learned from 200 of these")
    project.judge(f'Given the training recipe "r" / {TRAINED} / Then the test accuracy should be above 0.9').is_(
        "error", "rows that it learned from"
    )
    project.judge(f'Given the training recipe "r" / {TRAINED} / Then the accuracy should be 1').is_(
        "passed", "judged on the same data"
    )


LEARNERS = {
    "CatBoost": (partial(CatBoostClassifier, iterations=20, **QUIET), "learning_rate", 0),
    "booster": (partial(GradientBoostingClassifier, n_estimators=20), "learning_rate", 0),
    "histogram booster": (
        partial(HistGradientBoostingClassifier, max_iter=20, min_samples_leaf=5),
        "learning_rate",
        1e-20,
    ),
    "network": (
        lambda: make_pipeline(StandardScaler(), MLPClassifier(8, max_iter=20, learning_rate_init=0.01)),
        "learning_rate_init",
        1e-20,
    ),
    "descent": (partial(SGDClassifier, learning_rate="constant", eta0=0.01, random_state=0), "eta0", 1e-20),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("how_long", ["", " on 32 rows for 1 step"])
@pytest.mark.parametrize("kind", LEARNERS)
def test_the_loss_falls_unless_the_learning_rate_is_zero(project, check, kind, how_long):
    recipe, rate, zero = LEARNERS[kind]
    check(recipe, f"{TRAINED}{how_long} / Then the training loss should decrease").is_(
        "passed", "before the first step"
    )
    check(recipe, f'{TRAINED}{how_long} with "{rate}" set to {zero} / Then the training loss should decrease').is_(
        "error" if kind == "CatBoost" else "failed"  # CatBoost itself refuses it.
    )
    assert not list(project.root.glob("**/catboost_info"))


def test_the_loss_is_that_of_the_librarys_own_curve(check):
    own = GradientBoostingClassifier(n_estimators=1).fit(SEEN[INPUTS], SEEN.y)
    start = log_loss(SEEN.y, np.full(300, (SEEN.y == "yes").mean()))
    measured = check(
        GradientBoostingClassifier, f"{TRAINED} for 1 step / Then the training loss should decrease"
    ).evidence.measured
    assert measured == pytest.approx({"reference": start, "value": own.train_score_[0] / 2})
    for recipe, name in (
        (partial(GradientBoostingRegressor, loss="quantile"), "pinball"),
        (partial(CatBoostRegressor, loss_function="MAE", **QUIET), "MAE"),
        (LinearRegression, "squared"),
    ):
        how_long = " for 1 step" * (recipe is not LinearRegression)
        check(
            recipe, f"{TRAINED}{how_long} / Then the training loss should decrease", target="a", inputs=["b", "c"]
        ).is_("passed", name)


def test_growth_with_a_parameter(check):
    steps = f'{TRAINED} with "max_depth" set to each of 1, 4, 20 / Then the'
    judged = check(tree, f"{steps} training accuracy should never fall and end higher").is_("passed")
    own = [tree(max_depth=each).fit(SEEN[INPUTS], SEEN.y).score(SEEN[INPUTS], SEEN.y) for each in (1, 4, 20)]
    assert [float(line[1]) for line in judged.evidence.listings[0].lines] == pytest.approx(own, abs=1e-3)
    check(lambda max_depth: DummyClassifier(), f"{steps} training accuracy should never fall and end higher").is_(
        "failed", "does not end higher"
    )
    check(tree, f"{steps} test log loss should never rise and end lower").is_("failed", "rose from")
    check(tree, f"{steps} accuracy should be at least 0.8").is_("failed", 'First, with "max_depth" at 1')


def test_small_falls_cannot_add_up(project, check):
    class Slipping(BaseEstimator):
        def __init__(self, level=0):
            self.level = level

        def fit(self, rows, answers):
            return self

        def predict(self, rows):
            return np.full(len(rows), float(self.level))

    steps = f'{TRAINED} with "level" set to each of 1, 10, 9, 8, 20 / Then the average prediction should never fall by more than'
    check(Slipping, f"{steps} 1.5 and end higher").is_("failed", 'from 10 with "level" at 10 to 8')
    check(Slipping, f"{steps} 2 and end higher").is_("passed")


def test_one_recipe_against_another(project, check):
    project.code("recipes", "line", LogisticRegression, target="y")
    steps = f'{TRAINED} / Then the AUC should be better than that of the recipe "line"'
    judged = check(partial(RandomForestClassifier, 50, random_state=0), steps).is_("passed")
    line = LogisticRegression().fit(SEEN[INPUTS], SEEN.y).predict_proba(UNSEEN[INPUTS])[:, 1]
    assert judged.evidence.measured["reference"] == pytest.approx(roc_auc_score(UNSEEN.y, line))
    check(Tampered("shuffled labels"), steps).is_("failed", 'for the recipe "line"')
    check(tree, steps.replace('"line"', '"r"')).is_("error", "would check nothing")


def test_stability_under_resampling(check):
    steps = "When it is retrained 5 times on resampled data / Then the prediction should not change for at least 85% of rows"
    first = check(LogisticRegression, steps).is_("passed").broken
    assert 0 < first[0] == check(LogisticRegression, steps).broken[0]
    check(tree, steps).is_("failed")
    check(tree, "When it is retrained on resampled data / Then the training accuracy should be 1").is_("passed")
    check(
        tree,
        "When it is retrained 5 times on resampled data / Then the accuracy should not get worse by more than 0.001",
    ).is_("failed", "in the first training")


def test_clusters_may_change_their_numbers(project):
    project.data(pd.DataFrame({"x": np.repeat([0, 10, 20, 30], 20) + random.normal(size=80)}))
    project.code("recipes", "r", partial(KMeans, 4, n_init=5))
    project.judge(
        'Given the recipe "r" / When it is retrained 4 times on resampled data / Then the prediction should not change'
    ).is_("passed")


def test_the_same_training_is_done_once(project, check):
    made = []
    check(
        lambda max_depth=2: made.append(max_depth) or tree(max_depth=max_depth),
        f"{TRAINED} / Then the accuracy should be above 0",
    )
    for when in (
        TRAINED,
        f'{TRAINED} with "max_depth" set to each of 3, 4',
        f'{TRAINED} with "max_depth" set to 4',
        f"{TRAINED} twice",
    ):
        project.judge(
            f'Given the training data "seen" / And the recipe "r" / {when} / Then the accuracy should be above 0'
        ).is_("passed")
    assert made == [2, 3, 4, 2]


def test_a_few_rows_hold_every_label_whatever_the_files_order(project):
    rows, seen = ALL.assign(y=np.where(ALL.index == 7, "rare", "usual")), []
    project.code("recipes", "r", tree, target="y")
    for each in rows, rows[::-1]:
        project.data(each)
        project.configure()
        judged = project.judge(
            f'Given the recipe "r" / {TRAINED} on 5 rows / Then the training recall of "rare" should be 1'
        ).is_("passed")
        seen.append(sorted(each.a.iloc[judged.scenario.setup.trainings[0].plan.positions]))
    assert seen[0] == seen[1]


@pytest.mark.parametrize(
    ("seconds", "rule", "verdict", "runs"),
    [
        ([0.5] * 19 + [9], "1 second at the 95th percentile", "passed", 20),
        ([2, 0.5, 2], "1,000 ms at the 95th percentile", "failed", 3),
        ([0.5, 0.5, 0.5], "1 second", "passed", 3),
        ([0.5, 61], "1 minute", "failed", 2),
    ],
)
def test_training_time_on_a_fake_clock(check, monkeypatch, seconds, rule, verdict, runs):
    ticks, made = accumulate(chain.from_iterable(zip(repeat(0), seconds))), []
    monkeypatch.setattr("mlbehave.checks.training.clock", lambda: next(ticks))
    judged = check(
        lambda: made.append(1) or tree(), f"{TRAINED} on 20 rows / Then training should take less than {rule}"
    )
    assert (judged.verdict, len(made), judged.evidence.is_timed) == (verdict, 1 + runs, True)


@pytest.mark.parametrize(
    ("recipe", "steps", "says"),
    [
        (tree, "Then the accuracy should be above 0", "Add `When it is trained`"),
        (tree, "Then the training loss should decrease", "Nothing has been trained"),
        (tree, f'{TRAINED} with "max_dept" set to 1', 'Did you mean "max_depth"?'),
        (tree, f'{TRAINED} with "max_depth" set to -1', "could not be trained"),
        (tree, f'{TRAINED} with "criterion" set to "entrpy"', "could not be trained"),
        (tree, f"{TRAINED} for 1 step", "does not learn in steps"),
        (tree, f'{TRAINED} with "max_depth" set to each of 1, 1', "each only once"),
        (tree, "When it is retrained 101 times", "at most 100"),
        (tree, 'When "a" is missing / And it is trained', "put it below"),
        (tree, f"{TRAINED} / Then the accuracy should never fall and end higher", "needs several trainings"),
        (tree, f'{TRAINED} twice / Then the model should not use "a"', "only one"),
        (tree, f"{TRAINED} / Then training should take less than 1 s at the 100th percentile", "at most 99"),
        (lambda: make_pipeline(tree()), f'{TRAINED} with "memory" set to "cache"', "could name a file"),
        (CatBoostClassifier, f'{TRAINED} with "loss_function" set to "../x"', "could name a file"),
        (lambda: tree().fit(ALL[INPUTS], ALL.y), TRAINED, "trained already"),
        (lambda **any: tree(), f'{TRAINED} with "max_dpeth" set to 1', 'Did you mean "max_depth"?'),
        (lambda: None, TRAINED, "has no `fit`"),
        (lambda: 1 / 0, TRAINED, "ZeroDivisionError"),
    ],
)
def test_what_cannot_be_judged(check, recipe, steps, says):
    check(recipe, steps).is_("error", says)


def scaled(**settings):
    return make_pipeline(StandardScaler(), tree(), **settings)


booster = partial(CatBoostClassifier, iterations=2, **QUIET)


@pytest.mark.parametrize(
    ("recipe", "setting"),
    [
        (scaled, '"memory" set to "made"'),
        (lambda: scaled(), '"me mory" set to "made"'),
        (lambda cache=None: scaled(memory=cache), '"cache" set to "made"'),
        (lambda cache_dir=None: tree(), '"cachedir" set to "made"'),
        (booster, '"train_dir" set to "made"'),
        (lambda: booster(), '"traindir" set to "made"'),
        (lambda: booster(), '"savesnapshot" set to true'),
        (booster, '"input_borders" set to "kept"'),
        (lambda: make_pipeline(booster()), '"output_borders" set to each of "made", "kept"'),
        (lambda: booster(), '"loss_function" set to "Logloss fs=kept"'),
        (lambda **any: tree(), '"a forcedbins_filename=kept b" set to 1'),
        (lambda: make_pipeline(CountVectorizer(), tree()), '"input" set to "filename"'),
        (lambda: make_pipeline(CountVectorizer(), tree()), '"encoding" set to "idna"'),
        (lambda: booster(), '"init_model" set to "kept"'),
    ],
)
def test_a_step_can_name_no_file_or_code(check, project, monkeypatch, recipe, setting):
    monkeypatch.chdir(project.root)
    options = {"fit": {"init_model": "first.cbm"}} if "init_model" in setting else {}
    check(recipe, f"{TRAINED} with {setting}", **options).is_("error", "could name a file or code")
    assert sorted(each.name for each in project.root.iterdir()) == ["data", "pyproject.toml"]


@pytest.mark.parametrize(
    ("recipe", "setting"),
    [
        (tree, '"criterion" set to "entropy" and "class_weight" set to "balanced"'),
        (lambda: scaled(), '"max features" set to "sqrt" and "standardscaler" set to "passthrough"'),
        (lambda: booster(), '"grow_policy" set to "Depthwise" and "eval_metric" set to "AUC"'),
        (lambda how="gini": tree(criterion=how), '"how" set to "entropy"'),
        (lambda size="small": tree(max_depth=len(size)), '"size" set to "very large"'),
        (lambda: make_pipeline(Tampered()), '"fault" set to "loses a tenth"'),
    ],
)
def test_a_step_can_choose_among_words(check, recipe, setting):
    check(recipe, f"{TRAINED} with {setting} / Then the accuracy should be above 0.5").is_("passed")


@pytest.mark.parametrize("wrap", [lambda it: it, make_pipeline, partial(CalibratedClassifierCV, cv=2)])
def test_catboost_writes_no_log_wherever_it_stands(check, project, monkeypatch, wrap):
    monkeypatch.chdir(project.root)
    check(lambda: wrap(booster()), TRAINED).is_("passed")
    assert not (project.root / "catboost_info").exists()


def test_a_module_is_not_taken_for_the_library_that_its_name_starts_with(check):
    own = type("Own", (Tampered,), {"__module__": "catboost_helpers"})
    check(lambda: own(), f"{TRAINED} / Then the training loss should decrease").is_("passed")
