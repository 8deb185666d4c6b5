"""How long a prediction takes, against a limit and at a percentile."""

import math
from collections.abc import Iterable
from contextlib import closing
from itertools import cycle, islice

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

LEAST_CALLS, CALLS_BEYOND_THE_PERCENTILE, CALLS_A_CLIENT, WARM_UP_CALLS, SECONDS_AT_A_RATE = 20, 5, 10, 5, 10
MOST_CALLS, MOST_CELLS, MOST_CLIENTS, MOST_SECONDS, MOST_THREADS = 100_000, 100_000_000, 256, 600, 512
#: The rows of one call, and the number of the first in the data.
Request = tuple[pd.DataFrame, int]


def judge_latency(setup: Setup, size: int, limit: float, percentile: float | None, traffic: Traffic) -> Evidence:
    """Judge whether predicting `size` rows takes less than `limit` seconds, always or at a percentile."""
    setup.model.check_not_logged("cannot be timed")
    caller, clients = caller_of(setup.model.inputs), traffic.clients or 1
    count, warm_up = _call_count(limit, percentile, traffic), max(WARM_UP_CALLS, 2 * clients)
    _check_size(count, size * len(setup.model.inputs.input_columns), traffic)
    may_be_slow = slow_calls_allowed(count, percentile)
    requests = _requests(caller, setup, size, warm_up + count)
    calls = list(islice(cycle([caller.prepare_call(rows, "timed") for rows, _ in requests]), warm_up + count))
    caller.reserve(len(calls))
    # A model in this process may not be safe to call from more threads than were asked for.
    is_open_loop = caller.is_remote and not (traffic.rate and traffic.clients)
    in_flight = math.ceil(traffic.rate * limit) if traffic.rate else clients
    workers = min(in_flight + may_be_slow + 1, MOST_THREADS) if is_open_loop else clients
    timeout = max(caller.timeout, 0 if caller.is_remote else 2 * limit)
    with closing(Threads(workers, timeout)) as threads:
        first = threads.run(calls[:warm_up], Load(math.inf, 0, clients))
        _check_answers(caller, first, cycle(requests), "While warming up, call", timeout)
        load = Load(limit, may_be_slow, clients, traffic.rate, is_open_loop, MOST_SECONDS)
        timings = threads.run(calls[warm_up:], load)
    times = np.array([each.done - each.due for each in timings])
    is_broken = (times >= limit).sum() > may_be_slow
    _check_answers(caller, timings, islice(cycle(requests), warm_up, None), "Call", None if is_broken else timeout)
    if not is_broken and len(timings) < count:
        made = f"Only {len(timings):,} of {count:,} calls were made in {MOST_SECONDS} s."
        raise CannotJudge(f"{made} Lower the percentile.")
    if is_broken and is_open_loop and np.median([each.sent - each.due for each in timings]) >= limit / 2:
        problem = "This machine could not send that many calls a second, so the times are its own."
        raise CannotJudge(f"{problem} Lower the rate.")
    is_answered = np.array([not isinstance(each.outcome, TimedOut) for each in timings])
    evidence = latency_evidence(times, is_answered, count, limit, percentile)
    pace = f"by {words.count(clients, 'client')}"
    if traffic.rate:
        seconds = words.number(timings[-1].due - timings[0].due, 2)
        pace = f"{words.exact(traffic.rate)} a second for {seconds} s, each timed from when it was due"
    evidence.notes.append(f"After {warm_up} calls to warm up, calls of {words.count(size, 'row')} were made {pace}.")
    if (available := len(setup.rows.positions)) < size * (warm_up + len(times)):
        evidence.notes[-1] += " There were too few rows, so some were sent again."
    evidence.rows_counted, evidence.rows_left_out = min(available, size * len(times)), setup.left_out({})
    return evidence


def _call_count(limit: float, percentile: float | None, traffic: Traffic) -> int:
    is_percentile_valid = percentile is None or 0 < percentile < 100
    if limit <= 0 or not is_percentile_valid or (traffic.rate is not None and traffic.rate <= 0):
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


def _requests(caller: Caller, setup: Setup, size: int, count: int) -> list[Request]:
    """Return up to `count` requests of `size` rows, spread evenly over the data. Rows repeat only to fill one up."""
    positions = setup.rows.positions
    count = min(count, math.ceil(len(positions) / size))
    spaced = np.linspace(0, len(positions) - 1, min(len(positions), count * size)).astype(np.intp)
    rows = caller.rows(chosen := np.resize(positions[spaced], count * size))
    starts = range(0, len(chosen), size)
    return [(rows.iloc[start : start + size].reset_index(drop=True), chosen[start] + 1) for start in starts]


def _check_answers(
    caller: Caller, timings: list[Timing], requests: Iterable[Request], which: str, timeout: float | None
) -> None:
    """Refuse calls that ended in an error, however quickly. With a `timeout`, also refuse those that ran into it."""
    waiting = []
    for number, (each, (rows, first_row)) in enumerate(zip(timings, requests, strict=False), start=1):
        try:
            if isinstance(each.outcome, TimedOut):
                waiting.append(number)
            elif isinstance(each.outcome, BaseException):
                raise each.outcome
            else:
                caller.check(each.outcome, rows)
        except CannotJudge as error:
            call = f"{which} {number:,}, {'with' if len(rows) == 1 else 'from'} row {first_row:,},"
            raise CannotJudge(f"{call} got no prediction, so the times mean nothing.\n{error}") from error
    if waiting and timeout is not None:
        raise CannotJudge(f"{which} {waiting[0]:,} got no answer within {words.exact(timeout)} s.")


def slow_calls_allowed(count: int, percentile: float | None) -> int:
    """Return how many of `count` calls lie beyond the percentile."""
    return count - math.ceil(round(count * (percentile or 100) / 100, 9))


def latency_evidence(times: Floats, is_answered: Mask, count: int, limit: float, percentile: float | None) -> Evidence:
    """Judge the times of the calls. There are fewer than `count` if the verdict was certain early."""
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
    pictures = _histogram(scale * times, scale * limit, unit) if len(times) >= LEAST_ROWS else []
    return Evidence(slow <= allowed, summary, measured, notes=notes, layer="serving", pictures=pictures, is_timed=True)


def _histogram(times: Floats, limit: float, unit: str) -> list[Picture]:
    ends = 0.0, float(times.max())
    quick, slow = (np.histogram(times[rows], BINS, ends)[0].tolist() for rows in (times < limit, times >= limit))
    bars = Series("good", "in time", quick), Series("bad", "too slow", slow)
    series = [*bars, Series("allowed", "allowed", [0, limit])]
    caption = f"The time of {words.count(len(times), 'call')}."
    return [Picture("spread", caption, series, list(ends), axes=[f"time in {unit}", "calls, on a log scale"])]
