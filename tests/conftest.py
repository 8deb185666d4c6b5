import signal

import numpy as np
import pandas as pd
import pytest
from harness import TestProject
from hypothesis import HealthCheck, settings
from local_server import LocalServer
from sklearn.ensemble import GradientBoostingClassifier

settings.register_profile(
    "seeded", derandomize=True, max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, and the commands that tests stop with it would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return TestProject((tmp_path / "project").resolve())


@pytest.fixture
def line(project):
    """Five rows, and a model that predicts x."""
    project.data(
        pd.DataFrame(
            {
                "x": [1, 2, 3, 4, 5],
                "y": [1.0, 2.5, 2.0, 4.0, np.nan],
                "kind": ["a", "a", "b", "b", None],
                "plan": ["free", "plus", "team", "free", "plus"],
            }
        )
    )
    project.model(lambda rows: rows["x"])
    return project


@pytest.fixture
def asked_once(monkeypatch):
    """For counting a model's rows: none is sent again to check whether its answer depends on the batch."""
    monkeypatch.setattr("mlbehave.models.predictor.depends_on_batch", lambda *_: False)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("mlbehave.models.service_connection.FIRST_PAUSE", 0.001)
    with LocalServer() as running:
        yield running


class Loans:
    """A booster that has learned noise, and its own answers to check ours against."""

    inputs = ("income", "debt", "region")

    def __init__(self):
        random, count = np.random.default_rng(1), 1500
        rows = pd.DataFrame(
            {
                "income": random.lognormal(4, 0.5, count),
                "debt": random.uniform(0, 0.8, count),
                "region": random.integers(0, 4, count),
            }
        )
        rows["approved"] = random.random(count) < 1 / (1 + np.exp(6 * (rows.debt - 0.35) - 0.04 * (rows.income - 60)))
        self.rows, seen = rows[:400], rows[400:]
        self.model = GradientBoostingClassifier(n_estimators=40, random_state=0)
        self.model.fit(seen[list(self.inputs)], seen.approved)

    def chance(self, **changes):
        return self.model.predict_proba(self.rows.assign(**changes)[list(self.inputs)])[:, 1]

    def install(self, project, **settings):
        project.data(self.rows)
        project.model(self.model, target="approved", labels={"approved": True, "declined": False}, **settings)


@pytest.fixture(scope="session")
def trained_loans():
    return Loans()


@pytest.fixture
def loans(project, trained_loans):
    trained_loans.install(project)
    return trained_loans
