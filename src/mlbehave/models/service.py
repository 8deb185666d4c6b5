"""The adapter for a model that is called over HTTP. Its messages follow the words "The model X could not predict"."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.errors import CannotJudge
from mlbehave.models import service_replies
from mlbehave.models.answers import same_values
from mlbehave.models.language_model import LanguageModel
from mlbehave.models.remote_model import RemoteModel
from mlbehave.models.service_connection import Connection, Reply
from mlbehave.models.service_outputs import label_table, outputs_in, with_flags_for_names
from mlbehave.models.service_protocols import encoded, protocol_of
from mlbehave.models.service_replies import LabelOrder
from mlbehave.settings import ModelSettings

#: How many requests each thread sends for one batch. Each batch moves the progress bar.
REQUESTS_IN_A_CALL = 25
Fields = Sequence[str | None]
Reader = Callable[[pd.DataFrame], Any]


def open_service(settings: ModelSettings) -> RemoteModel:
    """Return the adapter for a model that has a `url`."""
    options = settings.service
    if options.protocol == "openai":
        return LanguageModel(settings)
    if key := next(filter(vars(options).get, ("prompt", "model", "system", "parameters")), None):
        raise CannotJudge(f'Only a language model has `{key}` in its settings. For one, set protocol = "openai".')
    return Service(settings)


class Service(RemoteModel):
    """A service that takes rows. Each batch is sent as several requests, from several threads."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, Connection(str(settings.url), settings.service))
        self._protocol = protocol_of(self.connection, settings)
        self._label_order = LabelOrder(settings)
        self.inputs, self.forms = self._protocol.inputs, self._protocol.forms
        self.rows_a_request = 1 if self._protocol.takes_one_row else self._options.batch_size
        self.most_rows = self.rows_a_request * self._options.concurrency * REQUESTS_IN_A_CALL
        if shown := self._options.features:
            self.features = partial(self._ask, [shown] if isinstance(shown, str) else shown, lambda table: table)
        #: The field that holds the prediction and any other that holds probabilities, each with its reader.
        self._readers = _readers(settings)
        if settings.outputs:
            self.task, self.outputs = "regression", list(settings.outputs)
        elif settings.multilabel or self._options.probabilities is not None:
            self.task, self.labels = "classification", list(settings.labels.values() or self._options.order) or None
            self.is_multilabel = settings.multilabel
        for field, read in self._readers[1:]:
            if self.labels is None and not self.is_multilabel:
                raise CannotJudge("It gives both a prediction and probabilities, so its settings need `labels`.")
            self.probabilities = partial(self._ask, [field], read)

    @property
    def kind(self) -> str:
        return f"A service ({self._protocol.title})"

    @property
    def deployment(self) -> str:
        shown = self._protocol.deployment
        return hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest() if shown else ""

    def predict(self, rows: pd.DataFrame) -> Any:
        field, read = self._readers[0]
        return self._ask([field], read, rows)

    def request(self, rows: pd.DataFrame) -> bytes:
        return self._body([field for field, _ in self._readers], rows)

    def predictions_in(self, reply: Reply, count: int) -> list[Any]:
        return [read(service_replies.as_table(self._values([field], reply, count))) for field, read in self._readers]

    def _body(self, fields: Fields, rows: pd.DataFrame) -> bytes:
        wanted = list(filter(None, fields))
        if wanted and self._options.order_field:
            wanted.append(self._options.order_field)
        return encoded(self._protocol.request(rows, wanted))

    def _values(self, fields: Fields, reply: Reply, count: int) -> list[Any]:
        content = self._protocol.fields(self.connection.parsed(reply))
        is_answer, is_one_row = any([field] == fields for field, _ in self._readers), self._protocol.takes_one_row
        if is_answer and self.outputs:
            return outputs_in(content, fields[0], self._settings.outputs, count, is_one_row)
        found = [service_replies.values_in(content, field, count, is_one_row) for field in fields]
        if is_answer and self.is_multilabel:
            flags = with_flags_for_names(found[0], self._settings)
            return self._label_order.labelled(flags, content) if flags is found[0] else flags
        if is_answer:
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
        def send(span: tuple[int, int]) -> list[Any]:
            start, end = span
            reply = self.connection.send(self._body(fields, rows.iloc[start:end]))
            return self._values(fields, reply, end - start)

        parts = self._send_all(send, pairwise([*starts, len(rows)]))
        return service_replies.as_table([value for part in parts for value in part])


def _readers(settings: ModelSettings) -> list[tuple[str | None, Reader]]:
    """Return the field of the prediction and any other of probabilities, each with the function that reads it."""
    prediction, probabilities = settings.prediction, settings.service.probabilities
    if settings.outputs:
        if settings.multilabel or probabilities is not None:
            raise CannotJudge("It has `outputs`, so its settings can have no `probabilities` or `multilabel`.")
        field = None if prediction in settings.outputs else prediction
        return [(field, lambda table: table.set_axis(list(settings.outputs), axis=1))]
    decisions: Reader = partial(service_replies.predictions, settings=settings)
    chances: Reader = partial(service_replies.probabilities, settings=settings)
    if settings.multilabel:
        decisions, chances = (partial(label_table, settings=settings, may_decide=each) for each in (True, False))
    if probabilities is None:
        return [(prediction, decisions)]
    return [(prediction, decisions)] * (prediction is not None) + [(probabilities, chances)]
