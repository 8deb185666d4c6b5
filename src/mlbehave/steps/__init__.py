"""`import mlbehave.steps`, in a file of a project's steps/ folder, teaches behave every sentence."""

from mlbehave import vocabulary as vocabulary  # Templates need its phrases.
from mlbehave.reimport import keep_libraries
from mlbehave.steps import (
    changes,
    decisions,
    given,
    images,
    inspections,
    metrics,
    reasons,
    rules,
    serving,
    templates,
    texts,
    training,
)

keep_libraries()

__all__ = [
    "changes",
    "decisions",
    "given",
    "images",
    "inspections",
    "metrics",
    "reasons",
    "rules",
    "serving",
    "templates",
    "texts",
    "training",
]
