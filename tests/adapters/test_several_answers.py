"""Every adapter reads several outputs, several labels and rankers as its own library means them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from several_formats import MULTILABEL, OUTPUTS, RANKERS
from zoo import AMOUNTS, ROWS, TAGS

from mlbehave.models.formats import load_model
from mlbehave.settings import ModelSettings

pytestmark = pytest.mark.filterwarnings("ignore")


def saved_as(formats):
    @pytest.fixture(scope="module", params=formats)
    def model(request, tmp_path_factory):
        return formats[request.param](tmp_path_factory.mktemp("model"))

    return model


forecaster, tagger, ranker = saved_as(OUTPUTS), saved_as(MULTILABEL), saved_as(RANKERS)


def opened(saved, **settings):
    model = load_model(Path(saved.path), ModelSettings("m", **saved.settings, **settings))
    return model, ROWS[list(model.inputs or saved.settings["inputs"])]


def in_order(table, names):
    return np.asarray(table[list(names)] if isinstance(table, pd.DataFrame) else table)


def test_outputs(forecaster):
    model, rows = opened(forecaster, outputs=tuple(AMOUNTS))
    assert model.task is None or len(model.outputs) == 3
    assert in_order(model.predict(rows), AMOUNTS) == pytest.approx(
        forecaster.predict(ROWS), rel=forecaster.near, abs=forecaster.near
    )


def test_labels(tagger):
    model, rows = opened(tagger)
    assert model.task is None or model.is_multilabel
    found = in_order(model.predict(rows), TAGS)
    assert ((found > 0.5) == tagger.predict(ROWS)).all()
    if tagger.probabilities:
        found = model.probabilities(rows) if found.dtype == bool else found
        assert found == pytest.approx(tagger.probabilities(ROWS), abs=tagger.near)


def test_scores(ranker):
    model, rows = opened(ranker)
    assert model.is_ranker
    assert model.predict(rows) == pytest.approx(ranker.predict(ROWS), abs=ranker.near)
