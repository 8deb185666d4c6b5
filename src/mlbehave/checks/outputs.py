"""Going through all the outputs of a model and all its true answers, for an analysis that must miss none."""

import pandas as pd

from mlbehave import sensitive, words
from mlbehave.expressions.values import label_sets_of
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.models import ScenarioModel
from mlbehave.project.setup import Setup
from mlbehave.project.targets import has_true_label


def output_names(model: ScenarioModel, rows: ChangedRows) -> list[str]:
    """Return the names of the model's outputs, or none if it gives one answer. A function shows them when asked."""
    if model.predictor.has_outputs and not model.predictor.outputs.names:
        next(model.all_answers(rows.unchanged()))
    return list(model.predictor.outputs.names)


def true_answers(setup: Setup) -> dict[str, pd.Series]:
    """Return each column of the true answer by what a message calls it. A column of sets gives one for each label."""
    first, *others = found = setup.target_columns()
    if others:
        return {f"the true answer {words.quoted(setup.title(name))}": setup.values(name) for name in found}
    if not setup.model.is_multilabel:
        return {"the true answer": setup.values(first)}
    labels = label_sets_of(setup.model, setup.rows).single.names
    flags = {each: has_true_label(setup, setup.rows, each).reset_index(drop=True) for each in labels}
    return {f"the label {sensitive.quoted(each, sensitive.OUTPUT)}": has for each, has in flags.items()}
