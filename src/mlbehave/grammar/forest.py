"""What the parser finds, with all readings of a phrase packed together, and the values that those readings build."""

from collections.abc import Callable
from itertools import islice, product
from typing import Any

from mlbehave.errors import CannotJudge
from mlbehave.grammar.templates import Wording
from mlbehave.grammar.terms import AllOf, CommaList, Misfit, NotKnown
from mlbehave.grammar.tokens import Token

MOST_COMBINATIONS = 2000


class Parsed:
    """Each way in which some tokens are a phrase. If any uses a wording of the project's own, only those count."""

    __slots__ = "uses_own_wording", "ways"

    def __init__(self, ways: "list[Way]") -> None:
        own = [each for each in ways if _uses_own_wording(*each)]
        self.uses_own_wording, self.ways = bool(own), own or ways


#: None stands for the slot `{names}`.
Part = Parsed | Token | None
Slots = tuple[tuple[str, Part], ...]
#: A wording with its slots. A list has no wording, and its slots are named by the `and` or `or` before each.
Way = tuple[Wording | None, Slots]


def _uses_own_wording(wording: Wording | None, slots: Slots) -> bool:
    if wording and wording.is_own:
        return True
    return any(isinstance(each, Parsed) and each.uses_own_wording for _, each in slots)


class Builder:
    """Builds the distinct values of parts, each once. `leaf` gives the value of a token, and of `{names}`.

    A reading whose builder raises `Misfit` is dropped. Any other error takes the place of its value, and is raised only
    if the rest of the sentence fits around it.
    """

    def __init__(self, leaf: Callable[[Token | None], Any]) -> None:
        self._leaf, self._built = leaf, dict[Parsed, list[Any]]()

    def outcomes(self, part: Part) -> list[Any]:
        """Return the values and errors of a part. If it has only misfits, that is the one which says most."""
        if not isinstance(part, Parsed):
            return [attempt(self._leaf, part)]
        if part not in self._built:
            self._built[part] = distinct([each for way in part.ways for each in self._outcomes_of(*way)])
        return self._built[part]

    def _outcomes_of(self, wording: Wording | None, slots: Slots) -> list[Any]:
        options = [self.outcomes(each) for _, each in slots]
        if misfits := [each[0] for each in options if isinstance(each[0], Misfit)]:
            # A word that is not known makes the whole reading a far-fetched one.
            return [max(misfits, key=lambda each: isinstance(each, NotKnown))]
        combinations = list(islice(product(*options), MOST_COMBINATIONS + 1))
        if len(combinations) > MOST_COMBINATIONS:
            return [CannotJudge("This sentence is too long to be read. Split it into several steps.")]
        names = [name for name, _ in slots]
        return [_built(wording, names, values) for values in combinations]


def _built(wording: Wording | None, names: list[str], values: tuple[Any, ...]) -> Any:
    if error := next((each for each in values if isinstance(each, CannotJudge)), None):
        return error
    if wording is None:
        return AllOf(values) if "and" in names else values if "or" in names or not values[1:] else CommaList(values)
    return attempt(wording.build, **dict(zip(names, values, strict=True)))


def attempt(build: Callable[..., Any], *values: Any, **slots: Any) -> Any:
    """Return what a function gives, or the `CannotJudge` that it raises."""
    try:
        return build(*values, **slots)
    except CannotJudge as error:
        return error


def distinct(outcomes: list[Any]) -> list[Any]:
    """Return the outcomes without repeats and misfits, or if nothing else is left the misfit that says most."""
    kept: list[Any] = []
    for each in outcomes:
        if not isinstance(each, Misfit) and not any(type(each) is type(other) and each == other for other in kept):
            kept.append(each)
    return kept or [min(outcomes, key=lambda each: isinstance(each, NotKnown))]


def values_of(outcomes: list[Any]) -> list[Any]:
    """Return the distinct values. An error stands whatever the other readings would mean."""
    kept = distinct(outcomes)
    if error := next((each for each in kept if isinstance(each, CannotJudge)), None):
        raise error
    return kept
