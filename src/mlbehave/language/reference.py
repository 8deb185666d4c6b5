"""The catalogue in words, for people."""

import inspect
from collections.abc import Iterator

from mlbehave.language.catalogue import Sentence
from mlbehave.language.grammar import PHRASES, Choice, Slot, Template, Word
from mlbehave.language.tokens import tokenise

#: Phrases that are a single thing, and how they are shown.
_PLAIN = {
    "quoted": '"TEXT"',
    "text": '"TEXT"',
    "column": '"COLUMN"',
    "of_column": '"COLUMN"',
    "percentage": "N%",
    **dict.fromkeys(["digits", "number", "count", "split"], "N"),
    **dict.fromkeys(["value", "item"], "VALUE"),
}
#: A phrase with more ways to say it than this is shown by its name.
MOST_INLINE = 3


def _is_named(phrase: str) -> bool:
    return phrase not in _PLAIN and (
        len(PHRASES[phrase]) > MOST_INLINE or phrase in ("scope", "qualifier", "groups", "condition", "traffic")
    )


def _name(phrase: str) -> str:
    return phrase.upper().replace("_", "-")


def in_words(template: Template) -> str:
    """`[...]` may be left out, `(a|b)` is a choice, and a word in capitals is a phrase."""
    return " ".join(filter(None, map(_part_in_words, template))).replace(" %", "%").replace(" ,", ",")


def _part_in_words(part: Word | Slot | Choice) -> str:
    if isinstance(part, Word):
        return part.typed
    if isinstance(part, Choice):
        options = "|".join(dict.fromkeys(in_words(each) for each in part.options if each))
        return f"[{options}]" if () in part.options else f"({options})" if "|" in options else options
    if part.phrase in _PLAIN or _is_named(part.phrase):
        said = _PLAIN.get(part.phrase) or _name(part.phrase)
    else:
        said = _part_in_words(Choice(tuple(template for template, _ in PHRASES[part.phrase])))
    return f"{said}, ..." if part.is_list else said


def _reached(template: Template, seen: dict[str, None]) -> Iterator[Word]:
    """Its words and those of its phrases, which are noted in `seen`."""
    for part in template:
        if isinstance(part, Word):
            yield part
        elif isinstance(part, Choice):
            for option in part.options:
                yield from _reached(option, seen)
        elif part.phrase not in seen and part.phrase not in _PLAIN:
            seen[part.phrase] = None
            for inner, _ in PHRASES[part.phrase]:
                yield from _reached(inner, seen)


def vocabulary(sentence: Sentence) -> set[str]:
    return {word.typed for word in _reached(sentence.template, {})}


def is_about(sentence: Sentence, wanted: str) -> bool:
    """Each wanted word starts one that the sentence can hold, or that explains it."""
    text = " ".join([sentence.kind, *vocabulary(sentence), sentence.example.replace('"', " "), explanation(sentence)])
    held = [token.value.lower() for token in tokenise(text)]
    return all(any(each.startswith(token.value.lower()) for each in held) for token in tokenise(wanted))


def explanation(sentence: Sentence) -> str:
    return " ".join((inspect.getdoc(sentence.action) or "").split())


def phrases_of(sentences: list[Sentence]) -> dict[str, list[str]]:
    """The ways to say each phrase that these sentences show by its name."""
    seen: dict[str, None] = {}
    for sentence in sentences:
        list(_reached(sentence.template, seen))
    named = filter(_is_named, seen)
    return {_name(each): list(dict.fromkeys(in_words(template) for template, _ in PHRASES[each])) for each in named}
