"""Errors for text whose encoding was guessed, where a wrong guess would change a verdict."""

from contextlib import suppress
from dataclasses import dataclass
from encodings.aliases import aliases

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.errors import CannotJudge

#: With fewer bytes beyond ASCII than these, or fewer different ones, a guess is wrong about as often as right.
ENOUGH_BYTES, ENOUGH_DIFFERENT_BYTES = 16, 4


@dataclass(frozen=True)
class GuessedEncoding:
    name: str
    is_weak: bool

    @classmethod
    def of(cls, name: str, content: bytes) -> "GuessedEncoding":
        codes = np.frombuffer(content, np.int8)
        telling = codes[codes < 0]
        return cls(name, len(telling) < ENOUGH_BYTES or len(pd.unique(telling)) < ENOUGH_DIFFERENT_BYTES)

    def refuse_weak(self, column: pd.Series) -> None:
        """A weak guess must read the column as Windows-1252 does, which is the commonest encoding after UTF-8."""
        for text in _beyond_ascii(column) if self.is_weak else []:
            if (western := text.encode(self.name).decode("cp1252", "replace")) != text:
                first, second = (sensitive.quoted(each, column.name) for each in (western, text))
                raise CannotJudge(
                    f"The column {words.quoted(column.name)} comes from a file with too few letters beyond ASCII to "
                    f'tell its encoding. In this data\'s settings, write encoding = "cp1252" if it holds {first}, or '
                    f'encoding = "{self.name}" if it holds {second}. If it holds neither, save the file in UTF-8.'
                )

    def refuse_garbled(self, column: pd.Series, absent: str) -> None:
        """A step's text that no row holds must not be there in another encoding, or a rule against it cannot fail."""
        written = "\n".join(_beyond_ascii(column)).encode(self.name, "replace").lower()
        for other in sorted(set(aliases.values())):
            for spelling in {absent, absent.lower(), absent.upper(), absent.title(), absent.capitalize()}:
                with suppress(UnicodeError, LookupError):
                    sought = spelling.encode(other)
                    if "a".encode(other) == b"a" and not sought.isascii() and sought.lower() in written:
                        raise CannotJudge(
                            f"The column {words.quoted(column.name)} holds {words.quoted(absent)} if its file is in "
                            f"{other}, but not in {self.name}, which was only a guess. Name the right one in this "
                            f'data\'s settings, as in encoding = "{other}".'
                        )


def _beyond_ascii(column: pd.Series) -> list[str]:
    return [text for text in column.cat.categories.tolist() if isinstance(text, str) and not text.isascii()]
