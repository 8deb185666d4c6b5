"""A release vouches only for what ran: the files and options that a run read, and results that it could write."""

import ctypes
import errno
import os
import py_compile
import subprocess
import sys
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from harness import scenario

from mlbehave.fingerprints import Fingerprint
from mlbehave.release.approvals import Approval, findings_digest
from mlbehave.reporting.exports import remove_earlier_files, write_failing_rows
from mlbehave.reporting.results import Results
from mlbehave.runner.opened_files import Inotify
from mlbehave.runner.outputs import Outputs
from mlbehave.tools.cli import main
from mlbehave.tools.commands import new_file

GIVEN = 'Given the model "m"', 'And the data "d"'
GOOD = "Feature: F\n" + scenario("good", *GIVEN, "Then the prediction should be above 0")
FUNCTION = "def double(rows):\n    return 2 * rows['a']\n"
only_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify and limits on a file's size")


@pytest.fixture(autouse=True)
def files(project):
    project.data("a\n1\n3\n", ending="csv")
    project.write("own.py", FUNCTION)
    project.settings["models"]["m"] = {"function": "own:double"}


@pytest.fixture
def release(project, capsys):
    """Gives what `mlbehave release` prints."""

    def decide(*options):
        with chdir(project.root):
            status = main(["release", *options])
        output = "".join(capsys.readouterr())
        assert (status == 0) == output.startswith("READY"), output
        return output

    return decide


def weights(factor):
    return pd.DataFrame({"factor": [factor]}).to_parquet()


@only_linux
def test_weights_that_compiled_code_reads(project, release, tmp_path_factory):
    outside = tmp_path_factory.mktemp("store")
    inside = [project.write(name, weights(2)) for name in ("w/2/a.parquet", "newest/v1.parquet", "w/other.parquet")]
    for name in "b2.parquet", "c.txt":
        (outside / name).write_bytes(weights(2))
    code = f"""
        import glob, pyarrow as pa, pyarrow.parquet as pq
        N = 2
        for path in "/".join(["w", str(N), "a"]) + ".parquet", max(glob.glob("newest/*")), f"{outside}/b{{N}}.parquet":
            pq.read_table(pa.memory_map(path))
        open("{outside}/c" + ".txt", "rb").read()
        pq.write_table(pa.table({{"a": [1]}}), "made" + ".parquet")
        """
    project.write("steps/load.py", code)
    project.behave(GOOD).is_(0)
    for name in "README.md", "notes.txt", "w/other.parquet", "w/2/new.parquet", "made.parquet":
        project.write(name, weights(3))
    assert "READY" in release()[:5]
    for path in *inside[:2], outside / "b2.parquet", outside / "c.txt":
        path.write_bytes(weights(-2))
        assert f"{path.name} has changed since the run" in release()
        path.write_bytes(weights(2))
    project.write("newest/v2.parquet", weights(-2))
    assert "the folder newest, which holds other files now" in release()


@only_linux
def test_what_linux_tells_of_reads(tmp_path):
    paths = read, held, replaced, written, _untouched = [tmp_path / name for name in "abcde"]
    for path in paths:
        path.write_text("1")
    inotify, libc = Inotify(), ctypes.CDLL(None)
    inotify.watch(tmp_path)
    subprocess.run(["cat", read, replaced], check=True, capture_output=True)
    handle = libc.open(bytes(held), os.O_RDONLY)
    for path in replaced, written:
        path.write_text("2")
    written.read_text()
    written.write_text("3")
    inotify.close()
    os.close(handle)
    assert (inotify.files_read(), inotify.is_complete) == ({read: True, held: True, replaced: False}, True)


def test_where_the_system_does_not_tell_any_saved_file_counts(project, release):
    project.write("w/a.bin", "1")
    project.write(
        "environment.py", "from mlbehave.runner.opened_files import OpenedFiles\nOpenedFiles.saw_every_read = 0"
    )
    project.behave(GOOD, "--junit").is_(0)
    project.write("README.md", "")
    assert "READY" in release()[:5]
    project.write("w/a.bin", "2")
    assert "w/a.bin was saved after the run" in release()


def test_an_approval_holds_on_a_machine_that_sees_fewer_reads():
    first, second = (Fingerprint("other", name, name, "1", may_vary=True) for name in ("v1.cbm", "v2.cbm"))
    approval = Approval("Risk", "Read.", findings_digest(Results()), [first])
    assert approval.differences(Results(files=[])) == []
    assert approval.differences(Results(files=[replace(first, sha256="2")])) == ["v1.cbm"]
    assert approval.differences(Results(files=[second])) == ["v1.cbm", "v2.cbm"]


def test_files_that_are_saved_while_they_load(project, release):
    def save(name):
        return f'import subprocess, sys\nsubprocess.run([sys.executable, \'-c\', \'open("{name}", "a").write("#")\'])\n'

    project.write("own.py", FUNCTION + save("own.py"))
    project.write("steps/own_steps.py", save("pyproject.toml") + save("steps/own_steps.py"))
    project.behave(GOOD).is_(0)
    output = release()
    for name in "own.py", "pyproject.toml", "steps/own_steps.py":
        assert f"- {name} has changed since the run" in output


