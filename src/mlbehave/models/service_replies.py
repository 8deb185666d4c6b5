"""Finding the predictions in a service's reply, and the label that each probability belongs to."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import Refused, WrongCount
from mlbehave.models.labels import Labels
from mlbehave.settings import ModelSettings

_SAY_WHICH = "Name the one to read as `prediction` or `probabilities` in its settings."


def values_in(reply: Any, field: str | None, count: int, is_one_row: bool) -> list[Any]:
    """Return one value for each row from a reply. With no `field` named, the reply must leave no choice."""
    found = only_field(reply) if field is None else field_of(reply, field)
    if is_one_row:
        found = found if isinstance(found, list) and len(found) == 1 else [found]
    elif isinstance(found, dict) and found and all(isinstance(each, list) for each in found.values()):
        lengths = set(map(len, found.values()))
        rows = zip(*found.values(), strict=False) if len(lengths) == 1 else ()
        found = [dict(zip(found, row, strict=True)) for row in rows]
    found = found if isinstance(found, list) else [found]
    if len(found) != count:
        raise WrongCount(f"It gave {words.count(len(found), 'answer')} to a request of {words.count(count, 'row')}.")
    return found


def only_field(reply: Any) -> Any:
    if not isinstance(reply, dict):
        return reply
    if "predictions" in reply:
        return reply["predictions"]
    if len(reply) != 1 or not reply.keys().isdisjoint({"error", "errors", "message", "detail", "status"}):
        raise CannotJudge(f"Its reply holds {_keys(reply)}, and no `predictions`. {_SAY_WHICH}")
    return next(iter(reply.values()))


def field_of(value: Any, field: str) -> Any:
    """Return the value of a field. A dot leads into an object, also in each item of a list."""
    if not field:
        return value
    if isinstance(value, list):
        return [field_of(each, field) for each in value]
    key, _, rest = (field, "", "") if isinstance(value, dict) and field in value else field.partition(".")
    if not isinstance(value, dict) or key not in value:
        raise CannotJudge(f"Its reply has no field {words.quoted(key)}. In that place it holds {_keys(value)}.")
    return field_of(value[key], rest)


def _keys(value: Any) -> str:
    return f"‹{words.listed(value) or 'nothing'}›" if isinstance(value, dict) else "a single value"


def as_table(values: list[Any]) -> pd.DataFrame:
    """Return the rows' values as a table, with a column for each index of a row's list, or each key of its object."""
    kinds = {type(each) if isinstance(each, list | dict) else None for each in values}
    if len(kinds) > 1 or (kinds != {None} and len(set(map(len, values))) > 1):
        raise Refused("Its answers do not all have one form, or some are missing.")
    return pd.DataFrame({0: values} if kinds == {None} else values)


def predictions(table: pd.DataFrame, settings: ModelSettings) -> pd.Series | pd.DataFrame:
    """Return a reply's table as predictions. Several numbers a row are taken for probabilities if they sum to 1."""
    if table.shape[1] != 1:
        if not _are_numbers(table) or (np.abs(table.sum(axis=1, skipna=False) - 1) > 0.01).any():
            raise CannotJudge(f"It gives several values a row: ‹{words.listed(table.columns)}›. {_SAY_WHICH}")
        return probabilities(table, settings)
    column = table.iloc[:, 0]
    is_of_labels = column.dtype.kind == "f" and (settings.labels or settings.positive is not None)
    if is_of_labels and ((column % 1 > 0) & ~column.isin(list(settings.labels.values()))).any():
        raise CannotJudge(
            "It has labels in its settings, but gives fractions. If each is the probability of the positive "
            "label, name their field as `probabilities` in its settings."
        )
    if not settings.labels or column.hasnans or pd.api.types.infer_dtype(column) == "mixed":
        return column
    distinct, known = column.unique().tolist(), Labels(settings.labels.values())
    values = as_labels(distinct, settings)
    if unknown := [each for each in values if known.find_value(each) is None]:
        raise Refused(f"It gave ‹{words.plain(unknown[0])}›, which is none of the `labels` in its settings.")
    return column.map(dict(zip(distinct, values, strict=True)))


