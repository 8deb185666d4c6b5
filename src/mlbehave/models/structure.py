"""A model as a proof sees it: features that each come from one input, a sum of trees or terms, and a link."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from mlbehave.data.columns import Floats, Mask, Positions

Link = Literal["identity", "logistic", "exp"]
#: How a feature bends as its input rises. Steps in a row add up, and all but the last of these keep or turn the order.
STRAIGHT, LOGARITHM, MONOTONE, UNORDERED = 0, 1, 2, math.inf


class Unprovable(Exception):
    """Something that a proof cannot read soundly. The message follows the word "because"."""


class Feature(NamedTuple):
    """What a tree or a coefficient gets: a function of the one input at the index `origin`."""

    origin: int
    bend: float = STRAIGHT
    #: Whether an imputer is among its steps.
    is_imputed: bool = False

    def behind(self, given: "Sequence[Feature]") -> "Feature":
        """Return this feature of a step whose own inputs are the `given` features."""
        earlier = given[self.origin]
        if self.is_imputed and STRAIGHT < earlier.bend < UNORDERED:
            raise Unprovable("an imputer follows a step such as a logarithm, and may hide where that gives no number")
        return Feature(earlier.origin, earlier.bend + self.bend, earlier.is_imputed or self.is_imputed)


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of many trees in one set of arrays. A leaf has a negative `feature`."""

    roots: Positions
    feature: Positions
    #: The greatest float64 that goes to the lower child.
    last_lower: Floats
    missing_is_lower: Mask
    lower: Positions
    upper: Positions
    value: Floats
    #: For each node that splits on categories, the codes that go to the lower child.
    members: dict[int, frozenset[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, sizes: Sequence[int], lower: Any, upper: Any, **nodes: Any) -> "Forest":
        """Build one from trees that follow each other, and that each number their nodes from their root."""
        roots = np.cumsum([0, *sizes])[:-1]
        starts = np.repeat(roots, sizes)
        return cls(roots, lower=lower + starts, upper=upper + starts, **nodes)

    @cached_property
    def levels(self) -> list[Positions]:
        """The nodes that split, by their depth."""
        found, nodes = [], self.roots
        while len(nodes := nodes[self.feature[nodes] >= 0]):
            found.append(nodes)
            nodes = np.r_[self.lower[nodes], self.upper[nodes]]
        return found

    def over_leaves(self, combine: Callable[[Any, Any], Any]) -> Floats:
        """Return, for each node, the values of the leaves below it, combined."""
        found = self.value.astype(float)
        for nodes in reversed(self.levels):
            found[nodes] = combine(found[self.lower[nodes]], found[self.upper[nodes]])
        return found

    @cached_property
    def least(self) -> Floats:
        return self.over_leaves(np.minimum)

    @cached_property
    def most(self) -> Floats:
        return self.over_leaves(np.maximum)

    @cached_property
    def tests(self) -> tuple[Positions, Positions]:
        """One node for each distinct test, and for each node the index of its test."""
        nodes, sets = np.flatnonzero(self.feature >= 0), dict[frozenset[int], int]()
        border = np.zeros(len(self.feature), np.intp)
        border[nodes] = np.unique(self.last_lower[nodes], return_inverse=True)[1]
        border[list(self.members)] = [-1 - sets.setdefault(each, len(sets)) for each in self.members.values()]
        keys = (border * (self.feature.max(initial=0) + 1) + self.feature) * 2 + self.missing_is_lower
        _, first, inverse = np.unique(keys[nodes], return_index=True, return_inverse=True)
        of_node = np.zeros(len(self.feature), np.intp)
        of_node[nodes] = inverse
        return nodes[first], of_node

    def goes_lower(self, nodes: Positions, values: Floats) -> Mask:
        """Return which way each node sends each of the values in its row."""
        found = values <= self.last_lower[nodes, None]
        for row in np.flatnonzero(np.isin(nodes, list(self.members))):
            if (values[row] % 1 > 0).any():
                raise Unprovable("a category's code is no whole number")
            found[row] = np.isin(values[row], list(self.members[nodes[row]]))
        return np.where(np.isnan(values), self.missing_is_lower[nodes, None], found)


NO_TREES = Forest.of([1], *np.zeros((2, 1), np.intp), feature=np.array([-1]), last_lower=np.zeros(1),
                     missing_is_lower=np.zeros(1, bool), value=np.zeros(1))  # fmt: skip


@dataclass(frozen=True, eq=False)
class Structure:
    """A model whose number, or probability of its second label, is `link(bias + trees + coefficients @ features)`."""

    features: Sequence[Feature]
    #: From the model's inputs to a table of the features, by the model's own steps.
    transform: Callable[[Any], Floats]
    link: Link
    bias: float
    forest: Forest = NO_TREES
    coefficients: Floats | None = None
    #: The type in which it adds up.
    dtype: Any = np.float64
    #: The probability above which it gives its second label.
    threshold: float = 0.5
    #: Whether steps before it calculate, so that a feature's last digits depend on the types of all the inputs.
    calculates: bool = False

    def behind(self, step: Callable[[Any], Any], given: Sequence[Feature], calculates: bool = False) -> "Structure":
        """Return this with a step before it, which gives it these features as its inputs."""
        features = [each.behind(given) for each in self.features]
        rest, calculates = self.transform, calculates or self.calculates
        return replace(self, features=features, transform=lambda rows: rest(step(rows)), calculates=calculates)

    def linked(self, margins: Floats) -> Floats:
        with np.errstate(over="ignore"):
            if self.link == "logistic":
                return np.asarray(1 / (1 + np.exp(-margins)))
            return np.exp(margins) if self.link == "exp" else margins


def plain_features(are_categories: Sequence[bool]) -> list[Feature]:
    """Return the features of a model that takes its inputs as they are."""
    return [Feature(place, UNORDERED if each else STRAIGHT) for place, each in enumerate(are_categories)]


def set_bits(words: Any) -> frozenset[int]:
    """Return the members of a set that is stored as 32-bit words."""
    return frozenset(np.flatnonzero(np.unpackbits(np.array(words, "<u4").view(np.uint8), bitorder="little")).tolist())


def link_of(objective: str, **objectives: str) -> Any:
    """Return the link under which this objective is listed."""
    for link, listed in objectives.items():
        if objective in listed.split():
            return link
    raise Unprovable(f'proofs do not cover the objective "{objective or "custom"}"')


def several_answers() -> Unprovable:
    return Unprovable("proofs cover only models that give one number, or one of two labels")
