"""Changes to images. Each is only noted in the image's cell, and carried out a batch at a time."""

from collections.abc import Callable

from mlbehave import words
from mlbehave.changes.rewriting import Draws, rewrite
from mlbehave.changes.rows import ChangedRows
from mlbehave.data.images import THEN
from mlbehave.errors import CannotJudge

SEEDS = 100_000
#: From an image's own draws to the numbers of its change.
Numbers = Callable[[Draws], tuple[float, ...]]


def retouch(rows: ChangedRows, column: str, name: str, numbers: Numbers, how: object, ways: int) -> ChangedRows:
    def noted(cell: str, draws: Draws) -> str:
        return f"{cell}{THEN}{' '.join([name, *(f'{each:g}' for each in numbers(draws))])}"

    return rewrite(rows, column, noted, (name, how), ways)


def up_to(size: float, draws: Draws) -> float:
    """Either way, and never nothing."""
    return size * (1 + draws.below(100)) / 100 * draws.choice([-1, 1])


def checked(size: float, most: float, unit: str) -> float:
    if not 0 < size <= most:
        scale = 100 if unit == "%" else 1
        raise CannotJudge(f"Give an amount above 0 and at most {words.exact(most * scale)}{unit}.")
    return size
