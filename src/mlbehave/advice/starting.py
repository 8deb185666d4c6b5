"""Working out what a new project's settings and first scenarios should say."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from mlbehave import names, words
from mlbehave.advice.floors import value_of
from mlbehave.advice.study import Draft, Study
from mlbehave.data import columns
from mlbehave.errors import CannotJudge
from mlbehave.models.labels import Labels
from mlbehave.models.predictor import Predictor
from mlbehave.scenario.setup import Setup

USUAL_NAMES = "target", "label", "y", "class", "outcome", "truth"
MOST_CANDIDATES = 30


def true_answer(setup: Setup) -> str | None:
    """The one column that the model does not read, and that it predicts clearly better than a guess would."""
    predictor, table = setup.predictor(), setup.table
    if predictor.inputs is None or predictor.prepare:
        usual = [name for name in table.names if names.fold(name) in USUAL_NAMES]
        return usual[0] if len(usual) == 1 else None
    others = [name for name in table.names if name not in setup.feed().forms]
    fitting = []
    for name in others[-MOST_CANDIDATES:]:
        with suppress(CannotJudge):
            if _could_be_its_answer(predictor, table.column(name)) and _is_predicted(Study(replace(setup, truth=name))):
                fitting.append(name)
    fitting = [name for name in fitting if names.fold(name) in USUAL_NAMES] or fitting
    return fitting[0] if len(fitting) == 1 else None


def _could_be_its_answer(predictor: Predictor, column: pd.Series) -> bool:
    if predictor.model.labels is None:
        return True
    held, labels = columns.ranks(column)[1], Labels(predictor.model.labels)
    return 1 < len(held) <= len(labels.values) and all(labels.find(each) is not None for each in held.tolist())


def _is_predicted(study: Study) -> bool:
    if study.is_number:
        return (study.measured("value", "Then the R2 should be at most 1") or 0) > 0.05
    if study.has_probabilities:
        return (value_of(study, "macro AUC") or 0) > 0.58
    return (value_of(study, "balanced accuracy") or 0) > 1 / len(study.labels) + 0.05


def first_scenarios(study: Study) -> list[Draft]:
    """What any model should meet, whatever it is for."""
    sums = ("Then the probabilities should sum to 1",) * study.has_probabilities
    drafts = [Draft("It answers for every row", ("Then there should be one prediction for each row", *sums))]
    if study.setup.withheld:
        metric = "RMSE" if study.is_number else "balanced accuracy"
        known = ("Given only rows with a known answer",) * bool(study.setup.values(study.setup.truth_column()).hasnans)
        drafts.append(
            Draft("It beats a guess", (*known, f"Then the {metric} should be better than a constant guess's"))
        )
    return [each for each in drafts if study.tried(each)]


def ideas(study: Study) -> list[str]:
    """Comments that show the three kinds of test, with this data's own names."""
    quantity = next((each.quoted for each in study.columns if each.categories is None), '"COLUMN"')
    category = next((each.quoted for each in study.columns if each.categories), '"COLUMN"')
    subject = study.subject(study.sides[0]) if study.has_probabilities else "the prediction"
    answer = words.quoted(study.labels[study.sides[0]]) if study.labels else "above 0"
    return [
        "Add scenarios like these, or run `mlbehave suggest`. `mlbehave steps` lists every sentence.",
        "",
        "Scenario: A simple case that it must get right",
        f"  Given only rows where {quantity} is above 100",
        f"  Then the prediction should be {answer}",
        "",
        "Scenario: A change that must not matter",
        f"  When {category} takes every other value",
        "  Then the prediction should not change",
        "",
        "Scenario: A change that must move it one way",
        f"  When {quantity} is increased by 10%",
        f"  Then {subject} should not decrease",
    ]
