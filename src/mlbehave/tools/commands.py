"""What the commands share: reading their options and the last run, printing, and writing new files."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.reporting.results import RESULTS_FILE, Results, load_results
from mlbehave.storage import naming_write_errors, numbered


def last_results(root: Path) -> Results:
    """Return the stored results of the project's last run."""
    if not (root / RESULTS_FILE).exists():
        raise CannotJudge(f"There is no run to go by, since {RESULTS_FILE.as_posix()} is missing. Run behave first.")
    return load_results(root / RESULTS_FILE)


def say(heading: str, points: Sequence[str] = (), most: int = 20) -> None:
    """Print a line, and under it a list of at most `most` points."""
    print(words.printable(heading))
    for point in points[:most]:
        print("  -", "\n    ".join(map(words.printable, point.splitlines())))
    if len(points) > most:
        print(f"  - and {len(points) - most:,} more")


def new_file(wanted: Path, text: str) -> Path:
    """Write a file without replacing any, and return its path. If the name is taken, it gets a number."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    for path in map(wanted.with_stem, numbered(wanted.stem, "_{}")):
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    try:
        with naming_write_errors(path):
            path.write_text(text, "utf-8")
    except OSError:
        path.unlink()
        raise
    return path


def checked_output(output: Path | None) -> Path | None:
    """Return the absolute path of --output. One that exists is refused, before any slow work is done."""
    if output and output.exists():
        raise CannotJudge(f"{output.name} exists, and is not replaced. Choose another name.")
    return output and output.absolute()
