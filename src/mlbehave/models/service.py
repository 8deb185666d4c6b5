"""The adapter for a model that is called over HTTP. Its messages follow the words "The model X could not predict"."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data.columns import Positions
from mlbehave.errors import CannotJudge
from mlbehave.models import service_replies
from mlbehave.models.answers import Silent
from mlbehave.models.base import Model
from mlbehave.models.service_connection import Connection, Reply
from mlbehave.models.service_protocols import (
    KServe,
    MLflow,
    OpenInference,
    Protocol,
    Template,
    TensorFlowServing,
    encoded,
)
from mlbehave.models.service_replies import LabelOrder
from mlbehave.settings import ModelSettings


def second_order(count: int, rows_a_request: int) -> tuple[Positions, list[int]]:
    """Return a shuffled order of all rows, and where each request starts in it.

    One row goes alone and no request holds over half of them, so each row has other company than the first time.
    """
    size = min(rows_a_request, count // 2)
    return np.random.default_rng(0).permutation(count), [0, *range(1, count, size)]


def agree(first: pd.Series | pd.DataFrame, second: pd.Series | pd.DataFrame) -> bool:
    """Compare two sets of answers loosely, since float32 sums differ with the size of a batch."""
    one, other = pd.DataFrame(first), pd.DataFrame(second)
    if set(one.columns) != set(other.columns):
        return False
    for name in one.columns:
        ours, theirs = one[name].to_numpy(), other[name].to_numpy()
        if ours.dtype.kind in "iuf" and theirs.dtype.kind in "iuf":
            finite = ours[np.isfinite(ours)] if np.isfinite(ours).any() else np.zeros(1)
            size = np.abs(finite).max()
            allowed = np.minimum(1e-3 * np.abs(np.nan_to_num(ours)) + 1e-4 * size, 1e-3 * np.ptp(finite) + 1e-5 * size)
            if not np.isclose(ours, theirs, rtol=0, atol=allowed, equal_nan=True).all():
                return False
        elif list(map(str, ours)) != list(map(str, theirs)):
            return False
    return True


def protocol_of(connection: Connection, settings: ModelSettings) -> Protocol:
    name, request, path = settings.service.protocol, settings.service.request, connection.path
    if name == "open inference" or (name is None and request is None and re.search(r"/v2/models/[^/]", path)):
        if request is not None:
            raise CannotJudge(
                "The Open Inference Protocol sets the form of a request, so its settings can have no `request`."
            )
        return OpenInference(connection, settings.inputs)
    if name == "mlflow" or (name is None and path.endswith("/invocations")):
        return MLflow(request, connection)
    # KServe took its first protocol's addresses from TensorFlow Serving, so only the status tells them apart.
    model = re.fullmatch(r"(.*/v1/models/.+):\w+", path) if name in (None, "tensorflow") else None
    status = connection.metadata(model[1]) if model else {}
    if name == "tensorflow" or "model_version_status" in status:
        return TensorFlowServing(request, status)
    return KServe(request) if name == "kserve" or "ready" in status else Template(request)


#: After so many time-outs in a row, a run does not wait for it again.
MOST_SILENCES = 3
#: For each thread, in one call from scoring. Each call moves the progress bar.
REQUESTS_IN_A_CALL = 25
Fields = Sequence[str | None]


class Service(Model):
    takes_categories = takes_iso_dates = is_pure = True
    can_travel = False

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._own = settings, settings.service
        self.connection = self.native = Connection(str(settings.url), self._own)
        self._protocol = protocol_of(self.connection, settings)
        self._label_order = LabelOrder(settings)
        self.inputs, self.forms = self._protocol.inputs, self._protocol.forms
        self.rows_a_request = 1 if self._protocol.takes_one_row else self._own.batch_size
        self.most_rows = self.rows_a_request * self._own.concurrency * REQUESTS_IN_A_CALL
        if shown := self._own.features:
            self.features = partial(self._ask, [shown] if isinstance(shown, str) else shown, lambda table: table)
        self._silences = 0
        self._is_by_probability = self._own.prediction is None and self._own.probabilities is not None
        self._field = self._own.probabilities if self._is_by_probability else self._own.prediction
        if self._own.probabilities is not None:
            self.task = "classification"
            self.labels = list(settings.labels.values() or self._own.order) or None
            if not self._is_by_probability:
                if self.labels is None:
                    raise CannotJudge("It gives both a prediction and probabilities, so its settings need `labels`.")
                self.probabilities = partial(self._ask, [self._own.probabilities], self._probabilities)

    @property
    def kind(self) -> str:
        return f"A service ({self._protocol.title})"

    @property
    def deployment(self) -> str:
        """A hash of what its metadata says of the deployed model, or an empty text if it shows none."""
        shown = self._protocol.deployment
        return hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest() if shown else ""

    def predict(self, rows: pd.DataFrame) -> Any:
        return self._ask([self._field], self._predictions, rows)

    def request(self, rows: pd.DataFrame) -> bytes:
        """The body of one request for all that a reply may be read for."""
        return self._body([self._field, *[self._own.probabilities] * bool(self.probabilities)], rows)

    def answers_in(self, reply: Reply, count: int) -> list[Any]:
        readers = [(self._field, self._predictions), (self._own.probabilities, self._probabilities)]
        return [
            read(service_replies.as_table(self._values([field], reply, count)))
            for field, read in readers[: 1 + bool(self.probabilities)]
        ]

    def _predictions(self, table: pd.DataFrame) -> Any:
        return (
            self._probabilities(table)
            if self._is_by_probability
            else service_replies.predictions(table, self._settings)
        )

    def _probabilities(self, table: pd.DataFrame) -> pd.DataFrame:
        return service_replies.probabilities(table, self._settings)

    def _body(self, fields: Fields, rows: pd.DataFrame) -> bytes:
        wanted = list(filter(None, fields))
        return encoded(self._protocol.request(rows, wanted and list(filter(None, [*wanted, self._own.order_field]))))

    def _values(self, fields: Fields, reply: Reply, count: int) -> list[Any]:
        content = self._protocol.fields(self.connection.parsed(reply))
        found = [service_replies.values_in(content, field, count, self._protocol.takes_one_row) for field in fields]
        if list(fields) in ([self._field], [self._own.probabilities]):
            return self._label_order.labelled(found[0], content)
        keys = [str(field).rpartition(".")[2] for field in fields]
        return found[0] if len(found) == 1 else [dict(zip(keys, row, strict=True)) for row in zip(*found, strict=True)]

    def _ask(self, fields: Fields, read: Callable[[pd.DataFrame], Any], rows: pd.DataFrame) -> Any:
        """A reply does not say which row an answer is for, so every row is asked again in another order."""
        self._protocol.check(rows)
        answers = read(self._in_requests(fields, rows, range(0, len(rows), self.rows_a_request)))
        if self._own.ask_twice and min(len(rows), self.rows_a_request) > 1:
            order, starts = second_order(len(rows), self.rows_a_request)
            if not agree(answers.iloc[order], read(self._in_requests(fields, rows.iloc[order], starts))):
                raise CannotJudge(
                    "Asked about the same rows again, in another order, it gave other answers. It may mix up the rows "
                    "of a request, or let them affect each other. If it answers at random, set batch_size = 1."
                )
        return answers

    def _in_requests(self, fields: Fields, rows: pd.DataFrame, starts: Sequence[int]) -> pd.DataFrame:
        def one(start: int, end: int) -> list[Any]:
            reply = self.connection.send(self._body(fields, rows.iloc[start:end]))
            return self._values(fields, reply, end - start)

        if self._silences >= MOST_SILENCES:
            raise CannotJudge(
                f"It ran out of time {words.count(self._silences, 'time')} in a row, and is not asked again."
            )
        with ThreadPoolExecutor(self._own.concurrency) as threads:
            try:
                parts = list(threads.map(one, starts, [*starts[1:], len(rows)]))
            except Silent:
                self._silences += 1
                raise
        self._silences = 0
        return service_replies.as_table([value for part in parts for value in part])
