"""Starting a server on this machine, and stopping it."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import urllib3

HOST, SECONDS_TO_START = "127.0.0.1", 120


def free_port() -> int:
    with socket.create_server((HOST, 0)) as taken:
        return taken.getsockname()[1]


def mlflow_server(model: Path) -> AbstractContextManager[str]:
    port = free_port()
    options = "--model-uri", str(model), "--host", HOST, "--port", str(port), "--env-manager", "local"
    return running(["mlflow", "models", "serve", *options], port, "/ping")


@contextmanager
def running(command: list[str], port: int, health: str) -> Iterator[str]:
    """Gives its address once the path `health` answers. The command is one of this Python's own."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment, address = {**os.environ, "PATH": path, "MLFLOW_DISABLE_TELEMETRY": "true"}, f"http://{HOST}:{port}"
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            deadline = time.monotonic() + SECONDS_TO_START
            while not _is_up(address + health):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    sys.exit(f"The server did not start.\n{log.read().decode(errors='replace')}")
                time.sleep(0.2)
            yield address
        finally:
            _stop(server)


def _is_up(url: str) -> bool:
    with suppress(urllib3.exceptions.HTTPError):
        return urllib3.request("GET", url, retries=False, timeout=2).status == 200
    return False


def _stop(server: subprocess.Popen[bytes]) -> None:
    """With the workers that it has started."""
    if os.name == "nt":
        subprocess.call(["taskkill", "/f", "/t", "/pid", str(server.pid)])
    else:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
    server.wait()
