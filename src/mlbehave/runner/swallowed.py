"""Telling a mistyped keyword, which Gherkin takes for description, from real prose."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from mlbehave import names, words
from mlbehave.language.keywords import Keywords, heading_words, step_words

#: Whether a text is a step but for small slips, or with the flag set but for its spelling alone.
Knows = Callable[[str, bool], bool]
# Words that lie near a keyword and yet start everyday sentences.
_EVERYDAY = {"the", "any", "an", "end", "give", "gives", "put", "add", "cut"}


@dataclass(frozen=True)
class Prose:
    """A line of description. `owner` is the line of the heading that it stands under."""

    line: int
    text: str
    owner: int
    steps_may_follow: bool


def swallowed_keywords(prose: list[Prose], keywords: Keywords, knows: Knows) -> Iterator[tuple[int, str]]:
    """Steps that a mistyped heading swallowed are reported once, at that heading."""
    for _, group in groupby(prose, lambda each: each.owner):
        lines = list(group)
        lost = [_is_lost_step(each, keywords, knows) for each in lines]
        explained = False
        for place, each in enumerate(lines):
            heading, hint = _heading_meant(each.text, keywords), None
            if heading and not lost[place] and (any(lost[place + 1 : place + 2]) or _starts_scenario(each.text)):
                hint = f"Start it with `{heading}:`."
            elif lost[place] and each.steps_may_follow:
                hint = keyword_hint(each.text, keywords) or "Start it with Given, When, Then or And."
            elif lost[place] and not explained:
                hint = "Put a `Scenario:` line above it."
            if hint:
                explained = True
                yield each.line, f"{words.quoted(each.text)} is read as description, and is never run. {hint}"


def steps_in_titles(feature: Any, keywords: Keywords, knows: Knows) -> Iterator[tuple[int, str]]:
    """A scenario may be named after its step. A Background has no reason to be."""
    for background in filter(None, (part.background for part in (feature, *feature.rules))):
        if _is_lost_step(Prose(background.line, background.name, background.line, False), keywords, knows):
            yield background.line, f"{words.quoted(background.name)} is read as a title. Move it to the next line."


def keyword_hint(line: str, keywords: Keywords) -> str | None:
    if heading := _heading_meant(line, keywords):
        return None if line.startswith(f"{heading}:") else f"Start it with `{heading}:`."
    keyword = _step_keyword_meant(line, keywords)
    return keyword and f"Start it with `{keyword}` and a space."


def _starts_scenario(line: str) -> bool:
    """Prose may well start with "Features:" or "Rules:", but not with these."""
    start, colon, _ = line.partition(":")
    return bool(colon and names.nearest(re.sub(r"\d", "", start), ["Scenario", "Scenario Outline"], likeness=0.75))


def _first_word(line: str) -> str:
    return re.split(r"\W", line, maxsplit=1)[0]


def _step_keyword_meant(line: str, keywords: Keywords) -> str | None:
    word = _first_word(line)
    return names.nearest(word, step_words(keywords), likeness=0.65) if word else None


def _heading_meant(line: str, keywords: Keywords) -> str | None:
    start = re.split(r"[:;.\d-]", line, maxsplit=1)[0].split()
    headings = heading_words(keywords)
    tries = (names.nearest(" ".join(start[:length]), headings, likeness=0.75) for length in (2, 1) if start)
    return next(filter(None, tries), None)


def _is_lost_step(prose: Prose, keywords: Keywords, knows: Knows) -> bool:
    text = prose.text.lstrip("-*•> \u200b\ufeff") if prose.steps_may_follow else prose.text
    word = _first_word(text)
    rest = text[len(word) :].lstrip(" \t\u00a0:,.")
    has_quotes = re.search('["“”]', text) is not None
    is_near = _step_keyword_meant(text, keywords) is not None and word.lower() not in _EVERYDAY

    def is_step(words: str) -> bool:
        return knows(words, not prose.steps_may_follow)

    glued = [text[len(each) :] for each in step_words(keywords) if text.lower().startswith(each.lower())]
    if any(map(is_step, glued)) or (is_near and is_step(rest)):
        return True
    if not prose.steps_may_follow:
        return False
    # Under a scenario's title, a whole sentence is lost whatever stands before it, unless it reads as plain English.
    if (is_step(rest) if has_quotes else word == "The" and knows(rest, True)) or (
        (has_quotes or text[:1].islower()) and is_step(text)
    ):
        return True
    starts_like_a_step = re.match(r'(?i)(the|only|these) |["“]', rest) and (has_quotes or " should " in rest)
    return bool(is_near and starts_like_a_step and word[0].isupper())
