"""Telling whoever watches a run about the requests to a language model, which take time and may cost money."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Watcher(NamedTuple):
    """`announce` gets a sentence before requests are sent, and `progress` how many are answered, of how many."""

    #: The default is for another runner than ours, under which behave captures `sys.stderr`.
    announce: Callable[[str], None] = lambda sentence: print(sentence, file=sys.__stderr__, flush=True)
    progress: Callable[[int, int], None] = lambda done, total: None


_WATCHER: ContextVar[Watcher] = ContextVar("watcher")


def current_watcher() -> Watcher:
    return _WATCHER.get(Watcher())


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)
