"""A service as one more model."""

import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import pandas as pd

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import Silent
from mlbehave.models.base import Model
from mlbehave.serving import replies
from mlbehave.serving.cells import encoded
from mlbehave.serving.connection import Connection, Reply
from mlbehave.serving.detection import protocol_of
from mlbehave.serving.label_order import LabelOrder
from mlbehave.serving.order import agree, second_order
from mlbehave.settings import ModelSettings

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
            read(replies.as_table(self._values([field], reply, count)))
            for field, read in readers[: 1 + bool(self.probabilities)]
        ]

    def _predictions(self, table: pd.DataFrame) -> Any:
        return self._probabilities(table) if self._is_by_probability else replies.predictions(table, self._settings)

    def _probabilities(self, table: pd.DataFrame) -> pd.DataFrame:
        return replies.probabilities(table, self._settings)

    def _body(self, fields: Fields, rows: pd.DataFrame) -> bytes:
        wanted = list(filter(None, fields))
        return encoded(self._protocol.request(rows, wanted and list(filter(None, [*wanted, self._own.order_field]))))

    def _values(self, fields: Fields, reply: Reply, count: int) -> list[Any]:
        content = self._protocol.fields(self.connection.parsed(reply))
        found = [replies.values_in(content, field, count, self._protocol.takes_one_row) for field in fields]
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
        return replies.as_table([value for part in parts for value in part])
