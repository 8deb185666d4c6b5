"""Finding steps that Gherkin takes for description, as after a mistyped keyword, and telling them from real prose."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from mlbehave import names, words
from mlbehave.errors import Fix, Problem
from mlbehave.grammar.gherkin import Keywords, heading_words, step_words

#: Whether a text is a step but for typos: in the standard wording, or with the flag set in any that is understood.
IsStep = Callable[[str, bool], bool]
#: What to write instead, if that can be told, and the corrections that do it.
Hint = tuple[str | None, tuple[Fix, ...]]
# Words that lie near a keyword and yet start everyday sentences.
_EVERYDAY = {"the", "any", "an", "end", "give", "gives", "put", "add", "cut"}
#: What a list or a pasted table puts before its text: bullets, dashes, `1)`, `(b)`, `iv.`, `Step 2:`, `AC1`, `[x]`.
_LIST_MARKER = re.compile(
    r"""(?:
        </?\w+> | [^\w"“”„«'‘] | [_①-⑳]
      | (?:[A-Z]{1,4}|[Ss]tep\ ?)?-?\d+(?=[\W_])
      | (?:[A-Za-z]|[ivx]+|[IVX]+)(?=[.)\]]\s|\t)
      | o(?=\s)
    )*""",
    re.VERBOSE,
)
#: Words with which people start a step in place of Gherkin's own, and those that may follow them.
_LEAD_IN = re.compile(
    r"""(?:
        (?:and|but|only|also|now|next|first|finally|if|iff|where|when|whenever|while|once|after|unless|provided|providing
          |assume|assuming|suppose|supposing|say|let|with|for|in\ case|as\ long\ as|expect|check|verify|ensure|assert
          |make\ sure|given|then|or|so|except|filter|condition|expected(?:\ (?:result|outcome))?)
        (?:\ (?:that|(?:all\ |the\ )?\w+s\ (?:where|in\ which|with)))? \b[\s,:]*
    )+""",
    re.VERBOSE | re.IGNORECASE,
)
_QUOTED = r"""(?:["“][^"”]*["”]|'[^']*')"""
_VALUE = rf"(?:{_QUOTED}|-?\d[\d.,]*+%?|missing|empty|true|false)"
_SIGN = "[<>=!≤≥≠]+ ?"
#: A column and values with few words between them, however the comparison is worded.
_COMPARISON = re.compile(
    rf"(?:(?:we [a-z]+ |the )?{_QUOTED} ?(?:[a-z]+s |are |by |to |{_SIGN})|\w+ ?{_SIGN})"
    rf"(?:(?:[a-z<>=!]+ ){{0,3}}{_VALUE}(?:, {_VALUE})* ?){{1,6}}"
)


@dataclass(frozen=True)
class DescriptionLine:
    """A line of description. `owner` is the line of the heading that it stands under."""

    line: int
    text: str
    owner: int
    steps_may_follow: bool


def lost_steps(description: list[DescriptionLine], keywords: Keywords, is_step: IsStep) -> Iterator[Problem]:
    """Yield a problem for each step in a description. Those under a mistyped heading get one, at that heading."""
    for _, group in groupby(description, lambda each: each.owner):
        lines = list(group)
        lost = [
            _is_lost_step(each, keywords, is_step)
            or (not _is_mid_sentence(each, lines) and _is_lost_in_other_words(each, keywords, is_step))
            or (_has_a_lead_in(each, is_step) and not _is_mid_sentence(each, lines))
            for each in lines
        ]
        explained = False
        for place, each in enumerate(lines):
            text = _without_marker(each.text)
            heading, hint, fixes = _heading_meant(text, keywords), None, tuple[Fix, ...]()
            if heading and not lost[place] and (any(lost[place + 1 : place + 2]) or _is_scenario_heading(each.text)):
                hint = f"Start it with `{heading}:`."
            elif lost[place] and each.steps_may_follow:
                hint, fixes = _condition_hint(each.text, is_step) or keyword_hint(each.text, keywords)
                hint = hint or "Start it with Given, When, Then or And."
            elif lost[place] and not explained:
                hint = "Put a `Scenario:` line above it."
            if hint:
                explained = True
                message = f"{words.quoted(each.text)} is read as description, and is never run. {hint}"
                yield Problem(each.line, message, fixes)


def steps_in_titles(feature: Any, keywords: Keywords, is_step: IsStep) -> Iterator[Problem]:
    """Yield a problem for each Background whose title is a step. A scenario may well be named after its step."""
    for background in filter(None, (part.background for part in (feature, *feature.rules))):
        if _is_lost_step(DescriptionLine(background.line, background.name, background.line, False), keywords, is_step):
            message = f"{words.quoted(background.name)} is read as a title. Move it to the next line."
            yield Problem(background.line, message)


def keyword_hint(line: str, keywords: Keywords) -> Hint:
    """A hint on the keyword that the line was probably meant to start with."""
    text = _without_marker(line)
    if heading := _heading_meant(text, keywords):
        return None if line.startswith(f"{heading}:") else f"Start it with `{heading}:`.", ()
    if not (keyword := _step_keyword_meant(text, keywords)):
        return None, ()
    is_glued = len(_first_word(text)) > len(keyword) + 1
    fixes = () if is_glued else (Fix(line, f"{keyword} {_after_first_word(text)}"),)
    return f"Start it with `{keyword}` and a space{', with nothing before it' * (text != line)}.", fixes


def _condition_hint(line: str, is_step: IsStep) -> Hint | None:
    """A hint to write a row filter, for a line such as `If "age" is above 30`."""
    found = _LEAD_IN.match(text := _without_marker(line))
    if not found or _first_word(text).lower() in ("given", "when", "then", "and", "but", "unless", "except", "or"):
        return None
    row_filter = f"only rows where {text[found.end() :]}"
    if not is_step(row_filter, True):
        return None
    fix = Fix(line, f"Given {row_filter}", label="Keep only those rows")
    return f"To look only at such rows, write: {fix.new}", (fix,)


def _without_marker(line: str) -> str:
    """The line without what a list puts before it, and with the cells of a pasted table run together."""
    line = _unwrapped(line)
    text = line[found.end() :] if (found := _LIST_MARKER.match(line)) else line
    return re.sub(r'("[^"]*")|[\s|*]+', lambda found: found[1] or " ", text).strip()


def _unwrapped(line: str) -> str:
    """The line without the quotes that a spreadsheet puts around a copied cell, or a label before a keyword."""
    if found := re.fullmatch(r"""(["'])((?:Given|When|Then|And|But) .*)\1""", line):
        return found[2].replace(found[1] * 2, found[1])
    return re.sub(r"^(?:\w+ ){0,2}\w+(?<!Scenario)[:、] ?(?=(?:Given|When|Then|And|But) )", "", line)


def _after_first_word(text: str) -> str:
    return text[len(_first_word(text)) :].lstrip(" \t\u00a0:,.-–—")


def _is_scenario_heading(line: str) -> bool:
    """Whether the line starts nearly with "Scenario:". Prose may well start with "Features:" or "Rules:"."""
    start, colon, _ = line.partition(":") if line[0].isalpha() else ("", "", "")
    return bool(colon and names.nearest(re.sub(r"\d", "", start), ["Scenario", "Scenario Outline"], similarity=0.75))


def _first_word(line: str) -> str:
    return re.split(r"\W", line, maxsplit=1)[0]


def _step_keyword_meant(line: str, keywords: Keywords) -> str | None:
    word = _first_word(line)
    return names.nearest(word, step_words(keywords), similarity=0.65) if word else None


def _heading_meant(line: str, keywords: Keywords) -> str | None:
    start = re.split(r"[:;.\d-]", line, maxsplit=1)[0].split()
    headings = heading_words(keywords)
    tries = (names.nearest(" ".join(start[:length]), headings, similarity=0.75) for length in (2, 1) if start)
    return next(filter(None, tries), None)


def _is_lost_step(line: DescriptionLine, keywords: Keywords, is_step: IsStep) -> bool:
    text = _without_marker(line.text)
    word, rest = _first_word(text), _after_first_word(text)
    if not (line.steps_may_follow or line.text.startswith(word)) and f"{word.title()} " in keywords["when"]:
        return False  # A feature's description may list the situations that it covers.
    has_quotes = re.search('["“”]', text) is not None
    is_near = _step_keyword_meant(text, keywords) is not None and word.lower() not in _EVERYDAY

    def is_known(words: str) -> bool:
        return is_step(words, False)

    glued = [text[len(each) :] for each in step_words(keywords) if text.lower().startswith(each.lower())]
    if any(map(is_known, glued)) or (is_near and is_known(rest)):
        return True
    if not line.steps_may_follow:
        return False
    # Under a scenario's title, a whole sentence is lost whatever stands before it, unless it reads as plain English.
    if (is_known(rest) if has_quotes else word == "The" and is_known(rest)) or (
        (has_quotes or text[:1].islower()) and is_known(text)
    ):
        return True
    is_prose = re.search(r"[,;]\s|[.?!]$", re.sub(_QUOTED, "", rest)) or not re.search(r'["“\d]', rest)
    if text.partition(" ")[0] in step_words(keywords) and not is_prose:
        return True  # Without its marker, it would be an unknown sentence.
    starts_like_a_step = re.match(r'(?i)(the|only|these) |["“]', rest) and (has_quotes or " should " in rest)
    return bool(is_near and starts_like_a_step and word[0].isupper())


def _is_lost_in_other_words(line: DescriptionLine, keywords: Keywords, is_step: IsStep) -> bool:
    """Whether it is a step in another wording than the standard one.

    Much plain English is understood as such a step, so the line must also be laid out as one: with a keyword or a slip
    for one, or else under a scenario's title with no bullet, capital letter or full stop.
    """
    text = _without_marker(line.text)
    word, keyword = _first_word(text), _step_keyword_meant(text, keywords)
    has_full_stop, has_marker = text.endswith((".", "?", "!", ",", ":")), not line.text.startswith(text[:1])
    if not re.search(r'\d|["“]|\b(should|must)\b', text) or (has_marker and not line.steps_may_follow):
        return False
    if keyword and word.lower() not in _EVERYDAY:
        is_mistyped = line.steps_may_follow and word.lower() != keyword.lower()
        return (is_mistyped or not has_full_stop) and is_step(_after_first_word(text), True)
    return line.steps_may_follow and not (has_marker or has_full_stop or text[0].isupper()) and is_step(text, True)


def _has_a_lead_in(line: DescriptionLine, is_step: IsStep) -> bool:
    """Whether it is a step begun with another word, as `If "age" is above 30` is. Prose would have a main clause."""
    found = _LEAD_IN.match(text := _without_marker(line.text))
    if not (found and line.steps_may_follow and re.search(rf"\d|{_QUOTED}", text)):
        return False
    condition = re.sub(r" (?:#[^\"”]*|\([^\"”]*\))$", "", text[found.end() :]).rstrip(",.:; ")
    return all(
        _COMPARISON.fullmatch(part)
        or is_step(part, False)
        or is_step(f"only rows where {part}", not text.endswith("."))
        for part in re.split(r"(?i),? then ", condition, maxsplit=1)
    )


def _is_mid_sentence(line: DescriptionLine, lines: list[DescriptionLine]) -> bool:
    """Whether the line is part of a sentence that takes several."""
    texts = {each.line: each.text for each in lines}
    before, after = texts.get(line.line - 1, "."), texts.get(line.line + 1, "")
    return (line.text[0].islower() and before[-1] not in ".:!?") or after[:1].islower()
