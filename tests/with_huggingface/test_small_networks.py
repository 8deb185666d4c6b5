"""Tiny networks that are made here: their tokenizers, lengths and kinds of output."""

import pandas as pd
import pytest
import tokenizers
import torch
import transformers

WORDS = ["[UNK]", "[PAD]", "the", "film", "was", "good", "bad"]
SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
TEXTS = ["the film was good " * 9, "bad " * 10 + "good " * 40, "good"]
TAGS, MULTILABEL = ["toxic", "ad", "spam"], {"problem_type": "multi_label_classification"}
NAMED = {"id2label": dict(enumerate(TAGS))}
MATCHES = 'Then the probability of "LABEL_1" should match "own" within 0.0001'


def network(kind="bert", **more):
    torch.manual_seed(0)
    options = {"vocab_size": len(WORDS), "max_position_embeddings": 16, "initializer_range": 0.7, "pad_token_id": 1}
    config = transformers.AutoConfig.for_model(kind, **{**SIZES, **options, **more})
    return transformers.AutoModelForSequenceClassification.from_config(config).eval()


def tokenizer(**more):
    inner = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    options = {"unk_token": "[UNK]", "pad_token": "[PAD]", "model_input_names": ["input_ids", "attention_mask"]}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=inner, **{**options, **more})


def install(project, *parts, own=0, **settings):
    for part in parts:
        part.save_pretrained(project.root / "saved")
    project.model("saved", inputs=["text"], **settings)
    project.data(pd.DataFrame({"text": TEXTS, "own": own}))
    return project


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "distilbert", "gpt2", "deberta-v2", "albert"])
def test_a_folder_with_no_tokenizer_is_refused(project, kind):
    install(project, network(kind)).judge(MATCHES).is_("error", "tokenizer.save_pretrained")


@pytest.mark.parametrize(
    ("kind", "config", "options", "most_tokens"),
    [
        ("bert", {}, {}, 16),
        ("bert", {}, {"model_max_length": 512}, 16),
        ("bert", {}, {"model_max_length": 8}, 8),
        ("roberta", {}, {}, 14),
        ("deberta-v2", {"position_biased_input": False, "relative_attention": True}, {}, None),
        ("gpt2", {"pad_token_id": None}, {"pad_token": None}, 16),
        ("gpt2", {}, {"padding_side": "left"}, 16),
    ],
)
def test_each_text_gets_the_answer_that_it_gets_alone(project, kind, config, options, most_tokens):
    model = network(kind, **config)
    ids = [[WORDS.index(word) for word in text.split()][:most_tokens] for text in TEXTS]
    own = [model(torch.tensor([each])).logits.softmax(1)[0, 1].item() for each in ids]
    install(project, model, tokenizer(**options), own=own).judge(MATCHES).is_("passed")


def logits_of(model):
    ids = [[WORDS.index(word) for word in text.split()][:16] for text in TEXTS]
    return torch.cat([model(torch.tensor([each])).logits for each in ids]).detach()


@pytest.mark.parametrize(
    ("config", "settings"),
    [
        (MULTILABEL | NAMED, {}),
        (MULTILABEL | NAMED, {"labels": sorted(TAGS)}),
        (MULTILABEL | {"num_labels": 3}, {"labels": TAGS}),
        (NAMED, {"multilabel": True}),
    ],
)
def test_several_labels_a_row(project, config, settings):
    own = logits_of(model := network(**config)).sigmoid().numpy()
    install(project, model, tokenizer(), own=own[:, 0], **settings)
    project.judge('Then the probability of "toxic" should match "own" within 0.0001').is_("passed")
    for name, each in zip(TAGS, own.T, strict=True):
        assert project.judge(f'Then the prediction should include "{name}"').broken[0] == (each <= 0.5).sum()


@pytest.mark.parametrize(
    ("config", "settings"),
    [
        ({"problem_type": "regression", **NAMED}, {}),
        ({"problem_type": "regression", **NAMED}, {"outputs": sorted(TAGS)}),
        ({"num_labels": 3}, {"outputs": TAGS}),
    ],
)
def test_several_outputs_a_row(project, config, settings):
    install(project, model := network(**config), tokenizer(), own=logits_of(model).numpy()[:, 0], **settings)
    project.judge('Then the output "toxic" should match "own" within 0.0001').is_("passed")


def test_a_network_of_one_label_a_row_is_not_made_multilabel(project):
    install(project, network(problem_type="single_label_classification", **NAMED), tokenizer(), multilabel=True)
    project.judge('Then the prediction should include "ad"').is_("error", "single_label_classification")


def test_a_pipeline_that_scores_each_label_apart_is_refused(project):
    install(project).model(
        transformers.pipeline("text-classification", network(), tokenizer=tokenizer(), function_to_apply="sigmoid")
    )
    project.judge('Then the prediction should not be "LABEL_1"').is_("error", "multilabel = true")
