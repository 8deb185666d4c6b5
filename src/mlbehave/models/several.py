"""What the adapters share for models that give several answers a row: several outputs, or several labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names
from mlbehave.errors import CannotJudge
from mlbehave.models.base import Model
from mlbehave.models.contributions import no_reasons

#: The way out where a model's file does not tell what its several answers are.
SAY_WHICH = (
    "If a row may have any number of labels, put multilabel = true in its settings. "
    'If they are separate answers, name them there: outputs = ["a", "b"].'
)
SEVERAL_TARGETS = (
    "It predicts a class for each of several targets, and those classes are not just 0 and 1. "
    "Wrap it in a function that gives the label or the probabilities of one target."
)
#: The name, if any, and the width of each tensor that a network gives.
Heads = Sequence[tuple[str | None, int]]


def gives_several(model: Model) -> bool:
    """Tell whether it has several outputs, or several labels a row. No one margin then stands for its answer."""
    return model.is_multilabel or model.outputs is not None


def are_flags(labels: Any) -> bool:
    return bool(np.all((labels == 0) | (labels == 1)))


def as_flags(labels: Any) -> Any:
    """Return a multi-label model's own decisions, which are 0 or 1 for each label, as true and false."""
    if labels.dtype != bool and not are_flags(labels):
        raise CannotJudge(SEVERAL_TARGETS)
    return labels.astype(bool, copy=False)


def column_names(heads: Heads, stated: Sequence[str] = ()) -> list[str | None]:
    """Return a name for each column of a network's heads: the head's own, or as in `quantiles[0]` for a wide one.

    The setting `outputs` may rename some, if it keeps the others in their places.
    """
    if len({name for name, _ in heads} - {None}) < max(2, len(heads)):
        return [None] * sum(width for _, width in heads)
    own = [name if width == 1 else f"{name}[{n}]" for name, width in heads for n in range(width)]
    index = names.Index(own)
    keeps_places = all(index.find(name) in (None, place) for place, name in enumerate(stated))
    return [*stated] if len(stated) == len(own) and keeps_places else own


def with_names(values: Any, known: Sequence[Any] | None) -> Any:
    """Return a table with its columns' names if all have one, so that the settings are matched to those."""
    return pd.DataFrame(values, columns=list(known), copy=False) if known and None not in known else values


def require_one_answer(model: Model) -> None:
    """Raise if it gives several answers a row, since reasons are those of one."""
    if gives_several(model):
        cause = f"it gives several {'labels' if model.is_multilabel else 'outputs'} a row"
        raise no_reasons(cause, "Reasons come from a model that gives one number or one label.")
