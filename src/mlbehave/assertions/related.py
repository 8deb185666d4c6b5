"""Rows that are not independent, such as those of one customer, and a test for whether their errors go together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.metrics.base import Array, Cases, Metric

# An id matters if it adds this much to the variance, which takes a 95% bound to 93%, and chance is this far from that.
LEAST_EXCESS, LEAST_DEVIATIONS = 0.2, 3.0
# Whole numbers are a quantity, such as age, if neighbouring values share this much of what equal ones do.
TREND = 0.4


@dataclass(frozen=True)
class Relatedness:
    """What a scenario says of related rows, and what it leaves unsaid."""

    #: Each row's group of related rows, and the columns that make the groups.
    groups: Array | None = None
    columns: tuple[str, ...] = ()
    #: For each column that looks like an id and that no step speaks of: each row's place among its values (-1 for
    #: none), and whether it could as well be a quantity.
    ids: Mapping[str, tuple[Array, bool]] = field(default_factory=dict)


def check_independent(
    relatedness: Relatedness, metric: Metric, parts: Iterable[tuple[Array, Sequence[Cases], Array]]
) -> None:
    """Refuses a bound that an id would make too narrow. A part is the rows of one bound, their sides and weights."""
    if not relatedness.ids:
        return
    errors = [(rows, _errors(metric, sides, weights)) for rows, sides, weights in parts]
    for name, (places, may_be_a_quantity) in relatedness.ids.items():
        found = [
            [_shared_variance(each, places[rows], _units(relatedness, rows)) for each in measures]
            for rows, measures in errors
        ]
        variance, excess, by_chance, with_neighbours = np.sum(found, axis=0).T
        matters = (excess > LEAST_EXCESS * variance) & (excess > LEAST_DEVIATIONS * np.sqrt(by_chance))
        is_a_trend = may_be_a_quantity & (with_neighbours > TREND * excess)
        if (matters & ~is_a_trend).any():
            step = f"Given rows with the same {words.quoted(name)} are"
            raise CannotJudge(
                f"Rows with the same {words.quoted(name)} tend to be right or wrong together, so they say less than "
                f"as many separate rows would. If new data will bring other values of it, as with customers, add "
                f"`{step} related`. If it will bring the same ones, as with regions, add `{step} not related`."
            )


def _units(relatedness: Relatedness, rows: Array) -> Array:
    groups = relatedness.groups
    return np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]


def _shared_variance(errors: Array, places: Array, units: Array) -> tuple[float, float, float, float]:
    """The variance of a sum of errors, what an id adds to it, the variance of that by chance, and what the id would
    add if rows of one value went together only as much as rows of neighbouring values do.

    `units` are the rows, or the groups that are already resampled whole. Each counts under the id of one of its rows.
    """
    place_of_unit = np.zeros(units.max() + 1, np.intp)
    place_of_unit[units] = places
    errors = np.bincount(units, errors)
    variance, known = float(errors @ errors), place_of_unit >= 0
    errors, places = errors[known], np.unique(place_of_unit[known], return_inverse=True)[1]
    sizes, sums, squares, fourths = (np.bincount(places, errors**power) for power in (0, 1, 2, 4))
    with_neighbours = (sizes @ (sizes - 1)) * (sums[1:] @ sums[:-1]) / max(sizes[1:] @ sizes[:-1], 1)
    return variance, (sums**2 - squares).sum(), max(2 * (squares**2 - fourths).sum(), 0.0), with_neighbours


def _errors(metric: Metric, sides: Sequence[Cases], weights: Array) -> list[Array]:
    """Measures of how much each row adds to the metric, or to the difference between two sides. Each sums to 0."""
    ours, *theirs = (_errors_of_one(metric, cases, weights) for cases in sides)
    found = [own - other for own, other in zip(ours, theirs[0], strict=True)] if theirs else ours
    return [(each - np.average(each, weights=weights)) * weights for each in found]


def _errors_of_one(metric: Metric, cases: Cases, weights: Array) -> list[Array]:
    truth, guess = cases.truth, cases.guess
    if metric.kind == "values":
        return [guess]
    if metric.kind == "labels" and metric.label is not None:
        return [_influences(metric, metric.label, cases, weights)]
    if metric.kind == "clusters":  # Whether a row has its cluster's most frequent label.
        sizes = np.zeros((guess.max() + 1, truth.max() + 1))
        np.add.at(sizes, (guess, truth), weights)
        return [1.0 * (sizes.argmax(axis=1)[guess] != truth)]
    mistakes = np.nan_to_num(metric.mistakes(cases))
    if metric.kind == "scores" and metric.definition.family == "ranking":  # Each label has an equal say.
        total = np.bincount(truth, weights)[truth]
        return [(mistakes - np.bincount(truth, weights * mistakes)[truth] / total) / total]
    return [mistakes, truth - guess] if metric.kind in ("numbers", "scores") else [mistakes]


def _influences(metric: Metric, label: int, cases: Cases, weights: Array) -> Array:
    """For a metric of one label, how it moves with the weight of each row. A true negative is nothing to recall."""
    cell, codes = 2 * (cases.truth == label) + (cases.guess == label), np.array([int(not label), label])
    totals = np.bincount(cell, weights, 4)
    nudged = totals + 1e-6 * totals.sum() * np.eye(5, 4)
    values = metric.of(Cases(codes.repeat(2), np.tile(codes, 2)), nudged)
    return np.asarray(np.nan_to_num(values[:4] - values[4])[cell] * 1e6)
