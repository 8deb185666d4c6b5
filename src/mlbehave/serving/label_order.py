"""Matching a row's list of probabilities to its labels, where the reply lists the labels too."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.models.labels import Labels
from mlbehave.serving import replies
from mlbehave.settings import ModelSettings


class LabelOrder:
    """Reads the labels from `order_field`. Without that setting, refuses a reply that lists them in another order."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        #: The first list of names in each field.
        self._first: dict[str, list[Any]] = {}
        #: The fields that have listed those names in another order since, and those that have listed other names.
        self._reordered: set[str] = set()
        self._unrelated: set[str] = set()
        #: Whether every row's scores have descended so far.
        self._are_ranked = True

    def labelled(self, values: list[Any], reply: Any) -> list[Any]:
        """Return each row's answer, with its probabilities keyed by label if `order_field` is set."""
        field, widths = self._settings.service.order_field, {len(each) if type(each) is list else 0 for each in values}
        if field == "" or max(widths) < 2:
            return values
        if field:
            return _keyed(values, _lists_in(reply, field, len(values)))
        for other in _fields_of_names(reply) if len(widths) == 1 else ():
            if other not in self._unrelated and self._contradicts(other, reply, values):
                raise CannotJudge(
                    f"Its field {words.quoted(other)} lists the labels in another order than the settings expect. "
                    "If each row's probabilities are in that field's order, name the field as `order_field` in its "
                    'settings. If they always come in one order, set order_field = "".'
                )
        return values

    def _contradicts(self, field: str, reply: Any, values: list[list[Any]]) -> bool:
        try:
            lists = _lists_in(reply, field, len(values), unless_of_length=len(values))
            if not lists or lists == values or len(lists[0]) != len(values[0]):
                return False
            scores, first = np.array(values, float), self._first.setdefault(field, lists[0])
            if len(set(first)) < len(first) or any(sorted(each) != sorted(first) for each in lists):
                self._unrelated.add(field)
                return False
        except (CannotJudge, TypeError, ValueError):  # These are not names and numbers in every row.
            return False
        if any(each != first for each in lists):
            self._reordered.add(field)
        self._are_ranked &= _descend(scores)
        if (places := self._places(first)) is None:
            return field in self._reordered and self._are_ranked
        listed = np.array([[places[name] for name in each] for each in lists])
        # A field may just rank the labels, beside probabilities that keep their places.
        is_ranking = field in self._reordered and _descend(np.take_along_axis(scores, listed, axis=1))
        return not is_ranking and bool((listed != np.arange(len(first))).any())

    def _places(self, names: list[Any]) -> dict[Any, int] | None:
        """Return where the settings put the probability of each name, if these are the labels or their numbers."""
        labels = Labels(replies.expected_order(len(names), self._settings))
        found = [labels.find_value(each) for each in replies.as_labels(names, self._settings)]
        places: Any = next((each for each in (found, names) if set(each) == set(range(len(names)))), None)
        return None if places is None else dict(zip(names, places, strict=True))


def _descend(scores: Any) -> bool:
    return bool((np.diff(scores, axis=1) <= 0).all())


def _fields_of_names(value: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield each field that holds texts or whole numbers, judging a list by its first item."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _fields_of_names(each, (*path, key))
    elif isinstance(value, list) and value:
        yield from _fields_of_names(value[0], path)
    elif isinstance(value, str | int):
        yield ".".join(path)


def _lists_in(reply: Any, field: str, count: int, unless_of_length: int = 0) -> list[list[Any]] | None:
    """Return a list for each row. One plain list serves them all, unless its length suggests one value a row."""
    found = replies.field_of(reply, field)
    if not isinstance(found, list):
        return None
    if all(isinstance(each, list) for each in found):
        return found if len(found) == count else None
    return None if len(found) == unless_of_length else [found] * count


def _keyed(values: list[Any], lists: list[list[Any]] | None) -> list[dict[Any, Any]]:
    with suppress(TypeError, ValueError):
        keyed = [dict(sorted(zip(*pair, strict=True))) for pair in zip(lists or [], values, strict=True)]
        if all(
            each.keys() == keyed[0].keys() and len(each) == len(row) for each, row in zip(keyed, values, strict=True)
        ):
            return keyed
    raise CannotJudge(
        "Its `order_field` must list the same labels for every row, one for each probability. "
        "If it gives only the likeliest labels, have it give them all."
    )
