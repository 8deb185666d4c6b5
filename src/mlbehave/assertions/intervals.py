"""Confidence bounds for statistics that cannot be resampled as one: arithmetic, and rows that partly overlap.

Each plain statistic gets a bound of its own, and they share out the risk of being wrong (Bonferroni). That holds
however they depend on each other, at the price of a wider bound.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from mlbehave.assertions.confidence import Resampler
from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge
from mlbehave.expressions.formulas import DIVIDED_BY, SHARE_OF, TIMES
from mlbehave.expressions.statistics import Measurement

#: By side: -1 for the lower bounds of the groups, and 1 for the upper.
Bounds = dict[int, Floats]


def plain_parts(found: Measurement) -> Iterator[Measurement]:
    """Yield the measurements that a formula is worked out from, or else this one."""
    if found.formula is None:
        yield found
    for part in found.formula[1] if found.formula else ():
        yield from plain_parts(part) if isinstance(part, Measurement) else ()


def bounds(found: Measurement, sides: Sequence[int], confidence: float) -> Bounds:
    """Return each group's bounds on a statistic."""
    return _bounds(found, sides, _shared(confidence, found))


def leads(
    found: Measurement, baseline: Measurement, sides: Sequence[int], confidence: float, is_relative: bool
) -> Bounds:
    """Return each group's bounds on the statistic less the baseline."""
    if baseline.formula and baseline.formula[0] in (SHARE_OF, TIMES) and not is_relative:
        # 80% of a baseline is missed just when the statistic falls short of it by over 20% of its value.
        factor, whole = baseline.formula[1]
        if not isinstance(factor, Measurement) and isinstance(whole, Measurement) and (whole.values > 0).all():
            shift = whole.values - baseline.values
            return {side: each + shift for side, each in leads(found, whole, sides, confidence, True).items()}
    unit = np.abs(baseline.values) if is_relative else 1
    if not (found.formula or baseline.formula) and (baseline.is_paired or baseline.is_independent):
        found_leads = Resampler.of(found.source).leads(found, baseline, sides, confidence, is_relative)
        return {side: unit * each for side, each in found_leads.items()}
    level = _shared(confidence, found, baseline)
    ours, theirs = _bounds(found, sides, level), _bounds(baseline, [-side for side in sides], level)
    with np.errstate(all="ignore"):
        return {s: (ours[s] - theirs[-s]) * (unit / np.abs(theirs[-s]) if is_relative else 1) for s in sides}


def _shared(confidence: float, *measurements: Measurement) -> float:
    return 1 - (1 - confidence) / sum(1 for each in measurements for _ in plain_parts(each))


def _bounds(found: Measurement, sides: Sequence[int], level: float) -> Bounds:
    if found.formula is None:
        if found.metric.definition.is_count and found.metric.definition.is_total and not found.metric.has_cells:
            return dict.fromkeys(sides, found.values)  # Rows are simply counted.
        return Resampler.of(found.source).bounds(found.once if found.is_repeated else found, sides, level)
    operator, parts = found.formula
    if not operator.is_monotone:
        raise CannotJudge("With a confidence, give each side a step of its own, with `at least` or `at most`.")
    ends: list[Any] = [
        list(_bounds(each, (-1, 1), level).values()) if isinstance(each, Measurement) else [each] for each in parts
    ]
    if operator is DIVIDED_BY and np.any(ends[1][0] * ends[1][-1] <= 0):
        raise CannotJudge(f"With that confidence, the {found.metric.title} could divide by 0. Use more rows.")
    corners = np.array([operator.function(*each) for each in product(*ends)])
    return {side: corners.max(axis=0) if side > 0 else corners.min(axis=0) for side in sides}
