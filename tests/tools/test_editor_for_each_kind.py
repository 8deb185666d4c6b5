"""`check`, completion and the starters on models with outputs, multi-label models, rankers and language models."""

import pytest
from harness import TestProject
from local_server import LocalServer
from model_kinds import INPUTS, LABELS, SEEN, install, install_language_model
from sklearn.tree import DecisionTreeClassifier

from mlbehave.runner.checking import open_project
from mlbehave.tools.editor.service import EditorService

RANKED = 'Given rows are ranked within each "query"'


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    project = TestProject(tmp_path_factory.mktemp("kinds").resolve())
    for kind in "quantiles", "tags", "ranker", "both", "chances", "flags":
        install(project, kind, kind, kind)
    install(project, "chances", "sets", "sets")
    install(project, "tags", "sets", "unused", target="tags", labels=LABELS)
    install(project, "tags", "plain", "plain")
    project.model(DecisionTreeClassifier(max_depth=2).fit(SEEN[INPUTS[:2]], SEEN.spam), "plain", target="spam")
    install(project, "quantiles", "heads", "heads")
    project.write("heads.onnx", b"")
    project.model("heads.onnx", "heads", target="sold")
    with LocalServer() as server:
        install_language_model(project, server, "filter", "filter")
        install_language_model(project, server, "reader", "reader", outputs=["amount", "quote"])
        project.command()
        with open_project(project.root, {}) as bench:
            yield EditorService(bench, lambda *_: None)
        assert server.requests == []


def text(name, steps=""):
    head = f'Feature: F\n  Background:\n    Given the model "{name}"\n    And the data "{name}"\n  Scenario: S\n'
    return head + steps.replace(" / ", "\n")


def problems(opened, name, steps):
    return [each["message"] for each in opened.problems("features/it.feature", text(name, steps))]


@pytest.mark.parametrize("name", ["tags", "sets", "chances", "flags"])
@pytest.mark.parametrize(
    "steps",
    [
        'Then the prediction should include "spam" where the true answer includes "spam"',
        'Given only rows where the true answer includes "sale" / Then the prediction should not be empty',
        'Given only rows where the prediction includes "sale" / Then the prediction should be right',
        'Then the accuracy of "sale" should be above 0.5 / And the recall of "spam" should be above 0.5',
        'Then there should be at least 5 "spam" rows / And the probability of "sale" should be below 0.99',
        "Then the macro F1 should be above 0.5 / And the Hamming loss should be below 0.4",
        'Then the recall should be above 0.5 for every label / And the prediction should match "shop"',
        'Then the share of rows where the true answer includes "sale" should be above 1%',
        "Then no slice of at least 50 rows should have a macro F1 below 70%",
    ],
)
def test_no_false_problem_with_several_labels(opened, name, steps):
    assert problems(opened, name, steps) == []


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("quantiles", 'Then the true answer should be between the output "p10" and the output "p90"'),
        (
            "quantiles",
            'Then the MAE of "p10" should be below 9 / And the coverage between "p10" and "p90" should be above 0.7',
        ),
        ("heads", 'Then the MAE of "p10" should be below 9 / And the output "p90" should be above 0'),
        ("heads", 'Then the pinball loss of "p90" at 0.9 should be below 9'),
        ("both", 'Then the output "returned" should be within 1 of the true answer'),
        ("ranker", f'{RANKED} / When "price" is increased by 1 / Then the rank should not get better'),
        ("ranker", f"{RANKED} / And a sample of 5 queries / Then the NDCG at 3 should be above 0.5"),
        ("filter", "When it is asked 3 times / Then the reply should be valid / And the prediction should not change"),
        ("filter", 'Given only rows where the reply is valid / Then the recall of "spam" should be above 0.5'),
        ("reader", 'Then the output "quote" should contain "buy" / And the output "amount" should be above 3'),
    ],
)
def test_no_false_problem_with_the_other_kinds(opened, name, steps):
    assert problems(opened, name, steps) == []


@pytest.mark.parametrize(
    ("name", "steps", "says"),
    [
        ("quantiles", 'Then the output "p99" should be above 0', 'Did you mean "p90"'),
        ("reader", 'Then the output "amonut" should be above 0', 'Did you mean "amount"'),
        ("both", "Then the prediction should be above 0", "not clear which is meant"),
        ("tags", 'Then the recall of "spma" should be above 0.5', 'Did you mean "spam"'),
        ("tags", 'Then the column "prise" should be above 0', 'Did you mean "price"'),
        ("plain", 'Then the accuracy of "1" should be above 0.5', "not taken a label at a time"),
        ("ranker", "Then the NDCG at 3 should be above 0.5", "Add `Given rows are ranked"),
        ("quantiles", "Then the reply should be valid", "no language model"),
        ("filter", 'Then the recall of "eggs" should be above 0.5', "no label"),
    ],
)
def test_a_mistake_is_found(opened, name, steps, says):
    (found,) = problems(opened, name, steps)
    assert says in found


@pytest.mark.parametrize(
    ("name", "typed", "expected"),
    [
        ("quantiles", 'Then the output "', ['"p10"', '"p50"', '"p90"']),
        ("quantiles", 'Then the MAE of the output "p9', ['"p90"']),
        ("reader", 'Then the output "', ['"amount"', '"quote"']),
        ("tags", 'Then the prediction should include "', ['"toxic"', '"spam"', '"sale"']),
        ("sets", 'Given only rows where the true answer includes "s', ['"spam"', '"sale"']),
        ("flags", 'Then the prediction should not include "t', ['"toxic"']),
    ],
)
def test_names_are_offered(opened, name, typed, expected):
    assert [each["label"] for each in opened.offers(text(name, typed))] == expected


@pytest.mark.parametrize(
    ("name", "typed", "start"),
    [
        ("ranker", "Given rows are ra", "ranked within each"),
        ("ranker", f"{RANKED} / Then the ND", "NDCG"),
        ("ranker", f'{RANKED} / When "price" is increased by 1 / Then the rank should not g', "get"),
        ("quantiles", "Then the pin", "pinball loss"),
        ("quantiles", "Then the out", "output"),
        ("tags", "Then the prediction should inc", "include"),
        ("tags", "Then the Ham", "Hamming loss"),
        ("filter", "Then the reply should be va", "valid"),
        ("filter", "When it is as", "asked"),
    ],
)
def test_words_are_offered(opened, name, typed, start):
    offered = [each["label"] for each in opened.offers(text(name, typed))]
    assert any(start in each for each in offered), offered


@pytest.mark.parametrize("name", ["quantiles", "tags", "ranker", "both", "chances", "flags", "filter", "reader"])
def test_the_starters_are_sound(opened, name):
    for kind in range(3):
        starter = opened.starter(text(name), "", kind)
        assert problems(opened, name, f"Then there should be at least 1 row\n{starter}") == []
        assert ("the rank should" in starter and "are ranked within" in starter) == (name == "ranker")
