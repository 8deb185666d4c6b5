"""Working out what a new project's settings and first scenarios should say."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from mlbehave import names, words
from mlbehave.data import columns, dates
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import StepTable
from mlbehave.models.labels import Labels
from mlbehave.models.predictor import Predictor
from mlbehave.project.setup import Setup
from mlbehave.rules.filters import with_a_known_answer
from mlbehave.scenario import Scenario
from mlbehave.tools.drafting import against_a_guess, as_givens, as_scenario, value_of
from mlbehave.tools.study import MOST_CATEGORIES, Column, Draft, Study, rounded
from mlbehave.tools.trends import step_of

TITLES = "A simple case that it must get right", "A change that must not matter", "A change that must move it one way"
ROWS_STUDIED, _EXAMPLE = 100, "Type an example here"


def starters(setup: Setup) -> list[Draft]:
    """None of them has been tried: what should hold is not the model's to say."""
    study = Study(setup.without_cases(), most_rows=ROWS_STUDIED) if setup.data else _with_a_typed_text(setup)
    setup, inputs = study.setup, study.setup.model_inputs().forms
    read = [each for each in study.columns if each.name in inputs]
    number = max((each for each in read if each.categories is None), key=_is_fine_grained, default=None)
    category = max((each for each in read if each.categories), key=lambda each: each.looks_protected, default=None)
    image = next((name for name in inputs if setup.holds_images(name)), None)
    text = next((name for name in inputs if _holds_prose(study, name)), None)
    if image:
        steps = _of_images(study, words.quoted(setup.title(image)))
    elif text and not number:
        steps = _of_texts(study, setup.title(text))
    else:
        steps = _of_a_table(study, number, category)
    return [Draft(title, own) for title, own in zip(TITLES, steps, strict=True)]


def _with_a_typed_text(setup: Setup) -> Study:
    """Only a model of text can do without data."""
    scenario, inputs = Scenario(setup), setup.predictor().inputs or ()
    with suppress(CannotJudge):
        if len(inputs) == 1:
            scenario.run("given", "these cases", StepTable(tuple(inputs), ((_EXAMPLE,),)))
            return Study(scenario.setup)
    raise CannotJudge('A starter is made from the data. Add `Given the data "..."` above.')


def _is_fine_grained(column: Column) -> bool:
    return column.values.nunique() > MOST_CATEGORIES


def _holds_prose(study: Study, name: str) -> bool:
    values = study.rows.before(name)
    if not columns.is_text(values) or dates.holds_dates(values):
        return False
    return bool(np.mean([len(str(each).split()) for each in values]) >= 3)


def _expected(study: Study) -> str:
    if study.is_number:
        return f"Then the prediction should be at least {words.exact(rounded(float(np.median(study.before))))}"
    return f"Then the prediction should be {words.quoted(study.labels[study.sides[0]])}"


def _stays(study: Study) -> str:
    return f"Then the prediction should not change{' by more than 5%' * study.is_number}"


def _one_way(study: Study, change: str) -> tuple[str, ...]:
    """A bare label has no direction, but a row that has it can keep it."""
    side = study.sides[0]
    if study.has_scores:
        return change, f"Then {study.subject(side)} should not decrease"
    given = study.labels[side if study.before[:, side].any() else study.before.sum(axis=0).argmax()]
    return f"Given only rows where the prediction is {words.quoted(given)}", change, _stays(study)


def _of_a_table(study: Study, number: Column | None, category: Column | None) -> list[tuple[str, ...]]:
    name = first.quoted if (first := number or category) else '"COLUMN"'
    value = words.quoted(category.categories[0]) if category and category.categories else '"VALUE"'
    case = {each.name: _usual(each) for each in (number, category) if each} or {"COLUMN": "VALUE"}
    table = _as_table({study.setup.title(name): cell for name, cell in case.items()})
    harmless = f"{category.quoted} takes every other value" if category else f"{name} gets 1% noise"
    step = "10%" if not number or _is_fine_grained(number) else words.exact(step_of(number))
    return [
        ("Given these cases, otherwise typical:", *table, _expected(study)),
        (f"When {harmless}", _stays(study)),
        _one_way(study, f"When {name} is {f'increased by {step}' if number else f'set to {value}'}"),
    ]


def _usual(column: Column) -> str:
    if column.categories:
        return words.plain(column.categories[0], 12)
    return words.exact(rounded(float(column.quantile(0.75))))


def _as_table(case: dict[str, str]) -> list[str]:
    lines = [[words.printable(cell).replace("|", "\\|") for cell in line] for line in (case, case.values())]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    return [f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines]


def _of_texts(study: Study, title: str) -> list[tuple[str, ...]]:
    name, has_data = words.quoted(title), bool(study.setup.data)
    cases = f"Given these cases{', otherwise typical' * has_data}:", *_as_table({title: _EXAMPLE})
    rows = () if has_data else cases
    return [
        (*cases, _expected(study)),
        (*rows, f"When {name} gets a typo", f"{_stays(study)} for at least 90% of rows"),
        (*rows, *_one_way(study, f'When {name} has " Type a few words here." appended')),
    ]


def _of_images(study: Study, name: str) -> list[tuple[str, ...]]:
    setup = study.setup
    known = study.labels and setup.withheld
    chosen = f"only rows where {words.quoted(setup.title(setup.truth_column()))} is" if known else ""
    return [
        (
            f"Given {chosen} {words.quoted(study.labels[study.sides[0]])}" if known else "Given a sample of 10 rows",
            _expected(study),
        ),
        (f"When {name} is rotated by 5 degrees", f"{_stays(study)} for at least 90% of rows"),
        _one_way(study, f"When {name} is 20% brighter"),
    ]


USUAL_NAMES = "target", "label", "y", "class", "outcome", "truth"
MOST_CANDIDATES = 30
DESCRIPTION = ("Say here what the model is for, and what it must not be used for.",)


def true_answer(setup: Setup) -> str | None:
    """The one column that the model does not read, and that it predicts clearly better than a guess would."""
    predictor, table = setup.predictor(), setup.table
    if not predictor.reads_named_columns:
        usual = [name for name in table.names if names.fold(name) in USUAL_NAMES]
        return usual[0] if len(usual) == 1 else None
    others = [name for name in table.names if name not in setup.model_inputs().forms]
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
        return replace(setup, filters=(with_a_known_answer(),)), [*steps, "Given only rows with a known answer"]
    return setup, steps
