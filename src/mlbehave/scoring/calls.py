"""Single calls as a client makes them: never split, remembered or tried again."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import pandas as pd

from mlbehave.data.columns import Positions
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.models import answers
from mlbehave.models.predictor import COULD_NOT, Method
from mlbehave.scoring.feed import Feed
from mlbehave.serving.connection import Patience
from mlbehave.serving.service import Service

LOCAL_TIMEOUT = 30
#: A check of the input raises one of these, or an error of its library's own. The other built-in ones are accidents.
_DELIBERATE = ValueError, TypeError, KeyError, AssertionError, RuntimeError
_BUSY = (429,)
Purpose = Literal["timed", "malformed", "good"]
#: A server may close its connection after an error, which the good request that follows must not be blamed for.
_PATIENCE = {"timed": Patience(), "malformed": Patience(_BUSY), "good": Patience(_BUSY, if_lost=True)}


class Caller:
    """For a model in this process, whose `prepare` is part of each call."""

    is_remote = False

    def __init__(self, feed: Feed) -> None:
        self._feed, self._predictor = feed, feed.predictor
        self.timeout: float = LOCAL_TIMEOUT
        #: Where there are probabilities, a label may hide that they are NaN.
        self._method: Method = "probabilities" if feed.predictor.model.probabilities else "predict"

    def rows(self, positions: Positions) -> pd.DataFrame:
        return self._feed.batch(positions, {})

    def staged(self, rows: pd.DataFrame, purpose: Purpose) -> Callable[[], Any]:
        """All the work that is not the model's is done before or after what this gives."""
        return partial(self._call, rows)

    def _call(self, rows: pd.DataFrame) -> Any:
        predictor = self._predictor
        with predictor.blamed():
            rows = predictor.in_forms(predictor.prepare.unverified(rows)) if predictor.prepare else rows
            return answers.called(getattr(predictor.model, self._method), rows, COULD_NOT)

    def check(self, result: Any, rows: pd.DataFrame) -> None:
        with self._predictor.blamed():
            self._predictor.checked(result, rows, self._method)

    def refusal(self, outcome: Any) -> str | None:
        """Its words, if what a call gave or raised is a clean refusal."""
        cause = outcome.__cause__ if isinstance(outcome, CannotJudge) else None
        is_built_in = type(cause).__module__ == "builtins" and type(cause) is not Exception
        if not isinstance(cause, Exception) or isinstance(cause, RecursionError | MemoryError):
            return None
        return in_a_line(cause) if isinstance(cause, _DELIBERATE) or not is_built_in else None

    def without_its_name(self, message: str) -> str:
        """One of its errors, to follow the word "It"."""
        return message.removeprefix(str(self._predictor.error("")))


class ServiceCaller(Caller):
    """`prepare` runs on this side, so it is neither timed nor sent anything malformed."""

    is_remote = True

    def __init__(self, feed: Feed, service: Service) -> None:
        super().__init__(feed)
        self._service, self.timeout, self._method = service, service.connection.timeout, "predict"

    def rows(self, positions: Positions) -> pd.DataFrame:
        rows = super().rows(positions)
        return self._predictor.in_forms(self._predictor.prepared(rows)) if self._predictor.prepare else rows

    def staged(self, rows: pd.DataFrame, purpose: Purpose) -> Callable[[], Any]:
        body = self._said(lambda: self._service.request(rows))
        return partial(self._said, partial(self._service.connection.send, body, _PATIENCE[purpose]))

    def check(self, result: Any, rows: pd.DataFrame) -> None:
        for answer in self._said(lambda: self._service.answers_in(result, len(rows))):
            super().check(answer, rows)

    def refusal(self, outcome: Any) -> str | None:
        status = getattr(outcome, "status", 0)
        if status in _BUSY:
            self._said(lambda: self._service.connection.parsed(outcome))  # It says nothing of the request.
        return self._service.connection.in_words(outcome) if 400 <= status < 500 and status != 408 else None

    def without_its_name(self, message: str) -> str:
        said = super().without_its_name(message)
        return said.removeprefix(f"{COULD_NOT}. {self._service.connection.address} ").removeprefix(f"{COULD_NOT}. It ")

    def _said(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except CannotJudge as error:
            raise self._predictor.error(f"{COULD_NOT}. {error}", type(error)) from None


def caller_of(feed: Feed) -> Caller:
    model = feed.predictor.model
    return ServiceCaller(feed, model) if isinstance(model, Service) else Caller(feed)
