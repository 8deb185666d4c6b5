"""Finding out whether a model ignores a changed column, in which case a rule about it would check nothing."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlbehave.data import columns
from mlbehave.data.columns import Positions
from mlbehave.errors import CannotJudge
from mlbehave.inference.inputs import ModelInputs
from mlbehave.models.consistency import same_values
from mlbehave.perturbations.arithmetic import thinned
from mlbehave.perturbations.rows import ChangedRows

ROWS_TRIED = 1000
FAR, FAR_DAYS = 1000, 20_000


def ignores(inputs: ModelInputs, rows: ChangedRows, altered: Positions, column: str) -> bool:
    """Tell whether the column never reaches the model. `prepare` shows that by giving the same with nonsense in it."""
    prepare = inputs.predictor.prepare
    if column not in inputs.column_forms or prepare is None:
        return column not in inputs.column_forms
    places = np.tile(altered[:ROWS_TRIED], 2)
    batch = inputs.changed_batch(rows, places, np.repeat([0, rows.variant_count - 1], len(places) // 2))
    nonsense = batch.assign(**{column: np.full(len(batch), object())})
    try:
        return same_values(prepare.unverified(nonsense), prepare.unverified(batch))
    except CannotJudge:
        return False


def has_no_effect(inputs: ModelInputs, rows: ChangedRows, altered: Positions, column: str) -> bool:
    """Tell whether code that is handed the column gives the same result for very different values in it.

    The code is `prepare`, or a model such as a function, whose inputs only the settings or the data tell.
    """
    predictor, table = inputs.predictor, inputs.table
    if predictor.prepare is None and (predictor.model.inputs or predictor.model.forms):
        return False
    spaced = thinned(np.arange(table.length), ROWS_TRIED)
    positions = np.union1d(spaced, rows.positions[altered[:ROWS_TRIED]])

    def result(changed: dict[str, pd.Series], at: Positions) -> pd.Series | pd.DataFrame:
        batch = inputs.batch(at, changed)
        return predictor.prepared(batch) if predictor.prepare else predictor.predict_batch(batch, "predict")

    try:
        before = result({}, positions)
    except CannotJudge:  # The filters may be there to leave out rows that it cannot take.
        before = result({}, positions := rows.positions[altered[:ROWS_TRIED]])
    tried = next((each.points for each in rows.varied_columns if each.column == column), None)
    others = (rows.current(column) if tried is None else tried, rows.source.reference_column(column))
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
    """Yield columns to try: a mix of the known values, each end of them, and values far outside, or a new text."""
    distinct = columns.ranks(known)[1]
    if len(distinct):
        mixed = np.random.default_rng(0).permutation(np.linspace(0, len(distinct) - 1, count).round().astype(np.intp))
        for places in mixed, np.zeros(count, np.intp), np.full(count, len(distinct) - 1):
            yield columns.column_like(distinct[places], known)
    if columns.is_number(known):
        far = FAR * (1 + np.abs(distinct.to_numpy(float)).max(initial=0))
        yield from (pd.Series(np.full(count, value), name=known.name) for value in (-far, 0.0, far))
    elif columns.is_date(known) and len(distinct):
        for end, sign in (distinct[0], -1), (distinct[-1], 1):
            days = pd.to_timedelta(sign * np.linspace(1, FAR_DAYS, count).round(), "D")
            yield pd.Series(end + days, name=known.name).astype(known.dtype)
    elif columns.is_text(known):
        yield pd.Series(np.full(count, object()), name=known.name)  # Whatever handles it as a text will refuse this.
