"""The parser: a step becomes tokens, however loosely it was typed, and those are matched to templates.

A template is words with `{phrase}` or `{name:phrase}` slots, `{name:phrase+}` lists, `[optional]` parts
and `(one|other)` choices.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, Literal

from mlbehave.errors import CannotJudge
from mlbehave.grammar.terms import Percentage

_TOKEN = re.compile(
    r"""
      "(?P<straight>[^"]*)"
    | [“”„"](?P<curly>[^“”"]*)[“”"]
    | «\s*(?P<angled>[^»]*?)\s*»
    | ['‘’](?P<single>.*?)['‘’](?=[\s,.:]|$)
    | (?P<hyphen>(?<=[^\W\d])-(?=\w))
    | (?P<number>[-+−–]?(?:\d+(?:[.,]\d+)*|\.\d+)(?:[eE][-+]?\d{1,4})?)
    | (?P<word>[Ff](?=\d)|[^\W\d]\w*(?:['’]\w+)*|\S)
    """,
    re.VERBOSE,
)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_SAME_WORD = {"are": "is", "these": "this", "percent": "%", "have": "has", "an": "a", "does": "do"}
_INVISIBLE = re.compile("[\u200b\ufeff]")
#: What the parser can expect, apart from words.
QUOTED, DIGITS, END = "<text>", "<number>", "<end>"


@dataclass(frozen=True)
class Token:
    """A word, number or quoted text of a step or a template. `value` is its normalised form."""

    kind: Literal["text", "number", "word"]
    value: str
    typed: str


Tokens = tuple[Token, ...]


def stem(word: str) -> str:
    """Return one spelling of a word for either letter case, and for singular and plural."""
    word = re.sub("['’]", "", word.lower())
    if word in _SAME_WORD:
        return _SAME_WORD[word]
    if word.endswith("ies"):
        return f"{word[:-3]}y"
    return word[:-1] if len(word) > 3 and word.endswith("s") and not word.endswith("ss") else word


@lru_cache(maxsize=1024)
def tokenise(sentence: str) -> Tokens:
    tokens = []
    for match in _TOKEN.finditer(sentence):
        group = str(match.lastgroup)
        if group == "number":
            tokens.append(Token("number", re.sub("^[−–]", "-", match[0]).removeprefix("+"), match[0]))
        elif group not in ("word", "hyphen"):
            tokens.append(Token("text", match[group], match[0]))
        elif group == "word" and not _INVISIBLE.match(match[0]):
            tokens.append(Token("word", stem(match[0]), match[0]))
    while tokens and tokens[-1].typed in (".", ":"):
        tokens.pop()
    return tuple(tokens)


def unquoted(cell: str) -> str:
    """Return a table's cell without any quotes around it."""
    match = re.fullmatch(r'["“]([^"“”]*)["”]', cell)
    return match[1] if match else cell


def as_sentence(tokens: Tokens) -> str:
    return "".join(token.typed if token.typed in ("%", ",") else f" {token.typed}" for token in tokens).strip()


def number_of(digits: str, hundredths: bool = False) -> float:
    """Parse a number, or with `hundredths` a percentage. Whole numbers stay `int`, so that they lose no digit."""
    if ("," in digits or digits.count(".") > 1) and not _THOUSANDS.fullmatch(digits):
        raise CannotJudge(f"{digits} cannot be read as a number. Write a half as 0.5 and a thousand as 1,000.")
    value = Decimal(digits.replace(",", ""))
    if abs(value.adjusted()) > 300:
        raise CannotJudge(f"{digits} is outside the numbers that a computer can work with.")
    if hundredths:
        return Percentage(value / 100)
    return int(value) if value == value.to_integral_value() and abs(value) < 2**63 else float(value)


@dataclass(frozen=True)
class Slot:
    """The place in a template for a phrase, whose value is passed on under `name`."""

    name: str
    phrase: str
    is_list: bool


@dataclass(frozen=True)
class Choice:
    """Alternatives in a template. An optional part has an empty one."""

    options: tuple["Template", ...]


Template = tuple[Token | Slot | Choice, ...]
# Values are built only once a whole sentence fits, so that a builder may refuse what it is given.
Deferred = Callable[[], Any]
Slots = dict[str, Deferred]

PHRASES: dict[str, list[tuple[Template, Callable[..., Any]]]] = {}


def phrase(name: str, template: str, build: Callable[..., Any]) -> None:
    """Add one way to say the phrase `name`. `build` gets the template's slots by name."""
    PHRASES.setdefault(name, []).append((compile_template(template), build))


def choices(name: str, wordings: Collection[str]) -> None:
    """Add a phrase that has no slots. Each wording stands for itself or, in a dict, for its value there."""
    for wording in wordings:
        value = wordings[wording] if isinstance(wordings, dict) else wording
        phrase(name, wording, partial(lambda value: value, value))


def compile_template(template: str) -> Template:
    return _options(iter(re.findall(r"\{[^}]*\}|[\[\]()|]|[^\s\[\]()|{]+", template)), closing="")[0]


def _options(parts: Iterator[str], closing: str) -> tuple[Template, ...]:
    options: list[list[Token | Slot | Choice]] = [[]]
    for part in parts:
        if part == closing:
            break
        if part == "|" and closing:
            options.append([])
        elif part in "([":
            inner = _options(parts, ")" if part == "(" else "]")
            options[-1].append(Choice(inner if part == "(" else (*inner, ())))
        elif part.startswith("{"):
            name, _, kind = part[1:-1].rstrip("+").rpartition(":")
            if kind not in PHRASES and kind not in ("quoted", "digits"):
                raise CannotJudge(f"The slot {part} names no phrase. Choose from {', '.join(sorted(PHRASES))}.")
            options[-1].append(Slot(name or kind, kind, part.endswith("+}")))
        else:
            options[-1] += tokenise(part)
    return tuple(map(tuple, options))


@dataclass
class Parser:
    """Matches tokens to templates, and notes the `furthest` that any got and what was `expected` there."""

    tokens: Tokens
    furthest: int = 0
    expected: dict[str, None] = field(default_factory=dict)

    def read(self, template: Template) -> Slots | None:
        for end, slots in self._sequence(template, 0):
            if end == len(self.tokens):
                return slots
            self._missed(end, END)
        return None

    def _missed(self, at: int, wanted: str) -> None:
        if at > self.furthest:
            self.furthest, self.expected = at, {}
        if at == self.furthest:
            self.expected[wanted] = None

    def _sequence(self, template: Template, at: int) -> Iterator[tuple[int, Slots]]:
        if not template:
            yield at, {}
            return
        for middle, first in self._part(template[0], at):
            for end, rest in self._sequence(template[1:], middle):
                yield end, first | rest

    def _part(self, part: Token | Slot | Choice, at: int) -> Iterator[tuple[int, Slots]]:
        if isinstance(part, Choice):
            for option in part.options:
                yield from self._sequence(option, at)
        elif isinstance(part, Slot):
            for end, value in (self._list if part.is_list else self._phrase)(part.phrase, at):
                yield end, {part.name: value}
        elif self._is_word(at, part.value):
            yield at + 1, {}
        else:
            self._missed(at, part.typed)

    def _is_word(self, at: int, word: str) -> bool:
        return at < len(self.tokens) and self.tokens[at].kind != "text" and self.tokens[at].value == word

    def _phrase(self, name: str, at: int) -> Iterator[tuple[int, Deferred]]:
        if name in ("quoted", "digits"):
            kind, wanted = ("text", QUOTED) if name == "quoted" else ("number", DIGITS)
            if at < len(self.tokens) and self.tokens[at].kind == kind:
                yield at + 1, lambda: self.tokens[at].value
            else:
                self._missed(at, wanted)
            return
        for template, build in PHRASES[name]:
            for end, slots in self._sequence(template, at):
                yield end, partial(_build, build, slots)

    def _list(self, name: str, at: int) -> Iterator[tuple[int, Deferred]]:
        """Match items between commas, `and` or `or`, and yield the longest list first."""
        items: list[tuple[int, Deferred]] = []
        start = at
        while item := max(self._phrase(name, start), key=lambda reading: reading[0], default=None):
            items.append(item)
            start = item[0] + self._is_word(item[0], ",")
            start += self._is_word(start, "and") or self._is_word(start, "or")
            if start == item[0]:
                self._missed(start, ",")
                break
        for length in range(len(items), 0, -1):
            yield items[length - 1][0], partial(_build_list, items[:length])


def built(slots: Slots) -> dict[str, Any]:
    """Build the value of each slot."""
    return {name: value() for name, value in slots.items()}


def _build(build: Callable[..., Any], slots: Slots) -> Any:
    return build(**built(slots))


def _build_list(items: list[tuple[int, Deferred]]) -> tuple[Any, ...]:
    return tuple(value() for _, value in items)
