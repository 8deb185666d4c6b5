"""The numbers behind the pictures of values by group, and of calibration."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mlbehave.assertions.evidence import Picture, Series
from mlbehave.data.columns import Floats, Mask
from mlbehave.metrics.base import Cases
from mlbehave.metrics.probabilities import CALIBRATION_BINS, calibration_bins

MOST_GROUPS = 12


def rounded(values: Iterable[Any]) -> list[float | None]:
    """None stands for no value, and for no end."""
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in values]


def by_group(
    title: str,
    names: list[str],
    count: int,
    values: Floats,
    fails: Mask,
    allowed: tuple[Any, Any],
    in_percent: bool,
    beside: Sequence[Series] = (),
) -> Picture:
    """Each end of what is `allowed` is one number, or one for each group. `count` is of all groups, shown or not."""
    ends = zip(("allowed from", "allowed to"), allowed, strict=True)
    series = [
        Series("good", "passed", rounded(np.where(fails, np.nan, values))),
        Series("bad", "failed", rounded(np.where(fails, values, np.nan))),
        *(Series(role, "allowed", rounded(np.broadcast_to(end, len(names)))) for role, end in ends),
        *beside,
    ]
    scope = f" in the worst {len(names)} of {count:,} groups" if count > len(names) else " in each group" * (count > 1)
    return Picture("groups", f"The {title}{scope}.", series, groups=names, axes=[title], in_percent=in_percent)


def calibration(sides: dict[str, Cases], weights: Floats) -> Picture:
    """The first side is the model under test. Each has its bins' average chance, then their share with the label."""
    series = []
    for (name, cases), role in zip(sides.items(), ("own", "rival"), strict=False):
        bins = calibration_bins(cases.guess)
        mass, said, seen = (
            np.bincount(bins, weights * each, CALIBRATION_BINS) for each in (1, cases.guess, cases.truth)
        )
        held = mass > 0
        series += [
            Series(f"{role} {axis}", name, rounded(each[held] / mass[held]))
            for axis, each in (("x", said), ("y", seen))
        ]
    caption = "The chance that was given against how often it came true. On the diagonal the two agree."
    return Picture("calibration", caption, series, axes=["chance given", "came true"], in_percent=True)
