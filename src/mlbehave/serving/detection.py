"""Choosing a service's protocol from its settings, its address and its metadata."""

import re

from mlbehave.errors import CannotJudge
from mlbehave.serving.connection import Connection
from mlbehave.serving.open_inference import OpenInference
from mlbehave.serving.protocols import Protocol, Template
from mlbehave.serving.servers import KServe, MLflow, TensorFlowServing
from mlbehave.settings import ModelSettings


def protocol_of(connection: Connection, settings: ModelSettings) -> Protocol:
    name, request, path = settings.service.protocol, settings.service.request, connection.path
    if name == "open inference" or (name is None and request is None and re.search(r"/v2/models/[^/]", path)):
        if request is not None:
            raise CannotJudge(
                "The Open Inference Protocol sets the form of a request, so its settings can have no `request`."
            )
        return OpenInference(connection, settings.inputs)
    if name == "mlflow" or (name is None and path.endswith("/invocations")):
        return MLflow(request, connection)
    # KServe took its first protocol's addresses from TensorFlow Serving, so only the status tells them apart.
    model = re.fullmatch(r"(.*/v1/models/.+):\w+", path) if name in (None, "tensorflow") else None
    status = connection.metadata(model[1]) if model else {}
    if name == "tensorflow" or "model_version_status" in status:
        return TensorFlowServing(request, status)
    return KServe(request) if name == "kserve" or "ready" in status else Template(request)
