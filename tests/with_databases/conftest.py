import os

import pandas as pd
import postgresql_server
import pytest
from databases import VARIABLE, Delta, Postgresql, Sqlite


@pytest.fixture(scope="session")
def address():
    with pytest.MonkeyPatch.context() as patch:
        for name in [each for each in os.environ if each.startswith("PG")]:
            patch.delenv(name)
        with postgresql_server.running() as running:
            yield running


@pytest.fixture
def postgresql(project, address, monkeypatch):
    monkeypatch.setenv(VARIABLE, address)
    database = Postgresql(project, address)
    database.execute("drop schema public cascade", "create schema public")
    return database


@pytest.fixture
def sqlite(project):
    database = Sqlite(project)
    database.execute("pragma user_version = 1")
    return database


@pytest.fixture
def delta(project):
    return Delta(project)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sqlite", "postgresql", "delta"])
def source(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def few(project):
    """Three rows, and a model that other processes can load too."""
    project.write("own.py", "def double(rows):\n    return 2 * rows['a']\n")
    project.settings["models"]["m"] = {"function": "own:double"}
    return pd.DataFrame({"a": [1, 2, 3], "kind": ["x", "y", None]})
