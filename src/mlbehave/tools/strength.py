"""`mlbehave strength`: running a suite on mutated models, and drafting a scenario for each mutation that it misses."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mlbehave import names, sensitive, words
from mlbehave.api import run_with
from mlbehave.card.rendering import check_replaceable, write_card
from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import shown
from mlbehave.project.project import Project
from mlbehave.project.setup import Setup
from mlbehave.release import strength as stored
from mlbehave.reporting.console import ProgressBar
from mlbehave.reporting.results import RESULTS_FILE, PlantedFault, ScenarioResult, Strength
from mlbehave.runner.configuration import project_settings
from mlbehave.runner.session import Session
from mlbehave.settings import Settings, project_root
from mlbehave.storage import write_json
from mlbehave.tools import drafting
from mlbehave.tools.commands import last_results, new_file, redirects, say, unused
from mlbehave.tools.drafting import NOTICE, as_feature, as_scenario, value_of
from mlbehave.tools.mutation import Fault, Faulty, faults_of, if_it_counts
from mlbehave.tools.starters import givens
from mlbehave.tools.study import LEAST_ROWS, Column, Draft, Study, plain_step, rounded
from mlbehave.tools.trends import parts_of

#: In parts of the scores' spread. A narrower band would not survive retraining.
LEAST_GAP = 0.1


class Remedies:
    def __init__(self, study: Study) -> None:
        self._study, self._offered = study, dict[Draft, None]()

    @cached_property
    def _usual(self) -> list[Draft]:
        return list(drafting.usual(self._study))

    def against(self, fault: Fault, faulty: Study) -> Draft | None:
        """One that was offered already comes first, and then one about the fault's own column."""
        own = [each for each in self._usual if set(each.about) & set(fault.about)]
        earlier = [each for each in self._offered if not each.about or set(each.about) & set(fault.about)]
        at_stake = [each for each in self._study.columns if each.name in fault.about]
        plain = [each for each in at_stake if not each.looks_protected]  # No rule may ask that one of those counts.
        general = [each for each in self._usual if not each.about]
        drafts = chain(
            earlier, own, self._levels(at_stake, faulty), general, self._errors(faulty), self._reliances(plain, faulty)
        )
        narrow = self._levels(at_stake or self._study.columns, faulty, least_gap=1e-4)
        for draft in chain(drafts, self._shares(faulty), narrow, list(self._offered), self._usual):
            spoiled = faulty.tried(draft)
            if spoiled and not spoiled.holds and (real := self._study.tried(draft)) and real.holds:
                self._offered[draft] = None
                return draft
        return None

    def _errors(self, faulty: Study) -> Iterator[Draft]:
        study = self._study
        metrics = ["RMSE"] if study.is_number else ["calibration error", "log loss"] if study.has_probabilities else []
        for metric in metrics:
            real, spoiled = value_of(study, metric), value_of(faulty, metric)
            if real and spoiled and spoiled > 1.02 * real:
                yield Draft(f"Its {metric} stays low", (f"Then the {metric} should be {_between(real, spoiled)}",))

    def _reliances(self, at_stake: list[Column], faulty: Study) -> Iterator[Draft]:
        """How many rows a shuffle of the column moves."""
        study = self._study
        for column in at_stake:
            with suppress(CannotJudge):
                moves = study.shuffled(column)
                side = max(study.sides, key=lambda side: moves[:, side].mean())
                is_label = not study.has_scores
                size = 0 if is_label else rounded(float(np.quantile(moves[:, side], 0.75)), digits=1)
                rule = f"{'the prediction' if is_label else study.subject(side)} should not change"
                rule += f" by more than {study.amount(size)}" * bool(size)
                when = f"When {column.quoted} is shuffled"
                real, spoiled = (each.measured("share_met", when, f"Then {rule}") for each in (study, faulty))
                if real is not None and spoiled is not None and (share := _between(real, spoiled, is_share=True)):
                    title = f"{column.quoted} {'matters' if 'at most' in share else 'matters no more than today'}"
                    remark = "Enough rows must move when it is shuffled." * ("at most" in share)
                    yield Draft(title, (when, f"Then {rule} for {share} of rows"), remark, about=(column.name,))

    def _levels(self, at_stake: list[Column], faulty: Study, least_gap: float = LEAST_GAP) -> Iterator[Draft]:
        """The mean score in the rows where it differs most."""
        study, moves = self._study, faulty.before - self._study.before
        groups = [(column, *part) for column in at_stake for part in parts_of(column) if part[1].sum() >= LEAST_ROWS]
        gaps = [
            (abs(moves[rows, side].mean()), column, said, rows, side)
            for column, said, rows in groups
            for side in study.sides
        ]
        for gap, column, condition, rows, side in sorted(gaps, key=lambda each: -each[0])[:1]:
            if gap > least_gap * study.spread:
                real, unit = study.before[rows, side].mean(), plain_step(gap / 5, math.floor)
                low, high = (
                    unit * way((real + by) / unit) for way, by in [(math.floor, -gap / 2), (math.ceil, gap / 2)]
                )
                low, high = (low, high) if study.is_number else (max(0, low), min(1, high))
                rule = f"Then {study.mean_of(side)} should be between {words.exact(low)} and {words.exact(high)}"
                title = f"Its answers stay at their level where {condition}"
                yield Draft(title, (f"Given only rows where {condition}", rule), about=(column.name,))

    def _shares(self, faulty: Study) -> Iterator[Draft]:
        """How many scores lie within the usual range."""
        study = self._study
        for side in study.sides[:3] if study.has_scores else ():
            ours, theirs = study.before[:, side], faulty.before[:, side]
            for ends in (0.25, 0.75), (0.05, 0.95), (0, 1):
                low, high = np.quantile(ours, ends)
                low, high = rounded(low, math.floor), rounded(high, math.ceil)
                if share := _between(_inside(ours, low, high), _inside(theirs, low, high), is_share=True):
                    rule = f"be between {words.exact(low)} and {words.exact(high)} for {share} of rows"
                    yield Draft(
                        "Its answers are spread as they are today", (f"Then {study.subject(side)} should {rule}",)
                    )


