"""Working out what a new project's settings and first scenarios should say."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from mlbehave import names, words
from mlbehave.advice.drafting import as_givens, as_scenario
from mlbehave.advice.floors import against_a_guess, value_of
from mlbehave.advice.starters import starters
from mlbehave.advice.study import Draft, Study
from mlbehave.data import columns
from mlbehave.errors import CannotJudge
from mlbehave.models.labels import Labels
from mlbehave.models.predictor import Predictor
from mlbehave.rules.filters import with_a_known_answer
from mlbehave.scenario.setup import Setup

USUAL_NAMES = "target", "label", "y", "class", "outcome", "truth"
MOST_CANDIDATES = 30
DESCRIPTION = ("Say here what the model is for, and what it must not be used for.",)


def true_answer(setup: Setup) -> str | None:
    """The one column that the model does not read, and that it predicts clearly better than a guess would."""
    predictor, table = setup.predictor(), setup.table
    if not predictor.reads_named_columns:
        usual = [name for name in table.names if names.fold(name) in USUAL_NAMES]
        return usual[0] if len(usual) == 1 else None
    others = [name for name in table.names if name not in setup.feed().forms]
    fitting = []
    for name in others[-MOST_CANDIDATES:]:
        with suppress(CannotJudge):
            if _could_be_its_answer(predictor, table.column(name)) and _is_predicted(
                Study(givens(replace(setup, truth=name))[0])
            ):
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
        fit = study.measured("value", "Then the R2 should be at most 1")
        return fit > 0.05 if fit is not None else (value_of(study, "AUC") or 0) > 0.58
    if study.has_probabilities:
        return (value_of(study, "macro AUC") or 0) > 0.58
    return (value_of(study, "balanced accuracy") or 0) > 1 / len(study.labels) + 0.05


def first_scenarios(study: Study) -> list[Draft]:
    """What any model should meet, whatever it is for."""
    sums = ("Then the probabilities should sum to 1",) * study.has_probabilities
    drafts = [Draft("It answers for every row", ("Then there should be one prediction for each row", *sums))]
    return [*filter(study.tried, drafts), *against_a_guess(study, "RMSE" if study.is_number else "balanced accuracy")]


def ideas(study: Study) -> list[str]:
    """For comments."""
    lines = [line.removeprefix("  ") for each in starters(study.setup) for line in ("", *as_scenario(each))]
    return ["Add scenarios like these, by hand or with `mlbehave edit`. `mlbehave suggest` drafts more.", *lines]


def givens(setup: Setup) -> tuple[Setup, list[str]]:
    """Its Given steps, and what they set up. Rows with no known answer are left out, since no metric could be taken."""
    uses = setup.names_in_use()
    steps = as_givens({role: uses.get(role) for role in ("model", "data")})
    steps += [f"Given the true answer is in {words.quoted(setup.truth)}"] * bool(setup.truth)
    if setup.withheld and setup.values(setup.truth_column()).hasnans:
        return replace(setup, narrowings=(with_a_known_answer(),)), [*steps, "Given only rows with a known answer"]
    return setup, steps
