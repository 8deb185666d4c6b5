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
from mlbehave.errors import CannotJudge, describe_error
from mlbehave.inference.inputs import ModelInputs
from mlbehave.models import answers
from mlbehave.models.answers import TimedOut
from mlbehave.models.predictor import COULD_NOT_PREDICT, Method
from mlbehave.models.remote_model import RemoteModel

LOCAL_TIMEOUT = 30
#: A check of the input raises one of these, or an error of its library's own. The other built-in ones are accidents.
_DELIBERATE = ValueError, TypeError, KeyError, AssertionError, RuntimeError
_BUSY = (429,)
Purpose = Literal["timed", "malformed", "good"]
clock = time.perf_counter
#: How long to wait for the last replies, once the verdict is certain.
GRACE = 2
Call = Callable[[], Any]


class Caller:
    """Makes single calls to a model in this process. Its `prepare` is part of each call."""

    is_remote = False

    def __init__(self, inputs: ModelInputs) -> None:
        self._inputs, self._predictor = inputs, inputs.predictor
        self.timeout: float = LOCAL_TIMEOUT
        #: Where there are probabilities, a label may hide that they are NaN.
        self._method: Method = "probabilities" if inputs.predictor.model.probabilities else "predict"

    def rows(self, positions: Positions) -> pd.DataFrame:
        """Return the rows at these positions, as a call takes them."""
        return self._inputs.batch(positions, {}).copy()  # Here, so that the time of a call includes no copy.

    def reserve(self, count: int) -> None:
        """Say that up to so many calls follow, and raise if the model's settings allow fewer."""

    def prepare_call(self, rows: pd.DataFrame, purpose: Purpose) -> Call:
        """Return the call, ready to be timed. All work that is not the model's is done before or after it."""
        return partial(self._call, rows)

    def _call(self, rows: pd.DataFrame) -> Any:
        predictor = self._predictor
        with predictor.naming_the_model():
            if predictor.prepare:
                rows = predictor.convert_inputs(predictor.prepare.unverified(rows, protect_rows=False))
            method = getattr(predictor.model, self._method)
            return answers.call_user_code(method, rows, COULD_NOT_PREDICT, may_edit_rows=False)

    def check(self, result: Any, rows: pd.DataFrame) -> None:
        """Raise unless what a call returned is a valid prediction for its rows."""
        with self._predictor.naming_the_model():
            self._predictor.validated(result, rows, self._method)

    def refusal(self, outcome: Any) -> str | None:
        """Return the model's words if a call's outcome is a clean rejection of its input, or else None."""
        cause = outcome.__cause__ if isinstance(outcome, CannotJudge) else None
        is_built_in = type(cause).__module__ == "builtins" and type(cause) is not Exception
        if not isinstance(cause, Exception) or isinstance(cause, RecursionError | MemoryError):
            return None
        return describe_error(cause) if isinstance(cause, _DELIBERATE) or not is_built_in else None

    def without_its_name(self, message: str) -> str:
        """Return one of the model's error messages so that it can follow the word "It"."""
        return message.removeprefix(str(self._predictor.error("")))


