"""Whether a model ignores a changed column."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlbehave.data import columns
from mlbehave.data.columns import Positions
from mlbehave.errors import CannotJudge
from mlbehave.inference.inputs import ModelInputs
from mlbehave.models.consistency import same_values
from mlbehave.perturbations.rows import ChangedRows

ROWS_TRIED = 1000
FAR, FAR_DAYS = 1000, 20_000


def ignores(feed: ModelInputs, rows: ChangedRows, altered: Positions, column: str) -> bool:
    """Whether the column never reaches the model. `prepare` shows that by doing as well with nonsense in it."""
    prepare = feed.predictor.prepare
    if column not in feed.forms or prepare is None:
        return column not in feed.forms
    places = np.tile(altered[:ROWS_TRIED], 2)
    batch = feed.changed_batch(rows, places, np.repeat([0, rows.variant_count - 1], len(places) // 2))
    nonsense = batch.assign(**{column: np.full(len(batch), object())})
    try:
        return same_values(prepare.unverified(nonsense), prepare.unverified(batch))
    except CannotJudge:
        return False


def has_no_effect(feed: ModelInputs, rows: ChangedRows, altered: Positions, column: str) -> bool:
    """Whether code that is handed the column gives the same result for very different values in it.

    The code is `prepare`, or a model such as a function, whose inputs only the settings or the data tell.
    """
    predictor, table = feed.predictor, feed.table
    if predictor.prepare is None and (predictor.model.inputs or predictor.model.forms):
        return False
    spaced = np.linspace(0, table.length - 1, min(table.length, ROWS_TRIED)).astype(np.intp)
    positions = np.union1d(spaced, rows.positions[altered[:ROWS_TRIED]])

    def result(changed: dict[str, pd.Series], at: Positions) -> pd.DataFrame:
        batch = feed.batch(at, changed)
        return predictor.prepared(batch) if predictor.prepare else pd.DataFrame(predictor.answer(batch, "predict"))

    try:
        before = result({}, positions)
    except CannotJudge:  # The filters may be there to leave out rows that it cannot take.
        before = result({}, positions := rows.positions[altered[:ROWS_TRIED]])
    tried = next((each.points for each in rows.spreads if each.column == column), None)
    others = (rows.current(column) if tried is None else tried, rows.source.known(column))
    for known in others:
        for values in _other_values(known, len(positions)):
            try:
                if not same_values(before, result({column: values}, positions), rounding=0):
                    return False
            except CannotJudge:
                if not columns.is_number(known):  # To check a number's range is not to use it.
                    return False
    return True


def _other_values(known: pd.Series, count: int) -> Iterator[pd.Series]:
    """Columns to try: a mix of the known values, each end of them, and numbers or dates far outside, or a new text."""
    held = columns.ranks(known)[1]
    if len(held):
        mixed = np.random.default_rng(0).permutation(np.linspace(0, len(held) - 1, count).round().astype(np.intp))
        for places in mixed, np.zeros(count, np.intp), np.full(count, len(held) - 1):
            yield columns.holding(held[places], known)
    if columns.is_number(known):
        far = FAR * (1 + np.abs(held.to_numpy(float)).max(initial=0))
        yield from (pd.Series(np.full(count, value), name=known.name) for value in (-far, 0.0, far))
    elif columns.is_date(known) and len(held):
        for end, sign in (held[0], -1), (held[-1], 1):
            days = pd.to_timedelta(sign * np.linspace(1, FAR_DAYS, count).round(), "D")
            yield pd.Series(end + days, name=known.name).astype(known.dtype)
    elif columns.is_text(known):
        yield pd.Series(np.full(count, object()), name=known.name)  # Whatever handles it as a text will refuse this.
