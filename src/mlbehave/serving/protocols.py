"""What every protocol does, and plain JSON, whose request is a template."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from mlbehave import names, words
from mlbehave.data.columns import Form
from mlbehave.errors import CannotJudge
from mlbehave.serving.cells import cells_of

Columns = dict[str, list[Any]]


def _matrix(cells: Columns) -> list[tuple[Any, ...]]:
    """A row whose only input is absent is still a row."""
    return list(zip(*cells.values(), strict=True)) or [()]


def _rows(cells: Columns) -> list[dict[str, Any]]:
    return [dict(zip(cells, row, strict=True)) for row in _matrix(cells)]


def _list(cells: Columns) -> list[Any]:
    if len(cells) > 1:
        raise CannotJudge('$list and $value stand for one column. Say which in its settings: inputs = ["COLUMN"].')
    return next(iter(cells.values()), [None])


_SLOTS: dict[str, Callable[[Columns], Any]] = {
    "$rows": _rows,
    "$matrix": _matrix,
    "$columns": dict,
    "$list": _list,
    "$row": lambda cells: {name: column[0] for name, column in cells.items()},
    "$value": lambda cells: _list(cells)[0],
    "$names": list,
}


class Protocol:
    title = ""
    #: What the service says that it takes.
    inputs: Sequence[str] | None = None
    forms: Sequence[Form | None] | None = None
    takes_one_row = False
    #: What its metadata says of the model that is deployed, if anything.
    deployment: Any = None

    def request(self, rows: pd.DataFrame, fields: Sequence[str]) -> Any:
        """`fields` are those that will be read from the reply, where the settings name them."""
        raise NotImplementedError

    def check(self, rows: pd.DataFrame) -> None:
        """Raise if the server would silently alter one of these values."""

    def fields(self, reply: Any) -> Any:
        """The reply as plain lists and objects."""
        return reply


class Template(Protocol):
    title = "JSON"
    missing_number: object = None

    def __init__(self, template: Any) -> None:
        self._template = {"instances": "$rows"} if template is None else template
        slots = set(_slots_in(self._template))
        if unknown := sorted(slots - _SLOTS.keys()):
            raise names.unknown("In `request`, nothing is known as", unknown[0], list(_SLOTS))
        if slots <= {"$names"}:
            offered = words.listed(list(_SLOTS)[:-1], "or")
            raise CannotJudge(f"Its `request` would hold no rows. Put {offered} where they belong.")
        self.takes_one_row = not slots.isdisjoint({"$row", "$value"})

    def request(self, rows: pd.DataFrame, fields: Sequence[str]) -> Any:
        cells = {str(name): cells_of(column, self.missing_number) for name, column in rows.items()}
        return _filled(self._template, cells)


def _is_slot(part: object) -> bool:
    return isinstance(part, str) and part.startswith("$") and part[1:].isalpha()


def _slots_in(template: Any) -> Iterator[str]:
    if isinstance(template, dict | list | tuple):
        for part in template.values() if isinstance(template, dict) else template:
            yield from _slots_in(part)
    elif _is_slot(template):
        yield template


def _filled(template: Any, cells: Columns) -> Any:
    if isinstance(template, dict):
        return {key: _filled(part, cells) for key, part in template.items()}
    if isinstance(template, list | tuple):
        return [_filled(part, cells) for part in template]
    return _SLOTS[template](cells) if _is_slot(template) else template
