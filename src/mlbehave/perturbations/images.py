"""Changes to images. Each is only noted in the image's cell, and carried out a batch at a time."""

from collections.abc import Callable

import numpy as np

from mlbehave import words
from mlbehave.data.images import CHANGE_SEPARATOR, ImageLoader
from mlbehave.errors import CannotJudge
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.perturbations.texts import TextRandom, rewrite

SEEDS = 100_000
#: A function from an image's own random draws to the parameters of its change.
Numbers = Callable[[TextRandom], tuple[float, ...]]


def change_images(rows: ChangedRows, column: str, name: str, numbers: Numbers, how: object, ways: int) -> ChangedRows:
    """Note the change `name` in each cell of an image column, in `ways` random variants."""

    def noted(cell: str, random: TextRandom) -> str:
        return f"{cell}{CHANGE_SEPARATOR}{' '.join([name, *(f'{each:g}' for each in numbers(random))])}"

    changed = rewrite(rows, column, noted, (name, how), ways)
    varied = next((each for each in changed.varied_columns if each.column == column), None)
    cells = varied.points if varied else changed.current(column).dropna()
    if any(_is_visible(rows.source.table.image_loader, each) for each in cells if CHANGE_SEPARATOR in each):
        return changed
    raise CannotJudge("After this step no image differs by a pixel, so nothing would be checked. Make a larger change.")


def random_up_to(size: float, random: TextRandom) -> float:
    """Draw a number between -`size` and `size`, but never 0."""
    return size * (1 + random.below(100)) / 100 * random.choice([-1, 1])


def checked_amount(size: float, most: float, unit: str) -> float:
    """Return `size`, or raise unless it is above 0 and at most `most`."""
    if not 0 < size <= most:
        scale = 100 if unit == "%" else 1
        raise CannotJudge(f"Give an amount above 0 and at most {words.exact(most * scale)}{unit}.")
    return size


def _is_visible(loader: ImageLoader, cell: str) -> bool:
    """Whether the last change makes a difference, and does not just undo the others."""
    try:
        pixels = loader.open(cell)
        earlier = {cell.rpartition(CHANGE_SEPARATOR)[0], cell.partition(CHANGE_SEPARATOR)[0]}
        return not any(np.array_equal(pixels, loader.open(each)) for each in earlier)
    except CannotJudge:  # That is reported with its row, when it is scored.
        return True
