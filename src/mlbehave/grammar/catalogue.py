"""Every sentence that a project knows, held as data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from mlbehave.errors import CannotJudge
from mlbehave.grammar import metric_phrases as metric_phrases
from mlbehave.grammar.parser import Reader, Slots, Template, built
from mlbehave.grammar.strictness import Demands
from mlbehave.grammar.terms import StepTable
from mlbehave.grammar.tokens import Tokens, tokenise

KINDS = ("given", "when", "then")


@dataclass(frozen=True, eq=False)
class Sentence:
    kind: str
    wording: str
    template: Template
    action: Callable[..., Any]
    example: str
    #: None if it may have a table or not.
    takes_table: bool | None
    #: From its slots to how much it demands.
    weigh: Callable[..., Demands] | None = None

    @property
    def is_built_in(self) -> bool:
        return str(self.action.__module__).startswith("mlbehave.")

    @property
    def topic(self) -> str | None:
        """The module of `mlbehave.steps` that holds it. A project's own has none."""
        return self.action.__module__.rpartition(".")[2] if self.is_built_in else None


@dataclass(frozen=True)
class Understood:
    sentence: Sentence
    slots: Slots

    def arguments(self, table: StepTable | None) -> dict[str, Any]:
        if self.sentence.takes_table and table is None:
            raise CannotJudge("This step needs a table under it, with a | before and after each cell.")
        if table is not None and self.sentence.takes_table is False:
            raise CannotJudge("This step takes no table, so the one under it would be ignored. Move or remove it.")
        return built(self.slots) | ({} if table is None else {"table": table})

    def demands(self) -> Demands | None:
        return self.sentence.weigh(**built(self.slots)) if self.sentence.weigh else None


@dataclass
class Catalogue:
    sentences: list[Sentence] = field(default_factory=list)
    _understood: dict[tuple[str, str], list[Understood]] = field(default_factory=dict)

    def add(self, sentence: Sentence) -> None:
        self.sentences.append(sentence)
        self._understood.clear()

    def reset(self, sentences: list[Sentence]) -> None:
        self.sentences[:] = sentences
        self._understood.clear()

    def is_built_in(self, kind: str, text: str) -> bool:
        found = self.readings(kind, text)
        return bool(found) and found[0].sentence.is_built_in

    def readings(self, kind: str, text: str) -> list[Understood]:
        if (kind, text) not in self._understood:
            self._understood[kind, text] = self.read(kind, tokenise(text))[0]
        return self._understood[kind, text]

    def read(self, kind: str, tokens: Tokens) -> tuple[list[Understood], Reader]:
        """The sentences that fit, and the reader, which knows where the others stopped."""
        reader = Reader(tokens)
        attempts = ((s, reader.read(s.template)) for s in self.sentences if s.kind == kind)
        return [Understood(sentence, slots) for sentence, slots in attempts if slots is not None], reader


CATALOGUE = Catalogue()
