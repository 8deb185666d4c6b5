"""The formula of a statsmodels model: which raw columns it reads, and the design matrix that it makes of them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mlbehave import words
from mlbehave.data import columns
from mlbehave.data.columns import Floats, Form
from mlbehave.errors import CannotJudge
from mlbehave.models.base import as_tensor, library
from mlbehave.models.boosters import package_of
from mlbehave.models.contributions import no_reasons


def formula_problem(error: BaseException) -> str | None:
    """Explain an error in unpickling, if it came from a formula, which statsmodels evaluates anew at that point."""
    if package_of(error) != "patsy":
        return None
    return (
        "Its formula uses a name that the file does not hold. A saved formula can use its columns, `np`, and patsy's "
        "own functions such as C and bs. Make any other feature a column before fitting."
    )


class Formula:
    """The right-hand side of the formula of `model`. `terms` are the names of the design matrix's columns in use."""

    def __init__(self, model: Any, terms: list[str]) -> None:
        self._model = model
        if package_of(self._design) != "patsy":
            raise CannotJudge(
                "Its formula was made by formulaic, or saved by another release of statsmodels. "
                "Fit it again with the release that is installed here, and its default engine, patsy."
            )
        if terms != self._design.column_names:
            raise CannotJudge(
                "Its formula no longer gives the columns that it was fitted on. Fit it again without `drop_cols`, "
                "and save it before anything changes its DataFrame."
            )
        #: The rows that it was fitted on, which even `remove_data` keeps.
        self.training = training = pd.DataFrame(model.data.frame)
        read, codes = {}, set()
        for factor, info in self._design.factor_infos.items():
            read[factor.name()], plain = _columns_read(factor, info.state, training)
            codes |= set(plain if info.type == "categorical" else ())
        self._read: dict[str, list[str]] = read
        used = {name for each in read.values() for name in each}
        self.inputs = [name for name in training.columns if name in used]
        self.forms = [_form(training[name], name in codes) for name in self.inputs]
        self.categories = {
            place: training[name].dropna().unique().tolist()
            for place, name in enumerate(self.inputs)
            if self.forms[place] in ("text", "code")
        }

    @property
    def _design(self) -> Any:
        """patsy's description, which only statsmodels can pickle. Before 0.15 it has the second name."""
        return getattr(self._model.data, "model_spec", getattr(self._model.data, "design_info", None))

    @cached_property
    def _flags(self) -> set[str]:
        return {name for name in self.inputs if columns.is_flag(self.training[name])}

    def matrix(self, rows: pd.DataFrame) -> Floats:
        """Return the design matrix. A missing value is an error, where statsmodels would drop its row."""
        given = pd.DataFrame({name: self._as_in_training(rows[name]) for name in self.inputs}, rows.index, copy=False)
        with np.errstate(all="ignore"):
            return np.asarray(library("patsy").build_design_matrices([self._design], given, NA_action="raise")[0])

    def _as_in_training(self, column: pd.Series) -> pd.Series:
        """A formula can depend on a column's type, as `~member` and `size > "small"` do."""
        if column.name in self._flags:
            return pd.Series(as_tensor(column.to_frame(), bool)[:, 0], column.index)
        dtype = self.training[column.name].dtype
        if not isinstance(dtype, pd.CategoricalDtype):
            return column.astype(object) if column.dtype.kind == "O" else column
        codes = dtype.categories.get_indexer(pd.Index(column))
        if len(unseen := column[(codes < 0) & column.notna()]):
            raise ValueError(f"It never learned the category {unseen.iloc[0]}.")
        return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), column.index)

    def origins(self) -> list[int]:
        """Return the index of the input that each column of the design matrix is made from."""
        found = []
        for term, part in self._design.term_slices.items():
            read = {self.inputs.index(name) for factor in term.factors for name in self._read[factor.name()]}
            if len(read) > 1:
                cause = f"its term {words.quoted(term.name())} is made from several inputs"
                raise no_reasons(cause, "Reasons come from formulas whose terms each read one column.")
            found += [min(read, default=0)] * (part.stop - part.start)  # The intercept pushes no row.
        return found


class _NotedColumns(dict[str, pd.Series]):
    """The columns of a table, of which it keeps those that are asked for."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table

    def __missing__(self, name: str) -> pd.Series:
        return self.setdefault(name, self._table[name])


def _columns_read(factor: Any, state: Any, training: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Return the columns that a factor reads, and the one that it hands on unchanged, as `C(zone)` does.

    A factor is any Python expression, so it is run to see.
    """
    noted = _NotedColumns(training)
    with np.errstate(all="ignore"):
        value = factor.eval(state, noted)
    outside = (state["eval_env"].namespace.get(name) for name in _names_in(factor) if name not in noted)
    if not noted or any(np.shape(each)[:1] == (len(training),) for each in outside if hasattr(each, "shape")):
        raise CannotJudge(
            f"Its term {words.quoted(factor.name())} reads values from outside its "
            "DataFrame, so it cannot predict other rows. Write the formula with the names of columns."
        )
    return list(noted), [name for name, column in noted.items() if column is value or column is _boxed(value)]


def _names_in(factor: Any) -> list[str]:
    return list(library("patsy.eval").ast_names(factor.code))


def _boxed(value: Any) -> Any:
    """Return what `C()` was given."""
    return value.data if package_of(value) == "patsy" else None


def _form(column: pd.Series, is_category: bool) -> Form | None:
    values = column.cat.categories.to_series() if columns.is_text(column) else column
    if columns.is_number(values):
        return "code" if is_category else "number"
    if columns.is_flag(values):
        return "number"
    return "text" if pd.api.types.infer_dtype(values) == "string" else None
