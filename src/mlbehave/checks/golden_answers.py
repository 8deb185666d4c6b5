"""A model's answers as a golden set holds them: one prediction, or each output or label, and any probabilities."""

from dataclasses import replace

import pandas as pd

from mlbehave import names, sensitive, words
from mlbehave.checks.outputs import output_names
from mlbehave.checks.skew import Pair, paired
from mlbehave.data import columns
from mlbehave.errors import CannotJudge
from mlbehave.expressions.base import Source
from mlbehave.expressions.model_values import Prediction, Probability
from mlbehave.expressions.values import Values, label_sets_of
from mlbehave.grammar.terms import Amount
from mlbehave.project.records import GoldenSet


def to_record(source: Source) -> tuple[pd.Series | None, pd.DataFrame, pd.DataFrame]:
    """Return the prediction, or else a column for each output or label, and a column for each probability."""
    found = _each_answer(source) or {"": Prediction().evaluate(source)}
    for values in found.values():
        if values.invalid is not None:
            raise CannotJudge(
                f"The reply is invalid in {words.count(int(values.invalid.sum()), 'row')}, and an invalid reply is no "
                "answer to hold a model to. Mend the prompt, or record other rows."
            )
    answers = {name: _decoded(each) for name, each in found.items()}
    return answers.pop("", None), pd.DataFrame(answers), _probabilities(source)


def compared(source: Source, golden: GoldenSet, amount: Amount | None) -> list[Pair]:
    """Compare each answer with the recorded one, and then each probability that both have."""
    now, then = _each_answer(source), golden.part("output").to_pandas()
    if not now and not len(then.columns):
        return _one_prediction(source, golden, amount)
    index, noun = names.Index(list(now)), "label" if source.model.is_multilabel else "output"
    spelled = {name: index.match(name) for name in then.columns}
    if set(spelled.values()) != set(now):
        gives, holds = (sensitive.listed(each, sensitive.OUTPUT) or "one prediction" for each in (now, then.columns))
        raise source.model.predictor.error(
            f"gives {gives}, but the golden set holds {holds}. Give both models the same `outputs` or `labels` in "
            "the settings, or run `mlbehave record` again."
        )
    pairs = []
    for name, own in spelled.items():
        values = now[str(own)]
        pairs.append(_without_invalid(_paired(f"{noun} {words.quoted(own)}", then[name], values, amount), values))
    return pairs + _probability_pairs(source, golden, spelled, amount)


def _each_answer(source: Source) -> dict[str, Values]:
    """Return the values of each output, or of each label of a multi-label model. Any other model has none."""
    model, rows = source.model, source.rows
    known = label_sets_of(model, rows).single.names if model.is_multilabel else output_names(model, rows)
    return {name: Prediction().evaluate(replace(source, output=name)) for name in known}


def _decoded(values: Values) -> pd.Series:
    if values.source.model.is_multilabel:
        return pd.Series(values.first == 1)
    return columns.as_plain_strings(values.decode(values.first))


def _paired(title: str, then: pd.Series, values: Values, amount: Amount | None) -> Pair:
    """Compare numbers within the amount, and texts and flags exactly."""
    now = _decoded(values)
    if columns.is_number(then) and columns.is_number(now):
        return paired(title, then, now, amount)
    are_equal = (then.astype("string") == now.astype("string")).fillna(False) | (then.isna() & now.isna())
    return Pair(title, then, now, ~are_equal.to_numpy(bool))


def _without_invalid(pair: Pair, values: Values) -> Pair:
    """An invalid reply has no value, and must not pass for a field that was recorded as empty."""
    return pair if values.invalid is None else replace(pair, broken=pair.broken | values.invalid)


def _one_prediction(source: Source, golden: GoldenSet, amount: Amount | None) -> list[Pair]:
    then, predictions = golden.table["prediction"].to_pandas(), Prediction().evaluate(source)
    labels, predictor = predictions.labels, source.model.predictor
    if columns.is_number(then) != (labels is None):
        gives, holds = ("a label", "numbers") if columns.is_number(then) else ("a number", "labels")
        raise predictor.error(f"gives {gives}, but the golden set holds {holds}. Check `labels` in the settings.")
    now, spelled = predictions.decode(predictions.first), dict[str, str | None]()
    if labels is None:
        return [paired("prediction", then, now, amount)]
    for label in dict.fromkeys([*then.unique(), *golden.part("probability").column_names]):
        if (code := labels.find(label)) is None and labels.refuses(label):
            raise labels.unknown(label, "The golden set has it. Give both models the same `labels` in the settings.")
        spelled[label] = label if code is None else labels.names[code]
    # Labels have no distance between them, even if they are numbers.
    pair = replace(paired("prediction", then.map(spelled), now, None), differences=None)
    return [_without_invalid(pair, predictions), *_probability_pairs(source, golden, spelled, amount)]


def _probability_pairs(
    source: Source, golden: GoldenSet, spelled: dict[str, str | None], amount: Amount | None
) -> list[Pair]:
    y_proba, pairs = _probabilities(source), []
    for label, column in reversed(list(golden.part("probability").to_pandas().items())) if y_proba.shape[1] else ():
        Probability().declared_scale.check_tolerance(amount)
        pairs.append(paired(f"probability of {words.quoted(spelled[label])}", column, y_proba[spelled[label]], amount))
    return pairs


def _probabilities(source: Source) -> pd.DataFrame:
    """Return a column of probabilities for each label, or no column if the model has none."""
    model, rows = source.model, source.rows
    if output_names(model, rows):
        return pd.DataFrame()
    first = next(model.all_answers(rows))
    has_them = first.ndim == 2 and first.dtype != bool
    return pd.DataFrame(first, columns=model.predictor.labels().names) if has_them else pd.DataFrame()
