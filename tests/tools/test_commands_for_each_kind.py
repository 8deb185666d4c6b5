"""`init`, `suggest` and `strength` on models with outputs, multi-label models, rankers and language models."""

import sys
import tomllib

import numpy as np
import pytest
from harness import scenario
from model_kinds import INPUTS, LABELS, ROWS, functions, install, install_language_model

import mlbehave
from mlbehave.tools.cli import main
from mlbehave.tools.mutation import MutatedModel, mutated_study, mutations_of
from mlbehave.tools.study import Study
from mlbehave.tools.suggest import all_drafts

HEAD = 'Feature: F\n  Background:\n    Given the model "m"\n    And the data "d"\n'
RANKED = 'Given rows are ranked within each "query"'
EACH_LABEL = [part for each in LABELS for part in ("--target", each)]


@pytest.fixture
def command(project, monkeypatch, capsys):
    """Run a command in this process, check its status, and return what it printed."""
    monkeypatch.chdir(project.root)

    def run(status, *arguments):
        ended, printed = main(arguments), "".join(capsys.readouterr())
        assert ended == status, printed
        return printed

    yield run
    sys.modules.pop("own", None)


def verdicts():
    return mlbehave.run().verdicts


def with_starters(project):
    text = project.read("features/m.feature")
    project.write("features/m.feature", text.replace("# Add", "#Add").replace("  # ", "  ").encode())
    return text


def source(kind):
    return f"own:{kind}" if kind in functions else "artifacts/m.cbm"


@pytest.mark.parametrize(
    ("kind", "options", "settings", "starter"),
    [
        ("quantiles", [], {"outputs": ["p10", "p50", "p90"], "prediction": "p50", "target": "sold"}, "the prediction"),
        ("quantiles", ["--outputs", "a,b,c"], {"outputs": ["a", "b", "c"], "target": "sold"}, 'the output "a" should'),
        ("tags", EACH_LABEL, {"multilabel": True, "target": LABELS}, 'should include "toxic"'),
        ("ranker", [], {"target": "grade"}, "the rank should not get worse"),
        ("both", [], {"outputs": ["sold", "returned"], "target": ["sold", "returned"]}, 'the output "sold" should'),
        ("chances", ["--multilabel", "--target", "tags"], {"multilabel": True, "target": "tags"}, "should include"),
        ("flags", ["--multilabel"], {"multilabel": True, "target": LABELS}, "the prediction includes"),
    ],
)
def test_init_writes_a_project_that_passes(project, command, kind, options, settings, starter):
    arguments = "init", source(kind), "data/d.parquet", "--name", "m", *options
    install(project, kind)
    command(0, *arguments)
    written = tomllib.loads(project.read("pyproject.toml"))["tool"]["mlbehave"]["models"]["m"]
    assert {key: value for key, value in written.items() if key not in ("path", "function")} == settings
    first = ["It answers for every row", *["It beats a guess"] * ("--outputs" not in options)]
    assert verdicts() == dict.fromkeys(first, "passed")
    assert "Nothing" in command(0, *arguments)
    assert starter in with_starters(project)
    command(0, "check")
    assert len(found := verdicts()) == len(first) + 3
    assert "error" not in found.values()


@pytest.mark.parametrize(
    ("kind", "options", "option"),
    [
        ("tags", [], "--target for each label"),
        ("chances", [], "--multilabel"),
        ("both", ["--prediction", "sould"], 'Did you mean "sold"'),
        ("ranker", [], "--query"),
        ("tags", ["--target", "toxic", "--target", "spam", "--target", "sael"], 'Did you mean "sale"'),
    ],
)
def test_init_names_the_option_for_what_it_cannot_know(project, command, kind, options, option):
    install(project, kind).data(ROWS.rename(columns={"query": "basket"}).drop(columns="returned"))
    assert option in command(1, "init", source(kind), "data/d.parquet", *options)
    assert not (project.root / "pyproject.toml").exists()


@pytest.mark.parametrize("answers", [["--labels", "spam", "ham"], ["--outputs", "amount", "quote"]])
def test_init_sends_nothing_to_a_language_model(project, command, server, answers):
    install_language_model(project, server, **({"outputs": answers[1:]} if "--outputs" in answers else {}))
    start = "init", server.address, "data/d.parquet", "--name", "m"
    assert "--language-model with --prompt" in command(1, *start, "--prompt", "{text}")
    start += "--prompt", "{text}", "--language-model", "small"
    assert "--outputs or --labels" in command(1, *start)
    assert "No request was sent" in command(0, *start, *answers)
    assert "Nothing" in command(0, *start, *answers)
    assert "thousands of requests" in command(1, "suggest")
    command(0, "check")
    assert server.requests == []
    assert verdicts() == {"Its replies are valid": "passed"}
    assert len(server.requests) == 20
    with_starters(project)
    command(0, "check")
    server.chats(lambda text: "spam" if "--labels" in answers else '{"amount": 1, "quote": "a"}')
    assert "error" not in verdicts().values()


