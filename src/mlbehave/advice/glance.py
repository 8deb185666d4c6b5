"""A column in a few words, for someone who is about to write a rule on it."""

from dataclasses import dataclass, field

import numpy as np

from mlbehave import names, words
from mlbehave.data import columns, dates, numbers, values
from mlbehave.errors import CannotJudge
from mlbehave.scenario.setup import Setup

MOST_VALUES, VALUES_OF_MANY = 10, 3


@dataclass(frozen=True)
class Glance:
    """`title` and the `values` are as a step would have them. Each value comes with its share of the rows."""

    title: str
    remarks: list[str]
    values: list[tuple[str, str]] = field(default_factory=list)


def glance(setup: Setup, name: str) -> Glance:
    title = words.quoted(setup.title(name))
    try:
        return Glance(title, *_described(setup, name))
    except CannotJudge as error:
        return Glance(title, [str(error)])


def _described(setup: Setup, name: str) -> tuple[list[str], list[tuple[str, str]]]:
    column = setup.table.column(name)
    is_answer = name in setup.withheld
    gaps = [f"missing in {words.percent(share)}"] if (share := float(columns.gaps(column).mean())) else []
    start = ["the true answer"] * is_answer
    if share == 1:
        return ["always missing"], []
    if setup.holds_images(name):
        return ["images", *gaps], []
    if dates.holds_dates(column):
        days = dates.as_dates(column, setup.table.day_first)
        return [*start, f"dates from {words.plain(days.min())} to {words.plain(days.max())}", *gaps], []
    if columns.is_number(column) and any(some.nunique() > MOST_VALUES for some in (column.iloc[:1000], column)):
        return [*start, *_range(column.to_numpy(float)), *gaps], []
    places, held = columns.ranks(column)
    sizes = np.bincount(places[places >= 0], minlength=len(held))
    common = (
        np.arange(len(held))
        if columns.is_number(column)
        else np.argsort(-sizes, kind="stable")[: MOST_VALUES if len(held) <= MOST_VALUES else VALUES_OF_MANY]
    )
    label_names = dict(setup.answer.label_names if is_answer else ())
    called = {
        names.identity(values.held(column, value)): label for label, value in label_names.items() if value in held
    }
    shown = [called.get(names.identity(each), each) for each in held[common].tolist()]
    return (
        [*start, numbers.kind_of(column), *[words.count(len(held), "value")] * (len(held) > MOST_VALUES), *gaps],
        [
            (words.quoted(each), words.percent(size / len(column)))
            for each, size in zip(shown, sizes[common], strict=True)
        ],
    )


def _range(known: columns.Floats) -> list[str]:
    low, middle, high = (words.number(float(each(known))) for each in (np.nanmin, np.nanmedian, np.nanmax))
    return [f"from {low} to {high}", f"median {middle}"]
