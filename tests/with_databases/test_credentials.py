"""A database's password comes from the environment, and reaches no output."""

import socket
import traceback
from urllib.parse import quote

import pytest
from databases import FEATURE, GIVEN, VARIABLE
from editing import NAME, editing
from harness import scenario
from postgresql_server import HOST, PASSWORD, USER

from mlbehave.errors import CannotJudge

ONE_ROW = "Then the number of rows should be 1"
SECRET = "sesame"


def refusal(source):
    """The error, after a look at all that a traceback would show of it."""
    with pytest.raises(CannotJudge) as raised:
        source.opened()
    assert SECRET not in "".join(traceback.format_exception(raised.value))
    return str(raised.value)


@pytest.fixture
def unconnected(monkeypatch):
    monkeypatch.setattr("adbc_driver_postgresql.dbapi.connect", lambda *_: pytest.fail("It tried to connect."))


def test_no_output_holds_the_password(postgresql, few, monkeypatch):
    project = postgresql.project
    project.configure(report=["artifacts/card.html", "artifacts/card.md"])
    postgresql.holds(few).query("select nothing", "mistyped")
    # The driver's own errors for the last two quote the password.
    broken = {"WRONG": f"{PASSWORD}5", "PERCENT": f"{PASSWORD}%zz", "ZERO": f"{PASSWORD}%00"}
    for variable, password in broken.items():
        monkeypatch.setenv(variable, postgresql.address.replace(PASSWORD, password))
        postgresql.name(variable, sql="select 1 as a", connection_variable=variable)
    failing = "".join(scenario(name, f'Given the data "{name}"', ONE_ROW) for name in ("mistyped", *broken))
    options = "--verbose", "--junit", "--junit-directory=artifacts", "--format=json", "--outfile=artifacts/behave.json"
    ran = project.behave(FEATURE + scenario("bad", *GIVEN, ONE_ROW) + failing, *options, "--format=plain")
    assert list(ran.verdicts.values()) == ["passed", "failed", *["error"] * 4]
    outputs = [ran.output, project.behave(None, "--verbose").output, project.mlbehave("check").is_(1, "refused").output]
    outputs.append(project.mlbehave("release").is_(1).output)
    with editing(project) as editor:
        text = "Feature: F\n" + scenario("wrong", 'Given the data "WRONG"', ONE_ROW)
        outputs += [editor.post(action, name=NAME, before=text).data.decode() for action in ("problems", "try")]
        assert all("refused the user name or the password" in each for each in outputs[-2:])
    files = [path for path in project.root.rglob("*") if path.is_file()]
    assert {"results.json", "card.html", "card.md", "behave.json", "TESTS-it.xml"} <= {path.name for path in files}
    assert not [each for each in outputs if SECRET in each]
    assert not [path for path in files if SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "connection",
    [
        "postgresql://me:sesame@{}/shop",
        "postgresql+psycopg://me:sesame/1@{}/shop",
        "postgresql://me@{}/shop?password=sesame",
        "postgresql://me@{}/shop?sslmode=disable&%70assword=sesame",
        "postgresql://me@{}/shop?sslpassword=sesame",
        "host={} password = sesame",
    ],
)
def test_a_password_in_the_settings_is_refused(postgresql, unconnected, connection):
    postgresql.name(sql="select 1", connection=connection.format(postgresql.address.split("@")[1].split("/")[0]))
    assert "holds a password" in refusal(postgresql)


@pytest.mark.parametrize("password", ["open@sesame", "open/sesame", "1/sesame"])
def test_no_part_of_a_password_is_taken_for_a_host(postgresql, unconnected, monkeypatch, password):
    monkeypatch.setenv(VARIABLE, postgresql.address.replace(PASSWORD, password))
    assert "write @ as %40 and / as %2F" in refusal(postgresql.query("select 1"))


def test_a_password_with_signs_and_a_user_who_may_only_read(postgresql, monkeypatch):
    password = "open@/?%:sesame"
    postgresql.execute("drop role if exists reader", f"create role reader login password '{password}'")
    address = postgresql.address.replace(f"{USER}:{PASSWORD}", f"reader:{quote(password, safe='')}")
    monkeypatch.setenv(VARIABLE, address.replace("postgresql:", "postgresql+psycopg:") + "?sslmode=disable")
    postgresql.query("select 1 as a").project.judge(ONE_ROW).is_("passed")
    assert "permission denied" in refusal(postgresql.query("select * from pg_authid"))


def test_the_password_alone_may_be_in_the_environment(postgresql, monkeypatch, tmp_path):
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "none"))
    postgresql.name(sql="select 1 as a", connection=postgresql.address.replace(f":{PASSWORD}", ""))
    assert "Set PGPASSWORD" in refusal(postgresql)
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    postgresql.project.judge(ONE_ROW).is_("passed")


@pytest.mark.parametrize(
    ("ending", "says"),
    [("2", "no database of that name"), ("?sslmode=require", "No encrypted connection"), ("?sesame", "with psql")],
)
def test_why_no_connection_came_about(postgresql, monkeypatch, ending, says):
    monkeypatch.setenv(VARIABLE, postgresql.address + ending)
    assert says in refusal(postgresql.query("select 1"))


def test_a_server_that_is_down_or_silent(postgresql, monkeypatch):
    monkeypatch.setattr("mlbehave.data.queries.CONNECT_SECONDS", 2)
    with socket.socket() as own:
        own.bind((HOST, 0))
        monkeypatch.setenv(VARIABLE, f"postgresql://{USER}:{PASSWORD}@{HOST}:{own.getsockname()[1]}/shop")
        assert "No server listens" in refusal(postgresql.query("select 1"))
        own.listen()
        assert "did not answer in time" in refusal(postgresql)
