"""Drafting a scenario that notices a mutation which a suite has missed."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import numpy as np

from mlbehave import words
from mlbehave.errors import CannotJudge
from mlbehave.tools.drafts import Draft
from mlbehave.tools.mutation import Mutation
from mlbehave.tools.quality import usual_metrics
from mlbehave.tools.study import LEAST_ROWS, ColumnSample, Study, round_step, rounded

#: The least width of a band around a mean, in standard deviations. A narrower one would not survive retraining.
LEAST_BAND = 0.1


def remedy(study: Study, mutated: Study, mutation: Mutation, found: list[Draft], usual: list[Draft]) -> Draft | None:
    """Return a scenario that the real model passes and the mutated one fails.

    It prefers one that was `found` for another mutation, and then a `usual` one about the mutation's own columns.
    """
    affected = set(mutation.columns)
    columns = [each for each in study.columns if each.name in affected]
    candidates = chain(
        [each for each in found if not each.columns or affected.intersection(each.columns)],
        [each for each in usual if affected.intersection(each.columns)],
        _group_mean_drafts(study, mutated, columns, LEAST_BAND),
        [each for each in usual if not each.columns],
        _error_drafts(study, mutated),
        # No rule may ask that a protected column matters.
        _importance_drafts(study, mutated, [each for each in columns if not each.looks_protected]),
        _score_range_drafts(study, mutated),
        _group_mean_drafts(study, mutated, columns or study.columns, least_band=1e-4),
        found,
        usual,
    )
    for draft in candidates:
        on_mutated = draft.tried_on(mutated)
        if on_mutated and not on_mutated.passes and (on_real := draft.tried_on(study)) and on_real.passes:
            return draft
    return None


def _error_drafts(study: Study, mutated: Study) -> Iterator[Draft]:
    """Draft a bound on each metric that the mutation makes worse."""
    scores, errors = usual_metrics(study)
    if not (study.is_ranker or study.is_multilabel or study.output_names):
        scores, errors = [], ["RMSE"] if study.predicts_number else ["calibration error", "log loss"]
    for metric in *scores, *errors:
        real, wrong = study.metric(metric), mutated.metric(metric)
        if real and wrong is not None and (wrong > 1.02 * real if metric in errors else wrong < 0.99 * real):
            title = f"Its {metric} stays {'low' if metric in errors else 'high'}"
            yield Draft(title, (f"Then the {metric} should be {_bound_between(real, wrong)}",))


def _importance_drafts(study: Study, mutated: Study, columns: list[ColumnSample]) -> Iterator[Draft]:
    """Draft a bound on the share of rows that move when a column is shuffled."""
    for column in columns:
        with suppress(CannotJudge):
            when, rule = f"When {column.quoted} is shuffled", "Then the prediction should not change"
            if study.is_continuous:
                moves = study.shuffle_effect(column)
                output = study.most_moved(moves.mean(axis=0))
                rule = f"Then {study.score_phrase(output)} should not change"
                if size := rounded(float(np.quantile(moves[:, output], 0.75)), digits=1):
                    rule += f" by more than {study.amount_phrase(size)}"
            real, wrong = (each.measure("share_met", when, rule) for each in (study, mutated))
            if real is not None and wrong is not None and (share := _bound_between(real, wrong, is_share=True)):
                title = f"{column.quoted} {'matters' if real < wrong else 'matters no more than today'}"
                description = "Enough rows must move when it is shuffled." if real < wrong else ""
                yield Draft(title, (when, f"{rule} for {share} of rows"), description, columns=(column.name,))


def _group_mean_drafts(study: Study, mutated: Study, columns: list[ColumnSample], least_band: float) -> Iterator[Draft]:
    """Draft a band around the mean score, or rank, of the group of rows that the mutation moves most."""
    real, wrong = (study.decisions(each.scores) if study.is_ranker else each.scores for each in (study, mutated))
    stds = real.std(axis=0) if study.is_ranker else study.stds
    groups = [
        (
            abs(wrong[rows, output].mean() - real[rows, output].mean()),
            column,
            condition,
            real[rows, output].mean(),
            output,
        )
        for column in columns
        for condition, rows in column.groups()
        if rows.sum() >= LEAST_ROWS
        for output in study.outputs
    ]
    if not groups:
        return
    move, column, condition, mean, output = max(groups, key=lambda each: each[0] / (stds[each[-1]] or 1))
    if move > least_band * stds[output]:
        unit = round_step(move / 5, math.floor)
        low, high = unit * math.floor((mean - move / 2) / unit), unit * math.ceil((mean + move / 2) / unit)
        if not study.predicts_number:
            low, high = max(0, low), min(1, high)
        subject = "the average rank" if study.is_ranker else study.mean_phrase(output)
        rule = f"Then {subject} should be between {words.exact(low)} and {words.exact(high)}"
        title = f"Its answers stay at their level where {condition}"
        yield Draft(title, (f"Given only rows where {condition}", rule), columns=(column.name,))


def _score_range_drafts(study: Study, mutated: Study) -> Iterator[Draft]:
    """Draft a bound on the share of scores that lie within their usual range."""
    moved_first = np.argsort(-study.in_stds(np.abs(mutated.scores - study.scores).mean(axis=0))).tolist()
    outputs = moved_first if study.output_names or study.is_multilabel else study.outputs
    for output in outputs[:3] if study.is_continuous and not study.is_ranker else ():
        both = study.scores[:, output], mutated.scores[:, output]
        for quantiles in (0.25, 0.75), (0.05, 0.95), (0, 1):
            low, high = np.quantile(both[0], quantiles)
            low, high = rounded(low, math.floor), rounded(high, math.ceil)
            real, wrong = (float(np.mean((each >= low) & (each <= high))) for each in both)
            if share := _bound_between(real, wrong, is_share=True):
                rule = f"should be between {words.exact(low)} and {words.exact(high)} for {share} of rows"
                yield Draft("Its answers are spread as they are today", (f"Then {study.score_phrase(output)} {rule}",))


def _bound_between(real: float, wrong: float, is_share: bool = False) -> str | None:
    """Return words such as "at most 0.3" that `real` meets and `wrong` does not. None if they are too close."""
    middle, difference = (real + wrong) / 2, abs(real - wrong)
    if difference < (0.02 if is_share else 1e-12):
        return None
    roundings = (rounded(middle, digits=digits) for digits in range(1, 16))
    bound = next(each for each in roundings if abs(each - middle) <= difference / 4)
    number = f"{words.exact(100 * bound)}%" if is_share else words.exact(bound)
    return f"{'at least' if real > wrong else 'at most'} {number}"
