"""The two models of a scenario, as its Given steps describe them: the one under test and the one in production."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, ClassVar, TypeVar

import numpy as np

from mlbehave import words
from mlbehave.data import columns
from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.data.groups import by_period, by_value
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Log, Scalar, Selection
from mlbehave.inference.inputs import ModelInputs
from mlbehave.models.answers import Predictions
from mlbehave.models.functions import logged_predictor
from mlbehave.models.labels import Labels
from mlbehave.models.predictor import Method, Predictor
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.settings import ModelSettings

if TYPE_CHECKING:
    from mlbehave.project.setup import Setup

T = TypeVar("T")


@dataclass(frozen=True)
class ModelSpec:
    """What the Given steps have said about one model."""

    #: The model that a step has named or trained.
    predictor: Predictor | None = None
    #: Columns of earlier predictions, which stand in for it.
    logs: tuple[Log, ...] = ()
    threshold: float | None = None
    selection: Selection | None = None


@dataclass(frozen=True)
class ScenarioModel:
    """The model under test, with the scenario's threshold, positive label and selection applied."""

    setup: Setup
    title: ClassVar[str] = "model"

    @property
    def spec(self) -> ModelSpec:
        return self.setup.model_spec

    def with_spec(self, spec: ModelSpec) -> Setup:
        """Return the setup in which this model is described otherwise."""
        return replace(self.setup, model_spec=spec)

    @property
    def is_given(self) -> bool:
        return bool(self.spec.predictor or self.spec.logs)

    @property
    def live(self) -> Predictor | None:
        """The model itself, unless logs stand in for it or there are several trainings."""
        return None if self.spec.logs or len(self.setup.trainings) > 1 else self.spec.predictor

    @property
    def predictor(self) -> Predictor:
        """What gives its predictions: the model, or the logs."""
        if len(self.setup.trainings) > 1:
            raise CannotJudge("It was trained several times, and this step can judge only one. Train it once.")
        if self.setup.recipe and not self.is_given:
            self.setup.the_training()
        return self._given_predictor()

    def _given_predictor(self) -> Predictor:
        setup, logs, settings = self.setup, self.spec.logs, self._settings_for_logs()

        def from_logs() -> Predictor:
            held = {log: setup.table.column(setup.column(log.column)) for log in logs}
            return logged_predictor(held, setup.whole_y_true(), setup.positive, settings)

        if logs:
            named = self.spec.predictor or setup.model_spec.predictor
            return setup.project.cached(
                (self.title, logs, setup.table, setup.label_column, setup.positive, named), from_logs
            )
        if self.spec.predictor is None:
            raise CannotJudge(f'No {self.title} is given. Add `Given the {self.title} "..."` above.')
        return self.spec.predictor

    def _settings_for_logs(self) -> ModelSettings:
        return self.spec.predictor.settings if self.spec.predictor else ModelSettings("")

    @property
    def inputs(self) -> ModelInputs:
        return self.setup.project.model_inputs(self.predictor, self.setup.table, self.setup.withheld)

    @property
    def threshold(self) -> float | None:
        return self.spec.threshold or self.predictor.settings.threshold

    @property
    def selection(self) -> Selection | None:
        return self.spec.selection

    @property
    def stated_positive(self) -> Scalar | None:
        """The positive label that a step has named for this model."""
        return self.setup.positive

    @property
    def has_only_margins(self) -> bool:
        """Whether it is a classifier with a decision function and no probabilities."""
        return bool(self.predictor.model.scores and not self.predictor.model.probabilities)

    def positive_label(self, labels: Labels, needed_by: str) -> int:
        return labels.positive(self.setup.positive_label, needed_by)

    def threshold_label(self, labels: Labels) -> int:
        """Return the label that the threshold is about. For a threshold in the settings, no step changes that."""
        settings = self.predictor.settings
        if self.spec.threshold is not None:
            return self.positive_label(labels, "the threshold")
        if settings.positive is not None or labels.obvious_positive is not None:
            return labels.positive(settings.positive, "the threshold")
        return self._threshold_label_of_others(labels)

    def _threshold_label_of_others(self, labels: Labels) -> int:
        raise self.predictor.error(
            f"has a `threshold` in its settings, but they do not say for which label: {labels.listed('or')}. "
            'Add positive = "LABEL" beside it.'
        )

    def check_not_logged(self, shortfall: str) -> None:
        if self.spec.logs:
            raise CannotJudge(f"Logged predictions {shortfall}. This rule needs the model itself.")

    def outputs(self, rows: ChangedRows, probabilities: bool, exclusive: bool = True) -> Iterator[Predictions]:
        """Return the model's raw predictions for each variant of the rows.

        With `probabilities` they are a table of those, if the model has any. `exclusive` says that the caller takes
        the labels to exclude each other.
        """
        setup = self.setup
        if rows.changed_columns:
            self.check_not_logged("cannot answer for changed rows")
        for log in self.spec.logs:
            logged = columns.at(setup.table.column(setup.column(log.column)), rows.positions)
            if missing := columns.describe_missing(logged):
                raise CannotJudge(
                    f"No prediction is logged in {missing}. "
                    f"Add `Given only rows where {words.quoted(log.column)} is not missing`."
                )
        inputs = self.inputs
        method: Method = "probabilities" if probabilities and inputs.predictor.model.probabilities else "predict"
        outputs = setup.project.scorer.predict(inputs, method, rows)
        return map(inputs.predictor.check_exclusive, outputs) if exclusive else outputs

    def margins(self, rows: ChangedRows, label: int) -> Iterator[Floats]:
        """Return the decision function for each variant of the rows, turned so that it rises with this label."""
        return (each if label else -each for each in self.setup.project.scorer.predict(self.inputs, "scores", rows))

    def no_probabilities(self, outputs: Predictions, way_out: str = "Write `the prediction`.") -> CannotJudge:
        """Return the error for a model that gave these outputs where probabilities were needed."""
        gives = "a number" if outputs.dtype.kind == "f" else "a label"
        if self.predictor.settings.url:
            way_out = f"If its replies hold them, name their field as `probabilities` in its settings. {way_out}"
        return self.predictor.error(f"gives {gives} and no probabilities. {way_out}")

    def unlearned_notes(self, positions: Positions) -> list[str]:
        """Return notes for the evidence on how many of these rows hold a category that the model never learned."""
        return [
            f"In {words.count(count, 'row')}, {words.quoted(self.setup.title(name))} holds a category that the model "
            "never learned."
            for name, count in self.inputs.categories.rows_with_unlearned(positions).items()
        ]


