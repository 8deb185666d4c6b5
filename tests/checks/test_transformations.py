"""Functions against tables of results, and against what was recorded."""

import json

import numpy as np
import pandas as pd
import pytest
from harness import REPOSITORY, scenario

from mlbehave.project.records import read_records

CASES = 'Given the transformation "t" / And these cases: / | n | day | / | 1 | 2024-03-01 | / | | 2024-03-02 |'


def judge(project, function, then, **settings):
    project.code("transformations", "t", function, **settings)
    return project.judge(f"{CASES} / Then {then}")


@pytest.mark.parametrize(
    ("function", "right", "wrong"),
    [
        (lambda rows: rows.n / 3, "| x | / | 0.33333333 | / | |", "| x | / | 0.33333333 | / | 0 |"),
        (lambda rows: (rows.n * 1000).to_numpy(), "| x | / | 1,000 | / | |", "| x | / | 1,001 | / | |"),
        (lambda rows: [2**60 + 1, 2], f"| x | / | {2**60 + 1} | / | 2 |", f"| x | / | {2**60} | / | 2 |"),
        (
            lambda rows: [1.7e9, np.float32(1 / 3)],
            "| x | / | 1700000000 | / | 0.3333333 |",
            "| x | / | 1700000120 | / | 0.3333333 |",
        ),
        (lambda rows: rows.n.isna(), "| x | / | no | / | TRUE |", "| x | / | yes | / | true |"),
        (lambda rows: ["007", "a"], '| x | / | 007 | / | "a" |', "| x | / | 7 | / | a |"),
        (
            lambda rows: rows.day + pd.Timedelta(days=1),
            "| x | / | 2 March 2024 | / | 2024-03-03 |",
            "| x | / | 2024-03-02 | / | soon |",
        ),
        (
            lambda rows: rows.day.dt.tz_localize("Asia/Tokyo"),
            "| x | / | 2024-02-29 15:00Z | / | 2024-03-02 |",
            "| x | / | 2024-03-01 00:00Z | / | 2024-03-02 |",
        ),
        (lambda rows: rows.day.diff(), "| x | / | | / | 1 day |", "| x | / | | / | 2 days |"),
        (
            lambda rows: rows.assign(double_n=rows.n * 2),
            "| Double n | / | 2 | / | |",
            "| double n | n | / | 2 | 2 | / | | |",
        ),
        (lambda rows: rows.dropna(), "| n | / | 1 |", "| n | / | 1 | / | |"),
        (lambda rows: rows.groupby("n").size().rename("size"), "| n | size | / | 1 | 1 |", "| n | size | / | 1 | 2 |"),
    ],
)
def test_a_table_of_results(project, function, right, wrong):
    judge(project, function, f"the result should be: / {right}", dates=["day"]).is_("passed")
    judge(project, function, f"the result should be: / {wrong}", dates=["day"]).is_("failed")


def test_the_evidence_and_a_tolerance(project):
    table = "/ | days | / | 1.1 | / | 2 |"
    judged = judge(project, lambda rows: rows.N.fillna(2), f"the result should be: {table}", inputs=["N"]).is_(
        "failed", "1 of 2 rows"
    )
    assert judged.evidence.listings[0].lines == [["1", "days", '"1.1"', "1"]]
    judge(project, lambda rows: rows.n.fillna(2), f"the result should be within 10% of: {table}").is_("passed")
    judge(project, lambda rows: rows, f"the result should be: {table}").is_("error", 'Did you mean "day"?')
    judge(project, lambda rows: None, f"the result should be: {table}").is_("error", "gave a NoneType")
    judge(project, lambda rows: rows.n.astype(int), f"the result should be: {table}").is_(
        "failed", "refused these rows"
    )


def test_refusals(project):
    def strict(rows):
        raise ValueError("Too early.")

    judge(project, strict, "it should be refused").is_("passed")
    judge(project, strict, 'they should be refused with "too early"').is_("passed")
    judge(project, strict, 'it should be refused with "too late"').is_("failed", "in other words")
    judge(project, lambda rows: rows.n.astype(int), "it should be refused").is_("failed", "Row 1 was accepted")
    judge(project, lambda rows: rows["m"], "it should be refused").is_("error", "looks like a slip")
    judge(project, lambda rows: rows["m"], 'it should be refused with "m"').is_("error", "looks like a slip")
    judge(project, lambda rows: rows.n + "a", "it should be refused").is_("error", "looks like a slip")
    judge(project, lambda rows: rows["m"], 'it should be refused with "KeyError"').is_("passed")
    project.judge("Given these cases: / | n | / | 1 | / Then it should be refused").is_("error", "No transformation")


