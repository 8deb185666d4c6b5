"""The request formats of services: plain JSON, MLflow, KServe, TensorFlow Serving and the Open Inference Protocol."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from mlbehave import names, words
from mlbehave.data import columns, dates
from mlbehave.data.columns import Form
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import Refused
from mlbehave.models.service_connection import Connection
from mlbehave.settings import ModelSettings

Columns = dict[str, list[Any]]
_DATATYPES = {bool: "BOOL", int: "INT64", float: "FP64", str: "BYTES"}
#: By the start of a datatype, the values that it can hold as they are.
_HOLDS: dict[str, Any] = {"BO": {bool}, "IN": {int}, "UI": {int}, "FP": {int, float}, "BF": {int, float}, "BY": {str}}


def protocol_of(connection: Connection, settings: ModelSettings) -> "Protocol":
    """Choose a service's protocol from its settings, its address and its metadata."""
    name, request, path = settings.service.protocol, settings.service.request, connection.path
    if name == "open inference" or (name is None and request is None and re.search(r"/v2/models/[^/]", path)):
        if request is not None:
            reason = "The Open Inference Protocol sets the form of a request"
            raise CannotJudge(f"{reason}, so its settings can have no `request`.")
        return OpenInference(connection, settings.inputs)
    if name == "mlflow" or (name is None and path.endswith("/invocations")):
        return MLflow(request, connection)
    # KServe took its first protocol's addresses from TensorFlow Serving, so only the status tells them apart.
    model = re.fullmatch(r"(.*/v1/models/.+):\w+", path) if name in (None, "tensorflow") else None
    status = connection.metadata(model[1]) if model else {}
    if name == "tensorflow" or "model_version_status" in status:
        return TensorFlowServing(request, status)
    return KServe(request) if name == "kserve" or "ready" in status else Template(request)


class Protocol:
    """How a kind of server takes a request and gives its reply."""

    title = ""
    #: What the service says that it takes.
    inputs: Sequence[str] | None = None
    forms: Sequence[Form | None] | None = None
    takes_one_row = False
    #: What its metadata says of the model that is deployed, if anything.
    deployment: Any = None

    def request(self, rows: pd.DataFrame, fields: Sequence[str]) -> Any:
        """Return the request for these rows. `fields` are those that the settings say to read from the reply."""
        raise NotImplementedError

    def check(self, rows: pd.DataFrame) -> None:
        """Raise if the server would silently alter one of these values."""

    def fields(self, reply: Any) -> Any:
        """Return the reply as plain lists and objects."""
        return reply


class Template(Protocol):
    """Plain JSON. The request is a template in which slots such as `$rows` stand for the data."""

    title = "JSON"
    missing_number: object = None

    def __init__(self, template: Any) -> None:
        self._template = {"instances": "$rows"} if template is None else template
        slots = _slots_in(self._template)
        if unknown := sorted(slots - _SLOTS.keys()):
            raise names.unknown("In `request`, nothing is known as", unknown[0], list(_SLOTS))
        if slots <= {"$names"}:
            offered = words.listed(list(_SLOTS)[:-1], "or")
            raise CannotJudge(f"Its `request` would hold no rows. Put {offered} where they belong.")
        self.takes_one_row = not slots.isdisjoint({"$row", "$value"})

    def request(self, rows: pd.DataFrame, fields: Sequence[str]) -> Any:
        cells = {str(name): _json_values(column, self.missing_number) for name, column in rows.items()}
        return _filled(self._template, cells)


def _matrix(cells: Columns) -> list[tuple[Any, ...]]:
    """A row whose only input is absent is still a row."""
    return list(zip(*cells.values(), strict=True)) or [()]


def _list(cells: Columns) -> list[Any]:
    if len(cells) > 1:
        raise CannotJudge('$list and $value stand for one column. Say which in its settings: inputs = ["COLUMN"].')
    return next(iter(cells.values()), [None])


_SLOTS: dict[str, Callable[[Columns], Any]] = {
    "$rows": lambda cells: [dict(zip(cells, row, strict=True)) for row in _matrix(cells)],
    "$matrix": _matrix,
    "$columns": dict,
    "$list": _list,
    "$row": lambda cells: {name: column[0] for name, column in cells.items()},
    "$value": lambda cells: _list(cells)[0],
    "$names": list,
}


def _slots_in(template: Any) -> set[str]:
    if isinstance(template, dict | list | tuple):
        return set().union(*map(_slots_in, template.values() if isinstance(template, dict) else template))
    return {template} if isinstance(template, str) and template.startswith("$") and template[1:].isalpha() else set()


