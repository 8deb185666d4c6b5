"""Making calls from several threads, and timing them."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool
from queue import Empty, SimpleQueue
from typing import Any

from mlbehave.models.answers import Silent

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
