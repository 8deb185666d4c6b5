"""Finding the row, and the value in it, that a model could not take."""

from functools import partial

import numpy as np
import pandas as pd

from mlbehave import sensitive, words
from mlbehave.data import numbers
from mlbehave.data.columns import Positions
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import Refused
from mlbehave.models.predictor import Method
from mlbehave.scoring.feed import Feed

MOST_COLUMNS_TRIED = 100


def refuses(feed: Feed, method: Method, rows: pd.DataFrame) -> bool:
    try:
        feed.predictor.answer(rows.reset_index(drop=True).copy(), method)
    except CannotJudge as error:
        return isinstance(error, Refused)
    return False


def blame(
    refusal: Refused, feed: Feed, method: Method, batch: pd.DataFrame, positions: Positions, changed: list[str]
) -> CannotJudge:
    """Works for any model, because it only asks the model about fewer rows and mended rows."""
    refused = partial(refuses, feed, method)
    start, end = 0, len(batch)
    while end - start > 1:
        middle = (start + end) // 2
        start, end = (start, middle) if refused(batch.iloc[start:middle]) else (middle, end)
    bad = batch.iloc[start:end]
    # The table's own rows are tried too, since a change may have spoiled the whole batch.
    spaced = np.unique(np.linspace(0, feed.table.length - 1, 8).astype(np.intp))
    others = pd.concat([batch.iloc[: min(start, 1)], feed.batch(spaced, {})])
    good = next((row for n in range(len(others)) if not refused(row := others.iloc[n : n + 1])), None)
    if good is None or not refused(bad):
        gaps = [each.column for each in feed.inputs if bad[each.name].isna().all()]
        hint = f"\nRow {positions[start] + 1:,} has no value in {words.listed(gaps)}." if gaps else ""
        return CannotJudge(f"{refusal}{hint}{_words_among_numbers(feed)}")
    for each in feed.inputs[:MOST_COLUMNS_TRIED]:
        if refused(good.assign(**{each.name: bad[each.name].array})):
            value = (
                "a missing value"
                if bad[each.name].isna().all()
                else sensitive.quoted(bad[each.name].iloc[0], each.column)
            )
            value = "the image" if each.is_image else value
            name, where = words.quoted(each.column), f"as in row {positions[start] + 1:,}"
            way_out = "or add a filter that leaves such rows out"
            if each.column in changed:
                where, way_out = "as the When step has it", "or choose another change"
            return feed.predictor.error(
                f"cannot take {value} in {name}, {where}. Teach the model to take it, {way_out}.\n{refusal}"
            )
    return CannotJudge(f"{refusal}\nThe first row that it cannot take is row {positions[start] + 1:,}.")


def _words_among_numbers(feed: Feed) -> str:
    columns = (feed.table.column(each.column, each.form) for each in feed.inputs if each.form is None)
    return "".join(
        f"\nThe column {words.quoted(column.name)} reaches it as text, because {numbers.first_word(column)}."
        for column in columns
        if numbers.is_mostly_numbers(column)
    )
