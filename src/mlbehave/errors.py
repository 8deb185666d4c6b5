"""The two ways in which a step does not pass."""

from mlbehave import sensitive


class CannotJudge(Exception):
    """The rule could not be judged. The message names the cause and the way out, in plain words.

    The message may hold values that `sensitive` has marked. An f-string keeps the marks, so that the error can become
    part of another message, and `str` drops them.
    """

    def __str__(self) -> str:
        return sensitive.unmarked(super().__str__())

    def __format__(self, spec: str) -> str:
        return format(super().__str__(), spec)


class NoRowLeft(CannotJudge):
    """A filter holds no row."""


class RuleBroken(AssertionError):
    """The rule was exercised and the model broke it."""


def in_a_line(error: BaseException) -> str:
    """Someone else's exception as one short line. It may quote anything, and the marks let the card withhold it."""
    text = next((line.strip() for line in str(error).splitlines() if line.strip()), "")
    return f"{type(error).__name__}: ‹{text[:300]}›" if text else type(error).__name__