def study_of(project, given="Given a sample of 400 rows"):
    return Study(project.judge(f"{given} / Then there should be at least 1 row").scenario.setup)


@pytest.mark.parametrize(
    ("kind", "drafted"),
    [
        ("quantiles", ['"p10" should be at most the output "p50"', "at least 70% of rows", '"p90" at 0.9 should be']),
        ("tags", ["the macro F1 should be at least", "a Hamming loss above", 'probability of "spam" should increase']),
        ("ranker", ["the NDCG at 10 should be better than a constant", "the MRR should be at least"]),
        ("both", ['the output "returned" should increase', 'MAE of the output "returned" should be at most']),
        ("flags", ["the macro F1 should be at least"]),
    ],
)
def test_suggest_and_strength(project, command, kind, drafted):
    install(project, kind).command()
    command(0, "suggest")
    text = project.read("features/m-suggested.feature")
    assert [each for each in drafted if each not in text] == []
    found = list(verdicts().values())
    assert found.count("failed") == text.count("  @surprise\n") == len(found) - found.count("passed")
    project.write("features/m-suggested.feature", text[: text.index("\n\n", text.index("Background"))] + "\n")
    weak = scenario("It answers", "Then there should be one prediction for each row")
    project.write("features/m-suggested.feature", (project.read("features/m-suggested.feature") + weak).encode())
    assert "noticed 0 of" in command(0, "strength", "--output", "features/more.feature")
    assert set(verdicts().values()) == {"passed"}
    command(0, "strength", "--at-least", "90%")


def test_crossing_quantiles_and_a_narrow_interval_are_surprises(project):
    def forecast(rows):
        middle = 74 - 5 * rows.price
        return middle.to_frame("q0.5").assign(**{"q0.05": middle - 4 + 5 * (rows.price > 8), "q0.95": middle + 4})

    install(project, "quantiles").model(forecast, inputs=INPUTS, prediction="q0.5", target="sold")
    failing = {each.title for each in all_drafts(study_of(project)) if not each.passes}
    assert {"Its quantiles do not cross", "Its interval holds about 90% of the true answers"} <= failing


def test_a_fault_in_one_output_leaves_the_others_alone(project):
    install(project, "both").model(functions["both"], prediction="sold")
    study = study_of(project)
    (mutation,) = (each for each in mutations_of(study) if "returned" in each.title and "high" in each.title)
    real, wrong = functions["both"](ROWS), MutatedModel(study, mutation).predict_batch(ROWS, "outputs")
    assert np.allclose(wrong - real, [0, real.returned.std(ddof=0) / 2], atol=1e-12)
    assert mutated_study(study, mutation)


def test_noise_is_not_taken_for_the_use_of_a_column(project):
    install(project, "both").model(functions["both"], prediction="sold")
    study = study_of(project)
    (noisy,) = (mutated_study(study, each) for each in mutations_of(study) if "noisy" in each.title)
    assert noisy.run_steps('Then the model should not use "shop"')[0].holds


def test_what_keeps_a_rankers_order_is_no_fault(project):
    project.data(ROWS.assign(country=np.where(ROWS["query"] % 2, "de", "fr")))
    project.model(lambda rows: rows["size"] + (rows.country == "de"), inputs=["size", "country"], target="grade")
    study = study_of(project, RANKED)
    counted = [each.title for each in mutations_of(study) if mutated_study(study, each)]
    assert {'"size" is reversed', "Its order is reversed", "Its answers are noisy"} <= set(counted)
    assert not [each for each in counted if "country" in each or "unit" in each or "too high" in each]


def test_strength_measures_the_models_that_it_can(project, command, server):
    install(project, "ranker", "search", "results")
    install(project, "described", "notes", "sales")
    install_language_model(install(project, "quantiles"), server, "filter", "mail")
    others = {"search": "results", "notes": "sales", "filter": "mail", "m": "d"}
    step = "Then there should be one prediction for each row"
    scenarios = (scenario(m, f'Given the model "{m}"', f'And the data "{d}"', step) for m, d in others.items())
    project.command("Feature: F\n" + "".join(scenarios))
    printed = command(0, "strength")
    assert '"m": The scenarios noticed 0 of' in printed
    assert printed.count("was not measured") == 3
    assert all(each in printed for each in ("is a language model", "which rows compete", 'gives texts as "note"'))
    assert "do not pass" not in printed
    assert "is a language model" in command(1, "strength", "--model", "filter")
    assert "was not measured" not in command(0, "strength", "--model", "m")
    project.edit("features/it.feature", step, "Then the RMSE should be below 12")
    assert "not measured" in command(1, "strength", "--at-least", "1%").splitlines()[-1]
    command(0, "strength", "--at-least", "1%", "--model", "m")
    assert server.requests == []
