"""The catalogue of every sentence that a project knows, and parsing a step against it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from mlbehave.errors import CannotJudge
from mlbehave.grammar import phrases as phrases  # Templates need them.
from mlbehave.grammar.parser import Parser, Slots, Template, Tokens, built, tokenise
from mlbehave.grammar.strictness import Demands
from mlbehave.grammar.terms import StepTable

KINDS = ("given", "when", "then")


@dataclass(frozen=True, eq=False)
class Sentence:
    """A template, and the function that gets its slots by name."""

    kind: str
    wording: str
    template: Template
    function: Callable[..., Any]
    example: str
    #: Whether it needs a table under it. None if it may have one or not.
    table: bool | None = False
    #: Whether the function returns an expression tree. If not, it also gets the scenario, and acts on it.
    builds_tree: bool = False
    #: For a sentence with no tree: from its slots to how strict it is.
    demands: Callable[..., Demands] | None = None
    #: For a When: whether `mlbehave check` may carry it out, on one row and with no model.
    dry_run: bool = False

    @property
    def is_built_in(self) -> bool:
        return str(self.function.__module__).startswith("mlbehave.")

    @property
    def topic(self) -> str | None:
        """The module of `mlbehave.steps` that holds it. A project's own has none."""
        return self.function.__module__.rpartition(".")[2] if self.is_built_in else None


@dataclass(frozen=True)
class ParsedStep:
    """A step's text, matched to a sentence."""

    sentence: Sentence
    slots: Slots

    def tree(self, table: StepTable | None) -> Any:
        """Build the step's expression tree or, if its sentence has none, the arguments for its function."""
        if self.sentence.table and table is None:
            raise CannotJudge("This step needs a table under it, with a | before and after each cell.")
        if table is not None and self.sentence.table is False:
            raise CannotJudge("This step takes no table, so the one under it would be ignored. Move or remove it.")
        arguments = built(self.slots) | ({} if table is None else {"table": table})
        return self.sentence.function(**arguments) if self.sentence.builds_tree else arguments

    def demands(self) -> Demands | None:
        """Return how strict the step is, if its sentence can tell."""
        if self.sentence.builds_tree:
            return dict(self.tree(None).demands())
        return self.sentence.demands(**built(self.slots)) if self.sentence.demands else None


@dataclass
class Catalogue:
    """The sentences, with a cache of the steps that were parsed against them."""

    sentences: list[Sentence] = field(default_factory=list)
    _parsed: dict[tuple[str, str], list[ParsedStep]] = field(default_factory=dict)

    def add(self, sentence: Sentence) -> None:
        self.sentences.append(sentence)
        self._parsed.clear()

    def reset(self, sentences: list[Sentence]) -> None:
        self.sentences[:] = sentences
        self._parsed.clear()

    def is_built_in(self, kind: str, text: str) -> bool:
        found = self.readings(kind, text)
        return bool(found) and found[0].sentence.is_built_in

    def readings(self, kind: str, text: str) -> list[ParsedStep]:
        """Return every way in which the step can be parsed. A good step has exactly one."""
        if (kind, text) not in self._parsed:
            self._parsed[kind, text] = self.read(kind, tokenise(text))[0]
        return self._parsed[kind, text]

    def read(self, kind: str, tokens: Tokens) -> tuple[list[ParsedStep], Parser]:
        """Return the sentences that fit these tokens, and the parser, which knows where the others stopped."""
        parser = Parser(tokens)
        attempts = ((s, parser.read(s.template)) for s in self.sentences if s.kind == kind)
        return [ParsedStep(sentence, slots) for sentence, slots in attempts if slots is not None], parser


CATALOGUE = Catalogue()
