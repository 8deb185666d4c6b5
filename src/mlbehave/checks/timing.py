"""Times against a limit, at a percentile."""

import math

import numpy as np

from mlbehave import words
from mlbehave.checks.evidence import Evidence, Picture, Series
from mlbehave.checks.row_pictures import BINS, LEAST_ROWS
from mlbehave.data.columns import Floats, Mask


def may_be_slow(count: int, percentile: float | None) -> int:
    return count - math.ceil(round(count * (percentile or 100) / 100, 9))


def latency_evidence(times: Floats, is_answered: Mask, count: int, limit: float, percentile: float | None) -> Evidence:
    """There are fewer `times` than `count` if the verdict was certain early."""
    allowed, slow = may_be_slow(count, percentile), int((times >= limit).sum())
    value, middle = float(np.sort(times)[-1 - allowed]), float(np.median(times))
    scale, unit = (1000, "ms") if limit <= 1 else (1, "s")

    def said(seconds: float) -> str:
        return f"{words.beside(scale * seconds, scale * limit)} {unit}"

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
