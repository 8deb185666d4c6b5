"""Changes to a text that need no knowledge of its language: parts are added, removed, cut off or shuffled."""

import re
from collections.abc import Callable
from itertools import islice

from mlbehave.perturbations import texts
from mlbehave.perturbations.texts import UNSPACED, TextRandom, compiled

_EMOJI = r"(?:(?=\p{Emoji_Presentation}|.\uFE0F)\X)+"


def joined(first: str, second: str) -> str:
    """Join two texts with a space, unless there is one already, or a mark or a script that takes none."""
    takes_none = compiled(rf"[\s(\[¿¡{UNSPACED}。、].|.[\s.,!?;:)\]…{UNSPACED}。、！？]|^.?$")
    return first + " " * (not takes_none.match(first[-1:] + second[:1])) + second


def without(phrase: str) -> Callable[[str], str]:
    """Return a function that removes a phrase where it stands as whole words, in any letter case."""
    pattern = texts.phrase_pattern([phrase], any_case=True)
    return lambda text: _closed_up(pattern.split(text))


def _closed_up(parts: list[str]) -> str:
    """Join what is left of a text, without the space that each removed part leaves over."""
    text = parts[0]
    for part in parts[1:]:
        if not text:
            part = part.removeprefix(" ")
        elif not part[:1].isalnum():
            text = text.removesuffix(" ")
        text += part
    return text


#: What `loses its ...` does for each part of a text.
WITHOUT: dict[str, Callable[[str], str]] = {
    "punctuation": texts.without_punctuation,
    "accents": texts.without_accents,
    "numbers": lambda text: _closed_up(re.split(r"\d+(?:[.,]\d+)*", text)),
    "emoji": lambda text: _closed_up(compiled(_EMOJI).split(text)),
    "spaces": lambda text: text.replace(" ", ""),
    "line breaks": lambda text: re.sub(r" *[\r\n]+ *", " ", text.strip("\r\n")),
}


def cut(text: str, count: int, unit: str, end: int) -> str:
    """Keep the first words or characters of a text, or the last if `end` is -1. Words are parted by white space."""
    if unit == "characters":
        letters = text if text.isascii() else compiled(r"\X").findall(text)
        return "".join(letters[:count] if end > 0 else letters[-count:])
    found = list(islice(re.finditer(r"\S+", text[::end]), count + 1))
    return text[::end][: found[count - 1].end()][::end] if len(found) > count else text


def with_shuffled_words(text: str, random: TextRandom) -> str:
    """Put the words in another order. The white space stays where it is."""
    old = text.split()
    left = old.copy()
    new = [left.pop(random.below(len(left))) for _ in old]
    order = iter(new if new != old else [*old[1:], *old[:1]])
    return re.sub(r"\S+", lambda _: next(order), text)
