"""The evidence of a rule about a metric: each group with its size, and where it failed the worst mistakes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from mlbehave import words
from mlbehave.assertions.details import WORST_SHOWN, Detail, Suspect, add_failing_rows, note_hotspot
from mlbehave.assertions.evidence import MOST_LINES, Evidence, Listing, Picture, Series
from mlbehave.checks.group_pictures import MOST_GROUPS, by_group, calibration, rounded
from mlbehave.checks.measurement import Measurement
from mlbehave.checks.metric_verdicts import Beside, Verdicts, shown
from mlbehave.checks.wording import IN_SMALL_GROUPS, verdict_line
from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.metrics.base import Array, Cases, Metric
from mlbehave.metrics.numbers import ROWS
from mlbehave.metrics.probabilities import calibration_error

MOST_INEXACT_ROWS = 1000


@dataclass(frozen=True)
class Witness:
    """What can be told of single rows. `sureness` ranks mistakes of label, where the model has probabilities."""

    describe: Callable[[Positions], list[Detail]]
    suspects: Callable[[Positions], Iterable[Suspect]]
    sureness: Callable[[], Floats | None]


def evidence_of_metric(
    found: Measurement, verdicts: Verdicts, witness: Witness | None, rival: Cases | None = None
) -> Evidence:
    order = np.lexsort((-verdicts.badness, ~verdicts.fails))
    worst, grouping = int(order[0]), found.grouping
    if isinstance(verdicts.finding, str):
        summary = verdicts.finding + (grouping.left_out(found.groups) if grouping else "")
    else:
        fails, badness = (_by_group(found, each) for each in (verdicts.fails, verdicts.badness))
        summary = verdict_line(verdicts.finding(worst), grouping, found.groups[order], fails, badness)
    beside = {each.key: float(each.values[worst]) for each in verdicts.columns}
    evidence = Evidence(
        holds=not verdicts.fails.any(),
        summary=summary,
        measured={"value": float(found.values[worst]), **beside, **verdicts.measured},
        rows_counted=int(found.sizes.sum()),
        rows_left_out={IN_SMALL_GROUPS: int(found.counted.sum() - found.sizes.sum())},
    )
    # A few groups stay in their own order. Of many, the worst come first.
    places = np.arange(len(order)) if len(order) <= MOST_GROUPS else order[:MOST_LINES]
    if grouping:
        evidence.listings.append(_groups(found, verdicts, places))
    evidence.pictures = _pictures(found, verdicts, places[:MOST_GROUPS], rival)
    if witness and not evidence.holds:
        rows = np.zeros(len(found.weights), bool)
        for place in np.flatnonzero(verdicts.fails):
            rows[found.members[place]] = True
        add_mistakes(evidence, found, rows, witness, rival)
    return evidence


def _by_group(found: Measurement, values: Floats | Mask) -> Array:
    spread = np.zeros(found.grouping.count if found.grouping else 1, values.dtype)
    spread[found.groups] = values
    return spread


def _groups(found: Measurement, verdicts: Verdicts, places: Positions) -> Listing:
    own = (
        []
        if found.metric.definition is ROWS and (found.values == found.sizes).all()
        else [Beside("value", found.metric.title, found.values)]
    )
    columns = [*own, *verdicts.columns]

    def cell(column: Beside, place: int) -> str:
        return words.percent(column.values[place]) if column.is_share else shown(found.metric, column.values[place])

    lines = [
        [
            found.where(place).removeprefix(" where "),
            f"{found.sizes[place]:,}",
            *(cell(column, place) for column in columns),
            "failed" if verdicts.fails[place] else "passed",
        ]
        for place in places
    ]
    return Listing(
        "values",
        ["where", "rows", *(each.heading for each in columns), "verdict"],
        lines,
        len(found.values) - len(lines),
    )


def _pictures(found: Measurement, verdicts: Verdicts, places: Positions, rival: Cases | None) -> list[Picture]:
    metric, count, pictures = found.metric, len(found.values), []
    reference = next((each for each in verdicts.columns if each.key == "reference"), None)
    if found.grouping or reference:
        # Against a rival, a bound is on the difference.
        beside = [
            Series(each.key, each.heading, rounded((each.values + (reference.values if reference else 0))[places]))
            for each in verdicts.columns
            if each.key.endswith("_bound")
        ]
        beside += [Series("rival", reference.heading, rounded(reference.values[places]))] if reference else []
        names = [found.where(place).removeprefix(" where ") or "all rows" for place in places]
        low, high = (np.broadcast_to(end, count)[places] for end in verdicts.allowed)
        values, fails, in_percent = found.values[places], verdicts.fails[places], metric.definition.needs_percent
        pictures.append(by_group(metric.title, names, count, values, fails, (low, high), in_percent, beside))
    if metric.definition.formula is calibration_error and metric.kind == "scores":
        sides = {"this model": found.cases} | ({reference.heading: rival} if reference and rival else {})
        pictures.append(calibration(sides, found.weights))
    return pictures


def add_mistakes(evidence: Evidence, found: Measurement, among: Mask, witness: Witness, rival: Cases | None) -> None:
    """Against a rival, the rows in which it does better."""
    metric = found.metric
    if not (metric.definition.needs_truth and metric.definition.better) or metric.kind == "clusters":
        return
    if metric.kind == "labels":
        exposed, harm = _harm_of_labels(metric, found.cases)
        if rival:
            harm = harm & (rival.guess == rival.truth)
        sureness = witness.sureness()
        size = harm * (1.0 if sureness is None else 1 + sureness)
        rows = np.flatnonzero(among & exposed)
        note_hotspot(evidence, witness.suspects(rows), harm[rows])
    else:
        size = metric.mistakes(found.cases) - (metric.mistakes(rival) if rival and metric.kind != "scores" else 0)
    rows = np.flatnonzero(among & (size > 0))
    rows = rows[np.argsort(-size[rows], kind="stable")]
    if metric.kind != "labels":  # Nearly every number is a little off.
        rows = rows[: int(np.clip(among.sum() // 10, WORST_SHOWN, MOST_INEXACT_ROWS))]
    if len(rows):
        add_failing_rows(evidence, witness.describe(rows), "mistakes" if metric.kind == "labels" else "worst mistakes")


def _harm_of_labels(metric: Metric, cases: Cases) -> tuple[Mask, Mask]:
    """The rows that could count against the metric, and those that do. A false alarm does no harm to recall."""
    wrong = cases.truth != cases.guess
    if metric.label is None:
        return np.ones(len(wrong), bool), wrong
    has_it, gets_it = cases.truth == metric.label, cases.guess == metric.label
    weights = np.ones(4) + np.vstack([np.zeros(4), np.eye(4)[1:3]])
    usual, *with_one_more = metric.definition.formula(*weights.T)
    by_false_alarms, by_misses = (value != usual for value in with_one_more)
    if not (by_false_alarms or by_misses):  # A count of right answers is short of those that it missed.
        by_misses = bool(metric.definition.formula(*np.eye(4)[0]))
        by_false_alarms = not by_misses
    exposed = (has_it & by_misses) | (~has_it & by_false_alarms)
    return exposed, exposed & (has_it != gets_it)
