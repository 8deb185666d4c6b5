"""Rows that differ from a row of another table in just one column, such as a fold number or a renumbered id."""

from collections.abc import Sequence

import pandas as pd

from mlbehave.data.copies import Copies, without

#: Such a column parts at least this many times the share of rows between the tables that it parts within theirs.
TIMES_AS_MANY = 10


def near_copies(copies: Copies, least: float, suspects: Sequence[str]) -> tuple[str, Copies] | None:
    """The column that hides over `least` copies, and the copies without it.

    Half of the suspects are left out at a time, which mostly clears them all.
    """
    for half in (suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]) if len(suspects) > 1 else ():
        looser = Copies(without(copies.compared, half))
        if (hidden := looser.count - copies.count) <= least:
            continue
        if found := near_copies(copies, least, half):
            return found
        if len(half) == 1 and looser.is_beyond_chance:
            theirs = pd.DataFrame({name: pd.factorize(pair[1])[0] for name, pair in copies.compared.items()})
            told_apart = theirs.drop_duplicates().duplicated(list(looser.compared), keep=False)
            if hidden > TIMES_AS_MANY * told_apart.mean() * len(copies.rows):
                return half[0], looser
    return None
