"""What a run prints."""

from contextlib import suppress
from typing import TextIO

from mlbehave import words
from mlbehave.reports.results import FeatureResult, Results, ScenarioResult, StepResult
from mlbehave.reports.text import aligned, step_lines, waiver_lines

_STYLES = {"passed": "32", "failed": "31", "error": "33", "accepted": "35", "title": "1", "quiet": "2"}
_MARKS = {"passed": "passed", "failed": "FAILED", "error": "ERROR", "accepted": "ACCEPTED", "not run": "not run"}
TABLE_LINES_SHOWN = 12


class Console:
    def __init__(self, stream: TextIO, coloured: bool) -> None:
        self._stream, self._coloured = stream, coloured
        self._feature: FeatureResult | None = None
        self._background: set[tuple[int, str]] = set()

    def _styled(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self._coloured and style in _STYLES else text

    def _print(self, text: str = "") -> None:
        encoding = self._stream.encoding or "utf-8"
        with suppress(OSError):  # `behave | head`, or a log on a full disk, still gets its verdict.
            print(text.encode(encoding, "backslashreplace").decode(encoding), file=self._stream, flush=True)

    def scenario(self, feature: FeatureResult, scenario: ScenarioResult) -> None:
        if feature is not self._feature:
            self._feature, self._background = feature, set()
            self._print(f"\n{self._styled(f'Feature: {words.printable(feature.name)}', 'title')}")
        for step in scenario.steps:
            if step.in_background and step.kind != "then" and (step.line, step.text) not in self._background:
                self._background.add((step.line, step.text))
                self._sentence(step, "  ")
        place = self._styled(f"# {feature.path}:{scenario.line}", "quiet")
        self._print(f"\n  {self._styled(f'Scenario: {words.printable(scenario.name)}', 'title')}  {place}")

    def step(self, step: StepResult) -> None:
        """The Background is shown once, above its scenarios, and again only where it has something to say."""
        if step.in_background and step.kind != "then" and step.verdict == "passed":
            return
        self._sentence(step, "    ")
        if step.kind == "then" or step.verdict != "passed":
            first, *rest = step_lines(step) or [""]
            style = "quiet" if step.verdict == "passed" else ""
            mark = self._styled(_MARKS[step.verdict].ljust(7), step.verdict)
            self._print(f"      {mark} {self._styled(first, style)}".rstrip())
            for line in rest:
                self._print(f"{'':14}{self._styled(line, style)}")

    def _sentence(self, step: StepResult, indent: str) -> None:
        self._print(f"{indent}{step.keyword} {words.printable(step.text)}")
        table = [[words.printable(cell) for cell in row] for row in step.table or []]
        for line in aligned([["", *row, ""] for row in table[:TABLE_LINES_SHOWN]], " | "):
            self._print(f"{indent} {line}")
        if len(table) > TABLE_LINES_SHOWN:
            self._print(f"{indent}  and {words.count(len(table) - TABLE_LINES_SHOWN, 'more line')}")

    def waiver(self, scenario: ScenarioResult) -> None:
        for line in waiver_lines(scenario):
            self._print(f"    {self._styled(line, 'accepted')}")

    def problems(self, problems: list[str]) -> None:
        for problem in problems:
            first, *rest = problem.splitlines()
            self._print("\n".join([f"\n{self._styled('ERROR', 'error')} {first}", *(f"      {line}" for line in rest)]))

    def summary(self, results: Results, seconds: float, remarks: list[str]) -> None:
        stopped = [(feature, each) for feature, each in results.scenarios() if each.verdict in ("failed", "error")]
        self._print()
        for feature, scenario in stopped:
            mark = self._styled(_MARKS[scenario.standing].ljust(6), scenario.standing)
            self._print(f"{mark} {feature.path}:{scenario.line}  {words.printable(scenario.name)}")
        counts = results.standings
        parts = [f"{counts['passed']:,} passed", f"{counts['failed']:,} failed"]
        parts += [f"{counts['accepted']:,} failed and accepted"] * bool(counts["accepted"])
        parts += [f"{counts['error']:,} could not be judged"] * bool(counts["error"])
        parts += [f"{counts['not run']:,} not run"] * bool(counts["not run"])
        if stopped:
            self._print()
        verdict = self._styled(results.verdict.upper(), results.verdict)
        self._print(f"{verdict}. Scenarios: {', '.join(parts)}, in {seconds:.1f} s.")
        self.remarks(remarks)

    def remarks(self, remarks: list[str]) -> None:
        for remark in remarks:
            self._print(remark)
