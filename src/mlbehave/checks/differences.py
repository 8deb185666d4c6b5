"""Showing where two texts differ."""

import re
from difflib import SequenceMatcher

from mlbehave import words
from mlbehave.data.retouching import THEN, in_words, is_change

LEAST_WORDS, CONTEXT, MOST_PLACES, LONGEST_COMPARED = 3, 30, 4, 2000


def what_changed(before: str, after: str) -> str | None:
    """As in "The food is [good -> godo]". None for short texts, and for two that have little in common."""
    if after.startswith(before + THEN) and all(map(is_change, after.split(THEN)[1:])):
        place, *changes = after.split(THEN)
        return ", ".join([words.plain(place), *map(in_words, changes)])
    old, new = (re.findall(r"\s+|[^\W\u3040-\u9fff]+(?:['’]\w+)?|.", each) for each in (before, after))
    if before == after or len(old) < 2 * LEAST_WORDS - 1:
        return None
    start = next(
        (n for n, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )
    head, old, new = "".join(old[:start]), old[start : start + LONGEST_COMPARED], new[start : start + LONGEST_COMPARED]
    parts = [head]
    for kind, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        gone, come = "".join(old[a:b]), "".join(new[c:d])
        parts += [gone] if kind == "equal" else [*[""] * (len(parts) % 2 == 0), _marked(_short(gone), _short(come))]
    if len(re.sub(r"\s", "", "".join(parts[::2]))) < len(before) / 4:
        return None
    shown = [_short(part, n == 0, n == len(parts) - 1) if n % 2 == 0 else part for n, part in enumerate(parts)]
    return words.printable("".join(shown[: 2 * MOST_PLACES + 1]) + "..." * (len(shown) > 2 * MOST_PLACES + 1))


def _marked(gone: str, come: str) -> str:
    return f"[{gone} -> {come}]" if gone and come else f"[+{come}]" if come else f"[-{gone}]"


def _short(text: str, is_first: bool = False, is_last: bool = False) -> str:
    if len(text) <= 2 * CONTEXT:
        return text
    return f"{'' if is_first else text[:CONTEXT]}...{'' if is_last else text[-CONTEXT:]}"
