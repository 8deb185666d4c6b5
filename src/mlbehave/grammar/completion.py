"""What can follow the start of a sentence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mlbehave.grammar.catalogue import Sentence
from mlbehave.grammar.parser import DIGITS, QUOTED, Choice, Parser, Slot, Slots, Word
from mlbehave.grammar.tokens import Tokens, tokenise

#: A word is offered together with those after it, unless it can go on in more ways than this.
MOST_BRANCHES = 24
_NAMED_BY = {"model", "service", "data", "recipe", "transformation", "set"}
_ORDERING = {"above", "below", "least", "most", "between", "and"}


@dataclass(frozen=True)
class Placeholder:
    """What a text in quotes would name: a column, a category of `column`, a label, or something in the settings."""

    kind: str
    column: str | None = None


@dataclass
class Completer(Parser):
    """Notes what is wanted after the last token."""

    #: For each, whether it is needed. The others are fillers, synonyms, or true and false.
    words: dict[str, bool] = field(default_factory=dict)
    blanks: dict[Placeholder, None] = field(default_factory=dict)
    takes_number: bool = False
    is_complete: bool = False
    #: The sentences that can still be meant.
    alive: list[Sentence] = field(default_factory=list)
    _inside: list[Slot] = field(default_factory=list)
    _column: int = -1
    _is_at_end: bool = False
    _is_spare: bool = False

    @property
    def needed(self) -> list[str]:
        return [word for word, is_needed in self.words.items() if is_needed]

    def follow(self, sentences: Sequence[Sentence]) -> "Completer":
        for sentence in sentences:
            self._is_at_end, self._column = False, -1
            # Not `read`, which would stop at the first way to end the sentence.
            ends = [end for end, _ in self._sequence(sentence.template, 0)]
            self.is_complete |= len(self.tokens) in ends
            self.alive += [sentence] * self._is_at_end
        return self

    def _part(self, part: Word | Slot | Choice, at: int) -> Iterator[tuple[int, Slots]]:
        if isinstance(part, Choice) and at == len(self.tokens) and not _holds_a_slot(part):
            for option in part.options:  # Words that fill no slot all mean the same.
                was_spare = self._is_spare
                self._is_spare |= () in part.options or option is not part.options[0]
                readings = list(self._sequence(option, at))
                self._is_spare = was_spare
                yield from readings
            return
        if not isinstance(part, Slot):
            yield from super()._part(part, at)
            return
        self._inside.append(part)
        readings = list(super()._part(part, at))
        self._inside.pop()
        if readings and part.phrase == "column":
            self._column = max(self._column, at)
        yield from readings

    def _missed(self, at: int, wanted: str) -> None:
        if at < len(self.tokens):
            return
        self._is_at_end = True
        if wanted == DIGITS:
            self.takes_number = True
        elif wanted != QUOTED:
            self.words[wanted] = self.words.get(wanted) or not (self._is_spare or wanted in ("true", "false", ","))
        elif blank := self._blank():
            self.blanks[blank] = None

    def _blank(self) -> Placeholder | None:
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
        if last == "of" and "test" not in phrases and "each" not in said:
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
    return Completer(tokens).follow(sentences)


def ways_on(before: Completer, word: str) -> Iterator[tuple[str, bool]]:
    """The word with those after it, up to the next thing to fill in. With each, whether the sentence can end there."""
    after = follow(before.alive, (*before.tokens, *tokenise(word)))
    forks = word in ("should", "be") and len(after.needed) > 1
    must_stop = after.is_complete or bool(after.blanks) or forks or len(after.needed) > MOST_BRANCHES
    if must_stop or after.takes_number:
        yield word, after.is_complete
    for following in () if must_stop else after.needed:
        for rest, is_complete in ways_on(after, following):
            yield f"{word} {rest}", is_complete