def test_old_bytecode_does_not_run_in_place_of_a_saved_function(project):
    saved = (source := project.root / "own.py").stat().st_mtime_ns
    py_compile.compile(source)
    project.edit("own.py", "2 *", "0 *")
    os.utime(source, ns=(saved, saved))
    project.behave(GOOD).is_(1, "1 failed")


def test_options_that_the_run_read(project, release):
    project.write("environment.py", "def before_all(context): context.config.userdata.getfloat('floor', 0.9)\n")
    ran = project.behave(GOOD, "-D", "floor=0.125", "-D", "unread=1").is_(0)
    assert "0.125" not in str(ran.results)
    assert "made with -D floor," in release()
    assert "another value for -D floor" in release("-D", "floor=0.9")
    assert "READY" in release("-D", "floor=0.125")[:5]


def test_behaves_own_settings_count(project, release):
    project.write("other.csv", "a\n5\n")
    project.write("behave.ini", "[behave.userdata]\ndata.d = other.csv\n")
    project.behave(GOOD).is_(0)
    project.write("tox.ini", "[tox]\n")
    assert "READY" in release()[:5]
    project.write("tox.ini", "[behave]\nstop = true\n")
    assert "tox.ini is new" in release()
    project.write("tox.ini", "not a settings file")
    assert "behave cannot use its settings" in release()


def test_an_older_run_leaves_a_newer_one_alone(project):
    project.configure(report="card.md")
    project.save_settings()
    older, newer = (Outputs(Results(problems=[f"the {name} run"]), project.root) for name in ("older", "newer"))
    older.begin()
    newer.begin()
    newer.finish()
    older.finish()
    for name in "artifacts/results.json", "card.md":
        assert ("newer run" in project.read(name), "older run" in project.read(name)) == (True, False)


@only_linux
def test_a_full_disk_loses_no_verdict_and_leaves_no_old_one(project, release):
    project.configure(report="card.md")
    project.behave(GOOD).is_(0)
    project.write("features/bad.feature", GOOD.replace("above 0", "above 9"))
    full = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", *project.command(None, "--junit")]
    project._run(full, {"PYTHONDONTWRITEBYTECODE": "1"}).is_(
        1, "1 passed, 1 failed", "good.csv cannot be written: File too", "results.json cannot be", "reports cannot be"
    )
    assert not (project.root / "card.md").exists()
    assert "no run to go by" in release()


def test_a_draft_that_cannot_be_written_leaves_no_file(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(OSError, match=r"No space left.*new\.feature"):
        new_file(tmp_path / "new.feature", "Feature: F")
    assert not (tmp_path / "new.feature").exists()


def test_a_file_of_failing_rows_that_excel_holds_open(tmp_path, monkeypatch):
    rows, unlink = pd.DataFrame({"row": [1]}), Path.unlink
    held = tmp_path / write_failing_rows(rows, "s", tmp_path)

    def locked(path, missing_ok=False):
        if path == held:
            raise PermissionError(errno.EACCES, "The file is in use")
        unlink(path, missing_ok)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", locked)
        remove_earlier_files(tmp_path, ())
        assert write_failing_rows(rows, "s", tmp_path).endswith("s-2.csv")
    remove_earlier_files(tmp_path, ())
    assert list(held.parent.iterdir()) == []


@only_linux
def test_weights_outside_the_project_by_a_computed_path(project, release, tmp_path_factory):
    store, beside = tmp_path_factory.mktemp("store"), tmp_path_factory.mktemp("beside")
    paths = [store / name for name in ("a/w.bin", "b/v2/w.bin", "c d/w.bin", "e/w.bin")] + [beside / "inner/w.bin"]
    paths += [project.root / ".cache/w.bin", project.root / "mapped.bin"]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"1")
    project.write("conf.json", f'{{"weights": "{paths[2]}"}}')
    project.write("runs.txt", "0")
    code = f"""
        import json, os, pathlib, numpy, pyarrow
        def before_all(context):
            beside = pathlib.Path.cwd().parents[1] / "{beside.name}" / "inner" / "w.bin"
            hidden = ".cache/w" + ".bin"
            named = json.load(open("conf.json"))["weights"], context.config.userdata["weights"]
            for path in os.environ["WEIGHTS"], os.getenv("STORE") + "/v2/w.bin", *named, beside, hidden:
                pyarrow.memory_map(str(path)).close()
            numpy.memmap("mapped.bin")
            with open("runs.txt", "r+") as file:
                file.write("10")
        """
    project.write("environment.py", code)
    option = "-D", f"weights={paths[3]}"
    project.behave(GOOD, *option, WEIGHTS=str(paths[0]), STORE=str(store / "b")).is_(0)
    project.write("runs.txt", "2")
    assert "READY" in release(*option)[:5]
    for path in paths:
        path.write_bytes(b"2")
        assert f"{path.parent.name}/{path.name} has changed".removeprefix(f"{project.root.name}/") in release(*option)
        path.write_bytes(b"1")


@only_linux
def test_a_full_disk_under_one_of_behaves_formats_loses_no_verdict(project, release):
    ran = project.behave(
        GOOD + scenario("more", *GIVEN, "Then the prediction should be above 1"), "-fplain", "-o/dev/full"
    )
    assert ran.is_(1, "/dev/full cannot be written: No space left").verdicts == {"good": "passed", "more": "passed"}
    assert "/dev/full cannot be written" in release()
