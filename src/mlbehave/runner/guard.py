"""Every step, a project's own too, runs through here, so that none can pass or stop the run by accident."""

import re
from collections.abc import Callable
from typing import Any

from behave.matchers import Match
from behave.model import Step

from mlbehave.errors import CannotJudge
from mlbehave.grammar.catalogue import CATALOGUE, KINDS
from mlbehave.grammar.hints import mend, unknown_sentence
from mlbehave.runner.bridge import SentenceMatcher, lacks_a_then


class MissingThen(Step):  # type: ignore[misc]
    """A stand-in for the Then that a scenario lacks. Running it raises the error."""

    def __init__(self, scenario: Any, problem: str) -> None:
        line = scenario.steps[-1].line if scenario.steps else scenario.line
        super().__init__(scenario.filename, line, "Then", "then", "...")
        self.problem = problem


class GuardedRegistry:
    """Wraps behave's step registry. An unknown step is an error with a hint, not a request for Python code."""

    def __init__(self, registry: Any, running_scenario: Callable[[], Any]) -> None:
        self._registry, self._running_scenario = registry, running_scenario
        self.steps = registry.steps
        #: What the innermost step raised. `execute_steps` would turn it into a failure with a traceback.
        self.raised: BaseException | None = None

    def find_step_definition(self, step: Any) -> Any:
        return next(iter(self._definitions(step, self._running_scenario())), None)

    def _matches(self, step: Any) -> tuple[list[Any], list[Any]]:
        """The first sentence of the catalogue, and the first plain behave definition, that fit the step."""
        kinds = dict.fromkeys([step.step_type, "step"])
        fits = [each for kind in kinds for each in self._registry.steps[kind] if each.match(step.name)]
        sentences = [each for each in fits if isinstance(each, SentenceMatcher)]
        return sentences[:1], [each for each in fits if each not in sentences][:1]

    def _definitions(self, step: Any, scenario: Any) -> list[Any]:
        """The step's definition, or two if it is ambiguous. behave would take whichever was loaded first."""
        sentences, plain = self._matches(step)
        if not plain or (scenario is not None and self.is_plain_behave(scenario)):
            return plain or sentences
        is_loose = _is_loose(plain[0].match(step.name), step.name)
        if sentences:
            return sentences if is_loose else [*sentences, *plain]
        # A loose pattern would also take a sentence with a typo, which is better reported.
        return [] if is_loose and mend(CATALOGUE, step.step_type, step.name, only_spelling=True) else plain

    def is_plain_behave(self, scenario: Any) -> bool:
        """Whether the project's own definitions fit all the steps, and at least one is no sentence of ours."""
        steps = [step for step in scenario.all_steps if not isinstance(step, MissingThen)]
        if all(CATALOGUE.readings(step.step_type, step.name) for step in steps):
            return False
        return all(self._matches(step)[1] for step in steps)

    def may_run_own_code(self, step: Any) -> bool:
        sentences, plain = self._matches(step)
        return bool(plain or (sentences and not CATALOGUE.is_built_in(step.step_type, step.name)))

    def add_missing_then(self, scenario: Any) -> None:
        if (problem := lacks_a_then(scenario)) and not self.is_plain_behave(scenario):
            scenario.steps.append(MissingThen(scenario, problem))

    def problem(self, step: Any, scenario: Any) -> CannotJudge | None:
        """The reason why the step cannot run, or None."""
        if isinstance(step, MissingThen):
            return CannotJudge(step.problem)
        found = self._definitions(step, scenario)
        if len(found) > 1:
            return CannotJudge(
                f"This step fits both the sentence `{found[0].pattern}` and the project's own `{found[1].pattern}` "
                f"({found[1].location}). Reword the project's own, or remove it."
            )
        return None if found else unknown_sentence(CATALOGUE, step.step_type, step.name)

    def find_match(self, step: Any) -> Any:
        scenario = self._running_scenario()

        def refuse(context: Any) -> None:
            raise self.problem(step, scenario) or CannotJudge()

        found = [] if isinstance(step, MissingThen) else self._definitions(step, scenario)
        return _GuardedMatch(found[0].match(step.name) if len(found) == 1 else Match(refuse, []), self)

    def is_step(self, text: str, only_spelling: bool) -> bool:
        """Whether the text is a known step but for small slips, or with `only_spelling` but for its spelling."""
        text = text.strip()
        matchers = (matcher for kind in self.steps.values() for matcher in kind)
        return any(m.match(text) for m in matchers) or any(mend(CATALOGUE, kind, text, only_spelling) for kind in KINDS)


def _is_loose(match: Any, text: str) -> bool:
    """Whether the pattern fits only because its blanks take in words of the sentence, beside names and numbers."""
    bare = re.sub('"[^"]*"', lambda quoted: " " * len(quoted[0]), text)
    return any(re.search(r"[^\W\d]", bare[each.start : each.end]) for each in match.arguments or () if each.original)


class _GuardedMatch(Match):  # type: ignore[misc]
    """Runs a step. `sys.exit()` becomes an error, and the exception of a nested step keeps its type."""

    def __init__(self, match: Any, registry: GuardedRegistry) -> None:
        self.func, self.arguments, self.location = match.func, match.arguments, match.location
        self._match, self._registry = match, registry

    def run(self, context: Any) -> None:
        self._registry.raised = None
        try:
            self._match.run(context)
        except SystemExit as error:
            self._registry.raised = CannotJudge("The step called sys.exit(), so it did not finish.")
            raise self._registry.raised from error
        except Exception as error:
            inner = self._registry.raised
            self._registry.raised = inner if inner and "SUB-STEP:" in str(error) else error
            raise self._registry.raised from self._registry.raised.__cause__
