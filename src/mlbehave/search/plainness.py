"""Making counterexamples plain: as near to a real row as they can be, and with round numbers."""

import numpy as np

from mlbehave.data.columns import Floats, Positions
from mlbehave.search.climbing import Found, Search
from mlbehave.search.space import MadeUpRows, Space, differing

MOST_ROUNDS, DIGITS_TRIED = 30, 4


def nearest_real_rows(space: Space, values: Floats, among: Positions) -> Positions:
    """Return, for each of these rows, the real one that differs least from it."""
    real = space.real(among)
    widths = np.array([(each.ends[1] - each.ends[0]) * each.is_quantity or 1e-9 for each in space.domains])

    def distances(row: Floats) -> Floats:
        return np.asarray((differing(real, row) * (0.2 + np.fmin(np.abs(real - row) / widths, 1))).sum(axis=1))

    return among[[distances(row).argmin() for row in values]]


def plainer(search: Search, found: Found, keep_size: bool) -> Found:
    """Return each counterexample with all the edits taken back that it does not need, and the rest rounded.

    With `keep_size`, it must break the rule by as much as it did.
    """
    for _ in range(MOST_ROUNDS):
        owners, tried = _simpler_rows(found.rows)
        is_realistic = search.moves.are_realistic(tried)
        owners, tried = owners[is_realistic], search.judge(tried.take(is_realistic), _points(search, found))
        will_do = np.flatnonzero(tried.broken & (tried.fitness >= found.fitness[owners] if keep_size else True))
        if not len(will_do):
            break
        improved, first = np.unique(owners[will_do], return_index=True)
        places = np.arange(len(found.broken))
        places[improved] = len(places) + will_do[first]
        found = found.joined(tried).take(places)
    return found


def _points(search: Search, found: Found) -> Floats | None:
    points = search.sweep_points
    return None if points is None else np.unique(np.r_[points[[0, -1]], found.stretch.ravel()])


def _simpler_rows(rows: MadeUpRows) -> tuple[Positions, MadeUpRows]:
    """Return rows that are one step plainer, each with the index of its origin. The greatest steps come first."""
    real, differs = rows.space.real(rows.like), rows.differs
    # Of many edits, half can often be taken back at once.
    places = differs.cumsum(axis=1)
    first_half = differs & (2 * places <= places[:, -1:])
    every, steps = np.arange(len(rows)), []
    steps += [(every, np.where(back, real, rows.values)) for back in (first_half, differs & ~first_half)]
    for digits in range(DIGITS_TRIED):
        for place, domain in enumerate(rows.space.domains):
            if len(owners := np.flatnonzero(differs[:, place])) and (domain.is_quantity or not digits):
                values = rows.values[owners]
                values[:, place] = (
                    _rounded(values[:, place], digits).clip(*domain.ends) if digits else real[owners, place]
                )
                steps.append((owners, values))
    owners, values = (np.concatenate(each) for each in zip(*steps, strict=True))
    is_new = differing(values, rows.values[owners]).any(axis=1)
    return owners[is_new], MadeUpRows(rows.space, values[is_new], rows.like[owners[is_new]])


def _rounded(values: Floats, digits: int) -> Floats:
    return np.array([float(f"{each:.{digits}g}") for each in values])
