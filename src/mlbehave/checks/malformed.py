"""Whether a model answers or refuses each malformed request, and still works afterwards."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.assertions.base import covering
from mlbehave.assertions.evidence import Evidence, Listing
from mlbehave.data import columns, dates
from mlbehave.data.columns import Positions
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Fault, Faults
from mlbehave.inference.calls import Caller, Purpose, Threads, caller_of
from mlbehave.models.answers import TimedOut
from mlbehave.project.setup import Setup

_EXTREME_NUMBERS = {"1e308": 1e308, "-1e308": -1e308, "1e30": 1e30, "-1e30": -1e30, "0": 0.0}
_EXTREME_WHOLE = {"the greatest 64-bit number": 2**63 - 1, "the least 64-bit number": -(2**63), "0": 0}
_EXTREME_TEXTS = {"an empty text": "", "100,000 letters": "x" * 100_000, "rare letters": "ß\u202e漢😀\u0000"}
_EXTREME_DATES = {"the year 1": np.datetime64("0001-01-01", "s"), "the year 9999": np.datetime64("9999-12-31", "s")}
MOST_REQUESTS, ROWS_LOOKED_AT = 20_000, 100
ANSWERED, REFUSED, BROKEN = "answered", "refused", "broken"


class _Result(NamedTuple):
    """What came of one request. `said` describes it, after the word "It"."""

    kind: str
    said: str
    #: Whether nothing can be learned from further requests.
    is_final: bool = False


def judge_malformed(setup: Setup, faults: Faults, may_answer: bool, seconds: float | None) -> Evidence:
    """Send each malformed request, and judge whether all are refused cleanly or, with `may_answer`, answered."""
    setup.model.check_not_logged("cannot be sent a request")
    caller = caller_of(setup.model.inputs)
    if seconds is not None and seconds <= 0:
        raise CannotJudge("Give a time above 0.")
    positions = _starting_rows(setup, caller)
    if (most := 10 * len(positions) * len(faults.columns or setup.model.inputs.input_columns)) > MOST_REQUESTS:
        raise CannotJudge(f"That makes up to {most:,} requests, and the limit is {MOST_REQUESTS:,}. Use fewer cases.")
    rows = [caller.rows(positions[n : n + 1]) for n in range(len(positions))]
    titles = _input_titles(setup, rows[0], faults)
    planned = [
        (place, title, fault, request)
        for place, row in enumerate(rows)
        for name, title in titles.items()
        for fault, request in _malformed_requests(row, name, faults)
    ]
    if not planned:
        raise CannotJudge("No input has a value that can be extreme, so nothing would be checked.")
    caller.reserve(len(rows) + 2 * len(planned))
    kinds, lines = [], []
    timeout, patience = seconds or caller.timeout, max(caller.timeout, seconds or 0)
    with closing(Threads(1, patience)) as patient, closing(Threads(1, timeout)) as threads:
        for position, row in zip(positions, rows, strict=True):
            if (result := _send(caller, patient, row, "good")).kind != ANSWERED:
                raise CannotJudge(f"Row {position + 1:,} gets no prediction even as it is. It {result.said}")
        for place, title, fault, request in planned:
            result = _send(caller, threads, request, "malformed")
            if not result.is_final and (after := _send(caller, patient, rows[place], "good")).kind != ANSWERED:
                said = f"{result.said.rstrip('.')}, and was down afterwards. Given a good request, it {after.said}"
                result = _Result(BROKEN, said, is_final=True)
            kinds.append(result.kind)
            lines.append([f"{positions[place] + 1:,}", title, fault, f"It {result.said}"])
            if result.is_final:
                break
    evidence = _evidence(kinds, lines, may_answer)
    if len(lines) < len(planned):
        evidence.notes.append(f"After that, the other {len(planned) - len(lines):,} were not sent.")
    start = f"row {positions[0] + 1:,}" if len(positions) == 1 else "one of the cases"
    evidence.notes.append(f"Each was {start} with one input spoiled, and was followed by a good request.")
    evidence.rows_counted, evidence.rows_left_out = len(positions), setup.left_out({})
    return covering(evidence, setup, "serving")


def _starting_rows(setup: Setup, caller: Caller) -> Positions:
    """Return the rows to corrupt: every typed case, or else the first row with the fewest missing values."""
    positions = setup.rows.positions
    if setup.table.typed_columns and not setup.table.slots:
        return positions
    return positions[[np.argmin(caller.rows(positions[:ROWS_LOOKED_AT]).isna().sum(axis=1))]]


def _input_titles(setup: Setup, row: pd.DataFrame, faults: Faults) -> dict[Any, str]:
    """Return the titles of the inputs to corrupt, by their names in a request."""
    columns = {each.name: each.column for each in setup.model.inputs.input_columns}
    titles = {name: setup.title(columns[name]) if name in columns else str(name) for name in row.columns}
    chosen = {}
    for typed in faults.columns:
        column = setup.table.find(typed, setup.project.settings.columns)
        wanted = setup.title(column) if column else typed
        if (place := names.Index(list(titles.values())).find(wanted)) is None:
            raise names.unknown("The model is sent no input", typed, list(titles.values()))
        chosen[row.columns[place]] = titles[row.columns[place]]
    return chosen or titles


def _malformed_requests(row: pd.DataFrame, name: Any, faults: Faults) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield copies of a valid row with each kind of fault in the input `name`, each after its description."""
    for kind in faults.kinds:
        if kind == "absent":
            yield kind, row.drop(columns=name)
            continue
        for value, cell in _bad_values(row[name], kind).items():
            changed = row.copy()
            changed[name] = pd.Series([cell], row.index, dtype=object if isinstance(cell, list) else None)
            yield f"{kind}: {value}" if value else kind, changed


