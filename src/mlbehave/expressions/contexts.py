"""Contexts: the nodes that evaluate another node elsewhere, such as before the change or with the production model."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np

from mlbehave import sensitive, words
from mlbehave.data.columns import Floats, Positions
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Expression, Source
from mlbehave.expressions.comparing import Scale
from mlbehave.expressions.statistics import Measurement
from mlbehave.expressions.values import Values
from mlbehave.project import other_data, records
from mlbehave.project.models import ModelSpec, ProductionModel, ScenarioModel
from mlbehave.project.setup import Setup
from mlbehave.project.trainings import Training, trained

#: What a value or a statistic evaluates to.
Operand = TypeVar("Operand", Values, Measurement)


@dataclass(frozen=True)
class Context(Expression[Operand]):
    """A value or a statistic, evaluated against another source."""

    operand: Expression[Operand]
    #: What a sentence says for it after naming the operand, as in "should match the production model's".
    wording: ClassVar[str]

    def __str__(self) -> str:
        return f"{self.operand} {self.short_form}"

    @property
    def short_form(self) -> str:
        return self.wording

    @property
    def declared_scale(self) -> Scale | None:
        return self.operand.declared_scale

    def moved(self, source: Source) -> Source:
        """Return the source that the operand is evaluated against: with other rows, groups or another model."""
        return source

    def describe(self, moved: Source) -> str:
        """Return the words that follow its value in evidence, as in "0.8 for the production model"."""
        return self.short_form

    def validate(self, source: Source) -> None:
        self.operand.validate(self.moved(source))

    def evaluate(self, source: Source) -> Operand:
        return self.operand.evaluate(self.moved(source))

    def beside(self: "Context[Values]", ours: Values) -> Values:
        """Evaluate a value for the comparison with its own result, row by row."""
        theirs = self.evaluate(replace(ours.source, labels_like=ours))
        if not _have_same_rows(theirs.source, ours.source):
            raise CannotJudge(f"`{self}` is of other rows, so it cannot be compared row by row.")
        return theirs

    def baseline(self: "Context[Measurement]", ours: Measurement) -> Measurement:
        """Measure a statistic's baseline for each of our groups. It is paired if it has the same rows and groups."""
        # Our source is at the training or test rows already.
        operand = self.operand.operand if isinstance(self.operand, OnSplit) else self.operand
        moved = self.moved(ours.source)
        context, title = self.describe(moved), ours.metric.title
        if _have_same_rows(moved, ours.source) and moved.groups == ours.source.groups:
            theirs = operand.evaluate(replace(moved, baseline_of=ours))
            missing: Any = theirs.data.missing, ours.data.missing
            if theirs.metric.kind != ours.metric.kind or not np.array_equal(*missing):
                raise CannotJudge(f"The {title} {context} is of another kind of answer, or of other rows.")
            return replace(theirs, context=context, is_paired=True)
        if ours.metric.definition.is_total:
            raise CannotJudge(f"The {title} grows with the number of rows. Across data sets, compare a rate.")
        theirs = operand.evaluate(moved)
        return replace(theirs, groups=_matching_groups(theirs, ours), context=context)


class Before(Context[Operand]):
    """The same rows without the change."""

    wording = "before the change"

    def moved(self, source: Source) -> Source:
        return source.on(source.rows.unchanged())


class Production(Context[Operand]):
    """The production model, on the same rows and with the same change."""

    wording = "the production model's"

    def __str__(self) -> str:
        return f"{self.wording} {str(self.operand).removeprefix('the ')}"

    @property
    def models(self) -> list[type[ScenarioModel]]:
        return [ProductionModel] if self.operand.models else []

    def moved(self, source: Source) -> Source:
        return replace(source, role=ProductionModel)

    def describe(self, moved: Source) -> str:
        return "for the production model"


@dataclass(frozen=True)
class OtherTraining(Context[Measurement]):
    """Another `recipe`, trained on the same rows with its own parameters. With none, the first of several trainings."""

    recipe: str | None = None

    @property
    def short_form(self) -> str:
        return "the first training's" if self.recipe is None else f"that of the recipe {words.quoted(self.recipe)}"

    def validate(self, source: Source) -> None:
        if self.recipe is not None:
            source.setup.project.recipe("recipe", self.recipe)

    def moved(self, source: Source) -> Source:
        setup = replace(source.setup, production_spec=ModelSpec(self._training(source.setup).predictor))
        return replace(source, setup=setup, change=source.rows, role=ProductionModel)

    def describe(self, moved: Source) -> str:
        return self._training(moved.setup).title

    def _training(self, setup: Setup) -> Training:
        if self.recipe is None:
            assert setup.first_training is not None
            return setup.first_training
        plan, recipe = setup.the_training().plan, setup.project.recipe("recipe", self.recipe)
        title = f"for the recipe {words.quoted(recipe.settings.name)}"
        other = trained(setup.project, replace(plan, recipe=recipe, parameters=(), steps=None), title)
        if other.predictor is setup.model_spec.predictor:
            raise CannotJudge("That is the recipe that was trained, so comparing them would check nothing.")
        return other


