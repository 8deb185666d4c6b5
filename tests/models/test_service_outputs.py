"""Services that give several outputs, or any number of labels, for each row."""

import pandas as pd
import pytest
from local_server import Raw

ROWS = pd.DataFrame({"x": [0.1, 0.3, 0.6, 0.9], "toxic": [0, 1, 1, 1], "spam": [1, 1, 0, 1]})
BOTH = 'Then the output "low" should match "x" / And the output "high" should match 2 times the column "x"'
TAGGED = (
    'Then the recall of "toxic" should be between 0.66 and 0.67 / And the precision of "spam" should be 1'
    ' / And the number of rows where the prediction includes "spam" should be 2'
)


@pytest.fixture
def served(project, server):
    project.data(ROWS)

    def serve(reply, path="/predict", **settings):
        """`reply` turns the values of x into the reply."""
        server.answer = lambda request: reply(xs_in(request.body)) if request.body else Raw(404)
        project.model(server.address + path, inputs=["x"], **settings)
        return project

    return serve


def xs_in(body):
    if "inputs" in body:
        return body["inputs"][0]["data"]
    rows = pd.DataFrame(**body["dataframe_split"]) if "dataframe_split" in body else pd.DataFrame(body["instances"])
    return rows.x.explode().tolist()


def tensor(name, rows, datatype="FP64"):
    return {"name": name, "shape": [len(rows), len(rows[0])], "datatype": datatype, "data": sum(rows, [])}  # noqa: RUF017


def each_row(answer):
    return lambda xs: {"predictions": list(map(answer, xs))}


def listed(x):
    return [x, 2 * x]


def keyed(x):
    return {"high": 2 * x, "note": "more", "low": x}


@pytest.mark.parametrize(
    ("reply", "path", "settings"),
    [
        (each_row(listed), "/predict", {}),
        (each_row(keyed), "/predict", {}),
        (lambda xs: list(map(keyed, xs)), "/predict", {}),
        (lambda xs: {"high": [2 * x for x in xs], "low": xs, "version": 3}, "/predict", {}),
        (lambda xs: {"id": 1, "result": list(map(listed, xs))}, "/predict", {"prediction": "result"}),
        (lambda xs: keyed(xs[0]), "/predict", {"request": {"instances": ["$row"]}}),
        (lambda xs: listed(xs[0]), "/predict", {"request": {"instances": ["$row"]}}),
        (each_row(lambda x: {"0": x, "1": 2 * x}), "/invocations", {}),
        (each_row(listed), "/v1/models/m:predict", {"protocol": "kserve"}),
        (each_row(lambda x: {"low": [x], "high": [2 * x]}), "/v1/models/m:predict", {"protocol": "tensorflow"}),
        (lambda xs: {"outputs": [tensor("predict", list(map(listed, xs)))]}, "/v2/models/m/infer", {}),
        (
            lambda xs: {"outputs": [tensor("high", [[2 * x] for x in xs]), tensor("low", [[x] for x in xs])]},
            "/v2/models/m/infer",
            {},
        ),
    ],
)
def test_outputs_in_each_form(served, reply, path, settings):
    project = served(reply, path, outputs=["low", "high"], **settings)
    project.judge(BOTH).is_("passed")
    assert project.judge('Then the output "high" should be below 1').is_("failed").broken == (2, 4)


def test_one_output_is_the_prediction_and_another_a_text(served):
    project = served(each_row(keyed), outputs=["high", "note"], prediction="high")
    project.judge('Then the highest prediction should be 1.8 / And the output "note" should be "more"').is_("passed")
    project.judge("Then predicting 2 rows should take less than 20 s").is_("passed")
    project.judge("When each input in turn is null / Then the service should answer or refuse cleanly").is_("failed")


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (lambda x: [x, x, x], "3 values a row, but its settings have 2 outputs"),
        (lambda x: {"a": x, "b": x}, "none of the `outputs`"),
        (lambda x: {"low": x, "top": x}, 'no field "high"'),
        (lambda x: {"low": x, "high": [x, x]}, "several values a row"),
        (lambda x: [x, None if x > 0.5 else x], "missing"),
    ],
)
def test_a_reply_without_its_outputs_is_an_error(served, answer, says):
    served(each_row(answer), outputs=["low", "high"]).judge(BOTH).is_("error", says)


