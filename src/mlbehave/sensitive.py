"""Values from data or from a model, marked as such inside a message so that the model card can withhold them.

A message is an ordinary text, in which each such value stands between marks that also name its source. Users never
see the marks: `str` of an error drops them, and so does `Scenario.report` for evidence.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial

from mlbehave import words

WITHHELD = "[withheld]"
#: The source of what a model or a transformation gave. Any other source is the name of a column.
OUTPUT = "(output)"
#: The source of values whose column is not known. They are always withheld.
ANY_COLUMN = "(any column)"
# `words.printable` escapes these characters, so no value can hold one.
_START, _MIDDLE, _END = "\ue000", "\ue001", "\ue002"
_MARKED = re.compile(f"{_START}([^{_MIDDLE}]*){_MIDDLE}([^{_END}]*){_END}")


def marked(text: str, source: object) -> str:
    """Return `text`, marked as revealing values of this source."""
    return f"{_START}{words.printable(unmarked(str(source)))}{_MIDDLE}{words.printable(unmarked(text))}{_END}"


def quoted(value: object, source: object) -> str:
    """Return a value as `words.quoted` writes it, marked."""
    return marked(words.quoted(value), source)


def listed(values: Iterable[object], source: object, last: str = "and", most: int = 12) -> str:
    """Return values as `words.listed` writes them, each marked."""
    return words.listed(values, last, most, partial(quoted, source=source))


def unmarked(text: str) -> str:
    """Return the message with all its values and no marks."""
    return _MARKED.sub(r"\2", text)


def redacted(text: str, may_show: Callable[[str, str], bool] = lambda source, text: False) -> str:
    """Return the message with each value withheld, unless `may_show(source, text)` allows it."""
    return _MARKED.sub(lambda found: found[2] if may_show(found[1], found[2]) else WITHHELD, text)