class ProductionModel(ScenarioModel):
    """The model that is in use today. It keeps its own threshold, and shares the scenario's positive label."""

    title = "production model"

    @property
    def spec(self) -> ModelSpec:
        return self.setup.production_spec

    def with_spec(self, spec: ModelSpec) -> Setup:
        return replace(self.setup, production_spec=spec)

    @property
    def predictor(self) -> Predictor:
        own, candidate = self._given_predictor(), self.setup.model
        if candidate.is_given and (
            own is candidate.spec.predictor
            if self.setup.trainings
            else own.settings.origin == candidate.predictor.settings.origin
        ):
            raise CannotJudge(
                "The model and the production model are one and the same, so comparing them would check nothing. "
                "Name the candidate as the model."
            )
        return own

    def _settings_for_logs(self) -> ModelSettings:
        if self.spec.predictor:
            return self.spec.predictor.settings
        return replace(self.setup.model._settings_for_logs(), threshold=None)

    @property
    def selection(self) -> Selection | None:
        """Its own, or else as many places as the candidate gets. A cut-off belongs to one model's scale."""
        shared = self.setup.model.selection
        return self.spec.selection or (shared if shared and shared.is_by_rank else None)

    @property
    def stated_positive(self) -> None:
        return None

    def positive_label(self, labels: Labels, needed_by: str) -> int:
        """Return its counterpart of the candidate's positive label, or else its own."""
        candidate, wanted = self.setup.model, self.setup.positive_label
        theirs = candidate.predictor.labels() if candidate.is_given else Labels()
        code = theirs.obvious_positive if wanted is None else theirs.find(wanted)
        if code is not None:
            code = labels.counterpart(theirs, code)
        elif wanted is not None:
            code = labels.find(wanted)
        return labels.positive(self.predictor.settings.positive, needed_by) if code is None else code

    def _threshold_label_of_others(self, labels: Labels) -> int:
        by_settings = replace(self.setup, positive=None)
        if by_settings.positive_label is None:
            return super()._threshold_label_of_others(labels)
        return by_settings.production.positive_label(labels, "the threshold")


def peek(variants: Iterator[T]) -> tuple[T, Iterator[T]]:
    """Return the first variant, and an iterator that still gives them all."""
    first = next(variants)
    return first, chain([first], variants)


def competing_rows(setup: Setup, selection: Selection, rows: ChangedRows) -> Setup:
    """Return the setup whose rows are ranked: those that the filters above the selecting step leave."""
    if selection.within and setup.column(selection.within) in rows.changed_columns:
        raise CannotJudge(
            f"The rows compete within each {words.quoted(selection.within)}, so a change to it would move them to "
            "another cut-off. Write the rule about `the score`, or select among all the rows."
        )
    return setup.as_seen_from(selection.filters_before)


def by_cut_off(selection: Selection, scores: Iterator[Floats]) -> Iterator[Mask]:
    return (each >= selection.cut_off if selection.sign > 0 else each <= selection.cut_off for each in scores)


def by_rank(
    pool: Setup, selection: Selection, pool_scores: Floats, rows: Positions, scores: Iterator[Floats]
) -> Iterator[Mask]:
    """Say whether each of `rows` reaches the cut-off that selects so many of the pool before any change.

    Where the cut-off parts rows with equal scores, they are drawn by lot.
    """
    positions, group = pool.rows.positions, _groups(pool, selection)
    sizes = np.bincount(group)
    quota = np.ceil(np.round(sizes * selection.share, 9)) if selection.share else np.full(len(sizes), selection.count)
    if (quota >= sizes).all():
        raise CannotJudge(f"That selects every one of the {words.count(len(positions), 'row')}. Select fewer.")
    by_lot, ranked = pool.random.order("ties", positions), selection.sign * pool_scores
    lots = np.empty(len(positions), np.intp)
    lots[by_lot] = np.arange(len(positions))
    order = by_lot[np.lexsort((-ranked[by_lot], group[by_lot]))]
    edge = np.cumsum(sizes) - sizes + np.minimum(quota, sizes - 1).astype(np.intp)
    last_in, first_out = order[edge - 1], order[edge]
    cut_off = np.where(quota >= sizes, -np.inf, ranked[last_in])
    last_lot = np.where(ranked[first_out] == cut_off, lots[last_in], len(lots))
    places = np.searchsorted(positions, rows)
    own_cut_off, wins_ties = cut_off[group[places]], lots[places] <= last_lot[group[places]]
    for each in scores:
        yield (selection.sign * each > own_cut_off) | ((selection.sign * each == own_cut_off) & wins_ties)


def _groups(pool: Setup, selection: Selection) -> Positions:
    positions = pool.rows.positions
    if selection.within is None:
        return np.zeros(len(positions), np.intp)
    column = pool.values(selection.within)
    period = selection.period
    return (by_period("", column, period, pool.table.day_first) if period else by_value("", column)).of_row
