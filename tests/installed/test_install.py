"""Outside the checkout, in a new environment, mlbehave runs a user's feature file."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
STATIC = "tools/editor/static"
FILES = {
    "pyproject.toml": '[tool.behave]\npaths = ["features"]\nrunner = "mlbehave.runner:Runner"\n',
    "steps/library.py": "import mlbehave.steps\n",
    "rows.csv": "size\n1\n2\n3\n4\n",
    "train.py": (
        "import catboost, pandas\n"
        "rows = pandas.read_csv('rows.csv')\n"
        "model = catboost.CatBoostRegressor(20, verbose=False, allow_writing_files=False)\n"
        "model.fit(rows, rows['size']).save_model('model.cbm')\n"
    ),
    "features/size.feature": (
        "Feature: Size\n"
        '  Background:\n    Given the model "model.cbm"\n    And the data "rows.csv"\n'
        '  Scenario: Right\n    When "size" is increased by 1\n    Then the prediction should not decrease\n'
        '  Scenario: Wrong\n    When "size" is increased by 1\n    Then the prediction should decrease\n'
    ),
}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, REPOSITORY], check=True)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (REPOSITORY / ".git").exists():
        pytest.skip("This copy is not a git clone.")
    return f"git+{REPOSITORY.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_users_project(python, source, tmp_path):
    subprocess.run([python, "-m", "pip", "uninstall", "--yes", "mlbehave"], check=True)
    subprocess.run([python, "-m", "pip", "install", "--no-compile", source(tmp_path / "dist")], check=True)
    (package,) = python.parents[1].glob("**/site-packages/mlbehave")
    assert {each.name for each in (package / STATIC).iterdir()} == {
        each.name for each in (REPOSITORY / "src/mlbehave" / STATIC).iterdir()
    }
    assert "MIT License" in (package / STATIC / "codemirror.LICENSE.txt").read_text("utf-8")
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    subprocess.run([python, "train.py"], cwd=tmp_path, check=True)
    done = subprocess.run([python.with_name("behave")], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "1 passed, 1 failed" in done.stdout, done.stdout + done.stderr
    done = subprocess.run(
        [python.with_name("mlbehave"), "edit"], cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, "the extra [editor]" in done.stdout + done.stderr) == (1, True)
