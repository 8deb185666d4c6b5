"""Writing and removing cards, and never anyone's own page."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mlbehave.card import MARK
from mlbehave.errors import CannotJudge, in_a_line
from mlbehave.reports.results import Results
from mlbehave.settings import CARD_ENDINGS
from mlbehave.storage import discard, replacing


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
        from mlbehave.card.rendering import as_html, as_markdown

        text = (as_html if CARD_ENDINGS[path.suffix.lower()] == "html" else as_markdown)(results)
        if is_wanted():
            with replacing(path) as draft:
                draft.write_text(text, "utf-8", "replace")
    except Exception as error:
        cause = f"{error.strerror}." if isinstance(error, OSError) else in_a_line(error)
        raise CannotJudge(f"The model card cannot be written to {path.name}: {cause}") from error
