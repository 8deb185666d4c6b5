"""Scoring on a Dask cluster. This is the only module that imports Dask."""

import logging
import pickle
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import dask
import distributed

from mlbehave import __version__
from mlbehave.errors import CannotJudge, describe_error
from mlbehave.fingerprints import is_own_code
from mlbehave.inference.inputs import Batch
from mlbehave.models.answers import Result
from mlbehave.models.predictor import Method, Predictor
from mlbehave.models.sklearn_model import same_version
from mlbehave.settings import redacted_url

_LOADING = threading.Lock()
SECONDS_TO_CONNECT, SECONDS_WITHOUT_A_WORKER = 10, 60
TASKS_A_THREAD, LEAST_ROWS = 4, 100
_LOOPBACK = "127.0.0.1"


class Cluster:
    """A client of a Dask cluster. `address` is a scheduler's, or "local" for a process on each core of this machine."""

    def __init__(self, address: str, root: Path) -> None:
        self._address, self._root, self._open = redacted_url(address), root, ExitStack()
        self._plugins: dict[Predictor, str] = {}
        log = logging.getLogger("distributed")  # Under behave, its every move would be printed.
        self._open.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        with self._explained():
            target = self._open.enter_context(_local_cluster()) if address == "local" else address
            client = distributed.Client(target, timeout=SECONDS_TO_CONNECT, set_as_default=False)
            self._client = self._open.enter_context(client)

    def close(self) -> None:
        for name in self._plugins.values():
            with suppress(Exception):  # The cluster may be gone.
                self._client.unregister_worker_plugin(name)
        self._open.close()

    def rows_a_batch(self, count: int) -> int:
        """Return a batch size that gives every thread work until near the end."""
        return max(LEAST_ROWS, -(-count // (TASKS_A_THREAD * self._threads())))

    def predict(self, predictor: Predictor, method: Method, batches: Iterable[Batch]) -> Iterator[Result]:
        """Yield each batch's predictions, in order. Only a few are in flight, and Dask reassigns a lost worker's."""
        waiting, most = deque[Any](), 2 * self._threads() + 1
        for batch in batches:
            with self._explained():
                waiting.append(self._client.submit(score, self._plugin_for(predictor), method, batch, pure=False))
            if len(waiting) >= most:
                yield self._result(waiting.popleft())
        while waiting:
            yield self._result(waiting.popleft())

    def _result(self, future: Any) -> Any:
        while True:
            with self._explained(), suppress(TimeoutError):
                if isinstance(result := future.result(timeout=2), CannotJudge):
                    raise result
                return result
            self._threads()

    def _threads(self) -> int:
        deadline = time.monotonic() + SECONDS_WITHOUT_A_WORKER
        while time.monotonic() <= deadline:
            with self._explained():
                if count := sum(self._client.nthreads().values()):
                    return int(count)
            time.sleep(0.2)
        raise CannotJudge(f"The cluster {self._address} has had no worker for {SECONDS_WITHOUT_A_WORKER} s.")

    def _plugin_for(self, predictor: Predictor) -> str:
        if predictor not in self._plugins:
            name = f"mlbehave-{uuid.uuid4().hex}"
            self._client.register_plugin(ModelPlugin(self._pickled(predictor)), name)
            self._plugins[predictor] = name
        return self._plugins[predictor]

    def _pickled(self, predictor: Predictor) -> bytes:
        """The project's own code is pickled by value, since a worker cannot import it."""
        known = cloudpickle.list_registry_pickle_by_value()
        own = [
            each
            for name, each in list(sys.modules.items())
            if type(each) is ModuleType and name == each.__name__ and name not in known
            if is_own_code(vars(each).get("__file__"), self._root)
        ]
        with ExitStack() as registered:
            for module in own:
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                return bytes(cloudpickle.dumps(predictor))
            except Exception as error:
                problem = f"cannot be sent to the cluster. Run it without one. {describe_error(error)}"
                raise predictor.error(problem) from error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            way_out = "Lower `batch_size`, or give the workers more memory."
            raise CannotJudge(f"Each worker that took one of the batches died. {way_out}") from error
        except ImportError as error:
            cause = describe_error(error)
            raise CannotJudge(f"The scheduler and each worker need mlbehave installed. {cause}") from error
        except (OSError, CancelledError, RuntimeError, ValueError, TypeError) as error:
            raise CannotJudge(f"The cluster {self._address} cannot be used. {describe_error(error)}") from error


class ModelPlugin(distributed.WorkerPlugin):  # type: ignore[misc]
    """A pickled model on a worker. The scheduler hands a plugin to each worker once, also to one that starts later."""

    def __init__(self, content: bytes) -> None:
        self._content, self._version = content, __version__
        self._loaded: tuple[Predictor, AbstractContextManager[Any]] | None = None

    def loaded(self) -> tuple[Predictor, AbstractContextManager[Any]]:
        """Return the model, and the lock to hold while calling it."""
        if self._version != __version__:
            raise CannotJudge(f"A worker has mlbehave {__version__}. Install {self._version} there too.")
        with _LOADING:
            if self._loaded is None:
                try:
                    with same_version():
                        predictor = pickle.loads(self._content)
                except Exception as error:
                    raise CannotJudge(
                        "A worker cannot load the model. Install the same packages there as here. If it lacks a module "
                        f"of the project's own, as with `functools.cache`, put that on its path too. "
                        f"{describe_error(error)}"
                    ) from error
                is_pure = predictor.model.is_pure and not predictor.prepare
                self._loaded = predictor, nullcontext() if is_pure else threading.Lock()
        return self._loaded


def score(plugin: str, method: Method, batch: Batch) -> Result | CannotJudge:
    """Score one batch on a worker. An error is returned, since a worker would log a raised one with the task's rows."""
    try:
        predictor, lock = distributed.get_worker().plugins[plugin].loaded()
        rows = batch.frame()
        with lock:
            return predictor.predict_batch(rows, method)  # type: ignore[no-any-return]
    except CannotJudge as error:
        return error


def _local_cluster() -> Any:
    """Start a process on each core. Dask's web servers listen on all addresses unless each is told otherwise."""
    web = f"{_LOOPBACK}:0"
    private = {"host": _LOOPBACK, "dashboard_address": web, "worker_dashboard_address": web}
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")  # Each would run it again.
    try:
        with dask.config.set({"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []}):
            return distributed.LocalCluster(
                threads_per_worker=1, scheduler_kwargs={"dashboard": False}, silence_logs=logging.ERROR, **private
            )
    finally:
        sys.modules["__main__"] = script
