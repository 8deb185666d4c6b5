"""A service as one more model: its protocols, its faults, and its secrets."""

import ssl
import threading
import time
from itertools import count

import numpy as np
import pandas as pd
import pytest
import trustme
from harness import scenario
from local_server import LocalServer, Raw

from mlbehave.errors import CannotJudge

MATCHES = 'Then the prediction should match "x"'
LABELS = {"approved": True, "declined": False}
TOKEN = "s3cret/token+123"


@pytest.fixture
def served(project, server):
    project.data(pd.DataFrame({"x": np.arange(1, 51) / 100, "kind": ["a", "b"] * 25}))

    def serve(url=None, **settings):
        project.model(url or server.url, **{"inputs": ["x"], **settings})
        return project

    return serve


def test_any_rule_gives_the_result_of_the_local_model(project, loans, server):
    rules = [
        'When "income" is increased by 10% / Then the probability of "approved" should not decrease',
        'When "region" takes every other value / Then the prediction should not change',
        'Then the AUC should be at least 0.99 in every "region"',
        "Then the accuracy should be at least 70%",
    ]
    local = [project.judge(rule).text for rule in rules]
    server.predicts(lambda rows: loans.model.predict_proba(rows))
    project.model(server.url, inputs=list(loans.inputs), target="approved", labels=LABELS, batch_size=70)
    assert [project.judge(rule).text for rule in rules] == local
    assert max(len(each.rows) for each in server.requests) == 70
    assert not any("approved" in each.rows for each in server.requests)


def test_connections_are_reused_and_bounded(served, server):
    busy, peaks, meeting = [], [], threading.Barrier(3)

    def slowly(rows):
        busy.append(1)
        peaks.append(len(busy))
        if len(peaks) <= 3:
            meeting.wait(20)
        busy.pop()
        return rows["x"]

    server.predicts(slowly)
    served(batch_size=2, concurrency=3).judge(MATCHES).is_("passed")
    assert max(peaks) == len({each.port for each in server.requests}) == 3


@pytest.mark.parametrize(
    ("template", "sent", "reply", "field"),
    [
        (
            {"data": {"rows": "$rows"}, "v": 2},
            lambda b: [r["x"] for r in b["data"]["rows"]],
            lambda x: {"out": x},
            None,
        ),
        ("$columns", lambda b: b["x"], lambda x: x, None),
        (
            {"m": "$matrix", "n": "$names"},
            lambda b: [r[b["n"].index("x")] for r in b["m"]],
            lambda x: [[e] for e in x],
            None,
        ),
        ({"inputs": "$list"}, lambda b: b["inputs"], lambda x: {"id": 1, "r": [{"s": e, "t": 0} for e in x]}, "r.s"),
        ("$row", lambda b: b["x"], lambda x: {"score": x, "model": "a"}, "score"),
        ({"text": "$value"}, lambda b: b["text"], lambda x: [x], None),
    ],
)
def test_plain_json_in_any_form(served, server, template, sent, reply, field):
    server.answer = lambda request: reply(sent(request.body))
    served(request=template, **{"prediction": field} if field else {}).judge(MATCHES).is_("passed", "50 rows")


def test_values_keep_their_meaning_in_json(project, server):
    rows = {"x": [1.0, np.nan, 2.5], "code": ["007", None, 'a"b'], "flag": [True, False, True], "n": [1, 2, 2**60]}
    project.data(
        pd.DataFrame(rows).assign(day=pd.to_datetime(["2024-01-02", None, "2024-01-03 10:00"], format="mixed"))
    )
    project.model(server.url, batch_size=1, concurrency=1)
    server.answer = lambda request: [0]
    project.judge("Then the prediction should be 0").is_("passed")
    assert repr([each.body["instances"][0] for each in server.requests]) == repr(
        [
            {"x": 1, "code": "007", "flag": True, "n": 1, "day": "2024-01-02T00:00:00"},
            {"x": None, "code": None, "flag": False, "n": 2, "day": None},
            {"x": 2.5, "code": 'a"b', "flag": True, "n": 2**60, "day": "2024-01-03T10:00:00"},
        ]
    )
    project.data(pd.DataFrame({"x": [1, np.inf]}))
    project.judge("Then the prediction should be 0").is_("error", '"x"', "infinite", "row 2")


