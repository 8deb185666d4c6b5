"""Training a scenario's recipe on its rows. The same training is done once a run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mlbehave import words
from mlbehave.data import columns
from mlbehave.data.columns import Positions
from mlbehave.data.table import SeededRandom, Table
from mlbehave.errors import CannotJudge, describe_error
from mlbehave.models.functions import FunctionModel
from mlbehave.models.predictor import Predictor
from mlbehave.models.recipes import check_as_typed, untrained
from mlbehave.models.sklearn_model import adapter_for
from mlbehave.models.training import Fitted, TrainingData, fit
from mlbehave.project.project import Project, Recipe
from mlbehave.settings import ModelSettings

if TYPE_CHECKING:
    from mlbehave.project.setup import Setup

Parameters = tuple[tuple[str, Any], ...]


@dataclass(frozen=True)
class TrainingPlan:
    """What is trained on what. Equal plans are one training, and `turn` tells repeats apart."""

    recipe: Recipe
    table: Table
    target: str | None
    #: The rows' positions, in a form that can be hashed.
    position_bytes: bytes = field(repr=False)
    parameters: Parameters = ()
    steps: int | None = None
    turn: int = 0
    resampled: bool = False

    @property
    def positions(self) -> Positions:
        return np.frombuffer(self.position_bytes, np.intp)

    def drawn(self, seed: int) -> Positions:
        """Return the rows that it learns from. If they are `resampled`, they are drawn with replacement."""
        if not self.resampled:
            return self.positions
        in_order = self.positions[SeededRandom(self.table, seed).order("resampling", self.positions)]
        return np.sort(np.random.default_rng([seed, self.turn]).choice(in_order, len(in_order)))

    def __str__(self) -> str:
        steps = f", for {words.count(self.steps, 'step')}" if self.steps else ""
        rows = f"{words.count(len(self.positions), 'row')} of {self.table.title}"
        resampled = ", resampled" if self.resampled else ""
        return f"{words.quoted(self.recipe.settings.name)} was trained on {rows}{resampled}{steps}."


@dataclass(frozen=True, eq=False)
class Training:
    """A model that was trained in the scenario. `title` tells it from the others of a series."""

    plan: TrainingPlan
    fitted: Fitted
    predictor: Predictor
    title: str = ""


def plan_for(setup: Setup, rows: int | None, steps: int | None, parameters: Parameters) -> TrainingPlan:
    """Plan a training on the training data or, if there is none or no other data, on the scenario's own rows."""
    if setup.recipe is None:
        raise CannotJudge('No recipe is given. Add `Given the training recipe "..."` above.')
    check_as_typed(dict(parameters))
    table = setup.training or setup.table
    positions = setup.rows.positions if table is setup.table else np.arange(table.length)
    typed, *others = [setup.target] if setup.target else setup.recipe.settings.targets or [None]
    if others:
        raise CannotJudge("A recipe learns one true answer, so its `target` must be one column.")
    target = table.name_of(typed, setup.project.settings.columns) if typed else None
    if target and (missing := columns.describe_missing(columns.at(table.column(target), positions))):
        raise CannotJudge(f"In {table.title} the true answer is missing in {missing}, so it cannot learn from them.")
    if rows is not None and rows < len(positions):
        positions = _sample_with_every_label(table, target, positions, rows, setup.project.settings.seed)
    return TrainingPlan(setup.recipe, table, target, positions.astype(np.intp).tobytes(), parameters, steps)


def _sample_with_every_label(table: Table, target: str | None, rows: Positions, count: int, seed: int) -> Positions:
    """Draw a sample that holds every label, since a classifier cannot learn from one."""
    drawn = rows[SeededRandom(table, seed).order("training", rows)]
    is_first = ~table.column(target).take(drawn).duplicated().to_numpy() if target else np.zeros(len(drawn), bool)
    are_labels = is_first.sum() <= max(2, count / 2)
    return np.sort((drawn[np.argsort(~is_first, kind="stable")] if are_labels else drawn)[:count])


def trained(project: Project, plan: TrainingPlan, title: str = "") -> Training:
    """Return the plan's model, which is trained the first time that it is asked for."""

    def train() -> Training:
        fitted = fit_uncached(plan, training_data(project, plan))
        with naming_the_recipe(plan):
            model = fitted.adapter or adapter_for(fitted.native, plan.recipe.settings)
        model.labels = fitted.labels or model.labels
        return Training(plan, fitted, Predictor(_trained_settings(plan), model, plan.recipe.prepare))

    # 1 and true are equal in Python, and may be two things to a model.
    return replace(project.cached((plan, repr(plan.parameters)), train), title=title)


def fit_uncached(plan: TrainingPlan, data: TrainingData) -> Fitted:
    with naming_the_recipe(plan):
        model, options = untrained(plan.recipe.make, dict(plan.parameters), plan.recipe.settings.fit)
        return fit(model, options, data, plan.steps)


def training_data(project: Project, plan: TrainingPlan) -> TrainingData:
    """Return the inputs and true answers to learn from. A recipe gets its rows as a function model does."""
    positions, recipe = plan.drawn(project.settings.seed), plan.recipe
    stand_in = project.cached(recipe, lambda: Predictor(recipe.settings, FunctionModel(recipe.make), recipe.prepare))
    inputs = project.model_inputs(stand_in, plan.table, [plan.target] if plan.target else [])
    rows = stand_in.prepared(inputs.batch(positions, {}))
    if plan.target is None:
        return TrainingData(rows, None)
    y_true = columns.as_plain_strings(plan.table.column(plan.target).take(positions))
    return TrainingData(rows, y_true.reset_index(drop=True))


def _trained_settings(plan: TrainingPlan) -> ModelSettings:
    """Return the trained model's settings. Unless they name its inputs, those are the columns that it learned from."""
    settings = plan.recipe.settings
    if settings.inputs or settings.prepare:
        return settings
    return replace(settings, inputs=tuple(name for name in plan.table.headings if name != plan.target))


@contextmanager
def naming_the_recipe(plan: TrainingPlan) -> Iterator[None]:
    """Turn any error inside the block into one that names the recipe."""
    start = f"The recipe {words.quoted(plan.recipe.settings.name)}"
    try:
        yield
    except CannotJudge as error:
        raise CannotJudge(f"{start} {error}") from error
    except (Exception, SystemExit) as error:
        raise CannotJudge(f"{start} could not be trained. {describe_error(error)}") from error
