"""Keeps the garbage collector away from the libraries, where it would cost a small run a fifth of its time."""

import gc
from functools import cache
from importlib import import_module

#: What nearly every run needs. They register no sentence.
_MODULES = "project.project", "rules.rows", "rules.metrics"


@cache
def import_libraries() -> None:
    """What exists afterwards is never searched for garbage, so call it before any of the project's code runs."""
    gc.disable()
    try:
        for name in _MODULES:
            import_module(f"mlbehave.{name}")
    finally:
        gc.freeze()
        gc.enable()
