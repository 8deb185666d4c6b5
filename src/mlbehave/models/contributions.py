"""Each input's contribution to a model's margin: SHAP values, or the terms of a linear model, summed by input.

Messages follow the words "The model X".
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge

#: The part of their total size by which contributions may miss the margin. XGBoost adds them up in float32.
ROUNDING = 1e-3
CELLS_AT_ONCE = 8_000_000
CANNOT_EXPLAIN = "could not give its reasons"


def no_reasons(cause: str, way_out: str = "") -> CannotJudge:
    """Return the error for a model that cannot be explained soundly."""
    way_out = way_out or "Reasons come from CatBoost, XGBoost, LightGBM and the linear models of scikit-learn."
    return CannotJudge(f"has no reasons to give, since {cause}. {way_out}")


@dataclass(frozen=True)
class Explainer:
    """Splits a model's margins among its inputs. A model has one margin, or one for each label."""

    #: From features to an array by row, margin and feature, in which the base value follows the last feature.
    terms: Callable[[Any], Floats]
    #: From features to the model's own margins.
    margins: Callable[[Any], Floats]
    #: For each feature, the index of the input that it is made from.
    origins: Sequence[int]
    input_count: int
    #: Whether a term is a coefficient times a value, and so says nothing until its mean is taken off.
    is_linear: bool = False
    #: The steps from rows to features.
    steps: tuple[Callable[[Any], Any], ...] = ()

    @classmethod
    def of(
        cls, terms: Callable[[Any], Floats], margins: Callable[[Any], Floats], width: int, is_linear: bool = False
    ) -> "Explainer":
        """Return the explainer of an estimator whose `width` features are its inputs."""
        return cls(terms, margins, range(width), width, is_linear)

    def behind(self, step: Callable[[Any], Any], origins: Sequence[int], input_count: int) -> "Explainer":
        """Put a step in front. `origins` has the input that each of the step's outputs is made from."""
        if len(origins) != self.input_count:
            raise no_reasons("its features cannot be traced to its inputs")
        traced = [origins[each] for each in self.origins]
        return replace(self, origins=traced, input_count=input_count, steps=(step, *self.steps))

    def contributions(self, rows: pd.DataFrame) -> Floats:
        """Return a column for each margin and input, after checking that they add up to the model's own margins."""
        parts = []
        for features in self._features(rows):
            terms = self.terms(features)
            missed = np.abs(terms.sum(axis=2) - np.reshape(self.margins(features), terms.shape[:2]))
            if not (missed <= ROUNDING * np.abs(terms).sum(axis=2) + 1e-12).all():
                raise CannotJudge("The contributions of its inputs do not add up to its own answer.")
            parts.append(self._by_input(terms))
        return np.concatenate(parts)

    def mean(self, batches: Iterable[pd.DataFrame]) -> Floats:
        """Return the mean of each column of `contributions`, among the rows that have a value for it."""
        total: Any = 0
        count: Any = 0
        for features in (each for rows in batches for each in self._features(rows)):
            found = self._by_input(self.terms(features))
            is_known = np.isfinite(found)
            total, count = total + found.sum(axis=0, dtype=float, where=is_known), count + is_known.sum(axis=0)
        if not count.all():
            raise CannotJudge("One of its inputs has no value in any row of the data, and so no mean.")
        return np.asarray(total / count)

    def _features(self, rows: Any) -> Iterable[Any]:
        """Yield the features in parts, since one-hot encoding can make them far wider than the rows."""
        for step in self.steps:
            rows = step(rows)
        size = max(1, CELLS_AT_ONCE // len(self.origins))
        rows = rows.tocsr() if is_sparse(rows) else rows
        return (getattr(rows, "iloc", rows)[start : start + size] for start in range(0, rows.shape[0], size))

    def _by_input(self, terms: Floats) -> Floats:
        origins = np.asarray(self.origins)
        if np.array_equal(origins, np.arange(self.input_count)):
            return terms[:, :, :-1].reshape(len(terms), -1)
        sums = [terms[:, :, np.flatnonzero(origins == place)].sum(axis=2) for place in range(self.input_count)]
        return np.stack(sums, axis=2).reshape(len(terms), -1)


def is_sparse(features: Any) -> bool:
    return hasattr(features, "toarray")


def dense(features: Any) -> Any:
    return features.toarray() if is_sparse(features) else features


def by_margin(shap_values: Any, width: int) -> Floats:
    """Shape a library's SHAP values for `width` features as `Explainer.terms` gives them."""
    return np.reshape(shap_values, (len(shap_values), -1, width + 1))
