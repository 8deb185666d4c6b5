"""How long a prediction takes, against a limit and at a percentile."""

import math
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.assertions.evidence import Evidence, Picture, Series
from mlbehave.assertions.pictures import BINS, LEAST_ROWS
from mlbehave.data.columns import Floats, Mask
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Traffic
from mlbehave.inference.calls import Caller, Load, Threads, Timing, caller_of
from mlbehave.models.answers import TimedOut
from mlbehave.project.setup import Setup


def slow_calls_allowed(count: int, percentile: float | None) -> int:
    return count - math.ceil(round(count * (percentile or 100) / 100, 9))


def latency_evidence(times: Floats, is_answered: Mask, count: int, limit: float, percentile: float | None) -> Evidence:
    """There are fewer `times` than `count` if the verdict was certain early."""
    allowed, slow = slow_calls_allowed(count, percentile), int((times >= limit).sum())
    value, middle = float(np.sort(times)[-1 - allowed]), float(np.median(times))
    scale, unit = (1000, "ms") if limit <= 1 else (1, "s")

    def said(seconds: float) -> str:
        return f"{words.distinct_number(scale * seconds, scale * limit)} {unit}"

    summary = f"{count - allowed:,} of {count:,} calls took at most {said(value)}."
    if slow > allowed:
        among = f"the first {words.count(len(times), 'call')}" if len(times) < count else words.count(count, "call")
        summary = f"{slow:,} of {among} took {said(limit)} or more. {allowed or 'None'} of {count:,} may be that slow."
    notes = [f"The fastest took {said(times.min())}, the median {said(middle)} and the slowest {said(times.max())}."]
    if waiting := int((~is_answered).sum()):
        notes.append(f"At the end, {waiting:,} still had no answer. They count with the time until then.")
    measured = {"value": value, "median": middle, "slowest": float(times.max()), "calls": len(times), "slow": slow}
    pictures = _spread(scale * times, scale * limit, unit) if len(times) >= LEAST_ROWS else []
    return Evidence(slow <= allowed, summary, measured, notes=notes, layer="serving", pictures=pictures, is_timed=True)


def _spread(times: Floats, limit: float, unit: str) -> list[Picture]:
    ends = 0.0, float(times.max())
    quick, slow = (np.histogram(times[rows], BINS, ends)[0].tolist() for rows in (times < limit, times >= limit))
    series = [
        Series("good", "in time", quick),
        Series("bad", "too slow", slow),
        Series("allowed", "allowed", [0, limit]),
    ]
    caption = f"The time of {words.count(len(times), 'call')}."
    return [Picture("spread", caption, series, list(ends), axes=[f"time in {unit}", "calls, on a log scale"])]


LEAST_CALLS, CALLS_BEYOND_THE_PERCENTILE, CALLS_A_CLIENT, WARM_UP_CALLS, SECONDS_AT_A_RATE = 20, 5, 10, 5, 10
MOST_CALLS, MOST_CELLS, MOST_CLIENTS, MOST_SECONDS, MOST_THREADS = 100_000, 100_000_000, 256, 600, 512


class _Request(NamedTuple):
    rows: pd.DataFrame
    first_row: int


def judge_latency(setup: Setup, size: int, limit: float, percentile: float | None, traffic: Traffic) -> Evidence:
    setup.model.check_not_logged("cannot be timed")
    caller, clients = caller_of(setup.model.inputs), traffic.clients or 1
    count, warm_up = _count(limit, percentile, traffic), max(WARM_UP_CALLS, 2 * clients)
    _check_size(count, size * len(setup.model.inputs.input_columns), traffic)
    may_be_slow = slow_calls_allowed(count, percentile)
    requests = _requests(caller, setup, size, warm_up + count)
    calls = [caller.prepare_call(each.rows, "timed") for each in requests]
    turns = np.arange(warm_up + count) % len(requests)
    # A model in this process may not be safe to call from more threads than were asked for.
    is_open = caller.is_remote and not (traffic.rate and traffic.clients)
    on_time = math.ceil(traffic.rate * limit) if traffic.rate else clients
    load = Load(limit, may_be_slow, clients, traffic.rate, is_open, MOST_SECONDS)
    timeout = max(caller.timeout, 0 if caller.is_remote else 2 * limit)
    with closing(Threads(min(on_time + may_be_slow + 1, MOST_THREADS) if is_open else clients, timeout)) as threads:
        first = threads.run([calls[n] for n in turns[:warm_up]], Load(math.inf, 0, clients))
        _check_answers(caller, first, [requests[n] for n in turns], "While warming up, call", timeout)
        timings = threads.run([calls[n] for n in turns[warm_up:]], load)
    times = np.array([each.done - each.due for each in timings])
    is_broken = (times >= limit).sum() > may_be_slow
    _check_answers(caller, timings, [requests[n] for n in turns[warm_up:]], "Call", timeout, spares_silence=is_broken)
    if not is_broken and len(timings) < count:
        raise CannotJudge(
            f"Only {len(timings):,} of {count:,} calls were made in {MOST_SECONDS} s. Lower the percentile."
        )
    if is_broken and is_open and np.median([each.sent - each.due for each in timings]) >= limit / 2:
        raise CannotJudge(
            "This machine could not send that many calls a second, so the times are its own. Lower the rate."
        )
    is_answered = np.array([not isinstance(each.outcome, TimedOut) for each in timings])
    evidence = latency_evidence(times, is_answered, count, limit, percentile)
    evidence.notes.append(
        _method(
            size,
            traffic,
            warm_up,
            timings[-1].due - timings[0].due,
            len(setup.rows.positions) < size * (warm_up + len(times)),
        )
    )
    evidence.rows_counted, evidence.rows_left_out = (
        min(len(setup.rows.positions), size * len(times)),
        setup.left_out({}),
    )
    return evidence


