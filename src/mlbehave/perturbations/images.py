"""Changes to images. Each is only noted in the image's cell, and carried out a batch at a time."""

from collections.abc import Callable

import numpy as np

from mlbehave import words
from mlbehave.data.images import THEN, Gallery
from mlbehave.errors import CannotJudge
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.perturbations.texts import Draws, rewrite

SEEDS = 100_000
#: From an image's own draws to the numbers of its change.
Numbers = Callable[[Draws], tuple[float, ...]]


def retouch(rows: ChangedRows, column: str, name: str, numbers: Numbers, how: object, ways: int) -> ChangedRows:
    def noted(cell: str, draws: Draws) -> str:
        return f"{cell}{THEN}{' '.join([name, *(f'{each:g}' for each in numbers(draws))])}"

    changed = rewrite(rows, column, noted, (name, how), ways)
    spread = next((each for each in changed.spreads if each.column == column), None)
    cells = (each for each in (spread.points if spread else changed.current(column).dropna()) if THEN in each)
    if not any(_shows(rows.source.table.gallery, each) for each in cells):
        raise CannotJudge(
            "After this step no image differs by a pixel, so nothing would be checked. Make a larger change."
        )
    return changed


def _shows(gallery: Gallery, cell: str) -> bool:
    """Whether the last change makes a difference, and does not just undo the others."""
    try:
        pixels = gallery.open(cell)
        return not any(
            np.array_equal(pixels, gallery.open(each)) for each in {cell.rpartition(THEN)[0], cell.partition(THEN)[0]}
        )
    except CannotJudge:  # That is reported with its row, when it is scored.
        return True


def up_to(size: float, draws: Draws) -> float:
    """Either way, and never nothing."""
    return size * (1 + draws.below(100)) / 100 * draws.choice([-1, 1])


def checked(size: float, most: float, unit: str) -> float:
    if not 0 < size <= most:
        scale = 100 if unit == "%" else 1
        raise CannotJudge(f"Give an amount above 0 and at most {words.exact(most * scale)}{unit}.")
    return size
