"""What an invalid reply of a language model does to each kind of rule, and asking several times."""

import json
from collections import Counter

import pandas as pd
import pytest
from local_server import completion

# The server answers with what the text says, so each row holds its own reply.
ROWS = pd.DataFrame(
    {
        "text": ["spam", "spam.", "ham", "Ham", "no idea", "perhaps spam", "Spam", "HAM"],
        "kind": ["spam", "spam", "ham", "ham", "spam", "ham", "ham", "ham"],
    }
)


def ask(project, server, **settings):
    project.model(server.address, protocol="openai", **{"prompt": "{text}", **settings})
    project.settings["models"]["m"]["model"] = "echo"
    server.answer = lambda request: completion(request.prompt)
    return project


@pytest.fixture
def classifier(project, server):
    project.data(ROWS)
    return ask(project, server, labels=["spam", "ham"], target="kind")


@pytest.fixture
def extractor(project, server):
    replies = [
        {"amount": a, "vendor": v} for a, v in [(5, "Acme"), ("7", "acme"), ("a lot", "Bolt"), (None, None), (9, "Cog")]
    ]
    texts = [*map(json.dumps, replies), "sorry"]
    project.data(pd.DataFrame({"text": texts, "sum": [5, 7, 1, 1, 8, 1], "from": ["Acme"] * 2 + ["Bolt"] * 4}))
    return ask(project, server, outputs=["amount", "vendor"])


@pytest.mark.parametrize(
    ("rule", "broken"),
    [
        ("the reply should be valid", 2),
        ("the reply should be invalid for at most 10% of rows", 2),
        ('the prediction should be "spam" or "ham"', 2),
        ('the prediction should not be "spam"', 5),
        ('the prediction should be "spam" for at most 50% of rows', 5),
        ("the prediction should be right", 3),
        ("the prediction should be wrong", 7),
        ('the reply should not contain "secret"', 2),
        ("the length of the reply in words should be below 5", 2),
    ],
)
def test_an_invalid_reply_breaks_every_rule(classifier, rule, broken):
    assert classifier.judge(f"Then {rule}").is_("failed").broken == (broken, 8)


def test_two_invalid_replies_are_not_the_same_answer(classifier):
    judged = classifier.judge('When "text" has " " appended / Then the prediction should not change')
    assert judged.is_("failed", "The reply is invalid in 2 rows", "no idea").broken == (2, 8)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("accuracy", 5 / 8),
        ('recall of "spam"', 2 / 3),
        ('precision of "spam"', 2 / 4),
        ('false positive rate of "spam"', 2 / 5),
        ("share of rows where the model is wrong", 3 / 8),
        ("share of rows where the reply is valid", 6 / 8),
    ],
)
def test_an_invalid_reply_is_wrong_in_a_metric(classifier, metric, expected):
    judged = classifier.judge(f"Then the {metric} should be above 99%").is_("failed")
    assert judged.evidence.measured["value"] == pytest.approx(expected)


def test_an_invalid_reply_harms_an_average_over_three_labels(classifier, server):
    classifier.data(pd.DataFrame({"text": ["a", "b", "c", "?"], "kind": list("abcc")}))
    ask(classifier, server, labels=list("abc"), target="kind")
    for metric, expected in {"macro precision": 2.5 / 3, "macro recall": 2.5 / 3, "micro F1": 0.75}.items():
        assert classifier.judge(f"Then the {metric} should be above 0").evidence.measured["value"] == pytest.approx(
            expected
        )
    classifier.judge("Then the Matthews correlation should be above 0.9").is_("failed", "counts as wrong")


@pytest.mark.parametrize(
    "steps",
    [
        'Then the selection rate of "spam" should be below 90%',
        'Then the share of rows where the prediction is "spam" should be below 90%',
        'Given only rows where the prediction is "spam" / Then the prediction should be "spam"',
        "Then the accuracy should be above 0 in every predicted label",
        "Then the average length of the reply in words should be below 9",
    ],
)
def test_what_cannot_count_an_invalid_reply_is_an_error(classifier, steps):
    classifier.judge(steps).is_("error", "The reply is invalid in 2 rows")
    classifier.judge(f"Given only rows where the reply is valid / {steps}").is_("passed")


