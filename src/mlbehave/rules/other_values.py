"""Values of a column that the data lacks and a model may have learned from: the training data's, or made-up ones."""

from typing import Any

import numpy as np
import pandas as pd

from mlbehave.changes.rows import ChangedRows
from mlbehave.data import columns, numbers
from mlbehave.data.cuts import has_order
from mlbehave.scenario.setup import Setup

#: The share of rows beyond the training data's values from which a shuffle understates a column.
SHARE_BEYOND = 0.1
#: How far beyond the data's values the made-up ones lie, in multiples of their range.
DISTANCES = 4.0 ** np.arange(-1, 8)


def in_training(setup: Setup, name: str) -> pd.Series | None:
    """The column of any training data, if it holds the same kind of value."""
    table, ours = setup.training, setup.rows.before(name)
    found = table and table.find(name, setup.project.settings.columns)
    theirs = table.column(found, setup.feed().forms.get(name)) if table and found else None
    if theirs is None or not numbers.kind_of(theirs) == numbers.kind_of(ours) != "other things":
        return None
    return pd.to_datetime(theirs, utc=True).dt.tz_convert(ours.dt.tz) if columns.is_date(ours) else theirs


def from_training(setup: Setup, name: str) -> ChangedRows | None:
    """The rows with values drawn from the training data, if many of their own lie beyond those."""
    if (theirs := in_training(setup, name)) is None:
        return None
    rows, ours = setup.rows, setup.rows.before(name)
    if has_order(ours, setup.feed().forms[name] == "code"):
        is_beyond = (ours < theirs.min()) | (ours > theirs.max())
    else:
        is_beyond = ours.notna() & ~ours.isin(theirs.unique())
    if is_beyond.mean() <= SHARE_BEYOND:
        return None
    order = setup.chance.order(f"takers {name}", rows.positions)
    evenly = ((np.argsort(order) + 0.5) * len(theirs) / len(order)).astype(int)
    drawn = theirs.take(np.argsort(columns.ranks(theirs)[0], kind="stable")[evenly])
    return rows.edited(name, drawn.set_axis(ours.index).rename(name), object(), afresh=True)


def values_beyond(column: pd.Series) -> tuple[list[Any], list[Any]]:
    """Numbers or dates below all of the column's, and above all of them."""
    least, most = column.min(), column.max()
    if columns.is_date(column):
        steps = [pd.Timedelta(days=days) for days in (7, 30, 90, 365, 1000, 3650)]
        return [str((least - step).date()) for step in steps], [str((most + step).date()) for step in steps]
    distances = ((float(most) - float(least)) or 1) * DISTANCES
    ends = np.r_[np.maximum(least - distances, 0 if least >= 0 else -np.inf), np.minimum(most + distances, 2.0**62)]
    below, above = np.split(ends if column.dtype.kind == "f" else ends.astype(np.int64), 2)
    return np.unique(below).tolist(), np.unique(above).tolist()
