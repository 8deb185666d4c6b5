"""What MLflow's server, KServe's first protocol and TensorFlow Serving add to a template of plain JSON."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import pandas as pd

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import Refused
from mlbehave.serving.cells import encoded
from mlbehave.serving.connection import Connection
from mlbehave.serving.protocols import Template


class MLflow(Template):
    title = "MLflow"

    def __init__(self, template: Any, connection: Connection) -> None:
        super().__init__(template or {"dataframe_split": {"columns": "$names", "data": "$matrix"}})
        self._connection = connection
        self._takes_fractions: dict[Any, bool] = {}

    def check(self, rows: pd.DataFrame) -> None:
        """Refuse a fraction where the model's signature has a whole number, since MLflow would cut 6.9 down to 6."""
        for name, column in rows.items():
            fractions = column % 1 > 0 if column.dtype.kind == "f" and not self._takes_fractions.get(name) else None
            if fractions is not None and fractions.any() and self._cuts(rows[fractions].iloc[:1], name):
                raise Refused(f"Its signature has whole numbers in {words.quoted(name)}, so MLflow cuts fractions off.")

    def _cuts(self, row: pd.DataFrame, name: Any) -> bool:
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
    """KServe's runtimes make a DataFrame of each instance that is an object, so its values must be lists."""

    title = "KServe"

    def __init__(self, template: Any) -> None:
        super().__init__(template or {"instances": ["$columns"]})
        self._for_texts = Template(template or {"instances": "$list"})

    def request(self, rows: pd.DataFrame, fields: Sequence[str]) -> Any:
        is_one_text = rows.shape[1] == 1 and rows.dtypes.iloc[0].kind not in "iufb"
        return self._for_texts.request(rows, fields) if is_one_text else super().request(rows, fields)


class TensorFlowServing(Template):
    """It refuses null, and takes the token NaN although JSON has none."""

    title, missing_number = "TensorFlow Serving", msgspec.Raw(b"NaN")

    def __init__(self, template: Any, status: dict[str, Any]) -> None:
        super().__init__(template)
        with suppress(LookupError, TypeError):
            versions = status["model_version_status"]
            self.deployment = sorted(each["version"] for each in versions if each["state"] == "AVAILABLE")