def test_a_confidence_counts_invalid_replies_against_the_model(classifier):
    rule = 'Then the prediction should be "spam" or "ham" for at least 10% of rows with 90% confidence'
    assert classifier.judge(rule).is_("passed").evidence.measured["value"] == 6 / 8


@pytest.mark.parametrize(
    ("rule", "broken"),
    [
        ('the output "amount" should match "sum"', 4),
        ('the output "amount" should be within 1 of "sum"', 3),
        ('the output "amount" should not be above 100', 3),
        ('the output "amount" should be above 100 for at most 1% of rows', 3),
        ('the output "vendor" should not be "ACME"', 4),
        ('the output "amount" should not be missing', 3),
        ('the output "vendor" should match "from"', 5),
        ('the output "vendor" should not be "Evil"', 2),
        ('the output "vendor" should contain "acme"', 4),
        ("the reply should be valid", 2),
    ],
)
def test_the_fields_of_a_reply(extractor, rule, broken):
    assert extractor.judge(f"Then {rule}").is_("failed").broken == (broken, 6)


def test_a_change_that_spoils_every_reply(extractor):
    judged = extractor.judge('When "text" has " oops" appended / Then the output "amount" should not change')
    assert judged.is_("failed").broken == (6, 6)


def test_no_error_is_measured_without_every_number(extractor):
    rule = 'Given the true answer is in "sum" / Then the MAE of the output "amount" should be below 9'
    extractor.judge(rule).is_("error", "invalid in 2 rows")
    extractor.judge(f'Given only rows where "sum" is above 1 / {rule}').is_("passed")


def test_asking_several_times(classifier, server):
    times = Counter()

    def answer(request):
        times[request.prompt] += 1
        return completion("ham" if (request.prompt, times[request.prompt]) == ("Spam", 4) else "spam")

    server.answer = answer
    classifier.judge("When it is asked 3 times / Then the prediction should not change").is_("passed")
    judged = classifier.judge("When it is asked 5 times / Then the prediction should not change")
    assert judged.is_("failed", "time asked").broken == (1, 8)
    assert classifier.judge('When it is asked 5 times / Then the prediction should be "spam"').broken == (1, 8)
    assert set(times.values()) == {5}


@pytest.mark.parametrize(
    ("steps", "says"),
    [
        ("When it is asked 1 time / Then the prediction should not change", "2 times or more"),
        ("When it is asked 2 times / Then the MAE should be below 9", "several variants"),
        (
            'When it is asked 2 times / And "x" rises through its whole range / Then the prediction should not decrease',
            "cannot rise",
        ),
        ("Then the reply should be valid", "no language model"),
        (
            'Given the model\'s predictions are in "x" / When it is asked 2 times / Then the prediction should not change',
            "Logged",
        ),
    ],
)
def test_what_cannot_be_asked(line, steps, says):
    line.judge(f'Given the true answer is in "y" / {steps}').is_("error", says)


def test_a_flag_may_be_spelled_in_other_ways(extractor):
    extractor.data(
        pd.DataFrame({"text": [json.dumps({"amount": "$9", "vendor": each}) for each in (False, "yes", "No")]})
    )
    assert extractor.judge('Then the output "vendor" should not be true').is_("failed").broken == (1, 3)
    extractor.judge('Then the output "amount" should not be 9').is_("error", "should be a number")


def test_a_baseline_of_invalid_replies(classifier, server):
    rule = 'When "text" has " " appended / Then the accuracy should not get worse'
    server.answer = lambda request: completion("spam" if request.prompt.endswith(" ") else request.prompt)
    classifier.judge(rule).is_("failed", "Before the change: in 2 rows the reply gives no answer")
    classifier.judge(f'Given only rows where "text" is "no idea" / {rule}').is_("error", "every reply is invalid")
