"""Recording a golden set, and holding other models to it."""

import hashlib
import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from harness import REPOSITORY, TestProject, scenario

FILE = "artifacts/recorded/golden/release.parquet"
PREDICTIONS = 'Then the predictions should match the golden set "release"'
BOTH = 'Then the served features and predictions should match the golden set "release" within 0.000001'
CODE = """
import numpy as np
import pandas as pd

def features(rows):
    return pd.DataFrame({"income": rows["income"], "debt": rows["debt"], "plan": rows["plan"].str.lower()})

def predict(rows):
    y_proba = 1 / (1 + np.exp(6 * rows["debt"] - 0.04 * rows["income"] - (rows["plan"] == "team")))
    return pd.DataFrame({False: 1 - y_proba, True: y_proba})
"""
LABELS = {"approved": True, "declined": False}
pytestmark = pytest.mark.filterwarnings("ignore:overflow")
pipeline = {}
exec(CODE, pipeline)
features, predict = pipeline["features"], pipeline["predict"]


def install(project, **golden):
    random = np.random.default_rng(0)
    rows = {"income": random.lognormal(4, 0.5, 60), "debt": random.uniform(0, 0.8, 60), "plan": ["Free", "Team"] * 30}
    project.data(pd.DataFrame(rows).assign(approved=True), ending="csv")
    project.write("pipeline.py", CODE)
    trained = {"function": "pipeline:predict", "prepare": "pipeline:features", "labels": LABELS, "target": "approved"}
    project.settings["models"]["trained"] = trained
    project.configure(golden_sets={"release": {"model": "trained", "data": "d", **golden}})
    project.command("Feature: F\n" + scenario("S", 'Given the model "trained"', BOTH))
    project.save_settings()
    return project


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    project = install(TestProject(tmp_path_factory.mktemp("golden").resolve()))
    project.mlbehave("record").is_(0, f"{FILE} is written", '60 rows of "d"')
    return (project.root / FILE).read_bytes()


@pytest.fixture
def golden(project, recorded):
    install(project).write(FILE, recorded)
    return project


def serve(project, server, skew=lambda rows: rows, shows=True):
    def answer(request):
        made = skew(features(request.rows))
        return {"predictions": predict(made).to_numpy().tolist(), "features": made.to_dict("list")}

    server.answer = answer
    project.model(server.url, labels=LABELS, **{"features": "features"} if shows else {})


def test_it_holds_what_the_pipeline_saw_and_said(golden):
    table, rows = (
        pq.read_table(golden.root / FILE),
        pd.read_csv(golden.root / "data/d.csv"),
    )
    stored, y_proba = table.to_pandas(), predict(features(rows))[True]
    assert stored["input:plan"].tolist() == rows["plan"].tolist()
    assert stored["feature:plan"].tolist() == rows["plan"].str.lower().tolist()
    assert stored["probability:approved"].tolist() == pytest.approx(y_proba.tolist(), rel=1e-12)
    assert stored["prediction"].tolist() == np.where(y_proba > 0.5, "approved", "declined").tolist()
    assert "input:approved" not in stored
    about = json.loads(table.schema.metadata[b"mlbehave"])
    assert (about["version"], about["model_sha256"]) == (1, hashlib.sha256(CODE.encode()).hexdigest())


def test_version_1_still_opens(golden, server):
    golden.write(FILE, (REPOSITORY / "tests/stored/golden-1.parquet").read_bytes())
    serve(golden, server)
    golden.judge(BOTH).is_("passed", "60 rows")