def _inside(scores: Floats, low: float, high: float) -> float:
    return float(((scores >= low) & (scores <= high)).mean())


def _between(real: float, spoiled: float, is_share: bool = False) -> str | None:
    """A bound near the middle, in as few digits as lie there. None if two shares differ by too little."""
    middle, gap = (real + spoiled) / 2, abs(real - spoiled)
    if gap < (0.02 if is_share else 1e-12):
        return None
    bound = next(each for digits in range(1, 16) if abs((each := rounded(middle, digits=digits)) - middle) <= gap / 4)
    said = f"{words.exact(100 * bound)}%" if is_share else words.exact(bound)
    return f"{'at least' if real > spoiled else 'at most'} {said}"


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


def run(
    path: list[Path], tags: list[str], model: str | None, at_least: float | None, output: Path | None, define: list[str]
) -> bool:
    root, found = project_root(Path()), dict[str, Strength]()
    settings, progress = (
        project_settings(root, redirects(define)),
        ProgressBar(sys.stderr, "planting", " faults"),
    )
    output = unused(output)

    def measure(project: Project, session: Session) -> None:
        found.update(measured_strengths(session, project, model, progress))
        stored.keep(found, session.results.files, root)

    done = run_with(settings, path, tags, after=measure)
    progress.clear()
    if done.results["problems"]:
        say("The strength was not measured.", done.results["problems"])
        return False
    cards = _updated_cards(settings)
    for name, each in found.items():
        _tell(name, each)
    if broken := [name for name, verdict in done.verdicts.items() if verdict != "passed"]:
        say("These do not pass as it is, so they could notice nothing:", broken)
    remedies = dict.fromkeys(tuple(fault.remedy) for each in found.values() for fault in each.faults if fault.remedy)
    if remedies and output:
        text = as_feature("Scenarios that notice more faults", NOTICE, [], remedies)
        say(f"Wrote {words.count(len(remedies), 'scenario')} to {shown(new_file(output, text), root)}.")
    elif remedies:
        say("Add --output features/NAME.feature to write those scenarios to a file.")
    for card in cards:
        say(f"The model card is in {shown(card, root)}.")
    weak = [name for name, each in found.items() if at_least is not None and each.score < at_least - 1e-9]
    if weak and at_least is not None:
        say(f"Below the {words.exact(100 * at_least)}% that is asked for: {words.listed(weak)}.")
    return not weak


def _tell(name: str, strength: Strength) -> None:
    say(f"{words.quoted(name)}: {strength}")
    by_remedy: dict[tuple[str, ...], list[str]] = {}
    for fault in strength.unnoticed:
        by_remedy.setdefault(tuple(fault.remedy), []).append(fault.title)
    for remedy, titles in by_remedy.items():
        print()
        say("  Not noticed:", titles, most=100)
        lines = (
            ["This would notice:", *remedy] if remedy else ["Add cases with their expected answers, or a golden set."]
        )
        print(*(f"  {words.printable(line)}" for line in lines), sep="\n")
    if strength.not_counted:
        say(f"  Not counted, as idle or refused: {words.listed(strength.not_counted, most=5, show=str)}.")
    print()


def _updated_cards(settings: Settings) -> Sequence[Path]:
    """If the last run was of the same files. Otherwise the next such run shows it."""
    with suppress(CannotJudge):
        results = last_results(settings.root)
        stored.attach(results, settings.root)
        if results.strength and results.verdict != "running":
            write_json(results, settings.root / RESULTS_FILE)
            for card in settings.report:
                check_replaceable(card)
                write_card(results, card)
            return settings.report
    return ()
