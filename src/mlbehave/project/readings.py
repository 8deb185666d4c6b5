"""The values of a rule's subject, a variant at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.checks.judging import Scale, Values
from mlbehave.data import columns
from mlbehave.data.columns import Positions
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Selection, Subject
from mlbehave.models.answers import Answers
from mlbehave.models.labels import Labels
from mlbehave.models.predictor import Method, Predictor
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project import selecting
from mlbehave.project.labels import check_not_shifted
from mlbehave.project.positive import label_of_threshold, labels_of_scores, positive_label
from mlbehave.project.setup import Setup


@dataclass(frozen=True)
class Reading:
    """`variants` can be gone through once, and starts with `first`. `label` is that of a probability or selection."""

    title: str
    scale: Scale
    first: Values
    variants: Iterator[Values]
    show: Callable[[Values], pd.Series] = pd.Series
    labels: Labels | None = None
    label: int | None = None


def read(setup: Setup, subject: Subject, rows: ChangedRows, labels: Labels | None = None) -> Reading:
    """Readings of one model that share their `labels` can be compared."""
    if subject.kind == "column":
        return _column(setup, setup.column(str(subject.name)), rows)
    if subject.kind == "prediction" and (selection := selection_of(setup, subject.production)):
        return _selected(setup, subject.production, selection, rows, labels)
    predictor = setup.predictor(subject.production)
    if subject.kind == "score" and predictor.model.scores and not predictor.model.probabilities:
        return _decision_scores(setup, subject, rows, labels or predictor.labels())
    threshold = predictor.settings.threshold if subject.production else setup.threshold or predictor.settings.threshold
    needs_probabilities = subject.kind != "prediction" or threshold is not None
    first, answers = answers_of(setup, subject.production, rows, needs_probabilities, subject.kind == "prediction")
    is_number = first.ndim == 1 and first.dtype.kind == "f"
    if needs_probabilities and first.ndim != 2 and not (is_number and subject.kind == "score"):
        raise no_probabilities(predictor, first, subject.kind == "prediction")
    given = None if subject.production else setup.positive
    if is_number:
        if given is not None and setup.known_truth() is None:
            raise predictor.error("gives a number, so it has no positive label.")
        return Reading(subject.kind, "number", first, answers)
    check_not_shifted(setup, predictor.labels(), subject.production)
    known = labels or predictor.labels()
    if given is not None and known.complete:
        known.code(given)
    if subject.kind != "prediction":
        if subject.name is None:
            label = positive_label(setup, known, subject.production, f"the {subject.kind}")
        else:
            label = known.code(subject.name)
        first, answers = _peek(np.ascontiguousarray(each[:, label]) for each in answers)
        title = f"probability of {words.quoted(known.names[label])}"
        return Reading(title, "probability", first, answers, labels=known, label=label)
    if first.ndim == 1:
        answers = (_as_known(each, predictor, known) for each in answers)
    elif threshold is None:
        answers = map(predictor.model.decide, answers)
    else:
        positive = label_of_threshold(setup, known, subject.production)
        answers = (_decided_at(each, positive, threshold) for each in answers)
    return Reading("prediction", "label", *_peek(each.astype(np.int32) for each in answers), known.show, known)


def _decision_scores(setup: Setup, subject: Subject, rows: ChangedRows, labels: Labels) -> Reading:
    """The margins of a classifier with no probabilities, turned so that they rise with the positive label."""
    label = positive_label(setup, labels, subject.production, "the score")
    margins = setup.project.scorer.answers(setup.model_inputs(subject.production), "scores", rows)
    scores = (each if label else -each for each in margins)
    return Reading("score", "number", *_peek(scores), labels=labels, label=label)


def answers_of(
    setup: Setup, production: bool, rows: ChangedRows, probabilities: bool, one_label_a_row: bool = True
) -> tuple[Answers, Iterator[Answers]]:
    """The model's answers for the first variant, and for all.

    With `probabilities` they are a table of those, if the model has any. `one_label_a_row` says that the caller
    takes the labels to exclude each other.
    """
    if rows.changed_columns:
        setup.check_not_logged("cannot answer for changed rows", production)
    for log in setup.logs_of(production):
        if missing := columns.where_missing(columns.at(setup.table.column(setup.column(log.column)), rows.positions)):
            raise CannotJudge(
                f"No prediction is logged in {missing}. "
                f"Add `Given only rows where {words.quoted(log.column)} is not missing`."
            )
    feed = setup.model_inputs(production)
    method: Method = "probabilities" if probabilities and feed.predictor.model.probabilities else "predict"
    answers = setup.project.scorer.answers(feed, method, rows)
    return _peek(map(feed.predictor.exclusive, answers) if one_label_a_row else answers)


def unlearned_notes(setup: Setup, positions: Positions, production: bool) -> list[str]:
    """For the evidence: how many of these rows hold a category that the model never learned."""
    counts = setup.model_inputs(production).categories.rows_with_unlearned(positions)
    return [
        f"In {words.count(count, 'row')}, {words.quoted(setup.title(name))} holds a category that the model never "
        "learned."
        for name, count in counts.items()
    ]


def selection_of(setup: Setup, production: bool) -> Selection | None:
    """Both models get the same number of places. A cut-off belongs to one model's scale."""
    shared = setup.selection if not production or (setup.selection and setup.selection.is_by_rank) else None
    return (setup.production_selection if production else None) or shared


