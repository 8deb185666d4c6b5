"""A service as one more model."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import Silent
from mlbehave.models.base import Model
from mlbehave.serving import replies
from mlbehave.serving.cells import encoded
from mlbehave.serving.connection import Connection, Reply
from mlbehave.serving.open_inference import OpenInference
from mlbehave.serving.order import agree, to_ask_again
from mlbehave.serving.protocols import Protocol, Template
from mlbehave.settings import ModelSettings

#: After so many time-outs in a row, a run does not wait for it again.
MOST_SILENCES = 3
#: For each thread, in one call from scoring. A call ends with one more request, and moves the progress bar.
REQUESTS_IN_A_CALL = 25
Fields = Sequence[str | None]


class Service(Model):
    takes_categories = takes_iso_dates = is_pure = True
    can_travel = False

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._own = settings, settings.service
        self.connection = self.native = Connection(str(settings.url), self._own)
        self._protocol = _protocol(self.connection, settings)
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

    def predict(self, rows: pd.DataFrame) -> Any:
        return self._ask([self._field], self._predictions, rows)

    def request(self, rows: pd.DataFrame) -> bytes:
        """The body of one request for all that a reply may be read for."""
        return self._body([self._field, *[self._own.probabilities] * bool(self.probabilities)], rows)

    def answers_in(self, reply: Reply, count: int) -> list[Any]:
        readers = [(self._field, self._predictions), (self._own.probabilities, self._probabilities)]
        return [
            read(replies.as_table(self._values([field], reply, count)))
            for field, read in readers[: 1 + bool(self.probabilities)]
        ]

    def _predictions(self, table: pd.DataFrame) -> Any:
        return self._probabilities(table) if self._is_by_probability else replies.predictions(table, self._settings)

    def _probabilities(self, table: pd.DataFrame) -> pd.DataFrame:
        return replies.probabilities(table, self._settings)

    def _body(self, fields: Fields, rows: pd.DataFrame) -> bytes:
        return encoded(self._protocol.request(rows, list(filter(None, fields))))

    def _values(self, fields: Fields, reply: Reply, count: int) -> list[Any]:
        content = self._protocol.fields(self.connection.parsed(reply))
        found = [replies.values_in(content, field, count, self._protocol.takes_one_row) for field in fields]
        keys = [str(field).rpartition(".")[2] for field in fields]
        return found[0] if len(found) == 1 else [dict(zip(keys, row, strict=True)) for row in zip(*found, strict=True)]

    def _ask(self, fields: Fields, read: Callable[[pd.DataFrame], Any], rows: pd.DataFrame) -> Any:
        """A reply does not say which row an answer is for, so some rows are asked again in another order."""
        answers = read(self._in_requests(fields, rows))
        if min(len(rows), self.rows_a_request) > 1:
            again = to_ask_again(answers, self.rows_a_request)
            if not agree(answers.iloc[again], read(self._in_requests(fields, rows.iloc[again]))):
                raise CannotJudge(
                    "Asked about some rows again, in another order, it gave other answers. It may mix up the rows of "
                    "a request, or let them affect each other. If it answers at random, set batch_size = 1."
                )
        return answers

    def _in_requests(self, fields: Fields, rows: pd.DataFrame) -> pd.DataFrame:
        def one(start: int) -> list[Any]:
            some = rows.iloc[start : start + self.rows_a_request]
            return self._values(fields, self.connection.send(self._body(fields, some)), len(some))

        if self._silences >= MOST_SILENCES:
            raise CannotJudge(
                f"It ran out of time {words.count(self._silences, 'time')} in a row, and is not asked again."
            )
        with ThreadPoolExecutor(self._own.concurrency) as threads:
            try:
                parts = list(threads.map(one, np.arange(0, len(rows), self.rows_a_request).tolist()))
            except Silent:
                self._silences += 1
                raise
        self._silences = 0
        return replies.as_table([value for part in parts for value in part])


def _protocol(connection: Connection, settings: ModelSettings) -> Protocol:
    own = settings.service
    is_open = own.request is None and re.search(r"/v2/models/[^/]", connection.path)
    name = own.protocol or (
        "open inference" if is_open else "mlflow" if connection.path.endswith("/invocations") else "json"
    )
    if name != "open inference":
        return Template(name, own.request)
    if own.request is not None:
        raise CannotJudge(
            "The Open Inference Protocol sets the form of a request, so its settings can have no `request`."
        )
    return OpenInference(connection, settings.inputs)
