"""Running a suite again with each planted fault, to see which scenario notices."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mlbehave import names, sensitive, words
from mlbehave.advice.drafting import as_scenario
from mlbehave.advice.faults import Fault, faults_of
from mlbehave.advice.planting import Faulty, if_it_counts
from mlbehave.advice.remedies import Remedies
from mlbehave.advice.starting import givens
from mlbehave.advice.study import Study
from mlbehave.errors import CannotJudge
from mlbehave.reports.results import PlantedFault, ScenarioResult, Strength
from mlbehave.runner.session import Session
from mlbehave.scenario.project import Project
from mlbehave.scenario.setup import Setup

Pairs = list[tuple[Any, ScenarioResult]]


def measured_strengths(
    session: Session, project: Project, only: str | None, progress: Callable[[int, int], None]
) -> dict[str, Strength]:
    """After a run. Only a scenario that passed can notice anything."""
    pairs = list(zip(session.scenarios(), (result for _, result in session.results.scenarios()), strict=True))
    by_model: dict[str, Pairs] = {}
    for scenario, result in pairs:
        for model in dict.fromkeys(step.model for step in result.steps if step.model and "recipe" not in result.uses):
            by_model.setdefault(model, []).append((scenario, result))
    if only is not None:
        if (name := names.Index(list(by_model)).spelling(only)) is None:
            raise names.unknown("No scenario that ran checks the model", only, list(by_model))
        by_model = {name: by_model[name]}
    if not by_model:
        raise CannotJudge("No scenario that ran checks a model, so there is nowhere to plant a fault.")
    return {name: _strength(session, project, name, own, progress) for name, own in by_model.items()}


def _strength(
    session: Session, project: Project, name: str, own: Pairs, progress: Callable[[int, int], None]
) -> Strength:
    setup, background = givens(_widest(session, name))
    study = Study(setup)
    remedies = Remedies(study)

    def noticing(faulty: Faulty, scenarios: list[Any]) -> Any:
        with project.standing_in(name, faulty):
            return session.first_not_to_pass(scenarios)

    def can_notice(scenario: Any) -> bool:
        """Not if it never asks for an answer. Nor if it fails for the planting itself, and would notice everything."""
        return noticing(sound := Faulty(study, Fault("")), [scenario]) is None and sound.was_asked

    watching = [scenario for scenario, result in own if result.verdict == "passed" and can_notice(scenario)]
    faults, found = list(faults_of(study)), Strength(setup.table.name or None)
    for done, fault in enumerate(faults):
        progress(done, len(faults))
        planted = PlantedFault(sensitive.unmarked(fault.title), redacted_title=sensitive.redacted(fault.title))
        if (faulty := if_it_counts(study, fault)) is None:
            found.not_counted.append(planted.title)
        elif scenario := noticing(Faulty(study, fault), watching):
            found.faults.append(replace(planted, noticed_by=scenario.name.strip()))
        else:
            draft = remedies.against(fault, faulty) if setup.cases is None else None
            steps = (*background, *draft.steps) if draft else ()
            found.faults.append(replace(planted, remedy=as_scenario(replace(draft, steps=steps)) if draft else []))
    return found


def _widest(session: Session, name: str) -> Setup:
    """Of the tables that the model was checked on, the largest, and one with the true answer if there is any."""
    usable = []
    for each in (each for each in session.setups or () if each.model and each.model.settings.name == name):
        with suppress(CannotJudge):
            setup = each.without_cases()
            usable.append(((setup.cases is None, bool(setup.withheld), setup.table.length), setup))
    if not usable:
        raise CannotJudge(f"No scenario gives the model {words.quoted(name)} any rows. Run behave to see why.")
    return max(usable, key=lambda each: each[0])[1]
