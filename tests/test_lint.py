"""`check` reports a problem only where a run would, since both validate the same tree."""

import pandas as pd
import pytest
from behave.parser import parse_steps
from sklearn.tree import DecisionTreeClassifier

from mlbehave.lint import DryProject, Linter
from mlbehave.runner.bridge import quoted_texts, table_of
from mlbehave.settings import load_settings

ROWS = pd.DataFrame({"x": range(20), "s": ["unknown", "1", "5", "7"] * 5, "y": [0] * 10 + [1] * 10})
TRAINED = 'Given the training recipe "tree" / When it is trained'


@pytest.fixture(autouse=True)
def files(project):
    project.data(ROWS)
    project.model(DecisionTreeClassifier().fit(ROWS[["x"]], ROWS.y), target="y")
    project.code("recipes", "tree", DecisionTreeClassifier, target="y", inputs=["x"])
    project.save_settings()


def problems(project, text):
    steps = parse_steps("\n".join(['Given the model "m"', 'Given the data "d"', *text.split(" / ")]))
    linter = Linter(DryProject(load_settings(project.root, {})), quoted_texts(steps))
    found = (linter.step(0, s.step_type, s.name, table_of(s.table), is_plain=s.name == "we go live") for s in steps)
    return [each.message for its_own in found for each in its_own]


@pytest.mark.parametrize(
    "steps",
    [
        f"{TRAINED} / Then the training accuracy should be above 0.5",
        'Given the training recipe "tree" / And the model "m" / And the production model "m" / When it is trained / Then the accuracy should match the production model\'s',
        'Given only rows where "s" is not "unknown" / And only rows where "s" is above 3 / Then the column "x" should be above 0',
        'When "s" is set to the new value "q" / And "s" is changed from "q" to "1" / Then the prediction should not change',
        'When "s" is changed from "5" to "1" / Then the prediction should not change',
    ],
)
def test_what_passes_has_no_problem(project, steps):
    project.judge(steps).is_("passed")
    assert problems(project, steps) == []


@pytest.mark.parametrize(
    "steps",
    [
        'Given only rows where "s" is above 3 / Then the prediction should be 1',
        'When "x" is increased by 1 / And "s" is changed from "9" to "1" / Then the prediction should not change',
        "Then the accuracy should not be worse than the production model's",
        'Then the accuracy should match on the data "e"',
        "Then the accuracy should not get worse",
        "Then the macro accuracy should be above 0.5",
        'Then the average "x" should be better than on the training data',
        "Then the probability should be above 2",
        'Then there should be at least 2 "maybe" rows',
    ],
)
def test_a_problem_is_the_error_of_the_run(project, steps):
    assert problems(project, steps) == [project.judge(steps).is_("error").text]


def test_a_when_of_the_projects_own_may_name_the_production_model(project):
    assert (
        problems(project, "When we go live / Then the accuracy should not be worse than the production model's") == []
    )
