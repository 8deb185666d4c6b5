"""The verdict of a rule about rows, with all that a reader needs to act on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.assertions.details import (
    Describe,
    Detail,
    Suspect,
    as_example,
    as_frame,
    as_listing,
    details_of,
    note_hotspot,
)
from mlbehave.assertions.evidence import MOST_LINES, Evidence, Listing, Picture
from mlbehave.checks import row_pictures, wording
from mlbehave.checks.judging import Trial
from mlbehave.checks.outcome import Outcome
from mlbehave.checks.tally import Tally, tally
from mlbehave.data import columns
from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.data.groups import Grouping
from mlbehave.grammar.terms import Comparison, HowMany

IMAGES_SHOWN = 4


@dataclass(frozen=True)
class Surroundings:
    """What the evidence may say of the rows, beyond their values. Each part is asked for only if needed."""

    describe: Describe
    suspects: Callable[[Positions], Iterable[Suspect]]
    has_variants: bool
    #: Only a sweep has one.
    course: row_pictures.Course | None
    grouping: Grouping | None
    weights: Floats | None
    #: For some rows and a variant of each, a picture of their images if they have any.
    images: Callable[[Positions, Positions], list[Picture]]


def evidence_of_rows(trial: Trial, outcome: Outcome, how_many: HowMany, around: Surroundings) -> Evidence:
    counts = tally(trial, outcome, how_many, around.grouping, around.weights)
    said = wording.verbs(trial, around.course is not None)
    judged = outcome.counted if around.grouping is None else outcome.counted & counts.judged[around.grouping.of_row]
    broken = outcome.broken & judged
    measured, notes = _measured(trial, outcome, judged, around)
    example = _example_row(outcome, judged, counts.offending)
    size, broke = int(judged.sum()), int(broken.sum())
    offenders = size - broke if how_many.kind == "at most" else broke
    evidence = Evidence(
        holds=not counts.fails.any(),
        summary=wording.summary(trial, said, how_many, counts, around.grouping),
        measured={"rows_broken": offenders, "share_met": 1 - broke / size, **measured, **_means(counts)},
        rows_counted=size,
        rows_left_out={wording.IN_SMALL_GROUPS: int(outcome.counted.sum()) - size},
        example=as_example(details_of(example, trial, outcome, around.describe)),
        notes=notes if size > 1 else [],  # Of one row, the example says it all.
    )
    if around.grouping:
        evidence.listings.append(_groups(trial, said, how_many, counts, around.grouping))
        evidence.pictures += row_pictures.groups(trial, said, how_many, counts, around.grouping)
    if trial.scale in ("number", "probability"):
        if around.course:
            evidence.pictures += row_pictures.curves(trial, outcome, judged, around.course)
        elif not evidence.pictures:
            evidence.pictures += row_pictures.spread(trial, said, outcome, judged, how_many, counts)
    if not evidence.holds:
        _add_offenders(evidence, trial, outcome, counts.offending, judged, around)
    elif trial.is_movement:
        evidence.pictures[:0] = around.images(example, outcome.variant[example])
    return evidence


def _measured(trial: Trial, outcome: Outcome, judged: Mask, around: Surroundings) -> tuple[dict[str, float], list[str]]:
    if trial.scale in ("label", "date"):
        return {}, _flips(trial, outcome, judged) if trial.scale == "label" and outcome.reference is not None else []
    if isinstance(trial.rule, Comparison):
        return wording.extremes(trial, trial.rule, outcome, judged, around.has_variants)
    return wording.span(outcome, judged)


def _example_row(outcome: Outcome, judged: Mask, offending: Mask) -> Positions:
    """The worst offender, or else the row that met the rule most narrowly. One that stayed put says too little."""
    met = judged & ~outcome.broken
    among = next(each for each in (offending, met, judged) if each.any())
    gaps = outcome.gap if among.all() else outcome.gap[among]
    chosen = gaps.max() if offending.any() or gaps.max() else gaps.min()
    return np.array([(among & (outcome.gap == chosen)).argmax()])


def _means(counts: Tally) -> dict[str, float]:
    worst = counts.worst_first()[0]
    means = {"mean": counts.mean, "reference_mean": counts.reference_mean}
    return {name: float(values[worst]) for name, values in means.items() if values is not None}


def _flips(trial: Trial, outcome: Outcome, judged: Mask) -> list[str]:
    """Counted for each label, since a rare one can vanish whole inside an allowance."""
    assert outcome.reference is not None
    if not (broken := outcome.broken & judged).any():
        return []
    held = pd.Series(outcome.reference[judged], copy=False).value_counts(sort=False, dropna=False)
    flipped = pd.Series(outcome.reference[broken]).value_counts(dropna=False).reindex(held.index, fill_value=0)
    places, labels = columns.ranks(trial.show(held.index.to_numpy()))
    sizes, flips = (np.bincount(places[places >= 0], each[places >= 0]).astype(int) for each in (held, flipped))
    if not flips.any():
        return []
    order = np.argsort(-flips / sizes, kind="stable")
    parts = (f"{flips[n]:,} of {sizes[n]:,} {sensitive.quoted(labels[int(n)], trial.title)}" for n in order)
    start = "For each label before, it changed" if trial.is_movement else "For each expected label, it differed"
    return [f"{start} in {words.listed(parts, show=str)}."]


def _groups(trial: Trial, said: wording.Verbs, how_many: HowMany, counts: Tally, grouping: Grouping) -> Listing:
    def line(group: int) -> list[str]:
        size, broken = int(counts.sizes[group]), int(counts.broken[group])
        rows = size - broken if how_many.kind == "at most" else broken
        found = (
            f"{rows:,} ({words.percent(rows / size)})" if counts.mean is None else wording.average(trial, counts, group)
        )
        return [grouping.name(group), f"{size:,}", found, "failed" if counts.fails[group] else "passed"]

    heading = {"average": "on average", "at most": said.met, "at least": said.broke}[how_many.kind]
    order = counts.worst_first()
    lines = [line(group) for group in order[:MOST_LINES]]
    return Listing("groups", ["where", "rows", heading, "verdict"], lines, len(order) - len(lines))


def _add_offenders(
    evidence: Evidence, trial: Trial, outcome: Outcome, offending: Mask, judged: Mask, around: Surroundings
) -> None:
    if not offending.any():
        return
    note_hotspot(evidence, around.suspects(np.flatnonzero(judged)), offending[judged])
    rows = outcome.worst_first(offending)
    if not outcome.broken[rows[0]]:  # These offend by meeting the rule, so the clearest cases are at the other end.
        rows = rows[np.argsort(outcome.gap[rows], kind="stable")]
    details = details_of(rows, trial, outcome, around.describe)
    evidence.pictures[:0] = around.images(rows[:IMAGES_SHOWN], outcome.variant[rows[:IMAGES_SHOWN]])
    evidence.listings.append(as_listing(details))
    if around.grouping:
        places, groups = pd.factorize(around.grouping.of_row[rows])
        names = [sensitive.unmarked(around.grouping.name(int(group))) for group in groups]
        details.append(Detail("group", pd.Series(names).take(places)))
    evidence.failing_rows = as_frame(details)
