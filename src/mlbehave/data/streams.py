"""What sources share whose rows arrive as a stream of Arrow batches, and have to be held whole."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from mlbehave.errors import CannotJudge

MAX_BYTES = 4 * 2**30


@dataclass
class QueryResult:
    """What a database answered: an Arrow table, and notes on some columns by their place in it."""

    rows: Any
    #: Those that mix texts and numbers. They are held as text, and read as the cells of a CSV file are.
    mixed: set[int] = field(default_factory=set)
    #: Those that no step can use, each with what it holds and the way out.
    unreadable: dict[int, str] = field(default_factory=dict)


def within_limit(batches: Iterable[Any]) -> Iterator[Any]:
    """Pass the batches on, and raise as soon as they fill more than `MAX_BYTES`."""
    size = 0
    for batch in batches:
        if (size := size + batch.nbytes) > MAX_BYTES:
            raise CannotJudge(
                f"Its rows fill more than {MAX_BYTES / 2**30:g} GiB, which is the limit. "
                "Take fewer rows or columns, or export them as Parquet, which is read in parts."
            )
        yield batch
