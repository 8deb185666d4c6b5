"""What to say of a file that Arrow cannot read."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from mlbehave.errors import CannotJudge, in_a_line


def too_large(name: str) -> CannotJudge:
    return CannotJudge(
        f"{name} does not fit into memory. Save it as Parquet in row groups of a million rows or fewer, or split it."
    )


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise too_large(name) from error
    except (pa.ArrowException, OSError, TypeError) as error:  # The last is from pandas' own Arrow types.
        raise CannotJudge(
            f"{name} cannot be read as {kind}. It may be cut short, or another kind of file. ({in_a_line(error)})"
        ) from error
