"""What a language model is sent, how its replies are read, and how many requests it gets."""

import time

import numpy as np
import pandas as pd
import pytest
from local_server import Raw, completion

from mlbehave.errors import CannotJudge
from mlbehave.models.base import TURN
from mlbehave.models.prompts import Prompt
from mlbehave.models.service import open_service
from mlbehave.models.watchers import Watcher, watched_by
from mlbehave.settings import load_settings

LABELS = ["positive", "negative"]
TOKEN = "s3cret/token+123"


@pytest.fixture
def opened(project, server):
    """Open a language model whose server repeats the prompt, so that a cell is its own reply."""
    server.chats(lambda prompt: prompt)

    def open_model(path="/v1", **settings):
        settings = {"protocol": "openai", "model": "small", "prompt": "{text}", "labels": LABELS, **settings}
        project.model(server.address + path, **{key: value for key, value in settings.items() if value is not None})
        project.save_settings()
        return open_service(load_settings(project.root, {}).models["m"])

    return open_model


def texts(*cells):
    return pd.DataFrame({"text": list(cells)})


@pytest.mark.parametrize("path", ["/v1", "/v1/", "/v1/chat/completions"])
def test_a_request_holds_only_what_the_settings_say(opened, server, path):
    model = opened(path, system="You judge {kind}s.", prompt="Judge: {text}", parameters={"max_tokens": 5})
    assert (model.inputs, server.requests) == (["kind", "text"], [])
    model.predict(pd.DataFrame({"kind": ["film"], "text": ["Fine"]}))
    (request,) = server.requests
    messages = [{"role": "system", "content": "You judge films."}, {"role": "user", "content": "Judge: Fine"}]
    assert request.path == "/v1/chat/completions"
    assert request.body == {"model": "small", "messages": messages, "max_tokens": 5}


@pytest.mark.parametrize(
    "cell", ["{other}", "{{text}}", "{0.__class__}", '"}], "n": 9', "%s \\1 $row", "a\n\n漢😀\x00"]
)
def test_a_cell_stays_text(opened, server, cell):
    opened(prompt="<{text}> {other}").predict(pd.DataFrame({"text": [cell], "other": ["{text}"]}))
    assert server.requests[0].body["messages"] == [{"role": "user", "content": f"<{cell}> {{text}}"}]


@pytest.mark.parametrize(
    ("prompt", "filled"),
    [
        ("{x} and { x }", "7 and 7"),
        ('Give {"a": {"b": 1}} for {x}', 'Give {"a": {"b": 1}} for 7'),
        ('Give {{"a": {{"b": 1}}}} for {x}', 'Give {"a": {"b": 1}} for 7'),
        ('{"a": {x}}', '{"a": 7}'),
        ("{{x}} {{{x}}}", "{x} {7}"),
        ("{yes|no} {a, b} {} {...} { {x}", "{yes|no} {a, b} {} {...} { 7"),
    ],
)
def test_braces_that_are_no_slot(prompt, filled):
    assert Prompt(prompt).filled(pd.DataFrame({"x": [7]})) == [filled]


@pytest.mark.parametrize(
    ("column", "written"),
    [
        (pd.Series([3.0, 100 * 1.1, 1e-7, np.nan]), ["3", "110", "0.0000001", ""]),
        (pd.Series([0.1, 16.0], dtype="float32"), ["0.1", "16"]),
        (pd.Series([2**62 + 1, None], dtype="Int64"), [str(2**62 + 1), ""]),
        (pd.Series([True, False]), ["true", "false"]),
        (pd.Series(["007", None], dtype="category"), ["007", ""]),
        (pd.Series(pd.to_datetime(["2024-03-01", None])), ["2024-03-01", ""]),
    ],
)
def test_cells_are_written_as_a_person_would(column, written):
    assert Prompt("{x}").filled(pd.DataFrame({"x": column})) == written


def test_an_image_is_not_written_into_a_prompt():
    with pytest.raises(CannotJudge, match="holds images"):
        Prompt("{x}").filled(pd.DataFrame({"x": [np.zeros((2, 2, 3))]}))


def test_only_a_whole_label_is_a_label(opened):
    valid = ["positive", " Positive.\n", '"POSITIVE"', "'positive'.", '"positive."']
    invalid = ["", "pos", "not positive", "positive or negative", "It is positive.", "positive?", "positive..."]
    model, rows = opened(), texts(*valid, *invalid)
    assert model.predict(rows).tolist() == ["positive"] * len(valid) + [None] * len(invalid)
    assert model.replies(rows).to_dict("list") == {
        "reply": [*valid, *invalid],
        "is_valid": [True] * len(valid) + [False] * len(invalid),
    }


def test_a_label_is_given_by_its_name_or_its_value(opened):
    assert opened(labels={"spam": 1, "ham": 0}).predict(texts("ham", "1", "2")).tolist() == [0, 1, None]


def test_a_reply_that_fits_two_labels_is_invalid(opened):
    assert opened(labels={"spam": "ham", "ham": "egg"}).predict(texts("egg", "ham")).tolist() == ["egg", None]


def test_a_label_may_be_a_field(opened):
    rows = texts('{"why": "fun", "mood": "positive"}', '{"mood": "so-so"}', '{"mood": null}', "positive")
    assert opened(prediction="mood").predict(rows).tolist() == ["positive", None, None, None]


