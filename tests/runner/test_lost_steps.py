"""Lines that Gherkin would take for description: steps are found behind any list marker, and prose is left alone."""

from pathlib import Path

import pytest
from behave.runner import the_step_registry

import mlbehave.steps  # noqa: F401
from mlbehave.runner.bridge import GuardedRegistry
from mlbehave.runner.feature_files import read_feature

RULE = 'the column "a" should be above 9'
STEPS = f'Given the data "d"\nThen {RULE}\n'
MARKERS = [
    *("\uf0b7\t", "• ", "· ", "◦ ", "▪\t", "– ", "— ", "-", "+ ", "→ ", "> ", "✓ ", "o\t", "- [ ] ", "- [x] "),
    *("1. ", "1) ", "(2) ", "10.2 ", "1\t", "a) ", "B. ", "iv. ", "Step 2: ", "AC1 ", "TC-12\t", "1.\u00a0"),
]


def problems(text):
    is_step = GuardedRegistry(the_step_registry, lambda: None).is_step
    return read_feature(Path("it.feature"), lambda: text, None, is_step)[1]


def under_a_title(line):
    return problems(f"Feature: F\nScenario: s\n{line}\n{STEPS}")


@pytest.mark.parametrize("marker", MARKERS)
def test_a_step_behind_a_marker(marker):
    (problem,) = under_a_title(line := f"{marker}Then {RULE}")
    assert (problem.line, [fix.applied_to(line) for fix in problem.fixes]) == (3, [f"Then {RULE}"])
    assert [each.line for each in problems(f"Feature: F\n{marker}Then {RULE}\nScenario: s\n{STEPS}")] == [2]


@pytest.mark.parametrize("marker", MARKERS)
def test_prose_behind_a_marker(marker):
    prose = ["When in doubt, we ask.", 'If "income" is missing, we use the median.', "Given time, we learn", "income"]
    lines = "".join(f"{marker}{line}\n" for line in prose)
    assert problems(f"Feature: F\n{lines}Scenario: s\n{lines}{STEPS}") == []


@pytest.mark.parametrize(
    "line",
    [
        '1\tGiven\tonly rows where "a" is 3',
        '| 1 | Given | only rows where "a" is 3 |',
        f"**Then** {RULE}",
        f"1. {RULE}",
        "3) Given a sample of 10 rows",
        'If "a" is above 2',
        'if "a" > 2',
        "If a is above 2",
        'If "a" exceeds 2 and "b" != "x"',
        'Where "a" is greater than 2,',
        '- Where "city" = "Oslo"',
        'Only for rows where "a" is 3',
        'Assuming that "a" is increased by 1',
        'Unless "a" is 3',
        'Whenever the prediction is "declined"',
        f'If "a" is above 2 then {RULE}',
        "Check that the accuracy should be at least 90%",
        '"Given only rows where ""a"" is 3"',
        "- Then the AUC must be better than 0.9",
        "2. Given only customers older than 30",
        f"Step one: Then {RULE}",
        f"Expected result: {RULE}",
        f"<li>Then {RULE}",
        f"① Then {RULE}",
        "Where age > 30",
        "Where 'region' is 'North'",
        'If "income" goes up by 10%',
        'If we increase "income" by 10%',
        'For customers where "age" is above 30',
        'Filter: "age" is above 30',
        'If "age" is above 30 (adults only)',
        'Except where "age" is above 30',
    ],
)
def test_other_ways_to_lose_a_step(line):
    assert [each.line for each in under_a_title(line)] == [3]


@pytest.mark.parametrize(
    "line",
    [
        "If this fails, call the data team.",
        'If "age" is above 60, the price is set by hand.',
        'Where "income" is missing we use the median.',
        "For 2024 only.",
        "After 3 complaints we added this rule.",
        "With thanks to the 2 reviewers",
        "1. Why: the regulator asked for it.",
        "2) The prediction should not change.",
        '- "income" is in thousands of euros',
        '- "region" is one of the protected columns',
        "A. Smith asked for this rule.",
        "90% of applicants have an income.",
        'Note that "income" is missing for students.',
        "-----",
        "- When we retrain in 2025, we look again",
        "- And 3 more teams asked for it.",
        "Why: When in doubt we ask",
        'For "students" see page 3',
        "Expected: 3 complaints a year",
        'If "a" is missing, use 0',
        'If "a" is above 2,\nwe ask a person.',
        'We ask a person\nif "a" is above 2.',
    ],
)
def test_prose_that_starts_like_a_step(line):
    assert under_a_title(line) == []


def test_a_list_of_what_a_feature_covers():
    covered = '- When "income" is missing\n- Scenario: high income\n- The accuracy should be at least 90%\n'
    assert problems(f"Feature: F\nCovers:\n{covered}Scenario: s\n{STEPS}") == []


def test_a_condition_is_offered_as_a_filter():
    (problem,) = under_a_title('If "a" is above 2')
    assert problem.message.endswith('write: Given only rows where "a" is above 2')
    assert under_a_title('Unless "a" is above 2')[0].fixes == ()


def test_a_heading_behind_a_marker():
    (problem,) = problems(f"Feature: F\n1. Scenario: lost\n{STEPS}Scenario: s\n{STEPS}")
    assert (problem.line, problem.message[-12:]) == (2, "`Scenario:`.")


@pytest.mark.parametrize(
    "line",
    [
        "Than the accuracy must exceed 80%",
        "Than the accuracy must exceed 80%.",
        "the accuracy must exceed 80%",
        '"income" must never be negative',
        'Wen "income" goes up by 10%',
        "at least 90% of applicants must be approved",
    ],
)
def test_a_lost_step_in_another_wording(line):
    assert [each.line for each in under_a_title(line)] == [3]


@pytest.mark.parametrize(
    "lines",
    [
        "The accuracy must exceed 80%.",
        "The model must be right at least 90% of the time",
        'At least 40% of applicants should be "approved".',
        '"income" must never be negative.',
        "- the accuracy must exceed 80%",
        "We agreed with the risk team that\nthe accuracy must exceed 80%",
        "The recall matters most\nthough the accuracy must exceed 80%.",
        "young customers",
    ],
)
def test_prose_that_would_be_understood_as_a_step(lines):
    assert problems(f"Feature: F\n{lines}\nScenario: s\n{lines}\n{STEPS}") == []