@pytest.mark.parametrize(
    ("skew", "first", "says"),
    [
        (lambda rows: rows.assign(income=rows.income * 1000), "income", "1,000 times the recorded value"),
        (lambda rows: rows.assign(debt=rows.debt / 100), "debt", "divided by 100"),
        (
            lambda rows: rows.assign(debt=rows.debt + 0.1, plan="team"),
            "debt",
            '0.1 above the recorded value.\nAfter it: "plan"',
        ),
        (lambda rows: rows.assign(income=rows.income // 1), "income", "rounded to a whole number"),
        (lambda rows: rows.assign(income=rows.income.astype("float32").astype(float)), "income", "float32"),
        (lambda rows: rows.assign(debt=0.4), "debt", "always has the same value"),
        (lambda rows: rows.assign(plan=rows.plan.str.upper()), "plan", "only in letter case"),
        (lambda rows: rows.assign(plan=None), "plan", "has no value"),
        (lambda rows: rows.assign(income=rows.debt, debt=rows.income), "income", 'recorded as "debt"'),
    ],
)
def test_a_skew_is_named_and_explained(golden, server, skew, first, says):
    serve(golden, server, skew)
    golden.judge(BOTH).is_("failed", f'The first feature that differs is "{first}"', says)


def test_the_worst_rows_come_first(golden, server):
    serve(golden, server, lambda rows: rows.assign(income=rows.income.where(rows.income < 70, 0)))
    rows = pd.read_csv(golden.root / "data/d.csv")
    differences = (predict(features(rows)) - predict(features(rows).assign(income=0)))[True][rows.income >= 70]
    judged = golden.judge(PREDICTIONS).is_("failed", 'differs is "income"')
    assert judged.evidence.failing_rows["row"].tolist() == (differences.sort_values(ascending=False).index + 1).tolist()
    assert judged.evidence.measured["worst"] == pytest.approx(differences.max())
    golden.judge(f"{PREDICTIONS} within 0.9").is_("failed", "another label")
    golden.judge(f'Given only rows where "income" is below 70 / {BOTH}').is_("passed")


@pytest.mark.parametrize(
    ("skew", "says"),
    [
        (lambda rows: rows.assign(income=rows.income * 1000), 'if "income" is first divided by 1,000'),
        (lambda rows: rows.assign(income=rows.income / 12), 'if "income" is first multiplied by 12'),
        (lambda rows: rows.assign(income=rows.debt, debt=rows.income), '"income" and "debt" change places'),
        (lambda rows: rows.assign(debt=rows.debt**2), "No feature can be named"),
    ],
)
def test_a_skew_is_explained_where_no_feature_shows(golden, server, skew, says):
    serve(golden, server, skew, shows=False)
    golden.judge(PREDICTIONS).is_("failed", says)
    golden.judge(BOTH).is_("error", "does not show its features")


def test_a_function_within_a_tolerance(golden):
    golden.model(lambda rows: predict(rows) + [-1e-4, 1e-4], prepare=features, labels=LABELS)  # noqa: RUF005
    golden.judge(f"{PREDICTIONS} within 0.001").is_("passed")
    golden.judge(PREDICTIONS).is_("failed", "60 of 60 rows", "cause is in the model")
    golden.judge(f"{PREDICTIONS} within 1").is_("error", "never move by more than 1")
    golden.model(lambda rows: predict(features(rows))[True] > 0.5, labels=LABELS)
    golden.judge(PREDICTIONS).is_("passed", "only its labels were compared")
    golden.model(lambda rows: rows["income"])
    golden.judge(PREDICTIONS).is_("error", "gives a number, but the golden set holds labels")
    golden.model(lambda rows: predict(features(rows)), labels={"yes": True, "no": False})
    golden.judge(PREDICTIONS).is_("error", "same `labels`")
    golden.model(lambda rows: rows["income"] > 0, prepare=lambda rows: rows[["income"]], labels=LABELS)
    golden.judge(BOTH).is_("error", 'and not "debt" or "plan"')


def test_numbers_from_a_sample_with_only_the_columns_in_use(project):
    project.data(pd.DataFrame({"x": np.arange(100.0), "name": "Ada", "id": range(100)}))
    project.write("own.py", "def twice(rows):\n    return 2 * rows['x']\n")
    project.settings["models"]["trained"] = {"function": "own:twice", "inputs": ["x"]}
    project.configure(golden_sets={"release": {"model": "trained", "data": "d", "rows": 10, "columns": ["id"]}})
    project.command("Feature: F\n" + scenario("S", 'Given the model "trained"', PREDICTIONS))
    project.mlbehave("record", "features/it.feature").is_(0, "10 rows")
    assert pq.read_schema(project.root / FILE).names == ["row", "input:x", "input:id", "feature:x", "prediction"]
    project.model(lambda rows: 2.02 * rows["x"])
    project.judge(f"{PREDICTIONS} within 2%").is_("passed", "10 rows")
    project.judge(f"{PREDICTIONS} within 0.5%").is_("failed")
    project.judge(f'When "x" is increased by 1 / {PREDICTIONS}').is_("error", "takes no change")


def test_only_the_command_writes_it_and_says_what_changed(project):
    install(project).behave().is_(1, "not recorded yet", "mlbehave record")
    project.mlbehave("record", "--golden-set", "relase").is_(1, 'Did you mean "release"?')
    project.mlbehave("record", "--tags", "none").is_(1, "Nothing was recorded")
    project.mlbehave("record", "--golden-set", "release").is_(0, "is written")
    project.mlbehave("record").is_(0, "is up to date")
    project.behave().is_(0)
    project.edit("pipeline.py", "6 *", "5.5 *")
    project.behave().is_(1, "predictions differ")
    project.mlbehave("record").is_(0, "Its probabilities have changed")
    project.mlbehave("release").is_(1, f'{FILE} (the golden set "release") has changed')


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda project, content: content[:-99], "cannot be read as a golden set"),
        (lambda project, content: content[:300] + bytes(8) + content[308:], "cannot be read as a golden set"),
        (lambda project, content: pd.DataFrame({"x": [1]}).to_parquet(), "does not hold a golden set"),
        (lambda project, content: _in_a_later_version(project), "Upgrade mlbehave"),
    ],
)
def test_a_file_that_cannot_be_read_is_not_written_over(golden, recorded, damage, says):
    content = golden.write(FILE, damage(golden, recorded)).read_bytes()
    golden.mlbehave("record").is_(1, says)
    assert (golden.root / FILE).read_bytes() == content


def _in_a_later_version(project):
    table = pq.read_table(project.root / FILE)
    about = table.schema.metadata[b"mlbehave"].replace(b'"version": 1', b'"version": 3')
    pq.write_table(table.replace_schema_metadata({"mlbehave": about}), project.root / FILE)
    return (project.root / FILE).read_bytes()


def test_the_card_withholds_the_values_of_a_feature(golden, server):
    serve(golden, server, lambda rows: rows.assign(income=rows.income + 7_000_000))
    golden.configure(report="artifacts/card.md")
    golden.save_settings()
    golden.behave("Feature: F\n" + scenario("S", 'Given the service "m"', BOTH)).is_(1, "-> 7,000,0")
    card = golden.read("artifacts/card.md")
    assert "Golden set" in card
    assert "first feature that differs" in card
    assert "7,000,01" not in card.replace("\\", "") and "7,000,02" not in card.replace("\\", "")


def test_a_prepare_on_this_side_shows_no_served_feature(golden, server):
    server.predicts(lambda rows: predict(rows.assign(income=rows.income * 100)).to_numpy())
    golden.model(server.url, labels=LABELS, prepare=features)
    golden.judge(BOTH).is_("error", "does not show its features")
    golden.judge(PREDICTIONS).is_("failed", '"income" is first divided by 100')


def test_rounding_is_told_from_a_skew(golden):
    golden.model(lambda rows: predict(features(rows)).round(5), labels=LABELS)
    golden.judge(PREDICTIONS).is_("failed", "can come from float32")
