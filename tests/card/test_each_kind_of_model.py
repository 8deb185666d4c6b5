"""What the card says of models with outputs, multi-label models, rankers and language models, and what it withholds."""

import json

import pandas as pd
from harness import scenario
from model_kinds import install, install_language_model

CARDS = ["card.html", "card.md"]


def run(project, rules):
    project.configure(report=CARDS)
    scenarios = (
        scenario(n, f'Given the model "{name}"', f'And the data "{name}"', *steps.split(" / "))
        for n, (name, steps) in enumerate(rules)
    )
    return project.behave("Feature: F\n" + "".join(scenarios)), "\n".join(map(project.read, CARDS))


def test_the_facts_of_each_kind(project, server):
    for kind in "quantiles", "tags", "ranker", "both":
        install(project, kind, kind, kind)
    install_language_model(project, server, "reader", "reader", outputs=["amount", "quote"])
    ran, _ = run(
        project,
        [
            ("quantiles", 'When "price" is increased by 2 / Then the output "p90" should not increase'),
            ("tags", 'Then the macro F1 should be above 0.5 in every "shop"'),
            (
                "ranker",
                'Given rows are ranked within each "query" / When "size" is increased by 1 / Then the rank should not get worse',
            ),
            ("both", 'Then the MAE of the output "returned" should be below 1'),
            ("reader", 'When "text" has " 5" appended / Then the output "amount" should not change'),
        ],
    )
    facts, card = ran.results["models"], project.read("card.md").replace("\\", "")
    assert [each["task"] for each in facts.values()] == [
        "regression",
        "multi-label classification",
        "ranking",
        None,
        "extraction",
    ]
    assert (facts["both"]["target"], facts["both"]["targets"]) == (None, ["sold", "returned"])
    for said in (
        'Gives the outputs "p10", "p50" and "p90"',
        'The prediction is "p50"',
        'Gives each row any number of "toxic", "spam" and "sale"',
        'The true answer is in "toxic", "spam" and "sale"',
        "Ranks rows by a score",
        'Gives the outputs "amount" and "quote"',
    ):
        assert said in card
    assert "Predicts" not in card
    covers = [each["steps"][-1]["evidence"][0]["covers"] for each in ran.scenarios.values()]
    assert covers == [
        {"direction": ["price"]},
        {"groups": ["shop"]},
        {"direction": ["size"]},
        {},
        {"invariance": ["text"]},
    ]


def test_replies_and_text_outputs_are_withheld(project, server):
    rows = pd.DataFrame({"text": [f"SECRET{n % 3}" for n in range(30)], "x": range(30), "label": ["spam", "ham"] * 15})
    install_language_model(project, server, "filter", "filter", prompt="Label {text} {x}")
    install_language_model(project, server, "reader", "reader", outputs=["quote", "n"], prompt="Read {text} {x}")
    server.chats(
        lambda text: text if "Label" in text else json.dumps({"quote": text, "n": 1 if text[-1] != "7" else text})
    )
    project.write("own.py", "def notes(rows): return rows.assign(note=rows.text + rows.x.astype(str))[['x', 'note']]")
    project.settings["models"]["notes"] = {"function": "own:notes", "outputs": ["x", "note"], "target": "label"}
    for name in "filter", "reader", "notes":
        project.data(rows, name)
    rules = [
        ("filter", "Then the reply should be valid"),
        ("filter", 'Then the prediction should be "spam"'),
        ("filter", "Then the accuracy should be above 0.5"),
        ("filter", 'Then the reply should start with "a"'),
        ("filter", "Then the length of the reply in words should be below 2"),
        ("filter", 'When "x" is increased by 1 / Then the reply should not change'),
        ("filter", "When it is asked 2 times / Then the prediction should not change"),
        ("filter", "Then predicting 1 row should take less than 9 seconds"),
        ("reader", 'Then the output "n" should be below 0'),
    ]
    for name, output in ("reader", 'the output "quote"'), ("notes", 'the output "note"'):
        rules += [
            (name, f'Then {output} should contain "zebra"'),
            (name, f'Then {output} should not contain "zebra"'),
            (name, f'Then {output} should be "zebra"'),
            (name, f"Then {output} should be above 3"),
            (name, f'When "x" is increased by 1 / Then {output} should not change'),
            (name, f'Given the true answer is in "label" / Then the accuracy of {output} should be above 0.5'),
            (name, f'Given only rows where {output} is "zebra" / Then the column "x" should be above 0'),
            (
                name,
                f'When "x" is increased by 1 / Then the PSI of {output} against the data "filter" should be below 0.1',
            ),
        ]
    ran, cards = run(project, rules)
    assert "SECRET" in ran.output
    assert "stopped on" not in ran.output
    assert [line for line in cards.splitlines() if "SECRET" in line] == []


def test_a_column_named_reply_does_not_make_the_replies_public(project, server):
    install_language_model(project, server, target="reply")
    project.data(pd.DataFrame({"text": ["SECRET1", "SECRET2"], "reply": ["spam", "ham"]}), "m")
    server.chats(lambda text: text)
    ran, cards = run(project, [("m", 'Then the reply should be valid / And the reply should contain "spam"')])
    assert "SECRET" in ran.output
    assert "SECRET" not in cards
