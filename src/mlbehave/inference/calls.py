"""Single calls as a client makes them, never batched, cached or retried, and timing them from several threads."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.pool import ThreadPool
from queue import Empty, SimpleQueue
from typing import Any, Literal

import pandas as pd

from mlbehave.data.columns import Positions
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.inference.inputs import ModelInputs
from mlbehave.models import answers
from mlbehave.models.answers import Silent
from mlbehave.models.predictor import COULD_NOT, Method
from mlbehave.models.service import Service
from mlbehave.models.service_connection import Patience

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

    def __init__(self, feed: ModelInputs) -> None:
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

    def __init__(self, feed: ModelInputs, service: Service) -> None:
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


def caller_of(feed: ModelInputs) -> Caller:
    model = feed.predictor.model
    return ServiceCaller(feed, model) if isinstance(model, Service) else Caller(feed)


clock = time.perf_counter
#: How long to wait for the last replies, once the verdict is certain.
GRACE = 2
Call = Callable[[], Any]


@dataclass
class Timing:
    """`outcome` is what the call gave or raised. It is `Silent` while there is neither."""

    due: float
    sent: float = math.inf
    done: float = math.inf
    outcome: Any = field(default_factory=Silent)


@dataclass(frozen=True)
class Load:
    """Calls go out at a `rate` a second, or else as fast as `clients` get their answers."""

    limit: float
    may_be_slow: int
    clients: int = 1
    rate: float | None = None
    #: Whether a client calls again once it has waited for `limit`, as those would who queue behind a stalled server.
    is_impatient: bool = False
    most_seconds: float = math.inf


class Threads:
    """A call that hangs cannot be stopped, so these never hold up the end of the process."""

    def __init__(self, count: int, timeout: float) -> None:
        self._pool, self.timeout = ThreadPool(count), timeout

    def close(self) -> None:
        self._pool.terminate()

    def outcome(self, call: Call) -> Any:
        return self.run([call], Load(math.inf, 0))[0].outcome

    def run(self, calls: Sequence[Call], load: Load) -> list[Timing]:
        """It stops sending once a call has raised or hung, or too many were slow."""
        timings: list[Timing] = []
        flying: dict[int, Timing] = {}
        finished, started, slow, end = SimpleQueue[int](), clock(), 0, math.inf
        while flying or (end == math.inf and len(timings) < len(calls)):
            now = clock()
            waited_for = [each.due + load.limit for each in flying.values() if each.due + load.limit > now]
            hangs_at = min((each.due for each in flying.values()), default=math.inf) + self.timeout
            if now >= min(end, hangs_at):
                break
            if slow + len(flying) - len(waited_for) > load.may_be_slow:
                end = min(end, now + GRACE)
            elif now > started + load.most_seconds:
                end = min(end, now + self.timeout)
            due = math.inf
            if end == math.inf and len(timings) < len(calls):
                is_free = len(waited_for if load.is_impatient else flying) < load.clients
                due = started + len(timings) / load.rate if load.rate else now if is_free else math.inf
            if due <= now:
                timing = flying[len(timings)] = Timing(due)
                self._pool.apply_async(_timed, (calls[len(timings)], timing, len(timings), finished, not load.rate))
                timings.append(timing)
            with suppress(Empty):
                pause = min(due, end, hangs_at, *waited_for) - clock() if flying or due < math.inf else 0
                timing = flying.pop(finished.get(timeout=max(0, pause)))
                slow += timing.done - timing.due >= load.limit
                end = min(end, clock() + GRACE) if isinstance(timing.outcome, BaseException) else end
        now = clock()
        return [Timing(each.due, each.sent, now) if n in flying else each for n, each in enumerate(timings)]


def _timed(call: Call, timing: Timing, number: int, finished: SimpleQueue[int], is_due_now: bool) -> None:
    timing.sent = clock()
    timing.due = timing.sent if is_due_now else timing.due
    try:
        outcome = call()
    except BaseException as error:
        outcome = error
    timing.done, timing.outcome = clock(), outcome
    finished.put(number)
