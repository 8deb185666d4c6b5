"""Rendering a card as HTML or Markdown, and writing it. All that a template prints is escaped."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from mlbehave import words
from mlbehave.card import MARK, content
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.reporting.console import left_out_line, rows_line, shown_example, waiver_lines
from mlbehave.reporting.results import Results
from mlbehave.settings import CARD_ENDINGS
from mlbehave.storage import discard, replacing

#: A comment on a GitHub pull request holds at most 65,536.
MOST_CHARACTERS = 65_000
LINES_OF_A_TABLE = 24
_MARKDOWN = re.compile(r"[\\`*\[\]<>&|~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|:(?=//|\w+:)|(?<=www)\.", re.I)


def as_html(results: Results) -> str:
    from mlbehave.card.drawing import drawings

    card = content.card_of(results)
    anchors = {id(scenario): f"s{n}" for n, (_, scenario) in enumerate(card.results.scenarios(), 1)}
    return _template("card.html", _as_text).render(card=card, drawings=drawings(card.results), anchors=anchors)


def as_articles(results: Results) -> str:
    """The scenarios that ran, as a card shows them, but with nothing withheld. Those that did not pass come first."""
    from mlbehave.card.drawing import drawings

    ran = [scenario for _, scenario in results.scenarios() if scenario.verdict != "not run"]
    parts: Any = _template("parts.html", _as_text).module
    pictures, in_order = drawings(results), sorted(ran, key=lambda each: each.verdict == "passed")
    return "".join(parts.article(scenario, f"s{n}", pictures) for n, scenario in enumerate(in_order, 1))


def as_markdown(results: Results) -> str:
    """With ever less detail, until a pull request can hold it."""
    card, template = content.card_of(results), _template("card.md", _as_markdown)
    for detail in "all", "failures", "findings", "verdicts":
        text = re.sub(r"\n{3,}", "\n\n", template.render(card=card, detail=detail))
        if len(text) <= MOST_CHARACTERS:
            return text
    cut = text[: MOST_CHARACTERS - 100].rpartition("\n")[0]
    return f"{cut}\n\nThe rest is left out, to fit a pull request. The HTML card has it all.\n"


@cache
def _template(name: str, finalize: Any) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mlbehave.card"),
        autoescape=name.endswith(".html"),
        finalize=finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    helpers = [content.runs_of, content.own_steps, content.paragraphs, content.without_folders]
    helpers += [left_out_line, rows_line, shown_example, waiver_lines, highlighted, id]
    environment.globals |= {each.__name__: each for each in helpers}
    environment.globals |= {"words": words, "marks": content.MARKS, "mark": Markup(MARK), "most": LINES_OF_A_TABLE}
    return environment.get_template(name)


def highlighted(text: str) -> Markup:
    """What a change made of a text stands in it as [old -> new], [+added] or [-dropped]."""
    parts = re.split(r"(\[(?:[^][]* -> |[-+])[^][]*\])", words.printable(str(text)))
    return Markup().join(Markup("<mark>{}</mark>").format(part) if n % 2 else part for n, part in enumerate(parts))


def _as_text(value: object) -> object:
    """Control characters could hide or reverse what stands around them."""
    return value if isinstance(value, Markup) else words.printable(str(value))


def _as_markdown(value: object) -> object:
    """A word joiner after @ or # keeps it from calling a person or an issue."""
    if isinstance(value, Markup):
        return value
    text = _MARKDOWN.sub(r"\\\g<0>", words.printable(str(value)).strip())
    text = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", text)
    return re.sub(r"[@#](?=\w)", "\\g<0>\u2060", text)


def _is_card(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return MARK.encode() in file.read(200)
    return False


def check_replaceable(path: Path) -> None:
    if path.suffix.lower() not in CARD_ENDINGS:
        raise CannotJudge(f"The name of a model card ends in .html or .md, and {path.name} does not.")
    if path.exists() and (path.is_dir() or path.stat().st_size) and not _is_card(path):
        raise CannotJudge(f"{path.name} is not a model card, so it is not replaced. Move it, or choose another name.")


def remove_card(path: Path) -> None:
    if _is_card(path):
        discard(path)


def write_card(results: Results, path: Path, is_wanted: Callable[[], bool] = lambda: True) -> None:
    """Drawing takes a while, so `is_wanted` is asked after it."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # behave would print its chatter about fonts.
    try:
        pass

        text = (as_html if CARD_ENDINGS[path.suffix.lower()] == "html" else as_markdown)(results)
        if is_wanted():
            with replacing(path) as draft:
                draft.write_text(text, "utf-8", "replace")
    except Exception as error:
        cause = f"{error.strerror}." if isinstance(error, OSError) else in_a_line(error)
        raise CannotJudge(f"The model card cannot be written to {path.name}: {cause}") from error
