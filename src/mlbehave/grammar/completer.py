"""What can follow an unfinished step, for completion in the editor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlbehave.grammar.catalogue import CATALOGUE, Sentence
from mlbehave.grammar.forest import Part, Slots
from mlbehave.grammar.lattice import DIGITS, END, QUOTED, TERM, WORD, Place
from mlbehave.grammar.parser import Parser
from mlbehave.grammar.templates import Choice, Slot, Wording
from mlbehave.grammar.tokens import Token, Tokens, tokenise

#: A word is offered together with those after it, unless it can go on in more ways than this.
MOST_BRANCHES = 24
_NEVER_NEEDED = "true", "false", ",", "."
_NAMED_BY = {"model", "service", "data", "recipe", "transformation", "set"}
_ORDERING = {"above", "below", "least", "most", "between", "and"}
#: What a text in these phrases names depends on the phrase around them, so each is read anew.
_LITERALS = {"value", "item", "text", "content", "column"}


@dataclass(frozen=True)
class Placeholder:
    """What a text in quotes would name: a column, a category of `column`, a label, or something in the settings."""

    kind: str
    column: str | None = None


class Completer(Parser):
    """A parser that collects what can come after the last token. It offers only the standard wording."""

    def __init__(self, tokens: Tokens, is_lenient: bool = False) -> None:
        super().__init__(CATALOGUE.with_terms(tokens), is_lenient)
        #: The words that can come next, and whether each is needed. The others are fillers, true and false.
        self.words: dict[str, bool] = {}
        self.placeholders: dict[Placeholder, None] = {}
        self.takes_number = self.takes_term = self.is_complete = False
        #: The sentences that can still be meant.
        self.candidates: list[Sentence] = []
        #: The slots that are being matched, from the outermost, and the place of the last token that named a column.
        self._inside: list[Slot] = []
        self._column, self._is_optional, self._looks_at_end = -1, False, 0
        #: The phrases that looked past the last token.
        self._open: set[tuple[str, Place]] = set()

    @property
    def needed(self) -> list[str]:
        return [word for word, is_needed in self.words.items() if is_needed]

    def follow(self, sentences: Sequence[Sentence]) -> "Completer":
        for sentence in sentences:
            looks = self._looks_at_end
            self.is_complete |= any([self.read(each) for each in sentence.wordings])  # noqa: C419
            if self._looks_at_end > looks:
                self.candidates.append(sentence)
        return self

    def _may_start(self, wording: Wording, at: Place) -> bool:
        return wording.is_standard if at == len(self.tokens) else super()._may_start(wording, at)

    def _phrase(self, name: str, at: Place) -> list[tuple[Place, Part]]:
        if name in _LITERALS:
            self._phrases.pop((name, at), None)
        looks, found = self._looks_at_end, super()._phrase(name, at)
        if self._looks_at_end > looks or (name, at) in self._open:
            self._open.add((name, at))
            self._looks_at_end += 1
        return found

    def _part(self, part: Token | Slot | Choice, at: Place) -> list[tuple[Place, Slots]]:
        found = []
        if isinstance(part, Choice) and at == len(self.tokens) and not _holds_a_slot(part):
            for option in part.options:  # Words that fill no slot all mean the same.
                was_optional = self._is_optional
                self._is_optional |= () in part.options or option is not part.options[0]
                found += self._sequence(option, at)
                self._is_optional = was_optional
            return found
        if not isinstance(part, Slot):
            return super()._part(part, at)
        self._inside.append(part)
        found = super()._part(part, at)
        self._inside.pop()
        if found and part.phrase == "column" and at == int(at) and self.tokens[int(at)].kind == "text":
            self._column = max(self._column, int(at))
        return found

    def _steps(self, at: Place, key: str, shown: str) -> list[tuple[Place, Token]]:
        if at == len(self.tokens) and key not in (END, WORD):
            self._looks_at_end += 1
            if key in (DIGITS, TERM):
                self.takes_number |= key == DIGITS
                self.takes_term |= key == TERM
            elif key != QUOTED:
                self.words[shown] = self.words.get(shown) or not (self._is_optional or shown in _NEVER_NEEDED)
            elif placeholder := self._placeholder():
                self.placeholders[placeholder] = None
        return super()._steps(at, key, shown)

    def _placeholder(self) -> Placeholder | None:
        """Return what a quoted text would name at the end of the tokens, or None if none should be offered."""
        phrases, slots = [each.phrase for each in self._inside], {each.name for each in self._inside}
        said = [token.value for token in self.tokens if token.kind == "word"]
        last = self.tokens[-1].value if self.tokens and self.tokens[-1].kind == "word" else ""
        if "column" in phrases:
            return Placeholder("column")
        if phrases[-3:-1] == ["subject", "text"]:  # It is read only to be refused.
            return None
        if slots & {"label", "least_label"}:
            return Placeholder("label")
        if not {"value", "item"} & set(phrases) or last == "value":
            return Placeholder(last if last in _NAMED_BY else "text")
        if last == "of" and "plain_condition" not in phrases and "each" not in said:
            return Placeholder("label")
        if last in _ORDERING and "item" not in phrases:
            return None
        if self._column >= 0:
            return Placeholder("category", self.tokens[self._column].value)
        return Placeholder("label") if "prediction" in said else None


def _holds_a_slot(choice: Choice) -> bool:
    parts = (part for option in choice.options for part in option)
    return any(isinstance(part, Slot) or (isinstance(part, Choice) and _holds_a_slot(part)) for part in parts)


def follow(sentences: Sequence[Sentence], tokens: Tokens) -> Completer:
    """Parse an unfinished step against these sentences, to learn what can come next."""
    found = Completer(tokens).follow(sentences)
    return found if found.candidates or found.is_complete else Completer(tokens, is_lenient=True).follow(sentences)


def continuations(before: Completer, word: str) -> Iterator[tuple[str, bool]]:
    """Yield each way to go on from a word to the next thing to fill in, and whether the sentence can end there."""
    after = follow(before.candidates, (*before.tokens, *tokenise(word)))
    forks = word in ("should", "be") and len(after.needed) > 1
    must_stop = after.is_complete or bool(after.placeholders) or forks or len(after.needed) > MOST_BRANCHES
    if must_stop or after.takes_number:
        yield word, after.is_complete
    for following in () if must_stop else after.needed:
        for rest, is_complete in continuations(after, following):
            yield f"{word} {rest}", is_complete
