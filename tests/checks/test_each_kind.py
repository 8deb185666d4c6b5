"""Golden sets, recorded values and the analyses, on models with several answers a row and on language models."""

import json

import numpy as np
import pandas as pd
import pytest
from harness import REPOSITORY, scenario
from model_kinds import INPUTS, KINDS, LABELS, ROWS, functions, install, install_language_model

from mlbehave.checks.golden import recorded
from mlbehave.errors import CannotJudge
from mlbehave.project import records
from mlbehave.project.project import Project
from mlbehave.settings import load_settings

MATCHES = 'Then the predictions should match the golden set "g"'
RANKED = 'Given rows are ranked within each "query"'


def with_function(project, kind, change=lambda table, rows: table, **settings):
    project.data(ROWS[INPUTS + KINDS[kind][0]])
    project.model(lambda rows: change(functions[kind](rows), rows), **KINDS[kind][1] | settings)
    return project


def record(project):
    project.configure(golden_sets={"g": {"model": "m", "data": "d", "rows": 40}})
    project.save_settings()
    settings = load_settings(project.root, {})
    golden = recorded(Project(settings), settings.golden_sets["g"])
    golden.write(records.path_of(settings.golden_sets["g"], settings))
    project.judge(MATCHES).is_("passed")
    project.configure()
    return golden


@pytest.mark.parametrize(("kind", "version"), [("quantiles", 2), ("tags", 2), ("ranker", 1)])
def test_a_model_matches_its_own_golden_set(project, kind, version):
    assert record(install(project, kind)).origin.version == version


@pytest.mark.parametrize(
    ("kind", "column", "change"),
    [
        ("both", "sold", lambda column: column + 0.001),
        ("both", "returned", lambda column: column * 1.001),
        ("described", "note", lambda column: column.str.upper()),
        ("chances", "sale", lambda column: column * 0.9999),
        ("flags", "spam", lambda column: ~column),
    ],
)
def test_a_change_in_any_output_or_label_fails(project, kind, column, change):
    record(with_function(project, kind))
    with_function(project, kind, lambda table, _: table[table.columns[::-1]]).judge(MATCHES).is_("passed")
    with_function(project, kind, lambda table, _: table.assign(**{column: change(table[column])}))
    assert project.judge(MATCHES).is_("failed", f'"{column}"').broken == (40, 40)


def test_version_2_still_opens(project):
    project.write("artifacts/recorded/golden/g.parquet", (REPOSITORY / "tests/stored/golden-2.parquet").read_bytes())
    project.configure(golden_sets={"g": {"model": "m", "data": "d"}})
    with_function(project, "described").judge(MATCHES).is_("passed", "40 rows")
    with_function(project, "described", lambda table, _: table.assign(note="other")).judge(MATCHES).is_("failed")


def test_a_threshold_changes_the_labels_of_a_golden_set(project):
    record(with_function(project, "chances"))
    project.judge(f"Given the decision threshold is 0.7 / {MATCHES}").is_("failed", 'the label "toxic"')


def test_a_golden_set_must_hold_the_same_outputs(project):
    record(with_function(project, "described"))
    with_function(project, "described", lambda table, _: table.assign(more=1))
    project.judge(MATCHES).is_("error", '"more", but the golden set holds')
    project.model(lambda rows: 70 - 5 * rows.price)
    project.judge(MATCHES).is_("error", "gives one prediction")
    record(project)
    with_function(project, "described").judge(MATCHES).is_("error", "holds one prediction")


@pytest.mark.parametrize("settings", [{}, {"outputs": ["amount", "quote"]}, {"outputs": ["quote"]}])
def test_an_invalid_reply_never_matches(project, server, settings):
    record(install_language_model(project, server, **settings))
    answer = server.answer
    server.answer = lambda request: (
        answer(request)
        if request.prompt != "See you at 2"
        else {"choices": [{"message": {"content": "sorry"}, "finish_reason": "stop"}]}
    )
    server.requests.clear()
    assert project.judge(MATCHES).is_("failed", "invalid in 1 row").broken == (1, 40)
    assert len(server.requests) == 40
    with pytest.raises(CannotJudge, match="invalid in 1 row"):
        record(project)


