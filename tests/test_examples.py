"""The example project, trained afresh, and the figures that the docs quote from it."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import joblib
import pandas as pd
import pytest
from local_server import Raw
from project import REPOSITORY, TestProject

STOP_THE_BAD_MODEL = "features/loans", "-D", "model.loan approval=artifacts/loans-unconstrained.joblib"


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    root = tmp_path_factory.mktemp("examples").resolve()
    for folder in "features", "steps", "models", "data", "artifacts/recorded":
        shutil.copytree(REPOSITORY / folder, root / folder)
    shutil.copy(REPOSITORY / "pyproject.toml", root)
    subprocess.run([sys.executable, "-m", "models.train"], cwd=root, check=True)
    return TestProject(root)


def test_the_default_run_is_green(examples):
    ran = examples.behave()
    assert ran.status == 0, ran.output
    assert set(ran.verdicts.values()) == {"passed"}
    assert "Ready to ship" in examples.read("artifacts/report.html")
    examples.mlbehave("release").is_(0, "READY TO SHIP")
    examples.mlbehave("check").is_(0, "no problem")


def test_each_example_notices_nine_faults_in_ten(examples, tmp_path):
    project = TestProject(shutil.copytree(examples.root, tmp_path / "project"))
    assert project.mlbehave("strength", "--at-least", "90%").is_(0).output.count("planted faults") == 8


def test_the_unconstrained_loan_model_is_stopped(examples):
    ran = examples.behave(None, *STOP_THE_BAD_MODEL)
    assert ran.status == 1

    def measured(name):
        return ran.scenarios[name]["steps"][-1]["evidence"][0]["measured"]

    assert measured("More income never hurts")["rows_broken"] == 113
    region = measured("Moving to the next region does not matter")
    assert (region["rows_broken"], round(region["worst"], 3)) == (31, 0.186)
    bands = ran.scenarios["No level of debt is served badly"]["steps"][-2]["evidence"][0]["listings"][0]["lines"]
    assert [line[2] for line in bands] == ["0.722", "0.734", "0.817"]
    readme = (REPOSITORY / "README.md").read_text("utf-8")
    assert '{} {} "{}"'.format(*STOP_THE_BAD_MODEL) in readme
    shown = readme.partition("```text\n")[2].partition("```")[0]
    assert " ".join(shown.split()) in " ".join(ran.output.split())


def test_two_clusters_are_not_as_recorded(examples, tmp_path):
    project = TestProject(shutil.copytree(examples.root, tmp_path / "project"))
    project.edit("models/iris.py", "n_clusters=3", "n_clusters=2")
    ran = project.behave(None, "features/iris").is_(1)
    measured = ran.scenarios["The clusters are as they were"]["steps"][-1]["evidence"][0]["measured"]
    assert measured == pytest.approx({"value": 0.7294301, "reference": 0.9071873}, abs=1e-7)


def test_the_census_model_with_proxies_is_stopped(examples):
    ran = examples.behave(None, "features/census", "-D", "model.high earners=artifacts/census-with-proxies.cbm")
    assert ran.verdicts["It does not use what it must not"] == "passed"
    assert ran.verdicts["Its inputs do not stand in for sex"] == "failed"


@pytest.mark.parametrize(
    "page",
    [
        page.relative_to(REPOSITORY).as_posix()
        for page in sorted([REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")])
        if "```gherkin" in page.read_text("utf-8")
        and page.name not in ("python.md", "serving.md")  # They have tests of their own.
    ],
)
def test_the_examples_in_the_docs_pass(examples, page, tmp_path):
    project = with_the_blocks_of(page, examples, tmp_path)
    project.behave().is_(0)
    project.mlbehave("check").is_(0)


def test_the_serving_page(examples, tmp_path, server):
    model = joblib.load(examples.root / "artifacts/loans-monotonic.joblib")

    def answer(request):
        rows = pd.DataFrame(**request.body["dataframe_split"])
        try:
            return {"predictions": rows.assign(approved=model.predict_proba(rows)[:, 1]).to_dict("records")}
        except ValueError:
            return Raw(400)

    server.answer, project = answer, with_the_blocks_of("docs/serving.md", examples, tmp_path)
    project.edit("features/0.feature", "1 second", "20 seconds")
    project.behave(None, "-D", f"model.loans api={server.address}/invocations").is_(0, "3 passed")


def with_the_blocks_of(page, examples, tmp_path):
    """A block whose first line is a comment with a file's name is that file. Other Gherkin is a feature."""
    project = TestProject(shutil.copytree(examples.root, tmp_path / "project"))
    shutil.rmtree(project.root / "features")
    text = (REPOSITORY / page).read_text("utf-8")
    for number, block in enumerate(text.split("```")[1::2]):
        language, _, body = block.partition("\n")
        if language == "gherkin":
            project.write(f"features/{number}.feature", body)
        elif language in ("toml", "python", "csv", "json"):
            name = body.partition("\n")[0].removeprefix("# ")
            project.write(name, body if language in ("toml", "python") else body.partition("\n")[2])
    if "```sh\nmlbehave record" in text:
        project.mlbehave("record").is_(0)
    return project


def test_the_commands_in_the_docs(examples, tmp_path):
    """The shell blocks of these pages, and the steps of the CI job that call the product, in their order."""
    project = TestProject(shutil.copytree(examples.root, tmp_path / "project"))
    for folder in project.root.glob("features/*"):
        if folder.name != "loans":
            shutil.rmtree(folder)
    shutil.copy(project.root / "artifacts/loans-monotonic.joblib", project.root / "artifacts/candidate.joblib")
    project.edit("pyproject.toml", "[tool.mlbehave]\n", "[tool.mlbehave]\nrequired_approvals = 1\n")
    lines = []
    for page in "release.md", "card.md":
        for block in (REPOSITORY / "docs" / page).read_text("utf-8").split("```")[1::2]:
            language, _, body = block.partition("\n")
            in_job = re.findall(r"run: ((?:ml)?behave .*)", body)
            lines += {"sh": [textwrap.dedent(body)], "yaml": in_job}.get(language, [])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {
        "PATH": path,
        "GITHUB_STEP_SUMMARY": "summary",
        "CANDIDATE": "model.loan approval=artifacts/candidate.joblib",
    }
    subprocess.run(["bash", "-ec", "\n".join(lines)], cwd=project.root, env=os.environ | environment, check=True)
    assert "Ready for approval" in project.read("summary")
    assert "No verdict and no rule has changed" in project.read("review.html")
    assert len(list(project.root.glob("reports/*.xml"))) == 2


def test_the_python_in_the_docs(examples, monkeypatch):
    section = (REPOSITORY / "docs/python.md").read_text("utf-8").partition("## A Keras callback")[0]
    code = "\n".join(block.partition("\n")[2] for block in section.split("```")[1::2])
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\ntest_the_candidate()\nassert not found"],
        cwd=examples.root,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "More income never hurts" in done.stdout


def test_the_commands_for_starting(examples, tmp_path):
    project = TestProject(shutil.copytree(examples.root, tmp_path / "project"))
    block = (REPOSITORY / "docs/starting.md").read_text("utf-8").partition("```sh\n")[2].partition("```")[0]
    for line in block.splitlines():
        project.mlbehave(*line.split()[1:]).is_(0)
    assert "Scenario:" in project.read("features/more.feature")
