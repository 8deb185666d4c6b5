"""The offset and the exposure of a statsmodels model, which its own `predict` leaves out unless it is given them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import names, words
from mlbehave.data.columns import Floats
from mlbehave.errors import CannotJudge
from mlbehave.settings import ModelSettings

#: By its setting, what turns a column into a term of the linear predictor.
_TERMS = {"offset": np.positive, "exposure": np.log}
_MEANING = "The column in `offset` is added as it is, and the one in `exposure` as its logarithm."


class Offset:
    """The columns that are added to the linear predictor. `training` has the rows of the fit, if it kept any."""

    def __init__(self, model: Any, settings: ModelSettings, inputs: Sequence[str], training: pd.DataFrame) -> None:
        index, stated = names.Index([*dict.fromkeys([*inputs, *training.columns])]), vars(settings)
        #: The column for each setting, spelled as the model does.
        self.columns: dict[str, str] = {key: index.match(stated[key]) or stated[key] for key in _TERMS if stated[key]}
        fitted = fitted_terms(model)
        if self.columns and not fitted:
            raise CannotJudge("It was fitted with no offset or exposure, so its settings can have neither.")
        if len(self.columns) != len(fitted) or (fitted.keys() == {"exposure"} and "offset" in self.columns):
            kinds = " and ".join(f"an {key}" for key in fitted)
            raise CannotJudge(f"It was fitted with {kinds}. {_way_out(fitted, training)}")
        is_in_training = self.columns and all(name in training for name in self.columns.values())
        if is_in_training and not _are_equal(sum(self.terms(training)), sum(fitted.values())):
            problem = "The columns in its settings do not give the offset that it was fitted with."
            raise CannotJudge(f"{problem} {_way_out(fitted, training)}")

    def terms(self, rows: pd.DataFrame) -> list[Floats]:
        return [_term(key, rows[name]) for key, name in self.columns.items()]


def fitted_terms(model: Any) -> dict[str, Floats]:
    """Return by its setting the offset and the exposure of the fit. An exposure is stored as its logarithm."""
    return {key: np.ravel(own) for key in _TERMS if (own := getattr(model, key, None)) is not None}


def _term(setting: str, column: pd.Series) -> Floats:
    with np.errstate(all="ignore"):
        return np.asarray(_TERMS[setting](column.to_numpy(float, na_value=np.nan)))


def _are_equal(ours: Any, stored: Any) -> bool:
    return len(ours) == len(stored) and bool(np.allclose(ours, stored, atol=1e-6))


def _way_out(fitted: dict[str, Floats], training: pd.DataFrame) -> str:
    """Return the settings to add, with the columns of the training rows that give these terms where there are any."""
    lines, numbers = [], training.select_dtypes("number")
    for key, stored in fitted.items():
        # An offset is often the logarithm of an exposure.
        settings = list(_TERMS) if fitted.keys() == {"offset"} else [key]
        found = ((s, name) for s in settings for name, each in numbers.items() if _are_equal(_term(s, each), stored))
        setting, name = next(found, (key, "COLUMN"))
        lines.append(f"{setting} = {words.quoted(name)}")
    return f"Put this in its settings: {' and '.join(lines)}. {_MEANING}"
