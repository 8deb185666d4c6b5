"""A scenario that the real model passes, and the one with a planted fault does not."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain

import numpy as np

from mlbehave import words
from mlbehave.advice import drafting
from mlbehave.advice.faults import Fault
from mlbehave.advice.floors import value_of
from mlbehave.advice.plain_numbers import plain_step, rounded
from mlbehave.advice.pockets import parts_of
from mlbehave.advice.study import LEAST_ROWS, Column, Draft, Study
from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge

#: In parts of the scores' spread. A narrower band would not survive retraining.
LEAST_GAP = 0.1


class Remedies:
    def __init__(self, study: Study) -> None:
        self._study, self._offered = study, dict[Draft, None]()

    @cached_property
    def _usual(self) -> list[Draft]:
        return list(drafting.usual(self._study))

    def against(self, fault: Fault, faulty: Study) -> Draft | None:
        """One that was offered already comes first, and then one about the fault's own column."""
        own = [each for each in self._usual if set(each.about) & set(fault.about)]
        earlier = [each for each in self._offered if not each.about or set(each.about) & set(fault.about)]
        at_stake = [each for each in self._study.columns if each.name in fault.about]
        plain = [each for each in at_stake if not each.looks_protected]  # No rule may ask that one of those counts.
        general = [each for each in self._usual if not each.about]
        drafts = chain(
            earlier, own, self._levels(at_stake, faulty), general, self._errors(faulty), self._reliances(plain, faulty)
        )
        narrow = self._levels(at_stake or self._study.columns, faulty, least_gap=1e-4)
        for draft in chain(drafts, self._shares(faulty), narrow, list(self._offered), self._usual):
            spoiled = faulty.tried(draft)
            if spoiled and not spoiled.holds and (real := self._study.tried(draft)) and real.holds:
                self._offered[draft] = None
                return draft
        return None

    def _errors(self, faulty: Study) -> Iterator[Draft]:
        study = self._study
        metrics = ["RMSE"] if study.is_number else ["calibration error", "log loss"] if study.has_probabilities else []
        for metric in metrics:
            real, spoiled = value_of(study, metric), value_of(faulty, metric)
            if real and spoiled and spoiled > 1.02 * real:
                yield Draft(f"Its {metric} stays low", (f"Then the {metric} should be {_between(real, spoiled)}",))

    def _reliances(self, at_stake: list[Column], faulty: Study) -> Iterator[Draft]:
        """How many rows a shuffle of the column moves."""
        study = self._study
        for column in at_stake:
            with suppress(CannotJudge):
                moves = study.shuffled(column)
                side = max(study.sides, key=lambda side: moves[:, side].mean())
                is_label = not study.has_scores
                size = 0 if is_label else rounded(float(np.quantile(moves[:, side], 0.75)), digits=1)
                rule = f"{'the prediction' if is_label else study.subject(side)} should not change"
                rule += f" by more than {study.amount(size)}" * bool(size)
                when = f"When {column.quoted} is shuffled"
                real, spoiled = (each.measured("share_met", when, f"Then {rule}") for each in (study, faulty))
                if real is not None and spoiled is not None and (share := _between(real, spoiled, is_share=True)):
                    title = f"{column.quoted} {'matters' if 'at most' in share else 'matters no more than today'}"
                    remark = "Enough rows must move when it is shuffled." * ("at most" in share)
                    yield Draft(title, (when, f"Then {rule} for {share} of rows"), remark, about=(column.name,))

    def _levels(self, at_stake: list[Column], faulty: Study, least_gap: float = LEAST_GAP) -> Iterator[Draft]:
        """The mean score in the rows where it differs most."""
        study, moves = self._study, faulty.before - self._study.before
        groups = [(column, *part) for column in at_stake for part in parts_of(column) if part[1].sum() >= LEAST_ROWS]
        gaps = [
            (abs(moves[rows, side].mean()), column, said, rows, side)
            for column, said, rows in groups
            for side in study.sides
        ]
        for gap, column, condition, rows, side in sorted(gaps, key=lambda each: -each[0])[:1]:
            if gap > least_gap * study.spread:
                real, unit = study.before[rows, side].mean(), plain_step(gap / 5, math.floor)
                low, high = (
                    unit * way((real + by) / unit) for way, by in [(math.floor, -gap / 2), (math.ceil, gap / 2)]
                )
                low, high = (low, high) if study.is_number else (max(0, low), min(1, high))
                rule = f"Then {study.mean_of(side)} should be between {words.exact(low)} and {words.exact(high)}"
                title = f"Its answers stay at their level where {condition}"
                yield Draft(title, (f"Given only rows where {condition}", rule), about=(column.name,))

    def _shares(self, faulty: Study) -> Iterator[Draft]:
        """How many scores lie within the usual range."""
        study = self._study
        for side in study.sides[:3] if study.has_scores else ():
            ours, theirs = study.before[:, side], faulty.before[:, side]
            for ends in (0.25, 0.75), (0.05, 0.95), (0, 1):
                low, high = np.quantile(ours, ends)
                low, high = rounded(low, math.floor), rounded(high, math.ceil)
                if share := _between(_inside(ours, low, high), _inside(theirs, low, high), is_share=True):
                    rule = f"be between {words.exact(low)} and {words.exact(high)} for {share} of rows"
                    yield Draft(
                        "Its answers are spread as they are today", (f"Then {study.subject(side)} should {rule}",)
                    )


def _inside(scores: Floats, low: float, high: float) -> float:
    return float(((scores >= low) & (scores <= high)).mean())


def _between(real: float, spoiled: float, is_share: bool = False) -> str | None:
    """A bound near the middle, in as few digits as lie there. None if two shares differ by too little."""
    middle, gap = (real + spoiled) / 2, abs(real - spoiled)
    if gap < (0.02 if is_share else 1e-12):
        return None
    bound = next(each for digits in range(1, 16) if abs((each := rounded(middle, digits=digits)) - middle) <= gap / 4)
    said = f"{words.exact(100 * bound)}%" if is_share else words.exact(bound)
    return f"{'at least' if real > spoiled else 'at most'} {said}"
