"""Time 100,000 rows through a real server, beside a bare client that sends the same batches.

python benchmarks/services.py [ROWS] [ROUNDS], with mlflow, mlserver and mlserver-sklearn installed.

The language model gets a hundredth of the rows. Its server is a stand-in that answers in 50 ms, since the time of a
real model would hide the client's.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.multioutput import MultiOutputRegressor

sys.path.insert(0, str(Path(__file__).parent.parent))
from serving.server import HOST, free_port, mlflow_server, running
from tests.local_server import LocalServer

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
    body = {"inputs": tensors, "parameters": {"content_type": "pd"}, "outputs": [{"name": sys.argv[2]}]}
    return pool.request("POST", url, json=body).json()["outputs"][0]["data"]

assert all(ThreadPoolExecutor(4).map(send, range(0, len(rows), 1000)))
"""
BARE_CHAT_CLIENT = """
import sys
from concurrent.futures import ThreadPoolExecutor
import pandas as pd, urllib3

url, rows, pool = sys.argv[1], pd.read_parquet("texts.parquet"), urllib3.PoolManager(maxsize=4)

def send(text):
    body = {"model": "m", "messages": [{"role": "user", "content": f"Is this spam? {text}"}]}
    return pool.request("POST", url, json=body).json()["choices"][0]["message"]["content"]

assert set(ThreadPoolExecutor(4).map(send, rows.text)) == {"no"}
"""
FEATURE = """Feature: F
Scenario: S
Given the service "m"
And the data "{}.parquet"
Then {}
"""
SECONDS_A_REPLY = 0.05


class Case(NamedTuple):
    """A model's settings but for its address, a rule about it, and the bare client's script with its last arguments."""

    settings: str
    rule: str
    bare: tuple[str, ...]
    data: str = "rows"


def with_probabilities(field: str) -> Case:
    return Case(f'probabilities = "{field}"', "the probability should be at least 0", ("bare.py", field))


OUTPUTS = Case('outputs = ["a", "b", "c"]', 'the output "b" should be below 1000', ("bare.py", "predict"))
CHAT = Case(
    'protocol = "openai"\nmodel = "m"\nprompt = "Is this spam? {text}"\nlabels = ["yes", "no"]\nmax_requests = 100_000',
    'the prediction should be "no"',
    ("chat.py",),
    "texts",
)


def seconds(command: list[str], folder: Path) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *command], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def compare(name: str, url: str, case: Case, folder: Path, rounds: int) -> None:
    def behave(ask_twice: str) -> float:
        (folder / "pyproject.toml").write_text(
            '[tool.behave]\npaths = ["features"]\nrunner = "mlbehave.runner:Runner"\n'
            f'[tool.mlbehave.models.m]\nurl = "{url}"\n{case.settings}\nask_twice = {ask_twice}\n'
        )
        return seconds(["-m", "behave"], folder)

    def turn() -> tuple[float, float, float]:
        default, (script, *more) = behave("true"), case.bare
        once = default if case is CHAT else behave("false")  # A language model is never asked twice.
        return default, once, seconds([script, url, *more], folder)

    (folder / "features/it.feature").write_text(FEATURE.format(case.data, case.rule))
    runs = [turn() for _ in range(rounds + 1)][1:]
    times = " | ".join(f"{median(each):.2f}" for each in zip(*runs, strict=True))
    ratios = " | ".join(f"{median(run[place] / run[2] for run in runs):.2f}" for place in (0, 1))
    print(f"| {name} | {times} | {ratios} |", flush=True)


def slow_reply(prompt: str) -> str:
    time.sleep(SECONDS_A_REPLY)
    return "no"


def main(count: int = 100_000, rounds: int = 5) -> None:
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    import mlflow.sklearn

    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(count, 10))).add_prefix("x")
    model = HistGradientBoostingClassifier().fit(rows[:5000], rows[:5000].sum(axis=1) > 0)
    several = MultiOutputRegressor(HistGradientBoostingRegressor()).fit(rows[:5000], rows.iloc[:5000, :3])
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        server = {"host": HOST, "http_port": port, "grpc_port": free_port(), "metrics_endpoint": None}
        served = {"implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "m.joblib"}}
        for path, text in {
            "bare.py": BARE_CLIENT,
            "chat.py": BARE_CHAT_CLIENT,
            "features/it.feature": "",
            "steps/library.py": "import mlbehave.steps",
            "settings.json": json.dumps({**server, "parallel_workers": 0}),
            **{f"{each}/model-settings.json": json.dumps({"name": each, **served}) for each in ("m", "several")},
        }.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(text)
        rows.to_parquet(folder / "rows.parquet")
        pd.DataFrame({"text": [f"Message {n}" for n in range(count // 100)]}).to_parquet(folder / "texts.parquet")
        joblib.dump(model, folder / "m/m.joblib")
        joblib.dump(several, folder / "several/m.joblib")
        options = {"pyfunc_predict_fn": "predict_proba", "serialization_format": "cloudpickle", "pip_requirements": []}
        mlflow.sklearn.save_model(model, folder / "mlflow", **options)
        print(
            "| Server | behave, s | Asking once, s | Bare client, s | Ratio | Ratio, asking once |",
            "|---" * 6 + "|",
            sep="\n",
        )
        with running(["mlserver", "start", name], port, "/v2/models/m/ready") as address:
            compare("MLServer", f"{address}/v2/models/m/infer", with_probabilities("predict_proba"), folder, rounds)
            compare("MLServer, 3 outputs", f"{address}/v2/models/several/infer", OUTPUTS, folder, rounds)
        with mlflow_server(folder / "mlflow") as address:
            compare("MLflow", f"{address}/invocations", with_probabilities("predictions"), folder, rounds)
        with LocalServer() as chat:
            chat.chats(slow_reply)
            compare("A language model", f"{chat.address}/v1/chat/completions", CHAT, folder, rounds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
