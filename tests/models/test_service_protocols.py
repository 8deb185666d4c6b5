"""What real servers do: ranked scores, redirects, their own forms of request, and new deployments."""

import gzip
import logging
import socket
import threading
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from local_server import LocalServer, Raw

from mlbehave.models.service import Service
from mlbehave.settings import ModelSettings

ROWS = pd.DataFrame({"x": np.arange(1, 100, 2) / 100, "z": np.arange(50)})
MATCHES = 'Then the prediction should match "x"'
SPAM = 'Then the probability of "spam" should match "x" within 0.000001'
LABELS = ["ham", "spam"]


@pytest.fixture
def served(project, server):
    project.data(ROWS)

    def serve(path="/predict", **settings):
        project.model(server.address + path, **{"inputs": ["x"], **settings})
        return project

    return serve


def ranked(request, names=LABELS):
    pairs = (sorted(zip([1 - x, x], names, strict=True), reverse=True) for x in request.rows.x)
    return [{"labels": [name for _, name in each], "scores": [score for score, _ in each]} for each in pairs]


RANKED = {
    "by row": (lambda r: {"predictions": ranked(r)}, "predictions.scores", "predictions.labels"),
    "by number": (lambda r: {"predictions": ranked(r, [0, 1])}, "predictions.scores", "predictions.labels"),
    "by column": (lambda r: pd.DataFrame(ranked(r)).to_dict("list"), "scores", "labels"),
    "in pairs": (
        lambda r: [[{"label": a, "score": b} for a, b in zip(*each.values(), strict=True)] for each in ranked(r)],
        "score",
        "label",
    ),
    "one heading": (
        lambda r: {"data": {"names": LABELS[::-1], "ndarray": [[x, 1 - x] for x in r.rows.x]}},
        "data.ndarray",
        "data.names",
    ),
}


@pytest.mark.parametrize("batch_size", [1, 2, 1000])
@pytest.mark.parametrize("form", RANKED)
def test_scores_in_another_order_are_refused_and_the_advice_works(served, server, form, batch_size):
    server.answer, scores, labels = RANKED[form]
    settings = {"probabilities": scores, "labels": LABELS, "batch_size": batch_size}
    served(**settings).judge(SPAM).is_("error", f'"{labels}"', "`order_field`")
    served(**settings, order_field=labels).judge(SPAM).is_("passed")


def test_ranked_scores_under_names_that_the_settings_lack(served, server):
    server.answer = lambda r: {"predictions": ranked(r, ["LABEL_0", "LABEL_1"])}
    served(probabilities="predictions.scores", order=LABELS).judge(SPAM).is_("error", "`order_field`")


@pytest.mark.parametrize(
    "beside",
    [
        lambda x: LABELS,
        lambda x: LABELS[:: -1 if x > 0.5 else 1],
        lambda x: ["age", "income"][:: -1 if x > 0.3 else 1],
        lambda x: [int(x > 0.2), int(x > 0.7)],
        lambda x: "spam" if x > 0.5 else "ham",
    ],
)
def test_other_fields_beside_scores_in_their_places_raise_no_alarm(served, server, beside):
    server.answer = lambda r: [{"scores": [1 - x, x], "more": beside(x)} for x in r.rows.x]
    served(probabilities="scores", labels=LABELS).judge(SPAM).is_("passed")


def test_only_the_likeliest_labels_are_not_enough(served, server):
    server.answer = lambda r: [{"p": [0.6, 0.4], "top": ["a", "b" if x > 0.5 else "c"]} for x in r.rows.x]
    served(probabilities="p", order_field="top").judge('Then the prediction should be "a"').is_("error", "them all")


