import os

import pytest

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}

from formats import FORMATS  # Its libraries look at those variables as they are imported.


@pytest.fixture(scope="module", params=FORMATS)
def model(request, tmp_path_factory):
    return FORMATS[request.param](tmp_path_factory.mktemp("model"))
