"""Time 100,000 rows through a real server, beside a bare client that sends the same batches.

python benchmarks/services.py [ROWS] [ROUNDS], with mlflow, mlserver and mlserver-sklearn installed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

sys.path.insert(0, str(Path(__file__).parent.parent))
from serving.server import HOST, free_port, mlflow_server, running

BARE_CLIENT = """
import json, sys
from concurrent.futures import ThreadPoolExecutor
import pandas as pd, urllib3

url, rows, pool = sys.argv[1], pd.read_parquet("rows.parquet"), urllib3.PoolManager(maxsize=4)

def send(start):
    some = rows[start : start + 1000]
    if url.endswith("invocations"):
        body = {"dataframe_split": some.to_dict("split", index=False)}
        return pool.request("POST", url, json=body).json()["predictions"]
    tensors = [{"name": n, "shape": [len(c), 1], "datatype": "FP64", "data": c.tolist()} for n, c in some.items()]
    body = {"inputs": tensors, "parameters": {"content_type": "pd"}, "outputs": [{"name": "predict_proba"}]}
    return pool.request("POST", url, json=body).json()["outputs"][0]["data"]

assert all(ThreadPoolExecutor(4).map(send, range(0, len(rows), 1000)))
"""
FEATURE = """Feature: F
Scenario: S
Given the service "m"
And the data "rows.parquet"
Then the probability should be at least 0
"""


def seconds(command: list[str], folder: Path) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *command], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def compare(name: str, url: str, field: str, folder: Path, rounds: int) -> None:
    def behave(ask_twice: str) -> float:
        (folder / "pyproject.toml").write_text(
            '[tool.behave]\npaths = ["features"]\nrunner = "mlbehave.runner:Runner"\n'
            f'[tool.mlbehave.models.m]\nurl = "{url}"\nprobabilities = "{field}"\nask_twice = {ask_twice}\n'
        )
        return seconds(["-m", "behave"], folder)

    runs = [(behave("true"), behave("false"), seconds(["bare.py", url], folder)) for _ in range(rounds + 1)][1:]
    times = " | ".join(f"{median(each):.2f}" for each in zip(*runs, strict=True))
    ratios = " | ".join(f"{median(run[place] / run[2] for run in runs):.2f}" for place in (0, 1))
    print(f"| {name} | {times} | {ratios} |", flush=True)


def main(count: int = 100_000, rounds: int = 5) -> None:
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    import mlflow.sklearn

    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(count, 10))).add_prefix("x")
    model = HistGradientBoostingClassifier().fit(rows[:5000], rows[:5000].sum(axis=1) > 0)
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        server = {"host": HOST, "http_port": port, "grpc_port": free_port(), "metrics_endpoint": None}
        served = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "m.joblib"}}
        for path, text in {
            "bare.py": BARE_CLIENT,
            "features/it.feature": FEATURE,
            "steps/library.py": "import mlbehave.steps",
            "settings.json": json.dumps({**server, "parallel_workers": 0}),
            "model-settings.json": json.dumps(served),
        }.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(text)
        rows.to_parquet(folder / "rows.parquet")
        joblib.dump(model, folder / "m.joblib")
        options = {"pyfunc_predict_fn": "predict_proba", "serialization_format": "cloudpickle", "pip_requirements": []}
        mlflow.sklearn.save_model(model, folder / "mlflow", **options)
        print(
            "| Server | behave, s | Asking once, s | Bare client, s | Ratio | Ratio, asking once |",
            "|---" * 6 + "|",
            sep="\n",
        )
        with running(["mlserver", "start", name], port, "/v2/models/m/ready") as address:
            compare("MLServer", f"{address}/v2/models/m/infer", "predict_proba", folder, rounds)
        with mlflow_server(folder / "mlflow") as address:
            compare("MLflow", f"{address}/invocations", "predictions", folder, rounds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