class ServiceCaller(Caller):
    """Makes single requests to a service. `prepare` runs on this side, so it is neither timed nor sent bad input."""

    is_remote = True

    def __init__(self, inputs: ModelInputs, service: RemoteModel) -> None:
        super().__init__(inputs)
        self._service, self.timeout, self._method = service, service.connection.timeout, "predict"

    def rows(self, positions: Positions) -> pd.DataFrame:
        return self._predictor.for_model(super().rows(positions))

    def reserve(self, count: int) -> None:
        self._with_model_name(self._service.reserve, count)

    def prepare_call(self, rows: pd.DataFrame, purpose: Purpose) -> Call:
        # A server may close its connection after an error, which the good request that follows must not fail for.
        retry_statuses, reconnects = () if purpose == "timed" else _BUSY, purpose == "good"
        body = self._with_model_name(self._service.request, rows)
        return partial(self._with_model_name, self._service.connection.send, body, retry_statuses, reconnects)

    def check(self, result: Any, rows: pd.DataFrame) -> None:
        for predictions in self._with_model_name(self._service.predictions_in, result, len(rows)):
            super().check(predictions, rows)

    def refusal(self, outcome: Any) -> str | None:
        status = getattr(outcome, "status", 0)
        if status in _BUSY:
            self._with_model_name(self._service.connection.parsed, outcome)  # It says nothing of the request.
        return self._service.connection.describe(outcome) if 400 <= status < 500 and status != 408 else None

    def without_its_name(self, message: str) -> str:
        said = super().without_its_name(message).removeprefix(f"{COULD_NOT_PREDICT}. It ")
        return said.removeprefix(f"{COULD_NOT_PREDICT}. {self._service.connection.address} ")

    def _with_model_name(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except CannotJudge as error:
            raise self._predictor.error(f"{COULD_NOT_PREDICT}. {error}", type(error)) from None


def caller_of(inputs: ModelInputs) -> Caller:
    model = inputs.predictor.model
    return ServiceCaller(inputs, model) if isinstance(model, RemoteModel) else Caller(inputs)


@dataclass
class Timing:
    """When one call was due, sent and done. `outcome` is what it returned or raised, and `TimedOut` until then."""

    due: float
    sent: float = math.inf
    done: float = math.inf
    outcome: Any = field(default_factory=TimedOut)


@dataclass(frozen=True)
class Load:
    """The traffic to send: calls go out at a `rate` a second, or else as fast as `clients` get their replies.

    A call is slow if it takes `limit` seconds, and sending stops after more than `may_be_slow` of those.
    """

    limit: float
    may_be_slow: int
    clients: int = 1
    rate: float | None = None
    #: Whether a client calls again once it has waited for `limit`, as those would who queue behind a stalled server.
    is_impatient: bool = False
    most_seconds: float = math.inf


class Threads:
    """Threads that make and time calls. A call that hangs cannot be stopped, so they never keep the process alive."""

    def __init__(self, count: int, timeout: float) -> None:
        self._pool, self.timeout = ThreadPool(count), timeout

    def close(self) -> None:
        self._pool.terminate()

    def outcome(self, call: Call) -> Any:
        """Make one call, and return what it returned or raised."""
        return self.run([call], Load(math.inf, 0))[0].outcome

    def run(self, calls: Sequence[Call], load: Load) -> list[Timing]:
        """Make and time the calls. Sending stops once one has raised or hung, or too many were slow."""
        timings: list[Timing] = []
        in_flight: dict[int, Timing] = {}
        finished, started, slow, end = SimpleQueue[int](), clock(), 0, math.inf
        while in_flight or (end == math.inf and len(timings) < len(calls)):
            now = clock()
            waited_for = [each.due + load.limit for each in in_flight.values() if each.due + load.limit > now]
            hangs_at = min((each.due for each in in_flight.values()), default=math.inf) + self.timeout
            if now >= min(end, hangs_at):
                break
            if slow + len(in_flight) - len(waited_for) > load.may_be_slow:
                end = min(end, now + GRACE)
            elif now > started + load.most_seconds:
                end = min(end, now + self.timeout)
            due = math.inf
            if end == math.inf and len(timings) < len(calls):
                is_free = len(waited_for if load.is_impatient else in_flight) < load.clients
                due = started + len(timings) / load.rate if load.rate else now if is_free else math.inf
            if due <= now:
                timing = in_flight[len(timings)] = Timing(due)
                self._pool.apply_async(_timed, (calls[len(timings)], timing, len(timings), finished, not load.rate))
                timings.append(timing)
            with suppress(Empty):
                pause = min(due, end, hangs_at, *waited_for) - clock() if in_flight or due < math.inf else 0
                timing = in_flight.pop(finished.get(timeout=max(0, pause)))
                slow += timing.done - timing.due >= load.limit
                end = min(end, clock() + GRACE) if isinstance(timing.outcome, BaseException) else end
        now = clock()
        return [Timing(each.due, each.sent, now) if n in in_flight else each for n, each in enumerate(timings)]


def _timed(call: Call, timing: Timing, number: int, finished: SimpleQueue[int], is_due_now: bool) -> None:
    timing.sent = clock()
    timing.due = timing.sent if is_due_now else timing.due
    try:
        outcome = call()
    except BaseException as error:
        outcome = error
    timing.done, timing.outcome = clock(), outcome
    finished.put(number)
