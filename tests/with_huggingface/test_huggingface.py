"""A real model from the hub."""

from pathlib import Path

import pandas as pd
import pytest
import transformers

import mlbehave

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def test_it_fails_negation_as_checklist_found(project):
    project.configure(models={"distilbert": {"huggingface": NAME}}, report="card.html")
    ran = project.behave(Path(__file__).with_name("negation.feature").read_text("utf-8")).is_(1)
    plain, late = (1 - each["steps"][-1]["evidence"][0]["measured"]["share_met"] for each in ran.scenarios.values())
    assert 0.03 < plain < 0.2
    assert late == 1
    assert str(Path.home()) not in project.read("card.html")


def test_the_pipelines_own_answers_in_any_batch_from_a_folder_and_in_memory(project):
    pipeline = transformers.pipeline("text-classification", NAME)
    texts = ["Fine.", "It was long, and I did not like it. " * 100, "Fine.", "Très bon", "42"]
    own = [{each["label"]: each["score"] for each in pipeline(text, top_k=None, truncation=True)} for text in texts]
    rows = pd.DataFrame({"review": texts, "own": [each["POSITIVE"] for each in own]})
    pipeline.save_pretrained(project.root / "saved")
    project.model("saved")
    project.data(rows, ending="csv")
    rule = 'Then the probability of "positive" should match "own" within 0.0001'
    project.judge(rule).is_("passed")
    project.judge('When "review" is missing / Then the prediction should not change').is_("error", "missing value")
    feature = project.write(
        "features/it.feature", f'Feature: F\nScenario: s\nGiven the model "m"\nAnd the data "d"\n{rule}'
    )
    mlbehave.run(feature, models={"m": pipeline}).check()


@pytest.mark.filterwarnings("ignore")
def test_a_model_that_was_never_taught_to_classify(project):
    config = transformers.DistilBertConfig(vocab_size=9, dim=4, n_layers=1, n_heads=1, hidden_dim=4)
    transformers.DistilBertModel(config).save_pretrained(project.root / "plain")
    project.model("plain")
    project.judge('Given the model "m"').is_("error", "not trained to classify")
