"""What a search asks of the model, and what it then says."""

import re

import numpy as np
import pandas as pd
import pytest
from harness import scenario
from pockets import ANY, RISE, SMALL, SWEEP, flawed, in_pocket, sound

EVERY_REGION = 'When "region" takes every other value / Then the prediction should not change'


@pytest.mark.parametrize(("function", "verdict"), [(sound, "passed"), (flawed, "failed")])
@pytest.mark.parametrize(
    "steps", [RISE, SWEEP, EVERY_REGION, f"Given only rows where the prediction is above 200 / {RISE}"]
)
def test_a_service_is_asked_no_more_than_its_budget(project, applicants, server, steps, function, verdict):
    def asked(given):
        project.model(server.url, inputs=list(applicants))
        server.requests.clear()
        judged = project.judge(f"{given}{steps}")
        return judged, sum(len(each.body["instances"]) for each in server.requests)

    project.data(applicants[:60])
    server.predicts(function)
    (_, plain), (judged, searched) = asked(""), asked(f"{ANY} / ")
    assert 0 < searched - plain <= judged.is_(verdict).evidence.measured["predictions"] <= 2000


@pytest.mark.parametrize("budget", [150, 3000])
def test_the_setting_is_kept_with_the_rows_that_a_function_is_asked_again(project, applicants, budget):
    asked = []
    project.model(lambda rows: asked.append(len(rows)) or 100.0 - rows.income * rows.debt, search_budget=budget)
    project.judge(RISE).is_("failed")
    asked.clear()  # The data's own rows are cached by now.
    project.judge(f"{ANY} / {RISE}").is_("failed")
    assert budget / 4 < sum(asked) <= budget


def test_a_budget_too_small_for_one_row(project):
    project.data(pd.DataFrame({"x": range(150), "y": [1, 2, 3] * 50}))
    project.model(lambda rows: rows.y * 1.0, search_budget=100)
    project.judge(f'{ANY} / Then the prediction should not depend on "x"').is_("error", "Raise `search_budget`")


@pytest.mark.parametrize("steps", [RISE, SWEEP, "Given a sample of 50 rows / Then the prediction should be below 300"])
def test_the_order_of_the_file_does_not_matter(project, applicants, steps):
    def found(rows):
        project.data(rows)
        project.model(flawed, **SMALL)
        evidence = project.judge(f"{ANY} / {steps}").is_("failed").evidence
        return evidence.measured, evidence.failing_rows[list(applicants)].to_dict("records")

    rows = applicants.assign(age=applicants.tenure + 18 + np.arange(len(applicants)) % 9)
    assert found(rows) == found(rows.sample(frac=1, random_state=0).iloc[:, ::-1])


def refusing(function):
    def model(rows):
        if in_pocket(rows).any():
            raise ValueError("no such applicant")
        return function(rows)

    return model


def test_a_row_that_the_model_refuses_is_shown(project, applicants):
    project.model(refusing(sound), **SMALL)
    text = project.judge(f"{ANY} / {RISE}").is_("error", "no such applicant").text
    (number,) = re.findall(r"[Rr]ow (\d+)", text)
    edits = {name: int(value) for name, value in re.findall(r'"(\w+)" set to (\d+)', text)}
    assert in_pocket(applicants.iloc[[int(number) - 1]].assign(**edits)).all()


def test_a_broken_real_row_fails_whatever_follows(project, applicants):
    project.model(refusing(lambda rows: -sound(rows)), **SMALL)
    project.judge(f"{ANY} / {RISE}").is_("failed", "of the data:", f"broken in {len(applicants)} of")
    project.data(pd.DataFrame({"income": [5], "debt": [1], "tenure": [1]}))  # Nothing can be made up from one row.
    project.judge(f"{ANY} / {RISE}").is_("failed", "A counterexample is row 1 of the data:")
    assert "tried" not in project.judge(f"{ANY} / {RISE}").text


def test_a_pass_says_what_was_tried_and_no_more(project, applicants):
    project.model(sound, **SMALL)
    judged = project.judge(f"{ANY} / {SWEEP}").is_("passed", "That is no proof.", "took only a few of those")
    tried = judged.evidence.measured["rows_tried"]
    assert f"in {tried:,} made-up rows, nor in the data's own {len(applicants)}." in judged.text
    assert tried > 100 and "exact" not in judged.text
    assert judged.evidence.covers == {"direction": ["income"]}


@pytest.mark.parametrize("kind", ["realistic", "possible"])
@pytest.mark.parametrize("dtype", [float, np.float32])
def test_the_counterexample_has_one_round_edit(project, kind, dtype):
    rows = pd.DataFrame(np.random.default_rng(2).random((300, 4)), columns=["income", "ratio", "a", "b"], dtype=dtype)
    project.data(rows := rows[~rows.ratio.between(0.512, 0.527)].reset_index(drop=True))
    project.model(lambda rows: rows.income * np.where(rows.ratio.between(0.512, 0.527), -1 - rows.a, 1), **SMALL)
    judged = project.judge(f"Given any {kind} row / {RISE}").is_("failed")
    said = re.match(
        r'A counterexample is row (\d+), but with "ratio" set to 0.52: income .*, prediction (.*) -> (.*)\.',
        judged.text,
    )
    assert said, judged.text
    row = rows.iloc[int(said[1]) - 1]
    expected = (row.income + np.array([0, 10])) * (-1 - row.a)
    assert [float(said[2]), float(said[3])] == pytest.approx(expected, rel=1e-3)


def test_the_card_withholds_the_columns_that_no_step_names(project, applicants):
    project.model(flawed, **SMALL)
    evidence = project.judge(f'{ANY} / Given only rows where "debt" is 6 / {RISE}').is_("failed").evidence
    texts = [evidence.summary, *evidence.notes, *(cell for line in evidence.listings[0].lines for cell in line)]
    on_the_card = " ".join(evidence.redactions.get(each, each) for each in texts)
    assert re.search(r'"tenure" (set to )?3', " ".join(texts)) and re.search(r'"debt" (set to )?6', on_the_card)
    assert not re.search(r'"tenure" (set to )?\d|north|south|east', on_the_card)


def test_the_failing_rows_fail_again(project, applicants):
    project.write("rules.py", "def limit(r): return r.income * (1.0 - 2 * ((r.debt == 6) & (r.tenure == 3)))\n")
    project.settings["models"]["m"] = {"function": "rules:limit", "inputs": list(applicants), **SMALL}
    given = 'Given the model "m"', 'And the data "d"'
    searched = scenario("Searched", *given, ANY, *RISE.split(" / "))
    project.behave(f"Feature: F\n{searched}").is_(1, "counterexamples: artifacts/")
    project.model(lambda rows: rows.income * (1.0 - 2 * in_pocket(rows)), inputs=list(applicants))
    (path,) = project.root.glob("artifacts/*/searched.csv")
    found = pd.read_csv(path)
    assert len(found) > 1 and (found["prediction before"] == -found.income).all()
    again = project.judge(f'Given the data "{path.relative_to(project.root).as_posix()}" / {RISE}')
    assert again.is_("failed").broken == (len(found), len(found))
    table = "\n".join(
        "|" + "|".join(map(str, each)) + "|" for each in [applicants, *found[list(applicants)].to_numpy()]
    )
    assert project.judge(f"Given these cases:\n{table} / {RISE}").is_("failed").broken == (len(found), len(found))
