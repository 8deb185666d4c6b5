"""Drafting rules about quality: the metrics that suit each kind of model, their bounds, and those for quantiles."""

import math
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from mlbehave import words
from mlbehave.tools.drafts import Draft
from mlbehave.tools.study import Study, rounded

LEAST_MARGIN, LEAST_ROWS_FOR_A_BOUND, MOST_OUTPUTS = 0.01, 30, 9
#: With more rows than this, sampling error is below the least margin.
MOST_ROWS_FOR_CONFIDENCE = 100_000
#: How far the share of true answers between two quantiles may lie from what their levels promise.
COVERAGE_MARGIN = 0.1
_QUANTILE = re.compile(r"(?i)(p|q|quantile)[ _]?(\d+(?:\.\d+)?)")


class Metrics(NamedTuple):
    """Metrics as a step has them: those that are better when higher, and those that are errors."""

    scores: list[str]
    errors: list[str]


def quantile_of(output: str) -> float | None:
    """Return the level that an output's name gives away, as `p90` and `q0.9` do."""
    if not (found := _QUANTILE.fullmatch(output)):
        return None
    level = float(found[2]) if found[1] != "p" and found[2].startswith("0.") else float(found[2]) / 100
    return round(level, 9) if 0 < level < 1 else None


def _quantiles(study: Study) -> dict[str, float]:
    """Return the level of each output from the lowest up, if all are named as quantiles."""
    levels = {name: quantile_of(name) or 0 for name in study.output_names}
    are_quantiles = all(levels.values()) and max(levels.values(), default=0) >= 0.5  # p1 and p2 may be anything.
    return dict(sorted(levels.items(), key=lambda each: each[1])) if are_quantiles else {}


def usual_metrics(study: Study) -> Metrics:
    """Return the metrics by which this kind of model is usually judged. Not all need be defined for its data."""
    ranking = ["NDCG at 10", "MRR"] if study.setup.ranking else []
    if study.is_ranker:
        return Metrics(ranking, [])
    if levels := _quantiles(study):
        losses = (f"pinball loss of the output {words.quoted(name)} at {words.exact(q)}" for name, q in levels.items())
        return Metrics(ranking, list(islice(losses, MOST_OUTPUTS)))
    if study.output_names:
        return Metrics(ranking, _of_each_output(study, "MAE"))
    if study.predicts_number:
        return Metrics([*ranking, "AUC"], ["MAE", "RMSE"])
    if study.is_multilabel:
        return Metrics(["macro F1", "micro F1", *["macro AUC"] * study.has_probabilities], ["Hamming loss"])
    if not study.has_probabilities:
        return Metrics(["accuracy", "balanced accuracy"], [])
    auc = f"AUC of {words.quoted(study.labels[study.outputs[0]])}" if len(study.labels) == 2 else "macro AUC"
    return Metrics([*ranking, "accuracy", "balanced accuracy", auc], ["log loss"])


def _of_each_output(study: Study, metric: str) -> list[str]:
    """Return the metric of each output that has a true answer of its own, or else of the prediction."""
    if study.setup.label_column.several:
        return [f"{metric}{study.of_output(each)}" for each in study.outputs[:MOST_OUTPUTS]]
    return [metric]


def beats_baseline(study: Study, number_metric: str, label_metric: str) -> list[Draft]:
    """Draft that the model beats a constant guess. The draft is not marked as a surprise if it fails."""
    usual = usual_metrics(study)
    if study.is_ranker:
        choices = [usual.scores[:1]]
    elif study.is_multilabel:
        choices = [["macro AUC"], usual.errors]
    elif study.predicts_number:
        # A number that scores two labels has no error, and is judged by how it ranks.
        choices = [_of_each_output(study, number_metric), ["AUC"], usual.errors]
    else:
        choices = [[label_metric], ["AUC"]]
    rules = (tuple(f"Then the {each} should be better than a constant guess's" for each in own) for own in choices)
    return [Draft("It beats a guess", steps) for steps in islice((s for s in rules if study.run_steps(*s)), 1)]


def quantile_rules(study: Study) -> Iterator[Draft]:
    """Draft that quantiles do not cross, and that the outermost two hold as many true answers as they promise."""
    levels = {f"the output {words.quoted(name)}": level for name, level in _quantiles(study).items()}
    if len(levels) < 2:
        return
    in_order = tuple(f"Then {lower} should be at most {higher}" for lower, higher in pairwise(levels))
    yield Draft("Its quantiles do not cross", in_order, finding="In some rows a lower quantile is above a higher one.")
    low, *_, high = levels
    promised = levels[high] - levels[low]
    least, most = (f"{words.exact(100 * (promised + each))}%" for each in (-COVERAGE_MARGIN, COVERAGE_MARGIN))
    rule = f"Then the true answer should be between {low} and {high} for"
    steps = [f"{rule} at least {least} of rows"] * (promised > 1.1 * COVERAGE_MARGIN)
    steps += [f"{rule} at most {most} of rows"] * (promised < 1 - 1.1 * COVERAGE_MARGIN)
    share = f"{words.exact(100 * promised)}%"
    finding = f"The share of true answers between {low} and {high} is far from {share}."
    yield Draft(f"Its interval holds about {share} of the true answers", tuple(steps), finding=finding)


def quality_bounds(study: Study) -> list[Draft]:
    """Draft a bound for each usual metric, with room for another sample of the same size to meet it."""
    if not study.setup.withheld:
        return []
    scores, errors = usual_metrics(study)
    steps, today = [], []
    for metric in *scores, *errors:
        if (value := study.metric(metric)) and (bound := _bound(study, metric, value, is_error=metric in errors)):
            steps.append(f"Then the {metric} should be {bound}")
            today.append(f"the {metric} is {words.number(value, 3)}")
    description = f"Today {words.listed(today, show=str)}."
    return [Draft("It is about as good as today", tuple(steps), description)] if steps else []


def _bound(study: Study, metric: str, value: float, is_error: bool) -> str | None:
    """Return words such as "at least 0.8", at the metric's 99% confidence bound or further out."""
    relation, key = ("at most", "upper_bound") if is_error else ("at least", "lower_bound")
    rows, step = len(study.setup.rows.positions), f"Then the {metric} should be {relation} 0.5 with 99% confidence"
    worst = study.measure(key, step) if rows <= MOST_ROWS_FOR_CONFIDENCE else value
    if worst is None:
        if rows < LEAST_ROWS_FOR_A_BOUND:
            return None
        worst = value * (1.25 if is_error else 0.9)  # Related rows or a heavy tail allow no confidence bound.
    if is_error:
        return f"at most {words.exact(rounded(max(worst, value * (1 + 2 * LEAST_MARGIN)), math.ceil, 3))}"
    return f"at least {words.exact(max(0.01, math.floor(100 * min(worst, value - LEAST_MARGIN)) / 100))}"