def _filled(template: Any, cells: Columns) -> Any:
    if isinstance(template, dict):
        return {key: _filled(part, cells) for key, part in template.items()}
    if isinstance(template, list | tuple):
        return [_filled(part, cells) for part in template]
    return _SLOTS[template](cells) if _slots_in(template) else template


class MLflow(Template):
    """MLflow's scoring server."""

    title = "MLflow"

    def __init__(self, template: Any, connection: Connection) -> None:
        super().__init__(template or {"dataframe_split": {"columns": "$names", "data": "$matrix"}})
        self._connection = connection
        self._takes_fractions: dict[Any, bool] = {}

    def check(self, rows: pd.DataFrame) -> None:
        """Refuse a fraction where the model's signature has a whole number, since MLflow would cut 6.9 down to 6."""
        for name, column in rows.items():
            fractions = column % 1 > 0 if column.dtype.kind == "f" and not self._takes_fractions.get(name) else None
            if fractions is not None and fractions.any() and self._truncates(rows[fractions].iloc[:1], name):
                raise Refused(f"Its signature has whole numbers in {words.quoted(name)}, so MLflow cuts fractions off.")

    def _truncates(self, row: pd.DataFrame, name: Any) -> bool:
        """The server does not show its signature. But as a text, a whole-number input takes "6" and not "6.9"."""
        if name not in self._takes_fractions:
            value = float(row[name].iloc[0])
            if self._takes(row, name, str(value)):
                self._takes_fractions[name] = True
            elif self._takes(row, name, value):  # Otherwise it refuses this row for another reason.
                self._takes_fractions[name] = not self._takes(row, name, str(int(value)))
        return not self._takes_fractions.get(name, True)

    def _takes(self, row: pd.DataFrame, name: Any, value: Any) -> bool:
        row = row.copy()
        row[name] = [value]
        with suppress(CannotJudge):
            return self._connection.send(encoded(self.request(row, ()))).status == 200
        return False


class KServe(Template):
    """KServe's first protocol. Its runtimes make a DataFrame of each instance, so an instance's values are lists."""

    title = "KServe"

    def __init__(self, template: Any) -> None:
        super().__init__(template or {"instances": ["$columns"]})
        self._for_texts = Template(template or {"instances": "$list"})

    def request(self, rows: pd.DataFrame, fields: Sequence[str]) -> Any:
        is_one_text = rows.shape[1] == 1 and rows.dtypes.iloc[0].kind not in "iufb"
        return self._for_texts.request(rows, fields) if is_one_text else super().request(rows, fields)


class TensorFlowServing(Template):
    """TensorFlow Serving's REST API. It refuses null, and takes the token NaN although JSON has none."""

    title, missing_number = "TensorFlow Serving", msgspec.Raw(b"NaN")

    def __init__(self, template: Any, status: dict[str, Any]) -> None:
        super().__init__(template)
        with suppress(LookupError, TypeError):
            versions = status["model_version_status"]
            self.deployment = sorted(each["version"] for each in versions if each["state"] == "AVAILABLE")


class _Tensor(msgspec.Struct):
    name: str
    datatype: str
    shape: list[int]
    data: list[Any] = []


class _Tensors(msgspec.Struct):
    inputs: list[_Tensor] | None = None
    outputs: list[_Tensor] | None = None


def _tensors(reply: Any) -> _Tensors:
    try:
        return msgspec.convert(reply, _Tensors)
    except msgspec.ValidationError as error:
        raise CannotJudge(f"Its reply does not follow the Open Inference Protocol. {error}.") from None


