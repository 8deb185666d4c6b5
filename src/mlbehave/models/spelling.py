"""Spelling a category as the model learned it.

A table holds `True` or `00501`, where training may have seen `1` or `501`. To the model those are categories that it
has never met, and it would answer for them without complaint.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial

#: For each of some texts, whether the model has met it in this input.
Knows = Callable[[Sequence[str]], Sequence[bool]]
Scheme = Callable[[str], str]
_WHOLE = re.compile(r"(-?)0*(\d+)(?:[.,]0+)?")
LONGEST_PADDED = 10


def _flag(true: str, false: str, text: str) -> str:
    return {"true": true, "false": false}.get(text.lower(), text)


def _whole(width: int, ending: str, text: str) -> str:
    number = _WHOLE.fullmatch(text)
    return f"{number[1]}{number[2]:0>{width}}{ending}" if number else text


_OF_A_TYPE: list[Scheme] = [
    *(partial(_flag, *pair) for pair in [("1", "0"), ("True", "False"), ("true", "false"), ("TRUE", "FALSE")]),
    partial(_whole, 1, ".0"),
    *(partial(_whole, width, "") for width in range(1, LONGEST_PADDED + 1)),
]
_CASES: list[Scheme] = [str, str.lower, str.title, str.capitalize, str.upper]
_OF_A_WORD: list[Scheme] = [*_CASES, *(partial(lambda case, text: f" {case(text)}", case) for case in _CASES)]


def spellings(text: str) -> set[str]:
    """The same word in other cases, with or without a space before it, and with other signs between its parts."""
    joined = {text.strip(), *(re.sub(r"[ _-]", sign, text.strip()) for sign in (" ", "_", "-", ""))}
    return {scheme(each) for each in joined for scheme in _OF_A_WORD}


def as_learned(texts: list[str], knows: Knows, typed_by_hand: bool) -> list[str]:
    """A file's words stay as they are, as they would in service. Words typed in a step may differ in case too."""
    if typed_by_hand:
        return [_respelled([text], knows, [*_OF_A_TYPE, *_OF_A_WORD])[0] for text in texts]
    typed = [text for text in texts if _WHOLE.fullmatch(text) or text.lower() in ("true", "false")]
    learned = dict(zip(typed, _respelled(typed, knows, _OF_A_TYPE), strict=True))
    return [learned.get(text, text) for text in texts]


def _respelled(texts: list[str], knows: Knows, schemes: list[Scheme]) -> list[str]:
    """By the first scheme that alters only texts which the model does not know, and gives some that it does."""
    known = list(knows(texts)) if texts else []
    for scheme in schemes if not all(known) else ():
        new = list(map(scheme, texts))
        altered = [place for place, text in enumerate(texts) if new[place] != text]
        if altered and not any(known[place] for place in altered) and any(knows([new[place] for place in altered])):
            return new
    return texts
