"""What a metric is compared with: itself before a change, the production model, a constant guess or other data."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from mlbehave import words
from mlbehave.assertions.confidence import difference, quantile
from mlbehave.checks import wording
from mlbehave.checks.measurement import Guesses, Measurement
from mlbehave.checks.metric_verdicts import Rivalry
from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Rival, Scope, Versus
from mlbehave.inference.probe import ignores
from mlbehave.measuring.gather import gather
from mlbehave.measuring.request import Request
from mlbehave.metrics.base import Array, Cases, best_constant
from mlbehave.project.other_data import on_other_data
from mlbehave.project.readings import answers_of
from mlbehave.project.setup import Setup
from mlbehave.project.trainings import Training, trained
from mlbehave.rules.measured import Measured, measure
from mlbehave.rules.recorded import recorded_values


def rivalry(measured: Measured, rule: Versus, scope: Scope) -> tuple[Rivalry, Cases | None, list[str]]:
    """With the rival's guesses if they are for the same rows, and notes for the evidence."""
    request, found, rival = measured.request, measured.found, rule.rival
    if rival.kind == "data":
        return _on_data(measured, rival, scope)
    if rival.kind == "recorded":
        if scope.confidence:
            raise CannotJudge("A recorded value is a plain number, so it takes no confidence. Write `within`.")
        return Rivalry("on record", recorded_values(request.setup, found, rule.amount), lambda *_: 0.0), None, []
    if rival.kind == "constant":
        if not found.metric.definition.needs_truth:
            raise CannotJudge(f"There is no best constant guess for the {found.metric.title}.")

        def guess(rows: Array | slice) -> Cases:
            return best_constant(found.metric, found.cases.take(rows), found.weights[rows])

        return _paired(found, "for a constant guess", guess, lambda: False), None, []
    if rival.kind == "production":
        title, theirs = "for the production model", replace(request, production=True, like=measured.gathered)
    elif rival.kind in ("recipe", "first training"):
        title, other = _other_training(request.setup, rival)
        as_rival = replace(request.setup, production=other.predictor, production_selection=None)
        theirs = replace(request, setup=as_rival, production=True, like=measured.gathered)
    else:
        title, theirs = "before the change", replace(request, rows=request.rows.unchanged(), like=measured.gathered)
    gathered = gather(theirs)
    ours, its = found.cases, gathered.cases
    has_same_gaps = gathered.gaps is None or np.array_equal(gathered.gaps, np.asarray(measured.gathered.gaps))
    if gathered.metric.kind != found.metric.kind or not has_same_gaps:
        raise CannotJudge(f"The {found.metric.title} {title} is of another kind of answer, or of other rows.")
    if found.metric.kind == "labels":  # The rival may have brought a label of its own, which only its metric counts.
        found = replace(found, metric=gathered.metric)
    agrees = np.array_equal(its.guess, ours.guess) and np.array_equal(its.truth, ours.truth)
    notes = _unread(request) if agrees and rival.kind == "before" else []
    is_same = cache(lambda: agrees and (bool(notes) or _scores_are_same(request, theirs)))
    return _paired(found, title, its.take, is_same), its, notes


def _other_training(setup: Setup, rival: Rival) -> tuple[str, Training]:
    """Another recipe learns from the same rows, with its own parameters."""
    if rival.name is None:
        assert setup.baseline is not None
        return setup.baseline.title, setup.baseline
    plan = replace(
        setup.the_training().plan, recipe=setup.project.recipe("recipe", rival.name), parameters=(), steps=None
    )
    other = trained(setup.project, plan)
    if other.predictor is setup.model:
        raise CannotJudge("That is the recipe that was trained, so comparing them would check nothing.")
    return f"for the recipe {words.quoted(plan.recipe.settings.name)}", other


def _paired(found: Measurement, title: str, cases: Guesses, is_same: Callable[[], bool]) -> Rivalry:
    bootstraps = cache(partial(found.bootstraps, cases))

    def bound(place: int, side: int, confidence: float, is_relative: bool) -> float:
        if is_same():
            return 0.0
        return bootstraps(is_relative)[place].bound(side, confidence, found.random(place))

    return Rivalry(title, found.values_of(cases, f"The {found.metric.title} {title}"), bound)


def _scores_are_same(ours: Request, theirs: Request) -> bool:
    """Labels may agree by luck. Numbers that agree in every row come from the same function."""
    if not ours.setup.has_model:
        return True
    first, second = (
        answers_of(each.setup, each.production, each.rows, probabilities=True)[0] for each in (ours, theirs)
    )
    return first.dtype.kind == "f" and np.array_equal(first, second)


def _unread(request: Request) -> list[str]:
    setup, rows = request.setup, request.rows
    changed, altered = rows.altered_columns(), np.flatnonzero(rows.altered(0))
    if not setup.live_model or not all(ignores(setup.model_inputs(), rows, altered, name) for name in changed):
        return []
    return [wording.unread(map(setup.title, changed))]


def _on_data(measured: Measured, rival: Rival, scope: Scope) -> tuple[Rivalry, None, list[str]]:
    """Other rows cannot be paired with these, so each side has its own uncertainty."""
    request, ours = measured.request, measured.found
    if ours.metric.definition.is_total:
        raise CannotJudge(f"The {ours.metric.title} grows with the number of rows. Across data sets, compare a rate.")
    other, notes = on_other_data(request.setup, rival.name, may_be_same=bool(request.rows.changed_columns))
    theirs = measure(other, None, replace(request.name, rows=None), scope, request.costs).found
    places = {theirs.grouping.key(group) if theirs.grouping else "": n for n, group in enumerate(theirs.groups)}
    keys = [ours.grouping.key(group) if ours.grouping else "" for group in ours.groups]
    for place, key in enumerate(keys):
        if key not in places:
            raise CannotJudge(f"In {other.table.title} there are too few rows{ours.where(place)} to compare with.")
    partners = [places[key] for key in keys]
    theirs = replace(theirs, groups=theirs.groups[partners])
    our_bootstraps, their_bootstraps = cache(ours.bootstraps), cache(theirs.bootstraps)

    def bound(place: int, side: int, confidence: float, is_relative: bool) -> float:
        own = our_bootstraps()[place].draws(side, confidence, ours.random(place))
        rivals = their_bootstraps()[place].draws(-side, confidence, theirs.random(place, "rival"))
        count = min(len(own), len(rivals))
        return quantile(difference(own[:count], rivals[:count], is_relative), side, confidence)

    if request.rows.changed_columns:
        notes.append(f"The change was not made in {other.table.title}.")
    return Rivalry(f"on {other.table.title}", theirs.values, bound), None, notes
