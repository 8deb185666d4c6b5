"""Templates, and the registry of the phrases that fill their slots.

A template is words with `{phrase}` or `{name:phrase}` slots, `{name:phrase+}` lists, `[optional]` parts
and `(one|other)` choices. Besides the registered phrases, a slot can take:

    {quoted}  a text in quotes                 {digits}  a number, as typed
    {word}    any one word, as typed           {term}    a term of the project's glossary
    {names}   no token at all. It gives the `Names` of the scenario, for words whose meaning depends on the data.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

from mlbehave.errors import CannotJudge
from mlbehave.grammar.tokens import Token, Tokens, stem, tokenise

PRIMITIVES = "quoted", "digits", "word", "term", "names"
#: Outside the standard wording, these may be left out or put in anywhere.
ARTICLES = "the", "a"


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


@dataclass(frozen=True, eq=False)
class Wording:
    """One way to say a phrase or a sentence. `build` gets the template's slots by name.

    The standard wordings are those that the reference teaches and the editor offers. The others are only understood.
    """

    text: str
    build: Callable[..., Any]
    is_standard: bool = True
    #: Whether a project added it. Then it wins over the library's, which may have learned the same words since.
    is_own: bool = False

    @cached_property
    def template(self) -> Template:
        return compile_template(self.text)

    @cached_property
    def first_words(self) -> frozenset[str] | None:
        """The words with which it can start, or None if a slot or nothing at all can come first."""
        found = set(_first_words(self.template))
        return None if None in found else frozenset(filter(None, found))


PHRASES: dict[str, list[Wording]] = {}


def phrase(name: str, template: str, build: Callable[..., Any]) -> None:
    """Add a standard way to say the phrase `name`."""
    PHRASES.setdefault(name, []).append(Wording(template, build))


def also(name: str, template: str, build: Callable[..., Any]) -> None:
    """Add another way to say the phrase `name`, which is understood but not taught."""
    PHRASES.setdefault(name, []).append(Wording(template, build, is_standard=False))


def others(name: str, builders: Mapping[str, Callable[..., Any]]) -> None:
    """Add several such ways: from each template to its builder."""
    for template, build in builders.items():
        also(name, template, build)


def choices(name: str, wordings: Collection[str], add: Callable[[str, str, Any], None] = phrase) -> None:
    """Add a phrase that has no slots. Each wording stands for itself or, in a dict, for its value there."""
    for wording in wordings:
        add(name, wording, partial(lambda value: value, wordings[wording] if isinstance(wordings, dict) else wording))


def same(**slots: Any) -> Any:
    """The builder of a wording that stands for its one slot."""
    (value,) = slots.values()
    return value


def compile_template(template: str) -> Template:
    return _options(iter(re.findall(r"\{[^}]*\}|[\[\]()|]|[^\[\]()|{]+", template)), closing="")[0]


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
            if kind not in PHRASES and kind not in PRIMITIVES:
                raise CannotJudge(
                    f"The slot {part} names no phrase. Choose from text, column, number, percentage, count and value."
                )
            options[-1].append(Slot(name or kind, kind, part.endswith("+}")))
        else:
            options[-1] += (token for word in part.split() for token in _tokens_of(word))
    return tuple(map(tuple, options))


@cache
def _tokens_of(word: str) -> Tokens:
    return (Token("word", stem(word), word),) if word.isalpha() else tokenise(word)


def _first_words(template: Template) -> Iterator[str | None]:
    """Yield the words with which a template can start, and None where that is not known."""
    if not template or isinstance(first := template[0], Slot):
        yield None
    elif isinstance(first, Choice):
        for option in first.options:
            yield from _first_words((*option, *template[1:]))
    else:
        yield first.value
        yield from _first_words(template[1:]) if first.value in ARTICLES else ()


def spellings(template: Template) -> Iterator[tuple[str, ...]]:
    """Yield each run of words that fits a template with no slots."""
    if not template:
        yield ()
        return
    first, rests = template[0], list(spellings(template[1:]))
    assert not isinstance(first, Slot)
    starts = [(first.value,)] if isinstance(first, Token) else [s for each in first.options for s in spellings(each)]
    yield from (start + rest for start in starts for rest in rests)
