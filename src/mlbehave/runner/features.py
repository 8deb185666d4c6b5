"""Reading feature files as people save them, and finding what Gherkin would pass over in silence."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from behave.model import ScenarioOutline
from behave.parser import Parser, ParserError
from behave.runner_util import FeatureScenarioLocationCollector2

from mlbehave import names, words
from mlbehave.errors import CannotJudge
from mlbehave.language.feature_files import text_of
from mlbehave.release.waivers import waiver_of
from mlbehave.runner.swallowed import Knows, Prose, keyword_hint, steps_in_titles, swallowed_keywords


class _Parser(Parser):  # type: ignore[misc]
    """Keeps the lines that were taken for description, with their numbers."""

    def __init__(self, language: str | None) -> None:
        super().__init__(language)
        self.prose: list[Prose] = []

    def action(self, line: str) -> None:
        owner = self.feature if self.state.name == "FEATURE" else self.statement
        lines = len(owner.description) if owner else 0
        super().action(line)
        if owner and len(owner.description) > lines:
            if lines and self.prose[-1].line < self.line - 1:
                owner.description.insert(lines, "")  # behave would run the paragraphs together.
            self.prose.append(
                Prose(self.line, line.strip(), owner.line, owner.type in ("scenario", "scenario_outline", "background"))
            )

    def parse_step(self, line: str) -> Any:
        return super().parse_step(re.sub(r"\s+", " ", line, count=1))

    def action_table(self, line: str) -> Any:
        row = line.strip()
        if row.startswith("|") and not row.endswith("|"):  # behave would cut the last character off.
            raise _refusal("A table's line must end with a |.", self.line)
        return super().action_table(line)


def _refusal(message: str, line: int) -> Any:
    return ParserError(message, line, use_annotated_message=False)


def read_features(locations: list[Any], language: str | None, knows: Knows) -> tuple[list[Any], list[str]]:
    """The features, with only the scenarios at these locations selected, and every problem as `file:line`."""
    features, problems = [], []
    for filename, its_locations in groupby(locations, lambda location: location.filename):
        path = Path(filename)
        feature, found = read_feature(path, partial(text_of, path), language, knows)
        problems += [f"{path.as_posix()}:{line}: {problem}" for line, problem in found]
        if not found:
            features.append(selected(feature, its_locations))
    return features, problems


def read_feature(
    path: Path, text: Callable[[], str], language: str | None, knows: Knows
) -> tuple[Any, list[tuple[int, str]]]:
    """The feature, which is of no use if there are problems. Each comes with its line."""
    parser = _Parser(language)
    try:
        feature = parser.parse(text(), str(path.absolute()))
        if parser.state.name == "MULTILINE_TEXT":
            raise _refusal(
                "This block of text is never closed, and swallows the rest of the file.", parser.multiline_start
            )
        found = [*swallowed_keywords(parser.prose, parser.keywords, knows)] or [*_empty_parts(feature)]
        found = found or [*steps_in_titles(feature, parser.keywords, knows), *_unfilled_placeholders(feature)]
        return feature, found or sorted(set(_unreadable_waivers(feature)))
    except ParserError as error:
        found = [*swallowed_keywords(parser.prose, parser.keywords, knows)]
        return None, found or [(error.line, _plainly(error, parser))]
    except (CannotJudge, KeyError) as error:
        return None, [(1, str(error) if isinstance(error, CannotJudge) else f"Gherkin has no language {error}.")]


def selected(feature: Any, locations: Iterable[Any]) -> Any:
    collector = FeatureScenarioLocationCollector2(feature)
    for location in locations:
        collector.add_location(location)
    return collector.build_feature()


def misnamed_files(paths: list[str]) -> list[str]:
    """behave would not look at them, as happens when an editor adds .txt to the name."""
    files = (file for path in paths for file in sorted(Path(path).rglob("*")) if file.suffix != ".feature")
    return [
        f"{file.as_posix()}: This file is never run. Its name must end in .feature, in lower case."
        for file in files
        if re.search(r"(?i)\.(features?|feature\.txt)$", file.name) and file.is_file()
    ]


def _plainly(error: Any, parser: _Parser) -> str:
    message, line = str(error.args[0]), (error.line_text or "").strip()
    if "Malformed table" in message:
        return "This line of the table has more or fewer cells than its first line."
    if "STEP REQUIRES" in message:
        return "A scenario cannot start with And or But. Start it with Given, When or Then."
    if "Parser failure" not in message:
        return message.replace("\n", " ")
    reason = (
        message.partition("REASON: ")[2] or "Each line here must be a step, a line of a table, or a comment after #."
    )
    return f"{words.quoted(line)} cannot be read. {keyword_hint(line, parser.keywords) or reason}"


def _empty_parts(feature: Any) -> Iterator[tuple[int, str]]:
    if feature is None:
        yield 1, "The file holds no feature. Write one, or remove the file."
        return
    for part in (feature, *feature.rules):
        if not part.run_items:
            yield part.line, f"This {part.type} has no scenario, so it checks nothing."
        for outline in (each for each in part.scenarios if isinstance(each, ScenarioOutline)):
            empty = [each for each in outline.examples if each.table is None or not each.table.rows]
            for place in empty if outline.examples else [outline]:
                yield place.line, "This outline has no example row, so it checks nothing. Add rows under Examples."


def _unreadable_waivers(feature: Any) -> Iterator[tuple[int, str]]:
    for scenario in feature.walk_scenarios():
        for tag in scenario.effective_tags:
            try:
                waiver_of([tag])
            except CannotJudge as error:
                yield getattr(tag, "line", None) or scenario.line, str(error)


def _unfilled_placeholders(feature: Any) -> Iterator[tuple[int, str]]:
    """behave leaves one in as text, and a rule about that text may well pass."""
    for outline in feature.iter_scenario_outlines():
        for examples in outline.examples:
            headings = examples.table.headings
            if len(set(headings)) < len(headings):
                yield examples.table.line, "Two columns of these Examples have one name. Rename one."
            for step in outline.steps:
                cells = [] if step.table is None else [*step.table.headings, *(c for row in step.table for c in row)]
                for name in re.findall(r"<([^\W\d][\w -]*)>", " | ".join([step.name, *cells])):
                    if name not in headings:
                        yield step.line, str(names.unknown("The Examples have no column", name, headings))
