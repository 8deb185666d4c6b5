"""What the search has to choose from: the real rows that it starts at, and the values that it gives each column."""

from dataclasses import dataclass, replace

import numpy as np

from mlbehave.assertions.sweeps import final_estimators
from mlbehave.data.columns import Floats, Mask, Positions
from mlbehave.errors import CannotJudge, NoRowLeft
from mlbehave.expressions.base import columns_in
from mlbehave.expressions.predicates import Meets
from mlbehave.expressions.row_tests import Where
from mlbehave.perturbations.tabular import thinned
from mlbehave.project.setup import Setup
from mlbehave.search.space import Domain, MadeUpRows
from mlbehave.search.trials import Question, Trial

#: How many of a quantity's own values are tried, how many even steps and widest gaps, and how many split points.
VALUES_TRIED, STEPS_TRIED, MOST_SPLITS_TRIED = 128, 32, 1000
#: Of more rows or categories than this, a sample is used.
MOST_STARTS, MOST_CATEGORIES = 20_000, 5000


@dataclass(frozen=True)
class Choices:
    """The rows to start at, and the values for each column. Those of a column that stays as it is are empty."""

    starts: Positions
    values: list[Floats]
    #: For each start, the cells that a filter on that one column turns down.
    misfits: Mask

    @classmethod
    def of(cls, question: Question, data: Trial | None, real: Floats, is_unlimited: bool) -> "Choices":
        """`real` is a sample of the data. With `is_unlimited`, any number of cells may differ from a real row's."""
        setup, space = question.source.setup, question.space
        # However few rows the rule is about, they are half of the starts.
        starts = shuffled(setup, setup.rows.positions)
        if data and not np.array_equal(data.positions, setup.rows.positions):
            starts = np.r_[starts, np.resize(shuffled(setup, data.positions), len(starts))]
        values: list[Floats] = [np.empty(0)] * len(space.domains)
        misfits = np.zeros((len(starts), len(space.domains)), bool)
        if not (editable := _editable(question, is_unlimited)):
            raise CannotJudge("Rows are made up from numbers and categories, and no such input has two values.")
        for place, domain in enumerate(space.domains):
            filters = [each for each in question.filters if each.column and setup.column(each.column) == domain.name]
            if place in editable:
                found = _values_to_try(domain, real[:, place], np.r_[split_points(question, domain), _named(filters)])
                values[place] = _allowed(question, place, found, filters)
            misfits[:, place] = ~np.isin(starts, _kept(setup, np.unique(starts), filters)) if filters else False
        is_fixed = np.array([not len(each) for each in values])
        will_do = ~misfits[:, is_fixed].any(axis=1) & (is_unlimited | (misfits.sum(axis=1) <= 2))
        if not will_do.any() or is_fixed.all():
            raise nothing_made_up(is_unlimited)
        return cls(starts[will_do], values, misfits[will_do])


def nothing_made_up(is_unlimited: bool) -> CannotJudge:
    kind = "within the data's ranges" if is_unlimited else "from a real one by changing two inputs"
    return CannotJudge(
        f"No row could be made up {kind} that meets the filters and that any When step alters, so nothing was "
        "searched. Widen the filters, or use data that has such rows."
    )


def shuffled(setup: Setup, positions: Positions) -> Positions:
    """Return a sample of the rows in a random order that follows their content, so that the file's never matters."""
    return positions[setup.random.order("search", positions)[:MOST_STARTS]]


def split_points(question: Question, domain: Domain) -> Floats:
    """Return the last values below the points where trees split on a quantity, if they get it as it is."""
    found: list[Floats] = [np.empty(0)]
    for model in (role(question.source.setup) for role in question.rule.models):
        places = [n for n, each in enumerate(model.inputs.input_columns) if each.column == domain.name]
        for estimator in final_estimators(model) if domain.is_quantity and not model.predictor.prepare else ():
            found += [splits.lower for n in places if not estimator.preprocess and (splits := estimator.splits(n))]
    return thinned(np.unique(np.concatenate(found)), MOST_SPLITS_TRIED)


def _editable(question: Question, is_unlimited: bool) -> list[int]:
    setup, sweep = question.source.setup, question.source.rows.sweep
    places = {
        each.name: place
        for place, each in enumerate(question.space.domains)
        if (is_unlimited or each.name in question.inputs)
        and each.ends[1] - each.ends[0] + each.has_missing > 0
        and not (setup.holds_images(each.name) or setup.row_source.is_free_text(each.name))
    }
    # A sweep replaces its column's value, which then matters only to a filter.
    if sweep and len(places) > 1 and sweep.column not in map(setup.column, columns_in(question.filters)):
        places.pop(sweep.column, None)
    return list(places.values())


def _values_to_try(domain: Domain, real: Floats, borders: Floats) -> Floats:
    """Return a column's values in order. For a quantity, they include one at and one on each side of each border."""
    if domain.is_quantity:
        known, step = np.sort(real[~np.isnan(real)]), 10.0**-domain.decimals
        below = np.floor(borders / step) * step
        # What the data leaves out is what its rows cannot check.
        in_gaps = (known[:-1] / 2 + known[1:] / 2)[np.argsort(-np.diff(known), kind="stable")[:STEPS_TRIED]]
        steps = np.linspace(*domain.ends, STEPS_TRIED)
        found = np.unique(domain.rounded(np.r_[thinned(known, VALUES_TRIED), in_gaps, steps, below, below + step]))
    else:
        found = thinned(np.arange(domain.ends[1] + 1.0), MOST_CATEGORIES)
    return np.append(found, [np.nan] * domain.has_missing)


def _named(filters: list[Where]) -> Floats:
    """Return the numbers that the filters name and some between them, since the data may have none there."""
    tests = [each for tree in filters for each in tree.walk() if isinstance(each, Meets)]
    named = sorted(value for each in tests for value in each.condition.values if isinstance(value, int | float))
    steps = np.interp(np.arange(0, len(named), 1 / STEPS_TRIED), np.arange(len(named)), named) if named else []
    return np.append(steps, np.nextafter(np.array(named, float), -np.inf))


def _allowed(question: Question, place: int, values: Floats, filters: list[Where]) -> Floats:
    """Return those values of one column that the filters on it keep."""
    if not filters:
        return values
    matrix = question.space.real(like := np.zeros(len(values), np.intp))
    matrix[:, place] = values
    setup = replace(question.setup_of(MadeUpRows(question.space, matrix, like)), filters=())
    return values[_kept(setup, np.arange(len(values)), filters)]


def _kept(setup: Setup, positions: Positions, filters: list[Where]) -> Positions:
    try:
        for each in filters:
            positions = each.keep(setup, positions)
    except NoRowLeft:
        return positions[:0]
    return positions
