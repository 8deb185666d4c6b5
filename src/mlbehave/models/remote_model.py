"""What every model behind an HTTP address shares: its connection, and sending requests from several threads."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import pandas as pd

from mlbehave.errors import CannotJudge
from mlbehave.models.answers import TimedOut
from mlbehave.models.base import Model
from mlbehave.models.service_connection import Connection, Reply
from mlbehave.settings import ModelSettings

#: After so many time-outs in a row, a run does not wait for it again.
MOST_TIMEOUTS = 3
Request = TypeVar("Request")
Answer = TypeVar("Answer")


class RemoteModel(Model):
    """A model behind an HTTP address. The checks of latency and of malformed requests call it one request at a time."""

    takes_categories = takes_iso_dates = is_pure = True
    runs_on_cluster = False

    def __init__(self, settings: ModelSettings, connection: Connection) -> None:
        self._settings, self._options = settings, settings.service
        self.connection = self.native = connection
        self._timeouts = 0

    @property
    def deployment(self) -> str:
        """A hash of what its metadata says of the deployed model, or an empty text if it shows none."""
        return ""

    @abstractmethod
    def request(self, rows: pd.DataFrame) -> bytes:
        """Return the body of one request that asks for the prediction and any probabilities."""

    @abstractmethod
    def predictions_in(self, reply: Reply, count: int) -> list[Any]:
        """Return the predictions in the reply to `request`, and then any probabilities."""

    def reserve(self, count: int) -> None:
        """Note that the caller is about to send so many requests itself, and raise if that is too many."""

    def _send_all(self, send: Callable[[Request], Answer], requests: Iterable[Request]) -> list[Answer]:
        """Call `send` for each request. Once one has failed, no more start, and those under way are waited for."""
        has_failed = threading.Event()

        def send_unless_failed(request: Request) -> Any:
            try:
                return None if has_failed.is_set() else send(request)
            except Exception:
                has_failed.set()
                raise

        if self._timeouts >= MOST_TIMEOUTS:
            raise CannotJudge(f"It ran out of time {self._timeouts} times in a row, and is not asked again.")
        with ThreadPoolExecutor(self._options.concurrency) as threads:
            try:
                answers = list(threads.map(send_unless_failed, requests))
            except TimedOut:
                self._timeouts += 1
                raise
        self._timeouts = 0
        return answers