def test_outputs_are_the_fields_of_a_json_object(opened):
    valid = {
        '{"amount": 9007199254740993, "to": {"name": "Ann"}, "more": []}': [9007199254740993, "Ann"],
        '```json\n{"amount": 1.5, "to": {"name": null}}\n```': [1.5, None],
    }
    invalid = [
        *(f'{{"amount": {each}, "to": {{"name": "Ann"}}}}' for each in ("NaN", "1e999", "[1]", '1, "amount": 2')),
        '{"amount": 1}',
        '{"amount": 1, "to": {"name": "\\ud800"}}',
        'Here it is: {"amount": 1, "to": {"name": "Ann"}}',
        '[{"amount": 1, "to": {"name": "Ann"}}]',
        "[" * 100_000,
    ]
    model, rows = opened(labels=None, outputs=["amount", "to.name"]), texts(*valid, *invalid)
    assert model.predict(rows).to_numpy().tolist() == [*valid.values(), *[[None, None]] * len(invalid)]
    assert model.replies(rows).is_valid.tolist() == [True] * len(valid) + [False] * len(invalid)


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        (completion("positive", "length"), "(cut off: length) positive"),
        (completion("positive", "content_filter"), "(cut off: content_filter) positive"),
        (completion(None, refusal="I cannot help."), "(refused) I cannot help."),
        (completion(None), ""),
    ],
)
def test_an_unfinished_reply_is_invalid(opened, server, reply, shown):
    server.chats(lambda prompt: reply)
    model = opened()
    assert model.predict(texts("a")).tolist() == [None]
    assert model.replies(texts("a")).to_numpy().tolist() == [[shown, False]]


@pytest.mark.parametrize("reply", [{"choices": []}, {"error": "busy"}, {"choices": [{"text": "positive"}]}, [1]])
def test_a_server_of_another_protocol_is_an_error(opened, server, reply):
    server.chats(lambda prompt: reply)
    with pytest.raises(CannotJudge, match="does not follow the OpenAI chat protocol"):
        opened().predict(texts("a"))


def test_identical_requests_are_sent_once_for_each_turn(opened, server):
    model, rows = opened(), texts("positive", "negative", "positive")
    assert model.predict(rows).tolist() == rows.text.tolist()
    model.replies(rows)
    model.predict(rows.assign(**{TURN: 1}))
    assert sorted(each.prompt for each in server.requests) == ["negative", "positive"]
    model.predict(rows.assign(**{TURN: [2, 2, 3]}))
    assert len(server.requests) == 5
    assert len({str(each.body) for each in server.requests}) == 2


def test_the_count_is_announced_first_and_the_cap_is_never_passed(opened, server):
    said, model = [], opened(max_requests=5)
    with watched_by(Watcher(lambda sentence: said.append((sentence, len(server.requests))))):
        model.predict(texts(*"abca"))
        with pytest.raises(
            CannotJudge, match=r"needs 3 requests after the 3 so far, and a run may make 5.*max_requests"
        ):
            model.predict(texts(*"adef"))
        model.predict(texts(*"ade"))
        model.predict(texts(*"edcba"))
    assert said == [
        ('Sending 3 requests to "m". That makes 3 of at most 5 in this run.', 0),
        ('Sending 2 requests to "m". That makes 5 of at most 5 in this run.', 3),
    ]
    assert len(server.requests) == 5


@pytest.mark.parametrize("status", [429, 503, 529])
def test_retry_after_is_waited_for(opened, server, status):
    times = []

    def busy_at_first(prompt):
        times.append(time.monotonic())
        return prompt if len(times) > 1 else Raw(status, {}, {"Retry-After": "0.3"})

    server.chats(busy_at_first)
    assert opened().predict(texts("positive")).tolist() == ["positive"]
    assert times[1] - times[0] >= 0.3


def test_a_failure_stops_the_requests_and_loses_no_answer(opened, server):
    server.chats(lambda prompt: Raw(401) if prompt == "c" else prompt)
    model = opened(concurrency=1)
    with pytest.raises(CannotJudge, match="status 401"):
        model.predict(texts(*"abcde"))
    server.chats(lambda prompt: prompt)
    model.predict(texts(*"abcde"))
    assert "".join(each.prompt for each in server.requests) == "abccde"


def test_a_token_in_a_reply_is_taken_out(opened, server, monkeypatch):
    monkeypatch.setenv("KEY", TOKEN)
    server.answer = lambda request: completion(request.headers["Authorization"])
    assert opened(token_variable="KEY").replies(texts("a")).reply.tolist() == ["Bearer [token]"]
    assert server.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"model": None}, "needs a `model` and a `prompt`"),
        ({"prompt": "Judge {{text}}"}, "would hold no row"),
        ({"labels": None}, "either `labels` or `outputs`"),
        ({"outputs": ["a"]}, "either `labels` or `outputs`"),
        ({"labels": None, "outputs": ["a"], "prediction": "b"}, "must be one of its `outputs`"),
        ({"threshold": 0.5}, "gives no probabilities"),
        ({"inputs": ["text"]}, "no `inputs`"),
        ({"multilabel": True}, "no `multilabel`"),
        ({"parameters": {"stream": True}}, "no `stream`"),
        ({"protocol": "json"}, "Only a language model has `prompt`"),
    ],
)
def test_settings_that_cannot_work(opened, settings, says):
    with pytest.raises(CannotJudge, match=says):
        opened(**settings)
