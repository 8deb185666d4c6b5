"""Drafted scenarios: their Gherkin text, and the three starters that the editor and `mlbehave init` offer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from mlbehave import words
from mlbehave.data import columns, dates
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import StepTable
from mlbehave.project.filters import KnownAnswers
from mlbehave.project.setup import Setup
from mlbehave.scenario import Scenario
from mlbehave.tools.study import MOST_CATEGORIES, ColumnSample, Study, rounded

#: The description of a new feature, and that of one which was drafted from a model's behaviour.
NEW_DESCRIPTION = ("Say here what the model is for, and what it must not be used for.",)
DRAFT_DESCRIPTION = (
    "This draft describes what the model does today. A person must decide what it should do.",
    "Keep the scenarios that are requirements, move their numbers, and delete the rest.",
)
#: The tag of a drafted scenario that fails.
SURPRISE = "@surprise"
STARTERS = "A simple case that it must get right", "A change that must not matter", "A change that must move it one way"
STARTER_SAMPLE_SIZE = 100
_PLACEHOLDER = "Type an example here"
Steps = tuple[str, ...]


@dataclass(frozen=True)
class Draft:
    """A drafted scenario. Its `title` says what should be so. If it fails, its `finding` says what is so."""

    title: str
    steps: Steps
    description: str = ""
    passes: bool = True
    #: The columns that it is about.
    columns: tuple[str, ...] = ()
    finding: str = ""

    def tried_on(self, study: Study) -> "Draft | None":
        """Return this draft with its verdict on all of the study's data, or None if it cannot be judged."""
        if not (evidence := study.run_steps(*self.steps)):
            return None
        failures = [each.summary for each in evidence if not each.holds]
        return replace(self, passes=not failures, finding=self.finding or "".join(failures[:1]))

    def lines(self) -> list[str]:
        """Return its Gherkin, indented for a feature file."""
        tags = [] if self.passes else [f"  {SURPRISE}"]
        description = [f"    {words.printable(self.description)}", ""] if self.description else []
        return [*tags, f"  Scenario: {words.printable(self.title)}", *description, *_step_lines(self.steps)]


def feature_text(
    title: str, description: Sequence[str], background: Sequence[str], scenarios: Iterable[Sequence[str]]
) -> str:
    """Return the text of a feature file. Each scenario is a list of lines."""
    lines = [f"Feature: {words.printable(title)}", *(f"  {line}" for line in description)]
    if background:
        lines += ["", "  Background:", *_step_lines(background)]
    for scenario in scenarios:
        lines += ["", *scenario]
    return "\n".join(lines) + "\n"


def _step_lines(steps: Sequence[str]) -> Iterator[str]:
    previous = ""
    for step in steps:
        keyword, _, sentence = step.partition(" ")
        if keyword == "|":
            yield f"      {step}"
            continue
        yield f"    {'And' if keyword == previous else keyword} {sentence}"
        previous = keyword


def given_steps(names: Mapping[str, str | None]) -> list[str]:
    """Return a Given step for each role, such as "model", that has a name."""
    return [f"Given the {role} {words.quoted(name)}" for role, name in names.items() if name]


def with_background(setup: Setup) -> tuple[Setup, list[str]]:
    """Return the setup without the rows that lack a target, which no metric takes, and the steps that make it."""
    uses = setup.names_in_use()
    steps = given_steps({role: uses.get(role) for role in ("model", "data")})
    if setup.target:
        steps.append(f"Given the true answer is in {words.quoted(setup.target)}")
    if setup.withheld and setup.values(setup.target_column()).hasnans:
        return replace(setup, filters=(KnownAnswers(),)), [*steps, "Given only rows with a known answer"]
    return setup, steps


def starters(setup: Setup) -> list[Draft]:
    """Return one scenario of each kind in `STARTERS`, in the project's own names, for a person to change.

    None of them is tried, since what should hold is not the model's to say.
    """
    study = Study(setup.without_cases(), sample_size=STARTER_SAMPLE_SIZE) if setup.data else _typed_text_study(setup)
    setup, forms = study.setup, study.setup.model.inputs.column_forms
    inputs = [each for each in study.columns if each.name in forms]
    number = max((each for each in inputs if each.is_numeric), key=_has_many_values, default=None)
    category = max((each for each in inputs if each.categories), key=lambda each: each.looks_protected, default=None)
    image = next((name for name in forms if setup.holds_images(name)), None)
    text = next((name for name in forms if _holds_prose(study, name)), None)
    if image:
        scenarios = _image_starters(study, words.quoted(setup.title(image)))
    elif text and not number:
        scenarios = _text_starters(study, setup.title(text))
    else:
        scenarios = _table_starters(study, number, category)
    return [Draft(title, steps) for title, steps in zip(STARTERS, scenarios, strict=True)]


