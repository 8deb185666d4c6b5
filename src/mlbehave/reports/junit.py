"""A JUnit file for what went wrong outside any scenario, which behave's own report would not show."""

from pathlib import Path
from xml.etree import ElementTree

from mlbehave import words
from mlbehave.storage import replacing


def write_problems(problems: list[str], folder: Path) -> None:
    path = folder / "TESTS-mlbehave-run.xml"
    if not problems:
        path.unlink(missing_ok=True)
        return
    lines = [words.printable(line) for problem in problems for line in problem.splitlines()]
    suite = ElementTree.Element("testsuite", name="mlbehave", tests="1", errors="1", failures="0", skipped="0")
    case = ElementTree.SubElement(suite, "testcase", classname="mlbehave", name="The run as a whole")
    ElementTree.SubElement(case, "error", type="CannotJudge", message=lines[0]).text = "\n".join(lines)
    with replacing(path) as draft:
        ElementTree.ElementTree(suite).write(draft, encoding="utf-8")
