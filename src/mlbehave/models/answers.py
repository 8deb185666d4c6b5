"""Calling a model or a `prepare` function, and validating what it returns.

Messages here follow the words "The model X".
"""

import traceback
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.errors import CannotJudge, describe_error
from mlbehave.models.labels import Labels

#: Predictions as an array: floats are numbers, integers are label codes, and two dimensions are probabilities.
Predictions = npt.NDArray[Any]


SEVERAL_LABELS = "It gives several labels a row. Wrap it in a function that gives one."
SEVERAL_ANSWERS = "It gives several answers a row. Wrap it in a function that gives one."


class Refused(CannotJudge):
    """The model raised, or returned something that is no prediction. One of the rows may be the cause."""


class NotFinite(Refused):
    """A prediction is missing, NaN or infinite."""


class WrongCount(CannotJudge):
    """There is not exactly one prediction for each row."""


class TimedOut(CannotJudge):
    """A call timed out."""


def call_user_code(function: Any, rows: pd.DataFrame, problem: str, may_edit_rows: bool = True) -> Any:
    """Call a user's function on a copy of the rows, and raise any failure as an error that starts with `problem`.

    The rows share memory with the table and are used again. This is the one copy that protects them.
    """
    try:
        return function(rows.copy(deep=may_edit_rows))
    except CannotJudge as error:
        kind = type(error) if isinstance(error, Refused | WrongCount) else CannotJudge
        raise kind(f"{problem}. {error if _is_raised_by_mlbehave(error) else describe_error(error)}") from error
    except (Exception, SystemExit) as error:
        raise Refused(f"{problem}. {describe_error(error)}") from error


def _is_raised_by_mlbehave(error: BaseException) -> bool:
    """Only the library's own messages mark the values that they quote."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return str(frame.f_globals.get("__name__")).startswith("mlbehave.")


def one_per_row(result: Any, rows: pd.DataFrame, what: str) -> Any:
    """Check that there is one result a row, and return an array, Series or DataFrame in the order of `rows`."""
    count = len(rows)
    if not isinstance(result, pd.Series | pd.DataFrame):
        result = np.asarray(result, dtype=object if isinstance(result, list | tuple) else None)
    if result.ndim == 0:
        raise WrongCount(
            f"must give {what}, one a row, but gave {sensitive.quoted(result.item(), sensitive.ANY_COLUMN)}."
        )
    if len(result) != count:
        raise WrongCount(f"gave {len(result):,} {what} for {words.count(count, 'row')}. It must give one a row.")
    if isinstance(result, np.ndarray):
        return result
    # Sorting or grouping moves rows, and their index says where they belong.
    if not result.index.is_monotonic_increasing and result.index.sort_values().equals(pd.RangeIndex(count)):
        if any(np.array_equal(result.index, column) for _, column in rows.select_dtypes("number").items()):
            raise CannotJudge(f"gave {what} whose index could be row numbers or keys. Give a plain array.")
        result = result.sort_index()
    return result.reset_index(drop=True)


def single_values(result: Any) -> pd.Series:
    """Return the predictions as a Series, after checking that each is one finite number or one label."""
    if result.ndim > 2 or (result.ndim == 2 and result.shape[1] != 1):
        raise WrongCount(
            "gave several values a row. It must give one, or a DataFrame of probabilities with one column a label."
        )
    values = pd.Series(np.asarray(result).reshape(-1)).infer_objects()
    if values.isna().any() or (values.dtype.kind == "f" and np.isinf(values).any()):
        raise NotFinite("gave a prediction that is missing, NaN or infinite.")
    if values.dtype == object and pd.api.types.infer_dtype(values) == "decimal":
        return values.astype(float)
    if values.dtype == object and not pd.api.types.is_scalar(values.iloc[0]):
        raise CannotJudge(f"gave a {type(values.iloc[0]).__name__} for each row. It must give a number or a label.")
    return values


def probabilities(result: pd.DataFrame) -> pd.DataFrame:
    """Return a table of probabilities as floats, after checking that each lies between 0 and 1."""
    if result.shape[1] < 2:
        raise CannotJudge("gave a table of one column. Give a Series, or a column of probabilities for each label.")
    if any(dtype.kind not in "iuf" for dtype in result.dtypes):
        raise CannotJudge("gave a table that holds more than numbers. It must hold only a probability for each label.")
    values = result.to_numpy(np.float32 if (result.dtypes == np.float32).all() else float, na_value=np.nan)
    low, high, rounding = values.min(), values.max(), 4 * np.finfo(values.dtype).eps
    if not (np.isfinite(low) and np.isfinite(high)):
        raise NotFinite("gave a probability that is NaN or infinite.")
    if low < -rounding or high > 1 + rounding:
        raise CannotJudge(
            f"gave the probability {words.exact(low if low < -rounding else high)}, which is outside 0 to 1. "
            "If these are margins or scores, give them as one number a row, or turn them into probabilities."
        )
    return pd.DataFrame(values, columns=result.columns, copy=False)


def check_exclusive(probabilities: Predictions) -> None:
    """Refuse probabilities that do not add up to 1, allowing for each to be rounded to two decimals."""
    sums = probabilities.sum(axis=1)
    worst = sums[np.abs(sums - 1).argmax()]
    if abs(worst - 1) > min(0.005 * probabilities.shape[1] + 1e-6, 0.1):
        raise CannotJudge(
            f"gave probabilities that add up to {words.number(worst)} for one row, so a row may have several labels "
            'or none, and there is no one prediction. Write rules about `the probability of "LABEL"`. If the labels '
            "do exclude each other, give probabilities that add up to 1."
        )


def in_label_order(labels: Labels, table: pd.DataFrame) -> Predictions:
    """Return a table of probabilities as an array with its columns in the order of `labels`."""
    places = [-1 if (place := labels.find_exact(label)) is None else place for label in table.columns.tolist()]
    if sorted(places) != list(range(len(labels.values))):
        raise CannotJudge(
            f"gave probabilities for {sensitive.listed(table.columns, sensitive.OUTPUT)}, "
            f"but its labels are {sensitive.listed(labels.values, sensitive.OUTPUT)}."
        )
    return table.to_numpy() if places == sorted(places) else table.to_numpy()[:, np.argsort(places)]


def softmax(margins: Any) -> Any:
    exponentials = np.exp(margins - margins.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)