def test_open_inference_is_asked_for_the_labels_beside_its_scores(served, server):
    outputs = {"scores": "FP32", "labels": "BYTES"}

    def answer(request):
        if request.method == "GET":
            return {"outputs": [{"name": name, "datatype": kind, "shape": [-1, 2]} for name, kind in outputs.items()]}
        request.body["instances"] = {"x": request.body["inputs"][0]["data"]}
        rows, names = pd.DataFrame(ranked(request)), [each["name"] for each in request.body["outputs"]]
        shape = [len(rows), 2]
        return {"outputs": [{"name": n, "datatype": outputs[n], "shape": shape, "data": list(rows[n])} for n in names]}

    server.answer = answer
    served("/v2/models/m", probabilities="scores", labels=LABELS).judge(SPAM).is_("error", "`order_field`")
    served("/v2/models/m", probabilities="scores", order_field="labels").judge(SPAM).is_("passed")


def test_several_labels_a_row_give_no_one_prediction(served, server):
    server.answer = lambda r: {"scores": [[0.9, 0.8]] * len(r.rows)}
    project = served(probabilities="scores", labels=LABELS)
    project.judge('Then the prediction should not be "spam"').is_("error", "several labels")


@pytest.mark.parametrize("ask_twice", [True, False])
def test_one_swap_among_thousands_of_rows_is_found(project, server, ask_twice):
    project.data(pd.DataFrame({"x": np.arange(3000) % 7}))
    project.model(server.url, ask_twice=ask_twice)

    def answer(request):
        x = request.rows.x.tolist()
        if any(request is each for each in server.requests[1:2]):
            x[500], x[501] = x[501], x[500]
        return x

    server.answer = answer
    project.judge("Then the prediction should be below 7").is_(*["error", "mix up"] if ask_twice else ["passed"])
    assert sum(len(each.rows) for each in server.requests) == 3000 * (1 + ask_twice)


@pytest.mark.parametrize("location", ["/results/{}", "results/{}", "{address}/results/{}"])
def test_see_other_is_fetched_with_get(served, server, location):
    results = []

    def answer(request):
        if request.method == "GET":
            return results[int(request.path.removeprefix("/results/"))] if request.body is None else Raw(400)
        results.append(request.rows.x.tolist())
        return Raw(303, headers={"Location": location.format(len(results) - 1, address=server.address)})

    server.answer = answer
    served(concurrency=1).judge(MATCHES).is_("passed")


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
@pytest.mark.parametrize("scheme", ["http:", ""])
def test_no_redirect_takes_a_token_to_another_origin(served, server, monkeypatch, status, scheme):
    monkeypatch.setenv("API_TOKEN", "s3cret-token")
    with LocalServer() as other:
        server.answer = lambda r: Raw(status, headers={"Location": other.url.replace("http:", scheme)})
        served(token_variable="API_TOKEN").judge(MATCHES).is_("error", "another host")
        assert not other.requests


def test_a_query_stays_out_of_the_most_detailed_log(served, server, caplog):
    caplog.set_level(logging.DEBUG, "urllib3")
    server.answer = lambda r: r.rows.x.tolist() if server.requests[2:] else Raw(503) if server.requests[1:] else None
    served("/predict?key=s3cret").judge(MATCHES).is_("passed")
    assert "/predict" in caplog.text
    assert "s3cret" not in caplog.text


def test_headers_that_trickle_run_out_of_time(project):
    def trickle(listener, done):
        with suppress(OSError), listener.accept()[0] as client:
            client.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not done.wait(0.02):
                client.sendall(b"a")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, args=(listener, done := threading.Event()), daemon=True).start()
        project.data(ROWS)
        project.model(f"http://127.0.0.1:{listener.getsockname()[1]}/predict", timeout=0.3)
        judged = project.judge(MATCHES)
        done.set()
    judged.is_("error", "did not answer within 0.3 s")


@pytest.mark.parametrize(
    "reply", [Raw(body=b" " * 99_999), Raw(body=gzip.compress(b" " * 99_999), headers={"Content-Encoding": "gzip"})]
)
def test_a_reply_has_a_greatest_size(served, server, monkeypatch, reply):
    monkeypatch.setattr("mlbehave.models.service_connection.MOST_BYTES", 50_000)
    server.answer = lambda request: reply
    served().judge(MATCHES).is_("error", "Lower `batch_size`")


