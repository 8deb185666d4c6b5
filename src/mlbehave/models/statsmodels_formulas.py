"""The formula of a statsmodels model: which raw columns it reads, and the design matrix that it makes of them."""

import ast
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

_ARRAYS = np.ndarray, pd.Series, pd.DataFrame
#: patsy's functions. Those that need statistics, such as a mean or knots, keep the ones of the fit.
_BY_ROW = "C", "I", "Q", "Treatment", "Sum", "center", "standardize", "scale", "bs", "cr", "cc", "te"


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
        self.training = training = _fitted_rows(model)
        self._read: dict[str, list[str]] = {}
        #: The columns of which each value has a coefficient of its own.
        codes: set[str] = set()
        for factor, info in self._design.factor_infos.items():
            self._read[factor.name()], plain = _columns_read(factor, info.state, training)
            codes.update(plain if info.type == "categorical" else ())
        used = {name for each in self._read.values() for name in each}
        self.inputs = [name for name in training.columns if name in used]
        self.forms = [_form(training[name], name in codes) for name in self.inputs]
        self.is_row_by_row = all(_is_row_by_row(ast.parse(each.code)) for each in self._design.factor_infos)
        self._flags = {name for name in self.inputs if columns.is_flag(training[name])}
        self.categories = {
            place: training[name].dropna().unique().tolist()
            for place, name in enumerate(self.inputs)
            if self.forms[place] in ("text", "code")
        }
        self._learned = {self.inputs[n]: own for n, own in self.categories.items() if self.inputs[n] in codes}

    @property
    def _design(self) -> Any:
        """patsy's description, which only statsmodels can pickle. Before 0.15 it has the second name."""
        return getattr(self._model.data, "model_spec", getattr(self._model.data, "design_info", None))

    def matrix(self, rows: pd.DataFrame) -> Floats:
        """Return the design matrix. A missing value is an error, where statsmodels would drop its row."""
        given = pd.DataFrame({name: self._as_in_training(rows[name]) for name in self.inputs}, rows.index, copy=False)
        with np.errstate(all="ignore"):
            return np.asarray(library("patsy").build_design_matrices([self._design], given, NA_action="raise")[0])

    def _as_in_training(self, column: pd.Series) -> pd.Series:
        """A formula can depend on a column's type, as `~member`, `age ** -1` and `size > "small"` do."""
        name, dtype = str(column.name), self.training[column.name].dtype
        # A level that had no row in the fit has a coefficient of 0, and so would be taken for the reference level.
        known = self._learned.get(name, getattr(dtype, "categories", None))
        if known is not None and len(unseen := column[~column.isin(known)].dropna()):
            raise ValueError(f"It never learned the category {unseen.iloc[0]}.")
        if isinstance(dtype, pd.CategoricalDtype):  # `astype` would keep the order of the column's own categories.
            return column.astype("category").cat.set_categories(dtype.categories, dtype.ordered)
        if name in self._flags:
            return pd.Series(as_tensor(column.to_frame(), bool)[:, 0], column.index)
        if dtype.kind == "M":
            return pd.to_datetime(column, format="ISO8601")
        if dtype.kind in "iuf" and column.dtype.kind != "f":  # A narrow type would overflow, as in `age ** 2`.
            return column.astype(np.int64 if dtype.kind != "f" and column.dtype.kind in "iu" else float)
        return column.astype(object) if column.dtype.kind == "O" else column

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


def _fitted_rows(model: Any) -> pd.DataFrame:
    """Return the rows of the fit, which even `remove_data` keeps, without those that it dropped for missing values."""
    rows, dropped = pd.DataFrame(model.data.frame), getattr(model.data, "missing_row_idx", None)
    return rows[~np.isin(np.arange(len(rows)), dropped)] if dropped else rows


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
    names = library("patsy.eval").ast_names(factor.code)
    outside = (state["eval_env"].namespace.get(name) for name in names if name not in noted)
    if not noted or any(isinstance(each, _ARRAYS) and each.shape[:1] == (len(training),) for each in outside):
        raise CannotJudge(
            f"Its term {words.quoted(factor.name())} reads values from outside its "
            "DataFrame, so it cannot predict other rows. Write the formula with the names of columns."
        )
    return list(noted), [name for name, column in noted.items() if column is value or column is _boxed(value)]


def _is_row_by_row(node: ast.AST) -> bool:
    """Tell whether an expression is sure not to look at other rows, as `x - x.mean()` does."""
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func)
        is_ufunc = name.startswith("np.") and isinstance(getattr(np, name.removeprefix("np."), None), np.ufunc)
        return (is_ufunc or name in _BY_ROW) and all(map(_is_row_by_row, [*node.args, *node.keywords]))
    return not isinstance(node, ast.Attribute | ast.Subscript) and all(map(_is_row_by_row, ast.iter_child_nodes(node)))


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