@dataclass(frozen=True)
class OnSplit(Context[Measurement]):
    """The rows that the model learned from, or the data once it is shown to hold none of those."""

    split: Literal["training", "test"]

    def __str__(self) -> str:
        return f"the {self.split} {str(self.operand).removeprefix('the ')}"

    def moved(self, source: Source) -> Source:
        if self.split == "test":
            return source
        if source.change and source.change.changed_columns:
            raise CannotJudge("A change is made to the rows that are judged, and not to those that it learned from.")
        return replace(source, setup=other_data.on_training_rows(source.setup), change=None)

    def evaluate(self, source: Source) -> Measurement:
        if self.split == "test":
            other_data.check_unseen(source.setup)
        found = super().evaluate(source)
        metric = replace(found.metric, title=f"{self.split} {found.metric.title}")
        return replace(found, data=replace(found.data, metric=metric))


@dataclass(frozen=True)
class OnData(Context[Measurement]):
    """Other data, or with no `name` the training data: with the same filters, and without the change."""

    name: str | None = None

    @property
    def short_form(self) -> str:
        return "on the training data" if self.name is None else f"on the data {words.quoted(self.name)}"

    def validate(self, source: Source) -> None:
        other_data.other_table(source.setup, self.name, may_be_same=True)

    def moved(self, source: Source) -> Source:
        is_changed = bool(source.rows.changed_columns)
        setup, notes = other_data.on_other_data(source.setup, self.name, may_be_same=is_changed)
        if is_changed:
            notes.append(f"The change was not made in {setup.table.title}.")
        return replace(source, setup=setup, change=None, notes=tuple(notes))

    def describe(self, moved: Source) -> str:
        return f"on {moved.setup.table.title}"


class ConstantGuess(Context[Measurement]):
    """The best single prediction for all the rows, or for each group."""

    wording = "a constant guess's"

    def baseline(self, ours: Measurement) -> Measurement:
        if not ours.metric.definition.needs_y_true:
            raise CannotJudge(f"There is no best constant guess for the {ours.metric.title}.")
        return replace(
            ours,
            context="for a constant guess",
            is_paired=True,
            refitted=lambda rows: ours.metric.best_constant(ours.observed.take(rows), ours.weights[rows]),
        )


@dataclass(frozen=True)
class Recorded(Context[Measurement]):
    """What `mlbehave record` stored. A value that differs from that only by rounding counts as the same."""

    #: Whether the rule has a tolerance of its own. If not, seven digits must agree.
    has_tolerance: bool = field(default=False, compare=False)
    wording = "its recorded value"

    def baseline(self, ours: Measurement) -> Measurement:
        recorded = self._recorded(ours.source, ours)
        values = np.where(records.agree(ours.values, recorded, self.has_tolerance), ours.values, recorded)
        return replace(ours, context="on record", recorded=values)

    @staticmethod
    def _recorded(source: Source, ours: Measurement) -> Floats:
        title, values = ours.metric.title, list(map(records.rounded, ours.values.tolist()))
        now: Any = dict(zip(ours.group_keys(), values, strict=True)) if ours.grouping else values[0]
        then = records.recorded_value(source.setup, f"{title} by group" if ours.grouping else title, now)
        if ours.grouping and isinstance(then, dict):
            if new := [name for name in now if name not in then]:
                raise source.setup.recorded.missing_error(
                    f"the {title} where {sensitive.marked(new[0], sensitive.OUTPUT)}"
                )
            if gone := [name for name in then if name not in now]:
                raise CannotJudge(
                    f"The {title} is on record where {sensitive.marked(gone[0], sensitive.OUTPUT)}, "
                    "which is no group now. Record it again."
                )
            then = [then[name] for name in now]
        numbers = then if ours.grouping and isinstance(then, list) else [then]
        if not all(type(each) in (int, float) for each in numbers):
            raise CannotJudge(f"The recorded value of the {title} is {words.quoted(str(then))}, which is no number.")
        return np.array(numbers, float)


def _have_same_rows(one: Source, other: Source) -> bool:
    return one.rows.source is other.rows.source and one.rows.positions is other.rows.positions


def _matching_groups(theirs: Measurement, ours: Measurement) -> Positions:
    """Return their group for each of ours. A measurement with no groups stands against every one."""
    if theirs.grouping is None:
        return np.zeros(len(ours.groups), np.intp)
    groups = dict(zip(theirs.group_keys(), theirs.groups, strict=True))
    for place, key in enumerate(ours.group_keys()):
        if key not in groups:
            title = theirs.source.setup.table.title
            raise CannotJudge(f"In {title} there are too few rows{ours.where(place)} to compare with.")
    return np.array([groups[key] for key in ours.group_keys()])
