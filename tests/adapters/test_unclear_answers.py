"""Several answers that cannot be read soundly are an error, and those that the settings explain are read."""

import numpy as np
import pytest
import skl2onnx
from catboost import CatBoostRegressor
from formats import array, forest, xgb
from several_formats import by_name, network, rule, scaled, tagger
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from zoo import AMOUNTS, NUMBERS, QUIET, ROWS, SCORE, TAGS

pytestmark = pytest.mark.filterwarnings("ignore")
CLASSES = TAGS.assign(spam=ROWS.b % 3)
ANY = 'Then the output "cost" should be below 100'


@pytest.mark.parametrize("settings", [{}, {"multilabel": True, "labels": list(TAGS)}, {"outputs": list(AMOUNTS)}])
@pytest.mark.parametrize(
    ("make", "answer"),
    [
        (forest, CLASSES),
        (forest, TAGS + 1),
        (KNeighborsClassifier, TAGS.replace({0: "no", 1: "yes"})),
        (lambda: scaled(MultiOutputClassifier(LogisticRegression())), CLASSES),
        (lambda: ClassifierChain(LogisticRegression()), CLASSES),
    ],
)
def test_several_targets_with_classes_of_their_own(project, make, answer, settings):
    project.model(make().fit(NUMBERS, answer), **settings)
    project.data(ROWS)
    project.judge("Then the prediction should not be missing").is_("error", "a class for each of several targets")


@pytest.mark.parametrize("make", [forest, lambda: MultiOutputClassifier(LogisticRegression())])
def test_several_targets_with_classes_of_their_own_in_onnx(project, make):
    graph = skl2onnx.to_onnx(make().fit(array(ROWS), CLASSES.to_numpy()), array(ROWS), options={"zipmap": False})
    project.model(project.write("m.onnx", graph.SerializeToString()).name, labels=list(TAGS), inputs=["a", "b"])
    project.data(ROWS)
    project.judge('Then the prediction should include "ad"').is_("error", "a class for each of several targets")


@pytest.mark.parametrize("make", [forest, xgb, lambda: tagger(loss_function="Logloss", cat_features=None)])
def test_a_model_of_one_label_a_row_is_not_made_multilabel(project, make):
    project.model(make().fit(NUMBERS, TAGS.ad), multilabel=True, labels=["toxic", "ad"])
    project.data(ROWS)
    project.judge('Then the prediction should include "ad"').is_("error", "multilabel")


def test_a_label_that_was_never_on_in_training(project):
    project.model(forest().fit(NUMBERS, TAGS.assign(ad=0)), labels=list(TAGS))
    project.data(ROWS)
    project.judge('Then the probability of "ad" should be 0 / And the prediction should not include "ad"').is_("passed")


def test_labels_that_are_named_in_the_file_are_not_taken_by_order(project):
    model = tagger(class_names=list(TAGS)).fit(ROWS, TAGS)
    project.model(model, target=sorted(TAGS))
    project.data(ROWS.join(TAGS).assign(own=model.predict_proba(ROWS)[:, 0]))
    project.judge('Then the probability of "toxic" should match "own"').is_("passed")


def test_catboosts_uncertainty_is_an_output_only_if_it_is_named(project):
    model = CatBoostRegressor(loss_function="RMSEWithUncertainty", **QUIET).fit(NUMBERS, SCORE)
    mean, variance = model.predict(NUMBERS).T
    project.data(NUMBERS.assign(own=mean, spread=variance))
    project.model(model)
    project.judge('Then the prediction should match "own"').is_("passed")
    project.model(model, outputs=["mean", "variance"])
    project.judge('Then the output "variance" should match "spread"').is_("passed")


class TestHeads:
    def install(self, project, folder, heads, **settings):
        saved = network(heads, folder, **settings)
        project.model(saved.path, **saved.settings)
        project.data(ROWS.assign(own=saved.predict(ROWS)[:, 1]))

    def test_they_need_no_settings(self, project, tmp_path):
        self.install(project, tmp_path, by_name(list(AMOUNTS)))
        project.judge('Then the output "cost" should match "own"').is_("passed")

    def test_a_wide_one_numbers_its_columns(self, project, tmp_path):
        self.install(project, tmp_path, {"sold": [0], "others": [1, 2]})
        project.judge('Then the output "others[0]" should match "own"').is_("passed")

    def test_other_names_go_by_order(self, project, tmp_path):
        self.install(project, tmp_path, by_name(list(AMOUNTS)), outputs=["first", "second", "third"])
        project.judge('Then the output "third" should match "own"').is_("passed")

    def test_a_name_is_never_given_to_another_head(self, project, tmp_path):
        self.install(project, tmp_path, {"sold": [0], "others": [1, 2]}, outputs=["cost", "wait", "sold"])
        project.judge(ANY).is_("error", '"others[0]"')


class Foreign:
    def __init__(self, has_flags):
        self.has_flags = has_flags

    def predict(self, rows):
        return (rule(rows) > 1) * 1 if self.has_flags else rule(rows)


def test_the_settings_explain_an_object_of_another_package(project):
    project.data(NUMBERS.assign(own=rule(ROWS)[:, 1]))
    project.model(Foreign(has_flags=False), outputs=list(AMOUNTS))
    project.judge('Then the output "cost" should match "own"').is_("passed")
    project.model(Foreign(has_flags=True), multilabel=True, labels=list(TAGS))
    assert project.judge('Then the prediction should include "ad"').broken[0] == np.sum(rule(ROWS)[:, 1] <= 1)
