"""Serve the loan model with MLflow, run its scenarios against the server, and stop it.

python -m serving.run [--skew] [options for behave]
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

from models import ARTIFACTS, loans
from serving.server import mlflow_server

HERE = Path(__file__).parent


def package(folder: Path) -> None:
    import mlflow.models
    import mlflow.pyfunc

    warnings.filterwarnings("ignore", module="mlflow")  # Advice on type hints and examples.
    mlflow.pyfunc.save_model(
        folder,
        python_model=HERE / "loans_model.py",
        artifacts={"model": str(ARTIFACTS / "loans-monotonic.joblib")},
        signature=mlflow.models.infer_signature(loans.applicants()[["income", "debt_ratio"]]),
        pip_requirements=[],
    )


def main(*options: str) -> int:
    os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false")
    os.environ["LOANS_SKEW"] = "yes" * ("--skew" in options)
    ARTIFACTS.mkdir(exist_ok=True)
    loans.train()
    subprocess.run([sys.executable, "-m", "mlbehave", "record", "--golden-set", "release"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        print("Starting MLflow's server", flush=True)
        package(Path(folder, "loans"))
        with mlflow_server(Path(folder, "loans")) as address:
            redirects = "-D", f"model.loans api={address}/invocations", "-D", "model.loan approval=loans api"
            own = [each for each in options if each != "--skew"]
            paths = "serving", "features/loans/approval.feature"
            return subprocess.call([sys.executable, "-m", "behave", *paths, *redirects, *own])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
