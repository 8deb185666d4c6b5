"""Scenario outlines: what makes one check nothing, and following a hook that changes its Examples."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from mlbehave import names
from mlbehave.fixes import Problem


def outline_problems(feature: Any, is_ordinary: Callable[[Any], bool]) -> Iterator[Problem]:
    for outline in feature.iter_scenario_outlines():
        empty = [each for each in outline.examples if each.table is None or not each.table.rows]
        for place in empty if outline.examples else [outline]:
            yield Problem(place.line, "This outline has no example row, so it checks nothing. Add rows under Examples.")
        if not empty and not all(map(is_ordinary, outline.scenarios)):
            yield from _unfilled_placeholders(outline)


def _unfilled_placeholders(outline: Any) -> Iterator[Problem]:
    """behave leaves one in as text, and a rule about that text may well pass."""
    for examples in outline.examples:
        headings = examples.table.headings
        if len(set(headings)) < len(headings):
            yield Problem(examples.table.line, "Two columns of these Examples have one name. Rename one.")
        for step in outline.steps:
            cells = [] if step.table is None else [*step.table.headings, *(c for row in step.table for c in row)]
            for name in re.findall(r"<([^\W\d][\w -]*)>", " | ".join([step.name, *cells])):
                if name not in headings:
                    yield Problem(step.line, str(names.unknown("The Examples have no column", name, headings)))


class BuiltOutlines:
    """behave builds an outline's scenarios once, and again only after some kinds of change to its Examples."""

    def __init__(self) -> None:
        self._built: dict[int, tuple[Any, object, bool]] = {}

    def update(self, feature: Any) -> None:
        """Builds anew each outline that has changed in any way. One that was not chosen stays so."""
        for outline in feature.iter_scenario_outlines():
            content = _content(outline)
            _, earlier, was_skipped = self._built.get(id(outline), (outline, content, False))
            if content != earlier:
                for examples in (each for each in outline.examples if each.table is not None):
                    examples.table.modified = True
                for scenario in outline.scenarios if was_skipped else ():
                    scenario.mark_skipped()
            is_skipped = bool(outline.scenarios) and all(each.should_skip for each in outline.scenarios)
            self._built[id(outline)] = outline, content, is_skipped  # Held, so that its id stays its own.


def _content(outline: Any) -> object:
    tables = [each.table for each in outline.examples if each.table is not None]
    cells = [[list(table.headings), *(list(row.cells) for row in table.rows)] for table in tables]
    return cells, [step.name for step in outline.steps]