def test_the_new_metrics_are_recorded(project):
    metrics = {
        "quantiles": ['pinball loss at 0.9 of the output "p90"', 'MAE of the output "p10"', "MAE"],
        "tags": ["macro F1", "Hamming loss", 'recall of "spam"'],
        "ranker": ["NDCG at 3", "NDCG at 5", "MRR"],
    }
    scenarios = []
    for kind, own in metrics.items():
        install(project, kind, kind, kind)
        given = [f'Given the model "{kind}"', f'And the data "{kind}"', *[RANKED] * (kind == "ranker")]
        scenarios.append(scenario(kind, *given, *(f"Then the {each} should match its recorded value" for each in own)))
    project.command("Feature: F\n" + "".join(scenarios))
    project.mlbehave("record").is_(0)
    stored = json.loads(project.read("artifacts/recorded/features/it.json"))["scenarios"]
    metrics["quantiles"][-1] += ' of the output "p50"'  # So it is not taken for that of another `prediction`.
    assert {kind: list(own) for kind, own in stored.items()} == metrics
    project.behave().is_(0)
    for kind in metrics:
        rows = pd.read_parquet(project.root / f"data/{kind}.parquet")
        project.data(rows.assign(price=rows.price.to_numpy()[::-1]), kind)
    assert set(project.behave().verdicts.values()) == {"failed"}


def test_a_column_that_moves_any_output_is_used(project):
    with_function(project, "described").judge('Then the model should not use "shop"').is_("failed")
    project.judge('Then the model should not use "size"').is_("passed")
    with_function(project, "both").judge('Then the model should not use "size"').is_("failed")
    project.judge('Then "size" should be among the 1 most important columns').is_("error", "which is meant")
    project.judge('Then the model should not use "shop"').is_("passed")
    for kind in "chances", "flags":
        with_function(project, kind).judge('Then the model should not use "shop"').is_("failed")
    rule = 'Then "price" should be among the 1 most important columns'
    with_function(project, "described").judge(rule).is_("passed", 'the output "forecast"')


def test_a_column_that_only_empties_a_field_is_used(project, server):
    install_language_model(project, server, outputs=["amount"], prompt="{text} {label}")
    server.chats(lambda text: json.dumps({"amount": 1 if text.endswith("spam") else None}))
    project.judge('Given a sample of 6 rows / Then the model should not use "label"').is_("failed", "6 of 6 rows")


@pytest.mark.parametrize(
    ("kind", "leak", "metric"), [("both", "returned", "R2"), ("flags", "sale", "AUC"), ("chances", "sale", "AUC")]
)
def test_a_leak_of_any_true_answer_is_found(project, kind, leak, metric):
    rule = f"Then no single column should predict the true answer with an {metric} above 0.99"
    with_function(project, kind, **{"prediction": "sold"} if kind == "both" else {}).judge(rule).is_("passed")
    project.data(ROWS[INPUTS + KINDS[kind][0]].assign(later=ROWS[leak] * 2))
    project.judge(rule).is_("failed", '"later" alone predicts', f'"{leak}"')


@pytest.mark.parametrize(
    ("kind", "step", "says"),
    [
        ("tags", "the probabilities should sum to 1", "need not sum to 1"),
        ("quantiles", "the probabilities should sum to 1", "no probabilities"),
        ("ranker", "the probabilities should sum to 1", "no probabilities"),
        ("tags", 'the top reason should be "price"', "several labels"),
        ("quantiles", 'the top reason should be "price"', "several outputs"),
    ],
)
def test_what_has_no_meaning_is_an_error(project, kind, step, says):
    install(project, kind).judge(f"Then {step}").is_("error", says)


@pytest.mark.parametrize(
    ("kind", "value"),
    [("quantiles", 'the output "p90"'), ("tags", "the prediction"), ("tags", 'the probability of "toxic"')],
)
def test_drift_of_an_output_or_a_set_of_labels(project, kind, value):
    rows = ROWS[INPUTS + KINDS[kind][0]]
    install(project, kind).data(rows[::-1], "same")
    project.data(rows.assign(price=rows.price / 3), "cheap")
    project.judge(f'Then the PSI of {value} against the data "cheap" should be below 0.1').is_("failed")
    project.judge(f'Then the PSI of {value} against the data "same" should be below 0.1').is_("passed")


def test_invalid_replies_do_not_pass_for_stable_answers(project, server):
    install_language_model(project, server).data(pd.DataFrame({"text": ["a", "b"] * 20}), "then")
    server.chats(lambda text: "sorry")
    project.judge('Then the PSI of the prediction against the data "then" should be below 0.1').is_("error", "invalid")
    project.judge("Then there should be one prediction for each row").is_("failed", "invalid")
    project.judge('Then the model should not use "text"').is_("error", "invalid")


def test_a_steps_own_code_gets_the_sets_of_labels(project):
    got = with_function(project, "flags").judge("Then there should be at least 1 row").scenario.predictions()
    expected = [", ".join(sorted(np.compress(row, LABELS))) or "no label" for row in functions["flags"](ROWS).values]
    assert got.tolist() == expected


def test_a_steps_own_code_gets_no_invalid_reply(project, server):
    install_language_model(project, server)
    server.chats(lambda text: "sorry")
    with pytest.raises(CannotJudge, match="invalid in 40 rows"):
        project.judge("Then there should be at least 1 row").scenario.predictions()