@pytest.mark.parametrize(
    ("reply", "settings"),
    [
        (lambda p: [1 - p, p], {"labels": LABELS}),
        (lambda p: {"0": 1 - p, "1": p}, {"labels": LABELS}),
        (lambda p: {"approved": p, "declined": 1 - p}, {"labels": LABELS}),
        (lambda p: {"true": p, "false": 1 - p}, {"labels": LABELS}),
        (lambda p: {"approved": p, "declined": 1 - p}, {}),
        (lambda p: [p, 1 - p], {"labels": ["approved", "declined"]}),
        (lambda p: [1 - p, p], {"labels": ["approved", "declined"], "order": ["declined", "approved"]}),
        (lambda p: [p, 1 - p], {"labels": LABELS, "order": ["approved", "declined"]}),
        (lambda p: p, {"labels": LABELS, "probabilities": "predictions"}),
        (lambda p: 1 - p, {"labels": LABELS, "positive": "declined", "probabilities": "predictions"}),
    ],
)
def test_a_probability_finds_its_label(served, server, reply, settings):
    server.answer = lambda request: {"predictions": [reply(x) for x in request.rows["x"]]}
    served(**settings).judge('Then the probability of "approved" should match "x" within 0.000001').is_("passed")


@pytest.mark.parametrize(
    ("reply", "settings", "says"),
    [
        (lambda p: [p, 1 - p], {"labels": ["yes", "no"]}, 'order = ["no", "yes"]'),
        (lambda p: p, {"labels": LABELS}, "name their field as `probabilities`"),
        (lambda p: p, {"labels": ["cat", "dog"], "probabilities": "predictions"}, "`positive`"),
        (lambda p: [p, p], {}, "several values a row"),
        (lambda p: {"label": "a", "score": p}, {}, '"label" and "score"'),
        (lambda p: [p, 0, 1 - p], {"labels": LABELS}, "3 probabilities a row"),
        (lambda p: p > 0.2, {"labels": LABELS}, "no probabilities. If its replies hold them"),
        (lambda p: p, {"prediction": "predictions.score"}, 'no field "score"'),
        (lambda p: p, {"request": {"rows": "$row_s", "more": "$rws"}}, 'Did you mean "$rows"?'),
        (lambda p: p, {"request": {"rows": "rows"}}, "would hold no rows"),
    ],
)
def test_what_is_unclear_is_never_guessed(served, server, reply, settings, says):
    server.answer = lambda request: {"predictions": [reply(x) for x in request.rows["x"].tolist()]}
    served(**settings).judge("Then the probability should be at least 0").is_("error", says)


def test_a_service_keeps_its_own_threshold(served, server):
    server.predicts(lambda rows: pd.DataFrame({"label": np.where(rows.x > 0.4, "approved", "declined"), "p": rows.x}))
    project = served(labels=LABELS, prediction="predictions.label", probabilities="predictions.p")
    assert project.judge('Then the prediction should be "declined"').broken == (10, 50)
    project.judge('Then the probability should match "x"').is_("passed")


def open_inference(inputs, seen):
    def answer(request):
        if request.method == "GET":
            return {"name": "m", "platform": "", "inputs": inputs, "outputs": []} if inputs else Raw(404)
        seen.append(request.body)
        first = request.body["inputs"][0]
        x = np.reshape(first["data"], (first["shape"][0], -1))[:, :1]
        return {"model_name": "m", "outputs": [{"name": "y", "datatype": "FP64", "shape": x.shape, "data": x.tolist()}]}

    return answer


@pytest.mark.parametrize(
    ("declared", "inputs", "sent"),
    [
        ([], ["x", "n", "kind"], [("x", "FP64", [2, 1]), ("n", "INT64", [2, 1]), ("kind", "BYTES", [2, 1])]),
        ([("x", "FP32", [-1]), ("n", "BYTES", [-1, 1])], None, [("x", "FP32", [2]), ("n", "BYTES", [2, 1])]),
        ([("input__0", "FP32", [-1, 2])], ["x", "n"], [("input__0", "FP32", [2, 2])]),
        ([("input", "FP32", [-1])], ["x"], [("input", "FP32", [2])]),
        ([("x", "INT32", [-1]), ("n", "INT32", [-1])], None, [("x", "FP64", [2]), ("n", "INT32", [2])]),
    ],
)
def test_open_inference_goes_by_the_metadata(project, server, declared, inputs, sent):
    tensors = [dict(zip(["name", "datatype", "shape"], each, strict=True)) for each in declared]
    server.answer = open_inference(tensors, seen := [])
    project.data(pd.DataFrame({"kind": ["a", "b"], "n": [7, 8], "x": [0.5, 1.5]}))
    project.model(f"{server.address}/v2/models/m/versions/2", **{"inputs": inputs} if inputs else {})
    project.judge(MATCHES).is_("passed")
    assert [(each["name"], each["datatype"], each["shape"]) for each in seen[0]["inputs"]] == sent
    assert [each.path for each in server.requests[:2]] == ["/v2/models/m/versions/2", "/v2/models/m/versions/2/infer"]


