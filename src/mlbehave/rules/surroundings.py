"""What is known about a rule's rows besides their values: their groups and weights, and the columns worth showing."""

import base64
from collections.abc import Collection, Iterator
from functools import partial

import pandas as pd

from mlbehave import words
from mlbehave.assertions.details import Detail, Suspect
from mlbehave.assertions.evidence import Picture
from mlbehave.checks.judging import Values
from mlbehave.checks.outcome import BEFORE_THE_CHANGE
from mlbehave.checks.row_evidence import Surroundings
from mlbehave.checks.row_pictures import Course
from mlbehave.data import columns
from mlbehave.data.columns import Floats, Positions
from mlbehave.grammar.terms import Comparison, Groups, HowMany, Rule, Subject
from mlbehave.perturbations import arithmetic
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.groupings import grouping
from mlbehave.project.readings import read
from mlbehave.project.setup import Setup

CASE_COLUMNS_SHOWN, EXACT_DIGITS = 4, 10


def surroundings(
    setup: Setup, rows: ChangedRows, subject: Subject, rule: Rule, how_many: HowMany, asked: Groups | None
) -> Surroundings:
    compared = rule.other.column if isinstance(rule, Comparison) and rule.other else None
    own = setup.column(str(subject.name)) if subject.kind == "column" else None

    def describe(places: Positions, starts: Positions, variants: Positions) -> list[Detail]:
        positions = rows.positions[places]
        in_cases = _case_columns(setup, rows, subject, compared)
        details = identifying(setup, positions, {own, compared and setup.column(compared), *in_cases}, rows)
        for name in in_cases:
            details.append(Detail(setup.title(name), columns.at(rows.source.column(name), positions)))
        for name in rows.changed_columns:
            is_swept = rows.sweep is not None and name == rows.sweep.column and starts[0] != BEFORE_THE_CHANGE
            before = rows.after(name, places, starts) if is_swept else columns.at(rows.source.column(name), positions)
            if name != own:
                digits = EXACT_DIGITS if rows.sweep and rows.sweep.is_exact and name == rows.sweep.column else 4
                details.append(Detail(setup.title(name), rows.after(name, places, variants), before, digits))
        return details

    def answers_at(places: Positions, points: Floats) -> Iterator[Values]:
        return read(setup, subject, arithmetic.through(rows.narrowed(places), points, is_exact=False)).variants

    def pairs(places: Positions, variants: Positions) -> list[Picture]:
        """The images of these rows, and below them as they were changed."""
        shown = [*rows.changed_columns, *setup.table.typed_columns, *setup.table.images]
        if subject.kind == "column" or (name := next(filter(setup.holds_images, shown), None)) is None:
            return []
        lines = [
            columns.at(rows.before(name), places),
            *[rows.after(name, places, variants)] * (name in rows.changed_columns),
        ]
        if any(line.hasnans for line in lines):
            return []
        sheet = base64.b64encode(setup.table.gallery.contact_sheet([line.tolist() for line in lines])).decode()
        numbers = words.listed((rows.positions[places] + 1).tolist())
        caption = (
            f"{'Row' if len(places) == 1 else 'Rows'} {numbers}{': before above, and after below' * (len(lines) > 1)}."
        )
        return [
            Picture(
                "images", caption, [], image=sheet, column=None if name in rows.changed_columns else setup.title(name)
            )
        ]

    sweep = rows.sweep
    course = (
        Course(setup.title(sweep.column), sweep.points.to_numpy(float), rows.positions, answers_at) if sweep else None
    )
    weights = setup.weights(rows.positions) if how_many.kind == "average" else None
    found = grouping(setup, rows.positions, asked)
    in_use = partial(suspects, setup, rows, subject)
    return Surroundings(describe, in_use, bool(rows.spreads), course, found, weights, pairs)


def identifying(
    setup: Setup, positions: Positions, shown_anyway: Collection[object], rows: ChangedRows
) -> list[Detail]:
    """The rows' numbers, and the columns that the settings ask to see."""
    settings = setup.project.settings
    found = dict.fromkeys(filter(None, (setup.table.find(name, settings.columns) for name in settings.show_columns)))
    return [
        Detail("row", pd.Series(positions + 1)),
        *(
            Detail(setup.title(name), columns.at(setup.table.column(name), positions))
            for name in found
            if name not in shown_anyway and name not in rows.changed_columns
        ),
    ]


def suspects(setup: Setup, rows: ChangedRows, subject: Subject, places: Positions) -> Iterator[Suspect]:
    """The columns in which failures may cluster, and whether each is a category."""
    forms = (
        {}
        if subject.kind == "column" or setup.is_logged(subject.production)
        else setup.model_inputs(subject.production).forms
    )
    for name in sorted({*forms, *rows.changed_columns, *setup.table.slots}):
        column = columns.at(rows.source.column(name), rows.positions[places])
        yield column.rename(setup.title(name)), forms.get(name) == "code"


def _case_columns(setup: Setup, rows: ChangedRows, subject: Subject, compared: str | None) -> list[str]:
    """A case is known by what its table says, more than by its number."""
    if subject.kind == "column":
        return []
    shown_anyway = {*rows.changed_columns, compared and setup.column(compared)}
    return [name for name in setup.table.typed_columns if name not in shown_anyway][:CASE_COLUMNS_SHOWN]
