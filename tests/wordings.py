"""Comparing other wordings of a step with its standard one."""

import inspect

import mlbehave.steps  # noqa: F401
from mlbehave.errors import CannotJudge
from mlbehave.grammar.catalogue import CATALOGUE
from mlbehave.grammar.hints import understand


def meaning(text, kind="when"):
    """The step's function and all its arguments, with the defaults of those that it leaves out."""
    found = understand(CATALOGUE, kind, text)
    bound = inspect.signature(found.sentence.function).bind(None, **found.tree)
    bound.apply_defaults()
    return found.sentence.function, bound.arguments


def differing(table, kind="when"):
    """The wordings in a table that do not mean what the first of their entry does."""
    for entry in table.strip().replace("\n    ", "; ").splitlines():
        standard, *others = entry.split("; ")
        for other in others:
            try:
                if meaning(other, kind) != meaning(standard, kind):
                    yield other
            except CannotJudge as error:
                yield f"{other}: {error}"
