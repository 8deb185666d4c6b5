"""The adapter for a model that is called over HTTP. Its messages follow the words "The model X could not predict"."""

import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import words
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
        self._is_by_probability = self._options.prediction is None and self._options.probabilities is not None
        self._field = self._options.probabilities if self._is_by_probability else self._options.prediction
        if self._options.probabilities is not None:
            self.task = "classification"
            self.labels = list(settings.labels.values() or self._options.order) or None
            if not self._is_by_probability:
                if self.labels is None:
                    raise CannotJudge("It gives both a prediction and probabilities, so its settings need `labels`.")
                self.probabilities = partial(self._ask, [self._options.probabilities], self._probabilities)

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
        """Return the body of one request that asks for the prediction and any probabilities."""
        return self._body([self._field, *[self._options.probabilities] * bool(self.probabilities)], rows)

    def predictions_in(self, reply: Reply, count: int) -> list[Any]:
        """Return the predictions in the reply to `request`, and then any probabilities."""
        readers = [(self._field, self._predictions), (self._options.probabilities, self._probabilities)]
        return [
            read(service_replies.as_table(self._values([field], reply, count)))
            for field, read in readers[: 1 + bool(self.probabilities)]
        ]

    def _predictions(self, table: pd.DataFrame) -> Any:
        if self._is_by_probability:
            return self._probabilities(table)
        return service_replies.predictions(table, self._settings)

    def _probabilities(self, table: pd.DataFrame) -> pd.DataFrame:
        return service_replies.probabilities(table, self._settings)

    def _body(self, fields: Fields, rows: pd.DataFrame) -> bytes:
        wanted = list(filter(None, fields))
        if wanted and self._options.order_field:
            wanted.append(self._options.order_field)
        return encoded(self._protocol.request(rows, wanted))

    def _values(self, fields: Fields, reply: Reply, count: int) -> list[Any]:
        content = self._protocol.fields(self.connection.parsed(reply))
        found = [service_replies.values_in(content, field, count, self._protocol.takes_one_row) for field in fields]
        if list(fields) in ([self._field], [self._options.probabilities]):
            return self._label_order.labelled(found[0], content)
        keys = [str(field).rpartition(".")[2] for field in fields]
        return found[0] if len(found) == 1 else [dict(zip(keys, row, strict=True)) for row in zip(*found, strict=True)]

    def _ask(self, fields: Fields, read: Callable[[pd.DataFrame], Any], rows: pd.DataFrame) -> Any:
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
            raise CannotJudge(
                f"It ran out of time {words.count(self._timeouts, 'time')} in a row, and is not asked again."
            )
        with ThreadPoolExecutor(self._options.concurrency) as threads:
            try:
                parts = list(threads.map(send, starts, [*starts[1:], len(rows)]))
            except TimedOut:
                self._timeouts += 1
                raise
        self._timeouts = 0
        return service_replies.as_table([value for part in parts for value in part])