def probabilities(table: pd.DataFrame, settings: ModelSettings) -> pd.DataFrame:
    """Return a reply's table as probabilities, with each column named by its label."""
    if not _are_numbers(table):
        raise Refused("Its probabilities are not all numbers.")
    if table.shape[1] == 1:
        labels = Labels(settings.labels.values() or settings.service.order or [0, 1], settings.labels)
        positive = labels.obvious_positive if settings.positive is None else labels.find(settings.positive)
        if len(labels.values) != 2 or positive is None:
            raise CannotJudge("It gives one probability a row, so its settings need two `labels` and a `positive`.")
        column = table.iloc[:, 0]
        return pd.DataFrame({labels.values[1 - positive]: 1 - column, labels.values[positive]: column})
    keys = table.columns.tolist()
    named = expected_order(len(keys), settings) if is_by_index(table) else as_labels(keys, settings)
    return table.set_axis(named, axis=1)


def is_by_index(table: pd.DataFrame) -> bool:
    """Tell whether a table's columns are only numbered."""
    return list(map(str, table.columns)) == list(map(str, range(table.shape[1])))


def _are_numbers(table: pd.DataFrame) -> bool:
    return table.shape[1] > 0 and all(kind.kind in "iuf" for kind in table.dtypes)


def as_labels(given: Sequence[Any], settings: ModelSettings) -> list[Any]:
    """Return the label for each value, since a service may give a label's name."""
    values = names.Index(list(settings.labels.values()))
    places = (values.find(each, loosely=False) for each in given)
    return [
        settings.labels.get(each, each) if place is None else values.known[place]
        for each, place in zip(given, places, strict=True)
    ]


def expected_order(count: int | None, settings: ModelSettings) -> list[Any]:
    """Return the labels of unnamed probabilities. Libraries sort them, but people list them as they please."""
    labels = as_labels(settings.service.order, settings) or list(settings.labels.values())
    labels = labels or list(settings.targets if settings.multilabel else range(count or 0))
    if not labels:
        raise CannotJudge("Its reply does not name every label. List them in their order as `labels` in its settings.")
    if count not in (None, len(labels)):
        raise CannotJudge(f"It gives {count} probabilities a row, but its settings have {len(labels)} labels.")
    if settings.service.order or settings.multilabel:
        return labels
    if set(labels) == set(range(len(labels))):
        return sorted(labels)
    if labels != sorted(labels, key=lambda each: (isinstance(each, str), each)):
        raise CannotJudge(
            "Its probabilities have no names. List the labels in their order in its settings, as in "
            f"order = [{', '.join(sensitive.quoted(each, sensitive.OUTPUT) for each in sorted(labels, key=str))}]."
        )
    return labels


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
        """Return each row's value, with its probabilities keyed by label if `order_field` is set."""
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
        labels = Labels(expected_order(len(names), self._settings))
        found = [labels.find_value(each) for each in as_labels(names, self._settings)]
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
    found = field_of(reply, field)
    if not isinstance(found, list):
        return None
    if all(isinstance(each, list) for each in found):
        return found if len(found) == count else None
    return None if len(found) == unless_of_length else [found] * count


def _keyed(values: list[Any], lists: list[list[Any]] | None) -> list[dict[Any, Any]]:
    with suppress(TypeError, ValueError):
        keyed = [dict(sorted(zip(*pair, strict=True))) for pair in zip(lists or [], values, strict=True)]
        is_one_each = list(map(len, keyed)) == list(map(len, values))
        if is_one_each and all(each.keys() == keyed[0].keys() for each in keyed):
            return keyed
    raise CannotJudge(
        "Its `order_field` must list the same labels for every row, one for each probability. "
        "If it gives only the likeliest labels, have it give them all."
    )
