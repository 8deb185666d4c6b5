"""Making a comparison ready: with the value before the change, with a column or with the production model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat

import pandas as pd

from mlbehave import words
from mlbehave.checks.judging import Rounding, Trial, Values, comparing_labels, comparing_numbers
from mlbehave.data import columns, dates, numbers
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Comparison, Subject
from mlbehave.models.labels import Labels
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.labels import check_outlier_marks
from mlbehave.project.readings import Reading, read
from mlbehave.project.setup import Setup


@dataclass(frozen=True)
class Prepared:
    trial: Trial
    values: Iterator[Values]
    references: Iterator[Values | None]


def with_before(setup: Setup, subject: Subject, reading: Reading, rule: Comparison, rows: ChangedRows) -> Prepared:
    """A sweep brings its own references."""
    before = reading.first if rows.sweep else read(setup, subject, rows.unchanged(), reading.labels).first
    return Prepared(comparison_trial(reading, rule, before), reading.variants, repeat(before))


def with_production(setup: Setup, subject: Subject, reading: Reading, rule: Comparison, rows: ChangedRows) -> Prepared:
    if subject.kind == "column" or subject.production:
        raise CannotJudge("Only the model's prediction or probability can be compared with the production model's.")
    kind = "probability" if reading.scale == "probability" else subject.kind
    other = read(setup, Subject(kind, _same_label(setup, reading), production=True), rows)
    if other.scale != reading.scale:
        raise CannotJudge(f"The model predicts a {reading.scale} and the production model a {other.scale}.")
    references = other.variants
    if reading.scale == "label" and reading.labels and other.labels:
        references = (reading.labels.translated(other.labels, codes) for codes in other.variants)
    return Prepared(
        comparison_trial(reading, rule, other.first, "the production model's"), reading.variants, references
    )


def with_column(
    setup: Setup, subject: Subject, reading: Reading, rule: Comparison, rows: ChangedRows, name: str
) -> Prepared:
    name = setup.column(name)
    if subject.kind == "column" and setup.column(str(subject.name)) == name:
        raise CannotJudge("A column compared with itself checks nothing. Name another.")
    other = read(setup, Subject("column", name), rows)
    theirs: Iterator[pd.Series] = (other.show(each).set_axis(rows.positions) for each in other.variants)
    if subject.kind != "column" or rule.relation != "equal":
        theirs = map(_without_gaps, theirs)
    title = f"the column {words.quoted(other.title)}"
    if subject.kind == "column":
        return _two_columns(setup, reading, other, rule, rows, theirs, title)
    labels = reading.labels if reading.scale == "label" else None
    if labels:
        check_outlier_marks(setup, labels, name, subject.production)
    references = map(labels.written_in if labels else _as_array, theirs)
    like = other.first if other.scale == "number" else reading.first
    return Prepared(comparison_trial(reading, rule, like, title), reading.variants, references)


def comparison_trial(reading: Reading, rule: Comparison, reference: Values, other_title: str = "") -> Trial:
    if reading.scale == "label":
        return Trial(rule, reading.title, "label", comparing_labels, reading.show, other_title=other_title)
    rounding = Rounding.of(reference, reading.first)
    if reading.scale == "number":
        rounding = rounding.with_floor(reading.first)
    return Trial(
        rule, reading.title, reading.scale, comparing_numbers(rule, rounding), reading.show, rounding, other_title
    )


def _same_label(setup: Setup, reading: Reading) -> str | None:
    if reading.labels is None or reading.label is None or reading.scale == "label":
        return None
    # A function's labels are known only once it has answered.
    theirs = read(setup, Subject("prediction", production=True), _first_row(setup)).labels
    code = theirs.counterpart(reading.labels, reading.label) if theirs else None
    return reading.labels.names[reading.label] if theirs is None or code is None else theirs.names[code]


def _first_row(setup: Setup) -> ChangedRows:
    return ChangedRows(setup.source, setup.rows.positions[:1])


def _without_gaps(column: pd.Series) -> pd.Series:
    if missing := columns.where_missing(column):
        name = words.quoted(column.name)
        raise CannotJudge(
            f"The column {name} has no value in {missing}. "
            f"Fill it in, or add `Given only rows where {name} is not missing`."
        )
    return column


def _two_columns(
    setup: Setup,
    reading: Reading,
    other: Reading,
    rule: Comparison,
    rows: ChangedRows,
    theirs: Iterator[pd.Series],
    title: str,
) -> Prepared:
    ours: Iterator[pd.Series] = (reading.show(each).set_axis(rows.positions) for each in reading.variants)
    if rule.relation != "equal":
        ours = map(_without_gaps, ours)
    pair = reading.show(reading.first), other.show(other.first)
    convert: Callable[[pd.Series], Values]
    if all(map(dates.holds_dates, pair)):
        if rule.amount:
            raise CannotJudge("Dates can be compared, but not with an amount between them. Leave the amount out.")
        judge = comparing_labels if rule.relation == "equal" else comparing_numbers(rule, Rounding())
        by_day = dates.compare_by_day(pair, [setup.table.day_first] * 2)
        convert = partial(dates.as_ticks, day_first=setup.table.day_first, by_day=by_day)
        trial = Trial(rule, reading.title, "date", judge, dates.from_ticks, other_title=title)
    elif rule.relation == "equal" and rule.amount is None and not all(map(columns.is_number, pair)):
        shared = Labels()
        convert = shared.encode
        trial = Trial(rule, reading.title, "label", comparing_labels, shared.show, other_title=title)
    else:
        convert = _as_array
        rounding = Rounding.of(*map(convert, pair))
        trial = Trial(rule, reading.title, "number", comparing_numbers(rule, rounding), pd.Series, rounding, title)
    return Prepared(trial, map(convert, ours), map(convert, theirs))


def _as_array(column: pd.Series) -> Values:
    return numbers.as_numbers(column).to_numpy()
