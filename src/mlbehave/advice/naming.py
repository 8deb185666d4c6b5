"""The real names that can stand in a step: models, data, columns, categories and labels."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from mlbehave.advice.vetting import known_labels
from mlbehave.data import columns
from mlbehave.errors import CannotJudge
from mlbehave.language.continuing import Blank
from mlbehave.scenario.project import Project
from mlbehave.scenario.setup import Setup

MOST_LABELS = 200


def with_defaults(setup: Setup) -> Setup:
    """Where no step has named the model or the data yet, and the settings hold only one."""
    project, settings = setup.project, setup.project.settings
    with suppress(CannotJudge):
        if not (setup.model or setup.recipe) and len(settings.models) == 1:
            setup = replace(setup, model=project.model(next(iter(settings.models))))
        if not (setup.data or setup.training or setup.cases) and len(settings.data) == 1:
            setup = replace(setup, data=project.data(next(iter(settings.data))))
    return replace(setup, data=setup.data or setup.training)


def names_for(blank: Blank, setup: Setup, real: Project) -> list[object]:
    """The `real` project opens the model, if nothing else tells its labels."""
    settings = setup.project.settings
    with suppress(CannotJudge):
        match blank.kind:
            case "column":
                return list(dict.fromkeys(_columns(setup)))
            case "data column":
                return list(_columns(replace(setup, cases=None)))
            case "category":
                return _categories(setup.without_cases(), str(blank.column))
            case "label":
                return _labels(setup.without_cases(), real)
            case "unfit topic":
                return _unfit_topics(setup, setup.column(str(blank.column)))
    named = {
        "model": settings.models,
        "service": [name for name, each in settings.models.items() if each.url],
        "data": settings.data,
        "recipe": settings.recipes,
        "transformation": settings.transformations,
        "set": settings.golden_sets,
    }
    return list(named.get(blank.kind, ()))


def _columns(setup: Setup) -> Iterator[str]:
    if setup.data:
        yield from (setup.data.title_of(name, setup.project.settings.columns) for name in setup.data.names)
    with suppress(CannotJudge):
        yield from map(setup.title, setup.table.names if setup.cases else ())


def _unfit_topics(setup: Setup, name: str) -> list[object]:
    """The modules of steps whose changes the column cannot take."""
    if setup.holds_images(name):
        return ["texts"]
    return ["images"] if columns.is_text(setup.table.column(name)) else ["images", "texts"]


def _categories(setup: Setup, typed: str) -> list[object]:
    column = setup.table.column(name := setup.column(typed))
    if name in setup.withheld and setup.answer.label_names:
        return [label for label, _ in setup.answer.label_names]
    if columns.is_flag(column):
        return [True, False]
    if not columns.is_text(column) or setup.holds_images(name):
        return []
    return [each.strip() for each in column.value_counts().index]


def _labels(setup: Setup, real: Project) -> list[object]:
    known = known_labels(setup)
    if not known.names and setup.model and not (setup.model.settings.url or setup.model.settings.function):
        known = real.model(setup.model.settings.name).labels()
    return list(known.names[:MOST_LABELS])
