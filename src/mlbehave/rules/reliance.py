"""Which columns a model leans on, found by changing them."""

import numpy as np

from mlbehave import names, words
from mlbehave.changes import swaps
from mlbehave.changes.rows import ChangedRows
from mlbehave.checks.evidence import Evidence, Listing
from mlbehave.checks.judging import Rounding
from mlbehave.data import columns
from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge
from mlbehave.rules.coverage import covering
from mlbehave.scenario.readings import answers_of
from mlbehave.scenario.setup import Setup
from mlbehave.scoring.probe import ignores

MOST_VALUES_TRIED = 20


def judge_importance(setup: Setup, typed: str, top: int, wanted: bool) -> Evidence:
    """A column's importance is how far shuffling it moves the answers, which needs no true answer."""
    name, rows = setup.column(typed), setup.rows
    title = words.quoted(setup.title(name))
    answers_of(setup, False, swaps.shuffle(rows, name), probabilities=True)
    if name in setup.feed().forms and len(columns.ranks(rows.before(name))[1]) + rows.before(name).hasnans < 2:
        raise CannotJudge(f"In these rows {title} has only one value, so its importance cannot be told.")
    importance = {each: float(_moves(setup, swaps.shuffle(rows, each)).mean()) for each in setup.feed().forms}
    if not (total := sum(importance.values())):
        raise CannotJudge("Shuffling no column moves the model's answers, so none is more important than another.")
    own = importance.get(name, 0.0)
    place = 1 + sum(value > own for value in importance.values())
    summary = f"{title} is number {place} of {len(importance)}, with {words.percent(own / total)} of the importance."
    if not own:
        summary = f"Shuffling {title} moves nothing." if name in importance else f"The model does not read {title}."
    order = sorted(importance, key=lambda each: (-importance[each], each))
    lines = [[setup.title(each), words.percent(importance[each] / total)] for each in order[: max(top, 3) + 2]]
    evidence = Evidence(
        holds=(own > 0 and place <= top) == wanted,
        summary=summary,
        measured={"place": place, "share": own / total},
        rows_counted=len(rows.positions),
        rows_left_out=setup.left_out({}),
        listings=[Listing("values", ["column", "importance"], lines, len(order) - len(lines))],
    )
    return covering(evidence, setup, "behaviour", reliance=[name])


def judge_use(setup: Setup, typed: str) -> Evidence:
    """A model uses a column if that is among its named inputs, or if changing it moves any answer."""
    name, rows = setup.column(typed), setup.rows
    title, count = words.quoted(setup.title(name)), len(rows.positions)
    changes = _trials(rows, name)
    moves = np.max([_moves(setup, change) for change in changes], axis=0)
    feed, moved = setup.feed(), int(np.count_nonzero(moves))
    is_input = name in feed.forms and feed.predictor.reads_named_columns
    if feed.predictor.prepare and feed.predictor.inputs:
        is_input = names.Index(list(feed.predictor.inputs)).find(name) is not None
    if moved:
        summary = f"Changing {title} moves its answer in {moved:,} of {words.count(count, 'row')}"
        summary += f", by up to {words.number(moves.max(), 3)}."
    elif is_input:
        summary = f"{title} is one of the model's inputs, although changing it moves no answer in these rows."
    elif ignores(feed, changes[0], np.arange(count), name):
        summary = f"The model does not read {title}."
    elif not any(change.altered_columns() for change in changes):
        raise CannotJudge(f"The data holds only one value of {title}, so there is no other to try.")
    else:
        summary = f"Changing {title} moves no answer in {words.count(count, 'row')}."
    measured = {"rows_moved": moved, "worst": float(moves.max())}
    evidence = Evidence(not (moved or is_input), summary, measured, count, setup.left_out({}))
    return covering(evidence, setup, "behaviour", reliance=[name])


def _trials(rows: ChangedRows, name: str) -> list[ChangedRows]:
    """Every value, or of many a shuffle and some from end to end."""
    held = columns.ranks(rows.source.known(name))[1]
    if 0 < len(held) <= MOST_VALUES_TRIED:
        return [swaps.every_other_value(rows, name)]
    points = held[np.linspace(0, len(held) - 1, MOST_VALUES_TRIED // 2).astype(int)] if len(held) else held
    spread = [rows.spread_over(name, columns.holding(points, rows.before(name)), is_sweep=False)] if len(held) else []
    return [swaps.shuffle(rows, name), *spread]


def _moves(setup: Setup, change: ChangedRows) -> Floats:
    """For each row, the furthest that a variant moves its number or a probability. Another label counts 1."""
    before = answers_of(setup, False, change.unchanged(), probabilities=True)[0]
    rounding, furthest = Rounding.of(before), np.zeros(len(before))
    rounding = rounding.with_floor(before) if before.dtype.kind == "f" else rounding
    for variant, after in enumerate(answers_of(setup, False, change, probabilities=True)[1]):
        moves = np.abs(after - before.astype(float)) if before.dtype.kind == "f" else (after != before) * 1.0
        moves = np.where(moves > rounding.tie(np.abs(before)), moves, 0).reshape(len(before), -1).max(axis=1)
        furthest = np.maximum(furthest, moves * change.exists(variant))
    return furthest
