"""Each input in turn absent, null, of the wrong type or extreme."""

import threading

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from local_server import Raw

EVERY = "When each input in turn is absent, null, of the wrong type or extreme"
CLEANLY = "Then the service should answer or refuse cleanly"


@pytest.fixture
def rows(project):
    rows = pd.DataFrame({"x": [np.nan, 1.5, 2.5], "n": [1, 2, 3], "kind": ["a", "b", "a"]})
    project.data(rows)
    return rows


def careful(request):
    row = request.body["instances"][0]
    is_sound = [type(row.get(name)) for name in ("x", "n", "kind")] in ([float, int, str], [int, int, str])
    return [1.0] if is_sound else Raw(422, {"detail": "not so"})


def on_null(reply):
    return lambda request: reply(request) if request.body["instances"][0].get("n", 0) is None else careful(request)


def test_what_is_sent(project, server, rows):
    server.answer = careful
    project.model(server.url)
    judged = project.judge(f"{EVERY} / {CLEANLY}").is_("passed", "refused 12 cleanly and answered 11", "row 2")
    assert judged.evidence.layer == "serving"
    good, sent = {"x": 1.5, "n": 2, "kind": "b"}, [each.body["instances"][0] for each in server.requests]
    assert sent[::2] == [good] * 24
    assert all(sum(each.get(name, "absent") != good[name] for name in good) == 1 for each in sent[1::2])
    assert [each.get("x", "absent") for each in sent[1:18:2]] == [
        "absent",
        None,
        "abc",
        [1, 2],
        1e308,
        -1e308,
        1e30,
        -1e30,
        0,
    ]


@pytest.mark.parametrize(
    ("reply", "says"),
    [
        (lambda request: Raw(500, b"Oops"), "It answered with status 500: ‹Oops›"),
        (lambda request: Raw(503), "status 503"),
        (lambda request: [float("nan")], "NaN"),
        (lambda request: [], "0 answers"),
        (lambda request: {"error": "bad"}, "no `predictions`"),
        (lambda request: None, "broke off"),
    ],
)
def test_what_is_no_clean_refusal(project, server, rows, reply, says):
    server.answer = on_null(reply)
    project.model(server.url)
    judged = project.judge(f"{EVERY} / {CLEANLY}").is_("failed", "1 of 23 malformed requests", says)
    assert judged.evidence.failing_rows[["input", "sent"]].to_numpy().tolist() == [["n", "null"]]
    assert len(server.requests) == 47


def test_a_hang_fails(project, server, rows):
    server.answer = on_null(lambda request: server.stopped.wait(30))
    project.model(server.url)
    project.judge(f"When each input is null / {CLEANLY} within 1 second").is_(
        "failed", "no answer within 1 s", "other 1"
    )


def test_being_down_afterwards_fails(project, server, rows):
    def refuse_and_break(request):
        server.answer = lambda request: Raw(503)
        return Raw(400)

    server.answer = on_null(refuse_and_break)
    project.model(server.url)
    project.judge(f"{EVERY} / {CLEANLY}").is_("failed", "was down afterwards")


@pytest.mark.parametrize("status", [400, 401, 429, 500])
def test_refusing_everything_is_no_pass(project, server, rows, status):
    server.answer = lambda request: Raw(status)
    project.model(server.url)
    project.judge(f"{EVERY} / {CLEANLY}").is_("error", f"status {status}")


def test_being_busy_is_no_refusal(project, server, rows):
    server.answer = on_null(lambda request: Raw(429))
    project.model(server.url)
    project.judge(f"{EVERY} / {CLEANLY}").is_("error", "status 429")


def test_an_answer_may_be_ruled_out(project, server, rows):
    server.answer = on_null(lambda request: [0.0])
    project.model(server.url)
    project.judge("When each input in turn is null / Then it should refuse cleanly").is_("failed", "gave a prediction")
    project.judge('When each of "x", "kind" in turn is null / Then it should refuse cleanly').is_("passed", "Of 2")
    project.judge('When each of "knd" is null / Then it should refuse cleanly').is_("error", 'Did you mean "kind"?')


def test_every_case_is_a_starting_point(project, rows):
    project.model(lambda rows: rows["x"] / rows["n"].fillna(rows["x"] - 2), inputs=["x", "n"])
    cases = "Given these cases: / | x | n | / | 1 | 1 | / | 2 | 1 |"
    judged = project.judge(f'{cases} / When each of "n" is null / {CLEANLY}').is_("failed", "1 of 2", "infinite")
    assert judged.evidence.failing_rows["row"].tolist() == ["2"]


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_local_model(project, rows):
    model = CatBoostRegressor(5, verbose=False, allow_writing_files=False, cat_features=["kind"]).fit(rows, [1, 2, 3])
    project.model(model)
    project.judge(f"{EVERY} / Then the model should answer or refuse cleanly").is_("passed", "Of 23")
    project.model(lambda rows: np.exp(rows["x"].astype(float).fillna(0).clip(upper=1e4) - 1), inputs=["x"])
    project.judge(f"{EVERY} / {CLEANLY}").is_("failed", "2 of 9", "extreme: 1e308")
    project.model(lambda rows: rows.n * 0, inputs=["n"])
    project.judge(f"When each input is absent / {CLEANLY}").is_("failed", "AttributeError")


def test_a_local_hang(project, rows):
    released = threading.Event()
    project.model(lambda rows: rows["n"] if rows["n"].notna().all() else released.wait(30), inputs=["n"])
    project.judge(f"When each input is null / {CLEANLY} within 100 ms").is_("failed", "no answer within 0.1 s")
    released.set()


@pytest.mark.parametrize(
    ("steps", "says"),
    [
        (CLEANLY, "Nothing malformed was sent"),
        (f"{EVERY} / Then the prediction should be 1", "only `Then the service should"),
        (f"{EVERY} / Then there should be at least 1 row", "only `Then the service should"),
        (f'{EVERY} / And "x" is increased by 1 / {CLEANLY}', "only `Then the service should"),
        (f'When "x" is increased by 1 / And each input is null / {CLEANLY}', "start from the Given rows"),
        (f'{EVERY} / Given the data "d" / {CLEANLY}', "cannot stand between"),
    ],
)
def test_the_two_sentences_belong_together(project, rows, steps, says):
    project.model(lambda rows: rows["n"] * 0 + 1)
    project.judge(steps).is_("error", says)


def test_a_label_does_not_hide_a_probability_that_is_nan(project, server, rows):
    server.answer = lambda request: {"label": ["no"], "p": [float("nan") if request.rows["n"].isna().any() else 0.1]}
    project.model(server.url, labels=["no", "yes"], prediction="label", probabilities="p")
    project.judge(f"When each input in turn is null / {CLEANLY}").is_("failed", "1 of 3", "NaN")


def test_a_connection_that_closes_after_an_error_is_no_outage(project, server, rows):
    def fail_and_drop_the_next(request):
        server.answer = lambda request: setattr(server, "answer", careful)
        return Raw(500)

    server.answer = on_null(fail_and_drop_the_next)
    project.model(server.url)
    assert "down" not in project.judge(f"{EVERY} / {CLEANLY}").is_("failed", "1 of 23").text


def test_an_only_input_and_a_date(project, server):
    project.data(pd.DataFrame({"day": pd.to_datetime(["2024-03-01"])}))
    project.model(server.url)
    server.answer = lambda request: [1.0]
    project.judge(f"When each input is absent or extreme / {CLEANLY}").is_("passed")
    sent = [each.body["instances"] for each in server.requests[1::2]]
    assert sent == [[{}], [{"day": "0001-01-01"}], [{"day": "9999-12-31"}]]