def first_protocol(status, predict):
    return lambda r: status if r.method == "GET" else {"predictions": list(predict(r.body["instances"]))}


def test_kserve_gets_what_its_runtimes_make_a_table_of(served, server, project):
    def predict(instances):
        return pd.concat(map(pd.DataFrame, instances)).astype(float).x.fillna(-1)

    server.answer = first_protocol({"name": "m", "ready": True}, predict)
    served("/v1/models/m:predict", inputs=["z", "x"]).judge(MATCHES).is_("passed")
    project.judge('When "x" is missing / Then the prediction should be -1').is_("passed")
    server.answer = first_protocol(Raw(403), lambda texts: [len(each + "") for each in texts])
    project.data(pd.DataFrame({"text": ["a", "bcd"], "x": [1, 3]}))
    served("/v1/models/m:predict", inputs=["text"], protocol="kserve").judge(MATCHES).is_("passed")


@pytest.mark.parametrize("status", [Raw(404), Raw(body=b"<html>"), ["ready"]])
def test_another_server_at_such_an_address_gets_rows(served, server, status):
    server.answer = first_protocol(status, lambda rows: [each["x"] for each in rows])
    served("/v1/models/m:predict").judge(MATCHES).is_("passed")


def versions(**states):
    return {"model_version_status": [{"version": name[1:], "state": state} for name, state in states.items()]}


@pytest.mark.parametrize("kind", ["float", "Int64"])
def test_tensorflow_serving_gets_nan_for_a_missing_number(served, server, project, kind):
    server.answer = first_protocol(versions(v1="AVAILABLE"), lambda rows: [int(np.isnan(row[0])) for row in rows])
    project.data(pd.DataFrame({"z": pd.array([1, None, 3], kind), "x": [0, 1, 0]}))
    served("/v1/models/m:predict", inputs=["z"], request={"instances": "$matrix"}).judge(MATCHES).is_("passed")


def test_the_deployment_follows_the_metadata(server):
    def deployment(path, metadata):
        server.answer = lambda request: metadata
        return Service(ModelSettings("m", url=server.address + path)).deployment

    first = deployment("/v1/models/m:predict", versions(v1="AVAILABLE"))
    assert first == deployment("/v1/models/m:predict", versions(v2="LOADING", v1="AVAILABLE"))
    assert first != deployment("/v1/models/m:predict", versions(v2="AVAILABLE", v1="END"))
    assert deployment("/v2/models/m", {"versions": ["1"]}) != deployment("/v2/models/m", {"versions": ["2"]})
    assert deployment("/v2/models/m", Raw(404)) == deployment("/invocations", {}) == ""


@pytest.mark.parametrize(
    ("signature", "verdict"), [({"x": float, "z": int}, "error"), (float, "passed"), ({}, "passed")]
)
def test_a_fraction_that_mlflow_would_cut_off(served, server, signature, verdict):
    def answer(request):
        rows = pd.DataFrame(**request.body["dataframe_split"]).astype(signature)
        return (rows.x + rows.z).tolist()

    server.answer = answer
    project = served("/invocations", inputs=["x", "z"])
    project.judge('When "z" is increased by 1 / Then the prediction should increase').is_("passed")
    judged = project.judge('When "z" is increased by 0.5 / Then the prediction should not decrease')
    judged.is_(verdict, 'cannot take 0.5 in "z"' * (verdict == "error"))


def test_a_new_deployment_is_not_released(served, server):
    server.answer = first_protocol(status := versions(v1="AVAILABLE"), lambda rows: [each["x"] for each in rows])
    project = served("/v1/models/m:predict", retries=0)
    project.behave(f'Feature: F\nScenario: S\nGiven the model "m"\nAnd the data "d"\n{MATCHES}').is_(0)
    project.mlbehave("release").is_(0, "metadata is the same")
    status |= versions(v2="AVAILABLE")
    project.mlbehave("release").is_(1, "no longer shows the model")
    server.die()
    project.mlbehave("release").is_(1, "cannot be asked")
