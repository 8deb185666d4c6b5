"""The parser, which finds every way in which a step's tokens fit a template.

It reads the standard wording only, or else *leniently*. Then it also takes synonyms and the other wordings of each
phrase, and does not mind articles.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from mlbehave.errors import CannotJudge
from mlbehave.grammar.lattice import DIGITS, END, QUOTED, TERM, WORD, Place, lattice
from mlbehave.grammar.templates import ARTICLES, PHRASES, Choice, Slot, Template, Wording
from mlbehave.grammar.tokens import Token, Tokens

MOST_READINGS = 20_000
_KEYS = {"quoted": QUOTED, "digits": DIGITS, "word": WORD, "term": TERM}


class Parsed(NamedTuple):
    """A phrase as it was read. Its value is built only once a whole sentence fits, so a builder may refuse it."""

    #: None for a list, whose slots have no names.
    wording: Wording | None
    slots: "Slots"

    @property
    def uses_own_wording(self) -> bool:
        inner = (each.uses_own_wording for _, each in self.slots if isinstance(each, Parsed))
        return bool(self.wording and self.wording.is_own) or any(inner)


#: None stands for the slot `{names}`.
Part = Parsed | Token | None
Slots = tuple[tuple[str, Part], ...]


class TooLong(CannotJudge):
    """A step can be read in too many ways to try them all."""


def build(part: Part, leaf: Callable[[Token | None], Any]) -> Any:
    """Return the value of a part. `leaf` gives that of a token, and of `{names}`."""
    if not isinstance(part, Parsed):
        return leaf(part)
    if part.wording is None:
        return tuple(build(each, leaf) for _, each in part.slots)
    return part.wording.build(**{name: build(each, leaf) for name, each in part.slots})


class Parser:
    """Matches one step to templates. Each phrase is read once at each place."""

    def __init__(self, tokens: Tokens, is_lenient: bool = False) -> None:
        self.tokens, self.is_lenient, self._edges = tokens, is_lenient, lattice(tokens, is_lenient)
        self._phrases: dict[tuple[str, Place], list[tuple[Place, Part]]] = {}

    def read(self, wording: Wording) -> list[Parsed]:
        """Return each way in which all the tokens fit."""
        found = self._sequence(wording.template, 0) if self._may_start(wording, 0) else []
        return list(dict.fromkeys(Parsed(wording, slots) for end, slots in found if self._steps(end, END, END)))

    def _may_start(self, wording: Wording, at: Place) -> bool:
        if not (wording.is_standard or self.is_lenient):
            return False
        return wording.first_words is None or not wording.first_words.isdisjoint(self._edges[at])

    def _steps(self, at: Place, key: str, shown: str) -> list[tuple[Place, Token]]:
        """Return the tokens with this key that can come next, each with the place after it."""
        return self._edges[at].get(key, [])

    def _sequence(self, template: Template, at: Place) -> list[tuple[Place, Slots]]:
        found: list[tuple[Place, Slots]] = [(at, ())]
        for part in template:
            found = [(end, slots + more) for start, slots in found for end, more in self._part(part, start)]
            if not found:
                break
            if len(found) > MOST_READINGS:
                raise TooLong("This sentence is too long to be read. Split it into several steps.")
        return found

    def _part(self, part: Token | Slot | Choice, at: Place) -> list[tuple[Place, Slots]]:
        if isinstance(part, Token):
            if self.is_lenient and part.value in ARTICLES:
                return [(at, ())]
            return [(end, ()) for end, _ in self._steps(at, part.value, part.typed)]
        if isinstance(part, Choice):
            return list(dict.fromkeys(each for option in part.options for each in self._sequence(option, at)))
        found = self._list(part.phrase, at) if part.is_list else self._phrase(part.phrase, at)
        return [(end, ((part.name, value),)) for end, value in found]

    def _phrase(self, name: str, at: Place) -> list[tuple[Place, Part]]:
        if name in _KEYS:
            return list(self._steps(at, _KEYS[name], _KEYS[name]))
        if name == "names":
            return [(at, None)]
        if (name, at) not in self._phrases:
            wordings = (each for each in PHRASES[name] if self._may_start(each, at))
            found = (
                (end, Parsed(each, slots)) for each in wordings for end, slots in self._sequence(each.template, at)
            )
            self._phrases[name, at] = list(dict.fromkeys(found))
        return self._phrases[name, at]

    def _list(self, name: str, at: Place) -> list[tuple[Place, Part]]:
        """Match items between commas, `and` or `or`. The list may end after any of its last few items."""
        items: list[tuple[Place, Part]] = []
        while item := max(self._phrase(name, at), key=lambda each: each[0], default=None):
            items.append(item)
            at = item[0]
            for separators in [","], ["and", "or"]:
                at = next((end for each in separators for end, _ in self._edges[at].get(each, ())), at)
            if at == item[0]:
                self._steps(at, ",", ",")
                break
        slots = tuple(("", value) for _, value in items)
        return [(items[n - 1][0], Parsed(None, slots[:n])) for n in range(len(items), 0, -1)[:3]]


class TracingParser(Parser):
    """A parser that notes the `furthest` token that any template reached, and what was `expected` there."""

    def __init__(self, tokens: Tokens, is_lenient: bool = False) -> None:
        super().__init__(tokens, is_lenient)
        self.furthest, self.expected = 0, dict[str, None]()

    def _may_start(self, wording: Wording, at: Place) -> bool:
        return super()._may_start(wording, at) or (at >= self.furthest and (wording.is_standard or self.is_lenient))

    def _steps(self, at: Place, key: str, shown: str) -> list[tuple[Place, Token]]:
        if at == int(at) >= self.furthest:
            if at > self.furthest:
                self.furthest, self.expected = int(at), {}
            self.expected[shown] = None
        return super()._steps(at, key, shown)
