"""`mlbehave approve`"""

from pathlib import Path

from mlbehave import words
from mlbehave.commands.shared import last_results, say
from mlbehave.errors import CannotJudge
from mlbehave.release.approvals import NOTICE, approve
from mlbehave.release.freshness import stale_files
from mlbehave.release.gate import objections, vouched_for
from mlbehave.reports.stored import load_results
from mlbehave.settings import load_settings, project_root


def run(name: str, comment: str, results: Path | None) -> bool:
    if not (name.strip() and comment.strip()):
        raise CannotJudge("An approval needs a name and a comment that are not empty.")
    root = project_root(Path())
    found = load_results(results) if results else last_results(root)
    missing = objections(found)
    if not missing and results is None:
        missing += stale_files(found, load_settings(root, {}), as_named=False)
    if missing:
        say("This run cannot be approved.", missing)
        return False
    lines = "\n".join(map(words.printable, comment.strip().splitlines()))
    path = approve(found, words.printable(name.strip()), lines, root)
    say(f"{name.strip()} approved the run of {words.moment(found.started)}.", vouched_for(found))
    say(f"Commit {path.as_posix()}.")
    say(NOTICE)
    return True