def _bad_values(column: pd.Series, kind: Fault) -> Mapping[str, Any]:
    """Return the bad values of this kind for a column, by their description."""
    first = column.iloc[0]
    is_text = isinstance(first, str) or columns.is_text(column)
    if kind == "null":
        return {"": np.nan if columns.is_number(column) else None}
    if kind == "of the wrong type":
        return {**({"12345.6": 12345.6} if is_text else {'"abc"': "abc"}), "a list": [1, 2]}
    if columns.is_number(column):
        return _EXTREME_NUMBERS if column.dtype.kind == "f" else _EXTREME_WHOLE
    if dates.looks_like_date(first) and first[:4].isdigit():
        return {description: str(day)[:10] + first[10:] for description, day in _EXTREME_DATES.items()}
    return _EXTREME_TEXTS if is_text else _EXTREME_DATES if columns.is_date(column) else {}


def _send(caller: Caller, threads: Threads, row: pd.DataFrame, purpose: Purpose) -> _Result:
    outcome = threads.outcome(caller.prepare_call(row, purpose))
    if isinstance(outcome, TimedOut):
        return _Result(BROKEN, f"gave no answer within {words.exact(threads.timeout)} s.", is_final=True)
    if refusal := caller.refusal(outcome):
        return _Result(REFUSED, f"refused with {refusal}")
    try:
        if isinstance(outcome, BaseException):
            raise outcome
        caller.check(outcome, row)
    except CannotJudge as error:
        return _Result(BROKEN, caller.without_its_name(f"{error}".splitlines()[0]))
    return _Result(ANSWERED, "gave a prediction.")


def _evidence(kinds: list[str], lines: list[list[str]], may_answer: bool) -> Evidence:
    """Judge the requests that were sent, from each one's kind of result and its line for the listing."""
    counts, allowed = Counter(kinds), (REFUSED, ANSWERED) if may_answer else (REFUSED,)
    requests = words.count(len(kinds), "malformed request")
    measured = {"requests": len(kinds), **{kind: counts[kind] for kind in (ANSWERED, REFUSED, BROKEN)}}
    if wrong := [line for kind, line in zip(kinds, lines, strict=True) if kind not in allowed]:
        lacking = "neither a valid answer nor a clean refusal" if may_answer else "no clean refusal"
        summary = f"{len(wrong):,} of {requests} got {lacking}."
        headings = ["row", "input", "sent", "what came of it"]
        rows = pd.DataFrame(wrong, columns=headings).map(sensitive.unmarked)
        return Evidence(False, summary, measured, listings=[Listing.of("requests", headings, wrong)], failing_rows=rows)
    summary = f"Of {requests}, it refused {counts[REFUSED]:,} cleanly and answered {counts[ANSWERED]:,}."
    row, title, fault, _ = lines[0]
    return Evidence(True, summary, measured, example=f"row {row} with {words.quoted(title)} {fault} was {kinds[0]}")