def _count(limit: float, percentile: float | None, traffic: Traffic) -> int:
    if (
        limit <= 0
        or not 0 < (50 if percentile is None else percentile) < 100
        or (traffic.rate is not None and traffic.rate <= 0)
    ):
        raise CannotJudge("Give a time and a rate above 0, and a percentile above 0 and below 100.")
    needed = CALLS_BEYOND_THE_PERCENTILE * 100 / (100 - percentile) if percentile else 0
    lasting = (traffic.rate or 0) * (SECONDS_AT_A_RATE if traffic.seconds is None else traffic.seconds)
    return math.ceil(round(max(LEAST_CALLS, needed, CALLS_A_CLIENT * (traffic.clients or 1), lasting), 6))


def _check_size(count: int, cells: int, traffic: Traffic) -> None:
    for amount, most, what in [
        (count, MOST_CALLS, "calls"),
        (count * cells, MOST_CELLS, "values in all its calls"),
        (traffic.clients or 1, MOST_CLIENTS, "clients"),
        (math.ceil(count / traffic.rate) if traffic.rate else 0, MOST_SECONDS, "seconds"),
    ]:
        if amount > most:
            raise CannotJudge(f"That needs {amount:,} {what}, and the limit is {most:,}. Ask for a lighter load.")


def _requests(caller: Caller, setup: Setup, size: int, count: int) -> list[_Request]:
    """Each has other rows, as far as they reach."""
    positions = setup.rows.positions
    count = min(count, math.ceil(len(positions) / size))
    spaced = np.linspace(0, len(positions) - 1, min(len(positions), count * size)).astype(np.intp)
    rows = caller.rows(chosen := np.resize(positions[spaced], count * size))
    starts = range(0, len(chosen), size)
    return [_Request(rows.iloc[start : start + size].reset_index(drop=True), chosen[start] + 1) for start in starts]


def _check_answers(
    caller: Caller,
    timings: list[Timing],
    rows: list[_Request],
    which: str,
    timeout: float,
    spares_silence: bool = False,
) -> None:
    """A quick error is no quick prediction."""
    waiting = []
    for number, (each, asked) in enumerate(zip(timings, rows, strict=False), start=1):
        try:
            if isinstance(each.outcome, TimedOut):
                waiting.append(number)
            elif isinstance(each.outcome, BaseException):
                raise each.outcome
            else:
                caller.check(each.outcome, asked.rows)
        except CannotJudge as error:
            call = f"{which} {number:,}, {'with' if len(asked.rows) == 1 else 'from'} row {asked.first_row:,},"
            raise CannotJudge(f"{call} got no prediction, so the times mean nothing.\n{error}") from error
    if waiting and not spares_silence:
        raise CannotJudge(f"{which} {waiting[0]:,} got no answer within {words.exact(timeout)} s.")


def _method(size: int, traffic: Traffic, warm_up: int, seconds: float, has_repeats: bool) -> str:
    clients = words.count(traffic.clients or 1, "client")
    pace = (
        f"{words.exact(traffic.rate)} a second for {words.number(seconds, 2)} s, each timed from when it was due"
        if traffic.rate
        else f"by {clients}"
    )
    said = f"After {warm_up} calls to warm up, calls of {words.count(size, 'row')} were made {pace}."
    return f"{said}{' There were too few rows, so some were sent again.' * has_repeats}"
