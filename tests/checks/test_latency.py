"""Timed calls. The limits are far from what the models take, so that a busy machine changes no verdict."""

import threading
import time

import numpy as np
import pandas as pd
import pytest
from local_server import Raw

from mlbehave.checks.latency import latency_evidence

QUICK = "Then predicting 1 row should take less than 20 seconds"


@pytest.fixture(autouse=True)
def service(project, server, monkeypatch):
    monkeypatch.setattr("mlbehave.inference.calls.GRACE", 0.2)
    project.data(pd.DataFrame({"x": np.arange(2000.0)}))
    project.model(server.url, batch_size=3)
    server.answer = quickly


def quickly(request):
    return [row["x"] for row in request.body["instances"]]


@pytest.mark.parametrize(
    ("more", "calls", "warm_up"),
    [
        ("", 20, 5),
        ("at the 95th percentile", 100, 5),
        ("at the 99th percentile with 4 clients at once", 500, 8),
        ("at 200 requests a second for 250 ms", 50, 5),
        ("with 3 clients at 200 requests per second for 0.2 s", 40, 6),
    ],
)
def test_enough_fresh_calls_are_made(project, server, more, calls, warm_up):
    project.judge("Given a sample of 3 rows / Then the prediction should be at least 0").is_("passed")
    server.requests.clear()
    evidence = project.judge(f"{QUICK} {more}").is_("passed").evidence
    assert (evidence.measured["calls"], evidence.layer, evidence.is_timed) == (calls, "serving", True)
    assert len(server.requests) == len({quickly(each)[0] for each in server.requests}) == calls + warm_up


def test_a_batch_is_one_request(project, server):
    project.judge("Then predicting 3,000 rows should take less than 20 s").is_("passed", "sent again")
    assert {len(each.rows) for each in server.requests} == {3000}


@pytest.mark.parametrize("percentile", [50, 90, 99, 99.5])
def test_the_value_is_that_percentile(percentile):
    times = np.random.default_rng(0).exponential(size=1000)
    value = np.percentile(times, percentile, method="inverted_cdf")
    above, at = (latency_evidence(times, times > 0, 1000, limit, percentile) for limit in (value * 1.0001, value))
    assert (above.measured["value"], above.holds, at.holds) == (value, True, False)


def test_clients_call_at_once(project, server):
    meeting = threading.Barrier(4)
    server.answer = lambda request: (meeting.wait(20), quickly(request))[1]
    project.judge(f"{QUICK} with 4 clients at once").is_("passed")
    assert len({each.port for each in server.requests}) == 4


def test_a_slow_service_fails_early_and_a_slow_start_does_not(project, server):
    server.answer = lambda request: time.sleep(0.03) or quickly(request)
    project.judge("Then predicting 1 row should take less than 20 ms at the 99th percentile").is_(
        "failed", "took 20 ms or more. 5 of 500 may be that slow."
    )
    assert len(server.requests) < 50
    server.requests.clear()
    server.answer = lambda request: time.sleep(1.2 * (len(server.requests) == 1)) or quickly(request)
    project.judge("Then predicting 1 row should take less than 1 second").is_("passed")


@pytest.mark.parametrize("load", ["", "at 50 requests a second for 1 second"])
@pytest.mark.parametrize(("is_whole_server", "verdict"), [(True, "failed"), (False, "passed")])
def test_a_stall_cannot_hide_its_queue(project, server, monkeypatch, load, is_whole_server, verdict):
    """One call in a hundred is slow either way. Only when it holds up the others is the percentile missed."""
    door, limit = threading.Lock(), 0.1 if is_whole_server else 1

    def answer(request):
        is_unlucky = request is server.requests[10:11][0] if server.requests[10:] else False
        with door if is_whole_server else threading.Lock():
            time.sleep(1.5 * is_unlucky)
        return quickly(request)

    server.answer = answer
    judged = project.judge(f"Then predicting 1 row should take less than {limit} s at the 95th percentile {load}")
    assert judged.is_(verdict).evidence.measured["slow"] >= (6 if is_whole_server else 1)


@pytest.mark.parametrize(
    ("reply", "says"), [(Raw(429), "status 429"), (Raw(500), "status 500"), (None, "broke off"), ([], "0 answers")]
)
def test_a_quick_error_is_no_quick_answer_and_is_not_tried_again(project, server, reply, says):
    server.answer = lambda request: reply if len(server.requests) == 9 else quickly(request)
    project.judge(QUICK).is_("error", "Call 4, with row 667, got no prediction", says)
    assert len({quickly(each)[0] for each in server.requests}) == len(server.requests)


def test_a_call_that_never_ends_is_no_pass(project, server):
    server.answer = lambda request: server.stopped.wait(30) if len(server.requests) == 9 else quickly(request)
    project.model(server.url, timeout=1)
    project.judge(f"{QUICK} at the 50th percentile").is_("error", "Call 4 got no answer within 1 s")


def test_a_local_model_with_its_prepare(project):
    calls = []
    project.model(
        lambda rows: calls.append(threading.get_ident()) or rows["x"], prepare=lambda rows: time.sleep(0.01) or rows
    )
    project.judge(QUICK).is_("passed")
    assert (len(calls), len(set(calls))) == (25, 1)
    project.judge("Then predicting 10 rows should take less than 5 ms").is_("failed", "None of 20 may be that slow")
    project.judge("Then predicting 1 row should take less than 50 ms at 1,000 requests a second for 1 s").is_("failed")


def test_the_load_ends_in_time(project, server, monkeypatch):
    monkeypatch.setattr("mlbehave.checks.latency.MOST_SECONDS", 0.05)
    project.judge(f"{QUICK} at the 99.9th percentile").is_("error", "of 5,000 calls were made")


@pytest.mark.parametrize(
    ("more", "says"),
    [
        ("at the 100th percentile", "below 100"),
        ("at the 99.999th percentile", "500,000 calls"),
        ("with 1,000 clients", "limit is 256"),
        ("at 0 requests a second", "above 0"),
        ("at 1 request a second for 1 hour", "3,600 seconds"),
    ],
)
def test_a_load_past_its_limits_is_refused_unsent(project, server, more, says):
    project.judge(f"{QUICK} {more}").is_("error", says)
    assert not server.requests
