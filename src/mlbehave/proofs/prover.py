"""The way into the proofs: from a question to a proof, to rows that may refute it, or to why there is neither."""

from dataclasses import dataclass

from mlbehave.data.columns import Floats
from mlbehave.search.trials import Question


@dataclass(frozen=True)
class Proved:
    """No possible row breaks the rule. `how` is a sentence for the evidence."""

    how: str


@dataclass(frozen=True)
class Refuted:
    """Rows that break the rule, as a matrix of the question's space. The model itself has confirmed them."""

    values: Floats


@dataclass(frozen=True)
class Undecided:
    """Neither. `why` follows the words "It could not be proved, because"."""

    why: str


def prove(question: Question, only_cheaply: bool = False) -> Proved | Refuted | Undecided:
    """Try to decide the question for every possible row. With `only_cheaply`, it does not branch."""
    return Undecided("its parts cannot be read")