class TestRecorded:
    FILE = "artifacts/recorded/features/it.json"

    @pytest.fixture(autouse=True)
    def files(self, project):
        project.data(pd.DataFrame({"x": [1.0, 2, 4, np.nan], "kind": list("aabb")}))
        project.write(
            "own.py", "def t(rows): return rows.assign(x=rows.x / 3, at=__import__('pandas').Timestamp('2024-01-02'))\n"
        )
        project.configure(transformations={"t": {"function": "own:t"}})
        average = 'Then the average "x" should match its recorded value'
        outline = scenario("o", 'Given only rows where "kind" is "<k>"', average, "Examples:", "|k|", "|a|", "|b|")
        self.feature = 'Feature: F\nBackground:\nGiven the data "d"\n' + "".join(
            [
                scenario("twice", average, 'When "x" is increased by 1', f"{average} within 0.5"),
                scenario("groups", f'{average} in every "kind"'),
                scenario("table", 'Given the transformation "t"', "Then the result should match its recorded value"),
                scenario("other", 'Then the column "x" should be 9'),
                outline.replace("Scenario", "Scenario Outline"),
            ]
        )
        project.command(self.feature)

    def verdicts(self, project):
        return [verdict for name, verdict in project.behave().verdicts.items() if name != "other"]

    def test_only_record_writes_and_a_run_notices_every_move(self, project):
        project.behave().is_(1, "no recorded value", "mlbehave record")
        assert not (project.root / "artifacts/recorded").exists()
        results = project.read("artifacts/results.json")
        project.mlbehave("record").is_(0, 'twice: average "x" (2): (none) -> 3.3333333', "o (b)")
        assert project.read("artifacts/results.json") == results
        assert self.verdicts(project) == ["passed"] * 5
        stored = project.read(self.FILE)
        assert json.loads(stored) == json.loads((REPOSITORY / "tests/stored/recorded-1.json").read_text())

        project.data(pd.DataFrame({"x": [1.0, 2, 4.0001, np.nan], "kind": list("aabb")}))
        assert self.verdicts(project) == ["failed", "failed", "failed", "passed", "failed"]
        assert project.read(self.FILE) == stored
        project.mlbehave("record").is_(
            0, '"kind" is "b": 4 -> 4.0001', "result, x, row 3: 1.33333333333 -> 1.33336666667"
        )
        assert self.verdicts(project) == ["passed"] * 5

        project.data(pd.DataFrame({"x": [1.0, 2, 4.0001, 3], "kind": list("aabc")}))
        project.behave().is_(1, 'no recorded value for the average "x" where "kind" is "c"')

    def test_nothing_is_lost_or_taken_from_a_scenario_that_does_not_pass(self, project):
        project.mlbehave("record").is_(0)
        stored = read_records(project.root, "features/it.feature").scenarios
        project.data(pd.DataFrame({"x": [5.0, 6], "kind": list("ab")}))
        project.edit("features/it.feature", "Scenario: groups\n", 'Scenario: groups\nThen the column "x" should be 9\n')
        project.edit("features/it.feature", "  Scenario: twice", "@slow\nScenario: twice")
        project.edit("features/it.feature", "    |b|\n", "")
        project.mlbehave("record", "--tags", "not @slow").is_(1, "did not pass", 'o (b): average "x": 4 -> (none)')
        now = read_records(project.root, "features/it.feature").scenarios
        assert [name for name in stored if stored[name] == now.get(name)] == ["twice", "groups"]
        project.write(self.FILE, '{"format": "mlbehave recorded values", "version": 9}')
        project.mlbehave("record").is_(1, "Upgrade mlbehave")
        assert '"version": 9' in project.read(self.FILE)

    def test_a_release_depends_on_them(self, project):
        project.edit("features/it.feature", '"x" should be 9', '"kind" should not be missing')
        project.write(self.FILE, (REPOSITORY / "tests/stored/recorded-1.json").read_bytes())
        project.behave().is_(0)
        project.edit(self.FILE, "2.33333333333", "2.4")
        project.mlbehave("release").is_(1, f"{self.FILE} has changed")