def _typed_text_study(setup: Setup) -> Study:
    # Only a model of one text can do without data.
    scenario, inputs = Scenario(setup), setup.model.predictor.inputs or ()
    with suppress(CannotJudge):
        if len(inputs) == 1:
            scenario.run("given", "these cases", StepTable(tuple(inputs), ((_PLACEHOLDER,),)))
            return Study(scenario.setup)
    raise CannotJudge('A starter is made from the data. Add `Given the data "..."` above.')


def _has_many_values(column: ColumnSample) -> bool:
    return column.values.nunique() > MOST_CATEGORIES


def _holds_prose(study: Study, name: str) -> bool:
    values = study.rows.before(name)
    if not columns.is_text(values) or dates.holds_dates(values):
        return False
    return bool(np.mean([len(str(each).split()) for each in values]) >= 3)


def _table_starters(study: Study, number: ColumnSample | None, category: ColumnSample | None) -> list[Steps]:
    name = first.quoted if (first := number or category) else '"COLUMN"'
    value = words.quoted(category.categories[0]) if category and category.categories else '"VALUE"'
    case = {each.name: _example_value(each) for each in (number, category) if each} or {"COLUMN": "VALUE"}
    table = _table_lines({study.setup.title(name): cell for name, cell in case.items()})
    harmless = f"{category.quoted} takes every other value" if category else f"{name} gets 1% noise"
    step = "10%" if not number or _has_many_values(number) else words.exact(number.typical_step())
    return [
        ("Given these cases, otherwise typical:", *table, _expectation(study)),
        (f"When {harmless}", _invariance(study)),
        _direction(study, f"When {name} is {f'increased by {step}' if number else f'set to {value}'}"),
    ]


def _text_starters(study: Study, title: str) -> list[Steps]:
    name, has_data = words.quoted(title), bool(study.setup.data)
    cases = f"Given these cases{', otherwise typical' * has_data}:", *_table_lines({title: _PLACEHOLDER})
    rows = () if has_data else cases
    return [
        (*cases, _expectation(study)),
        (*rows, f"When {name} gets a typo", f"{_invariance(study)} for at least 90% of rows"),
        (*rows, *_direction(study, f'When {name} has " Type a few words here." appended')),
    ]


def _image_starters(study: Study, name: str) -> list[Steps]:
    setup, rows = study.setup, "Given a sample of 10 rows"
    if study.labels and setup.withheld:
        target, label = setup.title(setup.target_column()), study.labels[study.outputs[0]]
        rows = f"Given only rows where {words.quoted(target)} is {words.quoted(label)}"
    return [
        (rows, _expectation(study)),
        (f"When {name} is rotated by 5 degrees", f"{_invariance(study)} for at least 90% of rows"),
        _direction(study, f"When {name} is 20% brighter"),
    ]


def _expectation(study: Study) -> str:
    if study.predicts_number:
        return f"Then the prediction should be at least {words.exact(rounded(float(np.median(study.scores))))}"
    return f"Then the prediction should be {words.quoted(study.labels[study.outputs[0]])}"


def _invariance(study: Study) -> str:
    return f"Then the prediction should not change{' by more than 5%' * study.predicts_number}"


def _direction(study: Study, change: str) -> Steps:
    output = study.outputs[0]
    if study.is_continuous:
        return change, f"Then {study.score_phrase(output)} should not decrease"
    # A bare label has no direction, but a row that has it can keep it.
    label = study.labels[output if study.scores[:, output].any() else study.scores.sum(axis=0).argmax()]
    return f"Given only rows where the prediction is {words.quoted(label)}", change, _invariance(study)


def _example_value(column: ColumnSample) -> str:
    if column.categories:
        return words.plain(column.categories[0], 12)
    return words.exact(rounded(float(column.quantile(0.75))))


def _table_lines(case: dict[str, str]) -> list[str]:
    lines = [[words.printable(cell).replace("|", "\\|") for cell in line] for line in (case, case.values())]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    return [f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines]
