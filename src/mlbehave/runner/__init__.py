"""The only place that touches behave's internals. Name `mlbehave.runner:Runner` as the runner in `[tool.behave]`."""

from typing import Any


def __getattr__(name: str) -> Any:
    """Import `Runner` on first use, so that a command which only reads behave's settings starts quickly."""
    if name != "Runner":
        raise AttributeError(f"module 'mlbehave.runner' has no attribute {name!r}")
    from mlbehave.runner.runner import Runner

    return Runner
