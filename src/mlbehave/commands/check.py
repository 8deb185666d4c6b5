"""`mlbehave check`"""

from pathlib import Path

import mlbehave.steps  # noqa: F401
from mlbehave import words
from mlbehave.commands.shared import redirects
from mlbehave.runner.checking import checked
from mlbehave.settings import project_root


def run(path: list[Path], define: list[str]) -> bool:
    problems, count = checked(project_root(Path()), path, redirects(define))
    for problem in problems:
        print("\n    ".join(map(words.printable, problem.splitlines())))
    found = words.count(len(problems), "problem") if problems else "no problem"
    print(f"Read {words.count(count, 'scenario')} and found {found}. No model was run.")
    return not problems
