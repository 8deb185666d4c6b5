"""What several commands need."""

from collections.abc import Sequence
from pathlib import Path

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.reports.results import RESULTS_FILE, Results
from mlbehave.reports.stored import load_results

MOST_POINTS = 20


def last_results(root: Path) -> Results:
    if not (root / RESULTS_FILE).exists():
        raise CannotJudge(f"There is no run to go by, since {RESULTS_FILE.as_posix()} is missing. Run behave first.")
    return load_results(root / RESULTS_FILE)


def say(heading: str, points: Sequence[str] = ()) -> None:
    print(words.printable(heading))
    for point in points[:MOST_POINTS]:
        print("  -", "\n    ".join(map(words.printable, point.splitlines())))
    if len(points) > MOST_POINTS:
        print(f"  - and {len(points) - MOST_POINTS:,} more")
