"""A model with its data, to be asked about changed rows and to try drafted steps on."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.assertions.evidence import Evidence
from mlbehave.data import columns, dates
from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge, RuleBroken
from mlbehave.grammar.terms import Subject
from mlbehave.models.labels import Labels
from mlbehave.perturbations import arithmetic, swaps
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.readings import answers_of, read
from mlbehave.project.setup import Setup
from mlbehave.scenario import Scenario

ROWS_STUDIED, MOST_CATEGORIES, LEAST_ROWS, MOST_LABELS = 2000, 12, 20, 200
_PROTECTED = re.compile(
    r"\b(sex|gender|(fe)?male|race|ethnic\w*|religio\w*|age|birth\w*|dob|nationality|native|citizen\w*|country|region|"
    r"zip\w*|post ?(al )?code|marital|married|disab\w*|pregnan\w*|orientation|veteran|foreign\w*)\b"
)
_PROTECTED_VALUES = {
    "male",
    "female",
    "man",
    "woman",
    "black",
    "white",
    "asian",
    "hispanic",
    "caucasian",
    "muslim",
    "christian",
}
_COLOURS = {"red", "blue", "green", "yellow", "silver", "grey", "gray"}


@dataclass(frozen=True)
class Draft:
    """A scenario. `remark` is its description, and `holds` its verdict when it was tried.

    The `title` says what should be so. If that is not so, the `finding` says what is.
    """

    title: str
    steps: tuple[str, ...]
    remark: str = ""
    holds: bool = True
    about: tuple[str, ...] = ()
    finding: str = ""


@dataclass(frozen=True)
class Column:
    """`values` are those of the studied rows. A quantity has no `categories`; else they are its commoner values."""

    name: str
    quoted: str
    values: pd.Series
    categories: list[Any] | None

    @property
    def looks_protected(self) -> bool:
        spaced = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", f"{self.name} {self.quoted}")
        values = {str(each).strip().lower() for each in self.categories or ()}
        are_of_people = len(values & _PROTECTED_VALUES) > 1 and not values & _COLOURS
        return are_of_people or bool(_PROTECTED.search(spaced.lower()))

    @cached_property
    def ordered(self) -> Floats:
        known = self.values.to_numpy(float)
        return np.sort(known[np.isfinite(known)])

    def quantile(self, share: Any) -> Any:
        return np.quantile(self.ordered, share, method="lower")


class Study:
    """A score is the probability of a label, or the predicted number. Of a bare label it is 1 or 0."""

    def __init__(self, setup: Setup, like: "Study | None" = None, most_rows: int = ROWS_STUDIED) -> None:
        """Its scores can be compared with those of the study that it is `like`."""
        self.setup = setup
        self.rows = ChangedRows(setup.source, setup.random.sample(setup.rows.positions, most_rows))
        first = answers_of(setup, False, self.rows, probabilities=True)[0]
        self.has_probabilities, self.is_number = first.ndim == 2, first.ndim == 1 and first.dtype.kind == "f"
        self.has_scores = self.has_probabilities or self.is_number
        self._labels: Labels | None = like._labels if like else read(setup, Subject("prediction"), self.rows).labels
        self.labels: list[str] = like.labels if like else list(self._labels.names) if self._labels else []
        self.label_values = self._labels.values[: len(self.labels)] if self._labels else []
        if len(self.labels) > MOST_LABELS:
            raise CannotJudge(
                f"The model gives more than {MOST_LABELS:,} different answers, which is too many to study."
            )
        self.before = self.scores(self.rows)
        #: The places of the scores worth speaking of. Of two labels, one says it all.
        self.sides = list(range(self.before.shape[1]))
        if self._labels and len(self.labels) == 2:
            wanted = setup.predictor().settings.positive if setup.positive is None else setup.positive
            positive = self._labels.obvious_positive if wanted is None else self._labels.find(wanted)
            self.sides = [1 if positive is None else positive]
        #: What moves are measured against.
        self.spread = float(self.before[:, self.sides].std(axis=0).max())

    def variants(self, rows: ChangedRows) -> Floats:
        """By variant, row and score."""
        if self.has_scores:
            found = np.array(list(answers_of(self.setup, False, rows, probabilities=True)[1]), float)
            return found.reshape(*found.shape[:2], -1)
        codes = np.array(list(read(self.setup, Subject("prediction"), rows, self._labels).variants))
        return np.asarray(codes[..., None] == np.arange(len(self.labels)), float)

    def scores(self, rows: ChangedRows) -> Floats:
        return np.asarray(self.variants(rows)[0])

    def shuffled(self, column: Column) -> Floats:
        """How far that moves each score of each row."""
        return np.abs(self.scores(swaps.shuffle(self.rows, column.name)) - self.before)

    def with_each(self, column: Column, values: Sequence[Any]) -> Floats:
        """The scores with the column set to each of these, in every row."""
        points = columns.holding(list(values), column.values)
        return self.variants(self.rows.spread_over(column.name, points, is_sweep=True))

    def subject(self, side: int) -> str:
        return "the prediction" if self.is_number else f"the probability of {words.quoted(self.labels[side])}"

    def mean_of(self, side: int) -> str:
        if self.has_scores:
            return self.subject(side).replace("the ", "the average ", 1)
        return f"the selection rate of {words.quoted(self.labels[side])}"

    def amount(self, size: float) -> str:
        return (
            words.exact(size) if self.is_number else f"{words.exact(100 * size)} percentage point{'s' * (size != 0.01)}"
        )

    @cached_property
    def columns(self) -> list[Column]:
        """Those of the data that hold quantities or categories, and not the true answer."""
        found: list[Column] = []
        for name in (each for each in self.setup.table.names if each not in self.setup.withheld):
            with suppress(CannotJudge):
                found += filter(None, [self._column(name)])
        return found

    def _column(self, name: str) -> Column | None:
        values, title = self.rows.before(name), words.quoted(self.setup.title(name))
        if self.setup.holds_images(name) or dates.holds_dates(values):
            return None
        places, held = columns.ranks(values)
        is_quantity = columns.is_number(values) and self.setup.model_inputs().forms.get(name) in (None, "number")
        if is_quantity and len(held) > 2 and not self.setup.table.is_stored_as_category(name):
            column = Column(name, title, values, None)
            if len(column.ordered) > 2 and not (column.looks_protected and len(held) <= MOST_CATEGORIES):
                return column
        sizes = np.bincount(places[places >= 0], minlength=len(held))
        common = np.argsort(-sizes, kind="stable")[:MOST_CATEGORIES]
        common = common[sizes[common] >= min(LEAST_ROWS, len(values) / 10)]
        return Column(name, title, values, held[common].tolist()) if len(held) > 1 and len(common) else None

    @cached_property
    def sway(self) -> dict[str, float]:
        """For each column that moves the scores at all: by how much of their spread a shuffle does, the most first."""
        found = {}
        for column in (each for each in self.columns if each.name in self.setup.model_inputs().forms):
            with suppress(CannotJudge):
                moves = self.shuffled(column).max(axis=1)
                if moves.max() > 1e-6 * self.spread:
                    found[column.name] = float(moves.mean() / (self.spread or 1))
        return dict(sorted(found.items(), key=lambda each: -each[1]))

    def inputs(self, most: int) -> list[Column]:
        """The `most` that sway it most, and any others that it reads and that look protected."""
        by_name = {each.name: each for each in self.columns}
        return [by_name[name] for place, name in enumerate(self.sway) if place < most or by_name[name].looks_protected]

    def judged(self, steps: Sequence[str]) -> list[Evidence] | None:
        """On all the rows. None if the steps cannot be judged."""
        scenario = Scenario(self.setup)
        for step in steps:
            kind, _, sentence = step.partition(" ")
            try:
                scenario.run(kind.lower(), sentence, None)
            except RuleBroken:
                pass
            except CannotJudge:
                return None
        return scenario.evidence

    def tried(self, draft: Draft) -> Draft | None:
        """With its verdict."""
        evidence = self.judged(draft.steps)
        broken = [each.summary for each in evidence or () if not each.holds]
        return replace(draft, holds=not broken, finding=draft.finding or "".join(broken[:1])) if evidence else None

    def measured(self, key: str, *steps: str) -> float | None:
        evidence = self.judged(steps)
        return None if not evidence or evidence[-1].measured.get(key) is None else float(evidence[-1].measured[key])


def rounded(value: float, way: Callable[[float], float] = round, digits: int = 2) -> float:
    """To so many significant digits."""
    if not value:
        return 0
    unit = 10.0 ** (math.floor(math.log10(abs(value))) + 1 - digits)
    return float(f"{way(round(value / unit, 9)) * unit:.12g}")


def plain_step(value: float, way: Callable[[float], float] = round) -> float:
    """1, 2 or 5 times a power of ten, near a `value` above 0."""
    turn = int(way(round(3 * math.log10(value), 1)))
    return float(f"{(1, 2, 5)[turn % 3]}e{turn // 3}")


def plain_values(column: Column, values: Any, digits: int) -> Floats:
    points = np.unique([rounded(float(each), digits=digits) for each in values])
    return np.unique(points.round()).astype(np.int64) if arithmetic.are_whole(column.ordered) else points


def digits_for(column: Column) -> int:
    """Enough to tell its values apart, also where they lie close together, as years do."""
    low, high = column.quantile([0.1, 0.9])
    return 3 + max(0, int(math.log10(max(abs(low), abs(high)) / (high - low)))) if high > low else 3
