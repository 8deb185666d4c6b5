"""Contexts: the nodes that evaluate another node elsewhere, such as before the change or with the production model."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np

from mlbehave import sensitive, words
from mlbehave.data.columns import Floats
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
        """Return the source that the operand is evaluated against."""
        return source

    def describe(self, source: Source) -> str:
        """Return the words that follow its value in evidence, as in "0.8 for the production model"."""
        return self.short_form

    def evaluate(self, source: Source) -> Operand:
        result = self.operand.evaluate(self.moved(source))
        if not isinstance(result, Measurement):
            return result
        context, like = self.describe(source), source.like
        if isinstance(like, Measurement):
            missing: Any = result.data.missing, like.data.missing
            if result.metric.kind != like.metric.kind or not np.array_equal(*missing):
                raise CannotJudge(f"The {like.metric.title} {context} is of another kind of answer, or of other rows.")
        return replace(result, context=context)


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

    def validate(self, source: Source) -> None:
        self.operand.validate(self.moved(source))

    def moved(self, source: Source) -> Source:
        return replace(source, role=ProductionModel)

    def describe(self, source: Source) -> str:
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

    def describe(self, source: Source) -> str:
        return self._training(source.setup).title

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

    def validate(self, source: Source) -> None:
        self.operand.validate(self.moved(source))

    def moved(self, source: Source) -> Source:
        if self.split == "test":
            return source
        if source.change and source.change.changed_columns:
            raise CannotJudge("A change is made to the rows that are judged, and not to those that it learned from.")
        return replace(source, setup=other_data.on_training_rows(source.setup), change=None)

    def evaluate(self, source: Source) -> Measurement:
        if source.like:  # A baseline starts from the rows of the other side, which are these already.
            return self.operand.evaluate(source)
        if self.split == "test":
            other_data.check_unseen(source.setup)
        found = self.operand.evaluate(self.moved(source))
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

    def evaluate(self, source: Source) -> Measurement:
        ours, is_changed = _compared_with(source), bool(source.rows.changed_columns)
        if ours.metric.definition.is_total:
            raise CannotJudge(
                f"The {ours.metric.title} grows with the number of rows. Across data sets, compare a rate."
            )
        setup, notes = other_data.on_other_data(source.setup, self.name, may_be_same=is_changed)
        operand = self.operand.operand if isinstance(self.operand, OnSplit) else self.operand
        theirs = operand.evaluate(replace(source, setup=setup, change=None, like=None))
        places = {key: place for place, key in enumerate(theirs.group_keys())}
        for place, key in enumerate(ours.group_keys()):
            if key not in places:
                raise CannotJudge(f"In {setup.table.title} there are too few rows{ours.where(place)} to compare with.")
        theirs = replace(theirs, groups=theirs.groups[[places[key] for key in ours.group_keys()]], is_paired=False)
        notes += [f"The change was not made in {setup.table.title}."] * is_changed
        return replace(theirs, context=f"on {setup.table.title}", notes=tuple(notes), given_values=theirs.values)


class ConstantGuess(Context[Measurement]):
    """The best single prediction for all the rows, or for each group."""

    wording = "a constant guess's"

    def evaluate(self, source: Source) -> Measurement:
        ours = _compared_with(source)
        if not ours.metric.definition.needs_y_true:
            raise CannotJudge(f"There is no best constant guess for the {ours.metric.title}.")
        return replace(
            ours,
            context="for a constant guess",
            refitted=lambda rows: ours.metric.best_constant(ours.observed.take(rows), ours.weights[rows]),
        )


@dataclass(frozen=True)
class Recorded(Context[Measurement]):
    """What `mlbehave record` stored. A value that differs from that only by rounding counts as the same."""

    #: Whether the rule has a tolerance of its own. If not, seven digits must agree.
    has_tolerance: bool = field(default=False, compare=False)
    wording = "its recorded value"

    def evaluate(self, source: Source) -> Measurement:
        ours = _compared_with(source)
        recorded = self._recorded(source, ours)
        values = np.where(records.agree(ours.values, recorded, self.has_tolerance), ours.values, recorded)
        return replace(ours, context="on record", given_values=values)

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


def _compared_with(source: Source) -> Measurement:
    """Return the other side of the comparison, for a context that has a meaning only beside it."""
    assert isinstance(source.like, Measurement)
    return source.like
