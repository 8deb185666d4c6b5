"""A sentence as quoted texts, numbers and words, however loosely it was typed."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Literal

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


@dataclass(frozen=True)
class Token:
    kind: Literal["text", "number", "word"]
    value: str
    typed: str


def stem(word: str) -> str:
    """One spelling for either letter case and for singular and plural."""
    word = re.sub("['’]", "", word.lower())
    if word in _SAME_WORD:
        return _SAME_WORD[word]
    if word.endswith("ies"):
        return f"{word[:-3]}y"
    return word[:-1] if len(word) > 3 and word.endswith("s") and not word.endswith("ss") else word


Tokens = tuple[Token, ...]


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
    """A table cell may stand in quotes, as it would in a sentence."""
    match = re.fullmatch(r'["“]([^"“”]*)["”]', cell)
    return match[1] if match else cell


def as_sentence(tokens: Tokens) -> str:
    return "".join(token.typed if token.typed in ("%", ",") else f" {token.typed}" for token in tokens).strip()


def number_of(digits: str, hundredths: bool = False) -> float:
    """Whole numbers stay `int`, so that long ones lose no digit."""
    if ("," in digits or digits.count(".") > 1) and not _THOUSANDS.fullmatch(digits):
        raise CannotJudge(f"{digits} cannot be read as a number. Write a half as 0.5 and a thousand as 1,000.")
    value = Decimal(digits.replace(",", ""))
    if abs(value.adjusted()) > 300:
        raise CannotJudge(f"{digits} is outside the numbers that a computer can work with.")
    if hundredths:
        return Percentage(value / 100)
    return int(value) if value == value.to_integral_value() and abs(value) < 2**63 else float(value)
