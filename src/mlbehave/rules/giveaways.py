"""Columns that give something away: the true answer, or a protected column."""

from collections.abc import Sequence

import numpy as np

from mlbehave import words
from mlbehave.checks import predictability
from mlbehave.checks.evidence import MOST_LINES, Evidence, Listing
from mlbehave.checks.hotspot import Suspect
from mlbehave.data import columns, numbers
from mlbehave.data.columns import Floats, Positions
from mlbehave.errors import CannotJudge
from mlbehave.metrics.base import Array
from mlbehave.rules.coverage import covering
from mlbehave.rules.inspecting import model_inputs, readable_columns
from mlbehave.scenario.setup import Setup

LEAST_ROWS_OF_A_VALUE, MOST_VALUES, SHOWN = 10, 20, 3


def judge_single_columns(setup: Setup, only_inputs: bool, measure: str, bound: float) -> Evidence:
    _check_bound(measure, bound)
    truth = setup.truth_column()
    suspects, notes = (_inputs(setup), []) if only_inputs else readable_columns(setup, setup.rows)
    if notes:
        raise CannotJudge(f"Not every column can be checked. {notes[0]}")
    known, targets, notes = _targets(setup, truth, measure)
    order = setup.chance.order("folds", setup.rows.positions[known])
    scores = _by_each_column(_in_rows(suspects, known), targets, order)
    best, target = np.unravel_index(scores.argmax(), scores.shape)
    value, over = float(scores.max()), int((scores.max(axis=1) > bound).sum())
    which = f" {list(targets)[target]}" if len(targets) > 1 else " the true answer"
    name = words.quoted(suspects[best][0].name)
    summary = f"{name} alone predicts{which} with an {measure} of {words.beside(value, bound)}."
    if over != 1:
        summary += f" {over - 1:,} more are above the bound." if over else f" It is the best of {len(suspects):,}."
    evidence = _evidence(setup, not over, summary, value, known, notes, _listing(suspects, scores, measure, bound))
    return covering(evidence, setup, "data")


def judge_proxy(setup: Setup, typed: str, bound: float) -> Evidence:
    _check_bound("AUC", bound)
    name = setup.column(typed)
    title, predictor = words.quoted(setup.title(name)), setup.predictor()
    known, targets, notes = _targets(setup, name, "AUC", may_split=True)
    suspects = _inputs(setup)
    if predictor.inputs is None and not predictor.prepare:
        suspects = [each for each in suspects if each[0].name != setup.title(name)]
        notes.append("The model's inputs are not known, so every other column was used.")
    elif any(each.name == setup.title(name) for each, _ in suspects):
        notes.append(f"{title} is itself one of the inputs.")
    if not suspects:
        raise CannotJudge(f"There is no other column to predict {title} from.")
    inputs, order = _in_rows(suspects, known), setup.chance.order("folds", setup.rows.positions[known])
    singles = _by_each_column(inputs, targets, order)
    together = predictability.by_all_columns(inputs, list(targets.values()), order, setup.project.settings.seed)
    scores = np.maximum(together, singles.max(axis=0))
    value, target = float(scores.max()), list(targets)[int(scores.argmax())]
    summary = (
        f"The inputs tell where {title} is {target} with an AUC of {words.beside(value, bound)}. A guess gets 0.5."
    )
    listing = _listing(suspects, singles, "AUC alone", bound)
    return covering(_evidence(setup, value <= bound, summary, value, known, notes, listing), setup, "data", data=[name])


def _check_bound(measure: str, bound: float) -> None:
    if not (low := 0.5 if measure == "AUC" else 0) < bound < 1:
        raise CannotJudge(
            f"A guess gets an {measure} of {low} and nothing gets more than 1, so give a bound between them."
        )


def _inputs(setup: Setup) -> list[Suspect]:
    inputs = model_inputs(setup)
    forms = [*setup.predictor().forms(), *[None] * inputs.shape[1]]
    return [(column, form == "code") for (_, column), form in zip(inputs.items(), forms, strict=False)]


def _targets(
    setup: Setup, name: str, measure: str, may_split: bool = False
) -> tuple[Positions, dict[str, Array], list[str]]:
    """The rows that have a value, what is to be predicted for them, and notes."""
    column = setup.values(name)
    known, title = np.flatnonzero(~columns.gaps(column)), words.quoted(setup.title(name))
    places, held = columns.ranks(column := column.take(known))
    if measure == "R2":
        if not numbers.are_numbers(column):
            raise CannotJudge(f"{title} holds labels, which have no R2. Write `with an AUC above`.")
        if len(held) < 2 or len(known) < 2 * LEAST_ROWS_OF_A_VALUE:
            raise CannotJudge(f"There are too few rows, or values of {title}, to learn from.")
        return known, {"": numbers.as_numbers(column).to_numpy(float)}, []
    is_quantity = len(held) > MOST_VALUES and columns.is_number(column)
    if is_quantity:
        if not may_split:
            raise CannotJudge(f"{title} is a quantity, which has no AUC. Write `with an R2 above`.")
        cuts = np.unique(np.quantile(column, [0.1, 0.25, 0.5, 0.75, 0.9], method="lower"))
        candidates = {f"above {words.plain(cut)}": column.to_numpy() > cut for cut in cuts}
    else:
        frequent = np.argsort(-np.bincount(places), kind="stable")[: 1 if len(held) == 2 else MOST_VALUES]
        candidates = {words.quoted(held[int(n)]): places == n for n in frequent}
    targets = {
        text: rows
        for text, rows in candidates.items()
        if LEAST_ROWS_OF_A_VALUE <= rows.sum() <= len(rows) - LEAST_ROWS_OF_A_VALUE
    }
    if not targets:
        raise CannotJudge(
            f"To learn from, {title} needs a value that {LEAST_ROWS_OF_A_VALUE} rows have and as many lack."
        )
    untried = len(held) - len(targets) if len(held) > 2 and not is_quantity else 0
    return known, targets, [f"{words.count(untried, 'rarer value')} of {title} could not be tried."] if untried else []


def _in_rows(suspects: Sequence[Suspect], rows: Positions) -> list[Suspect]:
    return [(columns.at(column, rows), is_category) for column, is_category in suspects]


def _by_each_column(suspects: Sequence[Suspect], targets: dict[str, Array], order: Positions) -> Floats:
    folds = np.argsort(order) % predictability.FOLDS
    return np.array([predictability.by_one_column(*each, list(targets.values()), folds) for each in suspects])


def _listing(suspects: Sequence[Suspect], scores: Floats, heading: str, bound: float) -> Listing:
    best = scores.max(axis=1)
    order = np.argsort(-best, kind="stable")[: max(SHOWN, min(int((best > bound).sum()), MOST_LINES))]
    lines = [[str(suspects[place][0].name), words.beside(best[place], bound)] for place in order]
    return Listing("values", ["column", heading], lines, len(suspects) - len(lines))


def _evidence(
    setup: Setup, holds: bool, summary: str, value: float, known: Positions, notes: list[str], listing: Listing
) -> Evidence:
    left_out = setup.left_out({"with no value": len(setup.rows.positions) - len(known)})
    return Evidence(holds, summary, {"value": value}, len(known), left_out, notes=notes, listings=[listing])
