"""Finding the answers in a reply, and telling which label a probability belongs to."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import Miscounted, Refused
from mlbehave.models.labels import Labels
from mlbehave.settings import ModelSettings

_SAY_WHICH = "Name the one to read as `prediction` or `probabilities` in its settings."


def values_in(reply: Any, field: str | None, count: int, is_one_row: bool) -> list[Any]:
    """One for each row. With no `field` named, the reply must leave no choice."""
    found = _only(reply) if field is None else field_of(reply, field)
    if is_one_row:
        found = found if isinstance(found, list) and len(found) == 1 else [found]
    elif isinstance(found, dict) and found and all(isinstance(each, list) for each in found.values()):
        lengths = set(map(len, found.values()))
        rows = zip(*found.values(), strict=False) if len(lengths) == 1 else ()
        found = [dict(zip(found, row, strict=True)) for row in rows]
    found = found if isinstance(found, list) else [found]
    if len(found) != count:
        raise Miscounted(f"It gave {words.count(len(found), 'answer')} to a request of {words.count(count, 'row')}.")
    return found


def _only(reply: Any) -> Any:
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
    """A column for each place in a row's list, or each key of its object."""
    kinds = {type(each) if isinstance(each, list | dict) else None for each in values}
    if len(kinds) > 1 or (kinds != {None} and len(set(map(len, values))) > 1):
        raise Refused("Its answers do not all have one form, or some are missing.")
    return pd.DataFrame({0: values} if kinds == {None} else values)


def predictions(table: pd.DataFrame, settings: ModelSettings) -> pd.Series | pd.DataFrame:
    """Where no field is said to hold probabilities, several numbers are those only if they sum to 1."""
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
    held, known = column.unique().tolist(), Labels(settings.labels.values())
    values = as_labels(held, settings)
    if strays := [each for each in values if known.find_value(each) is None]:
        raise Refused(f"It gave ‹{words.plain(strays[0])}›, which is none of the `labels` in its settings.")
    return column.map(dict(zip(held, values, strict=True)))


def probabilities(table: pd.DataFrame, settings: ModelSettings) -> pd.DataFrame:
    if not _are_numbers(table):
        raise Refused("Its probabilities are not all numbers.")
    if table.shape[1] == 1:
        labels = Labels(settings.labels.values() or settings.service.order or [0, 1], settings.labels)
        positive = labels.obvious_positive if settings.positive is None else labels.find(settings.positive)
        if len(labels.values) != 2 or positive is None:
            raise CannotJudge("It gives one probability a row, so its settings need two `labels` and a `positive`.")
        return pd.DataFrame(
            {labels.values[1 - positive]: 1 - table.iloc[:, 0], labels.values[positive]: table.iloc[:, 0]}
        )
    keys = table.columns.tolist()
    is_by_place = list(map(str, keys)) == list(map(str, range(len(keys))))
    return table.set_axis(expected_order(len(keys), settings) if is_by_place else as_labels(keys, settings), axis=1)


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


def expected_order(count: int, settings: ModelSettings) -> list[Any]:
    """Return the labels of unnamed probabilities. Libraries sort them, but people list them as they please."""
    labels = as_labels(settings.service.order, settings) or list(settings.labels.values()) or list(range(count))
    if len(labels) != count:
        raise CannotJudge(f"It gives {count} probabilities a row, but its settings have {len(labels)} labels.")
    if settings.service.order:
        return labels
    if set(labels) == set(range(count)):
        return sorted(labels)
    if labels != sorted(labels, key=lambda each: (isinstance(each, str), each)):
        raise CannotJudge(
            "Its probabilities have no names. List the labels in their order in its settings, as in "
            f"order = [{', '.join(sensitive.quoted(each, sensitive.OUTPUT) for each in sorted(labels, key=str))}]."
        )
    return labels