def _selected(
    setup: Setup, production: bool, selection: Selection, rows: ChangedRows, labels: Labels | None
) -> Reading:
    """A selected row gets the positive label, and the rest the other."""
    subject = Subject("score", production=production)
    scores = read(setup, subject, rows, labels)
    if production and not setup.production_selection and read(setup, Subject("score"), rows).scale != scores.scale:
        raise CannotJudge(
            "One model gives a probability and the other a plain score, which may run the other way. "
            "Say which end is chosen for each, as in `Given the production model selects the top 10% of rows`."
        )
    if scores.labels and scores.label is not None:
        known, positive = scores.labels, scores.label
    else:
        plain = Labels([False, True], {"not selected": False, "selected": True}, complete=True), 1
        known, positive = labels_of_scores(setup, "selecting") or plain
    if len(known.values) != 2:
        raise CannotJudge("Selecting needs a model with two labels, or one that gives a number.")
    known.alias("selected", positive)
    known.alias("not selected", 1 - positive)
    if selection.is_by_rank:
        if selection.within and setup.column(selection.within) in rows.changed_columns:
            raise CannotJudge(
                f"The rows compete within each {words.quoted(selection.within)}, so a change to it would move them to "
                "another cut-off. Write the rule about `the score`, or select among all the rows."
            )
        pool = setup.as_seen_from(selection.filters_before)
        before = read(pool, subject, pool.rows).first
        chosen = selecting.by_rank(pool, selection, before, rows.positions, scores.variants)
    elif scores.scale == "probability" and not 0 <= selection.cut_off <= 1:
        raise CannotJudge(f"This model's score is a probability, so it is never {words.exact(selection.cut_off)}.")
    else:
        chosen = selecting.by_cut_off(selection, scores.variants)
    codes = (np.where(each, positive, 1 - positive).astype(np.int32) for each in chosen)
    return Reading("prediction", "label", *_peek(codes), known.show, known, positive)


def _peek(variants: Iterator[Values]) -> tuple[Values, Iterator[Values]]:
    first = next(variants)
    return first, chain([first], variants)


def _decided_at(probabilities: Answers, positive: int, threshold: float) -> Values:
    others = np.delete(np.arange(probabilities.shape[1]), positive)
    runner_up = others[0] if len(others) == 1 else others[probabilities[:, others].argmax(axis=1)]
    return np.where(probabilities[:, positive] >= threshold, positive, runner_up)


def _as_known(met: Answers, predictor: Predictor, known: Labels) -> Values:
    codes = np.zeros(met.max() + 1, np.int32)
    for place in np.flatnonzero(np.bincount(met)):
        value = predictor.met.values[place]
        code = known.same(value)
        if code is None and known.complete:
            raise predictor.error(
                f"gave {sensitive.quoted(value, sensitive.OUTPUT)}, but its labels are {words.listed(known.values)}."
            )
        codes[place] = known.add(value) if code is None else code
    return codes[met]


def no_probabilities(predictor: Predictor, answers: Answers, for_threshold: bool) -> CannotJudge:
    gives = "a number" if answers.dtype.kind == "f" else "a label"
    way_out = "A decision threshold cannot be used with it." if for_threshold else "Write `the prediction`."
    if predictor.settings.url:
        way_out = f"If its replies hold them, name their field as `probabilities` in its settings. {way_out}"
    return predictor.error(f"gives {gives} and no probabilities. {way_out}")


def _column(setup: Setup, name: str, rows: ChangedRows) -> Reading:
    def values(variant: int) -> pd.Series:
        if name not in rows.changed_columns:
            return columns.at(setup.table.column(name), rows.positions)
        return rows.after(name, np.arange(len(rows.positions)), np.full(len(rows.positions), variant))

    like = values(0)

    def show(array: Values) -> pd.Series:
        if isinstance(like.dtype, pd.CategoricalDtype):
            return columns.with_source(
                pd.Series(pd.Categorical.from_codes(array, dtype=like.dtype), name=name), like.attrs
            )
        return pd.Series(array, dtype=like.dtype if columns.is_date(like) else None, name=name)

    each = map(values, range(rows.variant_count))
    arrays = (column.cat.codes.to_numpy() if columns.is_text(column) else column.to_numpy() for column in each)
    return Reading(setup.title(name), "number" if columns.is_number(like) else "label", *_peek(arrays), show)
