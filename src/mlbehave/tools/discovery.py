"""Finding what nobody has said of a model and its data: its outputs, the true answer, and a ranker's queries."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from mlbehave import names
from mlbehave.data import columns
from mlbehave.errors import CannotJudge
from mlbehave.expressions.values import label_sets_of
from mlbehave.models.labels import Labels
from mlbehave.models.predictor import Predictor
from mlbehave.perturbations.rows import ChangedRows
from mlbehave.project.queries import Ranking
from mlbehave.project.setup import Setup
from mlbehave.tools.drafts import with_background
from mlbehave.tools.quality import quantile_of
from mlbehave.tools.study import Study

USUAL_TARGET_NAMES = "target", "label", "y", "class", "outcome", "truth", "relevance"
USUAL_PREDICTION_NAMES = "prediction", "forecast", "median", "mean"
MOST_TARGET_CANDIDATES, ROWS_PROBED, HIGHEST_GRADE = 30, 100, 31
_QUERY_NAME = re.compile("(query|search|request|session)(id)?|qid|groupid")


def missing_settings(setup: Setup) -> dict[str, Any]:
    """Return the settings that a model of several outputs or labels lacks, and that it or its data makes plain."""
    predictor, found = setup.model.predictor, dict[str, Any]()
    settings, model, first_rows = (
        predictor.settings,
        predictor.model,
        ChangedRows(setup.row_source, setup.rows.positions[:ROWS_PROBED]),
    )
    outputs = list(predictor.outputs.names or _quantile_names(model.native) or _table_of_outputs(setup, first_rows))
    if predictor.is_multilabel:
        found["multilabel"] = True
    elif outputs:
        found["outputs"] = outputs
        usual = (
            each for each in outputs if names.normalize(each) in USUAL_PREDICTION_NAMES or quantile_of(each) == 0.5
        )
        found["prediction"] = next(usual, None)
    answers = label_sets_of(setup.model, first_rows).single.names if predictor.is_multilabel else outputs
    targets = [setup.table.find(each, setup.project.settings.columns) for each in answers]
    if targets[1:] and all(targets) and not setup.target:
        found["target"] = targets
    return {key: value for key, value in found.items() if value and not getattr(settings, key)}


def _quantile_names(native: Any) -> list[str]:
    """Name the outputs of CatBoost's MultiQuantile, whose file holds their levels."""
    loss = str(native.get_all_params().get("loss_function")) if hasattr(native, "get_all_params") else ""
    levels = re.match(r"MultiQuantile:.*alpha=([\d., ]+)", loss)
    return [f"p{100 * float(each):g}" for each in levels[1].split(",")] if levels else []


def _table_of_outputs(setup: Setup, rows: ChangedRows) -> list[str]:
    """Return the columns of a function's table, if they cannot be probabilities."""
    predictor = setup.model.predictor
    if not predictor.settings.function or predictor.is_multilabel or predictor.model.task:
        return []
    with suppress(CannotJudge):
        table = predictor.predict_batch(setup.model.inputs.batch(rows.positions, {}), "outputs")
        are_shares = all(
            each.dtype.kind in "iufb" and each.astype(float).between(0, 1).all() for _, each in table.items()
        )
        if table.shape[1] > 1 and (predictor.has_outputs or not are_shares):
            return [str(each) for each in table.columns]
    return []


def with_queries(setup: Setup, typed: str | None) -> Setup:
    """Return the setup with its rows ranked within the typed column, or for a ranker within the obvious one."""
    if typed or not setup.model.predictor.model.is_ranker:
        return replace(setup, ranking=Ranking(setup.title(setup.column(typed)))) if typed else setup
    named = [name for name in _unread(setup) if _QUERY_NAME.fullmatch(names.normalize(name))]
    if len(named) != 1:
        raise setup.model.predictor.error("ranks rows within queries. Name the column that holds those with --query.")
    return with_queries(setup, named[0])


def find_target(setup: Setup) -> str | None:
    """Return the one column that the model does not read and predicts clearly better than a guess would, or None."""
    predictor, table = setup.model.predictor, setup.table
    if not predictor.reads_named_columns or predictor.settings.is_language_model:
        usual = _usually_named(_unread(setup))
        return usual[0] if len(usual) == 1 else None
    found = []
    for name in _unread(setup)[-MOST_TARGET_CANDIDATES:]:
        with suppress(CannotJudge):
            if _fits_labels(predictor, table.column(name)) and _predicts_target(replace(setup, target=name)):
                found.append(name)
    found = _usually_named(found) or found
    return found[0] if len(found) == 1 else None


def _unread(setup: Setup) -> list[str]:
    read = setup.model.inputs.column_forms if setup.model.predictor.reads_named_columns else ()
    return [name for name in setup.table.names if name not in read]


def _usually_named(candidates: Sequence[str]) -> list[str]:
    return [name for name in candidates if names.normalize(name) in USUAL_TARGET_NAMES]


def _fits_labels(predictor: Predictor, column: pd.Series) -> bool:
    if predictor.model.is_ranker:
        return columns.is_text(column) or bool(column.dropna().isin(range(HIGHEST_GRADE + 1)).all())
    if predictor.model.labels is None or predictor.is_multilabel:
        return True
    distinct, labels = columns.ranks(column)[1].tolist(), Labels(predictor.model.labels)
    return 1 < len(distinct) <= len(labels.values) and all(labels.find(each) is not None for each in distinct)


def _predicts_target(setup: Setup) -> bool:
    study = Study(with_background(setup)[0])
    if study.is_ranker:
        step = "Then the NDCG should be better than a constant guess's"
        own, guessed = (study.measure(key, step) or 0 for key in ("value", "reference"))
        return own - guessed > 0.2 * (1 - guessed)
    if study.predicts_number:
        steps = (f"Then the R2{study.of_output(each)} should be at most 1" for each in study.outputs)
        r2 = [value for step in steps if (value := study.measure("value", step)) is not None]
        return max(r2) > 0.05 if r2 else (study.metric("AUC") or 0) > 0.58
    if study.has_probabilities:
        return (study.metric("macro AUC") or 0) > 0.58
    return (study.metric("balanced accuracy") or 0) > 1 / len(study.labels) + 0.05