@pytest.mark.parametrize(
    ("outputs", "says"),
    [
        ([], "no `outputs`"),
        ([{"name": "y", "datatype": "FP32", "shape": [50, 1], "data": [1]}], "does not fill its shape"),
        ([{"name": "y"}], "does not follow the Open Inference Protocol"),
        ([{"name": n, "datatype": "FP32", "shape": [50], "data": [1] * 50} for n in "ab"], '"a" and "b"'),
    ],
)
def test_open_inference_replies_are_checked(served, server, outputs, says):
    server.answer = lambda request: {"outputs": outputs} if request.method == "POST" else Raw(404)
    served(f"{server.address}/v2/models/m/infer").judge(MATCHES).is_("error", says)


def whole(request):
    return request.rows["x"].tolist()


FAULTS = {
    "cut": (lambda r: Raw(body=b'{"predictions": [0.01', length=900), "broke off"),
    "cut but counted": (lambda r: Raw(body=b'{"predictions": [0.01'), "no JSON, or is cut short"),
    "a login page": (lambda r: Raw(body=b"<html>Sign in</html>"), "Sign in"),
    "empty": (lambda r: Raw(204), "no JSON"),
    "an error under 200": (lambda r: {"error": "no model"}, '‹"error"›, and no `predictions`'),
    "short": (lambda r: whole(r)[1:], "19 answers to a request of 20 rows"),
    "long": (lambda r: [*whole(r), 1], "21 answers"),
    "reversed": (lambda r: whole(r)[::-1], "mix up the rows"),
    "sorted": (lambda r: sorted(whole(r)), "mix up the rows"),
    "scaled by the batch": (lambda r: (r.rows.x / r.rows.x.max()).tolist(), "affect each other"),
    "NaN": (lambda r: [float("nan")] * len(r.rows), "NaN"),
    "null": (lambda r: [None if x == 0.07 else x for x in whole(r)], 'cannot take 0.07 in "x", as in row 7'),
    "ragged": (lambda r: [[0.5, 0.5] if x == 0.07 else [1] for x in whole(r)], "do not all have one form"),
    "dropped": (lambda r: None, "broke off"),
    "slow": (lambda r: time.sleep(2), "did not answer within 1 s"),
    "a trickle": (lambda r: Raw(body=whole(r), pause=0.2), "did not answer within 1 s"),
    "400": (lambda r: Raw(400, {"message": "needs age"}), "status 400: ‹needs age›"),
    "401": (lambda r: Raw(401), "Check the token"),
    "404": (lambda r: Raw(404), "Check `url`"),
    "413": (lambda r: Raw(413), "Lower `batch_size`"),
    "429": (lambda r: Raw(429), "status 429"),
    "429 for an hour": (lambda r: Raw(429, headers={"Retry-After": "3600"}), "a wait of over 60 s"),
    "500": (lambda r: Raw(500, b"Internal Server Error"), "status 500: ‹Internal Server Error›"),
    "503": (lambda r: Raw(503, headers={"Retry-After": "soon"}), "status 503"),
    "a loop": (lambda r: Raw(307, headers={"Location": "/predict"}), "redirects more than 3 times"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_a_clear_error(served, server, fault):
    server.answer, says = FAULTS[fault]
    project = served(batch_size=20, timeout=1 if "within" in says else 30)
    project.judge("Then the prediction should be at least 0").is_("error", 'The model "m"', says)
    assert len(server.requests) < 40


@pytest.mark.parametrize("rows", [2, 3, 5000])
def test_a_rare_label_does_not_hide_a_mix_up(project, server, rows):
    project.data(pd.DataFrame({"x": np.arange(rows) == 0}))
    project.model(server.url)
    server.answer = lambda request: whole(request)[::-1]
    project.judge("Then the prediction should be false for at least 50% of rows").is_("error", "mix up")


def test_dying_in_mid_run_spoils_only_the_scenarios_that_need_it(served, server):
    turns = count()
    server.answer = lambda request: whole(request) if next(turns) < 3 else server.die()
    project = served(batch_size=5, concurrency=1)
    project.judge(MATCHES).is_("error", "cannot be reached")
    project.judge('Then the column "x" should be above 0').is_("passed")


def test_a_hung_service_is_not_waited_for_in_every_scenario(served, server):
    server.answer = lambda request: server.stopped.wait(30)
    project = served(timeout=0.1)
    texts = [project.judge(MATCHES).is_("error").text for _ in range(5)]
    assert len(server.requests) == 3
    assert "not asked again" in texts[-1]


@pytest.mark.parametrize("trouble", [None, Raw(429), Raw(502), Raw(503)])
def test_a_passing_trouble_is_tried_again(served, server, trouble):
    server.answer = lambda request: trouble if len(server.requests) <= 3 else whole(request)
    served().judge(MATCHES).is_("passed")
    server.requests.clear()
    served(retries=2).judge(MATCHES).is_("error")
    assert len(server.requests) == 3


def test_retry_after_is_honoured(served, server):
    times = []

    def answer(request):
        times.append(time.monotonic())
        return whole(request) if times[1:] else Raw(429, headers={"Retry-After": "1"})

    server.answer = answer
    served().judge(MATCHES).is_("passed")
    assert times[1] - times[0] >= 1


def test_a_redirect_stays_on_its_host(served, server, monkeypatch):
    monkeypatch.setenv("API_TOKEN", TOKEN)
    server.answer = lambda r: whole(r) if r.path == "/new" else Raw(307, headers={"Location": f"{server.address}/new"})
    served(token_variable="API_TOKEN").judge(MATCHES).is_("passed")
    assert {each.headers["Authorization"] for each in server.requests} == {f"Bearer {TOKEN}"}
    with LocalServer() as other:
        server.answer = lambda r: Raw(307, headers={"Location": f"{other.url}?key={TOKEN}"})
        assert TOKEN not in served(token_variable="API_TOKEN").judge(MATCHES).is_("error", "another host").text
        assert not other.requests


def test_certificates_are_verified(served, project):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    project.write("ca.pem", authority.cert_pem.bytes())
    with LocalServer(context) as secure:
        served(secure.url).judge(MATCHES).is_("error", "certificate", "`certificates`")
        served(secure.url.replace("127.0.0.1", "localhost"), certificates="ca.pem").judge(MATCHES).is_(
            "error", "mismatch"
        )
        served(secure.url, certificates="none.pem").judge(MATCHES).is_("error", "none.pem")
        assert not secure.requests
        served(secure.url, certificates="ca.pem").judge(MATCHES).is_("passed")


def test_https_goes_through_the_proxy_of_the_environment(served, server, monkeypatch):
    for name in "https_proxy", "no_proxy":
        monkeypatch.setenv(name, server.address if name == "https_proxy" else "nothing.invalid")
    server.answer = lambda request: Raw(403)
    served("https://loans.invalid/predict", retries=0).judge(MATCHES).is_("error", "proxy")
    assert [(each.method, each.path) for each in server.requests] == [("CONNECT", "loans.invalid:443")]


def test_a_token_is_sent_only_where_it_is_safe(served, server, monkeypatch):
    given = 'Then the column "x" should be above 0'
    served(token_variable="API_TOKEN").judge(given).is_("error", "API_TOKEN must hold its token")
    monkeypatch.setenv("API_TOKEN", "two\nlines")
    assert "lines" not in served(token_variable="API_TOKEN").judge(given).is_("error", "on one line").text
    monkeypatch.setenv("API_TOKEN", f"{TOKEN}\n")
    served("http://loans.invalid/", token_variable="API_TOKEN").judge(given).is_("error", "Use https://")
    served(token_variable="API_TOKEN", token_header="X-Key", headers={"Host": "loans"}).judge(MATCHES).is_("passed")
    assert server.requests[0].headers.items() >= {"X-Key": TOKEN, "Host": "loans"}.items()


@pytest.mark.parametrize(
    "settings",
    [
        {"url": f"https://me:{TOKEN.replace('/', '')}@127.0.0.1/"},
        {"token_variable": TOKEN},
        {"token": TOKEN},
        {"headers": {"Authorization": TOKEN}},
    ],
)
def test_a_secret_in_the_settings_is_refused_and_not_repeated(served, settings):
    with pytest.raises(CannotJudge) as error:
        served(**settings).judge(MATCHES)
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize("status", [200, 403, 500])
def test_a_token_reaches_no_output(served, server, status):
    server.answer = lambda r: Raw(status, [f"{r.headers['Authorization']} {r.path}"] * len(r.rows))
    project = served(token_variable="API_TOKEN")
    project.configure(report=["artifacts/card.html", "artifacts/card.md"])
    feature = "Feature: F\n" + scenario(
        "S", 'Given the service "m"', 'And the data "d"', 'Then the prediction should be "a"'
    )
    options = "--verbose", "--junit", "-D", f"model.m={server.url}?code=s3cretInTheQuery"
    ran = project.behave(feature, *options, API_TOKEN=TOKEN)
    assert ran.status == 1
    assert server.requests[0].path == "/predict?code=s3cretInTheQuery"
    written = [each.read_text("utf-8") for each in project.root.glob("[ar]*/**/*.*")]
    assert len(written) >= 4
    assert not any("s3cret" in text for text in [ran.output, *written])


def test_a_feature_file_cannot_name_an_address_or_call_a_file_a_service(project, line, server):
    project.judge(f'Given the service "{server.url}" / {MATCHES}').is_("error", "outside the project")
    project.judge(f'Given the service "m" / {MATCHES}').is_("error", "has no `url`")
    assert not server.requests


def test_a_run_on_a_service_does_not_release_the_file(project, loans, server):
    server.predicts(lambda rows: loans.model.predict_proba(rows))
    project.model(server.url, "api", inputs=list(loans.inputs))
    project.configure(report="artifacts/card.md")
    feature = "Feature: F\n" + scenario(
        "S", 'Given the model "m"', 'And the data "d"', "Then the AUC should be above 0.7"
    )
    project.behave(feature, "-D", "model.m=api").is_(0)
    assert "A service (JSON)" in project.read("artifacts/card.md")
    project.mlbehave("release").is_(1, f"The run checked {server.url}", "artifacts/m.joblib")
    project.mlbehave("release", "-D", "model.m=api").is_(0, f"the service at {server.url}")
    project.behave().is_(0)
    project.mlbehave("release", "-D", f"model.m={server.url}").is_(1, f"stands for {server.url}")


def test_a_query_is_no_field_and_no_log(served, server, caplog):
    server.answer = lambda r: {"probabilities": [[1 - x, x] for x in whole(r)]}
    project = served(f"{server.url}?format=probabilities&n=1", probabilities="probabilities")
    project.judge('Then the probability should match "x"').is_("passed")
    server.answer = lambda r: Raw(400, {"error": "s3cret+/= is above 100"}) if len(server.requests) > 3 else None
    judged = served(f"{server.url}?key=s3cret%2B%2F%3D&n=1").judge(MATCHES).is_("error", "[token] is above 100")
    assert "s3cret" not in judged.text + caplog.text


def test_only_its_declared_labels_are_answers(served, server):
    server.answer = lambda request: ["ERROR"] * len(request.rows)
    served(labels=["no", "yes"]).judge('When "x" is increased by 1 / Then the prediction should not change').is_(
        "error", "‹ERROR›"
    )


def test_a_large_offset_does_not_hide_a_mix_up(served, server):
    server.answer = lambda request: [1e6 + 200 * x for x in whole(request)][::-1]
    served().judge("Then the prediction should be above 0").is_("error", "mix up")


def test_a_name_may_be_pointed_at_one_that_is_pointed_elsewhere(served, server):
    project = served()
    project.model(server.url, "api", inputs=["x"])
    feature = "Feature: F\n" + scenario("S", 'Given the model "m"', 'And the data "d"', MATCHES)
    options = "-D", "model.m=api", "-D", f"model.api={server.url}?version=1"
    project.behave(feature, *options).is_(0)
    project.mlbehave("release", *options).is_(0)
    project.mlbehave("release", *options[:-1], f"model.api={server.url}?version=2").is_(1, "stands for")