def test_outputs_that_belong_to_other_rows_are_an_error(served):
    project = served(lambda xs: {"low": xs, "high": sorted(xs)}, outputs=["low", "high"])
    project.data(pd.DataFrame({"x": range(40)}))
    project.judge(BOTH).is_("error", "in another order")


def ranked(x):
    names, scores = ["toxic", "spam"], [x, 1.05 - x]
    return {"names": names[:: 1 if x > 0.5 else -1], "scores": sorted(scores, reverse=True)}


@pytest.mark.parametrize(
    ("reply", "path", "settings"),
    [
        (each_row(lambda x: [x, 1.05 - x]), "/predict", {}),
        (each_row(lambda x: [1.05 - x, x]), "/predict", {"order": ["spam", "toxic"]}),
        (each_row(lambda x: [1.05 - x, x]), "/predict", {"labels": ["spam", "toxic"]}),
        (each_row(lambda x: {"spam": 1.05 - x, "toxic": x}), "/invocations", {}),
        (each_row(ranked), "/predict", {"probabilities": "predictions.scores", "order_field": "predictions.names"}),
        (each_row(lambda x: [x > 0.5, x < 0.5]), "/predict", {}),
        (each_row(lambda x: ["toxic"] if x > 0.5 else ["spam"]), "/predict", {}),
        (
            lambda xs: {"outputs": [tensor("p", [[int(x > 0.5), int(x < 0.5)] for x in xs], "INT64")]},
            "/v2/models/m",
            {},
        ),
    ],
)
def test_labels_in_each_form(served, reply, path, settings):
    project = served(reply, path, multilabel=True, target=["toxic", "spam"], **settings)
    project.judge(TAGGED).is_("passed")
    assert project.judge('Then the prediction should include "toxic"').is_("failed").broken == (2, 4)


def test_a_service_that_decides_for_itself(served):
    reply = each_row(lambda x: {"tags": ["toxic", "spam"] * (x > 0.2), "scores": [x, x]})
    fields = {"prediction": "predictions.tags", "probabilities": "predictions.scores"}
    project = served(reply, multilabel=True, labels=["toxic", "spam"], **fields)
    assert project.judge('Then the prediction should include "spam"').is_("failed").broken == (1, 4)
    project.judge('Then the probability of "toxic" should match "x"').is_("passed")
    project.judge("Then predicting 2 rows should take less than 20 s").is_("passed")


def test_probabilities_that_are_whole_numbers_in_some_requests(served):
    reply = each_row(lambda x: [0, 1] if x < 0.5 else [x, 0.25])
    project = served(reply, multilabel=True, target=["toxic", "spam"])
    project.configure(batch_size=2)
    project.judge(TAGGED).is_("error", "labels for some rows and probabilities for others")
    served(reply, multilabel=True, target=["toxic", "spam"], probabilities="predictions")
    project.judge(TAGGED).is_("passed")


@pytest.mark.parametrize(
    ("answer", "settings", "says"),
    [
        (lambda x: ["rude"], {"labels": ["toxic", "spam"]}, "rude"),
        (lambda x: ["toxic"], {}, "`labels`"),
        (lambda x: [x, x, x], {"labels": ["toxic", "spam"]}, "3 probabilities a row"),
        (lambda x: [x, 7.5], {"labels": ["toxic", "spam"]}, "outside 0 to 1"),
        (lambda x: [x, x], {"outputs": ["toxic", "spam"]}, "`multilabel`"),
    ],
)
def test_labels_that_cannot_be_read(served, answer, settings, says):
    project = served(each_row(answer), multilabel=True, **settings)
    project.judge('Then the prediction should include "toxic"').is_("error", says)