class OpenInference(Protocol):
    """The Open Inference Protocol over REST, as KServe, Triton and MLServer speak it.

    The model's metadata says whether it takes a tensor for each column, or one for all.
    """

    title = "Open Inference Protocol"

    def __init__(self, connection: Connection, inputs: Sequence[str] | None) -> None:
        if not connection.path.endswith("/infer"):
            connection.path = f"{connection.path.rstrip('/')}/infer"
        self.deployment = connection.metadata(connection.path.removesuffix("/infer"))
        metadata = _tensors(self.deployment)
        declared, self._outputs = metadata.inputs or [], metadata.outputs or []
        self._declared, self._single_tensor = {each.name: each for each in declared}, None
        width = declared[0].shape[-1] if len(declared) == 1 and len(declared[0].shape) == 2 else 1
        if len(declared) == 1 and (inputs or width != 1):
            self._single_tensor = declared[0]
            self.forms = [_form(declared[0])] * (width if width > 0 else len(inputs or ())) or None
        elif declared:
            self.inputs, self.forms = list(self._declared), list(map(_form, declared))

    def request(self, rows: pd.DataFrame, fields: Sequence[str]) -> Any:
        cells = {str(name): _json_values(column) for name, column in rows.items()}
        request: dict[str, Any] = {"outputs": [{"name": name} for name in self._with_labels(fields)]} if fields else {}
        if (single := self._single_tensor) and single.name not in cells:
            data = [cell for row in zip(*cells.values(), strict=True) for cell in row]
            return {**request, "inputs": [self._tensor(single.name, data, list(rows.shape), is_float=True)]}
        typed = zip(cells.items(), rows.dtypes, strict=True)
        tensors = [self._tensor(name, data, [len(rows), 1], dtype.kind == "f") for (name, data), dtype in typed]
        # MLServer and KServe make a DataFrame of them only if told to.
        return {**request, "inputs": tensors, "parameters": {"content_type": "pd"}}

    def _with_labels(self, fields: Sequence[str]) -> list[str]:
        """Add any output that may list the labels of a wanted output's scores, so that their order can be checked."""
        shapes = [each.shape for each in self._outputs if each.name in fields and each.shape[1:] not in ([], [1])]
        labels = (each.name for each in self._outputs if each.shape in shapes and each.datatype[:2] not in ("FP", "BF"))
        return list(dict.fromkeys([*fields, *labels]))

    def _tensor(self, name: str, data: list[Any], shape: list[int], is_float: bool) -> dict[str, Any]:
        """The declared datatype is claimed only if it holds the values, since a server may cut 2.2 down to 2."""
        declared = self._declared.get(name)
        if data and isinstance(data[0], np.ndarray):
            shape, data = [len(data), *data[0].shape], np.ravel(data).tolist()
        elif declared and len(declared.shape) == 1:
            shape = shape[:1]
        kinds = set(map(type, data))
        has_missing = type(None) in kinds
        kinds.discard(type(None))
        if declared and kinds <= _HOLDS.get(declared.datatype[:2], kinds):
            datatype = declared.datatype
        elif kinds <= {int, float} and (is_float or len(kinds) > 1 or (kinds and has_missing)):
            datatype = "FP64"
        else:
            datatype = _DATATYPES.get(kinds.pop(), "BYTES") if len(kinds) == 1 else "BYTES"
        text = {"parameters": {"content_type": "str"}} if datatype == "BYTES" else {}
        return {"name": name, "shape": shape, "datatype": datatype, "data": data, **text}

    def fields(self, reply: Any) -> Any:
        if not (outputs := _tensors(reply).outputs):
            raise CannotJudge("Its reply holds no `outputs`.")
        return {each.name: _by_row(each) for each in outputs}


def _form(tensor: _Tensor) -> Form | None:
    if len(tensor.shape) > 2 or tensor.datatype == "BOOL":
        return None
    return "text" if tensor.datatype == "BYTES" else "number"


def _by_row(tensor: _Tensor) -> Any:
    """Data may be flat or nested."""
    try:
        cells = np.array(tensor.data, object).reshape(tensor.shape or [1])
        return cells.ravel().tolist() if cells.size == len(cells) else cells.reshape(len(cells), -1).tolist()
    except ValueError:
        raise CannotJudge(f"Its output {words.quoted(tensor.name)} does not fill its shape {tensor.shape}.") from None


def encoded(request: object) -> bytes:
    """Return a request as JSON."""
    return msgspec.json.encode(request, enc_hook=lambda each: each.tolist() if hasattr(each, "tolist") else str(each))


def _json_values(column: pd.Series, missing_number: object = None) -> list[Any]:
    """Return a column's values for JSON, with None for a missing one. An integer that became 3.0 is 3 again."""
    column = dates.in_iso(column) if columns.is_date(column) else column
    cells = column.to_numpy(object, copy=True)
    if column.dtype.kind == "f":
        values = column.to_numpy(float, na_value=np.nan)
        if np.isinf(values).any():
            raise Refused(f"{words.quoted(column.name)} is infinite in some row, which JSON cannot hold.")
        is_whole = columns.whole_mask(values)
        cells[is_whole] = values[is_whole].astype(np.int64)
    for place in np.flatnonzero(columns.is_missing(column)):
        cells[place] = missing_number if column.dtype.kind in "iuf" else None
    return list(cells.tolist())
