"""Making counterexamples plain: as near to a real row as they can be, and with round numbers."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import partial

import numpy as np

from mlbehave.data.columns import Floats, Positions
from mlbehave.errors import CannotJudge
from mlbehave.search.climbing import Search
from mlbehave.search.found import Found
from mlbehave.search.moves import Moves
from mlbehave.search.space import Domain, MadeUpRows, Space, differing
from mlbehave.search.trials import points_of

#: How many of the worst are kept, and how many of those may also break the rule by less, to become plainer still.
MOST_COUNTEREXAMPLES, MOST_MADE_PLAINEST = 10, 3
MOST_PASSES, MOST_DIGITS = 4, 4
#: A row with more edits than this has to lose some before the rest are rounded.
MOST_ROUNDED = 24


def nearest_real_rows(space: Space, values: Floats, among: Positions) -> Positions:
    """Return, for each of these rows, the real one that differs least from it."""
    real = space.real(among)
    widths = np.array([(each.ends[1] - each.ends[0]) * each.is_quantity or 1e-9 for each in space.domains])

    def distances(row: Floats) -> Floats:
        return np.asarray((differing(real, row) * (0.2 + np.fmin(np.abs(real - row) / widths, 1))).sum(axis=1))

    return among[[distances(row).argmin() for row in values]]


def counterexamples(search: Search, moves: Moves | None) -> Found:
    """Return the plainest counterexample, and then a few of the worst, each like another real row."""
    worst = search.best.take(search.best.broken).varied(1).take(slice(MOST_COUNTEREXAMPLES))
    plainest = search.real.take(search.real.broken).take(slice(1))
    if moves is None:
        return worst
    if moves.is_unlimited:
        nearest = nearest_real_rows(moves.space, worst.rows.values, moves.choices.starts)
        worst = worst.like(np.where(worst.rows.differs.any(axis=1), nearest, worst.rows.like))
    loose = worst.take(slice(0 if len(plainest) else MOST_MADE_PLAINEST))
    found = loose.joined(worst)
    least = np.where((np.arange(len(found)) < len(loose)) | search.is_about_labels, -np.inf, found.fitness)
    with suppress(CannotJudge):  # They break the rule, whatever the model makes of plainer ones.
        for _ in range(MOST_PASSES):
            before, found = found, _plainer(search, moves, found, least)
            if not differing(before.rows.values, found.rows.values).any():
                break
    worst = found.take(slice(len(loose), None)).worst_first()
    every = plainest.joined(worst).joined(found.take(slice(len(loose))))
    return every.take(np.argsort(every.rows.differs.sum(axis=1), kind="stable")[:1]).joined(worst).distinct()


def _plainer(search: Search, moves: Moves, found: Found, least: Floats) -> Found:
    """Try each plainer cell by itself, and then together as many as will do. Each row must keep its `least` fitness."""
    points, rows = search.points_at(found.stretch), found.rows
    affordable = partial(search.affordable, np.inf, None if points is None else points.shape[1])
    most = affordable() * 2 // 5
    if not (steps := sorted(_plainer_cells(rows))[:most]):
        return found

    def those_that_do(owners: Positions, values: Floats) -> tuple[Positions, Found]:
        tried = MadeUpRows(rows.space, values, rows.like[owners])
        chosen = np.flatnonzero(moves.are_realistic(tried))[: affordable()]
        own, fared = search.judged(tried.take(chosen), points_of(points, owners[chosen]))
        will_do = fared.broken & (fared.fitness >= least[owners[chosen[own]]])
        return chosen[own][will_do], fared.take(will_do)

    owners, _, places, cells = map(np.array, zip(*steps, strict=True))
    values = rows.values[owners]
    values[np.arange(len(owners)), places] = cells
    good, alone = those_that_do(owners, values)
    # For each cell its plainest value. Each row then takes those one after another, the most harmless first.
    firsts = np.unique(owners[good] * values.shape[1] + places[good], return_index=True)[1]
    firsts = firsts[np.lexsort((-alone.fitness[firsts], alone.rows.differs[firsts].sum(axis=1)))]
    good, alone, so_far = good[firsts], alone.take(firsts), rows.values.copy()
    for step in good:
        so_far[owners[step], places[step]] = cells[step]
        values[step] = so_far[owners[step]]
    later = np.delete(good, np.unique(owners[good], return_index=True)[1])
    together, fared = those_that_do(owners[later], values[later])
    chosen = np.arange(len(found))
    for place, owner in [*reversed([*enumerate(owners[good])]), *enumerate(owners[later[together]], len(good))]:
        chosen[owner] = len(found) + place
    return found.joined(alone).joined(fared).take(chosen)


def _plainer_cells(rows: MadeUpRows) -> Iterator[tuple[int, int, int, float]]:
    """Yield each plainer value of an edited cell after its row, digits and column. The real value counts as none."""
    real, edits = rows.space.real(rows.like), rows.differs.sum(axis=1)
    for row, place in np.argwhere(rows.differs).tolist():
        yield row, 0, place, real[row, place]
        if edits[row] <= MOST_ROUNDED:
            for digits, value in _rounder(rows.space.domains[place], rows.values[row, place]):
                yield row, digits, place, value


def _rounder(domain: Domain, value: float) -> Iterator[tuple[int, float]]:
    """Yield the numbers with fewer digits on either side of a value, within the column's range."""
    for digits in range(1, MOST_DIGITS + 1) if domain.is_quantity and not np.isnan(value) else ():
        sides = [float(Context(digits, way).plus(Decimal(str(value)))) for way in (ROUND_FLOOR, ROUND_CEILING)]
        if value in (stored := domain.stored(np.array(sides))):
            return
        yield from ((digits, each) for each in stored if domain.ends[0] <= each <= domain.ends[1])
