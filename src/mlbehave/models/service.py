"""The adapter for a model that is called over HTTP. Its messages follow the words "The model X could not predict"."""

import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.errors import CannotJudge
from mlbehave.models import service_replies
from mlbehave.models.answers import TimedOut, same_values
from mlbehave.models.base import Model
from mlbehave.models.service_connection import Connection, Reply
from mlbehave.models.service_protocols import encoded, protocol_of
from mlbehave.models.service_replies import LabelOrder
from mlbehave.settings import ModelSettings

#: After so many time-outs in a row, a run does not wait for it again.
MOST_TIMEOUTS = 3
#: How many requests each thread sends for one batch. Each batch moves the progress bar.
REQUESTS_IN_A_CALL = 25
Fields = Sequence[str | None]
Reader = Callable[[pd.DataFrame], Any]


class Service(Model):
    """A model behind an HTTP address. Each batch is sent as several requests, from several threads."""

    takes_categories = takes_iso_dates = is_pure = True
    runs_on_cluster = False

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._options = settings, settings.service
        self.connection = self.native = Connection(str(settings.url), self._options)
        self._protocol = protocol_of(self.connection, settings)
        self._label_order = LabelOrder(settings)
        self.inputs, self.forms = self._protocol.inputs, self._protocol.forms
        self.rows_a_request = 1 if self._protocol.takes_one_row else self._options.batch_size
        self.most_rows = self.rows_a_request * self._options.concurrency * REQUESTS_IN_A_CALL
        if shown := self._options.features:
            self.features = partial(self._ask, [shown] if isinstance(shown, str) else shown, lambda table: table)
        self._timeouts = 0
        prediction, probabilities = settings.prediction, self._options.probabilities
        #: The field that holds the prediction and any other that holds probabilities, each with its reader.
        self._outputs: list[tuple[str | None, Reader]] = []
        if prediction is not None or probabilities is None:
            self._outputs.append((prediction, partial(service_replies.predictions, settings=settings)))
        if probabilities is not None:
            self.task, self.labels = "classification", list(settings.labels.values() or self._options.order) or None
            self._outputs.append((probabilities, read := partial(service_replies.probabilities, settings=settings)))
            if prediction is not None:
                if self.labels is None:
                    raise CannotJudge("It gives both a prediction and probabilities, so its settings need `labels`.")
                self.probabilities = partial(self._ask, [probabilities], read)

    @property
    def kind(self) -> str:
        return f"A service ({self._protocol.title})"

    @property
    def deployment(self) -> str:
        """A hash of what its metadata says of the deployed model, or an empty text if it shows none."""
        shown = self._protocol.deployment
        return hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest() if shown else ""

    def predict(self, rows: pd.DataFrame) -> Any:
        field, read = self._outputs[0]
        return self._ask([field], read, rows)

    def request(self, rows: pd.DataFrame) -> bytes:
        """Return the body of one request that asks for the prediction and any probabilities."""
        return self._body([field for field, _ in self._outputs], rows)

    def predictions_in(self, reply: Reply, count: int) -> list[Any]:
        """Return the predictions in the reply to `request`, and then any probabilities."""
        return [read(service_replies.as_table(self._values([field], reply, count))) for field, read in self._outputs]

    def _body(self, fields: Fields, rows: pd.DataFrame) -> bytes:
        wanted = list(filter(None, fields))
        if wanted and self._options.order_field:
            wanted.append(self._options.order_field)
        return encoded(self._protocol.request(rows, wanted))

    def _values(self, fields: Fields, reply: Reply, count: int) -> list[Any]:
        content = self._protocol.fields(self.connection.parsed(reply))
        found = [service_replies.values_in(content, field, count, self._protocol.takes_one_row) for field in fields]
        if list(fields) in ([self._outputs[0][0]], [self._options.probabilities]):
            return self._label_order.labelled(found[0], content)
        keys = [str(field).rpartition(".")[2] for field in fields]
        return found[0] if len(found) == 1 else [dict(zip(keys, row, strict=True)) for row in zip(*found, strict=True)]

    def _ask(self, fields: Fields, read: Reader, rows: pd.DataFrame) -> Any:
        """A reply does not say which row a prediction is for, so every row is sent again in another order."""
        self._protocol.check(rows)
        first = read(self._in_requests(fields, rows, range(0, len(rows), self.rows_a_request)))
        if self._options.ask_twice and min(len(rows), self.rows_a_request) > 1:
            # One row goes alone and no request holds over half of them, so each row has other neighbours than before.
            order = np.random.default_rng(0).permutation(len(rows))
            starts = [0, *range(1, len(rows), min(self.rows_a_request, len(rows) // 2))]
            again = read(self._in_requests(fields, rows.iloc[order], starts))
            if again.ndim == first.ndim == 2 and set(again) == set(first) and list(again) != list(first):
                again = again[first.columns]  # The keys of an object may come in any order.
            if not same_values(first, again, order, loosely=True):
                raise CannotJudge(
                    "Asked about the same rows again, in another order, it gave other answers. It may mix up the rows "
                    "of a request, or let them affect each other. If it answers at random, set batch_size = 1."
                )
        return first

    def _in_requests(self, fields: Fields, rows: pd.DataFrame, starts: Sequence[int]) -> pd.DataFrame:
        def send(start: int, end: int) -> list[Any]:
            reply = self.connection.send(self._body(fields, rows.iloc[start:end]))
            return self._values(fields, reply, end - start)

        if self._timeouts >= MOST_TIMEOUTS:
            raise CannotJudge(f"It ran out of time {self._timeouts} times in a row, and is not asked again.")
        with ThreadPoolExecutor(self._options.concurrency) as threads:
            try:
                parts = list(threads.map(send, starts, [*starts[1:], len(rows)]))
            except TimedOut:
                self._timeouts += 1
                raise
        self._timeouts = 0
        return service_replies.as_table([value for part in parts for value in part])
