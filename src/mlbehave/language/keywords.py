"""Gherkin's own words."""

from collections.abc import Mapping, Sequence

from mlbehave.language.catalogue import KINDS

#: Those of one language, by what they start.
Keywords = Mapping[str, Sequence[str]]
STEPS = (*KINDS, "and", "but")
HEADINGS = "scenario", "scenario_outline", "background", "examples", "feature", "rule"


def step_words(keywords: Keywords) -> list[str]:
    return [word.strip() for kind in STEPS for word in keywords[kind] if word.strip() != "*"]


def heading_words(keywords: Keywords) -> list[str]:
    return [word for kind in HEADINGS for word in keywords[kind]]
