"""The parser, which finds every way in which a step's tokens fit a template.

It reads the standard wording only, or else *leniently*. Then it also takes synonyms and the other wordings of each
phrase, and does not mind articles. All readings of one phrase between two places are packed into one `Parsed`, so
the work grows with the length of a step and not with its number of readings.
"""

from mlbehave.grammar.forest import Parsed, Part, Slots, Way
from mlbehave.grammar.lattice import DIGITS, END, QUOTED, TERM, WORD, Place, lattice
from mlbehave.grammar.templates import ARTICLES, PHRASES, Choice, Slot, Template, Wording
from mlbehave.grammar.tokens import Token, Tokens

_KEYS = {"quoted": QUOTED, "digits": DIGITS, "word": WORD, "term": TERM}


class Parser:
    """Matches one step to templates. Each phrase is read once at each place."""

    def __init__(self, tokens: Tokens, is_lenient: bool = False) -> None:
        self.tokens, self.is_lenient, self._edges = tokens, is_lenient, lattice(tokens, is_lenient)
        self._phrases: dict[tuple[str, Place], list[tuple[Place, Part]]] = {}

    def read(self, wording: Wording) -> list[Parsed]:
        """Return how all the tokens fit, or nothing."""
        found = self._sequence(wording.template, 0) if self._may_start(wording, 0) else []
        ways: list[Way] = [(wording, slots) for end, slots in found if self._steps(end, END, END)]
        return [Parsed(ways)] if ways else []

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
            by_end: dict[Place, list[Way]] = {}
            for wording in PHRASES[name]:
                for end, slots in self._sequence(wording.template, at) if self._may_start(wording, at) else ():
                    by_end.setdefault(end, []).append((wording, slots))
            self._phrases[name, at] = [(end, Parsed(ways)) for end, ways in by_end.items()]
        return self._phrases[name, at]

    def _list(self, name: str, at: Place) -> list[tuple[Place, Part]]:
        """Match items between commas, `and` or `or`. The list may end after any of its last few items."""
        items: list[tuple[Place, Part]] = []
        joined_by, starts = [""], list[Place]()
        while item := max(self._phrase(name, at), key=lambda each: each[0], default=None):
            items.append(item)
            starts.append(at)
            at = next((end for end, _ in self._edges[item[0]].get(",", ())), item[0])
            at, word = next(
                ((end, each) for each in ("and", "or") for end, _ in self._edges[at].get(each, ())), (at, "")
            )
            joined_by.append(word)
            if at == item[0]:
                self._steps(at, ",", ",")
                break
        slots = tuple((word, value) for word, (_, value) in zip(joined_by, items, strict=False))
        # The last item need not be its longest reading, which may take words of what follows.
        lasts = ((n, each) for n in reversed(range(len(items))[-3:]) for each in self._phrase(name, starts[n]))
        return [(end, Parsed([(None, (*slots[:n], (joined_by[n], last)))])) for n, (end, last) in lasts]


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
