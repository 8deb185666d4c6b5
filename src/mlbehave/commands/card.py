"""`mlbehave card`"""

from pathlib import Path

from mlbehave.card.files import check_replaceable, write_card
from mlbehave.commands.shared import last_results, say
from mlbehave.errors import CannotJudge
from mlbehave.fingerprints import shown
from mlbehave.release.changes import changes_since
from mlbehave.reports.stored import load_results
from mlbehave.settings import load_settings, project_root


def run(file: list[Path], results: Path | None, since: Path | None) -> bool:
    root = project_root(Path())
    cards = file or load_settings(root, {}, only="report").report
    if not cards:
        raise CannotJudge("Name a file that ends in .html or .md, or set `report` in the settings.")
    for card in cards:
        check_replaceable(card)
    found = load_results(results) if results else last_results(root)
    if since:
        import mlbehave.steps  # noqa: F401  The sentences know which way is looser.

        found.changes = changes_since(load_results(since), found, shown(since, root))
    for card in cards:
        write_card(found, card)
        say(f"The model card is in {shown(card, root)}.")
    return True
